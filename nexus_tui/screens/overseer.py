"""Screen 6: what rules find in the records, a chat with a model about them, and its proposals to review."""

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
from nexus_tui.widgets.chat import Chat
from nexus_tui.widgets.findings import MOST, Findings, Summed
from nexus_tui.widgets.pane import Pane
from nexus_tui.widgets.review import Review
from nexus_tui.widgets.rows import Rows, listed
from nexus_tui.widgets.views import Sheet, Tabs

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
    """Findings come from rules. Chat and Review use a model, which is contacted only when you ask for something."""

    DEFAULT_CSS = """
    OverseerScreen #detail { height: 1fr; }
    OverseerScreen.-narrow Chat #talk { layout: vertical; }
    OverseerScreen.-narrow Chat #beside { layout: horizontal; width: 1fr; height: 5; }
    OverseerScreen.-narrow Chat #beside Rows, OverseerScreen.-narrow Chat #beside #history { width: 1fr; height: 1fr; }
    """

    def body(self) -> ComposeResult:
        self.lists: list[Summed] = [
            Findings(
                self,
                "Risks",
                risks.get_risks,
                empty="No risks. {view.refresh} looks again.",
                help="What could lose or stop work soon: ✗ is critical, ! a warning and · information.",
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
        self.findings, self.chat, self.review = Sheet("Findings", *self.lists, self.detail), Chat(self), Review(self)
        self.views: tuple[Sheet, ...] = (self.findings, self.chat, self.review)
        self.view: Sheet = self.findings
        self.chat.display = self.review.display = False
        self.tabs = Tabs(self)
        yield self.tabs
        yield from self.views

    async def load(self) -> None:
        await (super().load() if self.view is self.findings else self.view.load())
        await self.review.recount()
        self.tabs.refresh()

    def filtered(self) -> list[Rows]:
        return [self.chat.history] if self.view is self.chat else list(self.view.query(Rows))

    async def show(self, view: Sheet) -> None:
        self.minimize()
        if view is not self.view:
            self.view.display, self.view = False, view
            view.display = True
            self.set_focus(self._subject if view is self.findings else view.query(".panel").first())
            await self.reload()

    async def turn_to(self, name: str) -> None:
        if name != "overseer":
            await self.show(next((view for view in self.views if view.tab.lower() == name), self.findings))
            await super().turn_to(name)

    @action("chat.ask", "a", "Ask the Overseer", footer="ask", writes=True)
    async def ask(self) -> None:
        """From another tab it is a new question, unless a conversation is under way."""
        fresh = self.view is not self.chat and not self.chat.is_under_way
        await self.show(self.chat)
        await self.chat.begin(fresh=fresh)

    @action("chat.new", "A", "Ask the Overseer in a new conversation", writes=True)
    async def ask_afresh(self) -> None:
        await self.show(self.chat)
        await self.chat.begin(fresh=True)

    @action("chat.plan", "p", "Have the Overseer plan the session", writes=True)
    async def ask_for_plan(self) -> None:
        await self.show(self.chat)
        await self.chat.begin(fresh=True, planning=True)

    @action("tabs.next", "v", "Next view", footer="view")
    async def next_view(self) -> None:
        await self.show(self.views[(self.views.index(self.view) + 1) % len(self.views)])

    @action("tabs.previous", "V", "Previous view")
    async def previous_view(self) -> None:
        await self.show(self.views[self.views.index(self.view) - 1])

    async def show_change(self, ref: str) -> None:
        await (super().show_change(ref) if self.view is self.findings else self.view.load())

    def resized(self) -> None:
        """Each list gets the lines that it needs. If they cannot all fit, the one in use gets most."""
        self.detail.display = self.app.size.height >= _DETAIL_FROM
        lines = dict.fromkeys(self.lists, 3)
        spare = self.app.size.height - 3 - sum(lines.values()) - _DETAIL_LINES * self.detail.display
        for _ in range(spare):
            short = [rows for rows in self.lists if lines[rows] < rows.lines_wanted]
            if short or not self.detail.display:
                lines[min(short or self.lists, key=lambda rows: lines[rows] / (3 if rows is self._subject else 1))] += 1
        for rows, height in lines.items():
            rows.styles.height = height
        self.spawn(self._describe, "detail")

    def highlighted(self, rows: Rows) -> None:
        if rows not in self.lists:
            self.view.highlighted(rows)
        elif rows is self.focused:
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

    def copy(self) -> None:
        if self.view is self.chat:
            self.chat.copy()
        else:
            super().copy()
