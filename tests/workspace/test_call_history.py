import json
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexus_core.errors import Forbidden, NexusError, NotFound
from nexus_core.runtime import dispatch
from nexus_core.runtime.context import Context
from nexus_core.runtime.middleware.redaction import redact
from nexus_core.store import calls
from tests.support import call, files_holding, nexus, nexus_json


@pytest.fixture
def wren(ctx):
    return ctx.derive(actor="claude:wren")


def shown(ctx, tool, **arguments):
    return dispatch.answer(ctx, tool, arguments).text


def test_each_caller_sees_its_own_calls_and_the_person_sees_all(ctx, wren):
    call(wren, "tool_call", name="nexus_create_task", arguments={"title": "Prune [/"})
    with pytest.raises(NotFound):
        call(wren, "nexus_get", ref="task:9")
    call(ctx.derive(actor="codex:0199-aaaa-bbbb-77ef"), "nexus_list_tasks")
    failed, created = call(wren, "status_history")["items"]
    assert (failed["outcome"], failed["ok"]) == ("not_found", False) and "9" in failed["error"]
    assert (created["tool"], created["arguments"], created["ok"]) == ("nexus_create_task", {"title": "Prune [/"}, True)
    with pytest.raises(Forbidden):
        call(wren, "status_history", actor="*")
    for actor in ("codex", "Codex:77ef", "codex:0199-aaaa-bbbb-77ef"):
        assert [each["tool"] for each in call(ctx, "status_history", actor=actor)["items"]] == ["nexus_list_tasks"]
    assert 'claude:wren nexus_create_task(title="Prune [/")' in nexus("history").stdout
    assert [each["tool"] for each in nexus_json("history", "get", "-a", "claude", "--failed")["items"]] == ["nexus_get"]


def test_recording_a_read_needs_no_lock_on_the_store_and_leaves_it_unchanged(ctx, wren):
    call(ctx, "nexus_create_task", title="Prune")
    with Context() as cockpit, closing(sqlite3.connect(ctx.db.path)) as writer:
        revision = cockpit.db.revision()
        writer.execute("BEGIN IMMEDIATE")
        call(wren, "nexus_list_tasks")
        assert call(wren, "status")["calls"] == 1
        assert cockpit.db.revision() == revision
    assert calls.rows(ctx.home, "PRAGMA synchronous") == [{"synchronous": 0}]


def test_a_damaged_or_locked_history_costs_only_its_own_line(ctx):
    Path(ctx.home).mkdir()
    Path(calls.path(ctx.home)).write_bytes(b"not a database" * 100)
    call(ctx, "nexus_version")
    call(ctx, "nexus_list_tasks")
    with closing(sqlite3.connect(calls.path(ctx.home))) as other:
        other.execute("BEGIN IMMEDIATE")
        assert call(ctx, "nexus_create_task", title="Prune")["id"] == 1
    assert [each["tool"] for each in call(ctx, "status_history")["items"]] == ["nexus_list_tasks"]


@pytest.mark.parametrize(
    "arguments",
    [
        {"note": "x " * 85 + "OVEN_API_KEY=fake1234.tail5678"},
        {"note": "x " * 95 + "ghp_fake1234" + "a" * 30},
        {"env": {"OVEN": "fake1234"}},
        {"env": '{"OVEN": "fake1234"}'},
        {"args": ["--token", "fake1234abc"]},
        {"data": {"db": {"apiKey": "fake1234"}}},
        {"key": "db_password", "value": "fake1234"},
        {"priority": {"password": "fake1234"}, "title": "t"},
    ],
)
def test_secrets_never_reach_the_history(ctx, home, arguments):
    with suppress(NexusError):
        dispatch.call(ctx, "nexus_create_task", arguments)
    assert call(ctx, "status_history")["total"] == 1
    assert files_holding(home, "fake12") == []


def test_what_is_typed_into_a_page_is_not_kept_but_a_memorys_key_is():
    assert json.loads(redact({"text": "hunter", "key": "abc"}, "gateway")[0]) == dict.fromkeys(
        ("text", "key"), "[masked]"
    )
    assert json.loads(redact({"key": "port"}, "memory")[0]) == {"key": "port"}


TEXT = st.text(st.characters(), max_size=400)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=30) | st.dictionaries(TEXT, inner, max_size=30),
)


@given(JSON)
def test_any_arguments_become_a_small_json_object(value):
    text, _ = redact(value, "spine")
    assert len(text.encode()) < 20_000
    assert isinstance(json.loads(text, parse_constant=pytest.fail), dict)


def test_old_calls_are_pruned_by_number_and_age(ctx, clock, monkeypatch):
    monkeypatch.setattr(calls, "KEEP", 8)
    monkeypatch.setattr(calls, "_PRUNE_EVERY", 5)
    for _ in range(20):
        call(ctx, "nexus_list_thoughts")
    assert call(ctx, "status_history")["total"] == 8
    clock.advance(days=31)
    for _ in range(4):
        call(ctx, "nexus_list_tasks")
    assert [each["tool"] for each in call(ctx, "status_history")["items"]] == ["nexus_list_tasks"] * 4


def test_tracking_can_be_turned_off(wren, monkeypatch):
    monkeypatch.setenv("NEXUS_CONTEXT_TRACK", "0")
    call(wren, "nexus_list_tasks")
    assert not Path(calls.path(wren.home)).exists()
    found = call(wren, "context_status")
    assert (found["calls"], found["tracking"]) == (0, False) and "context_track" in found["warning"]


def test_the_loop_check_finds_calls_that_alternate(wren):
    assert shown(wren, "status_loop_check").startswith("No loop")
    for _ in range(3):
        call(wren, "nexus_search", query="kiln")
        call(wren, "nexus_push_thought", text="Look again")
    text = shown(wren, "status_loop_check")
    assert '3x nexus_push_thought(text="Look again"): 3 different answers' in text and "3x nexus_search" in text
    assert not call(wren, "status_loop_check", threshold=4)["looping"]
    assert "Possible loop: 3x" in shown(wren, "status")


def test_summaries_count_fold_and_trim(wren, monkeypatch):
    sizes = [len(shown(wren, "nexus_create_task", title=f"Task {number}")) for number in range(24)]
    call(wren, "nexus_why", path="src/oven.py")
    found = call(wren, "context_status")
    assert found["calls"] == 25 and sum(sizes) // 4 < found["tokens"] < sum(sizes) // 4 + 100
    summary = shown(wren, "status_summarize")
    assert "26 calls" in summary and "nexus_create_task 24x" in summary and "Paths: src/oven.py" in summary

    folded = call(wren, "context_summarize")
    assert (folded["summary"]["calls"], folded["total"]) == (7, 20)
    monkeypatch.setenv("NEXUS_CONTEXT_COMPACT", "1")
    assert "20 older calls" in shown(wren, "context_summarize")
    trimmed = call(wren, "context_trim", keep=3)
    assert (trimmed["dropped"], trimmed["kept"]) == (26, 3)
    assert "4 calls" in (text := shown(wren, "context_status")) and "after trimming 26" in text
    assert call(wren, "context_summarize")["summary"]["calls"] == 0
    assert call(wren, "context_trim", keep=100)["kept"] == call(wren, "status_history")["total"] - 1 == 32
    for tool in ("context_status", "context_trim", "context_summarize"):
        assert "cannot measure or shrink your client's own context" in shown(wren, tool)


def test_a_skill_is_drafted_from_the_calls_that_did_the_task(declare, ctx, wren, clock):
    @declare("exec")
    def shell(ctx, *, command: str):
        if command == "make dpeloy":
            raise NotFound("No such target.", "")
        return {}

    call(wren, "shell", command="make earlier")
    clock.advance(minutes=1)
    call(wren, "task_start", title="Release")
    for caller, command in ((wren, "make test"), (wren, "make dpeloy"), (ctx, "make tea"), (wren, "make deploy")):
        with suppress(NotFound):
            call(caller, "shell", command=command)
    call(wren, "nexus_complete_task", id=1)
    steps = call(wren, "skill_crystalize", task_id=1)["instructions"]
    assert '1. shell(command="make test")\n2. shell(command="make deploy")\n\n' in steps
    call(wren, "nexus_add_note", task_id=1, text="Test, then deploy")
    draft = call(wren, "skill_crystalize", task_id=1, name="again")["instructions"]
    assert "1. Test, then deploy" in draft and '- shell(command="make deploy")' in draft


def test_looking_at_the_savings_does_not_add_to_them(wren, repo):
    (repo / "kiln.py").write_text("def fire():\n    return 1\n" * 2_000)
    saved = call(wren, "nexus_optimize_tokens", task="fire the kiln", budget=500)["saved_tokens"]
    assert saved and [call(wren, tool)["saved_tokens"] for tool in ("status", "context_status") * 2] == [saved] * 4
