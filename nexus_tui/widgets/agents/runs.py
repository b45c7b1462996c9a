"""The Runs tab: each run's attempts side by side, with the diff or live output of the chosen one."""

from functools import partial

from textual import events
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from nexus_core.automation.engine.views import ENDED
from nexus_core.automation.runs import board, ledger, views
from nexus_core.errors import NexusError
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.store.kinds.runs import ACTIVE
from nexus_core.text import count, one_line
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.shell.page import Page
from nexus_tui.widgets import cells, lines, record
from nexus_tui.widgets.agents import attempts, run_dialogs, words
from nexus_tui.widgets.agents.attempts import Attempts
from nexus_tui.widgets.agents.desk import Desk
from nexus_tui.widgets.agents.overlaps import Overlaps
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.dialogs import Reader
from nexus_tui.widgets.lines import Line, Lines
from nexus_tui.widgets.rows import Rows

_WELCOME = (
    "A run gives a task to one or more agents, each in a git worktree of its own. Your check decides which attempts"
    " pass, and you decide which is merged.\n\n{run.new} runs a task, and {run.board} works through the whole board."
)
_AT_WORK = ("queued", "running", "checking")


class Runs(Desk):
    def __init__(self, page: Page) -> None:
        super().__init__(page, "Runs", urgent=True)
        self.rows = Rows(
            "Runs",
            self._read,
            self._draw,
            lines=2,
            slow=True,
            empty="No runs yet. {run.new} runs a task.",
            help="Those at work, then those in review, then the newest. The signs after each are its attempts.",
        )
        self.text = Lines("Diff", help="What the chosen attempt changed or, while it works, its live output.")
        self.attempts, self.overlaps = Attempts(self.text), Overlaps()
        self._mode = ""
        """`diff`, `output` or `compare`, once the user has chosen one for this run."""
        self._shown: tuple[object, ...] = ()
        self._output: tuple[str, str, int] = ("", "", 0)
        self._board: Record | None = None

    def compose(self) -> ComposeResult:
        with Container(classes="split"):
            yield Vertical(self.rows, self.overlaps, classes="lists")
            yield Vertical(self.attempts, self.text, classes="details")

    def _read(self, ctx: Context, limit: int, offset: int) -> Result:
        listing = partial(views.list_runs, ctx, project=self.page.project)
        return self.paged(listing, views.line, limit=limit, offset=offset)

    def _draw(self, run: Record, width: int) -> list[Part]:
        signs = cells.line(*map(attempts.sign, run["attempts"]))
        project = (one_line(run["project"], 20) * (self.page.project != self.page.one_project), "$accent")
        clash = ("! overlap" * bool(run["overlaps"]), "$warning")
        facts = [words.state(run["status"]), clash, (f"{run['ref']} task:{run['task_id']}", MUTED), project]
        age = (f" {cells.age(run['updated_at'], self.app.store.clock()):>3}", MUTED)
        title = (one_line(run["title"]), MUTED * (run["status"] in ("merged", "discarded")))
        return [title, cells.spread(cells.joined(facts, " "), cells.line(signs, age), width)]

    async def load(self) -> None:
        await super().load()
        await self.overlaps.reload()
        if self.overlaps.has_focus and not self.overlaps.total:
            self.leave()
        self.overlaps.display = bool(self.overlaps.total)
        self.overlaps.styles.height = 2 + 3 * min(self.overlaps.total, 1 if self.page.narrow else 3)
        latest = await self.app.store.slow(board.latest)
        self._board = latest if latest and latest["status"] not in ENDED else None
        running = cells.line(words.state("running", "the board runs"), " ", self.hints("{run.stop-board} stops it"))
        self.rows.border_subtitle = (
            running if self._board else self.hints("{run.new} run a task · {run.board} the board")
        )

    def highlighted(self, rows: Rows) -> None:
        self._follow_list()
        self.redescribe()

    def _follow_list(self) -> None:
        run, before = self.rows.selected, self.attempts.run
        if not (run and before) or (run["ref"], run["status"]) != (before["ref"], before["status"]):
            self._mode = ""
        self.attempts.show(run)

    def on_attempts_chosen(self) -> None:
        self.redescribe()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        self.set_class(event.widget in (self.attempts, self.text), "-inside")

    def _enter(self) -> None:
        self.add_class("-inside")
        self.page.set_focus(self.attempts)

    async def pick(self, ref: str) -> None:
        await super().pick(ref)
        self._enter()

    def tick(self) -> None:
        if (attempt := self.attempts.selected) and attempt["status"] in _AT_WORK and self._showing(attempt) == "output":
            self.redescribe()

    def _showing(self, attempt: Record) -> str:
        has_diff = attempt["status"] not in ledger.UNFINISHED and attempt["files_changed"]
        return self._mode or ("diff" if has_diff else "output")

    async def describe(self) -> None:
        self._follow_list()
        run, attempt = self.attempts.run, self.attempts.selected
        if not (run and attempt):
            self._shown = ()
            self.text.border_subtitle = ""
            self.text.hint(_WELCOME, title="Diff")
            return
        mode = self._showing(attempt)
        rival = next((each for each in run["attempts"] if each is not attempt), None) if mode == "compare" else None
        subject = (attempt["ref"], mode)
        wanted = (subject, attempt["head"], attempt["status"])
        if mode != "output" and wanted == self._shown and attempt["status"] not in _AT_WORK:
            return
        try:
            found = await (self._listen(run, attempt) if mode == "output" else self._compare(run, attempt, rival))
        except NexusError as error:
            found = lines.of_text(f"✗ {error}", "$error")
        self._shown, name = wanted, f"#{attempt['number']}"
        title = f"Output of {name}" if mode == "output" else f"Diff of {name}"
        title += f" against #{rival['number']}" if rival else ""
        live = (" ● live" * (mode == "output" and attempt["status"] in _AT_WORK), "$primary")
        self.text.show(found, title=cells.line(title, live), subject=subject, follow=mode == "output")
        hints = "{run.output} diff" if mode == "output" else "{run.output} output · {run.next-file} next file"
        self.text.border_subtitle = self.hints(hints + " · {run.compare} compare" * (len(run["attempts"]) > 1))

    async def _compare(self, run: Record, attempt: Record, rival: Record | None) -> list[Line]:
        against = rival["number"] if rival else None
        found = await self.app.store.slow(
            partial(views.run_diff, id=run["id"], attempt=attempt["number"], against=against)
        )
        cut = [Line(f"The diff is cut short here. All of it is on {attempt['branch']}.", "$warning")]
        same = [Line("The two are the same." if rival else "Nothing was changed.", MUTED)]
        return (lines.of_patch(found["diff"]) or same) + cut * found["truncated"]

    async def _listen(self, run: Record, attempt: Record) -> list[Line]:
        def read(ctx: Context, said: str, offset: int) -> tuple[str, str, int]:
            while (page := views.run_output(ctx, id=run["id"], attempt=attempt["number"], offset=offset))["output"]:
                said, offset = (said + page["output"])[-lines.KEPT :], page["offset"]
                ctx.check()
            return attempt["ref"], said, offset

        _, said, offset = self._output if self._output[0] == attempt["ref"] else ("", "", 0)
        self._output = await self.app.store.slow(partial(read, said=said, offset=offset))
        # Jobs are deleted after a time, and the run keeps only the last words and the check.
        check = attempt["check_output"] and f"$ {run['terms']['check']}\n{attempt['check_output']}"
        said = self._output[1] or "\n\n".join(filter(None, [attempt["answer"], check]))
        problem = lines.of_text(f"✗ {attempt['error']}", "$error") * bool(attempt["error"])
        return lines.of_output(said) + problem or [Line("It has said nothing so far.", MUTED)]

    def as_text(self) -> str:
        return views.text(self.current()) if self.rows.has_focus else self.text.plain

    def _chosen(self) -> tuple[Record, Record]:
        run = self.current()
        self._follow_list()
        assert self.attempts.selected
        return run, self.attempts.selected

    def _ended(self, *also: str) -> tuple[Record, Record]:
        """The operation would refuse too, but only after the user had filled in its dialog."""
        run, attempt = self._chosen()
        if run["status"] in ACTIVE:
            raise Unavailable(f"{run['ref']} is still at work.", f"{self.app.key_for('run.stop')} stops it.")
        if run["status"] in {"merged", "discarded"} - set(also):
            raise Unavailable(
                f"{run['ref']} has been {run['status']}.", f"{self.app.key_for('run.new')} starts another."
            )
        return run, attempt

    @action("record.open", "enter", "Open the selected record", footer="open")
    async def open(self) -> None:
        run, attempt = self._chosen()
        if self.rows.has_focus:
            self._enter()
        else:
            await self.app.push_screen(Reader(f"#{attempt['number']} of {run['ref']}", attempts.in_full(run, attempt)))

    @action("run.merge", "m", "Merge the chosen attempt", footer="merge", writes=True)
    async def merge(self) -> None:
        run, attempt = self._ended("discarded")
        target = await self.app.store.slow(lambda ctx: ctx.place.branch)
        await self.app.push_screen(run_dialogs.merge(self.app, run, attempt, target))

    @action("run.send-back", "b", "Send the attempt back with a comment", footer="send back", writes=True)
    async def send_back(self) -> None:
        await self.app.push_screen(run_dialogs.send_back(self.app, *self._ended()))

    @action("run.discard", "d", "Discard the run", footer="discard", writes=True)
    async def discard(self) -> None:
        await self.app.push_screen(run_dialogs.discard(self.app, self._ended()[0]))

    @action("run.stop", "x", "Stop the run", footer="stop", writes=True)
    async def stop(self) -> None:
        if (run := self.current())["status"] not in ACTIVE:
            raise Unavailable(f"{run['ref']} has ended.", f"{self.app.key_for('run.discard')} discards it.")
        await self.app.push_screen(run_dialogs.cancel(self.app, run))

    @action("run.new", "n", "Run a task", writes=True)
    async def new(self) -> None:
        await self.app.push_screen(run_dialogs.choose_task(self.app, self.pick))

    @action("run.board", "B", "Run every ready task of the board", writes=True)
    async def run_board(self) -> None:
        await self.app.push_screen(run_dialogs.run_board(self.app))

    @action("run.stop-board", "X", "Stop the board and its runs", writes=True)
    async def stop_board(self) -> None:
        if not self._board:
            raise Unavailable("The board is not being run.", f"{self.app.key_for('run.board')} starts it.")
        await self.app.push_screen(run_dialogs.cancel(self.app, None))

    @action("run.clean", "C", "Remove the worktrees of finished runs", writes=True)
    async def clean(self) -> None:
        await self.app.push_screen(run_dialogs.clean(self.app))

    @action("run.task", "t", "Open the run's task")
    async def open_task(self) -> None:
        await record.open_record(self.app, f"task:{self.current()['task_id']}")

    def _switch(self, mode: str) -> None:
        self._mode = "diff" if self._showing(self._chosen()[1]) == mode else mode
        if self.page.narrow and self.rows.has_focus:
            self._enter()
        self.redescribe()

    @action("run.output", "o", "Switch between the diff and the output")
    def switch_output(self) -> None:
        self._switch("output")

    @action("run.compare", "c", "Compare the attempt with the best other one")
    def compare(self) -> None:
        if len(self.current()["attempts"]) < 2:
            raise Unavailable(
                f"{self.current()['ref']} has {count(1, 'attempt')}.", "There is none to compare it with."
            )
        self._switch("compare")

    @action("run.next-file", "J", "Next file of the diff")
    def next_file(self) -> None:
        self.text.to_heading(1)

    @action("run.previous-file", "K", "Previous file of the diff")
    def previous_file(self) -> None:
        self.text.to_heading(-1)

    @action("attempt.next", "l right", "Into the attempts, and to the next one", footer="attempt", palette=False)
    def to_the_right(self) -> None:
        if self.rows.has_focus:
            self._chosen()
            self._enter()
        else:
            self.attempts.step(1)

    @action("attempt.previous", "h left", "The attempt before, and back to the runs", palette=False)
    def to_the_left(self) -> None:
        if not self.rows.has_focus and not self.attempts.step(-1):
            self.leave()

    def leave(self) -> None:
        self.remove_class("-inside")
        super().leave()
