"""A screen that shows one of several lists at a time, under a line of tabs."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from textual import events
from textual.containers import Vertical
from textual.content import Content
from textual.widget import Widget

from nexus_core.errors import NotFound
from nexus_core.knowledge import browsing
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_tui.shell.actions import action
from nexus_tui.shell.page import Page
from nexus_tui.widgets import cells
from nexus_tui.widgets.bars import Bar
from nexus_tui.widgets.cells import MUTED
from nexus_tui.widgets.rows import Draw, MarkableRows, Rows, Source, listed

if TYPE_CHECKING:
    from nexus_tui.shell.frame import Frame

MOST = 1_000
"""How many rows of an analysis are listed."""


class View(MarkableRows):
    """One tab's list.

    Args:
        urgent: Its rows wait for a person, so its tab stands out while it has any.
    """

    def __init__(self, tab: str, source: Source, draw: Draw, *, urgent: bool = False, **options: Any) -> None:
        super().__init__(tab, source, draw, **options)
        self.tab, self.urgent = tab, urgent
        self.count: int | None = None
        self.version: object = None
        self.filtered_by = ""

    async def fill(self, filter: str) -> None:
        """Read the rows again. A new filter starts from the top."""
        if filter != self.filtered_by:
            self.cursor, self.follows = 0, True
        await self.reload()
        self.filtered_by, self.follows = filter, False

    async def survey(self, version: object) -> None:
        """Bring the tab's count up to date."""
        if version != self.version:
            page = await self.app.store.slow(lambda ctx: self.source(ctx, 0, 0))
            self.count, self.version = page.get("unfiltered", page["total"]), version

    def settled(self, records: Sequence[Record]) -> None:
        """These rows were dealt with."""
        self.unmark()


class Analysis(View):
    """A list that is costly to work out. That is done in the background, and only when its records have changed.

    Args:
        gather: Gives at most `MOST` items, each with a `label` for the filter to read, and their `total`.
        volatile: It also changes without any write, as what is stale does.
        lazy: It is worked out only while it is on show, so its tab has no count.
    """

    def __init__(
        self,
        tab: str,
        gather: Callable[[Context], Result],
        draw: Draw,
        *,
        volatile: bool = False,
        lazy: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(tab, self._read, draw, **options)
        self._gather, self._volatile, self._lazy = gather, volatile, lazy
        self._found: list[Record] | Exception | None = None
        self._wanted = ""

    def _read(self, _: Context, limit: int, offset: int) -> Result:
        if isinstance(self._found, Exception):
            raise self._found
        return listed(self._found or [], limit, offset, self._wanted)

    async def fill(self, filter: str) -> None:
        self._wanted = filter
        if self._found is not None:
            await super().fill(filter)

    async def survey(self, version: object) -> None:
        if (version == self.version and not self._volatile) or (self._lazy and not self.display):
            return
        try:
            page = await self.app.store.slow(self._gather)
        except Exception as error:  # noqa: BLE001
            self._found, self.count, self.version = self.app.explain(error), None, None
        else:
            self._found, self.count, self.version = page["items"], None if self._lazy else page["total"], version
            self.title = self.tab + " · first" * (page["total"] > len(page["items"]))
        if self.display:
            await self.fill(self._wanted)

    def settled(self, records: Sequence[Record]) -> None:
        """They leave at once, so that the next key acts on the next row while the list is still being worked out."""
        if isinstance(self._found, list):
            gone = {record[self.key] for record in records}
            self._found, self.version = [item for item in self._found if item[self.key] not in gone], None
        super().settled(records)


class Sheet(Vertical):
    """A tab of several panels."""

    app: "Frame"

    def __init__(self, tab: str, *children: Widget, urgent: bool = False) -> None:
        super().__init__(*children)
        self.tab, self.urgent = tab, urgent
        self.count: int | None = None

    async def load(self) -> None:
        """Read what it shows."""

    def highlighted(self, rows: Rows) -> None:
        """The selection in one of its lists changed."""


class Tab(Protocol):
    tab: str
    urgent: bool
    count: int | None


class Tabbed(Protocol):
    @property
    def views(self) -> Sequence[Tab]: ...

    @property
    def view(self) -> Tab: ...

    async def show(self, view: Any) -> None: ...


class Tabs(Bar):
    DEFAULT_CSS = "Tabs { background: $background; }"

    def __init__(self, page: Tabbed) -> None:
        super().__init__()
        self._page = page
        self._shown: list[Tab] = []

    def render(self) -> Content:
        views, current = self._page.views, self._page.view
        # A narrow window loses the counts that call for nothing, and then the tabs furthest from the current one.
        for counted in (True, False):
            tabs = {view: self._tab(view, counted=counted or view.urgent) for view in views}
            if (spare := self.size.width - sum(text.cell_length for text in tabs.values())) >= 0:
                break
        while spare < 0 and len(tabs) > 1:
            spare += tabs.pop(max(tabs, key=lambda view: abs(views.index(view) - views.index(current)))).cell_length
        self._shown = list(tabs)
        return self.lay_out([(text, "") for text in tabs.values()], [])

    def _tab(self, view: Tab, *, counted: bool) -> Content:
        number = f" {view.count:,}" if counted and view.count else ""
        count = (number, "bold $warning" if view.urgent else MUTED)
        if view is self._page.view:
            return cells.line(("▸", cells.HEADING), (view.tab, f"underline {cells.HEADING}"), count, " ")
        return cells.line(" ", (view.tab, MUTED), count, " ")

    def on_click(self, event: events.Click) -> None:
        edge = 0
        for view, (text, _) in zip(self._shown, self._items, strict=False):
            if (edge := edge + text.cell_length) > event.x:
                self.app.call_later(self.app.attempt, partial(self._page.show, view))
                return


class Browser(Page):
    """`body` calls `set_views` and yields `tabs` and the views. `describe` fills whatever stands beside them."""

    KINDS: ClassVar[tuple[str, ...]]
    """The kinds of record that the views are worked out from."""

    def __init__(self) -> None:
        super().__init__()
        self.tabs = Tabs(self)
        self._described = asyncio.Event()
        self._version: object = None
        self._versioned_at: object = None
        self._filled = self._survey_wanted = self._surveying = False

    def set_views(self, *views: View) -> None:
        self.views, self.view = views, views[0]
        for view in views[1:]:
            view.display = False

    async def describe(self) -> None:
        raise NotImplementedError

    def filtered(self) -> list[Rows]:
        return [self.view]

    async def load(self) -> None:
        typed = self.filter != self.view.filtered_by and self.view.version is not None
        await self.view.fill(self.filter)
        self._filled = True
        if not isinstance(self.view, Analysis) and self.view.count not in (None, self.view.unfiltered):
            self.view.count = self.view.unfiltered
            self.tabs.refresh()
        self.redescribe()
        if not typed:
            self._start_survey()

    def highlighted(self, rows: Rows) -> None:
        self.redescribe()

    def redescribe(self) -> None:
        if not self._filled:
            return

        async def job() -> None:
            try:
                # A record that was deleted a moment ago leaves at the next refresh.
                with suppress(NotFound):
                    await self.describe()
            except Exception as error:  # noqa: BLE001
                self.app.warn_once(str(self.app.explain(error)))
            self._described.set()

        self.spawn(job, "describe")

    def _start_survey(self) -> None:
        """A thread cannot be cancelled, so writes that arrive during a survey earn one more, and never a second."""
        self._survey_wanted = True
        if not self._surveying:
            self._surveying = True
            self.spawn(self._survey)

    async def _survey(self) -> None:
        try:
            # Analyses would compete with the first paint for the interpreter.
            await self._described.wait()
            while self._survey_wanted:
                self._survey_wanted = False
                if self._versioned_at != (revision := self._loaded):
                    self._version = await self.app.store.slow(lambda ctx: browsing.version(ctx, *self.KINDS))
                    self._versioned_at = revision
                version = self.project, self._version
                for view in sorted(self.views, key=lambda view: view is not self.view):
                    await view.survey(version)
                    self.tabs.refresh()
        except Exception as error:  # noqa: BLE001
            self.app.warn_once(str(self.app.explain(error)))
        finally:
            self._surveying = False

    async def show(self, view: View) -> None:
        self.minimize()
        self.view.display, self.view = False, view
        view.display = True
        self.set_focus(view)
        self.resized()
        self.tabs.refresh()
        await self.reload()
        self._start_survey()

    async def turn_to(self, name: str) -> None:
        for view in self.views:
            if view.tab.lower() == name:
                await self.show(view)

    async def settle(self, records: Sequence[Record], work: Callable[[Context], Result]) -> None:
        """Make a change that takes these rows off the list."""
        result = await self.app.store.run(work)
        self.view.settled(records)
        await self.app.change(lambda _: result)

    @action("tabs.next", "v", "Next view", footer="view")
    async def next_view(self) -> None:
        await self.show(self.views[(self.views.index(self.view) + 1) % len(self.views)])

    @action("tabs.previous", "V", "Previous view")
    async def previous_view(self) -> None:
        await self.show(self.views[self.views.index(self.view) - 1])
