"""The SQLite connection: opening it safely, and transactions."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from nexus_core.errors import Busy, Cancelled, Invalid, NexusError, StoreError
from nexus_core.store import migrate

Params = Mapping[str, Any]

DEFAULT_WAIT = 30.0
_RESTORE = "Nexus left it untouched. Run `nexus restore` to bring back a backup, or move the file aside to start anew."


_STEPS = 200_000
"""How many of SQLite's instructions, some milliseconds' worth, pass between two looks at the time."""


class _Watch:
    """SQLite's progress handler. It spares short statements, with which work that has been stopped tidies up."""

    def __init__(self) -> None:
        self.check: Callable[[], None] | None = None
        self.looks = 0

    def __call__(self) -> bool:
        self.looks += 1
        try:
            if self.check and self.looks > 1:
                self.check()
        except NexusError:
            return True
        return False


class Database:
    """One connection to `nexus.db`, for one thread at a time. Every SQLite failure leaves as a `NexusError`."""

    def __init__(self, home: str, *, wait: float = DEFAULT_WAIT) -> None:
        self.home = home
        self.path = os.path.join(home, "nexus.db")
        self._wait = wait
        self._watch = _Watch()
        self.afterwards: dict[str, Callable[[], None]] = {}
        """What to do, by name, once the open transaction has been committed or rolled back."""
        self._read_only = False
        self._connection: sqlite3.Connection | None = self._connect()
        self._let_go()

    @property
    def connection(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = self._connect()
        return self._connection

    def _connect(self) -> sqlite3.Connection:
        try:
            return self._open()
        except (OSError, sqlite3.Error) as error:
            raise self._explain(error) from error

    def _open(self) -> sqlite3.Connection:
        os.makedirs(self.home, mode=0o700, exist_ok=True)
        # SQLite takes an emptied file for a new one. The marker tells the two apart.
        marker = self.path + ".created"
        if not os.path.exists(self.path):
            with suppress(FileNotFoundError):
                os.remove(marker)
        elif os.path.exists(marker) and not os.path.getsize(self.path):
            raise StoreError(f"The store {self.path} has been emptied.", _RESTORE)
        self._read_only = not os.access(self.path, os.W_OK) and os.path.exists(self.path)
        connection = sqlite3.connect(self.path, timeout=self._wait, isolation_level=None, check_same_thread=False)
        try:
            behind = migrate.is_behind(connection, self.path)
            self._use_wal(connection)
            connection.executescript("PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON; PRAGMA secure_delete=FAST")
            if behind:
                os.chmod(self.path, 0o600)
                migrate.upgrade(connection, self.path)
                os.close(os.open(marker, os.O_CREAT | os.O_WRONLY, 0o600))
        except BaseException:
            connection.close()
            raise
        connection.row_factory = sqlite3.Row
        connection.create_function("casefold", 1, str.casefold, deterministic=True)
        if self._watch.check:
            connection.set_progress_handler(self._watch, _STEPS)
        return connection

    def _use_wal(self, connection: sqlite3.Connection) -> None:
        """SQLite does not wait for other writers when it changes the journal mode, so this does."""
        deadline = time.monotonic() + self._wait
        while True:
            try:
                connection.execute("PRAGMA journal_mode=WAL")
                return
            except sqlite3.OperationalError as error:
                if not _is_busy(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    def _explain(self, error: Exception) -> NexusError:
        if getattr(error, "sqlite_errorname", "") == "SQLITE_INTERRUPT":
            if self._watch.check:
                self._watch.check()
            return Cancelled("Cancelled.", "What had finished before is kept.")  # Ctrl+C, inside the handler.
        self._read_only |= getattr(error, "sqlite_errorname", "").startswith("SQLITE_READONLY")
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
        self._watch.looks = 0
        try:
            return self.connection.execute(sql, params or {}).fetchall()
        except UnicodeEncodeError:
            raise Invalid("An argument holds half of a Unicode character.", "Send it again as valid text.") from None
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error
        finally:
            self._let_go()

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        """Run one statement, with `?` parameters, for each row."""
        self._watch.looks = 0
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

    def last_id(self, table: str) -> int:
        """The highest id that the table has ever issued, even if that row is gone."""
        return self.value("SELECT seq FROM sqlite_sequence WHERE name = :table", {"table": table}) or 0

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
            if self._connection and self._connection.in_transaction:
                for statement in ("ROLLBACK TO nested", "RELEASE nested") if nested else ("ROLLBACK",):
                    self.rows(statement)
            raise
        finally:
            while self.afterwards and not nested:
                self.afterwards.popitem()[1]()
            self._let_go()

    def _let_go(self) -> None:
        """In a read-only folder SQLite falls back on reading, until the process has closed every such connection.

        So there a connection lasts for one statement or transaction, and writing resumes once the folder allows it.
        """
        if self._read_only and self._connection and not self._connection.in_transaction:
            self._connection.close()
            self._connection = None

    @contextmanager
    def watched(self, check: Callable[[], None], seconds: float) -> Iterator[None]:
        """End a long statement with what `check` raises, and wait for a lock no longer than `seconds`."""
        outer, self._watch.check = self._watch.check, check
        if self._connection:
            self._connection.set_progress_handler(self._watch, _STEPS)
        wait = self._wait
        self._wait_for(min(wait, seconds))
        try:
            yield
        finally:
            self._watch.check = outer
            with suppress(sqlite3.ProgrammingError):  # Restoring a backup closes the connection.
                self._wait_for(wait)
                if self._connection:
                    self._connection.set_progress_handler(self._watch if outer else None, _STEPS)
                self._let_go()

    def _wait_for(self, seconds: float) -> None:
        if seconds != self._wait:
            self._wait = seconds
            if self._connection:
                self._connection.execute(f"PRAGMA busy_timeout = {int(seconds * 1000)}")

    def revision(self) -> tuple[int, int]:
        """A value that differs after any write, by this connection or another."""
        return self.value("PRAGMA data_version"), self._connection.total_changes if self._connection else 0

    def close(self) -> None:
        self._read_only = False
        if self._connection:
            self._connection.close()


def _is_busy(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))
