"""How fast a window is being used, and whether it will last until its reset. Every result is an estimate.

All arithmetic is on UTC moments, so a change of daylight saving time adds or removes nothing.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from nexus_core import clock
from nexus_core.adapters.clients.limits import Reading
from nexus_core.insight.fuel_readings import LENGTHS, MEASURED, Gauge, duration, minutes_until, same_window

Forecast = dict[str, Any]
"""`outlook`, `burn_per_hour` in percentage points, and `runs_out_at` if that comes before the reset.

The outlook is `unknown`, `idle`, `lasts` (until the reset), `runs_out` or `empty`.
"""

_HOUR = timedelta(hours=1)
_SHORTEST = {"session": timedelta(minutes=5), "week": timedelta(hours=6)}
"""Less time than this says too little about the pace."""


def forecast(gauge: Gauge, readings: Sequence[Reading], now: datetime) -> Forecast:
    left = gauge["left_percent"]
    if left is None:
        return _result("unknown")
    # A client reports every change, so its silence means that nothing was used. A person's silence means nothing.
    known_at = now if gauge["source"] in MEASURED else _moment(gauge)
    rate = _burn_rate(gauge, this_window(readings), known_at)
    if left == 0:
        return _result("empty", rate)
    if rate is None:
        return _result("unknown")
    if rate <= 0:
        return _result("idle", 0.0)
    length = LENGTHS[gauge["window"]]
    ends = datetime.fromisoformat(gauge["resets_at"]) if gauge["resets_at"] else known_at + length
    if left / rate >= (ends - known_at) / _HOUR:
        return _result("lasts", rate)
    return _result("runs_out", rate, clock.stamp(max(known_at + left / rate * _HOUR, now)))


def this_window(readings: Sequence[Reading]) -> list[Reading]:
    """The readings since the last reset or refill. A pace measured across one would be meaningless."""
    found: list[Reading] = []
    for reading in reversed([each for each in readings if each["left_percent"] is not None]):
        if found and (not same_window(found[-1], reading) or reading["left_percent"] < found[-1]["left_percent"]):
            break
        found.append(reading)
    return found[::-1]


def describe(found: Forecast, now: datetime) -> str:
    match found["outlook"]:
        case "runs_out":
            ending = f"runs out in about {duration(minutes_until(found['runs_out_at'], now))}"
        case "lasts":
            ending = "lasts until the reset"
        case "idle":
            return "not being used"
        case _:
            return ""
    return f"estimate: at {found['burn_per_hour']:.3g}% an hour it {ending}"


def _burn_rate(gauge: Gauge, readings: Sequence[Reading], known_at: datetime) -> float | None:
    """A session goes by its last hour. A week goes by all of it so far, since its nights and days off count too."""
    if gauge["window"] == "week" and gauge["resets_at"]:
        start, had = datetime.fromisoformat(gauge["resets_at"]) - LENGTHS["week"], 100.0
    else:
        recent = known_at - (_HOUR if gauge["window"] == "session" else LENGTHS["week"])
        first = next((each for each in reversed(readings) if _moment(each) <= recent), readings[0])
        if len(readings) == 1 and _moment(first) > recent:
            return None
        start, had = _moment(first), first["left_percent"]
        if first["source"] in MEASURED and gauge["source"] in MEASURED:
            start = max(start, recent)
    if known_at - start < _SHORTEST[gauge["window"]]:
        return None
    return (had - gauge["left_percent"]) / ((known_at - start) / _HOUR)


def _result(outlook: str, rate: float | None = None, runs_out_at: str | None = None) -> Forecast:
    return {"outlook": outlook, "burn_per_hour": None if rate is None else round(rate, 2), "runs_out_at": runs_out_at}


def _moment(reading: Reading) -> datetime:
    return datetime.fromisoformat(reading["read_at"])
