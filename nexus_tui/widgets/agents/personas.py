"""The Personas tab: the library's roles, and what each has been asked in this project."""

from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from nexus_core.agents import persona_tools, transcripts
from nexus_core.agents.teams.single import delegate
from nexus_core.errors import Cancelled
from nexus_core.knowledge import personas
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import count, one_line
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.shell.jobs import Job
from nexus_tui.shell.page import Page
from nexus_tui.widgets import cells, states, transcript
from nexus_tui.widgets.agents import words
from nexus_tui.widgets.agents.desk import Desk, announce, refuse_in_demo
from nexus_tui.widgets.agents.turns import turn
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.form import Field, Form, Values
from nexus_tui.widgets.pane import Pane
from nexus_tui.widgets.prompt import Prompt
from nexus_tui.widgets.rows import Rows

_TURNS = 20


class Personas(Desk):
    def __init__(self, page: Page) -> None:
        super().__init__(page, "Personas")
        self.rows = Rows(
            "Personas",
            self._read,
            self._draw,
            lines=2,
            empty="The library has no persona. {persona.new} saves one.",
            help="Specialist roles. Each starts every task afresh, and only reads the project.",
        )
        self.talk = Pane("Transcript", help="The selected persona's latest tasks, with the tools that it called.")
        self.prompt = Prompt(self._send, self.leave)
        self._said: tuple[Record | None, Result] = (None, {})
        self._working: dict[str, list[str]] = {}
        """For each persona that this cockpit has asked: the task, and then the pieces of its answer so far."""
        self._results = False

    def compose(self) -> ComposeResult:
        with Horizontal():
            yield Vertical(self.rows, classes="lists")
            yield Vertical(self.talk, self.prompt, classes="details")

    def _read(self, ctx: Context, limit: int, offset: int) -> Result:
        def label(persona: Record) -> str:
            return f"{persona['name']} {persona['domain']} {persona['description']}"

        page = self.paged(partial(persona_tools.catalog, ctx), label, limit=limit, offset=offset)
        asked = transcripts.by_persona(ctx, self.page.project)
        return page | {"items": [item | {"turns": asked.get(item["name"], 0)} for item in page["items"]]}

    def _draw(self, persona: Record, width: int) -> list[Part]:
        asked = (count(persona["turns"], "task") * bool(persona["turns"]), "$secondary")
        name = cells.spread((one_line(persona["name"]), "bold"), asked, width)
        return [name, (f"  {one_line(persona['description'])}", MUTED)]

    async def describe(self) -> None:
        persona, said = self.rows.selected, {}
        if persona:
            read = partial(transcripts.transcript, agent=persona["ref"], project=self.page.project, limit=_TURNS)
            said = await self.app.store.run(read)
        self._said = persona, said
        self._paint()

    def on_descendant_focus(self) -> None:
        self._paint()

    def on_resize(self) -> None:
        self.call_after_refresh(self._paint)

    def _paint(self) -> None:
        persona, said = self._said
        self.prompt.border_title = cells.line(f"Ask {one_line(persona['name'])}" if persona else "Ask")
        hint = states.with_keys(self.app, "Press {persona.ask}, and type a task")
        self.prompt.placeholder = hint * (not self.prompt.has_focus and bool(persona))
        if not persona:
            self.talk.hint("Select a persona.", title="Transcript")
            return
        width, now = max(20, self.talk.size.width - 1), self.app.store.clock()
        blocks: list[list[Part]] = [[(one_line(persona["description"], 1_000), MUTED)]]
        if earlier := said["total"] - len(said["items"]):
            blocks.append([(f"{count(earlier, 'earlier task')}: see `nexus agent transcript`.", MUTED)])
        blocks += [turn(each, now, width, results=self._results) for each in reversed(said["items"])]
        if pieces := self._working.get(persona["ref"]):
            answer = [transcript.answer("".join(pieces[1:]))] * (len(pieces) > 1)
            blocks.append([transcript.question(pieces[0]), *answer, words.state("running", "working")])
        at_end = persona["ref"] != self.talk.subject or self.talk.is_vertical_scroll_end
        title = cells.line(one_line(persona["name"]), (f" {count(said['total'], 'task')}", MUTED))
        self.talk.show(cells.joined(map(cells.stack, blocks), "\n\n"), title=title, subject=persona["ref"])
        has_calls = any(each["tool_calls"] for each in said["items"])
        self.talk.border_subtitle = self.hints("{agent.results} tool results" * has_calls)
        if at_end:
            self.talk.bottom()

    def as_text(self) -> str:
        self.current()
        return str(self.talk.text.content)

    async def _send(self) -> None:
        persona, task = self.current(), self.prompt.value.strip()
        refuse_in_demo(self.app)
        if persona["ref"] in self._working:
            raise Unavailable(f"{persona['name']} is still working.", f"{self.app.key_for('app.cancel')} cancels that.")
        if not task:
            raise Unavailable("There is no task.", "Type one first.")
        self._working[persona["ref"]] = [task]
        self.prompt.remember([task])
        self.prompt.put("")
        self.page.spawn(partial(self._hear, persona, task))
        self._paint()

    async def _hear(self, persona: Record, task: str) -> None:
        def receive(piece: str) -> None:
            self._working[persona["ref"]].append(piece)
            self._paint()

        work = partial(delegate, agent=persona["ref"], task=task, project=self.page.one_project)
        try:
            await Job(self.app, f"Asking {persona['name']}", on_output=receive).run(work)
        except Exception as error:
            if not isinstance(error, Cancelled) and not self.prompt.value:
                self.prompt.put(task)
            raise
        finally:
            del self._working[persona["ref"]]
            self.redescribe()
        if not (self.display and self.app.page is self.page and self.talk.subject == persona["ref"]):
            self.app.notify(f"{persona['name']} has answered.")

    @action("persona.ask", "a enter", "Give the persona a task", footer="ask", writes=True)
    def ask(self) -> None:
        self.current()
        self.page.set_focus(self.prompt)

    def _form(self, title: str, old: Record) -> Form:
        async def save(values: Values) -> None:
            named: Record = {"name": old.get("name"), **values}
            work = partial(persona_tools.create, **named, replace=bool(old))
            await announce(self.app, persona := await self.app.store.run(work))
            await self.pick(persona["ref"])

        fields = [
            Field("name", "Name", hint="Such as translator"),
            Field("description", "Good at", old.get("description", ""), "Tasks are routed by this"),
            Field("model", "Model", old.get("model", ""), "Empty for the default"),
            Field("instructions", "Prompt", old.get("instructions", ""), lines=8),
        ]
        return Form(title, fields[bool(old) :], save)

    @action("persona.new", "n", "New persona", footer="new", writes=True)
    async def new(self) -> None:
        await self.app.push_screen(self._form("New persona, for all projects", {}))

    @action("persona.edit", "e", "Edit the persona", footer="edit", writes=True)
    async def edit(self) -> None:
        whole = await self.app.store.run(partial(personas.require, name=self.current()["name"]))
        await self.app.push_screen(self._form(f"Edit {one_line(whole['name'])}", whole))

    @action("persona.delete", "d", "Delete the persona", footer="delete", writes=True)
    async def delete(self) -> None:
        await self.app.change(partial(persona_tools.delete, name=self.current()["name"]))

    @action("agent.results", "t", "Show or hide the results of tool calls")
    def switch_results(self) -> None:
        self._results = not self._results
        self._paint()

    @action("view.right", "l right", "Panel to the right", palette=False)
    def to_the_right(self) -> None:
        self.page.set_focus(self.talk)

    @action("view.left", "h left", "Panel to the left", palette=False)
    def to_the_left(self) -> None:
        self.leave()
