"""Nexus as users get it: built, installed away from the checkout, and run from there."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support import commit, git, make_repo

CHECKOUT = Path(__file__).parent.parent
SOURCES = ("nexus_core", "nexus_tui", "themes", "pyproject.toml", "README.md", ".gitignore")
OPEN_THE_COCKPIT = """
import asyncio, json
from nexus_tui.app import Cockpit

async def look(app):
    async with app.run_test(size=(140, 40)) as pilot:
        for _ in range(400):
            await pilot.pause(0.05)
            if "frost_alarm.py" in (screen := app.export_screenshot()):
                break
    return {"themes": app.theme_names, "screen": screen}

print(json.dumps(asyncio.run(look(Cockpit()))))
"""

_spec = importlib.util.spec_from_file_location("install", CHECKOUT / "scripts" / "install.py")
script = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(script)


def run(*command, stdin="", shell=False):
    line = command[0] if shell else list(map(str, command))
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(line, input=stdin, shell=shell, env=env, capture_output=True, encoding="utf-8", timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A repository of the working tree, which each test deletes once it has installed it."""
    folder = make_repo(tmp_path / "source")
    for name in SOURCES:
        if (CHECKOUT / name).is_dir():
            shutil.copytree(CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(CHECKOUT / name, folder)
    commit(folder, "Release")
    return folder


@pytest.fixture
def environment(tmp_path):
    """It borrows this one's dependencies, but not its editable Nexus: Python does not follow .pth files twice."""
    folder = tmp_path / "Team Work" / "venv"
    venv.create(folder, symlinks=os.name != "nt")
    python = script.program(folder, "python")
    packages = Path(run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip())
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"), encoding="utf-8")
    return folder


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_nexus_does_the_main_job_with_its_themes(route, source, environment, home, repo, tmp_path):
    python, nexus = script.program(environment, "python"), script.program(environment, "nexus")
    offline = ("--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check")
    target = f"git+{source.as_uri()}@{git(source, 'rev-parse', 'HEAD')}"
    if route == "wheel":
        run(python, "-m", "pip", "wheel", *offline, "--wheel-dir", tmp_path / "dist", source)
        (target,) = (tmp_path / "dist").glob("nexus_cockpit-*.whl")
    run(python, "-m", "pip", "install", *offline, "--ignore-installed", target)
    source.rename(tmp_path / "gone")
    assert "Team Work" in run(python, "-c", "import nexus_core; print(nexus_core.__file__)")

    run(nexus, "setup", "claude", "--yes")
    hooks = json.loads((home / ".claude" / "settings.json").read_text(encoding="utf-8"))["hooks"]

    def fire(event, session, **fields):
        """As Claude Code would run what set-up wrote."""
        handler = hooks[event][0]["hooks"][0]
        payload = json.dumps({"hook_event_name": event, "session_id": session, "cwd": str(repo), **fields})
        return run(handler["command"], *handler.get("args", ()), stdin=payload, shell="args" not in handler)

    fire("UserPromptSubmit", "wren", prompt="Add a frost alarm")
    fire("PostToolUse", "wren", tool_name="Write", tool_input={"file_path": str(repo / "frost_alarm.py")})
    _call_over_mcp(home, "nexus_record_decision", decision="Poll the sensor every minute")
    fire("SessionEnd", "wren")
    brief = fire("SessionStart", "otter", source="startup")
    for fact in ("Add a frost alarm", "frost_alarm.py", "Poll the sensor every minute"):
        assert fact in brief
    assert json.loads(run(nexus, "spend", "--json"))["prices_as_of"]

    cockpit = json.loads(run(python, "-c", OPEN_THE_COCKPIT))
    assert sorted(cockpit["themes"]) == sorted(file.stem for file in (CHECKOUT / "themes").glob("*.toml"))
    assert "frost_alarm.py" in cockpit["screen"]


def _call_over_mcp(home, tool, **arguments):
    entry = json.loads((home / ".claude.json").read_text(encoding="utf-8"))["mcpServers"]["nexus"]
    assert "Team Work" in entry["command"]
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([entry["command"], *entry["args"]], **pipes) as server:
        for message in (
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": {"name": tool, "arguments": arguments}},
        ):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            if "id" in message:
                assert not json.loads(server.stdout.readline())["result"].get("isError")


def test_the_install_script_refuses_an_old_python_before_it_makes_anything(tmp_path, monkeypatch):
    monkeypatch.setattr(script, "OLDEST_PYTHON", (sys.version_info.major, sys.version_info.minor + 1))
    with pytest.raises(SystemExit, match="or newer"):
        script.prepare(tmp_path / "venv")
    assert not (tmp_path / "venv").exists()


@pytest.mark.skipif(os.name == "nt", reason="On Windows the script copies a launcher")
def test_the_install_script_links_the_command_but_never_over_another_program(home, tmp_path, monkeypatch):
    nexus, link = tmp_path / "nexus", home / ".local" / "bin" / "nexus"
    nexus.touch(mode=0o755)
    monkeypatch.setenv("PATH", str(home))
    assert "on your PATH" in script.expose(str(nexus))
    monkeypatch.setenv("PATH", str(link.parent))
    assert script.expose(str(nexus)) == "Run it as: nexus"
    link.unlink()
    link.write_text("another", encoding="utf-8")
    assert "left alone" in script.expose(str(nexus))
    assert link.read_text(encoding="utf-8") == "another"
