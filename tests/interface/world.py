"""The demo's workspace as the user's own, with a stand-in on loopback for everything outside it."""

import base64
import json
import os
import shlex
import shutil
import sys
from contextlib import contextmanager
from datetime import UTC, datetime
from types import SimpleNamespace

from nexus_core.setup import demo
from tests.automation.support import Workers
from tests.clients.harness import text_of
from tests.models import say
from tests.support import NEXUS
from tests.web.sites import Site, answer, redirect
from tests.web.test_github import R, issue, job, paged, pull, run
from tests.workspace.osv import Osv

PAGE = b"<html><head><title>Tides</title></head><body><h1>Tides</h1><p>High at noon. <a href='/more'>More</a></body>"

_CLIENT = """[ "$1" = --version ] && exec echo 99.0.0
[ -e {busy} ] && [ -n "$NEXUS_WORKER_INDEX" ] && exec sleep 600
echo "# $$" >> notes.py"""
"""It changes a file. Once there is a file `~/busy`, an attempt of a run stays at work."""


def least(schema, definitions=None):
    """A small value that fits a JSON schema."""
    definitions = definitions or schema.get("$defs")
    if "$ref" in schema:
        return least(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if choices := schema.get("enum"):
        return choices[0]
    if "anyOf" in schema:
        return least(schema["anyOf"][0], definitions)
    if schema["type"] == "object":
        return {name: least(schema["properties"][name], definitions) for name in schema.get("required", ())}
    if schema["type"] == "array":
        return [least(schema["items"], definitions)] * schema.get("minItems", 1)
    return {"string": "architect", "boolean": True}.get(schema["type"], schema.get("maximum", 1))


def obliging(body):
    """A model that answers anything, in the shape that it was asked for."""
    _, asked, rest = text_of([body.get("system"), body["messages"]]).partition("to this schema: ")
    return say(least(json.JSONDecoder().raw_decode(rest)[0]) if asked else "It is done.")


def _github(site):
    found = {"full_name": "clay/kiln", "description": "Pots", "stargazers_count": 12, "html_url": "https://github.test"}
    file = {"type": "file", "size": 2, "sha": "1", "encoding": "base64", "content": base64.b64encode(b"Hi").decode()}
    comments = paged([{"user": {"login": "otter"}, "body": "Seen", "state": "APPROVED", "path": "a.py", "line": 3}])
    routes = {
        "": answer({"default_branch": "main"}),
        "/issues": paged([issue(7)]),
        "/issues/7": answer(issue(7)),
        "/pulls": paged([pull(7)]),
        "/pulls/7": answer(pull(7)),
        "/pulls/7/files": paged([{"filename": "a.py", "status": "added", "additions": 1, "deletions": 0}]),
        **dict.fromkeys(("/issues/7/comments", "/pulls/7/comments", "/pulls/7/reviews"), comments),
        "/contents": answer([{"path": "README.md", "type": "file", "size": 2}]),
        "/contents/README.md": answer(file),
        "/actions/workflows": paged([{"id": 4, "name": "CI", "state": "active", "path": "ci.yml"}], "workflows"),
        "/actions/runs": paged([run(9)], "workflow_runs"),
        "/actions/runs/9": answer(run(9)),
        "/actions/runs/9/jobs": paged([job(2, "failure")], "jobs"),
        "/actions/jobs/2/logs": redirect(f"{site.url}/log"),
    }
    site.routes |= {R + path: reply for path, reply in routes.items()}
    site.routes |= {f"POST {R}/{path}": answer(pull(7), 201) for path in ("issues", "issues/7/comments", "pulls")}
    for path in ("runs/9/rerun", "runs/9/cancel", "workflows/4/dispatches"):
        site.routes[f"POST {R}/actions/{path}"] = answer(status=204)
    site.routes |= {"/search/repositories": paged([found], "items"), "/log": answer(b"##[error]Exit code 1.\n")}


def program(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n", encoding="utf-8")
    (folder / name).chmod(0o755)


def _fresh_demo(folder):
    """Records hold its path, so it is built once and then put back in the same place."""
    home, kept = folder / "user", folder / "as-built"
    shutil.rmtree(home, ignore_errors=True)
    if kept.exists():
        shutil.copytree(kept, home, symlinks=True)
    else:
        demo.build(home, datetime.now(UTC))
        shutil.copytree(home, kept, symlinks=True)
    return home.resolve()


@contextmanager
def world(folder, tmp_path, monkeypatch, models):
    """Needs the fixtures `models` and `services`, which stand in for models and search."""
    home = _fresh_demo(folder)
    repository = home / "tidewatch"
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("NEXUS_HOME", str(home / "home"))
    monkeypatch.chdir(repository)
    (home / ".gitconfig").write_text('[protocol]\nallow = never\n[protocol "file"]\nallow = always\n', encoding="utf-8")
    (programs := tmp_path / "programs").mkdir()
    program(programs, "nexus", f'exec {shlex.join(NEXUS)} "$@"')
    program(programs, "python3", f'exec {shlex.quote(sys.executable)} "$@"')
    program(programs, "pytest", "echo 3 passed")
    for client in ("claude", "codex", "gemini"):
        program(programs, client, _CLIENT.format(busy=shlex.quote(str(home / "busy"))))
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
    models.otherwise = obliging
    workers = Workers(home)
    with Site() as site, Osv() as osv:
        _github(site)
        site.routes["/"] = answer(PAGE, **{"content-type": "text/html"})
        variables = {"NEXUS_GITHUB_URL": site.url, "NEXUS_ALLOWED_ADDRESSES": site.address, "NEXUS_OSV_URL": osv.url}
        for name, value in (variables | {"GH_TOKEN": "slip-and-score", "NEXUS_UPKEEP": "0"}).items():
            monkeypatch.setenv(name, value)
        try:
            yield SimpleNamespace(home=home, repository=repository, site=site)
        finally:
            workers.stop_all()
