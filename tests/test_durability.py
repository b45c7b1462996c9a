"""Acknowledged writes survive other writers, kills and interrupted upgrades."""

import json
import random
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from nexus_core.errors import Busy, StoreError
from nexus_core.runtime.context import Context
from nexus_core.store import migrate
from nexus_core.store.database import Database
from nexus_core.work.tasks import create_task, list_tasks
from tests.support import NEXUS, call, nexus


def batch(calls):
    lines = "".join(json.dumps({"tool": tool, "args": args}) + "\n" for tool, args in calls)
    return [json.loads(line) for line in nexus("call", "--batch", stdin=lines).stdout.splitlines()]


def at_once(batches):
    with ThreadPoolExecutor(len(batches)) as pool:
        return [reply for replies in pool.map(batch, batches) for reply in replies]


@pytest.fixture
def store(home):
    (home / ".nexus").mkdir()
    return home / ".nexus" / "nexus.db"


def test_four_processes_on_an_empty_store_lose_none_of_400_writes_and_claim_no_task_twice(ctx):
    titles = [[f"task {writer}-{number}" for number in range(100)] for writer in range(4)]
    created = at_once([[("nexus_create_task", {"title": title}) for title in own] for own in titles])

    assert [reply for reply in created if not reply["ok"]] == []
    stored = {task["id"]: task["title"] for task in list_tasks(ctx, limit=1000)["items"]}
    assert stored == {reply["result"]["id"]: reply["result"]["title"] for reply in created}
    assert len(stored) == 400
    assert call(ctx, "nexus_list_projects")["total"] == 1

    claims = at_once([[("nexus_claim_task", {"id": 1})] + [("nexus_claim_task", {})] * 110] * 4)
    assert sorted(reply["result"]["id"] for reply in claims if reply["ok"]) == sorted(stored)
    assert {reply["error"]["code"] for reply in claims if not reply["ok"]} == {"conflict", "not_found"}


def test_eight_first_writers_wait_out_a_lock_that_is_held_on_purpose(store, ctx):
    holder = sqlite3.connect(store, isolation_level=None, check_same_thread=False)
    holder.execute("BEGIN IMMEDIATE")
    opener = threading.Thread(target=lambda: Database(str(store.parent)).close())
    opener.start()
    threading.Timer(2, holder.close).start()

    replies = at_once([[("nexus_add_note", {"text": f"note {w}-{n}"}) for n in range(25)] for w in range(8)])
    opener.join()

    assert [reply for reply in replies if not reply["ok"]] == []
    assert call(ctx, "nexus_list_notes")["total"] == 200


def test_a_store_that_stays_locked_is_reported_as_busy(ctx):
    create_task(ctx, title="first")
    with ctx.db.transaction(), Context(timeout=0.1) as other:
        with pytest.raises(Busy):
            create_task(other, title="second")
        assert list_tasks(other)["total"] == 1


WRITER = """
import itertools, sys
from nexus_core.runtime.context import Context
from nexus_core.work.tasks import create_task
ctx = Context()
for number in itertools.count():
    task = create_task(ctx, title=f"kiln {sys.argv[1]}-{number}", description="clay " * 500)
    print(task["id"], task["title"], flush=True)
"""


def test_100_kills_during_writes_lose_nothing_that_was_acknowledged(ctx):
    def write_until_killed(round):
        chance = random.Random(round)
        with subprocess.Popen([sys.executable, "-c", WRITER, str(round)], stdout=subprocess.PIPE, text=True) as writer:
            first = writer.stdout.readline()
            time.sleep(chance.uniform(0, 0.02))
            writer.kill()
            assert first, "the writer could not open the store"
            return [line.split(" ", 1) for line in (first + writer.stdout.read()).split("\n")[:-1]]

    with ThreadPoolExecutor(2) as pool:
        acknowledged = {int(id): title for lines in pool.map(write_until_killed, range(100)) for id, title in lines}

    stored = {task["id"]: task["title"] for task in list_tasks(ctx, limit=10**6)["items"]}
    assert len(acknowledged) >= 100
    assert acknowledged.items() <= stored.items()
    assert ctx.db.value("PRAGMA integrity_check") == "ok"
    assert call(ctx, "nexus_list_events")["total"] == len(stored)
    assert call(ctx, "nexus_search", query="kiln")["total"] == len(stored)


def test_a_batch_answers_each_line_only_after_it_is_committed(ctx):
    with subprocess.Popen([*NEXUS, "call", "--batch"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b'{"tool": "nexus_add_note", "args": {"text": "kiln runs on port 6100"}}\n')
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["ok"]
        process.kill()
    assert call(ctx, "nexus_search", query="6100")["total"] == 1


def test_a_full_disk_fails_the_write_and_keeps_the_rest(ctx):
    create_task(ctx, title="kept")
    ctx.db.rows(f"PRAGMA max_page_count = {ctx.db.value('PRAGMA page_count')}")
    with pytest.raises(StoreError, match="free space"):
        create_task(ctx, title="too much", description="x " * 200_000)
    assert [task["title"] for task in list_tasks(ctx)["items"]] == ["kept"]


@pytest.fixture
def next_format(tmp_path, monkeypatch):
    """The file of one more migration, after a store with 30 tasks was written."""
    with Context() as ctx:
        for number in range(30):
            create_task(ctx, title=f"task {number}")
    folder = Path(shutil.copytree(migrate.FOLDER, tmp_path / "migrations"))
    monkeypatch.setattr(migrate, "FOLDER", str(folder))
    return folder / "9999_next.sql"


def tasks_in(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("SELECT count(*) FROM tasks").fetchone()[0]


def test_an_upgrade_keeps_every_task_and_leaves_a_backup(next_format, home):
    next_format.write_text("ALTER TABLE tasks ADD COLUMN colour TEXT;\n", encoding="utf-8")
    with Context() as ctx:
        assert list_tasks(ctx)["total"] == 30
        assert ctx.db.value("PRAGMA user_version") == len(migrate.steps())
    (backup,) = (home / ".nexus" / "backups").iterdir()
    assert tasks_in(backup) == 30


KILLED_UPGRADE = """
import os, sys
from nexus_core.runtime.context import Context
from nexus_core.store import migrate
migrate.FOLDER = sys.argv[1]
def dying(step):
    yield "DELETE FROM tasks"
    os._exit(9)
migrate._statements = dying
Context().db
"""


def test_an_upgrade_that_fails_or_is_killed_leaves_all_30_tasks_and_a_backup(next_format, home):
    next_format.write_text("DELETE FROM tasks;\nSELECT no_such_function();\n", encoding="utf-8")
    with pytest.raises(StoreError):
        list_tasks(Context())
    assert subprocess.run([sys.executable, "-c", KILLED_UPGRADE, str(next_format.parent)]).returncode == 9

    next_format.unlink()
    with Context() as ctx:
        assert list_tasks(ctx)["total"] == 30
    (backup,) = (home / ".nexus" / "backups").iterdir()
    assert tasks_in(backup) == 30


def run_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(statement)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: run_sql(path, "PRAGMA user_version = 999"), "newer Nexus"),
        (lambda path: run_sql(path, "PRAGMA user_version = 0"), "another program"),
        (lambda path: path.write_bytes(b"not a database" * 100), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (lambda path: path.write_bytes(b""), "emptied"),
    ],
)
def test_a_newer_or_damaged_store_is_refused_and_left_untouched(store, spoil, message):
    with Context() as ctx:
        create_task(ctx, title="precious")
    spoil(store)
    before = store.read_bytes()
    with pytest.raises(StoreError, match=message), Context() as ctx:
        create_task(ctx, title="more")
    assert store.read_bytes() == before


def test_deleting_the_store_on_purpose_starts_a_new_one(store):
    with Context() as ctx:
        create_task(ctx, title="old")
    store.unlink()
    with Context() as ctx:
        assert create_task(ctx, title="new")["id"] == 1


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_the_home_is_private_and_cartographers_file_is_left_alone(home, ctx):
    create_task(ctx, title="one")
    assert (home / ".nexus").stat().st_mode & 0o777 == 0o700
    (theirs := home / ".nexus" / "nexus.json").write_bytes(b"{}")
    create_task(ctx, title="two")
    assert theirs.read_bytes() == b"{}"


def test_migrations_are_numbered_without_gaps():
    assert [int(Path(step).name[:4]) for step in migrate.steps()] == list(range(1, len(migrate.steps()) + 1))
