"""Deleting any record, and purging one for good."""

from nexus_core.errors import Invalid, NexusError, StoreError
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store import calls, events
from nexus_core.store.kinds import KINDS, PROJECT, Kind, Record, parse_ref
from nexus_core.text import count


def _deletable(ref: str) -> tuple[Kind, int]:
    kind, id = parse_ref(ref)
    if kind is PROJECT:
        raise Invalid("ref cannot be a project.", "Merge it into another project instead.")
    return kind, id


@operation("nexus_delete", "write", toolset="spine")
def delete(ctx: Context, *, ref: str) -> Result:
    """Delete any record, such as a decision, note, link or handover. nexus_undo brings it back."""
    record = ctx.records.get(*_deletable(ref), "ref")
    ctx.records.delete(record)
    ctx.records.event.announce("Deleted", record)
    return record


@operation("nexus_purge", "destructive", toolset="admin", atomic=False)
def purge(ctx: Context, *, ref: str, confirm: bool = False) -> Result:
    """Erase a record, deleted or not, with what it owns and its history. This cannot be undone. Backups keep it.

    Args:
        confirm: Must be true.
    """
    kind, id = _deletable(ref)
    ref = f"{kind.name}:{id}"
    if not confirm:
        raise Invalid(f"Purging {ref} cannot be undone.", "Set confirm to true, or delete it instead.")
    earlier = "SELECT 1 FROM events WHERE subject = :ref AND operation = 'nexus_purge'"
    with ctx.limited(None):
        again = not ctx.records.find(ref) and ctx.db.value(earlier, {"ref": ref})
        gone = {ref} if again else _erase(ctx, kind, id)
        # Any call may have quoted the record: the one that made it, or a search for it.
        try:
            calls.blank(ctx.home)
        except StoreError as error:
            ctx.warnings.append(f"The call history may still quote it. {error.message} Delete that file.")
        try:
            progress.tell("Clearing its traces", 0, 0)
            ctx.db.rows("VACUUM")
            ctx.db.rows("PRAGMA wal_checkpoint(TRUNCATE)")
        except NexusError as error:
            advice = f"{ref} is gone, but the store's file may hold traces of it. Run `nexus purge {ref}` again."
            raise type(error)(error.message, advice) from error
    return {
        "ref": ref,
        "purged": sorted(gone),
        "receipt": f"Purged {ref} and its history ({count(len(gone), 'record')})",
    }


def _erase(ctx: Context, kind: Kind, id: int) -> set[str]:
    """All of it or, if this is cancelled, none."""
    ref = f"{kind.name}:{id}"
    with ctx.records.change("nexus_purge", undoable=False) as event:
        progress.tell("Erasing", 0, 0)
        if not ctx.db.value("SELECT 1 FROM edits WHERE ref = :ref", {"ref": ref}) or ctx.records.find(ref):
            ctx.records.delete(ctx.records.get(kind, id, "ref"))
        gone = {record["ref"] for record, _, after in event.edits if after is None} | _owned_in_history(ctx, ref)
        event.edits = [edit for edit in event.edits if edit[0]["ref"] not in gone]
        project = ctx.db.value("SELECT max(project_id) FROM events WHERE subject = :ref", {"ref": ref})
        event.describe(f"Purged {ref}", {"kind": kind.name, "ref": ref, "id": id, "project_id": project})
        event.keep_if_empty = True
        for each in gone:
            _forget_history(ctx, each)
        # Deleted terms linger in the index's segments until these are merged.
        ctx.db.rows("INSERT INTO text_index (text_index) VALUES ('optimize')")
        ctx.check()
    return gone


def _owned_in_history(ctx: Context, ref: str) -> set[str]:
    """The record, and the deleted records that it once owned, such as a task's notes."""
    kind, id = parse_ref(ref)
    owned = {ref}
    for other in KINDS.values():
        for name, pointer in other.pointers.items():
            if pointer.owned and pointer.kind in ("", kind.name):
                where = f"d.ref GLOB :kind AND d.after IS NULL AND json_extract(d.before, '$.{name}') = :target"
                params: Record = {"kind": f"{other.name}:*", "target": id if pointer.kind else ref}
                owned |= {
                    edit["ref"] for edit in events.edits(ctx.db, where, params) if not ctx.records.find(edit["ref"])
                }
    return owned


def _forget_history(ctx: Context, ref: str) -> None:
    """Events that touched the record stay in the log as blanks, and can no longer be undone."""
    ctx.db.rows(
        "UPDATE events SET message = 'Changed ' || :ref || ', since purged', undoable = 0"
        " WHERE subject = :ref OR id IN (SELECT event_id FROM edits WHERE ref = :ref)",
        {"ref": ref},
    )
    ctx.db.rows("DELETE FROM edits WHERE ref = :ref", {"ref": ref})
