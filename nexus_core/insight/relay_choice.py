"""Which installed client has the fuel to take over."""

import shutil

from nexus_core import clock
from nexus_core.adapters.clients import launch
from nexus_core.errors import Conflict, NotFound
from nexus_core.insight import fuel, fuel_readings, fuel_stops
from nexus_core.insight.fuel_readings import LENGTHS, Gauge
from nexus_core.runtime.context import Context

_UNKNOWN_FUEL = 50
"""Where a client without a reading ranks: behind one with half a tank or more, ahead of one with less."""


class _Tank:
    """One client's fuel. `was_last` says that it is the one to take over from."""

    def __init__(self, ctx: Context, client: str, *, was_last: bool) -> None:
        self.client, self._was_last, self._now = client, was_last, ctx.clock()
        self._gauges: list[Gauge] = fuel.fuel(ctx, client=client)["items"]
        self._tightest = fuel_readings.tightest(self._gauges, client)
        self.low = any(gauge["low"] for gauge in self._gauges)
        self.used_up = [gauge for gauge in self._gauges if gauge["left_percent"] == 0]
        self._hit_at = self._gauges[0]["limit_hit_at"]
        # A limit that stopped other work more than a session ago has most likely reset.
        self.limited = bool(self._hit_at) and (was_last or self._hit_at > clock.stamp(self._now - LENGTHS["session"]))

    def rank(self) -> tuple[bool, bool, float, bool, bool]:
        left = self._tightest["left_percent"] if self._tightest else _UNKNOWN_FUEL
        return not self.used_up, not self.limited, left, bool(self._tightest), not self._was_last

    def describe(self) -> str:
        level = fuel_readings.describe(self._tightest, self._now) if self._tightest else "its fuel is unknown"
        return f"{level}; it {fuel_stops.describe(self._hit_at, self._now)}" if self.limited else level


def fullest(ctx: Context, last: str) -> tuple[str, str]:
    """The client to start after `last`, and why."""
    tanks = _ranked(ctx, last)
    if not tanks:
        raise NotFound(f"None of {', '.join(launch.CLIENTS)} is on PATH.", "Install one, or name one with --print.")
    if tanks[0].used_up:
        raise _all_empty(ctx, tanks)
    return tanks[0].client, tanks[0].describe()


def spare(ctx: Context, last: str) -> str | None:
    """Another client that is not known to be short of fuel itself."""
    return next(
        (tank.client for tank in _ranked(ctx, last) if tank.client != last and not (tank.low or tank.limited)), None
    )


def outlook(ctx: Context, clients: list[str]) -> dict[str, str | None]:
    """These clients, fullest first, each with the time at which it is back if it is known to be empty."""
    tanks = sorted((_Tank(ctx, client, was_last=False) for client in clients), key=_Tank.rank, reverse=True)
    return {tank.client: max(map(fuel_readings.ends_at, tank.used_up), default=None) for tank in tanks}


def _ranked(ctx: Context, last: str) -> list[_Tank]:
    tanks = [_Tank(ctx, client, was_last=client == last) for client in launch.CLIENTS if shutil.which(client)]
    return sorted(tanks, key=_Tank.rank, reverse=True)


def _all_empty(ctx: Context, tanks: list[_Tank]) -> Conflict:
    """A client is back once the last of its empty windows has reset."""
    gauge = min((max(tank.used_up, key=fuel_readings.ends_at) for tank in tanks), key=fuel_readings.ends_at)
    wait = fuel_readings.duration(fuel_readings.minutes_until(fuel_readings.ends_at(gauge), ctx.clock()))
    when = f"in {wait}" if gauge["resets_at"] else f"within {wait}"
    return Conflict(
        f"Every installed client is out of fuel. The first to reset is {gauge['client']}, {when}.",
        "Wait for that, or name a client to start it anyway.",
    )
