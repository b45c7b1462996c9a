"""The Overseer's chat and review, by keys."""

import asyncio

from nexus_core.work.tasks import list_tasks
from tests.models import hang, say
from tests.support import call
from tests.tui.driver import cockpit


def two_decisions(ctx):
    call(ctx, "nexus_record_decision", decision="Tide data stays on the device", rationale="Privacy of sailors")
    call(ctx, "nexus_record_decision", decision="Upload tide data nightly")


async def test_an_answer_is_asked_for_followed_to_its_source_made_a_task_and_judged(ctx, models):
    two_decisions(ctx)
    models.script("[b]decision:2 undoes decision:1, says task:9.\nNext: pick one.", "Privacy.", "Anew.")
    async with cockpit((80, 24)) as user:
        await user.press("6", "v", "v", "v", "a", *"risks?")
        assert not models.requests and not models.looked_at
        await user.press("enter")
        await user.sees("[b]decision:2 undoes", "[unverified task]", "Cited 2", "tokens", "Follow up on advice:1")
        await user.press("n", "n")
        await user.sees("on the board already")
        assert [task["title"] for task in list_tasks(ctx)["items"]] == ["Pick one"]
        await user.press("enter", "j", "enter")
        await user.sees("Privacy of sailors")
        await user.press("escape", "e", *"wr", "tab", *"both hold", "enter")
        await user.sees("✗ wrong · both hold")
        await user.press("a", *"why?", "enter")
        await user.sees("Privacy.", "Advice 2")
        assert "WRONG: both hold" in models.text() and len(models.requests[-1]["messages"]) == 4
        await user.press("A", *"other", "enter")
        await user.sees("Anew.")
        assert len(models.requests[-1]["messages"]) == 2
    async with cockpit() as user:
        await user.press("6", "a", *"draft", "up", "up", "up", "up")
        assert user.app.focused.value == "risks?"
        await user.press("down", "down", "down")
        assert user.app.focused.value == "draft"
        await user.press("escape", "/", *"both", "enter")
        await user.sees("1 of 3", "says [unverified task]")


async def test_an_answer_streams_and_cancelling_closes_the_request(ctx, models):
    models.script(hang("Begin with the cache, "))
    async with cockpit() as user:
        await user.press("6", "a", *"now?")
        user.send("enter")
        await user.sees("Begin with the cache", "Asking the Overseer")
        user.send("n")
        await user.sees("no answer to act on")
        await user.press("ctrl+x")
        assert await asyncio.to_thread(models.hung_up.wait, 30)
        await user.sees("Begin with the cache", "Unfinished: cancelled", "Follow up on advice:1")


async def test_without_a_model_it_says_how_to_get_one_and_keeps_the_question():
    async with cockpit((80, 24)) as user:
        await user.press("6", "a", *"now?", "enter")
        await user.sees("none was found", "LM Studio or Ollama", "ANTHROPIC_API_KEY")
        await user.press("a")
        assert user.app.focused.value == "now?"


async def test_a_plan_becomes_tasks_as_one_step_of_undo(ctx, models):
    models.script("1. Dig\n2. Sow")
    async with cockpit() as user:
        await user.press("6", "p", "enter")
        await user.press("n")
        await user.sees("Created 2 tasks")
        await user.press("z")
        assert list_tasks(ctx)["total"] == 0


async def test_proposals_are_asked_for_and_reviewed(ctx, models):
    two_decisions(ctx)
    call(ctx, "nexus_record_decision", decision="Paint it blue")
    models.script(
        say({"pairs": [{"pair": 1, "rel": "contradicts", "confidence": 0.8, "reason": "Uploads leave the device"}]}),
        say({"pairs": [{"pair": 1, "rel": "related", "confidence": 0.6, "reason": "The sea is blue"}]}),
    )
    async with cockpit((80, 24)) as user:
        await user.press("6", "V", "s")
        await user.sees("Review 1", "Uploads leave the device")
        await user.press("Y")
        assert call(ctx, "nexus_list_conflicts")["items"][0]["declared"]
        await user.press("L", *"blue", "enter")
        await user.sees("The sea is blue")
        await user.press("N")
        await user.sees("Nothing waits for review")
    assert [each["status"] for each in call(ctx, "nexus_list_proposals", status="all")["items"]] == [
        "rejected",
        "accepted",
    ]
