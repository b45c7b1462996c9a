"""Automatic capture: whatever way an agent stops, the next brief says where the work stood."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nexus_core.adapters.clients import payloads, transcripts
from nexus_core.clock import system_clock
from nexus_core.errors import Conflict
from nexus_core.work import arrivals, recaps
from tests.agents import FIXTURES, Agent
from tests.support import call, commit, write

LOGS = {
    "claude": FIXTURES / "claude.jsonl",
    "codex": FIXTURES / "rollout-codex.jsonl",
    "gemini": FIXTURES / "gemini" / "chats" / "session-gemini.jsonl",
}


@pytest.fixture
def clock():
    """Hooks keep real time."""
    return system_clock


@pytest.fixture
def otter(ctx):
    return Agent(ctx, "otter")


@pytest.fixture
def client_process(monkeypatch):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        monkeypatch.setenv("CLAUDE_PID", str(process.pid))
        yield process
        process.kill()


@pytest.fixture
def wren(ctx, client_process):
    """In the middle of a claimed task."""
    agent = Agent(ctx, "wren")
    agent.start()
    agent.ask("Add a frost alarm")
    call(agent.ctx, "nexus_create_task", title="Wire the siren", status="in_progress")
    agent.edit("alarm.py")
    agent.run("pytest -k frost", "Exit code 1\nnoise\nnoise\nAssertionError: too warm")
    return agent


def assert_takes_over(agent, *facts):
    brief = agent.start()
    for fact in ("Add a frost alarm", "alarm.py", "pytest -k frost", "too warm", "free to claim", *facts):
        assert fact in brief
    assert call(agent.ctx, "nexus_claim_task")["title"] == "Wire the siren"


def test_after_a_stop_the_brief_has_the_prompt_files_failures_commits_and_answer(wren, otter, repo):
    commit(repo, "Add the alarm")
    wren.run("git commit -m 'Add the alarm'")
    write(repo, {"by_shell.txt": "x"})
    wren.send("Stop", last_assistant_message="Calibration is missing.")
    with pytest.raises(Conflict):
        call(otter.ctx, "nexus_claim_task", id=1)
    commit(repo, "Someone else's work")
    wren.send("SessionEnd")
    assert wren.session["files_touched"] == ["alarm.py", "by_shell.txt"]
    assert [entry.split(" ", 1)[1] for entry in wren.session["commits"]] == ["Add the alarm"]
    assert_takes_over(otter, "Calibration is missing.", "Add the alarm")


@pytest.mark.parametrize("last_hook", [None, "SessionEnd", "StopFailure"])
def test_a_rate_limit_is_noticed_even_if_only_the_transcript_shows_it(wren, otter, last_hook):
    wren.hit_the_limit()
    if last_hook:
        wren.send(last_hook, error="rate_limit", last_assistant_message="API Error: 429")
    assert_takes_over(otter, "hit a rate limit")
    assert wren.session["last_answer"] == ""


def test_an_agent_that_goes_on_after_a_limit_has_its_claim_again(wren, otter):
    wren.hit_the_limit()
    otter.start()
    wren.ask("Go on")
    assert (wren.session["status"], wren.session["stop_reason"]) == ("working", "")
    with pytest.raises(Conflict):
        call(otter.ctx, "nexus_claim_task", id=1)


def test_a_killed_client_is_caught_up_from_its_transcript(wren, otter, client_process, monkeypatch):
    wren.send("Notification", notification_type="permission_prompt", message="May I?")
    wren.log("assistant", [{"type": "text", "text": "Next: the siren."}])
    wren.transcript.write_bytes(wren.transcript.read_bytes() + b'{"type": "assistant", "mess')
    monkeypatch.delenv("CLAUDE_PID")
    assert "claimed by claude:wren" in Agent(wren.ctx, "early").start()
    client_process.kill()
    client_process.wait()
    assert_takes_over(otter, "ended without warning", "Next: the siren.")


def test_after_a_compaction_the_agent_gets_its_own_work_back_and_keeps_its_claim(wren, otter):
    otter.ask("Something else")
    otter.edit("other.py")
    wren.send("PreCompact")
    own = wren.start("compact").partition("Where the work stood")
    assert "claimed by you" in own[0] and "Add a frost alarm" in own[2].partition("##")[0]
    wren.send("PostCompact", compact_summary="<analysis>Hm.</analysis><summary>Only the siren is left.</summary>")
    assert wren.session["compact_summary"] == "Only the siren is left."


@pytest.mark.parametrize("says_goodbye", [True, False])
def test_clear_hands_the_work_to_the_new_conversation(wren, otter, says_goodbye):
    if says_goodbye:
        wren.send("SessionEnd", reason="clear")
    assert "free to claim" in otter.start("clear")
    # The server that the old conversation started still has its session id.
    assert arrivals.identify(wren.ctx).actor == "claude:otter"


def test_a_failure_is_dropped_once_the_command_passes_but_not_on_an_unknown_outcome(ctx, wren):
    wren.send("PostToolUse", tool_name="Bash", tool_input={"command": "pytest -k frost", "run_in_background": True})
    assert wren.session["failed_commands"] == ["pytest -k frost  →  Exit code 1 | noise | AssertionError: too warm"]
    wren.run("pytest -k frost")
    wren.run("rm -r build", "The user doesn't want to proceed with this tool use.")
    assert wren.session["failed_commands"] == []


def test_the_first_prompt_outlasts_any_number_of_later_ones(otter):
    for number in range(12):
        otter.ask(f"Step {number}")
    assert otter.session["prompts"] == [f"Step {number}" for number in (0, *range(5, 12))]


def test_the_brief_is_never_captured_again(wren, otter):
    wren.send("SessionEnd")
    for _ in range(10):
        brief = otter.start("resume")
        otter.log("attachment", brief, attachment={"type": "hook_additional_context"})
        otter.log("api-request-blob", brief)
        otter.ask(f"Is this right?\n{brief}")
        otter.send("Stop", last_assistant_message=f"Yes.\n{brief[:300]}")
    assert (otter.session["prompts"], otter.session["last_answer"]) == (["Is this right?"], "Yes.")
    otter.ask("Why is <nexus-brief> so short?")
    assert otter.session["prompts"][-1] == "Why is <nexus-brief> so short?"


def test_secrets_reach_no_file_even_where_text_is_cut(otter, home):
    secret = "OVEN_API_KEY=fake1234.tail5678 postgres://app:fakepw@db.invalid/x"
    for padding in ("", "x " * 132, "x " * 982):
        otter.ask(padding + secret)
        otter.run(padding + secret, padding + secret)
        otter.send("Notification", notification_type="permission_prompt", message=padding + secret)
        otter.send("PostCompact", compact_summary=secret)
        otter.send("Stop", last_assistant_message=secret)
    assert "OVEN_API_KEY=[masked]" in otter.session["last_answer"]
    for file in (home / ".nexus").iterdir():
        assert not any(part in file.read_bytes() for part in (b"fake1", b"tail5", b"fakep"))


def test_capture_can_be_switched_off_and_the_brief_stays(ctx, otter, monkeypatch):
    call(ctx, "nexus_create_task", title="Prune")
    monkeypatch.setenv("NEXUS_CAPTURE", "off")
    assert "Prune" in otter.start()
    otter.ask("Private")
    assert otter.session is None


@pytest.mark.parametrize(
    ("client", "prompts", "files", "answer"),
    [
        ("claude", ["RUN:main start the ledger", "RUN:two go on", "RUN:lim again"], 1, "Second turn done."),
        ("codex", ["RUN:s1 start the ledger"], 1, "Ledger created with 14 trees."),
        ("gemini", ["RUN:main start the ledger"], 0, "Decision saved."),
    ],
)
def test_a_whole_transcript_becomes_one_session(ctx, client, prompts, files, answer):
    fields = recaps.read(str(LOGS[client])).fields
    with ctx.records.change("import"):
        session, outcome = recaps.save(ctx, fields)
        assert (outcome, recaps.save(ctx, fields)[1]) == ("created", "unchanged")
    assert (session["prompts"], session["last_answer"]) == (prompts, answer)
    assert session["files_touched"] == ["src/ledger.py"] * files
    assert session["stop_reason"] == ("hit a rate limit" if client == "claude" else "")
    assert session["agent"].startswith(f"{client}:") and session["worktree"].endswith("/home/dev/orchard")
    assert "2026-12-25T17" < session["created_at"] < session["seen_at"] < "2026-12-25T18"


@pytest.mark.parametrize("client", LOGS)
@settings(max_examples=40)
@given(cuts=st.lists(st.floats(0, 1), max_size=4), windows=st.booleans())
def test_a_log_read_in_pieces_as_it_grows_gives_what_it_gives_whole(client, cuts, windows):
    content = LOGS[client].read_bytes()
    content = b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n\r\n") if windows else content
    growing, offset, seen = Path.home() / "log.jsonl", 0, []
    for cut in [*sorted(cuts), 1]:
        growing.write_bytes(content[: int(cut * len(content))])
        found, offset = transcripts.unread(client, str(growing), offset)
        seen += found
    whole = transcripts.unread(client, str(LOGS[client]), 0)[0]
    assert whole and list(dict.fromkeys(seen)) == list(dict.fromkeys(whole))


def damaged(value, random):
    if random.random() < 0.08:
        return random.choice([None, 3, True, "", "\0\ud800", [], {}, [None], [[]], {"type": []}])
    if isinstance(value, dict):
        return {key: damaged(item, random) for key, item in value.items()}
    return [damaged(item, random) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("client", LOGS)
@settings(max_examples=40)
@given(random=st.randoms(use_true_random=True))
def test_values_of_the_wrong_type_and_broken_lines_are_passed_over(client, random):
    def lines(path):
        return [damaged(json.loads(line), random) for line in path.read_bytes().splitlines()]

    written = lines(LOGS[client])
    path = Path.home() / "log.jsonl"
    path.write_bytes(b"\n".join([b'{"cut": ', b"\xff", *(json.dumps(line).encode() for line in written)]))
    reading = transcripts.Reading(client, str(path))
    found = list(reading)
    assert reading.skipped == 2 + sum(not isinstance(line, dict) for line in written)
    for payload in lines(FIXTURES / f"{client}-hooks.jsonl"):
        found += payloads.read(payload, {}).observations if isinstance(payload, dict) else []
    assert all(isinstance(part, str) for observation in found for part in observation)
