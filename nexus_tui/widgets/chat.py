"""The chat with the Overseer: the conversation, what it cites, earlier advice, and the line to ask in."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from textual.app import ComposeResult
from textual.containers import Container

from nexus_core.agents.overseer import advice, asking, citations
from nexus_core.errors import Cancelled, NexusError
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import KINDS, Record
from nexus_core.text import one_line
from nexus_core.work import removal
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.shell.jobs import Job
from nexus_tui.shell.page import Page
from nexus_tui.widgets import cells, record, transcript
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.form import Field, Form, Values
from nexus_tui.widgets.pane import Pane
from nexus_tui.widgets.prompt import Prompt
from nexus_tui.widgets.rows import Rows, listed
from nexus_tui.widgets.views import Sheet

_REMEMBERED = 200
_WELCOME = (
    "The Overseer is a model that answers from this project's records, and cites them.\n\n"
    "Press {chat.ask} to ask a question, or {chat.plan} for a plan. No model is contacted until then."
)


@dataclass
class _Asked:
    """A question that has no record yet: it is being answered, or it failed."""

    question: str
    earlier: list[Record]
    job: Job | None = None
    text: str = ""
    problem: NexusError | None = None


class Chat(Sheet):
    DEFAULT_CSS = """
    Chat #talk { layout: horizontal; height: 1fr; }
    Chat #answer { width: 1fr; height: 1fr; }
    Chat #beside { width: 46; height: 1fr; }
    Chat #beside #history { height: 2fr; }
    """

    def __init__(self, page: Page) -> None:
        super().__init__("Chat")
        self._page = page
        self.answer = Pane("Answer", help="The conversation up to the advice that is selected.", id="answer")
        self.cited = Rows(
            "Cited",
            self._read_cited,
            self._draw_cited,
            empty="Nothing is cited. Press {chat.ask} to ask.",
            help="The records that the answer cites, as they are now.",
        )
        self.history = Rows(
            "Advice",
            self._read_history,
            self._draw_history,
            empty="None yet. Press {chat.ask} to ask.",
            help="Earlier answers, with your verdicts: + accepted, ✓ worked, ~ partial, ✗ wrong, − rejected.",
            id="history",
        )
        self.prompt = Prompt(self._send, lambda: page.set_focus(self.answer))
        self._said: list[Record] = []
        self._asked: _Asked | None = None
        self._fresh = self._planning = self.is_under_way = False
        self._project: object = self
        self._filter = ""

    def compose(self) -> ComposeResult:
        with Container(id="talk"):
            yield self.answer
            with Container(id="beside"):
                yield self.cited
                yield self.history
        yield self.prompt

    def _read_history(self, ctx: Context, limit: int, offset: int) -> Result:
        page = advice.list_advice(ctx, query=self._page.filter, project=self._page.project, limit=limit, offset=offset)
        return page | {"unfiltered": sum(page["verdicts"].values())}

    def _draw_history(self, item: Record, width: int) -> list[Part]:
        left = cells.line(transcript.VERDICTS[item["verdict"]], " ", one_line(item["question"]))
        return [cells.spread(left, (cells.age(item["created_at"], self.app.store.clock()), MUTED), width)]

    def _read_cited(self, ctx: Context, limit: int, offset: int) -> Result:
        cited = self._said[-1]["cited"] if self._said and not self._asked else []
        return listed([found for ref in cited if (found := advice.cited_record(ctx, ref))], limit, offset)

    @staticmethod
    def _draw_cited(item: Record, width: int) -> list[Part]:
        left = cells.line((item["ref"], "$secondary"), " ", one_line(KINDS[item["kind"]].title(item)))
        state = render.state(item).replace("_", " ")
        return [cells.spread(left, (state * (state in ("done", "deprecated", "cleared", "superseded")), MUTED), width)]

    async def load(self) -> None:
        if self._project != self._page.project:
            self._project = self._page.project
            found = await self.app.store.run(partial(advice.list_advice, project=self._project, limit=_REMEMBERED))
            self.prompt.remember(each["question"] for each in found["items"] if each["mode"] == "ask")
        if self._filter != self._page.filter:
            self._filter = self._page.filter
            self._browse()
        await self.history.reload()
        await self._follow()

    def highlighted(self, rows: Rows) -> None:
        if rows is self.history:
            if rows is self._page.focused:
                self._browse()
            self._page.spawn(self._follow, "chat")

    def _browse(self) -> None:
        """Looking through earlier advice puts away a new or failed question, but not one that is being answered."""
        if not self._is_answering:
            self._fresh, self._asked = False, None

    @property
    def _is_answering(self) -> bool:
        return bool(self._asked and self._asked.job)

    async def _follow(self) -> None:
        """Show the conversation that led to the selected advice."""
        chosen = None if self._fresh else self.history.selected
        said = await self.app.store.run(partial(advice.conversation, advice=chosen)) if chosen else []
        if chosen == (None if self._fresh else self.history.selected):
            self._said = said
            self._draw()
            await self.cited.reload()

    def _draw(self) -> None:
        asked = self._asked
        said = asked.earlier if asked else self._said
        title = "Plan" if self._planning else f"Follow up on {said[-1]['ref']}" if said else "Ask"
        self.prompt.border_title = cells.line(title)
        self.prompt.placeholder = "A goal, or nothing for whatever is most pressing" * self._planning
        if not said and not asked:
            self.answer.hint(_WELCOME)
            return
        lines = transcript.exchanges(said, self.app.store.clock())
        if asked:
            lines += [transcript.question(asked.question), *[transcript.answer(asked.text)] * bool(asked.text)]
            lines += transcript.failure(asked.problem) if asked.problem else []
            lines += [(f"{asked.job.reached[0] or 'Asking'}…", MUTED)] if asked.job and not asked.text else []
        subject = id(asked) if asked else said[-1]["ref"]
        # The view follows a growing answer, unless the user has scrolled back.
        at_end = subject != self.answer.subject or self.answer.is_vertical_scroll_end
        self.answer.subject = subject
        self.answer.show(cells.stack(lines if asked else lines[:-1]), subject=subject)
        if at_end:
            self.answer.bottom()

    async def begin(self, *, fresh: bool, planning: bool = False) -> None:
        self._planning = planning
        if fresh:
            self._fresh, self._asked = True, self._asked if self._is_answering else None
        self._page.set_focus(self.prompt)
        await self._follow()

    async def _send(self) -> None:
        text, scope = self.prompt.value.strip(), self._page.project
        if self._is_answering:
            raise Unavailable("The Overseer is still answering.", f"{self.app.key_for('app.cancel')} cancels that.")
        if not text and not self._planning:
            raise Unavailable("There is no question.", "Type one first.")
        earlier = [] if self._planning else self._asked.earlier if self._asked else self._said
        work = partial(asking.ask, question=text, project=scope, follows=earlier[-1]["id"] if earlier else None)
        if self._planning:
            work = partial(asking.make_plan, goal=text, project=scope)
        self._asked = asked = _Asked(f"Plan: {text or 'the next stretch of work'}" if self._planning else text, earlier)

        def receive(piece: str) -> None:
            asked.text += piece
            self._draw()

        asked.job = Job(self.app, "Asking the Overseer", on_progress=self._draw, on_output=receive)
        self.prompt.remember([text])
        self.prompt.put("")
        self.is_under_way = True
        self._page.set_focus(self.answer)
        self._page.spawn(partial(self._hear, asked, asked.job, work, text))
        await self._follow()

    async def _hear(self, asked: _Asked, job: Job, work: Callable[[Context], Result], typed: str) -> None:
        try:
            kept = await job.run(work)
        except Exception as error:  # noqa: BLE001
            asked.problem = self.app.explain(error)
            if not isinstance(error, Cancelled):
                self.prompt.put(self.prompt.value or typed)
            elif unfinished := citations.named(error.next_step):
                await self._turn_to(unfinished[0])
            if not self._is_in_view:
                self.app.report(asked.problem)
        else:
            await self._turn_to(kept["ref"])
            if not self._is_in_view:
                self.app.notify(f"The Overseer has answered. It is on screen {self.app.key_for('screen.overseer')}.")
        asked.job = None
        await self.load()

    async def _turn_to(self, ref: str) -> None:
        if self._page.filter:
            await self._page.set_filter("")
        await self.history.reload(ref)
        self._asked, self._fresh, self._planning = None, False, False

    @property
    def _is_in_view(self) -> bool:
        return self.display and self.app.page is self._page

    def _current(self) -> Record:
        if self._asked or not self._said:
            waiting = "Wait for this one." if self._is_answering else f"{self.app.key_for('chat.ask')} asks for one."
            raise Unavailable("There is no answer to act on.", waiting)
        return self._said[-1]

    def copy(self) -> None:
        self.app.copy_to_clipboard(self._current()["answer"])
        self.app.notify("Copied the answer")

    @action("advice.task", "n", "Make a task of the answer, or of each new step", footer="make task", writes=True)
    async def make_tasks(self) -> None:
        await self.app.change(partial(advice.to_tasks, id=self._current()["id"]))

    @action("advice.verdict", "e", "Give your verdict on the answer", footer="verdict", writes=True)
    async def judge(self) -> None:
        item = self._current()

        async def save(values: Values) -> None:
            verdict = advice.verdict_of(values["verdict"].strip() or item["verdict"])
            await self.app.change(partial(advice.judge, id=item["id"], verdict=verdict, note=values["note"]))

        fields = [
            Field("verdict", "Verdict", hint="accepted, worked, partial, wrong or rejected"),
            Field("note", "Why", one_line(item["note"], 4_000), "Later answers take this into account"),
        ]
        await self.app.push_screen(Form(f"Verdict on {item['ref']}, now {item['verdict']}", fields, save))

    @action("advice.delete", "d", "Delete the answer", writes=True)
    async def delete(self) -> None:
        await self.app.change(partial(removal.delete, ref=self._current()["ref"]))

    @action("record.open", "enter", "Open the selected record", footer="open")
    async def open(self) -> None:
        """In the answer it opens what is cited, and among several it goes to their list."""
        if self._page.focused is self.history:
            self._page.set_focus(self.answer)
        elif not self.cited.selected:
            raise Unavailable(f"{self._current()['ref']} cites no record.", "Ask what it is based on.")
        elif self._page.focused is self.cited or self.cited.total == 1:
            await record.open_record(self.app, self.cited.selected["ref"])
        else:
            self._page.set_focus(self.cited)
