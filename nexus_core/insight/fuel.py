"""Fuel: how much of each client's usage limits is left, and how long it will last."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from nexus_core import clock
from nexus_core.adapters.clients import limits
from nexus_core.insight import fuel_forecast, fuel_readings, fuel_stops
from nexus_core.insight.fuel_readings import CLIENTS, LENGTHS, WINDOWS, Gauge
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.runtime.render import remainder
from nexus_core.store.fields import Choice, Number
from nexus_core.store.records import check_window
from nexus_core.text import count, one_line

_HOW_TO_FILL = {
    "claude": "Its status line reports limits on Pro and Max plans, after `nexus setup claude`.",
    "codex": "Its logs hold limits after its next reply on a ChatGPT plan.",
}


def gauge_lines(items: Sequence[Gauge], now: datetime) -> list[str]:
    lines = []
    for item in items:
        sonnet = item.get("sonnet_left_percent")
        remarks = [
            fuel_readings.describe(item, now) + (" LOW" if item["low"] else ""),
            limit_remark(item, now),
            fuel_forecast.describe(item["forecast"], now),
            "" if sonnet is None else f"Sonnet {fuel_readings.percent(sonnet)} left",
            one_line(item["note"], 120),
        ]
        lines.append(f"{item['client']} {'; '.join(filter(None, remarks))}")
    return lines


def limit_remark(gauge: Gauge, now: datetime) -> str:
    """A stop does not say which window ran out, so it is told once, beside the client's first gauge."""
    told = gauge["limit_hit_at"] and gauge["window"] == WINDOWS[0]
    return fuel_stops.describe(gauge["limit_hit_at"], now) if told else ""


def hints(result: Result) -> list[str]:
    """How to fill the gauges that are empty, and what could not be read."""
    clients = dict.fromkeys(item["client"] for item in result["items"])
    unknown = [client for client in clients if not fuel_readings.tightest(result["items"], client)]
    lines = [f"{client}: {_HOW_TO_FILL[client]}" for client in unknown if client in _HOW_TO_FILL]
    if unknown:
        lines.append("To type a reading in: `nexus usage SESSION WEEK`, or nexus_log_usage.")
    if result["skipped"]:
        lines.append(f"Skipped {count(result['skipped'], 'unreadable log line')}.")
    return lines


def _fuel_text(result: Result) -> str:
    return "\n".join([*gauge_lines(result["items"], datetime.fromisoformat(result["at"])), *hints(result)])


@operation("nexus_fuel", "read", toolset="insight", text=_fuel_text, atomic=False)
def fuel(ctx: Context, *, client: str | None = None) -> Result:
    """Show what is left of each client's usage limits, and when they run out or reset."""
    now = ctx.clock()
    if ctx.visitor:
        return ctx.visitor.ask("fuel", client, default=_unknown(ctx, client))
    clients = _chosen(ctx, client)
    reported, skipped = _from_logs(clients)
    items, unsaved = [], []
    for name in clients:
        stop = {"limit_hit_at": fuel_stops.limit_hit_at(ctx, name)}
        for window in WINDOWS:
            since = clock.stamp(now - 2 * LENGTHS[window])
            readings, new = fuel_readings.series(ctx, name, window, reported, since=since)
            gauge = fuel_readings.gauge(name, window, readings, now)
            forecast = fuel_forecast.forecast(gauge, readings, now)
            items.append(gauge | {"forecast": forecast} | stop | _account(ctx, gauge))
            unsaved += new
    # Only the end of a log is read, so what it shows now is kept for the history.
    fuel_readings.keep(ctx, unsaved)
    return {"items": items, "total": len(items), "at": clock.stamp(now), "skipped": skipped}


def _history_text(result: Result) -> str:
    lines = [
        f"{clock.local(item['read_at'])} {item['client']} {item['window']} {item['left_percent']:g}% ({item['source']})"
        for item in result["items"]
    ]
    return "\n".join(lines + remainder(result)) or "No readings in that time."


@operation("nexus_fuel_history", "read", toolset="insight", text=_history_text, atomic=False)
def fuel_history(
    ctx: Context,
    *,
    client: str | None = None,
    window: str | None = None,
    hours: float = 168,
    limit: int = 500,
    offset: int = 0,
) -> Result:
    """List past fuel readings, newest first: the points of a burn-down chart.

    Args:
        window: session or week. Default: both.
        hours: How far back to look.
    """
    check_window(limit, offset)
    Number(0, 100_000, whole=False).clean("hours", hours)
    since = clock.stamp(ctx.clock() - timedelta(hours=hours))
    clients = _chosen(ctx, client)
    reported, _ = _from_logs(clients)
    items = [
        {"note": ""} | reading
        for name in clients
        for each in ([Choice(*WINDOWS).clean("window", window)] if window else WINDOWS)
        for reading in reversed(fuel_readings.series(ctx, name, each, reported, since=since)[0])
        if reading["left_percent"] is not None
    ]
    items.sort(key=lambda reading: reading["read_at"], reverse=True)
    return {"items": items[offset : offset + limit], "total": len(items)}


def _unknown(ctx: Context, client: str | None) -> Result:
    """The fuel of a hub's visitor that cannot be asked. The hub's own says nothing about it."""
    now = ctx.clock()
    gauges = [fuel_readings.gauge(name, window, [], now) for name in _chosen(ctx, client) for window in WINDOWS]
    items = [gauge | {"forecast": fuel_forecast.forecast(gauge, [], now), "limit_hit_at": None} for gauge in gauges]
    return {"items": items, "total": len(items)}


def of_caller(ctx: Context, client: str | None = None) -> list[Gauge]:
    """The gauges that bound the work: those of the named client, the calling agent's, or the one read most lately."""
    caller = ctx.actor.partition(":")[0]
    items = fuel(ctx, client=client or (caller if caller in CLIENTS else None))["items"]
    latest = max(items, key=lambda item: item["read_at"] or "")
    return [item for item in items if item["client"] == latest["client"]]


def runway(gauges: Sequence[Gauge], now: datetime) -> Result:
    """`minutes` until the first window runs dry, or None if none is expected to; and in words, `basis`."""
    client = gauges[0]["client"]
    ends: list[tuple[float, str]] = []
    for gauge in gauges:
        outlook, left = gauge["forecast"]["outlook"], gauge["left_percent"]
        if outlook == "empty":
            ends.append((0, f"its {gauge['window']} is used up"))
        elif outlook == "runs_out":
            ends.append((fuel_readings.minutes_until(gauge["forecast"]["runs_out_at"], now), "at the current pace"))
        elif outlook != "lasts" and left is not None:
            # With no pace to go by, a full window is taken to last exactly its own length.
            minutes = LENGTHS[gauge["window"]].total_seconds() / 60 * left / 100
            if not gauge["resets_at"] or minutes < fuel_readings.minutes_until(gauge["resets_at"], now):
                ends.append((minutes, "assuming an even pace"))
    if ends:
        minutes, reason = min(ends)
        basis = f"{client} has about {fuel_readings.duration(minutes)} of fuel (estimate, {reason})"
        return {"client": client, "minutes": round(minutes), "basis": basis}
    known = fuel_readings.tightest(gauges, client)
    basis = f"{client}'s fuel should last until it resets (estimate)" if known else "fuel is unknown"
    return {"client": client, "minutes": None, "basis": basis}


def _chosen(ctx: Context, client: str | None) -> list[str]:
    if client:
        return [Choice(*CLIENTS).clean("client", client)]
    gauged = fuel_readings.clients(ctx)
    return [name for name in CLIENTS if name in gauged or fuel_stops.limit_hit_at(ctx, name)]


def _from_logs(clients: Sequence[str]) -> tuple[list[limits.Reading], int]:
    logs = [limits.from_codex_log(path) for path in limits.codex_logs(days=60, files=8)] if "codex" in clients else []
    return [reading for readings, _ in logs for reading in readings], sum(skipped for _, skipped in logs)


def _account(ctx: Context, gauge: Gauge) -> Result:
    rows = ctx.db.rows("SELECT plan, extra_usage FROM fuel_accounts WHERE client = :client", gauge)
    plan, extra = rows[0] if rows else (None, None)
    facts = {"plan": plan, "extra_usage": None if extra is None else bool(extra)}
    if gauge["window"] == "week":
        readings = fuel_readings.stored(ctx, gauge["client"], "sonnet_week", limit=1)
        sonnet = fuel_readings.gauge(gauge["client"], "sonnet_week", readings, ctx.clock())
        facts["sonnet_left_percent"] = sonnet["left_percent"]
    return facts
