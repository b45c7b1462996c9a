"""Lists under a sentence that sums them up, and the kind whose rows are findings that can become tasks."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from textual.content import Content
from textual.geometry import Region, Size
from textual.strip import Strip

from nexus_core.insight import findings
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import count, one_line
from nexus_core.work import bulk, projects, tasks
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.shell.probes import Probe, ProbedPage
from nexus_tui.widgets import cells, record
from nexus_tui.widgets.cells import HEADING, MUTED, Part
from nexus_tui.widgets.dialogs import Reader
from nexus_tui.widgets.rows import MarkableRows, Rows, listed

MOST = 500
_SIGNS = {"critical": ("✗", "bold $error"), "warning": ("!", "bold $warning"), "info": ("·", MUTED)}
_SCREENS = {"fuel": "fuel", **dict.fromkeys(("missing", "git", "conflict", "drift", "unpushed", "quiet"), "fleet")}


class Summed(Rows):
    """The sentence gives way when the panel is too low to show two rows beside it."""

    _summary: tuple[str, str] = ("", "")
    _wrapped: tuple[str, ...] = ()
    _fitted_to = Size()

    def sum_up(self, text: str, style: str = MUTED) -> None:
        self._summary = text, style
        self._fit()

    @property
    def lines_wanted(self) -> int:
        """The height that shows everything, with the border."""
        summary = (
            cells.wrap(self._summary[0], (self.size.width or self.app.size.width) - 3, 4) if self._summary[0] else []
        )
        return len(summary) + max(self.total, 1) * self.pitch + 2

    def render_lines(self, crop: Region) -> list[Strip]:
        """Heights change several times while a screen fills, so the size that counts is the one being drawn."""
        if self.size != self._fitted_to:
            self._fit()
        return super().render_lines(crop)

    def _fit(self) -> None:
        self._fitted_to = self.size
        room = min(4, self.size.height - min(max(self.total, 1), 2))
        text = self._summary[0]
        self._wrapped = tuple(cells.wrap(text, self.size.width - 3, room)) if text and room > 0 else ()
        self.HEADER_LINES = len(self._wrapped)
        self.virtual_size = Size(0, self.total * self.pitch + self.HEADER_LINES)
        self.refresh()

    def _line(self, y: int, width: int) -> Content:
        if y < self.HEADER_LINES:
            return cells.line(" ", (self._wrapped[y], self._summary[1]))
        return super()._line(y, width)


class Findings(Summed, MarkableRows):
    def __init__(self, page: ProbedPage, title: str, operation: Callable[..., Result], **options: Any) -> None:
        super().__init__(title, self._read, self._draw, key="key", id=title.lower(), **options)
        self._page = page
        self.probe = Probe(page, operation, self._show, lambda: {"project": page.project, "limit": MOST})

    async def _show(self) -> None:
        await self.reload()
        self.sum_up((self.probe.value or {}).get("summary", ""))
        self._page.resized()

    def _read(self, _: Context, limit: int, offset: int) -> Result:
        rows, seen = [], Counter[tuple[str, str]]()
        for item in self.probe.result()["items"]:
            # A finding's title holds counts and ages, so its task's title is what stays the same.
            seen[name := (item["project"], item["task"]["title"])] += 1
            label = f"{item['category']} {item['title']} {item['project'] or ''}"
            rows.append(item | {"key": (*name, seen[name]), "label": label})
        return listed(rows, limit, offset, self._page.filter)

    def _draw(self, item: Record, width: int) -> list[Part]:
        category = cells.fit((item["category"].replace("_", " "), "$secondary"), 14) if width > 56 else ""
        project = one_line(item["project"] or "", 20) if self._page.project == projects.ALL else ""
        left = cells.line(_SIGNS[item["severity"]], " ", category, (f"{project}: " * bool(project), MUTED))
        covered = (f"✓ {item['task_ref']}", "$success") if item["task_ref"] else ""
        below = (" " * left.cell_length + (item["detail"] or f"→ {item['task']['title']}"), MUTED)
        return [cells.spread(cells.line(left, item["title"]), covered, width), below]

    def describe(self, item: Record) -> Content:
        facts = [(item["severity"], _SIGNS[item["severity"]][1]), (item["category"].replace("_", " "), "$secondary")]
        lines: list[Part] = [(item["title"], "bold"), cells.joined([*facts, (item["project"] or "", MUTED)])]
        lines += [item["detail"]] * bool(item["detail"])
        heading = f"Covered by {item['task_ref']}" if item["task_ref"] else f"{self.app.key_for('finding.task')} adds"
        return cells.stack(
            [*lines, "", (heading + " this task" * (not item["task_ref"]), HEADING), item["task"]["title"]]
        )

    @action("finding.task", "n", "Make a task of the finding", footer="make task", writes=True)
    async def make_tasks(self) -> None:
        chosen, project = self.targets(), self._page.one_project

        def create(ctx: Context, _: Record) -> Result:
            # The list may be older than the last key press, so the store decides what is covered already.
            checked = findings.ranked(ctx, chosen)
            wanted = {item["key"][:2]: item["task"] for item in checked if not item["task_ref"]}
            if not wanted:
                raise Unavailable(f"{checked[0]['task_ref']} covers this already.", "It is on the Command screen.")
            made = [tasks.create_task(ctx, **{"project": project} | task) for task in wanted.values()]
            if len(made) > 1:
                ctx.records.event.describe(f"Created {count(len(made), 'task')} from findings", made[0])
            return made[0]

        await self.app.change(lambda ctx: bulk.together(ctx, "Created", [{}], create))
        self.unmark()
        self._page.read_again()

    async def open_source(self) -> None:
        """The record that the finding is about or, for fuel and repositories, their screen."""
        item = self._page.selected()
        if item["refs"]:
            await record.open_record(self.app, item["refs"][0])
        elif screen := _SCREENS.get(item["category"]):
            await self.app.go(screen, item["project"] if self._page.project == projects.ALL else None)
        else:
            await self.app.push_screen(Reader(self.title, self.describe(item)))
