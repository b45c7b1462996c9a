"""The connection to the engine's database. Changes go through DBOS; reads go to its tables, without loading it."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from nexus_core.automation.engine.site import Site
from nexus_core.errors import Invalid, StoreError, Unavailable
from nexus_core.masking import mask
from nexus_core.text import one_line

if TYPE_CHECKING:
    from dbos import DBOSClient

APPLICATION = "nexus"
VERSION = "1"
"""DBOS resumes only work of the same version, so this never changes. A flow whose steps change gets a new name."""
UNFINISHED = ("ENQUEUED", "PENDING", "DELAYED")

_WORKERS = """CREATE TABLE IF NOT EXISTS {schema}nexus_workers (
    id TEXT PRIMARY KEY, site TEXT NOT NULL, details TEXT NOT NULL, seen_at BIGINT NOT NULL)"""
_LISTED = """SELECT s.workflow_uuid AS workflow_id, status, attributes, queue_name, executor_id, created_at,
    delay_until_epoch_ms, started_at_epoch_ms AS dequeued_at, completed_at"""
_CONTENTS = ", i.inputs AS input, o.output, o.error"
_JOINS = """LEFT JOIN {schema}workflow_input i ON i.workflow_uuid = s.workflow_uuid
    LEFT JOIN {schema}workflow_output o ON o.workflow_uuid = s.workflow_uuid"""
_opened: dict[tuple[str, str], "Database"] = {}
_opening = threading.Lock()


class _Unusable(Exception):
    pass


class Database:
    def __init__(self, site: Site) -> None:
        self.schema = "dbos." if site.shared else ""
        # Machines' clocks differ, so heartbeats are dated by the database's.
        seconds = "extract(epoch FROM clock_timestamp())" if site.shared else "(julianday('now') - 2440587.5) * 86400"
        self.now = f"CAST({seconds} * 1000 AS BIGINT)"
        # With an older SQLite, DBOS's times are in whole seconds.
        self.newest_first = "created_at DESC, workflow_uuid" if site.shared else "created_at DESC, rowid DESC"
        self.url, self.engine = _postgres(site) if site.shared else _sqlite(site)
        self._site = site

    @cached_property
    def client(self) -> "DBOSClient":
        from dbos import DBOSClient, DBOSPortableJSONSerializer

        if not self._site.shared:
            with self._site.lock("create"):
                _migrate(self.url)
        return DBOSClient(
            system_database_engine=self.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
        )

    def rows(self, sql: str, **parameters: Any) -> list[dict[str, Any]]:
        """`{schema}` and `{now}` are filled in, and a list can follow `IN`."""
        statement = sa.text(sql.format(schema=self.schema, now=self.now))
        lists = (name for name, value in parameters.items() if isinstance(value, list | tuple))
        statement = statement.bindparams(*(sa.bindparam(name, expanding=True) for name in lists))
        with self.engine.begin() as connection:
            result = connection.execute(statement, parameters)
            return [dict(row) for row in result.mappings()] if result.returns_rows else []

    def workflows(self, where: str, *, full: bool = False, **parameters: Any) -> list[Any]:
        """Oldest first, with the fields of DBOS's `WorkflowStatus` that `views` reads. In `where` the row is `s`."""
        source = f"{_LISTED}{_CONTENTS * full} FROM {{schema}}workflow_status s {_JOINS * full}"
        rows = self.rows(f"{source} WHERE {where} ORDER BY created_at, s.workflow_uuid", **parameters)
        for row in rows:
            for name in ("attributes", "input", "output", "error"):
                row[name] = json.loads(row[name]) if isinstance(row.get(name), str) else row.get(name)
            row["input"] = row["input"] and {"args": row["input"]["positionalArgs"]}
            row["error"] = row["error"] and SimpleNamespace(**row["error"])
        return [SimpleNamespace(**row) for row in rows]

    def attribute(self, name: str) -> str:
        return f"attributes ->> '{name}'" if self.schema else f"json_extract(attributes, '$.{name}')"


@contextmanager
def opened(site: Site) -> Iterator[Database]:
    """The process's one pool of connections to that engine, which is created if it is new."""
    try:
        key = site.home, site.url
        with _opening:
            if key not in _opened or not site.is_used:
                _opened[key] = Database(site)
        yield _opened[key]
    except (sa.exc.DBAPIError, sqlite3.Error, _Unusable) as error:
        cause = one_line(mask(str(getattr(error, "orig", error))), 300).rstrip(".")
        if site.shared:
            raise Unavailable(f"The jobs database cannot be used: {cause}.", "Check NEXUS_JOBS_URL.") from error
        raise StoreError(
            f"{site.file} cannot be used: {cause}.",
            "Check the disk. Moving the file aside drops all jobs and schedules.",
        ) from error


def close_all() -> None:
    with _opening:
        while _opened:
            _opened.popitem()[1].engine.dispose()


def _migrate(url: str) -> None:
    from dbos import error as dbos_error
    from dbos import run_dbos_database_migrations

    try:
        run_dbos_database_migrations(url)
    except dbos_error.DBOSInitializationError as error:
        raise _Unusable(str(error)) from error


def _sqlite(site: Site) -> tuple[str, sa.Engine]:
    url = sa.URL.create("sqlite", database=str(site.file))
    with site.lock("create"), closing(sqlite3.connect(site.file, timeout=30)) as connection:
        site.file.chmod(0o600)
        # DBOS leaves the rollback journal on, with which every reader would hold up the workers.
        connection.execute("PRAGMA journal_mode=WAL").fetchall()
        if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'nexus_workers'").fetchall():
            _migrate(url.render_as_string())
            connection.execute(_WORKERS.format(schema=""))
    engine = sa.create_engine(url, connect_args={"timeout": 30, "isolation_level": "IMMEDIATE"}, max_overflow=-1)
    sa.event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA foreign_keys=ON"))
    return url.render_as_string(), engine


def _postgres(site: Site) -> tuple[str, sa.Engine]:
    try:
        url = sa.make_url(site.url).set(drivername="postgresql+psycopg")
    except (ValueError, sa.exc.ArgumentError):
        raise Invalid("The setting jobs_url cannot be read.", "Use postgresql://USER@HOST:PORT/DATABASE.") from None
    engine = sa.create_engine(url, connect_args={"connect_timeout": 10}, pool_pre_ping=True, pool_size=3)
    address = url.set(drivername="postgresql").render_as_string(hide_password=False)
    with engine.connect() as connection:
        is_new = not connection.scalar(sa.text("SELECT to_regclass('dbos.nexus_workers')"))
    if is_new:
        _migrate(address)
        with engine.begin() as connection:
            connection.execute(sa.text("SELECT pg_advisory_xact_lock(hashtext('nexus_workers'))"))
            connection.execute(sa.text(_WORKERS.format(schema="dbos.")))
    return address, engine
