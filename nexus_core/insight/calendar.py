"""Calendar runway: how long there is to work before the next event, and whether the fuel lasts that long."""

import re
from datetime import date, datetime, time, timedelta
from operator import itemgetter
from typing import NotRequired

# pydantic accepts the standard TypedDict only from Python 3.12.
from typing_extensions import TypedDict

from nexus_core import clock
from nexus_core.adapters import ics, paths
from nexus_core.errors import Invalid
from nexus_core.insight import fuel
from nexus_core.insight.fuel_entry import moment
from nexus_core.insight.fuel_readings import duration, minutes_until
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Number, Text
from nexus_core.text import count, one_line

EVENT_LIMIT = 10_000
_WRAP_NOW, _TIGHT = 5, 30


class CalendarEvent(TypedDict):
    start: str
    title: NotRequired[str | None]
    end: NotRequired[str | None]


def _runway_text(result: Result) -> str:
    lines = [result["summary"]]
    for event in result["items"][:20]:
        when = clock.local(event["start"], "%a, all day" if event["all_day"] else "%a %H:%M")
        lines.append(f"- {when} {event['title']}" + (" (free)" if event["free"] else ""))
    if result["total"] > 20:
        lines.append(f"And {count(result['total'] - 20, 'more event')}.")
    return "\n".join(lines + [f"Left out: {problem}." for problem in result["skipped"][:5]])


@operation("nexus_calendar_runway", "read", toolset="insight", text=_runway_text, atomic=False)
def calendar_runway(
    ctx: Context,
    *,
    events: list[CalendarEvent] | None = None,
    buffer_minutes: float = 15,
    hours: float = 24,
    client: str | None = None,
) -> Result:
    """Say how long you can work before the next event, and whether the fuel lasts that long.

    Args:
        events: Each has start, and may have title and end. Times are ISO 8601; a date alone is a whole day.
            Default: the user's calendar file, if one is set.
        buffer_minutes: Time to keep free for wrapping up.
        hours: How far to look ahead.
    """
    if events is None and (path := ctx.settings.text("calendar")):
        return _from_file(ctx, paths.canonical(path, ctx.home), buffer_minutes, hours, client)
    if len(events or ()) > EVENT_LIMIT:
        raise Invalid(f"events has more than {EVENT_LIMIT:,} items.", "Pass those of the next few days.")
    result = _rate(ctx, [_given(event, ctx.clock()) for event in events or ()], buffer_minutes, hours, client)
    if events is None:
        result["verdict"] = "unknown"
        result["summary"] = "No calendar is set. Give events, or name an .ics file as calendar in config.toml."
    return result | {"source": None if events is None else "events", "skipped": []}


@operation("nexus_calendar_file_runway", "read", "files", toolset="admin", text=_runway_text, atomic=False)
def calendar_file_runway(
    ctx: Context, *, path: str, buffer_minutes: float = 15, hours: float = 24, client: str | None = None
) -> Result:
    """The same as nexus_calendar_runway, for the events in any .ics file."""
    return _from_file(ctx, paths.canonical(path.replace("\0", ""), ctx.cwd), buffer_minutes, hours, client)


def _from_file(ctx: Context, path: str, buffer_minutes: float, hours: float, client: str | None) -> Result:
    events, problems = ics.events(path, ctx.clock(), _horizon(ctx, hours), ctx.check)
    skipped = [one_line(problem) for problem in problems]
    return _rate(ctx, events, buffer_minutes, hours, client) | {"source": path, "skipped": skipped}


def _horizon(ctx: Context, hours: float) -> datetime:
    Number(0, 31 * 24, whole=False).clean("hours", hours)
    return ctx.clock() + timedelta(hours=hours)


def _given(given: CalendarEvent, now: datetime) -> Result:
    event = {name: Text().clean(f"events.{name}", given.get(name) or "") for name in ("start", "end", "title")}
    start = end = _time(event["start"], "events.start", now)
    try:
        all_day = True
        end = datetime.combine(date.fromisoformat(event["start"].strip()) + timedelta(days=1), time())
    except (ValueError, OverflowError):
        all_day = False
    if event["end"]:
        end = max(moment(event["end"], "events.end"), end.astimezone())
    times = {"start": clock.stamp(start), "end": clock.stamp(end)}
    return {"title": event["title"], **times, "all_day": all_day, "free": False}


def _time(text: str, field: str, after: datetime) -> datetime:
    """An ISO 8601 time, or for `15:30` and `3pm` the next time that the local clock shows it."""
    typed = text.strip().upper().replace(" ", "")
    if found := re.fullmatch(r"(0?[1-9]|1[0-2])(?::([0-5]\d))?([AP])M", typed):
        shown_time = time(int(found[1]) % 12 + (12 if found[3] == "P" else 0), int(found[2] or 0))
    elif found := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", typed):
        shown_time = time(int(found[1]), int(found[2]))
    else:
        return moment(text, field, forms="15:30, 3pm or ISO 8601")
    today = datetime.combine(after.astimezone().date(), shown_time)
    return (today if today.astimezone() >= after else today + timedelta(days=1)).astimezone()


def _rate(ctx: Context, events: list[Result], buffer_minutes: float, hours: float, client: str | None) -> Result:
    Number(0, 24 * 60, whole=False).clean("buffer_minutes", buffer_minutes)
    now, horizon = ctx.clock(), clock.stamp(_horizon(ctx, hours))
    items: list[Result] = [
        event | {"title": one_line(event["title"]) or "(untitled)", "in_minutes": minutes_until(event["start"], now)}
        for event in sorted(events, key=lambda event: (event["start"], event["title"]))
        if event["end"] > clock.stamp(now) and event["start"] <= horizon
    ]
    # A birthday or a reminder stops nobody's work.
    timed = [item for item in items if not (item["all_day"] or item["free"])]
    upcoming = next((item for item in timed if item["start"] >= clock.stamp(now)), None)
    for item in items:
        item["in_minutes"] = round(item["in_minutes"])
    runway = fuel.runway(fuel.of_caller(ctx, client), now)
    wrap_in = max(round(upcoming["in_minutes"] - buffer_minutes), 0) if upcoming else None
    verdict = _verdict(wrap_in, runway["minutes"])
    if upcoming and wrap_in is not None:
        advice = {"wrap_now": "Wrap up now", "unreachable": "Fuel runs out first"}.get(verdict)
        ahead = f"{upcoming['title']} starts in {duration(upcoming['in_minutes'])}"
        summary = f"{advice or f'Wrap up within {duration(wrap_in)}'}: {ahead}; {runway['basis']}."
    else:
        summary = f"Nothing stops you in the next {duration(hours * 60)}; {runway['basis']}."
    if current := max(
        (item for item in timed if item["start"] < clock.stamp(now)), key=itemgetter("end"), default=None
    ):
        verdict = "busy"
        then = summary if upcoming else f"Nothing follows it; {runway['basis']}."
        summary = f"{current['title']} is under way for another {duration(minutes_until(current['end'], now))}. {then}"
    facts = {"verdict": verdict, "summary": summary, "next": upcoming, "wrap_in_minutes": wrap_in, "runway": runway}
    return {"items": items, "total": len(items), **facts}


def _verdict(wrap_in: int | None, fuel_minutes: int | None) -> str:
    if wrap_in is None:
        return "clear"
    if wrap_in < _WRAP_NOW:
        return "wrap_now"
    if fuel_minutes is not None and fuel_minutes < wrap_in:
        return "unreachable"
    return "tight" if wrap_in < _TIGHT else "comfortable"
