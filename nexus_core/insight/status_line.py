"""What Claude Code's status line records and shows: its fuel, and the task in hand."""

from datetime import datetime
from typing import Any

from nexus_core import clock
from nexus_core.adapters.clients import limits
from nexus_core.insight import fuel_readings
from nexus_core.insight.fuel_readings import MEASURED, WINDOWS, Gauge
from nexus_core.runtime.context import Context
from nexus_core.store.kinds import TASK, Record
from nexus_core.text import one_line

_RED, _YELLOW, _GREEN, _DIM = "31", "33", "32", "2"
_AGED_MINUTES = 30


def read(ctx: Context, payload: dict[str, Any]) -> tuple[list[Gauge], Record | None]:
    """Store the payload's limits if they are new, and return the gauges and the task to show."""
    reported = limits.from_status_line(payload, clock.stamp(ctx.clock()))
    # A reading lost to a power cut is reported again, so it need not wait for the disk. The store stays intact.
    ctx.db.rows("PRAGMA synchronous=NORMAL")
    return fuel_readings.gauges(ctx, "claude", reported, save=True), None if ctx.hub else _current_task(ctx)


def reported_gauges(ctx: Context, payload: dict[str, Any]) -> list[Gauge]:
    """The gauges from the payload alone, without opening the store."""
    reported = limits.from_status_line(payload, clock.stamp(ctx.clock()))
    return [
        fuel_readings.gauge("claude", window, [each for each in reported if each["window"] == window], ctx.clock())
        for window in WINDOWS
    ]


def render(gauges: list[Gauge], task: Record | None, now: datetime, *, width: int, colour: bool) -> str:
    """`session 62% left (resets in 2 h) · week 38% left · task:4 Retry invoices`."""
    parts = [_gauge(gauge, now) for gauge in gauges if gauge["left_percent"] is not None] or [("fuel unknown", _DIM)]
    if task:
        room = width - sum(len(text) + 3 for text, _ in parts)
        parts.append((one_line(f"{task['ref']} {task['title']}", max(room, 20)), ""))
    return " · ".join(f"\x1b[{code}m{text}\x1b[0m" if colour and code else text for text, code in parts)


def _gauge(gauge: Gauge, now: datetime) -> tuple[str, str]:
    remarks = []
    if gauge["resets_at"] and (gauge["window"] == "session" or gauge["low"]):
        remarks.append(f"resets in {fuel_readings.duration(fuel_readings.minutes_until(gauge['resets_at'], now))}")
    if gauge["source"] not in MEASURED:
        remarks.append(fuel_readings.origin(gauge, now))
    elif gauge["window"] == "session" and fuel_readings.minutes_until(gauge["read_at"], now) < -_AGED_MINUTES:
        remarks.append(f"read {clock.ago(gauge['read_at'], now)}")
    text = f"{gauge['window']} {fuel_readings.percent(gauge['left_percent'])} left"
    code = _RED if gauge["low"] else _YELLOW if gauge["left_percent"] <= 40 else _GREEN
    return (f"{text} ({', '.join(remarks)})" if remarks else text), code


def _current_task(ctx: Context) -> Record | None:
    """The session's own claim; or else a task in progress in its project that no other agent holds."""
    if own := ctx.records.first(TASK, "r.claimed_by = :me AND r.claimed_by != ''", {"me": ctx.records.actor}):
        return own
    from nexus_core.work import projects

    where, params = projects.scope(ctx, None)
    free = "r.status = 'in_progress' AND (coalesce(r.lease_until, '') <= :now OR r.claimed_by NOT LIKE '%:%')"
    return ctx.records.first(TASK, f"{where} AND {free}", params, order="r.priority DESC, r.position")
