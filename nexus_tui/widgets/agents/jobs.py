"""The tabs of the engine: jobs with their steps and output, saved workflows, schedules and workers."""

from functools import partial
from os.path import expanduser
from pathlib import Path

from textual import events
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from nexus_core.automation import autopilot, background, following, steps, workflow_file, workflows
from nexus_core.automation.engine.views import ENDED
from nexus_core.errors import Invalid, NexusError
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import count, one_line
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.shell.page import Page
from nexus_tui.text_file import read_text
from nexus_tui.widgets import cells, lines
from nexus_tui.widgets.agents import words
from nexus_tui.widgets.agents.desk import Desk, Work, announce, refuse_in_demo, slow_form, slowly
from nexus_tui.widgets.agents.steps import Steps
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.dialogs import Confirm
from nexus_tui.widgets.form import Field, Form, Values
from nexus_tui.widgets.lines import Line, Lines
from nexus_tui.widgets.rows import Rows


class _Graphed(Desk):
    """A list beside a graph of steps, with the text of one step below it."""

    def __init__(self, page: Page, tab: str, text: Lines, *, urgent: bool = False) -> None:
        super().__init__(page, tab, urgent=urgent)
        self.steps, self.text = Steps(), text
        self.steps.display = False

    def compose(self) -> ComposeResult:
        with Container(classes="split"):
            yield Vertical(self.rows, classes="lists")
            yield Vertical(self.steps, self.text, classes="details")

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        self.set_class(event.widget is not self.rows, "-inside")

    def as_text(self) -> str:
        return self.text.plain

    @action("record.open", "enter", "Open the selected record", footer="open")
    def open(self) -> None:
        self.current()
        self.add_class("-inside")
        self.page.set_focus(self.steps if self.rows.has_focus and self.steps.display else self.text)

    @action("view.right", "l right", "Panel to the right", palette=False)
    def to_the_right(self) -> None:
        self.open()

    @action("view.left", "h left", "Panel to the left", palette=False)
    def to_the_left(self) -> None:
        self.leave()

    async def _started(self, job: Result) -> None:
        await announce(self.app, job, f"Started {job['ref']} {one_line(job['title'], 60)}")
        await self.app.reveal("agents", job["ref"])


class Jobs(_Graphed):
    def __init__(self, page: Page) -> None:
        super().__init__(page, "Jobs", Lines("Output", help="What the job, or the selected step, prints."), urgent=True)
        self.rows = Rows(
            "Jobs",
            self._read,
            self._draw,
            lines=2,
            slow=True,
            empty="No jobs yet. {job.new} runs a command in the background.",
            help="Background jobs and runs of workflows, newest first. They go on after the cockpit has closed.",
        )
        self._job: Record | None = None
        self._stale = True
        self._output: tuple[str, str, int | None] = ("", "", None)
        self._is_live = False

    def _read(self, ctx: Context, limit: int, offset: int) -> Result:
        listing = partial(background.list_jobs, ctx, project=self.page.project)
        return self.paged(listing, following.line, limit=limit, offset=offset)

    def _draw(self, job: Record, width: int) -> list[Part]:
        state = words.state(job["status"], "waits for you" * (job["status"] == "waiting"))
        project = (one_line(job["project"], 20) * (self.page.project != self.page.one_project), "$accent")
        facts = cells.joined([state, (job["routine"], "$secondary"), (words.took(job), MUTED), project], " ")
        made = f"{cells.author(job['author'])} {cells.age(job['created_at'], self.app.store.clock()):>3}"
        return [one_line(job["title"]), cells.spread(facts, (made, MUTED), width)]

    async def load(self) -> None:
        self._stale = True
        await super().load()

    async def pick(self, ref: str) -> None:
        await super().pick(ref)
        if self.rows.selected:
            self.open()

    def tick(self) -> None:
        if self._is_live:
            self.redescribe()

    async def _in_full(self, row: Record | None) -> Record | None:
        """A graph's results are costly, so they are read again only when the engine has changed."""
        if self._stale or not (row and self._job and row["id"] == self._job["id"]):
            self._stale = False
            self._job = await self.app.store.slow(partial(background.status, id=row["id"])) if row else None
            await self.steps.show(self._job.get("steps", []) if self._job else [], row and row["id"])
        return self._job

    async def describe(self) -> None:
        self._is_live = False
        if not (job := await self._in_full(self.rows.selected)):
            self.text.hint("A job's steps and live output appear here.", title="Output")
            return
        step = self.steps.selected
        status, id = (step["status"], step["job"]) if step else (job["status"], job["id"])
        problem = step["error"] if step else job["error"] and f"{job['error']['message']} {job['error']['next_step']}"
        title, hints = f"Output of {step['id'] if step else job['ref']}", ""
        if step and status == "waiting":
            found, title, hints = lines.of_text(step["ask"]), f"{step['id']} waits for you", "{job.answer} answer"
        else:
            found = lines.of_output(await self._listen(id)) if id else []
        found += lines.of_text(f"✗ {problem}", "$error") * bool(problem)
        if job["routine"] == "run":
            found.append(Line("Its attempts, with their output, are in Runs.", MUTED))
        if self._can_resume(job):
            hints = "{job.resume} resume"
        self._is_live = status == "running"
        heading = cells.line(title, (" ● live" * self._is_live, "$primary"))
        nothing = [Line("No output so far." if status not in (*ENDED, "skipped") else "No output.", MUTED)]
        self.text.show(found or nothing, title=heading, subject=(job["id"], id), follow=status != "waiting")
        self.text.border_subtitle = self.hints(hints)

    async def _listen(self, id: str) -> str:
        _, said, offset = self._output if self._output[0] == id else ("", "", None)
        page = await self.app.store.slow(partial(background.output, id=id, offset=offset, limit=lines.KEPT))
        self._output = id, (said * bool(offset) + page["output"])[-lines.KEPT :], page["next_offset"]
        return self._output[1]

    @staticmethod
    def _can_resume(job: Record) -> bool:
        return job["routine"] in following.GRAPHS and job["status"] in ("failed", "cancelled")

    @action("job.answer", "a", "Answer the step that waits for you", footer="answer", writes=True)
    async def answer(self) -> None:
        job = await self._in_full(self.current())
        waiting = [step for step in (job or {}).get("steps", ()) if step["status"] == "waiting"]
        if not (job and waiting):
            raise Unavailable("No step of this job waits for you.", "One that does is marked ◆.")
        step = next((each for each in waiting if each["id"] == (self.steps.selected or {}).get("id")), waiting[0])

        def work(values: Values) -> Work:
            return partial(workflows.step_done, id=job["id"], step=step["id"], **values)

        fields = [
            Field("result", "Answer", hint="Later steps get this, and go on. It may be empty"),
            Field("error", "Or refuse", hint="Why not. This fails the step"),
        ]
        then = partial(announce, self.app, said=f"Answered {step['id']}")
        await self.app.push_screen(
            slow_form(self.app, one_line(step["ask"], 84), fields, "Answering", work, then, "answer")
        )

    @action("job.stop", "x", "Stop the job", footer="stop", writes=True)
    async def stop(self) -> None:
        if (job := self.current())["status"] in ENDED:
            raise Unavailable(f"{job['ref']} has ended.", "There is nothing to stop.")
        work = slowly(self.app, "Stopping", partial(background.stop, id=job["id"]))
        details = "Its processes are ended, with those that they started."
        await self.app.push_screen(Confirm(f"Stop {job['ref']} {one_line(job['title'], 50)}?", details, "Stop", work))

    @action("job.resume", "r", "Resume from the steps that finished", writes=True)
    async def resume(self) -> None:
        if not self._can_resume(job := self.current()):
            raise Unavailable(f"{job['ref']} cannot be resumed.", "A workflow that failed or was stopped can.")
        resume = autopilot.resume if job["routine"] == "autopilot" else workflows.resume_run
        await slowly(self.app, "Resuming", partial(resume, id=job["id"]), self._started)()

    @action("job.new", "n", "Run a command in the background", footer="new", writes=True)
    async def new(self) -> None:
        refuse_in_demo(self.app)
        fields = [Field("command", "Command", hint="A program and its arguments"), Field("name", "Name")]

        def work(values: Values) -> Work:
            return partial(background.start, **values)

        await self.app.push_screen(slow_form(self.app, "New job", fields, "Starting", work, self._started))


class Workflows(_Graphed):
    def __init__(self, page: Page) -> None:
        super().__init__(page, "Workflows", Lines("Step", help="The selected step, as it is written."))
        empty = "None is saved. {workflow.new} adds one from a file."
        help = "The saved workflows. Their runs are in Jobs."
        self.rows = Rows("Workflows", self._read, self._draw, lines=2, slow=True, empty=empty, help=help)

    def _read(self, ctx: Context, limit: int, offset: int) -> Result:
        listing = partial(workflows.list_workflows, ctx)
        return self.paged(listing, lambda each: f"{each['name']} {each['description']}", limit=limit, offset=offset)

    @staticmethod
    def _draw(entry: Record, width: int) -> list[Part]:
        size = count(len(entry["steps"]) if isinstance(entry["steps"], list) else 0, "step")
        return [cells.spread((entry["name"], "bold"), (size, MUTED), width), (one_line(entry["description"]), MUTED)]

    async def describe(self) -> None:
        entry, graph, problem = self.rows.selected, [], ""
        try:
            graph = steps.read_steps(entry["steps"]) if entry else []
        except NexusError as error:
            problem = f"✗ {error}"
        shown = [
            {"id": step["id"], "needs": step["needs"], "kind": (kind := steps.kind(step)), "written": step}
            | {"status": "saved", "title": step.get("description") or step[kind]}
            for step in graph
        ]
        await self.steps.show(shown, entry and entry["ref"], restart=False)
        if step := self.steps.selected:
            fields = {name: value for name, value in step["written"].items() if value and name != "id"}
            text = "\n".join(f"{name}: {', '.join(it) if isinstance(it, list) else it}" for name, it in fields.items())
            self.text.show(lines.of_text(text), title=step["id"], subject=step["id"])
        elif problem:
            self.text.show(lines.of_text(problem, "$error"), title="Step")
        else:
            self.text.hint("A workflow is a graph of commands, tools, agents and questions for you.", title="Step")

    @action("workflow.new", "n", "Save a workflow from a file", footer="new", writes=True)
    async def new(self) -> None:
        def create(ctx: Context, file: Path) -> Result:
            written = workflow_file.read(read_text(file), str(file))
            return workflows.create(ctx, name=written.pop("name", file.stem), **written)

        async def save(values: Values) -> None:
            if not (path := values["path"].strip()):
                raise Invalid("File is empty.", "Name a YAML or JSON file with steps.")
            await self.app.change(partial(create, file=Path(expanduser(path)).absolute()))

        await self.app.push_screen(Form("Save a workflow", [Field("path", "File", hint="YAML or JSON")], save))

    @action("workflow.run", "R", "Run the workflow", footer="run", writes=True)
    async def run_it(self) -> None:
        entry = self.current()
        refuse_in_demo(self.app)
        fields = [Field(name, name, str(value)) for name, value in entry["inputs"].items()]
        fields.append(Field("", "Other inputs" if fields else "Inputs", hint="name=value, separated by commas"))

        def work(values: Values) -> Work:
            inputs = {name: text for name, text in values.items() if name and text != str(entry["inputs"][name])}
            for name, equals, value in (pair.partition("=") for pair in values[""].split(",") if pair.strip()):
                if not equals:
                    raise Invalid(f"{name.strip()} has no value.", "Write it as name=value.")
                inputs[name.strip()] = value.strip()
            return partial(workflows.execute, name=entry["name"], inputs=inputs)

        await self.app.push_screen(slow_form(self.app, f"Run {entry['name']}", fields, "Starting", work, self._started))

    @action("workflow.delete", "d", "Delete the workflow", footer="delete", writes=True)
    async def delete(self) -> None:
        await self.app.change(partial(workflows.delete, name=self.current()["name"]))
