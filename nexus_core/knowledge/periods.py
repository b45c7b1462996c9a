"""The stretch of time that a question names, such as "on 3 May 2026", "in March" or "last week"."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from nexus_core.clock import stamp

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})"
_UNIT = r"(?P<unit>day|week|month|year)s?"
_CALENDAR = (
    rf"{_YEAR}[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)",
    rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?",
    rf"{_MONTH} {_DAY}(?:(?:, ?| ){_YEAR})?",
    rf"{_MONTH},? (?:of )?{_YEAR}",
    # "May" and "2048" alone are seldom dates, so these need a word before them.
    rf"(?:in|during|last|early|late|mid|end of|start of|week of)[ -]{_MONTH}",
    rf"(?:in|during) {_YEAR}(?:-(?P<month>\d\d))?",
)


class Period(NamedTuple):
    """Whole local days, as stored times: from `start` up to but not including `end`."""

    start: str
    end: str
    words: str


def named_in(query: str, today: date, newest: date) -> Period | None:
    """A date without a year is the latest one up to `newest`, the day of the newest record."""
    text = " ".join(query.lower().split())
    for pattern in _CALENDAR:
        if found := re.search(rf"\b{pattern}(?!\w)", text):
            with suppress(ValueError, OverflowError, OSError):
                return _period(*_on_calendar(found.groupdict(), newest), found[0])
            return None
    with suppress(ValueError, OverflowError, OSError):
        return _relative(text, today)
    return None


def _on_calendar(parts: dict[str, str | None], newest: date) -> tuple[date, date]:
    name = parts.get("month") or "1"
    month, day = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1, int(parts.get("day") or 1)
    year = int(parts.get("year") or newest.year - ((month, day) > (newest.month, newest.day)))
    return _span(date(year, month, day), "day" if parts.get("day") else "month" if parts.get("month") else "year", 0)


def _relative(text: str, today: date) -> Period | None:
    if found := re.search(r"\b(?:today|this morning|tonight|(yesterday|last night))\b", text):
        return _period(*_span(today, "day", bool(found[1])), found[0])
    if found := re.search(rf"\b{_COUNT} {_UNIT} ago\b", text):
        return _period(*_span(today, found["unit"], _number(found["count"])), found[0])
    if found := re.search(rf"\b(?:the last|past|last(?! (?:day|week|month|year)))(?: {_COUNT})? {_UNIT}\b", text):
        days = _number(found["count"] or "1") * {"day": 1, "week": 7, "month": 31, "year": 365}[found["unit"]]
        return _period(today - timedelta(days), today + timedelta(1), found[0])
    if found := re.search(r"\b(this|last) (week|month|year)\b", text):
        return _period(*_span(today, found[2], found[1] == "last"), found[0])
    if found := re.search(rf"\b(on|last) ({'|'.join(_WEEKDAYS)})\b", text):
        back = (today.weekday() - _WEEKDAYS.index(found[2])) % 7 or 7 * (found[1] == "last")
        return _period(*_span(today, "day", back), found[0])
    return None


def _number(word: str) -> int:
    return _COUNTS.get(word) or int(word)


def _span(day: date, unit: str, back: int) -> tuple[date, date]:
    """The calendar day, week, month or year that lies `back` of them before the one that holds `day`."""
    if unit == "year":
        return date(day.year - back, 1, 1), date(day.year - back + 1, 1, 1)
    if unit == "month":
        months = day.year * 12 + day.month - 1 - back
        return date(months // 12, months % 12 + 1, 1), date((months + 1) // 12, (months + 1) % 12 + 1, 1)
    first = day - timedelta(back if unit == "day" else back * 7 + day.weekday())
    return first, first + timedelta(1 if unit == "day" else 7)


def _period(first: date, after: date, words: str) -> Period:
    return Period(stamp(datetime.combine(first, time())), stamp(datetime.combine(after, time())), words)
