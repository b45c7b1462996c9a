"""What earlier imports brought in, so that a repeat can tell a change in the source from an edit by the user.

A row holds digests of the values that the source had. Rows are only added, each with its import's event, so undoing
an import also takes back what the ledger learnt from it.
"""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from nexus_core.store.database import Database
from nexus_core.store.kinds import Record

COLUMNS = ("key", "project", "kind", "uuid", "parent", "digests")
_STANDING = "NOT EXISTS (SELECT 1 FROM events e WHERE e.id = i.event_id AND e.undone)"


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def key_of(text: str) -> str:
    """Keys hold names and paths from the source, which must not outlast a purge."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def digests(values: Record) -> Record:
    """A list gets one digest for each item, so that both sides can add to it and take from it."""
    return {
        name: list(map(digest, value)) if isinstance(value, list) else digest(value) for name, value in values.items()
    }


def latest(db: Database, where: str = "1", value: str = "") -> list[Record]:
    """The newest standing row of each record, oldest first. `digests` is None for one that the source withdrew."""
    rows = db.rows(f"SELECT * FROM imported i WHERE {where} AND {_STANDING} ORDER BY id", {"value": value})
    newest = {(row["key"], row["uuid"]): {name: row[name] for name in COLUMNS} for row in rows}
    return [row | {"digests": json.loads(row["digests"])} for row in newest.values()]


def save(db: Database, rows: Iterable[Record], event_id: int | None) -> None:
    for row in rows:
        db.insert(
            "imported", row | {"digests": json.dumps(row["digests"], separators=(",", ":")), "event_id": event_id}
        )
