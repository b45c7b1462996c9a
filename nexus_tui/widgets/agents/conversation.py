"""What the Pool and Personas tabs share: the selected one's transcript, and a prompt that asks it."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from nexus_core.agents import transcripts
from nexus_core.errors import Cancelled, NexusError
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import count, one_line
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.shell.jobs import Job
from nexus_tui.shell.page import Page
from nexus_tui.widgets import cells, states, transcript
from nexus_tui.widgets.agents import words
from nexus_tui.widgets.agents.desk import Desk, Work, refuse_in_demo
from nexus_tui.widgets.agents.turns import turn
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.pane import Pane
from nexus_tui.widgets.prompt import Prompt

_TURNS = 20


@dataclass
class _Asked:
    """A question from this cockpit that is being answered, or that failed."""

    message: str
    after: int
    """The id of the last turn before it."""
    job: Job | None = None
    text: str = ""
    problem: NexusError | None = None


class Conversation(Desk):
    TURN: ClassVar[str]
    """What one exchange is called."""
    PLACEHOLDER: ClassVar[str]
    NOBODY: ClassVar[str]
    """Shown while no row is selected."""

    def __init__(self, page: Page, tab: str, *, help: str) -> None:
        super().__init__(page, tab)
        self.talk = Pane("Transcript", help=help)
        self.prompt = Prompt(self._send, self.leave)
        self.asked: dict[str, _Asked] = {}
        self._said: tuple[Record | None, Result] = (None, {})
        self._results = False

    def asking(self, member: Record, message: str) -> Work:
        raise NotImplementedError

    def introduction(self, member: Record, *, alone: bool) -> str:
        """What stands above its turns. `alone` says that there are none."""
        raise NotImplementedError

    async def describe(self) -> None:
        member, said = self.rows.selected, {}
        if member:
            project = member.get("project") or self.page.project
            read = partial(transcripts.transcript, agent=member["ref"], project=project, limit=_TURNS)
            said = await self.app.store.run(read)
            if member["ref"] != self.talk.subject:
                self.prompt.remember(each["message"] for each in said["items"])
        self._said = member, said
        self._paint()

    def on_descendant_focus(self) -> None:
        self._paint()

    def on_resize(self) -> None:
        self.call_after_refresh(self._paint)

    def _paint(self) -> None:
        member, said = self._said
        self.prompt.border_title = cells.line(f"Ask {one_line(member['name'])}" if member else "Ask")
        is_offered = bool(member) and not self.prompt.has_focus
        self.prompt.placeholder = states.with_keys(self.app, self.PLACEHOLDER) * is_offered
        if not member:
            self.talk.border_subtitle = ""
            self.talk.hint(self.NOBODY, title="Transcript")
            return
        blocks = self._exchanges(member, said)
        if earlier := said["total"] - len(said["items"]):
            blocks.insert(0, [(f"{count(earlier, f'earlier {self.TURN}')}: see `nexus agent transcript`.", MUTED)])
        if introduction := self.introduction(member, alone=not blocks):
            blocks.insert(0, [(introduction, MUTED)])
        # The view follows a growing answer, unless the user has scrolled back.
        at_end = member["ref"] != self.talk.subject or self.talk.is_vertical_scroll_end
        self.talk.subject = member["ref"]
        title = cells.line(one_line(member["name"]), (f" {count(said['total'], self.TURN)}", MUTED))
        self.talk.show(cells.joined(map(cells.stack, blocks), "\n\n"), title=title, subject=member["ref"])
        has_calls = any(each["tool_calls"] for each in said["items"])
        self.talk.border_subtitle = self.hints("{agent.results} tool results" * has_calls)
        if at_end:
            self.talk.bottom()

    def _exchanges(self, member: Record, said: Result) -> list[list[Part]]:
        """The stored turns, oldest first, and whatever this cockpit knows beyond them."""
        asked, width = self.asked.get(member["ref"]), max(20, self.talk.size.width - 1)
        since = [each for each in said["items"] if asked and each["id"] > asked.after]
        own = next((each for each in since if each["author"] == "user"), None)
        if asked and not asked.job and since and since[0]["message"] != asked.message:
            asked = None  # It failed, and the conversation has gone on.
        blocks = []
        for each in reversed(said["items"]):
            streamed = asked.text if asked and each is own else ""
            blocks.append(turn(each, self.app.store.clock(), width, results=self._results, streamed=streamed))
        if asked and not own:
            blocks.append([transcript.question(asked.message), *[transcript.answer(asked.text)] * bool(asked.text)])
        if asked and asked.problem:
            if not own or own["status"] == "done":
                blocks[-1] += transcript.failure(asked.problem)
            elif not isinstance(asked.problem, Cancelled):
                blocks[-1].append((asked.problem.next_step, MUTED))
        if blocks and (member.get("status") == "busy" or (asked and asked.job)):
            stage = asked.job.reached[0] if asked and asked.job and not own else ""
            blocks[-1].append(words.state("running", stage or "working"))
        return blocks

    def as_text(self) -> str:
        self.current()
        return str(self.talk.text.content)

    def start_typing(self) -> None:
        self.current()
        self.page.set_focus(self.prompt)

    async def _send(self) -> None:
        member, text = self.current(), self.prompt.value.strip()
        refuse_in_demo(self.app)
        if (earlier := self.asked.get(member["ref"])) and earlier.job:
            cancel = self.app.key_for("app.cancel")
            raise Unavailable(f"{member['name']} is still answering.", f"{cancel} cancels that.")
        if not text:
            raise Unavailable("There is no message.", "Type one first.")
        await self.describe()
        self.asked[member["ref"]] = asked = _Asked(text, max((it["id"] for it in self._said[1]["items"]), default=0))

        def receive(piece: str) -> None:
            asked.text += piece
            self._paint()

        asked.job = Job(self.app, f"Asking {member['name']}", on_progress=self._paint, on_output=receive)
        self.prompt.remember([text])
        self.prompt.put("")
        self.talk.subject = None
        self._paint()
        self.page.spawn(partial(self._hear, member, asked, asked.job))

    async def _hear(self, member: Record, asked: _Asked, job: Job) -> None:
        try:
            await job.run(self.asking(member, asked.message))
        except Exception as error:  # noqa: BLE001
            asked.problem = self.app.explain(error)
        asked.job, name = None, member["name"]
        await self.describe()
        if not (self.display and self.app.page is self.page and self.talk.subject == member["ref"]):
            self.app.notify(f"{name}: {asked.problem}" if asked.problem else f"{name} has answered.")
        elif asked.problem and not isinstance(asked.problem, Cancelled) and not self.prompt.value:
            self.prompt.put(asked.message)
        if not asked.problem:
            del self.asked[member["ref"]]
        await self.load()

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
