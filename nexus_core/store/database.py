"""The SQLite connection: opening it safely, and transactions."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from nexus_core.errors import Busy, NexusError, StoreError
from nexus_core.store import migrate

Params = Mapping[str, Any]

DEFAULT_WAIT = 30.0
_RESTORE = "Nexus left it untouched. Run `nexus restore` to bring back a backup, or move the file aside to start anew."


class Database:
    """One connection to `nexus.db`, for one thread at a time. Every SQLite failure leaves as a `NexusError`."""

    def __init__(self, home: str, *, wait: float = DEFAULT_WAIT) -> None:
        self.home = home
        self.path = os.path.join(home, "nexus.db")
        self._wait = wait
        try:
            self._open()
        except (OSError, sqlite3.Error) as error:
            raise self._explain(error) from error

    def _open(self) -> None:
        os.makedirs(self.home, mode=0o700, exist_ok=True)
        # SQLite takes an emptied file for a new one. The marker tells the two apart.
        marker = self.path + ".created"
        if not os.path.exists(self.path):
            with suppress(FileNotFoundError):
                os.remove(marker)
        elif os.path.exists(marker) and not os.path.getsize(self.path):
            raise StoreError(f"The store {self.path} has been emptied.", _RESTORE)
        self.connection = sqlite3.connect(self.path, self._wait, isolation_level=None, check_same_thread=False)
        try:
            behind = migrate.is_behind(self.connection, self.path)
            self._use_wal()
            self.connection.executescript("PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON; PRAGMA secure_delete=FAST")
            if behind:
                os.chmod(self.path, 0o600)
                migrate.upgrade(self.connection, self.path)
                os.close(os.open(marker, os.O_CREAT | os.O_WRONLY, 0o600))
        except BaseException:
            self.connection.close()
            raise
        self.connection.row_factory = sqlite3.Row
        self.connection.create_function("casefold", 1, str.casefold, deterministic=True)

    def _use_wal(self) -> None:
        """SQLite does not wait for other writers when it changes the journal mode, so this does."""
        deadline = time.monotonic() + self._wait
        while True:
            try:
                self.connection.execute("PRAGMA journal_mode=WAL")
                return
            except sqlite3.OperationalError as error:
                if not _is_busy(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    def _explain(self, error: Exception) -> NexusError:
        if _is_busy(error):
            return Busy("Another process is holding the store.", "Nothing was changed. Try again in a moment.")
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return StoreError(f"The store {self.path} is damaged: {error}.", _RESTORE)
        return StoreError(
            f"The store {self.path} cannot be used: {error}.",
            "Check the folder's permissions and free space, or point NEXUS_HOME at another folder.",
        )

    def rows(self, sql: str, params: Params | None = None) -> list[sqlite3.Row]:
        """Run any statement, with `:named` parameters, and return the rows that it gives."""
        try:
            return self.connection.execute(sql, params or {}).fetchall()
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        """Run one statement, with `?` parameters, for each row."""
        try:
            self.connection.executemany(sql, rows)
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error

    def column(self, sql: str, params: Params | None = None) -> list[Any]:
        return [row[0] for row in self.rows(sql, params)]

    def value(self, sql: str, params: Params | None = None) -> Any:
        rows = self.rows(sql, params)
        return rows[0][0] if rows else None

    def insert(self, table: str, values: Params) -> int:
        names = ", ".join(f'"{name}"' for name in values)
        self.rows(f"INSERT INTO {table} ({names}) VALUES ({', '.join(':' + name for name in values)})", values)
        return self.value("SELECT last_insert_rowid()")

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        """All or nothing. A writer takes the lock at the start, so that what it reads cannot change under it."""
        nested = self.connection.in_transaction
        self.rows("SAVEPOINT nested" if nested else "BEGIN IMMEDIATE" if write else "BEGIN")
        try:
            yield
            self.rows("RELEASE nested" if nested else "COMMIT")
        except BaseException:
            # After some failures, such as a full disk, SQLite has already rolled back.
            if self.connection.in_transaction:
                for statement in ("ROLLBACK TO nested", "RELEASE nested") if nested else ("ROLLBACK",):
                    self.rows(statement)
            raise

    def revision(self) -> tuple[int, int]:
        """A value that differs after any write, by this connection or another."""
        return self.value("PRAGMA data_version"), self.connection.total_changes

    def close(self) -> None:
        self.connection.close()


def _is_busy(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))
