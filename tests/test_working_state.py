import pytest

from nexus_core.errors import Invalid, NotFound
from nexus_core.runtime import catalog
from tests.support import call, commit


@pytest.fixture
def wren(ctx):
    agent = ctx.derive(actor="claude:wren")
    call(agent, "task_start", title="Move billing")
    return agent


@pytest.fixture
def otter(ctx):
    return ctx.derive(actor="codex:otter")


def test_the_next_agent_gets_the_checkpoint_but_the_claim_only_once_it_lapses(wren, otter, clock, repo):
    call(wren, "task_checkpoint", name="Parser", next_steps=["Wire it"], state={"row": 40, "password": "hunter22"})
    call(wren, "task_checkpoint", summary="Later")
    call(wren, "nexus_add_note", text="Row 41 is odd", task_id=1)
    commit(repo, "Move on")
    restored = call(otter, "task_restore", task_id=1, name="parser")
    assert restored["state"] == {"row": 40, "password": "[masked]"}
    assert restored["task"]["claimed_by"] == "claude:wren"
    shown = catalog.load("task_restore").text(restored)
    assert "next: Wire it" in shown and "Row 41 is odd" in shown and "No file was changed" in shown
    clock.advance(hours=2)
    restored = call(otter, "task_restore", task_id=1)
    assert (restored["summary"], restored["task"]["claimed_by"]) == ("Later", "codex:otter")
    assert call(wren, "nexus_get", ref="task:1")["claimed_by"] == "codex:otter"


@pytest.mark.parametrize("tool", ["session_restore", "session_resume", "context_restore"])
def test_each_way_of_restoring_claims_the_task_and_puts_back_the_thought(wren, tool):
    call(wren, "nexus_push_thought", text="Check row 41")
    call(wren, "session_save", name="noon")
    call(wren, "nexus_pop_thought")
    call(wren, "nexus_release_task", id=1)
    call(wren, tool, **{"name": "noon"} if tool == "session_restore" else {})
    assert call(wren, "nexus_get", ref="task:1")["claimed_by"] == "claude:wren"
    assert [thought["text"] for thought in call(wren, "nexus_list_thoughts")["items"]] == ["Check row 41"]


def test_checkpoints_go_and_come_back_with_their_task(wren):
    call(wren, "task_checkpoint", summary="a"), call(wren, "task_checkpoint", summary="b")
    call(wren, "nexus_delete_task", id=1)
    assert call(wren, "task_checkpoints")["total"] == 0
    call(wren, "nexus_undo")
    assert call(wren, "task_list")["items"][0]["checkpoints"] == ["2", "1"]


def test_unclear_calls_say_what_is_missing(wren, otter):
    for caller, tool, arguments, error, words in [
        (otter, "task_checkpoint", {"name": "x"}, Invalid, "hold no task"),
        (wren, "task_checkpoint", {}, Invalid, "empty"),
        (wren, "task_restore", {}, NotFound, "no checkpoints"),
        (wren, "task_start", {}, Invalid, "title is empty"),
        (wren, "session_resume", {}, NotFound, "no snapshots"),
    ]:
        with pytest.raises(error, match=words):
            call(caller, tool, **arguments)


def test_restoring_a_snapshot_picks_work_up_and_rolls_nothing_back(wren, otter, clock):
    for name in ("Taken", "Finished", "Deleted"):
        call(wren, "task_start", title=name)
    for name in ("Popped", "Abandoned", "Taken by otter"):
        call(wren, "nexus_push_thought", text=name)
    call(wren, "nexus_add_note", text="Before", task_id=1)
    call(wren, "session_save", name="friday")
    clock.advance(hours=2)
    call(otter, "nexus_claim_task", id=2)
    call(otter, "nexus_complete_task", id=3)
    call(otter, "nexus_delete_task", id=4)
    call(otter, "nexus_update_task", id=1, title="Renamed", note="After")
    call(wren, "nexus_pop_thought", id=1)
    call(wren, "nexus_abandon_thought", id=2)
    call(otter, "nexus_pop_thought", id=3)

    restored = call(wren, "session_restore", name="Friday")
    assert [(task["title"], task["status"], task["claimed_by"]) for task in restored["tasks"]] == [
        ("Renamed", "in_progress", "claude:wren"),
        ("Taken", "in_progress", "codex:otter"),
        ("Finished", "done", ""),
    ]
    assert restored["tasks"][0]["claimed"]
    assert [thought["status"] for thought in restored["stack"]] == ["active", "abandoned", "resolved"]
    assert [(note["text"], note["new"]) for note in restored["notes"]] == [("Before", False), ("After", True)]
    assert "Deleted since: 1 record" in catalog.load("session_restore").text(restored)
    call(wren, "nexus_undo")
    assert call(wren, "nexus_list_thoughts")["total"] == 0


def test_two_agents_keep_their_own_snapshots_under_one_name(wren, otter):
    call(wren, "context_save", name="wip", summary="Old")
    call(wren, "context_save", name="wip", summary="Wren's")
    call(otter, "context_save", name="wip", summary="Otter's")
    assert call(wren, "context_restore")["summary"] == "Wren's"
    assert call(otter, "session_resume")["summary"] == "Otter's"
    assert call(wren, "session_list")["total"] == 2


def test_saving_automatically_keeps_one_snapshot_and_writes_only_changes(wren):
    call(wren, "session_auto_save")
    assert call(wren, "session_auto_save")["receipt"].startswith("No change")
    call(wren, "task_start", title="Another")
    assert len(call(wren, "session_auto_save")["claims"]) == 2
    assert call(wren, "session_list")["total"] == 1
