"""The Personas tab: the library's roles, and what each has been asked in this project."""

from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from nexus_core.agents import persona_tools, transcripts
from nexus_core.agents.teams.single import delegate
from nexus_core.knowledge import personas
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import count, one_line
from nexus_tui.shell.actions import action
from nexus_tui.shell.page import Page
from nexus_tui.widgets import cells
from nexus_tui.widgets.agents.conversation import Conversation
from nexus_tui.widgets.agents.desk import Work, announce
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.form import Field, Form, Values
from nexus_tui.widgets.rows import Rows


class Personas(Conversation):
    TURN, PLACEHOLDER, NOBODY = "task", "Press {persona.ask}, and type a task", "Select a persona."

    def __init__(self, page: Page) -> None:
        super().__init__(page, "Personas", help="The selected persona's latest tasks, with the tools that it called.")
        self.rows = Rows(
            "Personas",
            self._read,
            self._draw,
            lines=2,
            empty="The library has no persona. {persona.new} saves one.",
            help="Specialist roles. Each starts every task afresh, and only reads the project.",
        )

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

    def asking(self, member: Record, message: str) -> Work:
        return partial(delegate, agent=member["ref"], task=message, project=self.page.one_project)

    def introduction(self, member: Record, *, alone: bool) -> str:
        return one_line(member["description"], 1_000)

    @action("persona.ask", "a enter", "Give the persona a task", footer="ask", writes=True)
    def ask(self) -> None:
        self.start_typing()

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
