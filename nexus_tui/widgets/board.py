"""The board: four lanes, and everything that can be done to a card."""

import asyncio
from collections.abc import Callable
from functools import partial

from textual.containers import Horizontal

from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.work import board, bulk, claims, tasks
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.shell.page import Page
from nexus_tui.widgets.lanes import Lane

KANBAN: tuple[board.Lane, ...] = ("backlog", "in_progress", "review", "done")
HORIZON: tuple[board.Lane, ...] = ("now", "next", "later", "done")
_ALL_LANES_FROM = 120


class Board(Horizontal):
    DEFAULT_CSS = "Board Lane { width: 1fr; }"

    def __init__(self, page: Page) -> None:
        self.lanes = [Lane(page, lane) for lane in KANBAN]
        super().__init__(*self.lanes)
        self._page = page
        self.lane = self.lanes[0]
        """The one that has, or last had, the focus."""

    def fit(self) -> None:
        """Show as many lanes as have room for a readable card: one, two or all."""
        room = 1 if self._page.narrow else 2 if self.app.size.width < _ALL_LANES_FROM else len(self.lanes)
        shown = self.lanes[self.lanes.index(self.lane) // room * room :][:room]
        for lane in self.lanes:
            lane.display = lane in shown
            lane.out_of_sight = [other for other in self.lanes if other not in shown and lane is shown[-1]]
            lane.retitle()

    def on_descendant_focus(self) -> None:
        if isinstance(self._page.focused, Lane):
            self.lane = self._page.focused

    def enter(self, lane: Lane) -> None:
        self.lane = lane
        if not lane.display:
            self.fit()
        if self._page.maximized:
            self._page.maximize(lane, container=False)
        self._page.set_focus(lane)

    def on_lane_wanted(self, event: Lane.Wanted) -> None:
        self.enter(event.lane)

    async def follow(self, ref: str, among: list[Lane] | None = None) -> None:
        """Put the cursor on a task, wherever it is now."""
        lanes = among or self.lanes
        await asyncio.gather(*(lane.select(ref) for lane in lanes))
        if found := next((lane for lane in lanes if lane.selected and lane.selected["ref"] == ref), None):
            self.enter(found)

    def _current(self) -> Lane:
        self.on_descendant_focus()
        return self.lane

    def _beside(self, step: int) -> Lane | None:
        index = self.lanes.index(self._current()) + step
        return self.lanes[index] if 0 <= index < len(self.lanes) else None

    async def _apply(self, verb: str, work: Callable[[Context, Record], Result], then: Lane | None = None) -> None:
        """Change the marked cards, or else the selected one, as one step that undo takes back."""
        lane = self._current()
        chosen = lane.targets()
        await self._page.app.change(lambda ctx: bulk.together(ctx, verb, chosen, work))
        lane.unmark()
        if then:
            await self.follow(chosen[0]["ref"], [then])

    @action("task.new", "n", "New task", footer="new", writes=True)
    async def new(self) -> None:
        from nexus_tui.widgets import task_forms

        await self.app.push_screen(task_forms.new(self._page, self._current().lane, self.follow))

    @action("task.edit", "e", "Edit the task", footer="edit", writes=True)
    async def edit(self) -> None:
        from nexus_tui.widgets import task_forms

        await self.app.push_screen(task_forms.edit(self._page, self._page.selected()))

    @action("task.note", "a", "Add a note to the task", writes=True)
    async def note(self) -> None:
        from nexus_tui.widgets import task_forms

        await self.app.push_screen(task_forms.note(self._page, self._page.selected()))

    @action("task.ghost", "i", "Ghost pass: what the task could break")
    async def ghost(self) -> None:
        from nexus_core.workspace.ghost_pass import ghost_pass
        from nexus_tui.widgets import cells
        from nexus_tui.widgets.dialogs import Reader
        from nexus_tui.widgets.working import Working

        ref = self._page.selected()["ref"]
        title = f"Ghost pass on {ref}"

        async def show(found: Result) -> None:
            await self.app.push_screen(Reader(title, cells.line(ghost_pass.text(found))))

        await self.app.push_screen(Working(title, partial(ghost_pass, goal=ref), show))

    @action("task.move-left", "H shift+left", "Move the card left", footer="move ←", writes=True)
    async def move_left(self) -> None:
        await self._move(self._beside(-1))

    @action("task.move-right", "L shift+right", "Move the card right", footer="move →", writes=True)
    async def move_right(self) -> None:
        await self._move(self._beside(1))

    async def _move(self, target: Lane | None) -> None:
        if target is None:
            raise Unavailable(f"There is no lane beyond {self.lane.title}.", "Move it the other way.")
        await self._apply("Moved", lambda ctx, task: board.move_task(ctx, id=task["id"], lane=target.lane), target)

    @action("task.move-down", "J shift+down", "Move the card down", writes=True)
    async def move_down(self) -> None:
        await self._reorder(self._page.selected(), self._current().at(self.lane.cursor + 1), after=True)

    @action("task.move-up", "K shift+up", "Move the card up", writes=True)
    async def move_up(self) -> None:
        await self._reorder(self._page.selected(), self._current().at(self.lane.cursor - 1), after=False)

    async def _reorder(self, task: Record, other: Record | None, *, after: bool) -> None:
        if self.lane.lane == "done":
            raise Unavailable("Done is in order of completion.", "Cards in the other lanes can be reordered.")
        if other is None:
            raise Unavailable(f"The card is already {'last' if after else 'first'}.", "Move it the other way.")
        place = {"after" if after else "before": other["id"]}
        await self._page.app.change(partial(tasks.reorder_task, id=task["id"], **place))

    def on_lane_dropped(self, drop: Lane.Dropped) -> None:
        self.app.call_later(self._page.app.attempt, partial(self._drop, drop))

    async def _drop(self, drop: Lane.Dropped) -> None:
        if drop.target is drop.origin:
            after = any(drop.origin.at(drop.origin.cursor + step) == drop.onto for step in range(1, 50))
            await self._reorder(drop.task, drop.onto, after=after)
        else:
            await self._page.app.change(partial(board.move_task, id=drop.task["id"], lane=drop.target.lane))
        await self.follow(drop.task["ref"], [drop.target])

    @action("task.complete", "x", "Mark the task done", footer="done", writes=True)
    async def complete(self) -> None:
        await self._apply("Completed", lambda ctx, task: tasks.complete_task(ctx, id=task["id"]))

    @action("task.priority", "p", "Change the priority", writes=True)
    async def prioritise(self) -> None:
        priority = (self._current().targets()[0]["priority"] + 1) % 3
        ref = self.lane.targets()[0]["ref"]
        await self._apply("Reprioritised", lambda ctx, task: tasks.update_task(ctx, id=task["id"], priority=priority))
        await self.follow(ref)

    @action("task.release", "r", "Release the claim on the task", writes=True)
    async def release(self) -> None:
        await self._apply("Released", lambda ctx, task: claims.release_task(ctx, id=task["id"]))

    @action("task.delete", "d", "Delete the task", writes=True)
    async def delete(self) -> None:
        await self._apply("Deleted", lambda ctx, task: tasks.delete_task(ctx, id=task["id"]))

    @action("task.run", "R", "Have agents run the task, or show its attempts", footer="run")
    async def run_task(self) -> None:
        task = self._page.selected()
        if await self._show_attempts(task, "queued", "running", "review"):
            return
        if self._page.app.store.readonly:
            raise Unavailable("Nexus was opened read-only.", "Open it without --readonly to run a task.")
        from nexus_tui.widgets.agents import run_dialogs

        await self.app.push_screen(run_dialogs.run_task(self._page.app, task))

    @action("record.open", "enter", "Open the selected record", footer="open")
    async def open(self) -> None:
        task = self._page.selected()
        if not (task["status"] == "review" and await self._show_attempts(task, "review")):
            await self._page.open()

    async def _show_attempts(self, task: Record, *statuses: str) -> bool:
        """False if the task has no such run."""
        from nexus_core.automation.runs.views import list_runs

        app = self._page.app
        runs = await app.store.slow(partial(list_runs, project=task["project"], task_id=task["id"], limit=1))
        for run in (run for run in runs["items"] if run["status"] in statuses):
            await app.reveal("agents", run["ref"])
            return True
        return False

    @action("board.view", "v", "Kanban, or Now/Next/Later/Done", footer="view")
    async def switch_view(self) -> None:
        selected = self._current().selected
        for lane, name in zip(self.lanes, HORIZON if self.lanes[0].lane == KANBAN[0] else KANBAN, strict=True):
            lane.become(name)
        await self._page.reload()
        if selected:
            await self.follow(selected["ref"])

    @action("board.left", "h left", "Lane to the left", palette=False)
    def left(self) -> None:
        self.enter(self._beside(-1) or self.lane)

    @action("board.right", "l right", "Lane to the right", palette=False)
    def right(self) -> None:
        if lane := self._beside(1):
            self.enter(lane)
        else:
            self._page.set_focus(next(panel for panel in self._page.panels if panel.id == "agents"))
