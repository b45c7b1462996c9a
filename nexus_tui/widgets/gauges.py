"""How a fuel gauge is put into words, bars and a burn-down."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from nexus_core import clock
from nexus_core.insight import fuel
from nexus_core.insight.fuel_readings import LENGTHS, Gauge, duration, minutes_until, percent
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_tui.widgets import cells
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.chart import Plot, Series, meter

_HOUR = timedelta(hours=1)


def rows(result: Result) -> list[Record]:
    lines = fuel.gauge_lines(result["items"], datetime.fromisoformat(result["at"]))
    return [
        gauge | {"name": f"{gauge['client']} {gauge['window']}", "label": line}
        for gauge, line in zip(result["items"], lines, strict=True)
    ]


def style(gauge: Gauge) -> str:
    return "$error" if gauge["low"] else "$warning" if gauge["forecast"]["outlook"] == "runs_out" else "$success"


def level(gauge: Gauge, width: int) -> Part:
    """The bar and its number. An unknown level has no bar, so that it cannot be taken for an empty tank."""
    if gauge["left_percent"] is None:
        return ("unknown", MUTED)
    number = "~" * gauge["estimate"] + percent(gauge["left_percent"])
    low = (" LOW" if gauge["low"] else "    ", "bold $error")
    return cells.line(meter(gauge["left_percent"], max(width - 10, 0), style(gauge)), (f"{number:>6}", "bold"), low)


def resets(gauge: Gauge, now: datetime) -> str:
    return duration(minutes_until(gauge["resets_at"], now)) if gauge["resets_at"] else "–"


def outlook(gauge: Gauge, now: datetime) -> Part:
    forecast = gauge["forecast"]
    if forecast["outlook"] == "runs_out":
        return (f"runs out in {duration(minutes_until(forecast['runs_out_at'], now))}", style(gauge))
    words = {"lasts": "lasts until the reset", "idle": "not being used", "empty": "used up"}
    return (words.get(forecast["outlook"], "–"), MUTED)


def burn_down(gauge: Gauge, readings: Sequence[Record], now: datetime) -> Plot:
    """The current window from its start to its reset, in hours from now. The forecast is dotted."""

    def hours(stored: str) -> float:
        return round(minutes_until(stored, now) / 60, 2)

    length, left = LENGTHS[gauge["window"]] / _HOUR, gauge["left_percent"]
    end = hours(gauge["resets_at"]) if gauge["resets_at"] else length / 2
    points = [(hours(each["read_at"]), each["left_percent"]) for each in reversed(readings)]
    points = [point for point in points if point[0] >= end - length] or [(end - length, left)]
    series = [Series([x for x, _ in points], [y for _, y in points], "$primary")]
    forecast, last = gauge["forecast"], points[-1][0]
    if forecast["outlook"] == "runs_out":
        series.insert(0, Series([last, hours(forecast["runs_out_at"])], [left, 0], style(gauge), "·"))
    elif forecast["outlook"] in ("lasts", "idle"):
        series.insert(0, Series([last, end], [left, max(left - forecast["burn_per_hour"] * end, 0)], style(gauge), "·"))
    steps, pattern = (5, "%H:%M") if gauge["window"] == "session" else (7, "%a")
    reset = datetime.fromisoformat(gauge["resets_at"]) if gauge["resets_at"] else now + end * _HOUR
    ticks = {
        end - back: clock.local(clock.stamp(reset - back * _HOUR), pattern)
        for back in (length * step / steps for step in range(steps, -1, -1))
    }
    return Plot(series, (end - length, end), ticks, {0: "0%", 50: "50%", 100: "100%"})
