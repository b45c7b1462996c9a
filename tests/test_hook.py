"""`nexus hook` is a guest: it knows each client, answers in its format, and never gets in the way."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from nexus_core.adapters.clients import payloads
from tests.agents import FIXTURES, Agent, send
from tests.clients.harness import MockModel
from tests.support import call, commit, nexus

START = json.dumps({"hook_event_name": "SessionStart", "session_id": "wren"})


def only_session(ctx):
    (session,) = call(ctx, "nexus_list_sessions")["items"]
    return session


@pytest.mark.parametrize("client", ["claude", "codex", "gemini"])
def test_real_payloads_name_their_client_whatever_is_inherited(ctx, repo, client):
    text = (FIXTURES / f"{client}-hooks.jsonl").read_text(encoding="utf-8")
    inherited = {"CLAUDE_CODE_SESSION_ID": "outer", "CLAUDE_PID": "1", "GEMINI_SESSION_ID": "outer"}
    for payload in map(json.loads, text.replace("/home/dev/orchard", repo.as_posix()).splitlines()):
        assert payloads.read(payload, inherited).client == client
        answer = send(payload)
        if payload["hook_event_name"] == "SessionStart":
            brief = answer["hookSpecificOutput"]["additionalContext"]
            assert answer == {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": brief}}
        else:
            assert answer == {}
    first = ctx.records.find("session:1")
    assert first["prompts"][0].startswith("RUN:") and first["status"] == "stopped" and first["last_answer"]
    assert first["files_touched"] == ["src/ledger.py"] * (client != "gemini")


def test_cursor_is_briefed_once_in_its_own_format_and_captured(ctx, repo):
    def cursor(event, **fields):
        common = {"conversation_id": "c1", "cursor_version": "3", "workspace_roots": [str(repo)], "cwd": ""}
        return send(common | {"hook_event_name": event, "transcript_path": None} | fields)

    assert list(cursor("sessionStart")) == ["additional_context"]
    assert cursor("sessionStart") == {}
    cursor("beforeSubmitPrompt", prompt="Prune")
    cursor("postToolUse", tool_name="Write", tool_input={"file_path": str(repo / "a.py")})
    cursor("postToolUse", tool_name="Shell", tool_input={"command": "make"}, tool_output='{"exitCode":2,"stdout":"no"}')
    cursor("afterAgentResponse", text="Pruned.")
    assert cursor("stop", status="completed") == {}
    session = only_session(ctx)
    assert (session["agent"], session["prompts"], session["last_answer"]) == ("cursor:c1", ["Prune"], "Pruned.")
    assert (session["files_touched"], session["failed_commands"]) == (["a.py"], ["make  →  Exit code 2 | no"])


def test_vs_code_is_briefed_and_captured(ctx, repo):
    common = {"timestamp": "2026-02-09T10:30:00.000Z", "cwd": str(repo), "sessionId": "v1"}
    assert "hookSpecificOutput" in send(common | {"hookEventName": "SessionStart", "source": "new"})
    send(common | {"hookEventName": "PostToolUse", "tool_name": "create_file", "tool_input": {"filePath": "a.py"}})
    assert (only_session(ctx)["agent"], only_session(ctx)["files_touched"]) == ("vscode:v1", ["a.py"])


def test_windows_spellings_of_a_folder_are_one_project(ctx):
    edit = {"hook_event_name": "PostToolUse", "tool_name": "Write", "tool_input": {"file_path": r"C:\Team Work\kiln\a"}}
    send(edit | {"session_id": "a", "cwd": r"C:\Team Work\kiln"})
    send(edit | {"session_id": "b", "cwd": "file:///c%3A/Team%20Work/kiln"})
    send(edit | {"conversation_id": "c", "workspace_roots": ["/c:/Team Work/kiln"]})
    found = call(ctx, "nexus_list_sessions", project="*")["items"]
    assert [(session["project"], session["files_touched"]) for session in found] == [("kiln", ["a"])] * 3


@pytest.mark.parametrize("stdin", ["", "{oops", "[" * 100_000, "[1]"], ids=["empty", "cut", "deep", "list"])
def test_bad_input_and_unknown_flags_exit_0_and_are_logged(home, stdin):
    assert nexus("hook", "--from-a-later-release", stdin=stdin).stdout == ""
    assert " hook: " in (home / ".nexus" / "errors.log").read_text(encoding="utf-8")


def test_with_a_locked_store_the_brief_still_comes_and_the_transcript_makes_up_the_rest(ctx, home):
    wren = Agent(ctx, "wren")
    call(ctx, "nexus_create_task", title="Prune")
    with closing(sqlite3.connect(ctx.db.path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "Prune" in nexus("hook", stdin=START).stdout
        prompt = {"hook_event_name": "UserPromptSubmit", "session_id": "wren", "prompt": "Missed"}
        assert nexus("hook", stdin=json.dumps(prompt)).stdout == ""
    assert "holding the store" in (home / ".nexus" / "errors.log").read_text(encoding="utf-8")
    wren.log("user", "Missed", promptSource="typed")
    wren.send("Stop")
    assert wren.session["prompts"] == ["Missed"]


def test_every_hook_exits_0_with_a_locked_store_an_unknown_flag_and_bad_input(ctx, repo):
    """The lock is held throughout, so a hook that waited for it would never end."""
    call(ctx, "nexus_create_task", title="Prune")
    lines = [line for file in sorted(FIXTURES.glob("*-hooks.jsonl")) for line in file.read_bytes().splitlines()]
    by_event = {payload["hook_event_name"]: payload | {"cwd": str(repo)} for payload in map(json.loads, lines)}
    assert {"SessionStart", "PostToolUse", "Stop", "SessionEnd", "BeforeAgent"} <= by_event.keys()

    def answer(payload):
        printed = nexus("hook", "--from-a-later-release", stdin=json.dumps(payload)).stdout
        return json.loads(printed)["hookSpecificOutput"]["hookEventName"] if printed else None

    with ctx.db.transaction(), ThreadPoolExecutor(len(by_event)) as pool:
        assert set(pool.map(answer, by_event.values())) == {None, "SessionStart"}
        for stdin in ("", "{oops"):
            assert nexus("hook", "--guard", stdin=stdin).stdout == ""
            assert not nexus("statusline", "--from-a-later-release", stdin=stdin).stderr


def test_a_damaged_store_is_left_alone(home):
    (home / ".nexus").mkdir()
    (home / ".nexus" / "nexus.db").write_bytes(b"not a database" * 99)
    done = nexus("hook", stdin=START)
    assert done.stdout == "" and "damaged" in done.stderr
    assert (home / ".nexus" / "nexus.db").read_bytes() == b"not a database" * 99


def test_500_events_call_no_model_and_start_nothing_but_git(ctx, monkeypatch):
    wren, programs, connections = Agent(ctx, "wren"), set(), []
    start, connect = subprocess.Popen.__init__, socket.socket.connect
    monkeypatch.setattr(subprocess.Popen, "__init__", lambda p, c, **k: programs.add(c[0]) or start(p, c, **k))
    if spawn := getattr(os, "posix_spawnp", None):
        monkeypatch.setattr(os, "posix_spawnp", lambda name, *a, **k: programs.add(name) or spawn(name, *a, **k))
    monkeypatch.setattr(socket.socket, "connect", lambda s, to: connections.append(to) or connect(s, to))
    with MockModel() as model:
        for name in ("NEXUS_LLM_URL", "ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"):
            monkeypatch.setenv(name, model.url)
        for turn in range(10):
            wren.start("resume")
            wren.ask(f"Turn {turn}")
            for _ in range(45):
                wren.run("ls")
            for event in ("PreCompact", "Stop", "SessionEnd"):
                wren.send(event)
    assert (model.requests, connections, programs) == ([], [], {"git"})
    assert wren.session["prompts"][-1] == "Turn 9"


def test_the_start_hook_loads_nothing_heavy():
    script = "import sys; from nexus_tui.hooks import hook; hook.main(); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", script], input=START, capture_output=True, text=True, check=True)
    assert "nexus-brief" in done.stdout
    assert {"mcp", "pydantic", "rich", "typer", "textual", "numpy", "git", "dataclasses"}.isdisjoint(
        done.stderr.split()
    )


def test_a_files_decisions_come_at_first_touch_and_again_after_a_compaction(ctx, repo):
    commit(repo, "Add", {"alarm.py": "THRESHOLD = 2\n"})
    call(ctx, "nexus_record_decision", decision="Keep it in Celsius", files=["alarm.py"])
    wren, read = Agent(ctx, "wren"), {"tool_name": "Read", "tool_input": {"file_path": str(repo / "alarm.py")}}
    assert wren.send("PostToolUse", agent_id="helper", **read) == ""
    assert "Celsius" in wren.send("PreToolUse", **read)
    assert wren.send("PostToolUse", **read) == ""
    wren.start("compact")
    assert "Celsius" in wren.edit("alarm.py")
    assert "Celsius" in Agent(ctx, "otter", "codex").run("sed -n 1,20p alarm.py")


def test_low_fuel_is_told_once_and_never_on_stop(ctx):
    call(ctx, "nexus_log_usage", session_percent=4, weekly_percent=80)
    wren = Agent(ctx, "wren")
    assert wren.send("Stop") == ""
    assert "nexus_update_handover" in wren.ask("Go on")
    assert wren.run("ls") == ""


def test_the_plugins_hook_steps_aside_only_for_one_that_works(ctx, home, monkeypatch):
    monkeypatch.setenv("CLAUDE_PLUGIN_ROOT", str(home))
    assert Agent(ctx, "wren").start()
    call(ctx, "nexus_setup_client", client="claude", apply=True)
    assert Agent(ctx, "otter").start() == ""
    gone = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "/gone/nexus hook"}]}]}}
    (home / ".claude" / "settings.json").write_text(json.dumps(gone), encoding="utf-8")
    assert Agent(ctx, "heron").start()
