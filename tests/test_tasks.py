import graphlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nexus_core.errors import Conflict, Invalid, NotFound
from tests.support import call


def add(ctx, title="A task", **fields):
    return call(ctx, "nexus_create_task", title=title, **fields)


def titles(ctx, **filters):
    return [task["title"] for task in call(ctx, "nexus_list_tasks", **filters)["items"]]


@pytest.fixture
def wren(ctx):
    return ctx.derive(actor="claude:wren")


@pytest.fixture
def otter(ctx):
    return ctx.derive(actor="codex:otter")


def test_a_task_has_its_fields_under_the_names_that_set_them(ctx):
    first, decision = add(ctx), call(ctx, "nexus_record_decision", decision="Use cents")
    fields = {"title": "Bill", "description": "d", "status": "review", "priority": 2, "tags": ["db"]}
    fields |= {"depends_on": [first["id"]], "decision_ids": [decision["id"]]}
    expected = fields | {"id": 2, "kind": "task", "ref": "task:2", "project": "orchard"}
    assert expected.items() <= add(ctx, **fields).items()
    assert expected.items() <= call(ctx, "nexus_get", ref="task:2").items()


def test_lists_filter_and_page(ctx):
    add(ctx, "low", tags=["Čaj"])
    add(ctx, "high", priority=2)
    add(ctx, "finished", status="done")
    add(ctx, "going", status="in_progress")
    add(ctx, "elsewhere", project="kiln")
    assert titles(ctx) == ["going", "high", "low", "finished"]
    assert titles(ctx, open=True, limit=1, offset=1) == ["high"]
    assert titles(ctx, status="done") == ["finished"]
    assert titles(ctx, priority=0, status="backlog") == titles(ctx, tag="#čaj") == ["low"]
    assert call(ctx, "nexus_list_tasks", project="*", limit=2)["total"] == 5


def test_ids_are_never_reissued(ctx):
    add(ctx)
    call(ctx, "nexus_delete_task", id=add(ctx)["id"])
    assert add(ctx)["id"] == 3
    call(ctx, "nexus_undo")
    call(ctx, "nexus_purge", ref="task:2", confirm=True)
    assert add(ctx)["id"] == 4


def test_the_best_ready_task_is_claimed_first(ctx, wren):
    base = add(ctx, "base")
    add(ctx, "blocked", priority=2, depends_on=[base["id"]])
    add(ctx, "urgent", priority=1)
    add(ctx, "started by hand", status="in_progress", priority=2)
    assert titles(ctx, ready=True) == ["urgent", "base"]
    assert [call(wren, "nexus_claim_task")["title"] for _ in range(2)] == ["urgent", "base"]
    with pytest.raises(NotFound):
        call(wren, "nexus_claim_task")
    with pytest.raises(Conflict, match="waits for task:1"):
        call(wren, "nexus_claim_task", id=2)
    assert "task:2 is now ready" in call(wren, "nexus_complete_task", id=1)["receipt"]
    assert call(wren, "nexus_claim_task")["title"] == "blocked"


def test_a_claim_keeps_others_out_until_its_lease_expires(ctx, clock, wren, otter):
    add(ctx)
    call(wren, "nexus_claim_task", id=1)
    clock.advance(minutes=50)
    call(wren, "nexus_claim_task", id=1)
    clock.advance(minutes=50)
    for tool in ("nexus_claim_task", "nexus_release_task"):
        with pytest.raises(Conflict, match="claude:wren"):
            call(otter, tool, id=1)
    add(ctx, "fresh")
    clock.advance(minutes=11)
    taken = call(otter, "nexus_claim_task")
    assert (taken["id"], taken["claimed_by"], taken["claimed"]) == (1, "codex:otter", True)
    assert call(ctx, "nexus_release_task", id=1)["status"] == "backlog"


def test_an_agent_that_starts_a_free_task_holds_it_but_cannot_take_a_held_one(ctx, wren, otter):
    add(ctx)
    assert call(wren, "nexus_update_task", id=1, status="in_progress")["claimed_by"] == "claude:wren"
    with pytest.raises(Conflict, match="claude:wren"):
        call(otter, "nexus_update_task", id=1, status="in_progress")
    assert call(wren, "nexus_update_task", id=1, status="review")["claimed"] is False


def test_notes_from_two_agents_both_survive_with_their_authors(ctx, wren, otter):
    add(ctx)
    call(wren, "nexus_update_task", id=1, note="tried the cache")
    call(otter, "nexus_add_note", task_id=1, text="it is the index")
    notes = call(ctx, "nexus_get", ref="task:1")["notes"]
    assert [(note["author"], note["text"]) for note in notes] == [
        ("claude:wren", "tried the cache"),
        ("codex:otter", "it is the index"),
    ]
    call(ctx, "nexus_update_task", id=1, project="kiln")
    assert call(ctx, "nexus_search", query="cache", project="kiln")["total"] == 1


def test_completing_a_task_resolves_its_thoughts_and_reopening_clears_the_date(ctx):
    add(ctx)
    call(ctx, "nexus_push_thought", text="tied", related_task_id=1)
    call(ctx, "nexus_push_thought", text="free")
    assert call(ctx, "nexus_complete_task", id=1)["completed_at"]
    assert call(ctx, "nexus_complete_task", id=1)["receipt"].startswith("No change")
    assert [thought["text"] for thought in call(ctx, "nexus_list_thoughts")["items"]] == ["free"]
    assert call(ctx, "nexus_update_task", id=1, status="backlog")["completed_at"] is None


def test_a_cycle_is_refused_by_name_and_changes_nothing(ctx):
    add(ctx)
    add(ctx, depends_on=[1])
    add(ctx, depends_on=[2])
    with pytest.raises(Invalid, match="task:1 → task:3 → task:2 → task:1"):
        call(ctx, "nexus_update_task", id=1, title="changed", depends_on=[3])
    assert call(ctx, "nexus_get", ref="task:1")["title"] == "A task"


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 4), st.sets(st.integers(0, 4), max_size=2)), max_size=10))
def test_dependencies_are_refused_exactly_when_they_would_form_a_cycle(ctx, updates):
    ids = [add(ctx)["id"] for _ in range(5)]
    graph = {}
    for task, needs in updates:
        wanted = graph | {task: needs}
        arguments = {"id": ids[task], "depends_on": [ids[need] for need in needs]}
        try:
            graphlib.TopologicalSorter(wanted).prepare()
        except graphlib.CycleError:
            with pytest.raises(Invalid):
                call(ctx, "nexus_update_task", **arguments)
        else:
            assert sorted(call(ctx, "nexus_update_task", **arguments)["depends_on"]) == sorted(arguments["depends_on"])
            graph = wanted


def test_tasks_can_be_reordered_into_one_gap_without_end(ctx):
    order = [add(ctx, title)["id"] for title in "abcd"]
    for _ in range(70):
        order.insert(1, order.pop(2))
        call(ctx, "nexus_reorder_task", id=order[1], after=order[0])
        assert [task["id"] for task in call(ctx, "nexus_list_tasks")["items"]] == order
    call(ctx, "nexus_reorder_task", id=1, after=4)
    add(ctx, "e")
    urgent = add(ctx, "urgent", priority=2)
    assert call(ctx, "nexus_reorder_task", id=4, before=urgent["id"])["priority"] == 2
    assert titles(ctx) == ["d", "urgent", "b", "c", "a", "e"]
