"""`calls.db`: the recent tool calls.

It is apart from the store, and never synced, so that recording a read takes neither the store's write lock nor a wait
for the disk, and does not make the cockpit refresh. Nothing depends on it, so a damaged one is started anew.
"""

import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any

from nexus_core import clock
from nexus_core.errors import StoreError

KEEP, KEEP_DAYS = 20_000, 30
Call = dict[str, Any]

_WAIT = 0.25
_PRUNE_EVERY = 200
_SETUP = """
PRAGMA synchronous=OFF;
PRAGMA journal_mode=WAL;
CREATE TABLE IF NOT EXISTS calls (
    id INTEGER PRIMARY KEY, at TEXT, actor TEXT, folder TEXT, tool TEXT, arguments TEXT, outcome TEXT, error TEXT,
    ms REAL, size INTEGER, saved INTEGER, question INTEGER, answer INTEGER
);
CREATE INDEX IF NOT EXISTS calls_by_actor ON calls (actor);
CREATE TABLE IF NOT EXISTS trims (actor TEXT PRIMARY KEY, up_to INTEGER);
"""
_INSERT = """INSERT INTO calls VALUES
    (NULL, :at, :actor, :folder, :tool, :arguments, :outcome, :error, :ms, :size, :saved, :question, :answer)"""

_lock = threading.Lock()
_open: dict[str, sqlite3.Connection] = {}
"""This process's one connection, by its path."""
_pruned: set[str] = set()


def path(home: str) -> str:
    return os.path.join(home, "calls.db")


@contextmanager
def _connected(home: str) -> Iterator[sqlite3.Connection]:
    file = path(home)
    with _lock:
        try:
            if file not in _open or not os.path.exists(file):
                _close()
                os.makedirs(home, mode=0o700, exist_ok=True)
                with suppress(FileExistsError):
                    os.close(os.open(file, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
                _open[file] = sqlite3.connect(file, timeout=_WAIT, isolation_level=None, check_same_thread=False)
                _open[file].row_factory = sqlite3.Row
                _open[file].executescript(_SETUP)
            yield _open[file]
        except (OSError, sqlite3.Error) as error:
            _close()
            if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                for suffix in ("", "-wal", "-shm"):
                    with suppress(OSError):
                        os.remove(file + suffix)
            raise StoreError(f"The call history {file} cannot be used: {error}.", "Try again, or delete it.") from error


def _close() -> None:
    _pruned.clear()
    while _open:
        _open.popitem()[1].close()


def add(home: str, call: Call) -> None:
    with _connected(home) as db:
        id = db.execute(_INSERT, call).lastrowid or 0
        if id % _PRUNE_EVERY == 0 or home not in _pruned:
            _pruned.add(home)
            oldest = clock.stamp(datetime.fromisoformat(call["at"]) - timedelta(days=KEEP_DAYS))
            (first,) = db.execute("SELECT id FROM calls WHERE at >= ? ORDER BY id LIMIT 1", [oldest]).fetchone()
            db.execute("DELETE FROM calls WHERE id < ?", [max(first, id - KEEP + 1)])
            db.execute("DELETE FROM trims WHERE up_to < (SELECT min(id) FROM calls)")


def rows(home: str, sql: str, params: Mapping[str, Any] | None = None) -> list[Call]:
    with _connected(home) as db:
        return [dict(row) for row in db.execute(sql, params or {})]


def latest(home: str) -> int:
    """The id of the newest call."""
    return rows(home, "SELECT coalesce(max(id), 0) AS id FROM calls")[0]["id"]


def blank(home: str) -> None:
    """Erase every call's arguments and error, from the files too. Who called what, and when, stays."""
    if not os.path.exists(path(home)):
        return
    with _connected(home) as db:
        db.executescript("PRAGMA busy_timeout=10000; UPDATE calls SET arguments = '{}', error = ''; VACUUM")
        if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()["busy"]:
            raise sqlite3.OperationalError("another process is holding it")
        _close()
