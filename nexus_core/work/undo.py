"""Taking changes back, from the journal. An undo is itself an event, and undoing that is a redo."""

from nexus_core.errors import Conflict, Invalid, NexusError, NotFound
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store import events
from nexus_core.store.kinds import LINK, PROJECT, Kind, Record, parse_ref
from nexus_core.work import links, revisions

_MINE = "r.actor = :actor AND r.undoable AND NOT r.undone"
_FOR_GOOD = """(r.operation IN ('nexus_merge_run', 'nexus_send_back_run', 'nexus_discard_run', 'nexus_cancel_run',
    'nexus_relay', 'nexus_purge', 'nexus_grant_agent')
    OR (r.operation = 'nexus_run_task' AND r.message LIKE 'Started %'))"""
"""What someone does on purpose, and might expect an undo to take back, though it cannot."""


@operation("nexus_undo", "write", toolset="spine")
def undo(ctx: Context, *, event_id: int | None = None) -> Result:
    """Undo your latest change, deletions included. It refuses if that would discard what was done since.

    Args:
        event_id: Undo this event from the log instead, whoever made it.
    """
    if event_id is None:
        found = events.select(ctx.db, f"{_MINE} AND r.reverts IS NULL", {"actor": ctx.records.actor}, limit=1)
    else:
        found = events.select(ctx.db, "r.id = :id", {"id": min(abs(event_id), 2**62)})
    if not found:
        missing = "You have no change to undo." if event_id is None else f"event_id: there is no event:{event_id}."
        raise NotFound(missing, "Find an event's id in the log.")
    if event_id is None:
        _refuse_to_skip(ctx, found[0])
    return _revert(ctx, found[0])


def _refuse_to_skip(ctx: Context, target: Record) -> None:
    """Whoever undoes just after a merge means the merge, and must not lose an older change instead.

    Once they have undone something from before it by name, they know, and can go on backwards.
    """
    passed = "SELECT 1 FROM events u WHERE u.actor = :actor AND u.id > r.id AND u.reverts < r.id"
    where = f"r.actor = :actor AND r.id > :id AND NOT r.undoable AND {_FOR_GOOD} AND NOT EXISTS ({passed})"
    for later in events.select(ctx.db, where, target, limit=1):
        raise Conflict(
            f"{later['ref']} ({later['message']}) cannot be undone, so nothing was changed.",
            f"To take back your change before it, undo {target['ref']} ({target['message']}).",
        )


@operation("nexus_redo", "write", toolset="spine")
def redo(ctx: Context) -> Result:
    """Redo the change that you undid last, if you have made no other since."""
    latest_change = (
        "SELECT id FROM events WHERE actor = :actor AND undoable AND reverts IS NULL ORDER BY id DESC LIMIT 1"
    )
    where = f"{_MINE} AND r.reverts IS NOT NULL AND r.id > coalesce(({latest_change}), 0)"
    if found := events.select(ctx.db, where, {"actor": ctx.records.actor}, limit=1):
        return _revert(ctx, found[0])
    raise NotFound("You have nothing to redo.", "Redo follows an undo.")


def _revert(ctx: Context, target: Record) -> Result:
    if target["undone"]:
        raise Conflict(f"{target['ref']} is already undone.", "Redo it if you want it back.")
    if not target["undoable"]:
        raise Invalid(f"{target['ref']} is not a change that can be undone.", "Delete or edit the record instead.")
    subject = ctx.records.find(target["subject"])
    try:
        restored = [_reverse(ctx, edit) for edit in events.edits(ctx.db, "d.event_id = :id", target)]
        for link in (record for record in restored if record and record["kind"] == LINK.name):
            links.refuse_cycle(ctx, link)
        revisions.follow_undo(ctx, target)
    except (Conflict, Invalid, NotFound) as error:
        raise _refusal(target, error) from error

    event = ctx.records.event
    event.reverts = target["id"]
    ctx.db.rows("UPDATE events SET undone = 1 WHERE id = :id", target)
    if redoing := target["reverts"] is not None:
        ctx.db.rows("UPDATE events SET undone = 0 WHERE id = :reverts", target)
        event.undoable = False
    subject = ctx.records.find(target["subject"]) or subject or next(edit[0] for edit in event.edits)
    event.describe(f"{'Redid' if redoing else 'Undid'}: {target['message'].removeprefix('Undid: ')}", subject)
    return target | {"undone": True}


def _refusal(target: Record, cause: NexusError) -> Conflict:
    return Conflict(
        f"{target['ref']} ({target['message']}) cannot be undone: {cause.message}",
        "Undo the later change first, by its event id, or edit the record itself.",
    )


def _reverse(ctx: Context, edit: Record) -> Record | None:
    kind, id = parse_ref(edit["ref"])
    before, after = edit["before"], edit["after"]
    if after is None:
        return ctx.records.restore(kind, before)
    # A project outlives the write that happened to create it or first saw its folder.
    if kind is PROJECT and (before is None or not _was_deliberate(ctx, edit)):
        return None
    # What the change created may already be gone, such as a link whose other end was deleted.
    if before is None and kind is LINK and not ctx.records.find(edit["ref"]):
        return None
    record = ctx.records.get(kind, id)
    if differing := [name for name in _significant(kind, after) if record[name] != after[name]]:
        raise Conflict(f"the {differing[0]} of {record['ref']} has changed since.", "")
    if before is not None:
        return ctx.records.overwrite(record, before)
    for other, _ in ctx.records.pointing_at(record):
        if not links.is_automatic(other):
            raise Conflict(f"{other['ref']} now depends on {record['ref']}.", "")
    ctx.records.delete(record)
    return None


def _was_deliberate(ctx: Context, edit: Record) -> bool:
    return ctx.db.value("SELECT subject = :ref FROM events WHERE id = :event_id", edit)


def _significant(kind: Kind, values: Record) -> list[str]:
    return [name for name in values if name != "updated_at" and name not in kind.volatile]
