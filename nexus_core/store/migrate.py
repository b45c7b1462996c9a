"""Forward-only upgrades. Step N is the Nth file in `migrations/`, and `user_version` counts the steps taken."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing

from nexus_core.errors import StoreError

FOLDER = os.path.join(os.path.dirname(__file__), "migrations")


def steps() -> list[str]:
    return sorted(os.path.join(FOLDER, name) for name in os.listdir(FOLDER) if name.endswith(".sql"))


def is_behind(connection: sqlite3.Connection, path: str) -> bool:
    """Whether steps are pending. Refuses, before anything is written, a file that this version must not touch."""
    version, tables = connection.execute(
        "SELECT user_version, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version"
    ).fetchone()
    known = len(steps())
    if version > known:
        raise StoreError(
            f"The store {path} has format {version}, from a newer Nexus; this one reads up to {known}.",
            "Upgrade Nexus. The store was left untouched.",
        )
    if version == 0 and tables:
        raise StoreError(f"{path} is another program's database.", "Move it, or point NEXUS_HOME at another folder.")
    return version < known


def upgrade(connection: sqlite3.Connection, path: str) -> None:
    """Take each pending step in its own transaction, after one backup. Safe to run from several processes."""
    backed_up = False
    for number, step in enumerate(steps(), start=1):
        connection.execute("BEGIN IMMEDIATE")
        with connection:
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version >= number:
                continue
            if not backed_up and version and connection.execute("SELECT 1 FROM events LIMIT 1").fetchone():
                back_up(path, os.path.join(os.path.dirname(path), "backups", f"before-format-{number}.db"))
                backed_up = True
            for statement in _statements(step):
                connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {number}")


def back_up(path: str, target: str, step: Callable[[int, int], None] = lambda done, total: None) -> None:
    """Copy what is committed. The target appears whole or not at all. `step` hears of pages, and may raise."""
    os.makedirs(os.path.dirname(target), mode=0o700, exist_ok=True)
    partial = f"{target}.{os.getpid()}.partial"
    with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(partial)) as copy:
        # Outside a transaction, each write by another process would start the copy again.
        source.execute("BEGIN")
        source.execute("SELECT count(*) FROM sqlite_master").fetchall()
        source.backup(copy, pages=1_000, progress=lambda _, left, total: step(total - left, total))
    os.replace(partial, target)


def _statements(step: str) -> Iterator[str]:
    """One statement at a time, because `executescript` would commit the open transaction."""
    statement = ""
    with open(step, encoding="utf-8") as lines:
        for line in lines:
            statement += line
            if sqlite3.complete_statement(statement):
                yield statement
                statement = ""
