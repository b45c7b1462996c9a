"""The tabs for schedules and workers."""

from functools import partial

from textual.app import ComposeResult

from nexus_core import clock
from nexus_core.automation import background, schedules
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import one_line
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.shell.page import Page
from nexus_tui.widgets import cells
from nexus_tui.widgets.agents import words
from nexus_tui.widgets.agents.desk import Desk, Work, announce, refuse_in_demo, slow_form, slowly
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.dialogs import Confirm
from nexus_tui.widgets.form import Field, Values
from nexus_tui.widgets.table import Column, Table


def _last(item: Record) -> Part:
    return words.state(item["last_job"]["status"]) if item.get("last_job") else ("–", MUTED)


def _when(item: Record) -> str:
    return one_line(item.get("cron", "once"))


class Schedules(Desk):
    def __init__(self, page: Page) -> None:
        super().__init__(page, "Schedules")
        columns = [
            Column("Name", lambda item: (item["id"], "bold"), 12),
            Column("Runs", lambda item: one_line(item["title"])),
            Column("When", lambda item: (_when(item), "$secondary"), 15),
            Column("Zone", lambda item: (one_line(item.get("timezone", "")), MUTED), 18, needs=120),
            Column("Next", lambda item: clock.local(item["next_at"], "%d %b %H:%M"), 12),
            Column("Last", _last, 11, needs=70),
            Column("Project", lambda item: (one_line(item["project"]), "$accent"), 16, needs=100),
        ]
        empty = "Nothing is scheduled. {schedule.new} adds a schedule."
        help = "What runs later, in all projects, the next one due first. A worker stays up while there is any."
        self.rows = Table("Schedules", self._read, columns, slow=True, empty=empty, help=help)

    def compose(self) -> ComposeResult:
        yield self.rows

    @staticmethod
    def _label(item: Record) -> str:
        return f"{item['ref']} {_when(item)} {item['title']}"

    def _read(self, ctx: Context, limit: int, offset: int) -> Result:
        return self.paged(partial(schedules.list_schedules, ctx), self._label, limit=limit, offset=offset)

    def as_text(self) -> str:
        return self._label(self.current())

    @action("record.open", "enter", "Open the selected record", footer="last job")
    async def open(self) -> None:
        item = self.current()
        if not (job := item if item["kind"] == "job" else item["last_job"]):
            raise Unavailable(f"{item['name']} has not run yet.", f"It is due {clock.local(item['next_at'])}.")
        await self.app.reveal("agents", job["ref"])

    @action("schedule.new", "n", "New schedule", footer="new", writes=True)
    async def new(self) -> None:
        refuse_in_demo(self.app)
        fields = [
            Field("cron", "When", hint="0 9 * * mon-fri, or @daily"),
            Field("command", "Command", hint="A program and its arguments"),
            Field("workflow", "Or workflow", hint="The name of a saved one"),
            Field("name", "Name", hint="A schedule of the same name is replaced"),
        ]

        def work(values: Values) -> Work:
            return partial(schedules.schedule, **{name: text.strip() for name, text in values.items()})

        then = partial(announce, self.app)
        await self.app.push_screen(slow_form(self.app, "New schedule", fields, "Scheduling", work, then, "save"))

    @action("schedule.remove", "d", "Remove the schedule", footer="remove", writes=True)
    async def delete(self) -> None:
        item = self.current()
        work = slowly(self.app, "Removing", partial(schedules.remove, name=item["id"]))
        details = cells.stack([one_line(item["title"]), ("A job that it has started goes on.", MUTED)])
        await self.app.push_screen(Confirm(f"Remove {item['ref']}?", details, "Remove", work))


def _serves(worker: Record) -> str:
    return "on demand" if worker["on_demand"] else one_line(", ".join(worker["repositories"]) or "its own home's jobs")


def _load(worker: Record) -> Part:
    return words.state("running", f"{len(worker['jobs'])} running") if worker["jobs"] else words.state("idle")


class Workers(Desk):
    def __init__(self, page: Page) -> None:
        super().__init__(page, "Workers")
        columns = [
            Column("Worker", lambda worker: (worker["id"], "bold"), 8),
            Column("Jobs", _load, 12),
            Column("Host", lambda worker: one_line(worker["host"])),
            Column("Process", lambda worker: (str(worker["pid"]), MUTED), 8, needs=70),
            Column("Up", lambda worker: cells.age(worker["started_at"], self.app.store.clock()), 4),
            Column("Version", lambda worker: (one_line(worker["version"]), MUTED), 10, needs=100),
            Column("Serves", _serves),
        ]
        empty = "No worker is up. One starts when a job is queued, and leaves when it is idle."
        help = "The processes that run jobs, here and on machines that joined with `nexus worker`."
        self.rows = Table("Workers", self._read, columns, slow=True, empty=empty, help=help)

    def compose(self) -> ComposeResult:
        yield self.rows

    @staticmethod
    def _label(worker: Record) -> str:
        return f"{worker['ref']} {worker['host']} pid {worker['pid']} {_serves(worker)}"

    def _read(self, ctx: Context, limit: int, offset: int) -> Result:
        return self.paged(partial(background.list_workers, ctx), self._label, limit=limit, offset=offset)

    def as_text(self) -> str:
        return self._label(self.current())

    @action("record.open", "enter", "Open the selected record", footer="its job")
    async def open(self) -> None:
        if not (jobs := self.current()["jobs"]):
            raise Unavailable("This worker is idle.", "It has no job to show.")
        await self.app.reveal("agents", f"job:{jobs[0].partition('.')[0]}")

    @action("worker.stop", "x", "Stop this machine's workers", footer="stop", writes=True)
    async def stop(self) -> None:
        self.current()
        details = "Their jobs start again from the top on the next worker, which starts when one is needed."
        work = slowly(self.app, "Stopping", background.stop_workers)
        await self.app.push_screen(Confirm("Stop this machine's workers?", details, "Stop", work))
