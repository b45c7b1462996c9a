"""The main job, with the real Claude Code: one conversation stops, and the next one starts briefed."""

import asyncio
import uuid

import pytest

from tests.clients.claude import RATE_LIMIT, say, use
from tests.support import git, nexus, nexus_json
from tests.tui.driver import cockpit

GOAL = "Add a frost alarm to the orchard"
DECISION = "Poll the frost sensor every minute"
FAILING = "git rev-parse --verify frost-calibration"


@pytest.fixture
def claude(claude):
    nexus("setup", "claude", "--yes")
    return claude


@pytest.fixture
def work(repo):
    return [
        use("Write", file_path=str(repo / "frost_alarm.py"), content="THRESHOLD = 2\n"),
        use("mcp__nexus__nexus_record_decision", decision=DECISION, rationale="The sensor cannot push"),
        use("Bash", command=FAILING, description="Look for the calibration"),
    ]


def brief_in(request):
    """Only the brief, since Claude Code itself tells the model about changed files."""
    assert request.count("</nexus-brief>") == 1, request
    return request.partition("</nexus-brief>")[0].rpartition("<nexus-brief>")[2]


def assert_holds_the_work(brief):
    for fact in (GOAL, "frost_alarm.py", DECISION, FAILING):
        assert fact in brief, brief


async def test_the_second_conversation_starts_with_what_the_first_did_and_the_person_sees_it(claude, work, repo):
    async with cockpit() as person:
        assert "frost" not in person.text
        first = await asyncio.to_thread(claude.converse, GOAL, *work, say("Written, but calibration is missing."))
        second = brief_in(await asyncio.to_thread(claude.converse, "Carry on"))
        await person.sees("frost_alarm.py", DECISION)

    assert DECISION not in first
    assert_holds_the_work(second)
    assert "calibration is missing" in second
    session = next(item for item in nexus_json("call", "nexus_list_sessions")["items"] if GOAL in item["prompts"])
    assert session["files_touched"] == ["frost_alarm.py"]
    assert nexus_json("call", "nexus_list_decisions")["items"][0]["author"] == session["agent"]
    assert git(repo, "status", "--porcelain") == "?? frost_alarm.py"


def test_after_a_rate_limit_the_next_brief_says_where_the_work_stood(claude, work):
    nexus("task", "Wire up the siren")
    claude.converse(GOAL, use("mcp__nexus__nexus_claim_task", id=1), *work, RATE_LIMIT, code=1)
    brief = brief_in(claude.converse("Carry on"))

    assert_holds_the_work(brief)
    assert "hit a rate limit" in brief
    assert "Wire up the siren" in brief
    assert "free to claim" in brief


def test_after_a_killed_client_the_next_brief_says_where_the_work_stood(claude, work):
    nexus("task", "Wire up the siren")
    with claude.waiting_after(GOAL, use("mcp__nexus__nexus_claim_task", id=1), *work) as client:
        client.kill()
    brief = brief_in(claude.converse("Carry on"))

    assert_holds_the_work(brief)
    assert "free to claim" in brief
    assert {item["status"] for item in nexus_json("call", "nexus_list_sessions")["items"]} == {"stopped"}


def test_after_a_compaction_this_conversation_and_the_next_are_briefed(claude, work):
    session = str(uuid.uuid4())
    claude.converse(GOAL, *work, say("Written."), flags=["--session-id", session])
    summary = "<analysis>Working.</analysis><summary>Only the siren is left to wire.</summary>"
    claude.converse("/compact", say(summary), flags=["--resume", session])

    # The summary names none of the work, so the resumed conversation can only have it from a brief.
    assert_holds_the_work(claude.converse("Go on", flags=["--resume", session]).partition("<nexus-brief>")[2])
    brief = brief_in(claude.converse("Carry on"))
    assert_holds_the_work(brief)
    assert "Only the siren is left to wire." in brief


def test_the_tools_that_an_agent_should_use_unasked_need_no_looking_up(claude):
    request = claude.converse(GOAL)
    at_hand = {tool["name"] for tool in claude.model.turns[0]["tools"] if not tool.get("defer_loading")}
    ours = {name.removeprefix("mcp__nexus__") for name in at_hand if name.startswith("mcp__nexus__")}
    assert ours == {"nexus_claim_task", "nexus_record_decision", "nexus_update_handover"}
    assert "mcp__nexus__nexus_complete_task" in request
