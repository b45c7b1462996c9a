"""Dated readings of how much of a usage window is left, and the gauges that follow from them.

The status line and the hooks import this on every turn, so it stays clear of operations and rendering.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from nexus_core import clock
from nexus_core.adapters.clients.limits import Reading
from nexus_core.errors import Busy
from nexus_core.runtime.context import Context
from nexus_core.store.fields import LINE_LIMIT, Choice, Number, Text, Time

Gauge = dict[str, Any]
"""The reading that holds now, with `estimate` and `low`. `left_percent` is None when nothing is known."""

CLIENTS = ("claude", "codex", "gemini", "cursor", "vscode", "claude-desktop")
LENGTHS = {"session": timedelta(hours=5), "week": timedelta(days=7)}
WINDOWS = tuple(LENGTHS)
LOW = {"session": 15, "week": 10}
MEASURED = ("statusline", "log")
"""The sources that clients write. The others, `manual` and `import`, were typed by someone."""

_FIELDS = ("client", "window", "left_percent", "resets_at", "source", "read_at", "note")
_SOURCES = {"manual": "typed in", "import": "imported", "statusline": "status line", "log": "estimate from its log"}
_SAME_RESET = timedelta(minutes=2)
_KEPT = timedelta(days=90)
_COMPARED = 200


def add(
    ctx: Context,
    *,
    client: str,
    window: str,
    left_percent: float | None,
    resets_at: str | None = None,
    source: str = "manual",
    read_at: str | None = None,
    note: str = "",
) -> bool:
    """Store one reading, dated now unless `read_at` says otherwise. Returns False if it told nothing new.

    Args:
        window: `session`, `week`, or `sonnet_week` for Claude's separate weekly allowance.
        source: `statusline`, `log`, `manual` or `import`.
    """
    reading: Reading = {
        "client": Choice(*CLIENTS).clean("client", client),
        "window": Choice(*WINDOWS, "sonnet_week").clean("window", window),
        "left_percent": Number(0, 100, default=None, whole=False).clean("left_percent", left_percent),
        "resets_at": Time().clean("resets_at", resets_at),
        "source": Choice(*_SOURCES).clean("source", source),
        "read_at": Time().clean("read_at", read_at) or clock.stamp(ctx.clock()),
        "note": Text(LINE_LIMIT).clean("note", note),
    }
    with ctx.db.transaction():
        earlier = stored(ctx, reading["client"], reading["window"], until=reading["read_at"], limit=_COMPARED)
        if news := is_news(reading, earlier):
            ctx.db.insert("fuel_readings", reading)
    return news


def keep(ctx: Context, readings: Sequence[Reading]) -> None:
    """Store what a client has reported, unless the store is busy or read-only: the client will report it again."""
    if readings and not ctx.readonly:
        with suppress(Busy), ctx.db.transaction():
            for reading in readings:
                add(ctx, **reading)
            ctx.db.rows(
                'DELETE FROM fuel_readings WHERE client = :client AND "window" = :window AND source = :source'
                " AND read_at < :old",
                readings[0] | {"old": clock.stamp(ctx.clock() - _KEPT)},
            )


def stored(
    ctx: Context, client: str, window: str, *, since: str = "", until: str = "~", limit: int = -1
) -> list[Reading]:
    """The latest readings between two times, oldest first."""
    rows = ctx.db.rows(
        'SELECT * FROM fuel_readings WHERE client = :client AND "window" = :window'
        " AND read_at BETWEEN :since AND :until ORDER BY read_at DESC, id DESC LIMIT :limit",
        {"client": client, "window": window, "since": since, "until": until, "limit": limit},
    )
    return [{name: row[name] for name in _FIELDS} for row in reversed(rows)]


def is_news(reading: Reading, earlier: Sequence[Reading]) -> bool:
    """Whether a reading adds to those before it.

    An idle terminal repeats the figure of its own last reply, and a forked log replays old figures under new dates.
    Fuel only falls within a window, so a measured figure counts only if it is the lowest yet. A typed reading
    raises that bar to its own level and no further, which is how the user corrects a gauge.
    """
    if reading["source"] not in MEASURED:
        return not earlier or any(reading.get(name, "") != earlier[-1][name] for name in _FIELDS)
    if reading["resets_at"] and reading["resets_at"] <= reading["read_at"]:
        return False
    relevant = [other for other in earlier if other["source"] not in MEASURED or same_window(reading, other)]
    measured = [other["left_percent"] for other in relevant if other["source"] in MEASURED]
    if not measured:
        return True
    left = reading["left_percent"]
    return left not in measured and left <= max(measured[-1], relevant[-1]["left_percent"] or 0)


def same_window(later: Reading, earlier: Reading) -> bool:
    if later["resets_at"] and earlier["resets_at"]:
        apart = datetime.fromisoformat(later["resets_at"]) - datetime.fromisoformat(earlier["resets_at"])
        return abs(apart) <= _SAME_RESET
    # Without reset times, a refill is the only sign that a new window has begun.
    refilled = (later["left_percent"] or 0) > (earlier["left_percent"] or 0)
    return later["read_at"] < ends_at(earlier) and not refilled


def ends_at(reading: Reading) -> str:
    """When a reading stops being true: at its reset, or at the latest one whole window after it was taken."""
    length = LENGTHS.get(reading["window"], LENGTHS["week"])
    return reading["resets_at"] or clock.stamp(datetime.fromisoformat(reading["read_at"]) + length)


def series(
    ctx: Context, client: str, window: str, reported: Iterable[Reading] = (), *, since: str = "", limit: int = -1
) -> tuple[list[Reading], list[Reading]]:
    """A window's stored readings together with those just reported, oldest first; and which of those are new."""
    # A client's clock may be a little ahead. A reading from further on would hide every true one until then.
    until = clock.stamp(ctx.clock() + _SAME_RESET)
    known = stored(ctx, client, window, since=since, until=until, limit=limit)
    new: list[Reading] = []
    for reading in sorted(reported, key=_time):
        if (reading["client"], reading["window"]) != (client, window) or not since <= _time(reading) <= until:
            continue
        earlier = [other for other in known if _time(other) <= _time(reading)]
        if is_news(reading, earlier[-_COMPARED:]):
            known.insert(len(earlier), reading)
            new.append(reading)
    return known, new


def gauges(ctx: Context, client: str, reported: Sequence[Reading] = (), *, save: bool = False) -> list[Gauge]:
    """A client's session and week. With `save`, what is new in `reported` is stored; nothing else takes the lock."""
    found, unsaved = [], []
    for window in WINDOWS:
        known, new = series(ctx, client, window, reported, limit=_COMPARED if reported else 1)
        found.append(gauge(client, window, known, ctx.clock()))
        unsaved += new
    if save:
        keep(ctx, unsaved)
    return found


def gauge(client: str, window: str, readings: Sequence[Reading], now: datetime) -> Gauge:
    """The last reading, unless its window has ended. What has been used since a reset is unknown, not nothing."""
    last = readings[-1] if readings and ends_at(readings[-1]) > clock.stamp(now) else {}
    left = last.get("left_percent")
    return {name: last.get(name) for name in _FIELDS} | {
        "client": client,
        "window": window,
        "note": last.get("note", ""),
        "estimate": last.get("source") == "log",
        "low": left is not None and left <= LOW.get(window, LOW["week"]),
    }


def clients(ctx: Context) -> list[str]:
    """The two clients that report their limits, and any other for which a reading was typed."""
    has_any = "SELECT 1 FROM fuel_readings WHERE client = :client LIMIT 1"
    return [*CLIENTS[:2], *(client for client in CLIENTS[2:] if ctx.db.value(has_any, {"client": client}))]


def tightest(found: Iterable[Gauge], client: str) -> Gauge | None:
    """The client's window with least left, which is the one that will stop it. None if neither is known."""
    known = [each for each in found if each["client"] == client and each["left_percent"] is not None]
    return min(known, key=lambda each: each["left_percent"], default=None)


def percent(left: float) -> str:
    """Rounded down, so that a gauge never shows more than there is."""
    return "<1%" if 0 < left < 1 else f"{int(left)}%"


def duration(minutes: float) -> str:
    hours, minutes = divmod(max(round(minutes), 0), 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h")] if days else [(hours, "h"), (minutes, "min")]
    return " ".join(f"{number} {unit}" for number, unit in parts if number) or "0 min"


def minutes_until(stored_time: str, now: datetime) -> float:
    return (datetime.fromisoformat(stored_time) - now).total_seconds() / 60


def describe(found: Gauge, now: datetime) -> str:
    """`session 35% left, resets in 2 h (status line, 3 min ago)`."""
    if found["left_percent"] is None:
        return f"{found['window']} unknown"
    reset = f", resets in {duration(minutes_until(found['resets_at'], now))}" if found["resets_at"] else ""
    return f"{found['window']} {percent(found['left_percent'])} left{reset} ({origin(found, now)})"


def origin(found: Gauge, now: datetime) -> str:
    return f"{_SOURCES[found['source']]}, {clock.ago(found['read_at'], now)}"


def _time(reading: Reading) -> str:
    return reading["read_at"]
