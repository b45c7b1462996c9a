"""The line at the top of every screen, and the line of keys at the bottom."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from textual import events
from textual.content import Content
from textual.widget import Widget

from nexus_core.text import one_line
from nexus_tui.shell.actions import is_typed, shown
from nexus_tui.shell.navigation import Destination
from nexus_tui.widgets import cells
from nexus_tui.widgets.cells import MUTED

if TYPE_CHECKING:
    from nexus_tui.shell.frame import Frame

Item = tuple[Content, str]
"""Text, and the id of the action that a click on it runs."""


class Bar(Widget):
    app: "Frame"
    ALLOW_SELECT = False
    DEFAULT_CSS = "Bar { height: 1; background: $surface; }"
    _items: tuple[Item, ...] = ()

    def lay_out(self, left: list[Item], right: list[Item]) -> Content:
        """Items at both ends. Those on the left are dropped, last first, until the rest fit."""
        while left and _width(left + right) > self.size.width:
            left = left[:-1]
        self._items = (*left, (Content(" " * (self.size.width - _width(left + right))), ""), *right)
        return cells.fit(cells.line(*(text for text, _ in self._items)), self.size.width)

    def on_click(self, event: events.Click) -> None:
        edge = 0
        for text, id in self._items:
            if (edge := edge + text.cell_length) > event.x:
                self.app.trigger(id)
                return


def _width(items: list[Item]) -> int:
    return sum(text.cell_length for text, _ in items)


class TopBar(Bar):
    DEFAULT_CSS = "TopBar { dock: top; }"
    _shown: tuple[bool, bool, str] = (False, False, "")

    def show(self, *, stale: bool) -> None:
        state = (stale, not os.path.isdir(self.app.store.cwd), self.app.project_name)
        if self._shown != state:
            self._shown = state
            self.refresh()

    def render(self) -> Content:
        stale, gone, _ = self._shown
        flags = {"! stale": stale, "! folder gone": gone, "read-only": self.app.store.readonly, "demo": self.app.demo}
        flags["! not the hub"] = bool(self.app.store.hub)
        right: list[Item] = [(cells.line((f"{flag}  ", "$warning")), "") for flag, on in flags.items() if on]
        for tabs, name_width in self._layouts():
            project = cells.line((one_line(self.app.project_name, name_width), "bold"), (" ▾ ", MUTED))
            if _width(tabs + right) + project.cell_length < self.size.width:
                break
        return self.lay_out(tabs, [*right, (project, "app.project")])

    def _layouts(self) -> Iterator[tuple[list[Item], int]]:
        """Tabs and the room for the project's name, widest first. Bare keys are the last resort."""
        program: Item = (cells.line((" ◆ Nexus ", "bold $accent")), "app.commands")
        yield [program, *self._tabs(lambda place: f" {place.title} ")], 28
        yield [program, *self._tabs(partial(_short_name, 6))], 28
        for longest in (6, 5, 4):
            yield self._tabs(partial(_short_name, longest)), 15
        yield self._tabs(lambda _: " "), 28

    def _tabs(self, name: Callable[[Destination], str]) -> list[Item]:
        tabs: list[Item] = []
        for place in self.app.DESTINATIONS:
            id = f"screen.{place.name}"
            key = "".join(self.app.keymap.remapped.get(id, (place.key,))[:1])
            if place.name == self.app.current_mode:
                tabs.append((cells.line((f" {key or ':'} {place.title} ", "bold reverse $primary")), id))
            elif key:
                tabs.append((cells.line((f" {key}", "$primary"), (name(place), MUTED)), id))
        return tabs


def _short_name(longest: int, place: Destination) -> str:
    return place.title if len(place.title) <= longest else place.short or place.title


class KeyBar(Bar):
    """The footer: the keys that matter most where the focus is."""

    DEFAULT_CSS = "KeyBar { dock: bottom; }"
    MOST = 7

    def render(self) -> Content:
        focused = self.screen.focused
        left: list[Item] = []
        right: list[Item] = []
        said: set[str] = set()
        available = self.app.available(focused or self)
        for bound in available:
            if not bound.action.footer or (bound.action.writes and self.app.store.readonly):
                continue
            key = next((key for key in bound.keys if not is_typed(key, focused)), None)
            if key and bound.action.footer not in said and self.app.keymap.find(key, available) is bound:
                said.add(word := bound.action.footer)
                word = getattr(self.screen, "verb", word) if word == "save" else word
                text = cells.line((f" {shown(key)} ", cells.HEADING), (f"{word} ", MUTED))
                (right if bound.action.id.startswith("app.") else left).append((text, bound.action.id))
        if self.app.jobs and not self.screen.is_modal:
            right = [self._job_status(), *right[-1:]]
        return self.lay_out(left[: self.MOST], right)

    def _job_status(self) -> Item:
        *others, job = self.app.jobs
        status = (f" … {one_line(job.status, 28)}{f' +{len(others)}' * bool(others)}", "$accent")
        if all(each.cancelled for each in self.app.jobs):
            return cells.line(status, (" cancelling ", "$warning")), ""
        key = (f" {self.app.key_for('app.cancel')} ", cells.HEADING)
        return cells.line(status, key, ("cancel ", MUTED)), "app.cancel"
