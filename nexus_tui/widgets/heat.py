"""The last 24 hours as a strip of bars. Height carries the heat, so it reads without colour."""

import math
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from textual import events
from textual.content import Content
from textual.widget import Widget

from nexus_core import clock
from nexus_core.store.kinds import Record
from nexus_core.text import count
from nexus_tui.widgets import cells
from nexus_tui.widgets.cells import MUTED, Part

if TYPE_CHECKING:
    from nexus_tui.shell.frame import Frame

_BARS = " ▁▂▃▄▅▆▇█"


class HeatStrip(Widget, can_focus=True):
    app: "Frame"
    ALLOW_SELECT = False
    DEFAULT_CSS = "HeatStrip { height: 5; padding: 0 1; }"
    help = "Events in each of the last 24 hours. Select one with {log.earlier} and {log.later}, or a click."

    def __init__(self, choose: Callable[[Record | None], Awaitable[None]]) -> None:
        super().__init__(classes="panel")
        self._choose = choose
        self.hours: list[Record] = []
        self._chosen = ""

    def show(self, hours: list[Record], chosen: Record | None) -> None:
        self.hours, self._chosen = hours, chosen["since"] if chosen else ""
        total = count(sum(hour["count"] for hour in hours), "event")
        self.border_title = cells.line("Last 24 hours", (f" {total}", MUTED))
        self.refresh()

    def _edge(self, index: int) -> int:
        return index * self.size.width // max(len(self.hours), 1)

    def render(self) -> Content:
        peak = max((hour["count"] for hour in self.hours), default=0) or 1
        lines: list[list[Part]] = [[], [], []]
        for index, hour in enumerate(self.hours):
            room = self._edge(index + 1) - self._edge(index)
            width = max(self._edge(1) - 1, 1)
            # The square root keeps quiet hours visible beside a burst.
            level = math.ceil(16 * math.sqrt(hour["count"] / peak))
            chosen = hour["since"] == self._chosen
            style = "$warning" if chosen else "$accent" if level > 11 else "$primary" if level else "$border-blurred"
            lines[0].append(cells.fit((_BARS[max(level - 8, 0)] * width, style), room))
            lines[1].append(
                cells.fit(((_BARS[min(level, 8)] if level else "·") * (width if level else 1), style), room)
            )
            label = clock.local(hour["since"], "%H")
            label = label if chosen or self._edge(1) > 3 or int(label) % 2 == 0 else ""
            lines[2].append(cells.fit((label, "bold reverse $warning" if chosen else MUTED), room))
        return cells.stack(cells.line(*parts) for parts in lines)

    def on_click(self, event: events.Click) -> None:
        x = event.screen_x - self.content_region.x
        for index, hour in enumerate(self.hours):
            if self._edge(index) <= x < self._edge(index + 1):
                choice = None if hour["since"] == self._chosen else hour
                self.app.call_later(self.app.attempt, partial(self._choose, choice))
