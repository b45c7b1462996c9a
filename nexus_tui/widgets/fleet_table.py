"""The table of projects. It lists them from the store at once, and fills in as each repository answers."""

import asyncio
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

from textual import events

from nexus_core.errors import NotFound
from nexus_core.insight import fleet
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import one_line
from nexus_tui.shell.probes import Probe
from nexus_tui.widgets import cells
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.rows import listed
from nexus_tui.widgets.table import Column, Table

MOST = 1_000
HEALTH = {
    "missing": ("? missing", "$error"),
    "critical": ("✗ critical", "$error"),
    "attention": ("! attention", "$warning"),
    "healthy": ("✓ healthy", "$success"),
    None: ("… asking", f"italic {MUTED}"),
}
_ORDERS: dict[str, Callable[[Record], Any]] = {
    "Project": lambda row: row["project"].casefold(),
    "Health": lambda row: list(HEALTH).index(row["health"]),
    "7 days": lambda row: -sum(row["activity"]),
    "Changed": lambda row: -(row["uncommitted"] or 0),
    "Tasks": lambda row: -row["open_tasks"],
    "Branch": lambda row: (not row["branch"], (row["branch"] or "").casefold()),
    "Sync": lambda row: -(row["ahead"] or 0) - (row["behind"] or 0),
    "Last commit": lambda row: (
        -datetime.fromisoformat(row["last_commit"]["at"]).timestamp() if row["last_commit"] else 1
    ),
}
_WATCHED = ("health", "branch", "uncommitted", "ahead", "behind", "open_tasks")
_MARK_SECONDS = 60
_AT_ONCE = 4


def _key(card: Record) -> str:
    """How operations are told which project is meant. Folders that nothing was recorded in may share a name."""
    return card["project"] if card["id"] else card["root"]


class Survey(Probe):
    """After a write, git is asked only about the projects that were written to."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.cards: dict[str, Record] = {}
        self.marks: dict[tuple[str, str], tuple[str, float]] = {}
        self.rounds = 0
        self._listing: dict[str, Record] = {}

    async def read(self, arguments: dict[str, Any], complete: bool) -> Result:
        found = await super().read({"git": False, "limit": MOST}, complete)
        listing = {_key(card): card for card in found["items"]}
        self.cards = {key: self.cards.get(key, card) for key, card in listing.items()}
        self.value, self.problem = found, None
        await self.show()
        before, self._listing = self._listing, listing
        waiting = (key for key, card in listing.items() if complete or card != before.get(key))

        async def ask_in_turn() -> None:
            for key in waiting:
                await self._ask(key)

        await asyncio.gather(*(ask_in_turn() for _ in range(_AT_ONCE)))
        self.rounds += complete
        return found

    async def _ask(self, key: str) -> None:
        try:
            (card,) = (await self.page.app.store.slow(partial(self.operation, project=key)))["items"]
        except NotFound:
            # It was merged or renamed a moment ago, and leaves with the next listing.
            return
        before = self.cards[key]
        for name in _WATCHED if before["health"] else ():
            if (old := before[name]) != (new := card[name]):
                counted = isinstance(old, int) and isinstance(new, int)
                self.marks[key, name] = ("▲" if new > old else "▼") if counted else "Δ", time.monotonic()
        self.cards = self.cards | {key: card}
        if card != before:
            await self.show()


class Projects(Table):
    def __init__(self, survey: Survey) -> None:
        columns = [
            Column("Project", lambda row: (one_line(row["project"]), "bold")),
            Column("Health", lambda row: self._marked(row, HEALTH[row["health"]], "health"), 12),
            Column("7 days", lambda row: (fleet.sparkline(row["activity"]), "$primary"), 8),
            Column(
                "Branch",
                lambda row: self._marked(row, (one_line(row["branch"] or "–"), "$secondary"), "branch"),
                needs=100,
            ),
            Column("Changed", lambda row: self._counted(row, "uncommitted"), 9),
            Column("Sync", self._sync, 9, needs=70),
            Column("Tasks", lambda row: self._counted(row, "open_tasks"), 7),
            Column("Last commit", self._last_commit, 40, needs=120),
        ]
        empty = "No projects yet. Press {app.setup} to connect a client, or set projects_dir in config.toml."
        help = "Events and commits of the last 7 days. ▲, ▼ and Δ mark what changed in the last minute."
        super().__init__("Projects", self._read, columns, key="key", empty=empty, help=help, id="projects")
        self._survey, self._order, self._reversed = survey, "Project", False

    def _read(self, _: Context, limit: int, offset: int) -> Result:
        self._survey.result()
        rows = [card | {"key": key, "label": card["project"]} for key, card in self._survey.cards.items()]
        rows.sort(key=_ORDERS["Project"])
        rows.sort(key=_ORDERS[self._order], reverse=self._reversed)
        return listed(rows, limit, offset, self._survey.page.filter)

    def locate(self, ctx: Context, key: Any) -> int | None:
        return next((place for place, row in enumerate(self._read(ctx, MOST, 0)["items"]) if row["key"] == key), None)

    def header(self, width: int) -> Part:
        def title(column: Column) -> Part:
            if column.title != self._order:
                return (column.title, f"bold {MUTED}")
            return (f"{column.title} {'↑' if self._reversed else '↓'}", "bold $primary")

        return self._across(title, width)

    @property
    def _shown(self) -> dict[str, int]:
        return {column.title: room for column, room in self.widths(self.scrollable_content_region.width - 2).items()}

    def on_click(self, event: events.Click) -> None:
        x, y = event.screen_offset - self.content_region.offset
        for title, room in self._shown.items() if y == 0 else ():
            if (x := x - room - 2) < 0:
                self.app.call_later(self.reverse if title == self._order else partial(self._sort_by, title))
                return

    async def sort_by_next(self) -> None:
        names = [name for name in _ORDERS if name in self._shown or name == self._order]
        await self._sort_by(names[(names.index(self._order) + 1) % len(names)])

    async def _sort_by(self, title: str) -> None:
        self._order, self._reversed = title, False
        self.refresh()
        await self.reload()

    async def reverse(self) -> None:
        self._reversed = not self._reversed
        self.refresh()
        await self.reload()

    def _marked(self, row: Record, text: Part, name: str) -> Part:
        sign, since = self._survey.marks.get((row["key"], name), ("", 0.0))
        return cells.line(text, (sign * (time.monotonic() - since < _MARK_SECONDS), "$accent"))

    def _counted(self, row: Record, name: str) -> Part:
        return self._marked(row, ("–" if row[name] is None else f"{row[name]:,}", "" if row[name] else MUTED), name)

    def _sync(self, row: Record) -> Part:
        if row["ahead"] is None:
            return ("–", MUTED)
        ends = (("ahead", "↑"), ("behind", "↓"))
        parts = (self._marked(row, (f"{arrow}{row[n]}", "$warning" if row[n] else MUTED), n) for n, arrow in ends)
        return cells.joined(parts, " ")

    def _last_commit(self, row: Record) -> Part:
        if not (commit := row["last_commit"]):
            return ("–", MUTED)
        return cells.line((f"{cells.age(commit['at'], self.app.store.clock()):<4}", MUTED), one_line(commit["subject"]))
