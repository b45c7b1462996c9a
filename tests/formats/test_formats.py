"""Stored data opens, whole, in every later version: a frozen home of each format, and its export."""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from nexus_core.gateway.access import tokens
from nexus_core.gateway.proxy import saved
from nexus_core.runtime.context import Context
from nexus_core.runtime.hub import link
from nexus_core.store import migrate
from nexus_core.store.database import Database
from nexus_core.store.kinds import KINDS
from nexus_tui.shell import themes
from tests.formats import frozen
from tests.support import call, commit, git

TEXT = "Đà Lạt → 東京 ✅ 订单缓存, don't\nforget"
every_format = pytest.mark.parametrize("fixture", frozen.every(), ids=lambda path: path.name)


@pytest.fixture
def facts(fixture, clock):
    """The clock stands where it stood at the freeze, so that no session falls silent and no claim runs out."""
    found = frozen.facts(fixture)
    clock.now = datetime.fromisoformat(found["at"])
    return found


@pytest.fixture
def thawed(fixture, facts, ctx, repo, tmp_path, monkeypatch):
    """The fixture's facts. `ctx` has not opened the store yet."""
    frozen.thaw(fixture, Path(ctx.home), tmp_path)
    git(repo, "remote", "add", "origin", frozen.REMOTE)
    commit(repo, "Plant", {"rows.py": "def rows():\n    return 12\n"})
    monkeypatch.setenv("NEXUS_URL", "off")
    return facts


def lost(before, path):
    """The rows of an earlier reading that are not in the file. A migration that reshapes a table maps them here."""
    after = frozen.rows(path, before)
    return {name: missing for name, (_, rows) in before.items() if (missing := rows - after[name][1])}


def values(page, field):
    return [item[field] for item in page["items"]]


def assert_has_every_record_of(ctx, export):
    for kind, records in export["records"].items():
        for record in records:
            found = call(ctx, "nexus_get", ref=f"{kind}:{record['id']}")
            assert {name: found[name] for name in record} == record


def test_todays_format_is_frozen_with_something_in_every_table(tmp_path):
    assert frozen.todays().exists(), frozen.HOW
    frozen.thaw(frozen.todays(), tmp_path / "thawed", tmp_path)
    Database(str(tmp_path / "new")).close()
    filled = {name for name, (_, rows) in frozen.rows(tmp_path / "thawed" / "nexus.db").items() if rows}
    assert filled == frozen.rows(tmp_path / "new" / "nexus.db").keys()
    export = json.loads((frozen.todays() / "export.json").read_bytes())
    assert {kind for kind, records in export["records"].items() if records} == KINDS.keys()


@every_format
def test_no_migration_that_made_it_has_been_edited(fixture):
    assert frozen.facts(fixture)["migrations"].items() <= frozen.migrations().items(), "Add a new migration instead."


@every_format
def test_every_stored_value_is_still_there(fixture, thawed, ctx, tmp_path):
    store = Path(ctx.home, "nexus.db")
    before = frozen.rows(store)
    assert ctx.db.value("PRAGMA user_version") == len(migrate.steps())
    assert lost(before, store) == {}
    assert ctx.db.value("PRAGMA integrity_check") == "ok" and not ctx.db.rows("PRAGMA foreign_key_check")

    export = json.loads(frozen.text(fixture / "export.json", tmp_path))
    assert_has_every_record_of(ctx, export)
    call(ctx, "nexus_export", path=str(tmp_path / "again.json"))
    again = json.loads((tmp_path / "again.json").read_bytes())
    for shelf, entries in export["library"].items():
        assert all(old.items() <= new.items() for old, new in zip(entries, again["library"][shelf], strict=True))

    ctx.db.rows("DELETE FROM notes")
    # Opening a decision checks its code again, which renews that cache.
    assert lost(before, store).keys() - {"anchor_checks"} == {"notes"}


@every_format
def test_its_records_can_be_found_undone_and_added_to(thawed, ctx):
    assert "Start with the west rows" in call(ctx, "nexus_brief")["text"]
    assert call(ctx, "nexus_get", ref="task:1")["description"] == TEXT
    assert call(ctx, "nexus_get", ref="task:2")["depends_on"] == [1]
    for query, ref in {"缓存": "task:1", "starling": "note:1", "morello": "entity:1"}.items():
        assert ref in values(call(ctx, "nexus_search", query=query), "ref")
    assert values(call(ctx, "nexus_recall_memory", query="pump circuit"), "content") == ["The pump is on circuit 7"]
    assert values(call(ctx, "nexus_why", path="rows.py"), "stale") == [False]
    assert "Start with the east rows" in values(call(ctx, "nexus_handover_history"), "content")
    assert call(ctx, "nexus_memory_stats")["embeddings"]["embedded"]
    assert "No aphids." in json.dumps(call(ctx, "nexus_agent_transcript", agent="scout"))

    assert call(ctx, "nexus_create_task", title="Plant a new quince")["id"] == 6
    (deletion,) = call(ctx, "nexus_list_events", text="Deleted task:5")["items"]
    call(ctx, "nexus_undo", event_id=deletion["id"])
    assert call(ctx, "nexus_get", ref="task:5")["title"] == "Fell the old quince"
    assert call(ctx, "skill_load", name="prune")["instructions"] == "Cut {{tree}} in summer."
    assert call(ctx, "skill_restore", name="prune")["instructions"] == "Cut in winter."


@every_format
def test_its_secrets_settings_and_other_files_still_work(thawed, ctx, repo, monkeypatch):
    secrets = thawed["made_up"]
    assert secrets["search"] in call(ctx, "nexus_reveal_key", id="1").values()
    assert tokens.verify(ctx, secrets["access"])["name"] == "laptop"
    assert saved.launch_of(ctx, saved.require(ctx, "weather")).headers == {"X-Key": secrets["header"]}
    assert ctx.settings.number("lease_minutes", 60, 1, 100) == 45
    loaded, problems = themes.load(ctx.home)
    assert "plum" in [theme.name for theme in loaded] and not problems
    assert 4 in values(call(ctx, "nexus_fuel", client="claude"), "left_percent")
    assert call(ctx, "nexus_spend", project="*", client="claude")["totals"]["output"] == 210
    assert call(ctx, "status_history", tool="nexus_create_task", actor="user")["total"] == 5
    call(ctx, "fs_restore", id=call(ctx, "fs_trash")["items"][0]["id"])
    assert (repo / "old.txt").read_text(encoding="utf-8") == "Last year's yield\n"
    monkeypatch.delenv("NEXUS_URL")
    assert link.find(str(Path(ctx.home, "hub.json"))).token == secrets["access"]


@every_format
def test_its_waiting_workflow_goes_on_where_it_stopped(thawed, ctx):
    (run,) = call(ctx, "workflow_list")["runs"]
    assert call(ctx, "workflow_step_done", id=run["id"], step="approve", result="yes", wait=120)["status"] == "done"
    notes = values(call(ctx, "nexus_list_notes", project="*"), "text")
    assert (notes.count("Harvest announced"), notes.count("Harvest begun")) == (1, 1)
    assert "new-year" in values(call(ctx, "schedule_list"), "name")


@every_format
@pytest.mark.usefixtures("facts")
def test_its_export_imports_and_its_backup_restores(fixture, ctx, tmp_path):
    (tmp_path / "old.json").write_text(text := frozen.text(fixture / "export.json", tmp_path), encoding="utf-8")
    assert not call(ctx, "nexus_import", kind="nexus", path=str(tmp_path / "old.json"))["skipped"]
    assert_has_every_record_of(ctx, json.loads(text))
    assert call(ctx, "nexus_create_task", title="Plant a new quince")["id"] == 6
    assert call(ctx, "agent_load", name="grower")["instructions"] == "Answer briefly."

    frozen.thaw(fixture, old := tmp_path / "old", tmp_path)
    before = frozen.rows(old / "nexus.db")
    with closing(sqlite3.connect(old / "nexus.db", isolation_level=None)) as backup:
        backup.execute("CREATE TABLE backup_library AS SELECT ? AS content", [(old / "library.json").read_bytes()])
    with Context(home=str(tmp_path / "new")) as new:
        call(new, "nexus_restore", backup=str(old / "nexus.db"), confirm=True)
    assert lost(before, tmp_path / "new" / "nexus.db") == {}
    assert (tmp_path / "new" / "library.json").read_bytes() == (old / "library.json").read_bytes()


def test_a_store_that_stopped_at_any_earlier_step_upgrades_whole(tmp_path, monkeypatch):
    """Each holds what its tables can hold of the oldest fixture."""
    frozen.thaw(oldest := frozen.every()[0], tmp_path / "source", tmp_path)
    steps = migrate.steps()
    for number in range(1, len(frozen.facts(oldest)["migrations"])):
        with monkeypatch.context() as patch:
            patch.setattr(migrate, "steps", lambda number=number: steps[:number])
            Database(str(tmp_path / "ladder")).close()
        store = shutil.copytree(tmp_path / "ladder", tmp_path / f"at-{number}") / "nexus.db"
        with closing(sqlite3.connect(store)) as connection, connection:
            connection.execute("ATTACH ? AS source", [str(tmp_path / "source" / "nexus.db")])
            for name, columns in frozen.tables(connection).items():
                names = frozen.listed(columns, "[{}]")
                connection.execute(f"DELETE FROM main.{name}")
                connection.execute(f"INSERT OR IGNORE INTO main.{name} ({names}) SELECT {names} FROM source.{name}")
        before = frozen.rows(store)
        with Context(home=str(store.parent)) as ctx:
            assert values(call(ctx, "nexus_search", query="缓存", project="*"), "description") == [TEXT]
        assert lost(before, store) == {}, number
        assert (store.parent / "backups" / f"before-format-{number + 1}.db").exists()
