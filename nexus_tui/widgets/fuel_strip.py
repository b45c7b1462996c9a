"""How much fuel is left, in one line. A click opens the Fuel screen."""

import time
from datetime import datetime
from itertools import groupby

from textual.content import Content

from nexus_core.insight import fuel_readings
from nexus_core.insight.fuel_readings import Gauge, duration, minutes_until
from nexus_core.runtime.context import Context
from nexus_tui.widgets import cells
from nexus_tui.widgets.bars import Bar
from nexus_tui.widgets.cells import MUTED, Part

_LOGS_EVERY = 60


class FuelStrip(Bar):
    DEFAULT_CSS = "FuelStrip { background: $background; }"

    def __init__(self) -> None:
        super().__init__()
        self._gauges: list[Gauge] = []
        self._instead: Part = ("… Loading", f"italic {MUTED}")
        self._stored: object = None
        self._read_at = 0.0
        self._shown = ""

    async def reload(self) -> None:
        """The clients' logs are read when a stored reading has changed, and otherwise once a minute."""
        try:
            stored = await self.app.store.run(_stored)
            if stored != self._stored or time.monotonic() - self._read_at > _LOGS_EVERY:
                self._gauges = await self.app.store.slow(_current)
                self._stored, self._read_at = stored, time.monotonic()
        except Exception as error:  # noqa: BLE001
            self._gauges, self._stored = [], None
            self._instead = (f"✗ {self.app.explain(error).message}", "$error")
        if (words := self._line().plain) != self._shown:
            self._shown = words
            self.refresh()

    def render(self) -> Content:
        return self.lay_out([(cells.fit(self._line(), self.size.width), "screen.fuel")], [])

    def _line(self) -> Content:
        """The fullest wording that fits."""
        now = self.app.store.clock()
        clients = [list(gauges) for _, gauges in groupby(self._gauges, lambda gauge: gauge["client"])]
        for detail in (3, 2, 1, 0):
            words = cells.joined((_client(gauges, now, detail) for gauges in clients), (" │ ", MUTED))
            line = cells.line((" Fuel left  ", MUTED), words if clients else self._instead)
            if line.cell_length < self.size.width:
                break
        return line


def _stored(ctx: Context) -> list[list[Gauge]]:
    return [fuel_readings.gauges(ctx, client) for client in fuel_readings.clients(ctx)]


def _current(ctx: Context) -> list[Gauge]:
    from nexus_core.insight.fuel import fuel

    return fuel(ctx)["items"]


def _client(gauges: list[Gauge], now: datetime, detail: int) -> Content:
    """With `detail` 0, only the window with least left; 1 has both, 2 adds bars, and 3 says when the fuel ends."""
    name = (gauges[0]["client"], "bold")
    if not (tightest := fuel_readings.tightest(gauges, name[0])):
        return cells.line(name, (" unknown", MUTED))
    parts: list[Part] = [name, *(_window(gauge, bar=detail > 1) for gauge in (gauges if detail else [tightest]))]
    ends = [gauge["forecast"]["runs_out_at"] for gauge in gauges if gauge["forecast"]["outlook"] == "runs_out"]
    if detail > 2 and ends:
        parts.append((f"out in ~{duration(minutes_until(min(ends), now))}", "$warning"))
    elif detail > 2 and tightest["low"] and tightest["resets_at"]:
        parts.append((f"resets in {duration(minutes_until(tightest['resets_at'], now))}", MUTED))
    return cells.joined(parts, " ")


def _window(gauge: Gauge, *, bar: bool) -> Content:
    if (left := gauge["left_percent"]) is None:
        return cells.line((f"{gauge['window']} unknown", MUTED))
    style = "$error" if gauge["low"] else "$warning" if gauge["forecast"]["outlook"] == "runs_out" else "$success"
    full = round(left / 20)
    meter = cells.line(("■" * full, style), ("·" * (5 - full), MUTED)) if bar else ""
    number = "~" * gauge["estimate"] + fuel_readings.percent(left) + " LOW" * gauge["low"]
    return cells.joined([(gauge["window"], MUTED), meter, (number, f"bold {style}")], " ")
