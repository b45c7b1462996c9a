"""The connection to the engine's database. Changes go through DBOS; lists and counts read its tables."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import sqlalchemy as sa
from dbos import DBOSClient, DBOSPortableJSONSerializer, run_dbos_database_migrations
from dbos import error as dbos_error

from nexus_core.automation.engine.site import Site
from nexus_core.errors import Invalid, StoreError, Unavailable
from nexus_core.masking import mask
from nexus_core.text import one_line

APPLICATION = "nexus"
VERSION = "1"
"""DBOS resumes only work of the same version, so this never changes. A flow whose steps change gets a new name."""
SERIALIZER = DBOSPortableJSONSerializer()
UNFINISHED = ("ENQUEUED", "PENDING", "DELAYED")

_WORKERS = """CREATE TABLE IF NOT EXISTS {schema}nexus_workers (
    id TEXT PRIMARY KEY, site TEXT NOT NULL, details TEXT NOT NULL, seen_at BIGINT NOT NULL)"""
_opened: dict[tuple[str, str], "Database"] = {}
_opening = threading.Lock()


class Database:
    def __init__(self, site: Site) -> None:
        self.schema = "dbos." if site.shared else ""
        # Machines' clocks differ, so heartbeats are dated by the database's.
        seconds = "extract(epoch FROM clock_timestamp())" if site.shared else "(julianday('now') - 2440587.5) * 86400"
        self.now = f"CAST({seconds} * 1000 AS BIGINT)"
        # With an older SQLite, DBOS's times are in whole seconds.
        self.newest_first = "created_at DESC, workflow_uuid" if site.shared else "created_at DESC, rowid DESC"
        self.url, self.engine = _postgres(site) if site.shared else _sqlite(site)
        self.client = DBOSClient(
            system_database_engine=self.engine,
            serializer=SERIALIZER,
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
    except (sa.exc.DBAPIError, sqlite3.Error, dbos_error.DBOSInitializationError) as error:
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


def _sqlite(site: Site) -> tuple[str, sa.Engine]:
    url = sa.URL.create("sqlite", database=str(site.file))
    with site.lock("create"):
        with closing(sqlite3.connect(site.file, timeout=30)) as connection:
            site.file.chmod(0o600)
            # DBOS leaves the rollback journal on, with which every reader would hold up the workers.
            connection.execute("PRAGMA journal_mode=WAL")
            connection.execute(_WORKERS.format(schema=""))
        run_dbos_database_migrations(url.render_as_string())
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
        run_dbos_database_migrations(address)
        with engine.begin() as connection:
            connection.execute(sa.text("SELECT pg_advisory_xact_lock(hashtext('nexus_workers'))"))
            connection.execute(sa.text(_WORKERS.format(schema="dbos.")))
    return address, engine
