"""Who is doing what, and when things happened: readings of the sessions and the log."""

import re
from datetime import date, datetime, timedelta
from itertools import pairwise

from nexus_core import clock
from nexus_core.errors import Invalid
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Number, shown
from nexus_core.store.records import check_window
from nexus_core.work import claims, log, projects, sessions

_LIVE_LIMIT = 200


def _agents_text(page: Result) -> str:
    return render.listing(page, lambda session: f"{render.line(session)}\n    {session['last_action']}".rstrip())


@operation("nexus_agent_activity", "read", toolset="spine", text=_agents_text)
def agent_activity(ctx: Context, *, project: str | None = None, limit: int = 20, offset: int = 0) -> Result:
    """List agents' sessions with what each did last and the tasks it holds: waiting, then working, then stopped."""
    check_window(limit, offset)
    live = sessions.list_sessions(ctx, project=project, live=True, limit=_LIVE_LIMIT)["items"]
    # Sorting by id keeps two working agents from changing places at every step.
    live.sort(key=lambda session: (session["status"] != "waiting", -session["id"]))
    recent = sessions.list_sessions(ctx, project=project, limit=offset + limit + len(live))
    running = {session["id"] for session in live}
    items = [*live, *(session for session in recent["items"] if session["id"] not in running)][offset : offset + limit]
    for session in items:
        latest = "SELECT message FROM events WHERE actor = :agent ORDER BY id DESC LIMIT 1"
        session["last_action"] = ctx.db.value(latest, session) or ""
        session["task_ids"] = [task["id"] for task in claims.held_by(ctx, session["agent"])]
    return {"items": items, "total": recent["total"]}


def _hours_text(page: Result) -> str:
    return "\n".join(f"{clock.local(hour['since'])} {hour['count']:,}" for hour in page["items"])


@operation("nexus_activity_by_hour", "read", toolset="spine", text=_hours_text)
def activity_by_hour(ctx: Context, *, project: str | None = None, hours: int = 24) -> Result:
    """Count the log's events in each of the last hours, oldest first."""
    Number(1, 24 * 31).clean("hours", hours)
    this_hour = ctx.clock().astimezone().replace(minute=0, second=0, microsecond=0)
    edges = [clock.stamp(this_hour + timedelta(hours=step)) for step in range(1 - hours, 2)]
    counts = _counts(ctx, *projects.scope(ctx, project), edges)
    items = [{"since": edges[hour], "until": edges[hour + 1], "count": counts[hour]} for hour in range(hours)]
    return {"items": items, "total": hours}


def events_by_day(ctx: Context, where: str, params: Result, since: str) -> dict[str, int]:
    """Events on each local day that has any, from a time up to today. In `where` the event is `r`."""
    first, today = date.fromisoformat(clock.day(since)), ctx.clock().astimezone().date()
    days = [first + timedelta(days=step) for step in range((today - first).days + 2)]
    midnights = [clock.stamp(datetime(day.year, day.month, day.day).astimezone()) for day in days[1:]]
    counts = _counts(ctx, where, params, [since, *midnights])
    return {day.isoformat(): number for day, number in zip(days, counts, strict=False) if number}


def _counts(ctx: Context, where: str, params: Result, edges: list[str]) -> list[int]:
    """Counting a range of an index is some twenty times quicker than working out each event's hour or day."""
    sql = f"SELECT count(*) FROM events r WHERE {where} AND r.at >= :since AND r.at < :until"
    return [ctx.db.value(sql, params | {"since": since, "until": until}) for since, until in pairwise(edges)]


def _types_text(page: Result) -> str:
    return "\n".join(f"{item['type']} {item['count']:,}" for item in page["items"]) or "None found."


@operation("nexus_event_types", "read", toolset="spine", text=_types_text)
def event_types(ctx: Context, *, project: str | None = None, limit: int = 100, offset: int = 0) -> Result:
    """List the types of event in the log, commonest first."""
    check_window(limit, offset)
    where, params = projects.scope(ctx, project)
    sql = f"SELECT type, count(*) AS count FROM events r WHERE {where} GROUP BY type ORDER BY count DESC, type"
    rows = ctx.db.rows(sql, params)
    return {"items": [dict(row) for row in rows[offset : offset + limit]], "total": len(rows)}


@operation("nexus_log_position", "read", toolset="spine")
def log_position(
    ctx: Context,
    *,
    time: str,
    project: str | None = None,
    type: str = "",
    text: str = "",
    since: str | None = None,
    until: str | None = None,
) -> Result:
    """Find a moment in the log: `index` is its offset in nexus_list_events with the same filters.

    Args:
        time: Local, such as 14:30, 2h, 3d ago, yesterday, 2026-03-09 (that day's end) or 2026-03-09 14:30.
    """
    moment = clock.stamp(_moment(time, ctx.clock().astimezone()))
    later = log.list_events(
        ctx, project=project, type=type, text=text, since=max(moment, since or ""), until=until, limit=0
    )
    return {"at": moment, "index": later["total"]}


def _moment(text: str, now: datetime) -> datetime:
    words = text.strip().lower()
    try:
        if found := re.fullmatch(r"(\d{1,5}) ?(m|h|d|w)(?:ins?|inutes?|ours?|ays?|eeks?)?(?: ago)?", words):
            return now - timedelta(minutes=int(found[1]) * {"m": 1, "h": 60, "d": 1_440, "w": 10_080}[found[2]])
        if found := re.fullmatch(r"(\d{1,2}):(\d\d)", words):
            today = now.replace(hour=int(found[1]), minute=int(found[2]), second=0, microsecond=0)
            return today + timedelta(days=-(today > now), minutes=1)
        if words == "yesterday":
            return now.replace(hour=0, minute=0, second=0, microsecond=0)
        return datetime.fromisoformat(words.upper()).astimezone() + timedelta(days=len(words) <= len("2026-03-09"))
    except (ValueError, OverflowError, OSError):
        raise Invalid(f"time cannot be {shown(text)}.", "Use 14:30, 2h, 3d, yesterday or 2026-03-09 14:30.") from None
