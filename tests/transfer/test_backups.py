from pathlib import Path

import pytest

from nexus_core.errors import Busy, Invalid, StoreError
from nexus_core.runtime.context import Context
from nexus_core.store import library
from nexus_core.transfer.backups import backup, list_backups, restore
from tests.support import call
from tests.transfer.support import titled

SKILL = {"name": "fire", "description": "Fire the kiln", "instructions": "Slowly."}


def test_rotation_removes_only_the_oldest_of_its_own_backups(ctx):
    names = [backup(ctx, keep=2)["name"]]
    Path(ctx.home, "backups", "before-format-2.db").touch()
    names += [backup(ctx, keep=2)["name"] for _ in range(3)]
    assert {each["name"] for each in list_backups(ctx)["items"]} == {*names[2:], "before-format-2.db"}


def test_a_restore_reaches_open_connections_reissues_no_id_and_can_be_taken_back(ctx):
    call(ctx, "nexus_create_task", title="Before")
    library.load(ctx.home, {"skills": [SKILL]})
    backup(ctx)
    call(ctx, "nexus_create_task", title="After")
    library.load(ctx.home, {"skills": []}, replace=True)
    with Context() as second:
        previous = restore(second, confirm=True)["previous"]
    assert list(titled(ctx, "task")) == ["Before"]
    assert [skill["name"] for skill in library.dump(ctx.home)["skills"]] == ["fire"]
    assert call(ctx, "nexus_create_task", title="Later")["id"] == 3
    assert call(ctx, "nexus_search", query="After")["total"] == 0
    restore(ctx, backup=previous, confirm=True)
    assert list(titled(ctx, "task")) == ["Before", "After"]
    assert not library.dump(ctx.home).get("skills")


def test_a_backup_needs_no_lock_and_a_restore_waits_for_it(ctx):
    call(ctx, "nexus_create_task", title="Committed")
    with ctx.records.change("slow"), Context(timeout=0.5) as second:
        call(ctx, "nexus_create_task", title="Open")
        backup(second)
        with pytest.raises(Busy):
            restore(second, confirm=True)
    assert list(titled(ctx, "task")) == ["Committed", "Open"]
    restore(ctx, confirm=True)
    assert list(titled(ctx, "task")) == ["Committed"]


DAMAGE = [
    lambda data: b"",
    lambda data: b"not a database" * 500,
    lambda data: data[: len(data) // 2],
    lambda data: data[:-8192] + b"\xff" * 8192,
]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_store_is_not_backed_up_and_can_be_restored(ctx, damage):
    call(ctx, "nexus_create_task", title="Kept")
    backup(ctx)
    ctx.close()
    store = Path(ctx.home, "nexus.db")
    store.write_bytes(damage(store.read_bytes()))
    with Context() as broken, pytest.raises(StoreError):
        backup(broken, keep=1)
    with Context() as broken:
        assert Path(restore(broken, confirm=True)["previous"]).exists()
    with Context() as mended:
        assert list(titled(mended, "task")) == ["Kept"]
        assert mended.db.value("PRAGMA integrity_check") == "ok"


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_backup_is_refused(ctx, damage):
    file = Path(backup(ctx)["path"])
    file.write_bytes(damage(file.read_bytes()))
    call(ctx, "nexus_create_task", title="Kept")
    with pytest.raises(Invalid, match="cannot be restored"):
        restore(ctx, confirm=True)
    assert list(titled(ctx, "task")) == ["Kept"]
