"""Screen 0: runs, the pool and the personas, and the jobs, workflows, schedules and workers of the engine."""

import asyncio
from contextlib import suppress

from textual.app import ComposeResult

from nexus_core.agents import pool
from nexus_core.automation import waiting
from nexus_core.runtime.context import Context
from nexus_tui.shell.actions import action
from nexus_tui.shell.live import JobWatch, Refresh
from nexus_tui.shell.page import Page
from nexus_tui.shell.store import PATIENCE
from nexus_tui.widgets.agents.desk import Desk
from nexus_tui.widgets.agents.jobs import Jobs, Workflows
from nexus_tui.widgets.agents.personas import Personas
from nexus_tui.widgets.agents.pool import Pool
from nexus_tui.widgets.agents.runs import Runs
from nexus_tui.widgets.agents.schedules import Schedules, Workers
from nexus_tui.widgets.rows import Rows
from nexus_tui.widgets.views import Tabs


class AgentsScreen(Page):
    """Work that goes on without you. Runs holds the attempts at tasks, for you to merge, send back or discard. Pool
    holds your standing agents. {tabs.next} changes view, and a highlighted count is something that waits for you."""

    DEFAULT_CSS = """
    AgentsScreen .split { layout: horizontal; }
    AgentsScreen .lists { width: 30%; min-width: 36; max-width: 56; }
    AgentsScreen .details { width: 1fr; }
    AgentsScreen .details Pane { height: 1fr; }
    AgentsScreen Attempts { height: 10; max-height: 42%; }
    AgentsScreen Steps { max-height: 62%; }
    AgentsScreen #budgets { height: 12; max-height: 36%; }
    AgentsScreen.-narrow .split { layout: vertical; }
    AgentsScreen.-narrow .split .lists { width: 100%; max-width: 100%; height: 1fr; }
    AgentsScreen.-narrow .split .details { height: 12; max-height: 62%; }
    AgentsScreen.-narrow .split Steps { min-height: 100%; }
    AgentsScreen.-narrow Runs .split .details { height: 9; }
    AgentsScreen.-narrow Runs Attempts { height: 9; max-height: 100%; }
    AgentsScreen.-narrow Runs Lines { display: none; }
    AgentsScreen.-narrow .-inside .split .lists { display: none; }
    AgentsScreen.-narrow .-inside .split .details { height: 1fr; max-height: 100%; }
    AgentsScreen.-narrow .-inside .split Steps { min-height: 4; }
    AgentsScreen.-narrow Runs.-inside Attempts { height: 8; max-height: 45%; }
    AgentsScreen.-narrow Runs.-inside Lines { display: block; }
    """

    def body(self) -> ComposeResult:
        self.runs, self.pool, self.jobs = Runs(self), Pool(self), Jobs(self)
        self.views = (self.runs, self.pool, Personas(self), self.jobs, Workflows(self), Schedules(self), Workers(self))
        self.view: Desk = self.runs
        for view in self.views[1:]:
            view.display = False
        self.tabs = Tabs(self)
        self._refill, self._recount = Refresh(self, lambda: self.view.load()), Refresh(self, self._count)
        self._is_filled = False
        self._engine = JobWatch(self, self._read_again)
        yield self.tabs
        yield from self.views

    async def load(self) -> None:
        if not self._is_filled:
            self._is_filled = True
            await self.view.rows.reload()
        self._read_again()

    def _read_again(self) -> None:
        self._refill()
        self._recount()

    async def _count(self) -> None:
        def read(ctx: Context) -> tuple[int, int, int]:
            agents = pool.status(ctx, project=self.project, limit=0)["total"]
            return len(waiting.reviews(ctx, self.project)), agents, len(waiting.checkpoints(ctx, self.project))

        if (counts := await self.app.store.slow(read)) != (self.runs.count, self.pool.count, self.jobs.count):
            self.runs.count, self.pool.count, self.jobs.count = counts
            self.tabs.refresh()

    async def reload(self) -> None:
        if self.filter:
            # The count of matches is taken when this returns.
            await self.view.rows.reload()
        await super().reload()

    async def keep_current(self) -> None:
        if self.is_mounted:
            await super().keep_current()
            self._engine.tick()
            self.view.tick()

    def filtered(self) -> list[Rows]:
        return [self.view.rows]

    def highlighted(self, rows: Rows) -> None:
        self.view.highlighted(rows)

    async def show(self, view: Desk) -> None:
        if view is not self.view:
            self.view.display, self.view = False, view
            view.display = True
            view.leave()
            self.tabs.refresh()
            # The next key acts on this list, so it waits for it, though not for an engine that does not answer.
            with suppress(TimeoutError):
                await asyncio.wait_for(view.rows.reload(), PATIENCE)
            await self.reload()

    async def turn_to(self, name: str) -> None:
        """A tab's name, or the ref of a run or a job."""
        kind, _, id = name.partition(":")
        wanted = {"run": "runs", "job": "jobs", "budgets": "pool"}.get(kind, kind)
        await self.show(next((view for view in self.views if view.tab.lower() == wanted), self.view))
        if id:
            await self.view.pick(name)
        elif name == "budgets":
            self.set_focus(self.pool.budgets)

    async def show_change(self, ref: str) -> None:
        await self.view.rows.select(ref)

    async def back_out(self) -> None:
        self.view.leave()
        await super().back_out()

    def copy(self) -> None:
        self.app.copy_to_clipboard(self.view.as_text())
        self.app.notify("Copied")

    async def edit_outside(self) -> None:
        from nexus_tui.widgets import outside

        outside.view(self.app, self.view.as_text())

    @action("tabs.next", "v", "Next view", footer="view")
    async def next_view(self) -> None:
        await self.show(self.views[(self.views.index(self.view) + 1) % len(self.views)])

    @action("tabs.previous", "V", "Previous view")
    async def previous_view(self) -> None:
        await self.show(self.views[self.views.index(self.view) - 1])
