"""Thoughts, handovers, sessions, blockers and the log."""

import pytest

from nexus_core.errors import Conflict, NotFound
from tests.agents import Agent
from tests.support import call, git


def test_thoughts_pop_newest_first_within_their_project(ctx):
    for text in ("first", "second", "third"):
        call(ctx, "nexus_push_thought", text=text)
    call(ctx, "nexus_push_thought", text="elsewhere", project="kiln")
    assert call(ctx, "nexus_pop_thought")["text"] == "third"
    assert call(ctx, "nexus_abandon_thought", id=1, reason="moot")["outcome"] == "moot"
    assert call(ctx, "nexus_pop_thought")["text"] == "second"
    with pytest.raises(NotFound, match="empty"):
        call(ctx, "nexus_pop_thought")
    with pytest.raises(Conflict, match="abandoned"):
        call(ctx, "nexus_pop_thought", id=1)
    totals = [call(ctx, "nexus_list_thoughts", status=status)["total"] for status in ("active", "resolved", "all")]
    assert totals == [0, 2, 3]


def test_each_worktree_keeps_its_own_handover_and_history(ctx, clock, repo, tmp_path):
    agents = {}
    for name in ("wren", "otter", "heron"):
        git(repo, "worktree", "add", "-q", str(tmp_path / name))
        agents[name] = ctx.derive(actor=f"claude:{name}", cwd=str(tmp_path / name))
    for name, content in (("wren", "wren one"), ("wren", "wren two"), ("otter", "otter one")):
        clock.advance(minutes=1)
        call(agents[name], "nexus_update_handover", content=content)

    own = call(agents["wren"], "nexus_brief")["text"]
    assert "wren two" in own
    assert "otter one" not in own
    history = call(agents["wren"], "nexus_handover_history")
    assert [(card["version"], card["content"]) for card in history["items"]] == [(2, "wren two"), (1, "wren one")]
    inherited = call(agents["heron"], "nexus_brief")["text"]
    assert "otter one" in inherited
    assert f"from another worktree: {(tmp_path / 'otter').as_posix()} on otter" in inherited


def test_a_handover_written_from_outside_reaches_the_main_worktree(ctx, home):
    assert call(ctx, "nexus_read_handover")["content"] == ""
    call(ctx, "nexus_update_handover", content="inside")
    call(ctx.derive(cwd=str(home)), "nexus_update_handover", content="outside", project="orchard", updated_by="desktop")
    card = call(ctx, "nexus_read_handover")
    assert (card["content"], card["updated_by"]) == ("outside", "desktop")


def test_saving_over_a_version_that_has_moved_on_is_a_conflict(ctx):
    call(ctx, "nexus_update_handover", content="one")
    call(ctx, "nexus_update_handover", content="two", base_version=1)
    with pytest.raises(Conflict, match="version 2"):
        call(ctx, "nexus_update_handover", content="stale", base_version=1)


def test_a_blocker_stays_in_the_brief_until_it_is_cleared(ctx):
    for summary in ("one", "two"):
        session = call(ctx, "nexus_log_session", summary=summary, blockers=["no staging key"], files_touched=["a.py"])
    assert (session["blockers"], session["files_touched"]) == (["no staging key"], ["a.py"])
    assert [each["summary"] for each in call(ctx, "nexus_list_sessions")["items"]] == ["two", "one"]
    assert call(ctx, "nexus_brief")["text"].count("no staging key") == 1
    call(ctx, "nexus_clear_blocker", id=2)
    assert "no staging key" not in call(ctx, "nexus_brief")["text"]


def test_a_bridge_sums_up_what_happened_since_the_last_summary(ctx, clock):
    call(ctx, "nexus_create_task", title="Earlier", status="done")
    call(ctx, "nexus_log_session", summary="before")
    clock.advance(minutes=1)
    call(ctx, "nexus_create_task", title="Later", status="done")
    call(ctx, "nexus_record_decision", decision="Use cents")
    call(ctx, "nexus_record_decision", decision="Not ours", project="kiln")
    assert call(ctx, "nexus_bridge_session")["summary"] == "Completed: Later. Decided: Use cents."
    assert call(ctx, "nexus_list_sessions")["total"] == 1

    bridge = call(ctx, "nexus_bridge_session", commit_summary=True, handoff_thought="Go on", handoff_context="here")
    assert bridge["session"]["summary"] == bridge["summary"]
    assert call(ctx, "nexus_pop_thought")["context"] == "here"


def test_the_log_shows_every_write_with_its_actor_and_can_be_filtered(ctx, clock):
    call(ctx, "nexus_create_task", title="Prune")
    clock.advance(hours=1)
    call(ctx.derive(actor="claude:wren"), "nexus_update_task", id=1, status="review")
    call(ctx, "nexus_log_activity", message="Deployed", type="deploy")

    def messages(**filters):
        return [event["message"] for event in call(ctx, "nexus_list_events", **filters)["items"]]

    moved = "Updated task:1 Prune (status backlog → review)"
    assert messages() == ["Deployed", moved, "Created task:1 Prune"]
    assert messages(type="deploy") == messages(text="!prune") == ["Deployed"]
    assert messages(text="WREN") == [moved]
    assert messages(since=clock().isoformat()) == ["Deployed", moved]
    latest = call(ctx, "nexus_get", ref="task:1")["history"][0]
    assert (latest["actor"], latest["before"]["status"], latest["after"]["status"]) == (
        "claude:wren",
        "backlog",
        "review",
    )


def test_two_agents_on_one_task_keep_both_notes_and_the_one_that_compacts_gets_its_own_handover(
    ctx, repo, tmp_path, monkeypatch
):
    call(ctx, "nexus_create_task", title="Net the cherries")
    agents = {}
    for name in ("wren", "otter"):
        git(repo, "worktree", "add", "-q", str(tmp_path / name))
        monkeypatch.chdir(tmp_path / name)
        agents[name] = Agent(ctx.derive(cwd=str(tmp_path / name)), name)
        agents[name].start()
        call(agents[name].ctx, "nexus_update_task", id=1, note=f"Seen by {name}")
        call(agents[name].ctx, "nexus_update_handover", content=f"The card of {name}")

    agents["wren"].send("PreCompact")
    brief = agents["wren"].start("compact")

    assert "The card of wren" in brief and "The card of otter" not in brief
    notes = [(note["author"], note["text"]) for note in call(ctx, "nexus_get", ref="task:1")["notes"]]
    assert notes == [("claude:wren", "Seen by wren"), ("claude:otter", "Seen by otter")]
