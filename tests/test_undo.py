from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nexus_core.errors import Cancelled, Conflict, Invalid, NexusError, NotFound
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.store.kinds import KINDS
from nexus_core.work import removal
from tests.support import call, files_holding


def everything(ctx):
    records = [record for kind in KINDS.values() if kind.scoped for record in ctx.records.select(kind)]
    return records, call(ctx, "nexus_search", query="alpha beta", limit=1000, project="*")["total"]


ids, words = st.integers(1, 3), st.sampled_from(["alpha", "beta"])
statuses = st.sampled_from(["backlog", "in_progress", "review", "done"])
WRITES = {
    "nexus_create_task": {"title": words, "depends_on": st.lists(ids, max_size=1)},
    "nexus_update_task": {"id": ids, "status": statuses, "note": words, "depends_on": st.lists(ids, max_size=2)},
    "nexus_claim_task": {},
    "nexus_reorder_task": {"id": ids, "before": ids},
    "nexus_delete_task": {"id": ids},
    "nexus_push_thought": {"text": words, "related_task_id": ids},
    "nexus_pop_thought": {},
    "nexus_record_decision": {"decision": words},
    "nexus_link_decisions": {"from": ids, "to": ids, "rel": st.just("replaced")},
    "nexus_update_handover": {"content": words},
    "nexus_log_session": {"summary": words, "blockers": st.lists(words, max_size=1)},
}
writes = st.one_of([st.tuples(st.just(tool), st.fixed_dictionaries(fields)) for tool, fields in WRITES.items()])


@settings(max_examples=30)
@given(st.lists(writes, min_size=3, max_size=14))
def test_any_run_of_changes_can_be_undone_and_redone_step_by_step(tmp_path_factory, clock, changes):
    with Context(home=str(tmp_path_factory.mktemp("store")), clock=clock) as ctx:
        for _ in range(2):
            call(ctx, "nexus_create_task", title="alpha")
        states = [everything(ctx)]
        for tool, arguments in changes:
            events = call(ctx, "nexus_list_events")["total"]
            with suppress(NexusError):
                call(ctx, tool, **arguments)
            if call(ctx, "nexus_list_events")["total"] > events:
                states.append(everything(ctx))
            assert everything(ctx) == states[-1]
        for state in reversed(states[:-1]):
            call(ctx, "nexus_undo")
            assert everything(ctx) == state
        for state in states[1:]:
            call(ctx, "nexus_redo")
            assert everything(ctx) == state


def test_undo_takes_back_only_the_callers_own_change_unless_an_event_is_named(ctx):
    agent = ctx.derive(actor="claude:wren")
    call(ctx, "nexus_create_task", title="mine")
    call(agent, "nexus_create_task", title="theirs")
    assert call(ctx, "nexus_undo")["receipt"] == "Undid: Created task:1 mine · project orchard"
    with pytest.raises(NotFound, match="no change to undo"):
        call(ctx, "nexus_undo")
    call(ctx, "nexus_undo", event_id=2)
    assert call(ctx, "nexus_list_tasks")["total"] == 0


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("nexus_update_task", {"id": 1, "title": "theirs"}), ("nexus_add_note", {"task_id": 1, "text": "theirs"})],
)
def test_undo_refuses_to_discard_what_someone_did_since(ctx, tool, arguments):
    call(ctx, "nexus_create_task", title="mine")
    call(ctx.derive(actor="claude:wren"), tool, **arguments)
    with pytest.raises(Conflict, match="cannot be undone"):
        call(ctx, "nexus_undo")
    assert call(ctx, "nexus_search", query="theirs")["total"] == 1


def test_undo_cannot_bring_back_a_cycle(ctx):
    call(ctx, "nexus_create_task", title="a")
    call(ctx, "nexus_create_task", title="b", depends_on=[1])
    call(ctx, "nexus_update_task", id=2, depends_on=[])
    call(ctx.derive(actor="claude:wren"), "nexus_update_task", id=1, depends_on=[2])
    with pytest.raises(Conflict, match="cycle"):
        call(ctx, "nexus_undo")


def test_a_new_change_ends_the_chance_to_redo(ctx):
    call(ctx, "nexus_create_task", title="a")
    call(ctx, "nexus_undo")
    call(ctx, "nexus_create_task", title="b")
    with pytest.raises(NotFound):
        call(ctx, "nexus_redo")


def test_a_deleted_record_says_how_to_get_it_back(ctx):
    call(ctx, "nexus_create_task", title="a")
    call(ctx, "nexus_delete", ref="task:1")
    with pytest.raises(NotFound, match="Undo event 2"):
        call(ctx, "nexus_get", ref="task:1")


@pytest.mark.parametrize("deleted_first", [False, True])
def test_purging_leaves_no_trace_in_any_file(ctx, home, deleted_first):
    call(ctx, "nexus_create_task", title="zebrafish plan")
    call(ctx, "nexus_create_task", title="kept", depends_on=[1])
    call(ctx, "nexus_update_task", id=1, title="zebrafish scheme", note="zebrafish note")
    if deleted_first:
        call(ctx, "nexus_delete_task", id=1)
    with pytest.raises(Invalid, match="confirm"):
        call(ctx, "nexus_purge", ref="task:1")
    assert files_holding(home, "zebrafish")

    call(ctx, "nexus_purge", ref="task:1", confirm=True)

    assert files_holding(home, "zebrafish") == []
    assert call(ctx, "nexus_get", ref="task:2")["depends_on"] == []
    assert call(ctx, "nexus_list_events", limit=1)["items"][0]["message"] == "Purged task:1"


@pytest.mark.parametrize("stage", ["Erasing", "Clearing its traces"])
def test_a_cancelled_purge_changes_nothing_or_can_be_finished(ctx, home, stage):
    call(ctx, "nexus_create_task", title="Quince paste")
    reached = []
    with Context(cancelled=lambda: stage in reached) as own:

        def listen(name, *_):
            reached.append(name)
            if name != "Erasing":
                own.check()

        with progress.watching(listen), pytest.raises(Cancelled) as stopped:
            removal.purge(own, ref="task:1", confirm=True)
    assert call(ctx, "nexus_search", query="quince")["total"] == (stage == "Erasing")
    assert ("nexus purge task:1" in str(stopped.value)) == (stage != "Erasing")
    call(ctx, "nexus_purge", ref="task:1", confirm=True)
    assert not files_holding(home, "quince paste")
