"""The base of every screen: bars, filter, live refresh, and the actions that mean the same everywhere."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.containers import Container, Horizontal
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Input, Static

from nexus_core.store.kinds import KINDS, Record
from nexus_core.work import projects
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.widgets import cells
from nexus_tui.widgets.bars import KeyBar, TopBar
from nexus_tui.widgets.pane import Pane
from nexus_tui.widgets.rows import Rows

if TYPE_CHECKING:
    from nexus_tui.shell.frame import Frame

NARROW_BELOW = 100
SMALLEST = (60, 16)


class FilterInput(Input):
    """Type to filter this screen. Start with ! to keep what does not match."""

    @action("filter.keep", "enter down", "Keep the filter", footer="keep", palette=False)
    async def keep(self) -> None:
        assert isinstance(self.screen, Page)
        await self.screen.set_filter(self.value)


class Page(Screen[None]):
    """Override `body`, and `load` if there is more to fill than `Rows`. The docstring is the screen's help.

    The screen has the CSS class `-narrow` below 100 columns.
    """

    app: "Frame"
    ALLOW_IN_MAXIMIZED_VIEW = "TopBar, KeyBar, #filter"
    AUTO_FOCUS = ""
    FILTERS: ClassVar[bool] = True
    """Whether the screen's sources read `self.filter`."""
    REFRESH_SECONDS: ClassVar[float] = 20
    """Ages, leases and processes change without any write, so `load` also runs this often."""

    def __init__(self) -> None:
        super().__init__()
        self.filter = self._sought = ""
        self._loaded: tuple[Any, ...] = ()
        self._loaded_at = 0.0
        self._checking = asyncio.Lock()
        self._before_filter: Widget | None = None

    def body(self) -> ComposeResult:
        raise NotImplementedError

    async def load(self) -> None:
        """Read what the screen shows. It runs on opening, after any write, and when the filter or project changes."""
        lists = list(self.query(Rows))
        for rows in (rows for rows in lists if rows.slow):
            self.spawn(rows.reload, f"slow {id(rows)}")
        await asyncio.gather(*(rows.reload() for rows in lists if not rows.slow))

    def highlighted(self, rows: Rows) -> None:
        """The selection in `rows` changed, or it got the focus."""

    async def show_change(self, ref: str) -> None:
        """An undo or redo changed this record. A screen may move its cursor there."""

    async def turn_to(self, name: str) -> None:
        """The user came here by this other name of the screen, which may be that of one of its lists."""
        for panel in self.panels:
            if isinstance(panel, Rows) and panel.title.lower() == name:
                self.minimize()
                self.set_focus(panel)

    def resized(self) -> None:
        """The window changed size; see `narrow`."""

    def filtered(self) -> list[Rows]:
        """The lists that the filter applies to, for its count of matches."""
        return list(self.query(Rows))

    def compose(self) -> ComposeResult:
        yield TopBar()
        with Container(id="body"):
            yield from self.body()
        with Horizontal(id="filter"):
            yield Static("/", id="slash")
            yield FilterInput(placeholder="filter; ! inverts", compact=True, select_on_focus=False)
            yield Static(id="matches")
        yield KeyBar()
        yield Static(f"This window is too small.\nNexus needs {SMALLEST[0]}×{SMALLEST[1]}.", id="tiny")

    @property
    def project(self) -> str | None:
        return self.app.project

    @property
    def one_project(self) -> str | None:
        """The project to write to, even while all of them are on show."""
        return None if self.project == projects.ALL else self.project

    @property
    def narrow(self) -> bool:
        return self.app.size.width < NARROW_BELOW

    @property
    def panels(self) -> list[Widget]:
        return [widget for widget in self.focus_chain if widget.has_class("panel")]

    def on_mount(self) -> None:
        self._fit()
        self.set_focus(next(iter(self.panels), None))
        for panel in self.query(".panel") if self.app.keymap.remapped else ():
            for clash in self.app.keymap.clashes(self.app.available(panel)):
                self.app.warn_once(f"config.toml: {clash}")

    def on_screen_resume(self) -> None:
        self.app.show_jobs()
        self.spawn(self.keep_current)

    def on_resize(self) -> None:
        self._fit()

    def _fit(self) -> None:
        width, height = self.app.size
        self.update_classes({"-narrow": self.narrow, "-tiny": width < SMALLEST[0] or height < SMALLEST[1]})
        self.resized()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        self.query_one(KeyBar).refresh()
        if isinstance(event.widget, Rows):
            self.highlighted(event.widget)

    def on_rows_highlighted(self, event: Rows.Highlighted) -> None:
        self.highlighted(event.rows)

    def spawn(self, work: Callable[[], Any], group: str = "") -> None:
        """Run in the background; a failure becomes a message. A later job of the same group cancels this one."""

        async def job() -> None:
            await self.app.attempt(work)

        self.run_worker(job, group=group or "default", exclusive=bool(group))  # type: ignore[arg-type]

    async def keep_current(self) -> None:
        """Opening the screen and watching the store both call this, and one load is enough for the two."""
        async with self._checking:
            try:
                changed = await self._state() != self._loaded
            except Exception:  # noqa: BLE001
                changed = True
            if changed or time.monotonic() - self._loaded_at > self.REFRESH_SECONDS:
                await self.reload()

    async def _state(self) -> tuple[Any, ...]:
        return await self.app.store.revision(), self.project

    async def reload(self) -> None:
        problem = ""
        try:
            if self._loaded[1:] != (self.project,):
                for rows in self.query(Rows):
                    rows.unmark()
            if self._sought != self.filter:
                self._sought = self.filter
                for panel in (panel for panel in self.query(".panel") if isinstance(panel, Rows | Pane)):
                    panel.sought = self.filter
                    panel.refresh()
            self._loaded, self._loaded_at = await self._state(), time.monotonic()
            await self.load()
        except Exception as error:  # noqa: BLE001
            problem = str(self.app.explain(error))
            self.app.warn_once(problem)
        for bar in self.query(TopBar):
            bar.show(stale=bool(problem))
        for label in self.query("#matches").results(Static) if self.filter else ():
            label.update(cells.line("{:,} of {:,}".format(*self.matches())))

    def matches(self) -> tuple[int, int]:
        """How many rows the filter finds, and among how many."""
        lists = self.filtered()
        return sum(rows.total for rows in lists), sum(rows.unfiltered for rows in lists)

    async def on_input_changed(self, event: Input.Changed) -> None:
        if isinstance(event.input, FilterInput) and event.input.value != self.filter:
            self.filter = event.input.value
            self.spawn(self.reload, "filter")

    async def set_filter(self, text: str) -> None:
        field = self.query_one(FilterInput)
        self.filter = field.value = text if self.FILTERS else ""
        if self.focused is field:
            self.set_focus(self._before_filter or next(iter(self.panels), None))
        self.set_class(bool(self.filter), "-filtering")
        await self.reload()

    def selected(self) -> Record:
        """The row under the cursor of the focused list."""
        if isinstance(self.focused, Rows) and self.focused.selected:
            return self.focused.selected
        raise Unavailable("Nothing is selected.", "Move to a row first.")

    @action("record.open", "enter", "Open the selected record", footer="open")
    async def open(self) -> None:
        from nexus_tui.widgets.record import open_record

        await open_record(self.app, self.selected()["ref"])

    @action("record.copy", "y", "Copy the selected record")
    def copy(self) -> None:
        from nexus_core.runtime import render

        record = self.selected()
        self.app.copy_to_clipboard(render.line(record, 2_000))
        self.app.notify(f"Copied {record['ref']}")

    @action("record.edit-outside", "E", "Open it in your editor")
    async def edit_outside(self) -> None:
        """A task, decision or memory is edited. Anything else opens as a copy to read."""
        from nexus_tui.widgets import outside

        pane = self.focused if isinstance(self.focused, Pane) else None
        ref = pane.subject if pane else self.selected().get("ref")
        if outside.can_edit(self.app, ref):
            await outside.edit(self.app, str(ref))
        else:
            outside.view(self.app, str(pane.text.content) if pane else await self._as_text(self.selected()))

    async def _as_text(self, row: Record) -> str:
        from nexus_tui.widgets import record

        if row.get("kind") not in KINDS:
            return row.get("label") or row["message"]
        return record.describe(
            await self.app.store.run(partial(record.read, ref=row["ref"])), self.app.store.clock()
        ).plain

    @action("view.filter", "/", "Filter this screen", footer="filter")
    def start_filter(self) -> None:
        if not self.FILTERS:
            raise Unavailable("This screen has nothing to filter.", f"{self.app.key_for('app.search')} searches.")
        self._before_filter = self.focused
        self.add_class("-filtering")
        self.set_focus(self.query_one(FilterInput))

    @action("view.maximise", "+ f10", "Maximise or restore the panel")
    def maximise(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.focused and self.focused.has_class("panel"):
            self.maximize(self.focused, container=False)

    @action("view.next-panel", "tab", "Next panel", palette=False)
    def next_panel(self) -> None:
        self.focus_next()

    @action("view.previous-panel", "shift+tab", "Previous panel", palette=False)
    def previous_panel(self) -> None:
        self.focus_previous()

    @action("view.back", "escape", "Back out one level", palette=False)
    async def back(self) -> None:
        marked = [rows for rows in self.query(Rows) if rows.marks]
        if isinstance(self.focused, FilterInput) or (self.filter and not marked and not self.maximized):
            await self.set_filter("")
        elif marked:
            for rows in marked:
                rows.unmark()
        elif self.maximized:
            self.minimize()
        else:
            await self.back_out()

    async def back_out(self) -> None:
        """Escape was pressed with no filter, mark or maximised panel left to clear."""
        self.app.clear_notifications()
