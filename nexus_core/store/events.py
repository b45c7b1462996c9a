"""The journal: who changed what, with each record's values before and after."""

import json
from typing import Any

from nexus_core.masking import mask
from nexus_core.store.database import Database, Params
from nexus_core.store.kinds import KINDS, Record
from nexus_core.text import one_line


class Event:
    """The write in progress. It is saved just before its transaction commits, if it changed anything."""

    def __init__(self, actor: str, operation: str, *, undoable: bool) -> None:
        self.actor = actor
        self.operation = operation
        self.undoable = undoable
        self.keep_if_empty = False
        self.id: int | None = None
        self.reverts: int | None = None
        self.subject: Record | None = None
        self.message = ""
        self.type = ""
        self.notices: list[str] = []
        """What the caller should know besides, such as that a project was created."""
        self.edits: list[tuple[Record, Record | None, Record | None]] = []

    def add(self, record: Record, before: Record | None, after: Record | None) -> None:
        self.edits.append((record, before, after))

    def describe(self, message: str, subject: Record, *, type: str = "") -> None:
        """Word the event for the log and the caller's receipt. By default it is worded from its first edit."""
        self.message, self.subject, self.type = one_line(mask(message), 500), subject, type

    def announce(self, verb: str, subject: Record, remark: str = "") -> None:
        self.describe(f"{verb} {label(subject)}" + (f" ({remark})" if remark else ""), subject)

    def receipt(self, result: Record) -> str:
        """What to tell the caller. It always names the project that was used."""
        subject = self.subject or result
        if self.edits or self.message:
            message = self.message
        else:
            message = f"No change to {label(result)}" if result.get("kind") in KINDS else "Nothing changed"
        project = f" · project {one_line(subject['project'])}" if subject.get("project") else ""
        return " ".join([message + project, *(f"({notice})" for notice in self.notices)])

    def save(self, db: Database, now: str) -> None:
        if not self.edits and not self.keep_if_empty:
            return
        if self.subject is None:
            self._describe_first_edit()
        assert self.subject
        self.id = db.insert(
            "events",
            {
                "at": now,
                "actor": self.actor,
                "operation": self.operation,
                "project_id": self.subject.get("project_id", self.subject["id"]),
                "type": self.type or self.subject["kind"],
                "subject": self.subject["ref"],
                "message": self.message,
                "undoable": self.undoable,
                "reverts": self.reverts,
            },
        )
        for record, before, after in self.edits:
            values = {"event_id": self.id, "ref": record["ref"], "before": _dump(before), "after": _dump(after)}
            db.insert("edits", values)

    def _describe_first_edit(self) -> None:
        record, before, after = next((edit for edit in self.edits if edit[0]["kind"] != "project"), self.edits[0])
        if before and after:
            self.announce("Updated", record, changed(before, after))
        else:
            self.announce("Created" if after else "Deleted", record)


def label(record: Record) -> str:
    """A record's ref and the start of its title."""
    if record["kind"] == "link":
        return f"{record['ref']} {record['from']} {one_line(record['rel'])} {record['to']}"
    return f"{record['ref']} {one_line(KINDS[record['kind']].title(record), 120)}".strip()


def changed(before: Record, after: Record) -> str:
    """The fields that changed, with both values for the few that are read at a glance."""
    return ", ".join(
        f"{name} {before[name]} → {value}" if name in ("status", "lifecycle", "priority") else name.removesuffix("_id")
        for name, value in after.items()
        if not name.endswith(("_at", "_until"))
    )


def select(db: Database, where: str, params: Params, *, limit: int = -1, offset: int = 0) -> list[Record]:
    """Events, newest first. In `where` the row is `r`."""
    rows = db.rows(
        "SELECT r.*, (SELECT name FROM projects WHERE id = r.project_id) AS project FROM events r"
        f" WHERE {where} ORDER BY r.id DESC LIMIT :limit OFFSET :offset",
        {**params, "limit": limit, "offset": offset},
    )
    return [
        {"kind": "event", "ref": f"event:{row['id']}", **row, **{n: bool(row[n]) for n in ("undoable", "undone")}}
        for row in rows
    ]


def edits(db: Database, where: str, params: Params, *, limit: int = -1) -> list[Record]:
    """Edits, newest first, each with its event's time, actor and message. In `where` the edit is `d`."""
    rows = db.rows(
        "SELECT d.ref, d.event_id, d.before, d.after, e.at, e.actor, e.message FROM edits d"
        f" JOIN events e ON e.id = d.event_id WHERE {where} ORDER BY d.id DESC LIMIT :limit",
        {**params, "limit": limit},
    )
    return [{**row, **{side: json.loads(row[side] or "null") for side in ("before", "after")}} for row in rows]


def _dump(values: Any) -> str | None:
    return None if values is None else json.dumps(values, ensure_ascii=False, separators=(",", ":"))
