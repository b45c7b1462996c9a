"""Real git repositories and real `nexus` processes for tests."""

import json
import os
import shlex
import subprocess
import sys

from nexus_core.runtime import dispatch

NEXUS = [sys.executable, "-m", "nexus_tui"]


def joined(*words):
    """A command line, quoted as this system reads it."""
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(list(map(str, words)))


def git(folder, *arguments):
    done = subprocess.run(["git", "-C", str(folder), *arguments], check=True, capture_output=True, encoding="utf-8")
    return done.stdout.strip()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, encoding="utf-8")


def commit(folder, message, files=None):
    write(folder, files or {})
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", message)
    return git(folder, "rev-parse", "HEAD")


def make_repo(folder, remote=None):
    folder.mkdir(parents=True)
    git(folder, "init", "-q", "-b", "main")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    commit(folder, "Start", {"README.md": "# Orchard\n"})
    return folder.resolve()


def nexus(*arguments, stdin="", code=0, cwd=None, env=None):
    """Run the command and check its exit code."""
    done = subprocess.run(
        [*NEXUS, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        cwd=cwd,
        env=os.environ | (env or {}),
        timeout=120,
    )
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def nexus_json(*arguments, **options):
    return json.loads(nexus(*arguments, "--json", **options).stdout)


def call(ctx, tool, /, **arguments):
    """Call an operation by name, as JSON callers do."""
    return dispatch.call(ctx, tool, arguments)


def hook(event, session="wren", cwd=None, env=None, **fields):
    """Send one Claude Code hook payload to a real `nexus hook`, and return the context that it adds."""
    payload = {"hook_event_name": event, "session_id": session, "cwd": str(cwd or os.getcwd()), **fields}
    done = nexus("hook", stdin=json.dumps(payload), env=env)
    assert not done.stderr
    return json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"] if done.stdout else ""


def files_holding(folder, text):
    """The names of the files below a folder whose bytes contain the text, in any letter case."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path.name for path in files if text.lower().encode() in path.read_bytes().lower()]
