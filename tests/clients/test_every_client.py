"""Changing agents, with the real Claude Code, Codex and Gemini CLI."""

import os
import sys
from pathlib import Path

import pytest

from tests.clients import codex as openai
from tests.clients import gemini as google
from tests.clients import harness
from tests.clients.claude import RATE_LIMIT, say, use
from tests.clients.harness import text_of
from tests.support import NEXUS, call, nexus, write

ROOT = Path(__file__).parents[2]
TASK = "Wire up the siren"
DECISION = "Poll the frost sensor every minute"
FAILING = "git rev-parse --verify frost-calibration"


@pytest.fixture
def codex(home):
    with openai.OpenAI() as model:
        yield openai.Codex(model, home)


@pytest.fixture
def gemini(home, repo):
    with google.Google() as model:
        yield google.Gemini(model, home, repo)


@pytest.fixture(autouse=True)
def board(ctx):
    call(ctx, "nexus_create_task", title=TASK)


def set_up(ctx, client):
    call(ctx, "nexus_setup_client", client=client, apply=True)


def with_on_path(env, folder):
    return env | {"PATH": f"{folder}{os.pathsep}{env['PATH']}"}


def relay(client, name, *arguments, code=0):
    return harness.run([*NEXUS, "relay", name, *arguments], with_on_path(client.env, client.program.parent), code=code)


def session_of(ctx, client):
    return next(item for item in call(ctx, "nexus_list_sessions")["items"] if item["agent"].startswith(client))


def task(ctx):
    return call(ctx, "nexus_list_tasks")["items"][0]


def test_after_a_429_in_claude_codex_starts_with_the_work_and_reports_its_fuel(ctx, claude, codex, repo):
    set_up(ctx, "claude")
    set_up(ctx, "codex")
    work = [
        use("mcp__nexus__nexus_claim_task", id=1),
        use("Write", file_path=str(repo / "frost_alarm.py"), content="THRESHOLD = 2\n"),
        use("mcp__nexus__nexus_record_decision", decision=DECISION),
        use("Bash", command=FAILING),
    ]
    claude.converse("Add a frost alarm", *work, RATE_LIMIT, code=1)

    # Its hooks are not trusted, as on a first run, so the claim has to arrive through the server.
    codex.model.steps.append(openai.use("mcp__nexus__nexus_claim_task", {"id": 1}))
    relay(codex, "codex")

    first = text_of(codex.model.requests[0])
    for fact in (TASK, "frost_alarm.py", "THRESHOLD = 2", DECISION, FAILING, "hit a rate limit"):
        assert fact in first
    holder = task(ctx)["claimed_by"]
    assert holder.startswith("codex:") and "relay" not in holder, text_of(codex.model.requests[-1])[-600:]
    fuel = call(ctx, "nexus_fuel", client="codex")["items"]
    assert {item["window"]: item["left_percent"] for item in fuel} == {"session": 76, "week": 59}


def test_codex_with_trusted_hooks_is_briefed_and_captured_and_relays_to_claude(ctx, claude, codex, repo):
    set_up(ctx, "codex")
    codex.trust_hooks()
    patch = "*** Begin Patch\n*** Add File: siren.py\n+VOLUME = 11\n*** End Patch"
    codex.model.steps += [
        openai.use("mcp__nexus__nexus_claim_task", {"id": 1}),
        openai.use("apply_patch", patch),
        openai.use("exec_command", {"cmd": FAILING}),
        openai.USAGE_LIMIT,
    ]
    harness.run([codex.program, "exec", "-s", "workspace-write", "Add a siren"], codex.env, code=1)
    assert TASK in text_of(codex.model.requests[0]).partition("<nexus-brief>")[2]

    set_up(ctx, "claude")
    write(repo, {".gitignore": "private.txt\n", "private.txt": "KEPT-OUT", "notes.md": "See @private.txt now"})
    claude.model.script(say("Taking over."))
    relay(claude, "claude")

    stopped = session_of(ctx, "codex")
    assert (stopped["stop_reason"], stopped["prompts"]) == ("hit a rate limit", ["Add a siren"])
    assert stopped["files_touched"] == ["siren.py"] and stopped["process"]
    assert stopped["failed_commands"][0].startswith(f"{FAILING}  →  Exit code 128")
    first = text_of(claude.model.turns[0])
    assert "VOLUME = 11" in first and "KEPT-OUT" not in first
    assert task(ctx)["claimed_by"] == session_of(ctx, "claude")["agent"]


def test_gemini_starts_briefed_and_is_captured_under_one_name(ctx, gemini, repo):
    set_up(ctx, "gemini")
    call(ctx, "nexus_record_decision", decision=DECISION)
    write(repo, {"private.key": "KEPT-OUT", "notes.md": "See @private.key now"})
    gemini.model.steps += [
        google.use("mcp_nexus_nexus_claim_task", id=1),
        google.use("write_file", file_path="siren.py", content="VOLUME = 11\n"),
        google.use("run_shell_command", command=FAILING),
        google.say("The siren is wired."),
    ]
    allowed = "--allowed-tools=write_file,run_shell_command,mcp_nexus_nexus_claim_task"
    relay(gemini, "gemini", "--task", "1", "--", allowed)

    first = text_of(gemini.model.requests[0])
    brief = first.partition("# Nexus brief: orchard")[2].partition("</hook_context>")[0]
    assert "are in your prompt" in brief and first.count(DECISION) == 1 and "KEPT-OUT" not in first
    session = session_of(ctx, "gemini")
    assert [prompt.split("\n")[0] for prompt in session["prompts"]] == [f"Take over this work: task:1 {TASK}"]
    assert session["files_touched"] == ["siren.py"] and session["process"]
    assert session["failed_commands"] == [f"{FAILING}  →  Exit Code: 128 | fatal: Needed a single revision"]
    assert session["last_answer"] == "The siren is wired."
    assert task(ctx)["claimed_by"] == session["agent"]
    assert "Claimed task:1" in text_of(gemini.model.requests[1])


def test_doctor_warns_of_a_folder_that_gemini_does_not_trust(ctx, gemini, home, repo):
    def warnings():
        checks = call(ctx, "nexus_doctor")["items"]
        return [it["detail"] for it in checks if it["name"].startswith("gemini") and it["status"] != "ok"]

    set_up(ctx, "gemini")
    assert warnings() == []
    (home / ".gemini" / "trustedFolders.json").unlink()
    assert "not running in a trusted" in harness.run([gemini.program, "-p", "Hello"], gemini.env, code=55)
    assert warnings() == [f"It does not trust {repo}, so it skips the hook there."]


def test_the_plugin_validates_briefs_alone_and_does_not_brief_twice_beside_the_set_up(ctx, claude, home):
    claude.env = with_on_path(claude.env, Path(sys.executable).parent)
    for folder in (ROOT, ROOT / "plugin"):
        assert "Validation passed" in harness.run([claude.program, "plugin", "validate", folder], claude.env)
    harness.run([claude.program, "plugin", "marketplace", "add", ROOT], claude.env)
    harness.run([claude.program, "plugin", "install", "nexus@nexus"], claude.env)

    assert claude.converse("Hello").count("# Nexus brief") == 1
    for command in ("brief", "status", "plan"):
        request = claude.converse(f"/nexus:{command}")
        assert TASK in request.partition(f"/nexus:{command}</command-name>")[2].partition("reference data from")[0]

    nexus("setup", "claude", "--yes")
    assert claude.converse("Count once").count("# Nexus brief") == 1
    # Claude Code drops a brief that is word for word the same, so its own log of hook output is checked too.
    transcript = Path(session_of(ctx, "claude")["transcript"]).read_text(encoding="utf-8")
    assert sum('"hook_success"' in line and "# Nexus brief" in line for line in transcript.splitlines()) == 1
    assert ctx.db.value("SELECT count(*) FROM events WHERE message = 'Asked: Count once'") == 1
