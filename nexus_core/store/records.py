"""Reading and writing records of any kind. Each write is checked, indexed and journalled in one transaction."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from nexus_core.clock import Clock, stamp
from nexus_core.errors import Conflict, NotFound
from nexus_core.store import text_index
from nexus_core.store.database import Database, Params
from nexus_core.store.events import Event
from nexus_core.store.fields import LINE_LIMIT, Number, Text, Time, shown
from nexus_core.store.kinds import KINDS, Kind, Record, parse_ref

Page = dict[str, Any]
"""`{"items": [...], "total": N}`."""


class Records:
    """The store as one actor sees it.

    In SQL fragments the row is `r` and the time is `:now`. Values always go in as `:named` parameters.
    """

    def __init__(self, db: Database, actor: str, clock: Clock) -> None:
        self.db = db
        self.actor = Text(LINE_LIMIT).clean("actor", actor)
        self._clock = clock
        self._event: Event | None = None

    def now(self) -> str:
        return stamp(self._clock())

    def load(self, kind: Kind, ids: Sequence[int]) -> list[Record]:
        """The records that exist among `ids`, in that order."""
        if not ids:
            return []
        project = "(SELECT name FROM projects WHERE id = r.project_id)" if kind.scoped else "r.name"
        derived = "".join(f", ({sql}) AS {name}" for name, sql in kind.derived.items())
        rows = self.db.rows(
            f"SELECT r.*, {project} AS project{derived} FROM json_each(:ids) j"
            f" CROSS JOIN {kind.table} r ON r.id = j.value",
            {"ids": json.dumps(list(ids)), "now": self.now()},
        )
        encoded = [*kind.derived, *(name for name, field in kind.fields.items() if field.is_json)]
        records = []
        for row in rows:
            record: Record = {"kind": kind.name, "ref": f"{kind.name}:{row['id']}"}
            # A row finds a name by trying each column in turn, so unpacking it as a mapping is quadratic.
            record.update(zip(row.keys(), row, strict=True))
            for name in encoded:
                record[name] = [] if record[name] == "[]" else json.loads(record[name])
            records.append(record)
        return records

    def find(self, ref: str) -> Record | None:
        kind, id = parse_ref(ref)
        return next(iter(self.load(kind, [id])), None)

    def get(self, kind: Kind, id: int, field: str = "id") -> Record:
        """The record, or a `NotFound` that names the argument which asked for it."""
        if found := self.load(kind, [id]):
            return found[0]
        ref = f"{kind.name}:{shown(id)}"
        if event := self.db.value("SELECT max(event_id) FROM edits WHERE ref = :ref AND after IS NULL", {"ref": ref}):
            raise NotFound(f"{field}: {ref} was deleted.", f"Undo event {event} to bring it back.")
        raise NotFound(f"{field}: there is no {ref}.", "List or search to find the right id.")

    def select(
        self,
        kind: Kind,
        where: str = "1",
        params: Params | None = None,
        *,
        order: str = "r.id DESC",
        limit: int = -1,
        offset: int = 0,
    ) -> list[Record]:
        ids = self.db.column(
            f"SELECT r.id FROM {kind.table} r WHERE {where} ORDER BY {order} LIMIT :limit OFFSET :offset",
            {**(params or {}), "now": self.now(), "limit": limit, "offset": offset},
        )
        return self.load(kind, ids)

    def first(self, kind: Kind, where: str, params: Params | None = None, *, order: str = "r.id DESC") -> Record | None:
        return next(iter(self.select(kind, where, params, order=order, limit=1)), None)

    def count(self, kind: Kind, where: str = "1", params: Params | None = None) -> int:
        sql = f"SELECT count(*) FROM {kind.table} r WHERE {where}"
        return self.db.value(sql, {**(params or {}), "now": self.now()})

    def page(
        self, kind: Kind, where: str, params: Params, *, order: str = "r.id DESC", limit: int, offset: int
    ) -> Page:
        check_window(limit, offset)
        items = self.select(kind, where, params, order=order, limit=limit, offset=offset)
        return {"items": items, "total": self.count(kind, where, params)}

    def pointing_at(self, record: Record) -> Iterator[tuple[Record, str]]:
        """Each record that points at this one, with the field that does."""
        for kind in KINDS.values():
            for name, pointer in kind.pointers.items():
                if pointer.kind in ("", record["kind"]):
                    target = record["id"] if pointer.kind else record["ref"]
                    for other in self.select(kind, f'r."{name}" = :target', {"target": target}, order="r.id"):
                        yield other, name

    @contextmanager
    def change(self, operation: str, *, undoable: bool = True) -> Iterator[Event]:
        """Open the transaction and the event that writes belong to. An inner change joins the outer one."""
        outer = self._event
        event = self._event = outer or Event(self.actor, operation, undoable=undoable)
        mark = len(event.edits)
        try:
            with self.db.transaction():
                yield event
                if outer is None:
                    event.save(self.db, self.now())
        except BaseException:
            del event.edits[mark:]
            raise
        finally:
            self._event = outer

    @property
    def event(self) -> Event:
        assert self._event, "writes belong in an operation with the write effect, or inside Records.change"
        return self._event

    def insert(self, kind: Kind, project: Record | None, /, **fields: Any) -> Record:
        """Create a record. A field that is None or left out takes its default.

        Importers may also pass `uuid`, `author`, `created_at` and `updated_at`.
        """
        created = fields.get("created_at") or self.now()
        values = {"uuid": _new_uuid(), "author": self.actor, "created_at": created, "updated_at": created}
        values |= {name: field.default for name, field in kind.fields.items()} | given(**fields)
        if project:
            values["project_id"] = project["id"]
        return self.restore(kind, self._clean(kind, values))

    def update(self, record: Record, /, **fields: Any) -> Record:
        """Set the given fields, None included, on a record read in this transaction. `project_id` moves it."""
        kind = KINDS[record["kind"]]
        changes = {name: value for name, value in self._clean(kind, fields).items() if value != record[name]}
        if not changes.keys() - kind.volatile:
            return self._write(record, changes) if changes else record
        return self.overwrite(record, {"updated_at": self.now()} | changes)

    def delete(self, record: Record) -> None:
        """Remove a record and what it owns. The event keeps all of it, for undo."""
        for other, name in self.pointing_at(record):
            if not KINDS[other["kind"]].pointers[name].owned:
                self.update(other, **{name: None})
            elif self.find(other["ref"]):
                self.delete(other)
        kind = KINDS[record["kind"]]
        self.event.add(record, _pick(record, kind.columns), None)
        self.db.rows(f"DELETE FROM {kind.table} WHERE id = :id", {"id": record["id"]})
        text_index.remove(self.db, record)

    def restore(self, kind: Kind, values: Params) -> Record:
        """Insert a whole row of clean values."""
        event = self.event
        with self._keeping_rules(kind, values):
            record = self.get(kind, self.db.insert(kind.table, _encode(kind, values)))
        event.add(record, None, _pick(record, kind.columns))
        text_index.add(self.db, record)
        return record

    def overwrite(self, record: Record, changes: Params) -> Record:
        """Set columns to clean values, exactly as given."""
        event = self.event
        updated = self._write(record, changes)
        event.add(updated, _pick(record, changes), _pick(updated, changes))
        return updated

    def _write(self, record: Record, changes: Params) -> Record:
        kind = KINDS[record["kind"]]
        assignments = ", ".join(f'"{name}" = :{name}' for name in changes)
        with self._keeping_rules(kind, changes):
            values = _encode(kind, changes) | {"id": record["id"]}
            self.db.rows(f"UPDATE {kind.table} SET {assignments} WHERE id = :id", values)
        updated = self.get(kind, record["id"])
        if changes.keys() & {"project_id", *kind.search}:
            text_index.remove(self.db, record)
            text_index.add(self.db, updated)
        return updated

    @contextmanager
    def _keeping_rules(self, kind: Kind, values: Params) -> Iterator[None]:
        for name, pointer in kind.pointers.items():
            if values.get(name) is not None:
                self.get(*parse_ref(pointer.ref(values[name]), name), name)
        try:
            yield
        except sqlite3.IntegrityError as error:
            raise Conflict(f"That {kind.name} clashes with another record ({error}).", "Change that one.") from error

    @staticmethod
    def _clean(kind: Kind, values: Params) -> Record:
        return {name: (kind.fields.get(name) or _COMMON[name]).clean(name, value) for name, value in values.items()}


_COMMON = {
    "uuid": Text(36, required=True),
    "project_id": Number(),
    "author": Text(LINE_LIMIT),
    "created_at": Time(),
    "updated_at": Time(),
}


def check_window(limit: int, offset: int) -> None:
    Number(0, 10**9).clean("limit", limit)
    Number(0, 10**9).clean("offset", offset)


def given(**fields: Any) -> Record:
    """The arguments that a caller did not leave out."""
    return {name: value for name, value in fields.items() if value is not None}


def _pick(record: Record, names: Iterable[str]) -> Record:
    return {name: record[name] for name in names}


def _encode(kind: Kind, values: Params) -> Record:
    return {
        name: json.dumps(value, ensure_ascii=False) if name in kind.fields and kind.fields[name].is_json else value
        for name, value in values.items()
    }


def _new_uuid() -> str:
    """A version 4 UUID. Importing `uuid` would add a twentieth to every hook's time."""
    digits = os.urandom(16).hex()
    variant = "89ab"[int(digits[16], 16) % 4]
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-{variant}{digits[17:20]}-{digits[20:]}"
