"""The Pool tab: the standing agents, the conversation with the selected one, and the budgets."""

from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from nexus_core.agents import pool, roster, transcripts, turns
from nexus_core.automation.broadcast import broadcast
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import one_line
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.shell.jobs import Job
from nexus_tui.shell.page import Page
from nexus_tui.widgets import cells, states
from nexus_tui.widgets.agents import budgets, pool_dialogs, words
from nexus_tui.widgets.agents.conversation import Conversation
from nexus_tui.widgets.agents.desk import Work, names, refuse_in_demo
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.form import Field, Form, Values
from nexus_tui.widgets.rows import Rows


class Pool(Conversation):
    TURN, PLACEHOLDER = "turn", "Press {agent.ask}, and type"
    NOBODY = (
        "The pool is a standing team: named agents that keep their history across restarts, share the project's memory"
        " and keep to your budgets.\n\n{agent.new} creates one. No model is contacted until you ask it something."
    )

    def __init__(self, page: Page) -> None:
        super().__init__(page, "Pool", help="The selected agent's latest turns, with the tools that it called.")
        self.rows = Rows(
            "Pool",
            self._read,
            self._draw,
            lines=3,
            gap=1,
            empty="No agents yet. {agent.new} creates one.",
            help="Each agent's state, role and model. +write and +commands are what you have granted it.",
        )
        self.budgets = budgets.Budgets()

    def compose(self) -> ComposeResult:
        with Horizontal():
            yield Vertical(self.rows, self.budgets, classes="lists")
            yield Vertical(self.talk, self.prompt, classes="details")

    def _read(self, ctx: Context, limit: int, offset: int) -> Result:
        def label(agent: Record) -> str:
            return " ".join([agent["name"], agent["role"], agent["model"], *(f"#{tag}" for tag in agent["tags"])])

        return self.paged(partial(pool.status, ctx, project=self.page.project), label, limit=limit, offset=offset)

    def _draw(self, agent: Record, width: int) -> list[Part]:
        project = (one_line(agent["project"], 20) * (self.page.project != self.page.one_project), "$accent")
        age = cells.age(agent["last_at"], self.app.store.clock()) if agent["last_at"] else ""
        state = cells.line(words.state(agent["status"]), (f" {age:>3}", MUTED))
        facts: list[Part] = [(one_line(agent["model"]), "$secondary")]
        facts += [(f"+{grant}", "$warning") for grant in reversed(agent["grants"])]
        facts += [(f"#{one_line(tag).removeprefix('#')}", MUTED) for tag in agent["tags"]]
        name = cells.joined([(one_line(agent["name"]), "bold"), project], " ")
        return [cells.spread(name, state, width), one_line(agent["role"]), cells.joined(facts, " ")]

    async def load(self) -> None:
        await super().load()
        await self.budgets.reload()
        self.rows.border_subtitle = self.hints(
            "{agent.rights} rights · {agent.budget} budget · {agent.reset} reset" * bool(self.rows.total)
        )

    def asking(self, member: Record, message: str) -> Work:
        return partial(turns.ask, agent=member["ref"], project=member["project"], message=message)

    def introduction(self, member: Record, *, alone: bool) -> str:
        rights = f"{one_line(member['name'])} may {roster.abilities(member)}. "
        return rights + states.with_keys(self.app, "{agent.ask} asks it something.") if alone else ""

    def _named(self) -> dict[str, str]:
        agent = self.current()
        return {"agent": agent["ref"], "project": agent["project"]}

    @action("agent.ask", "a enter", "Ask the agent", footer="ask", writes=True)
    def ask(self) -> None:
        self.start_typing()

    @action("agent.new", "n", "New agent", footer="new", writes=True)
    async def new(self) -> None:
        await self.app.push_screen(pool_dialogs.spawn(self.page, self.pick))

    @action("agent.configure", "e", "Configure the agent", footer="edit", writes=True)
    async def configure(self) -> None:
        await self.app.push_screen(pool_dialogs.configure(self.page, self.current()))

    @action("agent.broadcast", "A", "Ask all agents, or those with a tag", footer="ask all", writes=True)
    async def broadcast(self) -> None:
        self.current()
        refuse_in_demo(self.app)

        async def hear(values: Values) -> None:
            tags, project = names(values["tags"]), self.page.project
            work = partial(broadcast, message=values["message"], tags=tags, project=project)
            result = await Job(self.app, "Asking the pool").run(work)
            everyone = result["answered"] == result["total"]
            summary = turns.broadcast_text(result, with_answers=False)
            self.app.notify(summary, severity="information" if everyone else "warning", timeout=10)
            await self.load()

        async def save(values: Values) -> None:
            if not values["message"].strip():
                raise Unavailable("There is no message.", "Type one first.")
            if not await self.app.store.run(
                partial(roster.members, project=self.page.project, tags=names(values["tags"]))
            ):
                raise Unavailable("No agent has any of those tags.", "Leave them out to ask all.")
            self.page.spawn(partial(hear, values))

        fields = [Field("message", "Message"), Field("tags", "Only the tags", hint="Separated by commas")]
        form = Form("Ask the pool, on one shared budget", fields, save)
        form.verb = "ask"
        await self.app.push_screen(form)

    @action("agent.stop", "x", "Stop the turn that the agent is taking", footer="stop", writes=True)
    async def stop(self) -> None:
        if (asked := self.asked.get(self.current()["ref"])) and asked.job:
            asked.job.cancel()
        else:
            await self.app.change(partial(transcripts.stop, **self._named()))

    @action("agent.kill", "d", "Kill the agent: remove it with its history", footer="kill", writes=True)
    async def kill(self) -> None:
        await self.app.change(partial(pool.kill, **self._named()))

    @action("agent.reset", "r", "Reset the agent: clear its history", writes=True)
    async def reset(self) -> None:
        self.asked = {ref: asked for ref, asked in self.asked.items() if asked.job}
        await self.app.change(partial(pool.reset, **self._named()))

    @action("agent.rights", "p", "Let the agent write files or run commands", writes=True)
    async def permit(self) -> None:
        await self.app.push_screen(pool_dialogs.permit(self.page, self.current()))

    @action("agent.budget", "b", "Set the agent's daily budget", writes=True)
    async def budget(self) -> None:
        agent = self.current()
        label = f"{one_line(agent['name'])}'s day"
        await self.app.push_screen(budgets.form(self.app, label, agent["limits"], period="agent", **self._named()))
