"""The Pool tab: the standing agents, the conversation with the selected one, and the budgets."""

from dataclasses import dataclass
from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from nexus_core.agents import pool, roster, transcripts, turns
from nexus_core.automation.broadcast import broadcast
from nexus_core.errors import Cancelled, NexusError
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import count, one_line
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.shell.jobs import Job
from nexus_tui.shell.page import Page
from nexus_tui.widgets import cells, states, transcript
from nexus_tui.widgets.agents import budgets, pool_dialogs, words
from nexus_tui.widgets.agents.desk import Desk, names, refuse_in_demo
from nexus_tui.widgets.agents.turns import turn
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.form import Field, Form, Values
from nexus_tui.widgets.pane import Pane
from nexus_tui.widgets.prompt import Prompt
from nexus_tui.widgets.rows import Rows

_TURNS = 20
_WELCOME = (
    "The pool is a standing team: named agents that keep their history across restarts, share the project's memory"
    " and keep to your budgets.\n\n{agent.new} creates one. No model is contacted until you ask it something."
)


@dataclass
class _Asked:
    """A question from this cockpit that is being answered, or that failed."""

    message: str
    after: int
    """The id of the agent's last turn before it."""
    job: Job | None = None
    text: str = ""
    problem: NexusError | None = None


class Pool(Desk):
    def __init__(self, page: Page) -> None:
        super().__init__(page, "Pool")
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
        self.talk = Pane("Transcript", help="The selected agent's latest turns, with the tools that it called.")
        self.prompt = Prompt(self._send, self.leave)
        self._asked: dict[str, _Asked] = {}
        self._said: tuple[Record | None, Result] = (None, {})
        self._results = False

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

    async def describe(self) -> None:
        agent, said = self.rows.selected, {}
        if agent:
            read = partial(transcripts.transcript, agent=agent["ref"], project=agent["project"], limit=_TURNS)
            said = await self.app.store.run(read)
            if agent["ref"] != self.talk.subject:
                self.prompt.remember(each["message"] for each in said["items"])
        self._said = agent, said
        self._paint()

    def on_descendant_focus(self) -> None:
        self._paint()

    def on_resize(self) -> None:
        self.call_after_refresh(self._paint)

    def _paint(self) -> None:
        agent, said = self._said
        self.prompt.border_title = cells.line(f"Ask {one_line(agent['name'])}" if agent else "Ask")
        self.prompt.placeholder = states.with_keys(self.app, "Press {agent.ask}, and type") * (
            not self.prompt.has_focus and bool(agent)
        )
        if not agent:
            self.talk.border_subtitle = ""
            self.talk.hint(_WELCOME, title="Transcript")
            return
        asked, earlier = self._asked.get(agent["ref"]), said["total"] - len(said["items"])
        blocks: list[list[Part]] = [
            [(f"{count(earlier, 'earlier turn')}: see `nexus agent transcript`.", MUTED)]
        ] * bool(earlier)
        own = asked and next((it for it in said["items"] if it["id"] > asked.after and it["author"] == "user"), None)
        for each in reversed(said["items"]):
            streamed = asked.text if asked and each is own else ""
            width = max(20, self.talk.size.width - 1)
            blocks.append(turn(each, self.app.store.clock(), width, results=self._results, streamed=streamed))
        if asked and not own:
            blocks.append([transcript.question(asked.message), *[transcript.answer(asked.text)] * bool(asked.text)])
            blocks[-1] += transcript.failure(asked.problem) if asked.problem else []
        elif asked and asked.problem and not isinstance(asked.problem, Cancelled):
            blocks[-1].append((asked.problem.next_step, MUTED))
        if blocks and (agent["status"] == "busy" or (asked and asked.job)):
            stage = asked.job.reached[0] if asked and asked.job and not own else ""
            blocks[-1].append(words.state("running", stage or "working"))
        first = f"{one_line(agent['name'])} may {roster.abilities(agent)}. "
        nothing = (first + states.with_keys(self.app, "{agent.ask} asks it something."), MUTED)
        # The view follows a growing answer, unless the user has scrolled back.
        at_end = agent["ref"] != self.talk.subject or self.talk.is_vertical_scroll_end
        self.talk.subject = agent["ref"]
        title = cells.line(one_line(agent["name"]), (f" {count(said['total'], 'turn')}", MUTED))
        content = cells.joined([cells.stack(block) for block in blocks] or [nothing], "\n\n")
        self.talk.show(content, title=title, subject=agent["ref"])
        has_calls = any(each["tool_calls"] for each in said["items"])
        self.talk.border_subtitle = self.hints("{agent.results} tool results" * has_calls)
        if at_end:
            self.talk.bottom()

    def as_text(self) -> str:
        self.current()
        return str(self.talk.text.content)

    def _named(self) -> dict[str, str]:
        agent = self.current()
        return {"agent": agent["ref"], "project": agent["project"]}

    async def _send(self) -> None:
        agent, text = self.current(), self.prompt.value.strip()
        refuse_in_demo(self.app)
        if (earlier := self._asked.get(agent["ref"])) and earlier.job:
            raise Unavailable(f"{agent['name']} is still answering.", f"{self.app.key_for('app.cancel')} cancels that.")
        if not text:
            raise Unavailable("There is no message.", "Type one first.")
        await self.describe()
        self._asked[agent["ref"]] = asked = _Asked(text, max((it["id"] for it in self._said[1]["items"]), default=0))

        def receive(piece: str) -> None:
            asked.text += piece
            self._paint()

        asked.job = Job(self.app, f"Asking {agent['name']}", on_progress=self._paint, on_output=receive)
        self.prompt.remember([text])
        self.prompt.put("")
        self.talk.subject = None
        self._paint()
        self.page.spawn(partial(self._hear, agent, asked, asked.job))

    async def _hear(self, agent: Record, asked: _Asked, job: Job) -> None:
        try:
            await job.run(partial(turns.ask, agent=agent["ref"], project=agent["project"], message=asked.message))
        except Exception as error:  # noqa: BLE001
            asked.problem = self.app.explain(error)
        asked.job = None
        await self.describe()
        if not (self.display and self.app.page is self.page and self.talk.subject == agent["ref"]):
            self.app.notify(f"{agent['name']}: {asked.problem}" if asked.problem else f"{agent['name']} has answered.")
        elif asked.problem and not isinstance(asked.problem, Cancelled) and not self.prompt.value:
            self.prompt.put(asked.message)
        if not asked.problem:
            del self._asked[agent["ref"]]
        await self.load()

    @action("agent.ask", "a enter", "Ask the agent", footer="ask", writes=True)
    def ask(self) -> None:
        self.current()
        self.page.set_focus(self.prompt)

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
        if (asked := self._asked.get(self.current()["ref"])) and asked.job:
            asked.job.cancel()
        else:
            await self.app.change(partial(transcripts.stop, **self._named()))

    @action("agent.kill", "d", "Kill the agent: remove it with its history", footer="kill", writes=True)
    async def kill(self) -> None:
        await self.app.change(partial(pool.kill, **self._named()))

    @action("agent.reset", "r", "Reset the agent: clear its history", writes=True)
    async def reset(self) -> None:
        self._asked = {ref: asked for ref, asked in self._asked.items() if asked.job}
        await self.app.change(partial(pool.reset, **self._named()))

    @action("agent.rights", "p", "Let the agent write files or run commands", writes=True)
    async def permit(self) -> None:
        await self.app.push_screen(pool_dialogs.permit(self.page, self.current()))

    @action("agent.budget", "b", "Set the agent's daily budget", writes=True)
    async def budget(self) -> None:
        agent = self.current()
        label = f"{one_line(agent['name'])}'s day"
        await self.app.push_screen(budgets.form(self.app, label, agent["limits"], period="agent", **self._named()))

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
