"""What every import needs from the store: checked values, records by UUID, and inserts that may meet a twin."""

import re
import sqlite3
from typing import Any

from nexus_core.errors import Conflict, Invalid
from nexus_core.runtime.context import Context
from nexus_core.store.fields import LINE_LIMIT, Field, Number, Pointer, Text, Time, shown
from nexus_core.store.kinds import LINK, Kind, Record
from nexus_core.work import links

_COMMON: dict[str, Field] = {
    "id": Number(1, 2**33),
    "uuid": Text(36, required=True),
    "project_id": Number(1),
    "author": Text(LINE_LIMIT),
    "created_at": Time(),
    "updated_at": Time(),
}


class Circle(Invalid):
    """A dependency that would make tasks wait for each other."""


def clean(kind: Kind, values: Record) -> Record:
    """The values as the store would keep them: within its limits, and with secrets masked."""
    if unknown := [name for name in values if name not in kind.columns]:
        raise Invalid(f"a {kind.name} has no field {shown(unknown[0])}.", "Remove it, or upgrade Nexus.")
    return {name: (kind.fields.get(name) or _COMMON[name]).clean(name, value) for name, value in values.items()}


def defaults(kind: Kind) -> Record:
    return {name: list(f.default) if isinstance(f.default, tuple) else f.default for name, f in kind.fields.items()}


def by_uuid(ctx: Context, kind: Kind, uuid: str) -> Record | None:
    return ctx.records.first(kind, "r.uuid = :uuid", {"uuid": uuid})


def pointing(pointer: Pointer, target: Record) -> Any:
    """The value with which a pointer names a record."""
    return target["id"] if pointer.kind else target["ref"]


def insert(ctx: Context, kind: Kind, values: Record) -> tuple[Record, bool]:
    """The new record and True or, where a unique rule says that the store has this thing already, that and False."""
    try:
        if kind is not LINK:
            return ctx.records.restore(kind, values), True
        with ctx.records.change("link"):
            link = ctx.records.restore(kind, values)
            try:
                links.refuse_cycle(ctx, link)
            except Invalid as error:
                raise Circle(error.message, error.next_step) from error
        return link, True
    except Conflict as error:
        rule = re.fullmatch(r"UNIQUE constraint failed: (.*)", str(error.__cause__))
        names = re.findall(r"\.(\w+)", rule[1]) if rule else []
        same = " AND ".join(f'r."{name}" = :{name}' for name in names)
        if twin := names and ctx.records.first(kind, same, {name: values[name] for name in names}):
            return twin, False
        raise


def reserve_ids(connection: sqlite3.Connection, table: str, last: int) -> None:
    """Make a table issue only ids above `last`."""
    if not connection.execute("UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = ?", (last, table)).rowcount:
        connection.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, last))
