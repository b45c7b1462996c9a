"""The opt-in hook: its place in each client's settings, and its answers. No command here is run."""

import json
import os
import subprocess
import sys

import pytest

from nexus_core.setup.profiles import PROFILES
from nexus_tui.hooks import hook
from tests.support import call, nexus, write


def payload(command="git push --force", event="PreToolUse", tool="Bash", **fields):
    sent = {"hook_event_name": event, "session_id": "wren", "cwd": os.getcwd(), "tool_name": tool}
    return json.dumps(sent | {"tool_input": {"command": command}} | fields)


def answer(*arguments, **fields):
    return json.loads(hook.respond(payload(*arguments, **fields).encode(), guarding=True) or "{}")


def denied(reply):
    return reply.get("hookSpecificOutput", {}).get("permissionDecision") == "deny"


@pytest.mark.parametrize("client", [name for name in PROFILES if name != "claude-desktop"])
def test_set_up_adds_the_guard_only_when_asked_keeps_it_and_takes_it_back(ctx, client):
    def settings(**options):
        call(ctx, "nexus_setup_client", client=client, apply=True, **options)
        return "".join((file.before or b"").decode() for file in PROFILES[client].settings_files(ctx.home))

    plain = settings()
    assert "--guard" not in plain
    guarded = settings(guard=True)
    assert guarded.count("hook --guard") == 1
    assert settings() == settings(guard=True) == guarded
    assert settings(guard=False) == plain
    settings(guard=True)
    assert settings(remove=True) == ""


def test_each_client_is_refused_in_its_own_format_and_the_log_shows_it(ctx):
    assert denied(answer()) and denied(answer(turn_id="1"))
    assert denied(answer(tool="run_in_terminal", timestamp="2026-01-01T00:00:00Z"))
    assert answer(event="BeforeTool", tool="run_shell_command")["decision"] == "deny"
    assert answer(event="preToolUse", tool="Shell", conversation_id="c")["permission"] == "deny"
    assert denied(answer(r"cd .\app; rm -Recurse .\src", tool="PowerShell"))
    assert denied(answer(tool="Write", tool_input={"file_path": "/etc/hosts"}))
    assert denied(answer("*** Begin Patch\n*** Add File: /usr/x\n+1\n*** End Patch", tool="apply_patch"))
    assert denied(answer("$(" * 100))
    assert "git push --force" in call(ctx, "nexus_list_events", type="guard")["items"][-1]["message"]


def test_it_never_approves_and_passes_warnings_on():
    assert answer("echo 'git push --force'") == answer(event="PostToolUse") == answer(tool="mcp__x__y") == {}
    assert set(answer("rm -rf node_modules")["hookSpecificOutput"]) == {"hookEventName", "additionalContext"}


def test_broken_settings_rules_and_store_let_nothing_through(home):
    write(home, {".nexus/guardrails.toml": "[[", ".nexus/config.toml": "=", ".nexus/nexus.db": "not a database" * 99})
    reply = json.loads(nexus("hook", "--guard", stdin=payload()).stdout)
    assert denied(reply) and "guardrails.toml" in reply["hookSpecificOutput"]["permissionDecisionReason"]


def test_only_the_guard_loads_the_rules_and_a_pass_leaves_the_store_alone(home):
    def loaded(*options, **fields):
        command = [sys.executable, "-X", "importtime", "-m", "nexus_tui", "hook", *options]
        return subprocess.run(command, input=payload("ls", **fields), capture_output=True, text=True, check=True).stderr

    guarding = loaded("--guard")
    assert "guardrails.verdict" in guarding and "pydantic" not in guarding and "guardrails.prose" not in guarding
    assert not (home / ".nexus" / "nexus.db").exists()
    assert "guard" not in loaded(event="PostToolUse")
