"""Screen 1: the board, with the agents and decisions beside it."""

import asyncio
from contextlib import suppress

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from nexus_core.errors import NotFound
from nexus_core.work import projects
from nexus_tui.shell.actions import action
from nexus_tui.shell.live import JobWatch, Refresh
from nexus_tui.shell.page import Page
from nexus_tui.widgets import cells, record
from nexus_tui.widgets.board import Board
from nexus_tui.widgets.cells import HEADING, MUTED
from nexus_tui.widgets.crew import Agents, Blockers, Decisions
from nexus_tui.widgets.fuel_strip import FuelStrip
from nexus_tui.widgets.needs import Needs
from nexus_tui.widgets.pane import Pane
from nexus_tui.widgets.rows import Rows

_FIRST_STEPS = {
    "app.setup": "Connect a coding client",
    "app.import": "Import sessions or records",
    "task.new": "Add a task",
    "app.help": "See every key",
    "app.quit": "Quit",
}


class CommandScreen(Page):
    """The task board that you and your agents share. Changes from anywhere appear as they are made."""

    DEFAULT_CSS = """
    CommandScreen #work { width: 1fr; }
    CommandScreen #side { width: 30%; min-width: 40; max-width: 60; }
    CommandScreen #detail { height: 38%; }
    CommandScreen #agents { height: 3fr; min-height: 5; }
    CommandScreen #decisions { height: 2fr; min-height: 4; }
    CommandScreen #blockers, CommandScreen #needs { display: none; }
    CommandScreen.-narrow #side { width: 50%; min-width: 30; }
    CommandScreen.-narrow #agents { height: 13fr; }
    CommandScreen.-narrow #decisions { height: 6fr; }
    CommandScreen.-narrow #detail { display: none; }
    CommandScreen.-first-run #detail { display: block; height: 12; }
    """

    def body(self) -> ComposeResult:
        self.board, self.blockers = Board(self), Blockers(self)
        self.detail = Pane("Detail", help="The selected record, with its notes, links and history.", id="detail")
        self._subject: Rows = self.board.lane
        self.fuel, self.needs = FuelStrip(), Needs(self)
        self._renew_needs = Refresh(self, self._read_needs)
        self._engine = JobWatch(self, self._renew_needs)
        self._is_painted = False
        yield self.fuel
        with Horizontal():
            yield Vertical(self.board, self.detail, id="work")
            yield Vertical(self.needs, Agents(self), self.blockers, Decisions(self), id="side")

    def filtered(self) -> list[Rows]:
        return list(self.board.lanes)

    def resized(self) -> None:
        self.board.fit()

    async def load(self) -> None:
        await asyncio.gather(*(rows.reload() for rows in self.query(Rows) if rows is not self.needs))
        self.board.fit()
        if self.focused is self.blockers and not self.blockers.total:
            self.board.enter(self.board.lane)
        self.blockers.display = bool(self.blockers.total)
        self.blockers.styles.height = 2 + min(self.blockers.total, 1 if self.narrow else 3)
        known = await self.app.store.run(lambda ctx: projects.list_projects(ctx, limit=0)["total"])
        self.set_class(not known, "-first-run")
        await self._describe()
        self.call_after_refresh(self.spawn, self.fuel.reload, "fuel")
        self.call_after_refresh(self._renew_needs)

    async def _read_needs(self) -> None:
        await self.needs.reload()
        if self.focused is self.needs and not self.needs.total:
            self.board.enter(self.board.lane)
        self.needs.display, self._is_painted = bool(self.needs.total), True
        self.needs.styles.height = 2 + min(self.needs.total, 2 if self.narrow else 4)

    async def keep_current(self) -> None:
        await super().keep_current()
        if self.is_mounted and self._is_painted:
            self._engine.tick()

    async def set_filter(self, text: str) -> None:
        """The cursor goes to a lane with a match, which a narrow window may not have on show."""
        await super().set_filter(text)
        matching = [lane for lane in self.board.lanes if lane.total]
        if text and matching and self.focused in self.board.lanes and self.focused not in matching:
            self.board.enter(matching[0])

    def highlighted(self, rows: Rows) -> None:
        if rows is self.focused:
            self._subject = rows
            self.spawn(self._describe, "detail")

    async def show_change(self, ref: str) -> None:
        if ref.startswith("task:"):
            await self.board.follow(ref)

    async def _describe(self) -> None:
        if self.has_class("-first-run"):
            steps = [cells.line((f" {self.app.key_for(id)}  ", HEADING), text) for id, text in _FIRST_STEPS.items()]
            lines: list[cells.Part] = ["One memory and one board, for you and your coding agents.", "", *steps, ""]
            self.detail.show(cells.stack([*lines, ("For a tour, run: nexus demo", MUTED)]), title="Welcome")
        elif (chosen := self._subject.selected) is None:
            self.detail.hint(
                "The selected card, agent or decision appears here. {task.new} adds a card.", title="Detail"
            )
        elif chosen["kind"] == "job":
            self.detail.show(cells.line(chosen["title"]), title=chosen["goal"], subject=chosen["ref"])
        elif not self.narrow:
            # A record that was deleted a moment ago leaves at the next refresh.
            with suppress(NotFound):
                found = await self.app.store.run(lambda ctx: record.read(ctx, chosen["ref"]))
                self.detail.show(
                    record.describe(found, self.app.store.clock()), title=found["ref"], subject=found["ref"]
                )

    @action("command.board", "h left", "Back to the board", palette=False)
    def to_board(self) -> None:
        self.board.enter(self.board.lane)
