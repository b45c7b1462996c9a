"""The events of an iCalendar file that fall in a span of time, with recurring ones expanded."""

import json
import os
import sys
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from typing import Any

from nexus_core.adapters import installation, programs
from nexus_core.clock import stamp
from nexus_core.errors import Invalid
from nexus_core.text import one_line

SIZE_LIMIT = 20 * 2**20
SECONDS, SECONDS_PER_MEGABYTE = 10, 5
_EXPORT = "Export the calendar again as an .ics file."


def events(
    path: str, start: datetime, end: datetime, check: Callable[[], None]
) -> tuple[list[dict[str, Any]], list[str]]:
    """Each event with `title`, `start`, `end`, `all_day` and `free`; and why any were left out.

    One line can ask for billions of steps, and the library cannot be interrupted, so it runs in a process of its own.
    """
    if not os.path.isfile(path):
        raise Invalid(f"There is no calendar file at {one_line(path, 1_000)}.", "Give the path of an .ics file.")
    if (size := os.path.getsize(path)) > SIZE_LIMIT:
        raise Invalid(f"{path} is over the limit of {SIZE_LIMIT >> 20} MB.", "Export a shorter span of dates.")
    seconds = SECONDS + SECONDS_PER_MEGABYTE * size / 2**20
    question = json.dumps([path, start.isoformat(), end.isoformat()])
    done = programs.run(
        installation.module_command(__name__), stdin=question, timeout=seconds, check=check, limit=2**31
    )
    if done.exit_code is None:
        advice = "Look for a rule (RRULE) that began centuries ago, or that no date fits."
        raise Invalid(f"{path} could not be expanded within the limit of {seconds:.0f} s.", advice)
    if done.exit_code:
        raise Invalid(f"{path} could not be read: {one_line(done.stderr[-200:])}.", _EXPORT)
    answer = json.loads(done.stdout)
    if "refusal" in answer:
        raise Invalid(*answer["refusal"])
    return answer["events"], answer["problems"]


def _answer(path: str, start: str, end: str) -> dict[str, Any]:
    try:
        found, problems = _expanded(path, datetime.fromisoformat(start), datetime.fromisoformat(end))
    except Invalid as error:
        return {"refusal": [error.message, error.next_step]}
    return {"events": found, "problems": problems}


def _expanded(path: str, start: datetime, end: datetime) -> tuple[list[dict[str, Any]], list[str]]:
    import recurring_ical_events

    found, problems = [], []
    for calendar in _calendars(path):
        problems += _drop_unusable(calendar)
        # An event with no zone happens on the local clock, so a day's margin is read and then cut exactly.
        span = (start - timedelta(days=1), end + timedelta(days=1))
        try:
            occurrences = recurring_ical_events.of(calendar).between(*span)
            found += [_event(each) for each in occurrences if _takes_place(each)]
        except Exception as error:  # The library lets the errors of its own parsers through.
            raise Invalid(f"{path} has an event that cannot be expanded: {str(error)[:200]}.", _EXPORT) from error
    return [each for each in found if each["end"] >= stamp(start) and each["start"] <= stamp(end)], problems


def _calendars(path: str) -> list[Any]:
    import icalendar

    try:
        with open(path, "rb") as file:
            content = file.read(SIZE_LIMIT)
        calendars = icalendar.Calendar.from_ical(_tidy(content), multiple=True)
    except OSError as error:
        raise Invalid(f"{path} cannot be read: {error.strerror}.", "Check its permissions.") from error
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise Invalid(f"{path} is not a UTF-8 iCalendar file: {str(error)[:200]}.", _EXPORT) from error
    if not calendars or any(each.name != "VCALENDAR" for each in calendars):
        raise Invalid(f"{path} holds no complete calendar.", _EXPORT)
    return calendars


def _tidy(content: bytes) -> bytes:
    """Without spaces at the ends of lines. A folded line may well break after a space, so it is unfolded first."""
    unfolded = b"\n".join(content.splitlines()).replace(b"\n ", b"").replace(b"\n\t", b"")
    return b"\r\n".join(line.rstrip() for line in unfolded.splitlines())


def _drop_unusable(calendar: Any) -> list[str]:
    """One bad event must not hide the rest of the day, nor be shown at a wrong time."""
    kept, problems = [], []
    for component in calendar.subcomponents:
        if component.name == "VEVENT" and (problem := _problem(component)):
            problems.append(f"{component.get('SUMMARY', 'An event')}: {problem}")
        else:
            kept.append(component)
    calendar.subcomponents = kept
    return problems


def _problem(event: Any) -> str:
    if broken := [name for name, _ in event.errors if name in ("DTSTART", "DTEND", "DURATION", "RRULE", "EXDATE")]:
        return f"its {broken[0]} cannot be read"
    start = event.get("DTSTART")
    if not isinstance(getattr(start, "dt", None), date):
        return "it has no start"
    if isinstance(start.dt, datetime) and start.dt.tzinfo is None and (zone := start.params.get("TZID")):
        return f"its time zone {zone} is unknown"
    rules = event.get("RRULE", [])
    for rule in rules if isinstance(rules, list) else [rules]:
        if not rule.get("FREQ") or {"SECONDLY", "MINUTELY"} & set(rule["FREQ"]):
            return "it repeats more often than hourly, or does not say how often"
        if any(not isinstance(step, int) or step < 1 for step in rule.get("INTERVAL", ())):
            return "its INTERVAL is not 1 or more"
    return ""


def _takes_place(event: Any) -> bool:
    return str(event.get("STATUS", "")).upper() != "CANCELLED"


def _event(event: Any) -> dict[str, Any]:
    start, end = event["DTSTART"].dt, event["DTEND"].dt
    return {
        "title": str(event.get("SUMMARY", "")),
        "start": _stamp(start),
        "end": _stamp(end),
        "all_day": not isinstance(start, datetime),
        "free": str(event.get("TRANSP", "")).upper() == "TRANSPARENT",
    }


def _stamp(moment: date) -> str:
    return stamp(moment if isinstance(moment, datetime) else datetime.combine(moment, time()))


if __name__ == "__main__":
    print(json.dumps(_answer(*json.load(sys.stdin))))
