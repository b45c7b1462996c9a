"""The activity log: every write, as the journal recorded it, and lines that callers add themselves."""

from typing import Any

from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store import events
from nexus_core.store.fields import Text, Time
from nexus_core.store.kinds import ACTIVITY
from nexus_core.store.records import check_window
from nexus_core.work import projects


@operation("nexus_log_activity", "write", toolset="spine")
def log_activity(ctx: Context, *, message: str, type: str = "system", project: str | None = None) -> Result:
    """Add a line to the activity log that the user watches.

    Args:
        type: Any word, to filter by.
    """
    activity = ctx.records.insert(ACTIVITY, projects.ensure(ctx, project), message=message, type=type or "system")
    ctx.records.event.describe(activity["message"], activity, type=activity["type"])
    return activity


@operation("nexus_list_events", "read", toolset="spine")
def list_events(
    ctx: Context,
    *,
    project: str | None = None,
    type: str = "",
    text: str = "",
    since: str | None = None,
    until: str | None = None,
    limit: int = 30,
    offset: int = 0,
) -> Result:
    """Read the activity log: who changed what, newest first. nexus_undo takes an event's id.

    Args:
        type: A kind of record, `agent` for captured work, or a type given to nexus_log_activity.
        text: Only events whose message or actor contains this. Start it with ! for those that do not.
        since: ISO time.
        until: ISO time.
    """
    check_window(limit, offset)
    where, params = _matching(ctx, project, type, text, since, until)
    total = ctx.db.value(f"SELECT count(*) FROM events r WHERE {where}", params)
    return {"items": events.select(ctx.db, where, params, limit=limit, offset=offset), "total": total}


def newer(ctx: Context, id: int, **filters: Any) -> int:
    """How many events `list_events` gives before this one, with the same filters."""
    where, params = _matching(ctx, **filters)
    return ctx.db.value(f"SELECT count(*) FROM events r WHERE {where} AND r.id > :id", params | {"id": id})


def _matching(
    ctx: Context, project: str | None, type: str, text: str, since: str | None, until: str | None
) -> tuple[str, Result]:
    where, params = projects.scope(ctx, project)
    contains = "instr(casefold(r.actor || ' ' || r.message), :text)"
    for name, value, condition in (
        ("type", Text().clean("type", type), "r.type = :type"),
        ("text", Text().clean("text", text).removeprefix("!").casefold(), "NOT " * text.startswith("!") + contains),
        ("since", Time().clean("since", since), "r.at >= :since"),
        ("until", Time().clean("until", until), "r.at < :until"),
    ):
        if value:
            where, params[name] = f"{where} AND {condition}", value
    return where, params
