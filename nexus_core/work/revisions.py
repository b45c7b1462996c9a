"""Changes to the library, journalled in the store so that they show in the log and can be undone.

Each change is a revision record that holds the entry before and after. Undoing the change removes that record, and
`follow_undo` makes the file agree.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from nexus_core.errors import Conflict
from nexus_core.runtime.context import Context
from nexus_core.store.database import DEFAULT_WAIT
from nexus_core.store.kinds import Record
from nexus_core.store.kinds.state import REVISION
from nexus_core.work import projects

if TYPE_CHECKING:
    from nexus_core.store.library import Entry, Library

EVENT_TYPE = "library"


@contextmanager
def opened(ctx: Context) -> Iterator["Library"]:
    # Every undo passes through this module, and few of them need TinyDB.
    from nexus_core.store import library

    with library.opened(ctx.home, wait=ctx.time_left(DEFAULT_WAIT), db=ctx.db) as found:
        yield found


def save(ctx: Context, library: "Library", shelf: str, entry: "Entry", verb: str = "") -> tuple["Entry", bool]:
    """Add or replace an entry. Returns it as stored, and whether that changed anything."""
    from nexus_core.store.library import clean, content

    entry = clean(shelf, entry | {"author": ctx.records.actor, "updated_at": ctx.records.now()})
    before = library.get(shelf, entry["name"])
    if before and content(before) == content(entry):
        return before, False
    entry = library.put(shelf, entry)
    _journal(ctx, verb or ("Replaced" if before else "Saved"), shelf, entry["name"], before or {}, entry)
    return entry, True


def remove(ctx: Context, library: "Library", shelf: str, entry: "Entry") -> None:
    library.remove(shelf, entry["name"])
    _journal(ctx, "Deleted", shelf, entry["name"], entry, {})


def _journal(ctx: Context, verb: str, shelf: str, name: str, before: "Entry", after: "Entry") -> None:
    revision = ctx.records.insert(REVISION, projects.ensure(ctx), shelf=shelf, name=name, before=before, after=after)
    ctx.records.event.describe(f"{verb} {shelf.removesuffix('s')} {name}", revision, type=EVENT_TYPE)


def follow_undo(ctx: Context, target: Record) -> None:
    """Change the file to match the revisions that an undo has just removed, or a redo has brought back."""
    if ctx.db.value("SELECT type FROM events WHERE id = :id", {"id": target["reverts"] or target["id"]}) != EVENT_TYPE:
        return
    from nexus_core.store.library import content

    with opened(ctx) as library:
        for revision, _, restored in ctx.records.event.edits:
            if revision["kind"] != REVISION.name:
                continue
            shelf, name, old, new = (revision[field] for field in ("shelf", "name", "before", "after"))
            expected, wanted = (old, new) if restored else (new, old)
            if content(library.get(shelf, name) or {}) != content(expected):
                raise Conflict(f"{name} has changed in the library since.", "")
            if wanted:
                library.put(shelf, wanted)
            else:
                library.remove(shelf, name)
