"""Screen 6: what could go wrong, what to do next, what is stuck and what is missing."""

from contextlib import suppress
from functools import partial

from textual.app import ComposeResult

from nexus_core.errors import NotFound
from nexus_core.insight import critique, gaps, plan, risks
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import one_line
from nexus_core.work import tasks
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.shell.probes import Probe, ProbedPage
from nexus_tui.widgets import cells, record
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.findings import MOST, Findings, Summed
from nexus_tui.widgets.pane import Pane
from nexus_tui.widgets.rows import Rows, listed

_ASIDE = {"later": "later", "held": "held by an agent", "review": "waits for review", "blocked": "cannot start"}

_DETAIL_FROM, _DETAIL_LINES = 32, 10


class Plan(Summed):
    def __init__(self, page: ProbedPage) -> None:
        empty = "Add tasks on the Command screen, or make one from a finding with {finding.task}."
        help = "Tasks in order of priority and dependency, as far as the fuel goes; then some that must wait."
        super().__init__("Plan", self._read, self._draw, empty=empty, help=help, id="plan")
        self._page = page
        self.probe = Probe(page, plan.get_plan, self._show, lambda: {"project": page.project, "limit": MOST})

    async def _show(self) -> None:
        await self.reload()
        if found := self.probe.value:
            self.sum_up(found["summary"], "$warning" if found["wrap_up"] else MUTED)
        self._page.resized()

    def _read(self, _: Context, limit: int, offset: int) -> Result:
        found = self.probe.result()
        aside = [task | {"step": 0, "reason": why} for name, why in _ASIDE.items() for task in found[name]["items"]]
        rows = [task | {"label": f"{task['ref']} {task['title']}"} for task in (*found["items"], *aside)]
        return listed(rows, limit, offset, self._page.filter)

    @staticmethod
    def _draw(task: Record, width: int) -> list[Part]:
        step = (f"{task['step']:<2}", "bold $primary") if task["step"] else ("· ", MUTED)
        title = (one_line(task["title"]), "" if task["step"] else MUTED)
        left = cells.line(step, cells.fit((task["ref"], "$secondary"), 14 if width > 56 else 10), title)
        return [cells.spread(left, (one_line(task["reason"], width // 3), MUTED), width)]

    @action("plan.start", "s", "Start the task", footer="start", writes=True)
    async def start(self) -> None:
        task = self._page.selected()
        if task["status"] != "backlog":
            raise Unavailable(f"{task['ref']} has been started already.", "Move it on the Command screen.")
        await self.app.change(partial(tasks.update_task, id=task["id"], status="in_progress"))
        self._page.read_again()

    @action("plan.task", "n", "Each step is a task already", palette=False)
    def make_task(self) -> None:
        raise Unavailable("Each step of the plan is a task already.", f"{self.app.key_for('plan.start')} starts it.")


class OverseerScreen(ProbedPage):
    """Risks, a plan, a critique and gaps, worked out from your records and repositories by rules. No model is asked."""

    DEFAULT_CSS = """
    OverseerScreen #detail { height: 1fr; }
    """

    def body(self) -> ComposeResult:
        self.lists: list[Summed] = [
            Findings(
                self,
                "Risks",
                risks.get_risks,
                empty="No risks. {view.refresh} looks again.",
                help="What could lose or stop work soon.",
            ),
            Plan(self),
            Findings(
                self,
                "Critique",
                critique.get_critique,
                empty="Nothing is stuck. {view.refresh} looks again.",
                help="Slow and stuck tasks.",
            ),
            Findings(
                self,
                "Gaps",
                gaps.predict_gaps,
                empty="No gaps: whatever needs doing has a task. {view.refresh} looks again.",
                help="Work that the records call for, and that no task covers yet.",
            ),
        ]
        self.detail = Pane("Detail", help="The selected finding, and the record that it is about.", id="detail")
        self._subject: Rows = self.lists[0]
        yield from self.lists
        yield self.detail

    def resized(self) -> None:
        """Each list gets the lines that it needs. If they cannot all fit, the one in use gets most."""
        self.detail.display = self.app.size.height >= _DETAIL_FROM
        lines = dict.fromkeys(self.lists, 3)
        spare = self.app.size.height - 2 - sum(lines.values()) - _DETAIL_LINES * self.detail.display
        for _ in range(spare):
            short = [rows for rows in self.lists if lines[rows] < rows.lines_wanted]
            if short or not self.detail.display:
                lines[min(short or self.lists, key=lambda rows: lines[rows] / (3 if rows is self._subject else 1))] += 1
        for rows, height in lines.items():
            rows.styles.height = height
        self.spawn(self._describe, "detail")

    def highlighted(self, rows: Rows) -> None:
        if rows is self.focused:
            self._subject = rows
            self.resized()

    async def _describe(self) -> None:
        rows, chosen = self._subject, self._subject.selected
        if chosen is None:
            self.detail.hint("The selected finding or step appears here. {view.next-panel} goes to the next list.")
        elif self.detail.display:
            parts = [rows.describe(chosen)] if isinstance(rows, Findings) else []
            for ref in chosen["refs"][:2] if isinstance(rows, Findings) else [chosen["ref"]]:
                # A record that was deleted a moment ago leaves at the next refresh.
                with suppress(NotFound):
                    found = await self.app.store.run(partial(record.read, ref=ref))
                    parts.append(cells.stack([(ref, cells.HEADING), record.describe(found, self.app.store.clock())]))
            self.detail.show(cells.joined(parts, "\n\n"), subject=chosen[rows.key])

    async def open(self) -> None:
        await (self.focused.open_source() if isinstance(self.focused, Findings) else super().open())
