"""JSON arguments: forgiving about form, strict about meaning."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nexus_core.errors import Forbidden, Invalid, NexusError
from nexus_core.runtime import catalog, dispatch
from nexus_core.runtime.context import Context
from tests.support import call


@pytest.mark.parametrize("tags", [["db", "ops"], '["db","ops"]', "db, ops", ["db", " ops ", "DB", ""]])
def test_a_list_may_arrive_as_a_string(ctx, tags):
    assert call(ctx, "nexus_create_task", title="t", tags=tags)["tags"] == ["db", "ops"]


def test_numbers_nulls_and_choices_are_read_as_meant(ctx):
    task = call(
        ctx, "nexus_create_task", title=7, tags=None, priority=2.0, status="In Progress", wait_for_previous=True
    )
    assert (task["title"], task["tags"], task["priority"], task["status"]) == ("7", [], 2, "in_progress")
    assert call(ctx, "nexus_create_task", title="t", depends_on="task:1, 1")["depends_on"] == [1]
    assert len(call(ctx, "nexus_list_tasks", limit="1", open="true")["items"]) == 1
    assert call(ctx, "nexus_update_task", id="task:2", depends_on="[]")["depends_on"] == []


@pytest.mark.parametrize("text", ['["keep me"]', "null", '{"a": 1}', "5", "'; DROP TABLE notes; --"])
def test_text_is_never_decoded(ctx, text):
    assert call(ctx, "nexus_add_note", text=text)["text"] == text


@pytest.mark.parametrize(
    ("tool", "arguments", "field"),
    [
        ("nexus_create_task", {}, "title"),
        ("nexus_create_task", {"title": "  ", "project": "new"}, "title"),
        ("nexus_create_task", {"title": "x" * 5_000}, "title"),
        ("nexus_create_task", {"title": ["a"]}, "title"),
        ("nexus_create_task", {"title": "t", "priority": 99}, "priority"),
        ("nexus_create_task", {"title": "t", "priority": 1.5}, "priority"),
        ("nexus_create_task", {"title": "t", "status": "soon"}, "status"),
        ("nexus_create_task", {"title": "t", "tags": {"a": 1}}, "tags"),
        ("nexus_create_task", {"title": "t", "tags": '["db"'}, "tags"),
        ("nexus_create_task", {"title": "t", "depends_on": [99]}, "depends_on"),
        ("nexus_create_task", {"title": "t", "decision_ids": [99]}, "decision_ids"),
        ("nexus_create_task", {"title": "t", "titel": "u"}, "titel"),
        ("nexus_update_task", {"id": 1}, "id"),
        ("nexus_complete_task", {"id": True}, "id"),
        ("nexus_complete_task", {"id": "decision:1"}, "id"),
        ("nexus_complete_task", {"id": 10**30}, "id"),
        ("nexus_claim_task", {"lease_minutes": -1}, "lease_minutes"),
        ("nexus_list_tasks", {"limit": "many"}, "limit"),
        ("nexus_list_tasks", {"offset": -1}, "offset"),
        ("nexus_push_thought", {"text": "t", "related_task_id": 99}, "related_task_id"),
        ("nexus_record_decision", {"decision": "d", "confidence": 80}, "confidence"),
        ("nexus_update_handover", {"content": "x" * 1_000_001}, "content"),
        ("nexus_log_session", {"summary": ""}, "summary"),
        ("nexus_list_events", {"since": "yesterday-ish"}, "since"),
        ("nexus_get", {"ref": "ticket:1"}, "ref"),
    ],
)
def test_bad_input_names_the_field_and_a_next_step_and_changes_nothing(ctx, tool, arguments, field):
    call(ctx, "nexus_create_task", title="first")
    before = list(ctx.db.connection.iterdump())
    with pytest.raises(NexusError) as caught:
        call(ctx, tool, **arguments)
    assert field in str(caught.value)
    assert caught.value.next_step
    assert len(str(caught.value)) < 400
    assert list(ctx.db.connection.iterdump()) == before


AWKWARD = [
    "",
    " ",
    "*",
    "task:1",
    "1",
    "[",
    "[1]",
    "\0",
    "\ud800",
    "~/\0",
    "file://[",
    "C:",
    1,
    0,
    -1,
    2**70,
    1.5,
    1e308,
]
values = st.sampled_from([*AWKWARD, None, True, {}, {"a": [1]}]) | st.lists(st.sampled_from(AWKWARD), max_size=2)


@pytest.mark.parametrize("toolset", ["spine", "memory", "insight"])
@settings(max_examples=400)
@given(data=st.data())
def test_awkward_arguments_give_a_result_or_a_nexus_error_but_never_a_crash(ctx, toolset, data):
    entries = [entry for entry in catalog.listed([toolset]) if set(entry["effects"]) <= {"read", "write"}]
    entry = data.draw(st.sampled_from(entries))
    schema = entry["input_schema"]
    required = dict.fromkeys(schema.get("required", ()), st.just("1") | values)
    extra = data.draw(st.sets(st.sampled_from([*schema["properties"], "project"]), max_size=2))
    arguments = data.draw(st.fixed_dictionaries(dict.fromkeys(sorted(extra), values) | required))
    try:
        outcome = catalog.load(entry["name"]).text(dispatch.call(ctx, entry["name"], arguments))
    except NexusError as error:
        outcome = str(error)
    assert outcome.encode()


def test_a_read_only_caller_can_read_but_not_write(ctx):
    call(ctx, "nexus_create_task", title="t")
    with Context(readonly=True) as reader:
        assert call(reader, "nexus_list_tasks")["total"] == 1
        with pytest.raises(Forbidden):
            call(reader.derive(actor="claude:wren"), "nexus_complete_task", id=1)


def test_an_empty_string_leaves_a_decisions_text_alone(ctx):
    call(ctx, "nexus_record_decision", decision="Use cents", rationale="Floats drift")
    updated = call(ctx, "nexus_update_decision", id=1, decision="", rationale="", lifecycle="validated")
    assert (updated["decision"], updated["rationale"]) == ("Use cents", "Floats drift")


def test_a_rationale_is_cleared_only_when_that_is_asked_for(ctx):
    call(ctx, "nexus_record_decision", decision="Use cents", rationale="Floats drift")
    with pytest.raises(Invalid, match="both given"):
        call(ctx, "nexus_update_decision", id=1, rationale="Exact", clear_rationale=True)
    assert call(ctx, "nexus_update_decision", id=1, clear_rationale=True)["rationale"] == ""
