"""A lane of the board: its cards, and dragging them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from textual import events
from textual.message import Message

from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import one_line
from nexus_core.work import board
from nexus_tui.shell.page import Page
from nexus_tui.widgets import cells
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.rows import MarkableRows

TITLES: dict[board.Lane, str] = {
    "backlog": "Backlog",
    "in_progress": "Doing",
    "review": "Review",
    "done": "Done",
    "now": "Now",
    "next": "Next",
    "later": "Later",
}
_PRIORITY: list[Part] = ["", ("!", "bold $warning"), ("!!", "bold $error")]


class Lane(MarkableRows):
    out_of_sight: Sequence["Lane"] = ()
    """The lanes that do not fit, for this one's bottom border to name."""

    @dataclass
    class Dropped(Message):
        task: Record
        origin: "Lane"
        target: "Lane"
        onto: Record | None

    @dataclass
    class Wanted(Message):
        """The name of a lane that is out of sight was clicked."""

        lane: "Lane"

    def __init__(self, page: Page, lane: board.Lane) -> None:
        explanation = "A card's last line has its id, priority (! or !!), holder (● or, once gone, ○) and blockers (⊘)."
        super().__init__(TITLES[lane], self._read, self._card, lines=3, gap=1, help=explanation)
        self._page, self.lane = page, lane
        self.empty = "No cards. Press {task.new} to add one."
        self._held: Record | None = None

    def become(self, lane: board.Lane) -> None:
        self.lane, self.title, self.cursor = lane, TITLES[lane], 0
        self.marks.clear()

    @property
    def caption(self) -> str:
        return f"{self.title} {self.total:,}"

    def retitle(self) -> None:
        super().retitle()
        others = [lane.caption for lane in self.out_of_sight]
        if others or self.border_subtitle:
            self.border_subtitle = cells.joined(others)

    def _read(self, ctx: Context, limit: int, offset: int, locate: int | None = None) -> Result:
        project, text = self._page.project, self._page.filter
        return board.list_lane(
            ctx, lane=self.lane, project=project, text=text, locate=locate, limit=limit, offset=offset
        )

    def locate(self, ctx: Context, key: Any) -> int | None:
        return self._read(ctx, 0, 0, int(key.partition(":")[2]))["index"]

    def _card(self, task: Record, width: int) -> list[Part]:
        done = task["status"] == "done"
        facts: list[Part] = [(f"#{task['id']}", MUTED)]
        if done and task["completed_at"]:
            facts.append((f"✓ {cells.age(task['completed_at'], self.app.store.clock())}", "$success"))
        elif not done:
            facts.append(_PRIORITY[task["priority"]])
        if task["blocked_by"] and not done:
            facts.append(("⊘ " + " ".join(f"#{id}" for id in task["blocked_by"][:5]), "$error"))
        if holder := cells.author(task["claimed_by"]):
            facts.append((f"● {holder}", "$success") if task["claimed"] else (f"○ {holder}", "$warning"))
        if self._page.project != self._page.one_project:
            facts.append((one_line(task["project"], 40), "$accent"))
        if task["status"] == "review" and self.lane == "now":
            facts.append(("in review", "$accent"))
        if not holder:
            facts.append((one_line(" ".join(task["tags"])), "$secondary"))
        title = [(part, MUTED if done else "") for part in cells.wrap(task["title"], width, 2)]
        return [*title, cells.joined(facts, " ")]

    def on_mouse_down(self, event: events.MouseDown) -> None:  # type: ignore[override]
        index = self.index_at(event.screen_y)
        self._held = None if index is None else self.at(index)
        if self._held:
            self.capture_mouse()

    def on_click(self, event: events.Click) -> None:
        # The captions end at the right of the border, and three cells follow each.
        start = self.region.right
        for lane in reversed(self.out_of_sight) if event.screen_y == self.region.bottom - 1 else ():
            if event.screen_x >= (start := start - len(lane.caption) - 3):
                self.post_message(self.Wanted(lane))
                return

    def _under(self, event: events.MouseEvent) -> "Lane | None":
        lanes = self.screen.query(Lane)
        return next((lane for lane in lanes if lane.region.contains(event.screen_x, event.screen_y)), None)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        for lane in self.screen.query(Lane) if self._held else ():
            lane.set_class(lane is self._under(event) and lane is not self, "-target")

    def on_mouse_up(self, event: events.MouseUp) -> None:
        held, self._held = self._held, None
        self.release_mouse()
        self.screen.query(Lane).remove_class("-target")
        if held and (target := self._under(event)):
            index = target.index_at(event.screen_y)
            onto = None if index is None else target.at(index)
            if target is not self or (onto and onto["id"] != held["id"]):
                self.post_message(self.Dropped(held, self, target, onto))
