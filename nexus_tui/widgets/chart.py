"""Charts by plotext, in the theme's colours; and bars that fit in a line of text."""

import asyncio
import math
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from importlib import import_module
from typing import Any, NamedTuple

from rich.style import Style
from rich.text import Text
from textual.content import Content, Span
from textual.widget import Widget

from nexus_tui.widgets import cells
from nexus_tui.widgets.cells import MUTED


class Series(NamedTuple):
    x: Sequence[float]
    y: Sequence[float]
    style: str
    marker: str = "hd"
    """A plotext marker, or `bar`. Series differ in it, so that they can be told apart without colour."""


class Plot(NamedTuple):
    series: Sequence[Series]
    x_range: tuple[float, float]
    x_ticks: Mapping[float, str]
    y_ticks: Mapping[float, str]
    """The highest is the top of the chart."""


class Chart(Widget, can_focus=True):
    ALLOW_MAXIMIZE = True
    ALLOW_SELECT = False
    DEFAULT_CSS = "Chart { height: 1fr; padding: 0 1; color: $text-muted; }"

    def __init__(self, title: str, *, help: str, id: str) -> None:
        super().__init__(id=id, classes="panel")
        self.border_title, self.help = cells.line(title), help
        self._plot: Plot | None = None
        self._message = cells.line(("… Loading", f"italic {MUTED}"))

    async def show(self, plot: Plot) -> None:
        # Loading the library takes long enough to be felt between two keys.
        await asyncio.to_thread(import_module, "plotext")
        if plot != self._plot:
            self._plot = plot
            self.refresh()

    def say(self, text: str, style: str = MUTED) -> None:
        """Words in place of the chart."""
        self._plot, self._message = None, cells.line((text, style))
        self.refresh()

    def fail(self, problem: Exception) -> None:
        self.say(f"✗ Could not load. {problem}", "$error")

    def render(self) -> Content:
        width, height = self.size
        if self._plot is None:
            return self._message
        if width <= 12 or height <= 1:
            return cells.line(("No room to draw. Maximise this panel.", MUTED))
        return _draw(self._plot, width, height)


def _draw(plot: Plot, width: int, height: int) -> Content:
    import plotext  # type: ignore[import-untyped]

    figure: Any = plotext.figure
    plotext.terminal.limit(False, False)
    figure.clear()
    figure.theme("colorless")
    figure.plot_size(width, height)
    figure.axes(False)
    for number, series in enumerate(plot.series):
        # Each series is drawn in a numbered colour, which then stands for its theme token.
        marker = plotext.marker("█" if series.marker == "bar" else series.marker, plotext.pixel(number + 1))
        points = list(series.x), list(series.y)
        if series.marker == "bar":
            figure.draw(figure.bar(*points, marker=marker, width=0.5))
        else:
            figure.draw(figure.signal(*points, marker=marker).lines())
    room = max(1, (width - 6) // (max(map(len, plot.x_ticks.values())) + 3))
    across = list(plot.x_ticks)[:: -math.ceil(len(plot.x_ticks) / room)][::-1]
    up = list(plot.y_ticks) if height > 2 * len(plot.y_ticks) else [min(plot.y_ticks), max(plot.y_ticks)]
    figure.ruler("x").lim(*plot.x_range)
    figure.ruler("x").ticks(across, [plot.x_ticks[x] for x in across])
    figure.ruler("y").lim(0, max(up))
    figure.ruler("y").ticks(up, [f"{plot.y_ticks[y]} " for y in up])
    text = Text.from_ansi(figure.build().string().rstrip("\n"))
    spans = [
        Span(span.start, span.end, plot.series[span.style.color.number - 1].style)
        for span in text.spans
        if isinstance(span.style, Style) and span.style.color and span.style.color.number
    ]
    return Content(text.plain, spans)


def daily_bars(days: Mapping[date, float], label: Callable[[float], str], style: str) -> Plot:
    """One bar for each day, on a scale that ends at a round number. A tick whose label is empty is left out."""
    most = max(*days.values(), 0.01)
    unit = 10 ** math.floor(math.log10(most))
    top = next(round(step * unit, 6) for step in (1, 1.2, 1.6, 2, 3, 4, 6, 8, 10) if round(step * unit, 6) >= most)
    places = {day.toordinal() - min(days).toordinal(): day for day in days}
    bars = Series(list(places), list(days.values()), style, "bar")
    names = {float(place): f"{day:%a}" if len(days) <= 8 else f"{day:%b %d}" for place, day in places.items()}
    return Plot([bars], (-0.5, len(days) - 0.5), names, {y: label(y) for y in (0, top / 2, top) if label(y)})


def meter(percent: float, width: int, style: str) -> Content:
    """Anything above nothing fills at least one cell."""
    filled = min(width, max(round(width * percent / 100), percent > 0))
    return cells.line(("■" * filled, style), ("·" * (width - filled), MUTED))
