import pytest

from nexus_core.errors import Forbidden, Invalid
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.transfer.imports import report_text
from tests.support import call, nexus, nexus_json
from tests.transfer.support import FIXTURES, SOURCES, bring, copy, edit, every, links, reasons, tables, titled

ALARM = "tasks/task-3 - Alarm-on-overshoot.md"


@pytest.mark.parametrize(("kind", "name"), SOURCES)
def test_an_import_is_previewed_exactly_repeats_without_change_and_undoes_as_one_event(ctx, tmp_path, kind, name):
    (folder := tmp_path / "source").mkdir()
    source = copy(name, folder)
    files = {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
    empty = tables(ctx)
    preview = bring(ctx, kind, source, dry_run=True)
    assert tables(ctx) == empty
    assert report_text(preview).startswith("Would import")

    first = bring(ctx, kind, source)
    assert first["created"] and (first["counts"], first["skipped"]) == (preview["counts"], preview["skipped"])
    imported = tables(ctx)
    assert len(imported["events"]) == 1
    assert bring(ctx, kind, source)["created"] == 0
    assert tables(ctx) == imported

    call(ctx, "nexus_undo")
    assert not any(every(ctx, each) for each in ("task", "decision", "memory", "entity", "link", "note"))
    again = bring(ctx, kind, source)["counts"]
    assert again | {"fuel reading": 0} == first["counts"] | {"fuel reading": 0}
    assert {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")} == files


def test_changes_on_both_sides_merge_by_field_and_a_clash_keeps_the_users(ctx, tmp_path):
    source = copy("backlog", tmp_path)
    bring(ctx, "backlog", source)
    task = titled(ctx, "task")["Alarm on overshoot"]
    call(ctx, "nexus_update_task", id=task["id"], title="Mine", status="review", tags=["local"])
    edit(source / ALARM, "title: Alarm on overshoot", "title: Theirs")
    edit(source / ALARM, "priority: low", "priority: high")
    edit(source / ALARM, "labels: []", "labels: [safety]")
    edit(source / ALARM, "  - TASK-2\n", "")

    for _ in range(2):
        assert "its title changed here too" in reasons(bring(ctx, "backlog", source))
    task = ctx.records.find(task["ref"])
    assert (task["title"], task["status"], task["priority"], task["tags"]) == ("Mine", "review", 2, ["local", "safety"])
    assert {to for start, _, to in links(ctx) if start == "Mine"} == {"Wire the thermocouple"}
    bring(ctx, "backlog", source, force=True)
    assert ctx.records.find(task["ref"])["title"] == "Theirs"


@pytest.mark.parametrize(("tool", "arguments"), [("nexus_delete", {}), ("nexus_purge", {"confirm": True})])
def test_what_the_user_removed_returns_only_when_forced(ctx, tool, arguments):
    bring(ctx, "backlog", "backlog")
    call(ctx, tool, ref=titled(ctx, "task")["Wire the thermocouple"]["ref"], **arguments)
    assert "you deleted it here" in reasons(bring(ctx, "backlog", "backlog"))
    assert "Wire the thermocouple" not in titled(ctx, "task")
    bring(ctx, "backlog", "backlog", force=True)
    assert ("Alarm on overshoot", "depends_on", "Wire the thermocouple") in links(ctx)


@pytest.mark.parametrize(
    ("kind", "name", "file", "old", "new", "named"),
    [
        ("backlog", "backlog", ALARM, "labels: []", "labels: [a", r"Alarm-on-overshoot.md, line \d+"),
        ("backlog", "backlog", ALARM, "title: Alarm on overshoot", "title: " + "x" * 5000, "task-3.*limit is 4,000"),
        ("cartographer", "cartographer.json", "", '"tasks": [', '"tasks": [,', "line 2, column"),
        ("cartographer", "cartographer.json", "", '"title": "bad"', '"title": ["bad"]', "tasks id 14: title"),
        ("cartographer", "cartographer.json", "", "2026-12-25T17:31:02.783Z", "soon", "tasks id 14: .*not a date"),
        ("mcp-memory", "memory.jsonl", "", '"melts"}', '"melts"', "line 6"),
        ("mcp-memory", "memory.jsonl", "", '["Listens on port 6100"]', "[{}]", "line 4: observations"),
    ],
)
def test_a_broken_source_changes_nothing_and_names_the_place(ctx, tmp_path, kind, name, file, old, new, named):
    call(ctx, "nexus_create_task", title="Here first")
    before, source = tables(ctx), copy(name, tmp_path)
    edit(source / file, old, new)
    with pytest.raises(Invalid, match=named):
        bring(ctx, kind, source)
    assert tables(ctx) == before


def test_cancelling_part_way_changes_nothing(ctx, tmp_path):
    line = '{"type": "entity", "name": "part %d"}\n'
    (source := tmp_path / "memory.jsonl").write_text("".join(line % n for n in range(150)), encoding="utf-8")

    def cancel(stage, done, total):
        if done:
            raise KeyboardInterrupt

    with progress.watching(cancel), pytest.raises(KeyboardInterrupt):
        bring(ctx, "mcp-memory", source)
    assert not every(ctx, "entity")


def test_an_agent_cannot_name_a_path_unless_the_user_enabled_admin():
    with Context(actor="claude:wren", toolsets=frozenset({"core"})) as agent, pytest.raises(Forbidden):
        bring(agent, "adr", "madr")


def test_the_commands_import_export_back_up_and_restore(tmp_path):
    assert nexus_json("import", "adr", FIXTURES / "madr")["counts"]["decision"]["created"] == 2
    assert "mcp-memory" in nexus("import", "trello", ".", code=1).stderr
    (file := tmp_path / "all.json").write_text(nexus("export").stdout, encoding="utf-8")
    assert nexus_json("import", "nexus", file, env={"NEXUS_HOME": str(tmp_path / "other")})["created"] == 4
    name = nexus_json("backup")["name"]
    assert name in nexus("restore", "--yes").stdout
