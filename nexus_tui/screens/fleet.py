"""Screen 3: every project's health, with diff, commit, fetch and the ways to inspect it."""

import asyncio
import os
from collections.abc import Callable, Iterator
from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from nexus_core.errors import Cancelled, Invalid, NexusError
from nexus_core.insight import digest, fleet, fleet_git
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import count, one_line
from nexus_core.work import projects
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.shell.jobs import Job
from nexus_tui.shell.probes import ProbedPage
from nexus_tui.widgets import cells
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.dialogs import Reader
from nexus_tui.widgets.fleet_table import Projects, Survey
from nexus_tui.widgets.pane import Pane
from nexus_tui.widgets.rows import Rows, listed

_PREVIEW_LINES, _DIFF_LINES = 200, 3_000
_HEADERS = ("index ", "--- ", "+++ ")


def _changes(found: Result, most: int) -> list[Part]:
    """Untracked files, then the diff with a line for each file in place of git's headers."""
    lines = [f"? {name}" for name in found["untracked"]] + found["diff"].splitlines()

    def shown() -> Iterator[Part]:
        in_header = False
        for place, text in enumerate(lines[:most]):
            if place < len(found["untracked"]):
                yield cells.line(("untracked ", "$warning"), text[2:])
            elif text.startswith("diff --"):
                in_header = True
                yield (text.rpartition(" b/")[2], cells.HEADING)
            elif in_header and text.startswith("@@"):
                in_header = False
            elif not (in_header and text.startswith(_HEADERS)):
                yield cells.patch([text[:500]])

    cut = len(lines) > most or found["truncated"]
    rest = [(f"… Cut short. `{found['command']}` shows all of it.", "$warning")] * cut
    return [*shown(), *rest] or [("Nothing is uncommitted.", MUTED)]


def _recent_work(ctx: Context, row: Record) -> list[Part]:
    lines: list[Part] = [""]
    lines += _changes(fleet_git.project_diff(ctx, project=row["key"]), _PREVIEW_LINES)
    commits = digest.get_digest(ctx, project=row["key"], period="30d")["commits"]
    lines += ["", ("Latest commits", "bold")] * bool(commits)
    for commit in commits:
        age = (f" {cells.age(commit['at'], ctx.clock()):>3} ", MUTED)
        lines.append(cells.line((commit["hash"], "$secondary"), age, one_line(commit["subject"])))
    return lines


class FleetScreen(ProbedPage):
    """All your projects, whichever one the other screens show. Enter on one opens its board."""

    DEFAULT_CSS = """
    FleetScreen #projects { max-height: 50%; }
    FleetScreen #lower { height: 1fr; }
    FleetScreen #detail { width: 1fr; }
    FleetScreen #side { width: 42%; }
    FleetScreen #commands { height: 30%; min-height: 4; }
    FleetScreen.-narrow #lower { layout: vertical; }
    FleetScreen.-narrow #detail { height: 1fr; }
    FleetScreen.-narrow #side { width: 100%; height: 4; }
    FleetScreen.-narrow #urgent { display: none; }
    """

    def body(self) -> ComposeResult:
        self._survey = Survey(self, fleet.fleet_overview, self._show)
        self._ran: list[Record] = []
        self._drafts: dict[str, str] = {}
        self._busy_with: set[str] = set()
        self._previewed: object = None
        self.projects = Projects(self._survey)
        self.detail = Pane("Project", help="The selected project, and what is not committed in it.", id="detail")
        empty = "No open tasks. {screen.command} opens the board, to add one."
        self.urgent = Rows("Most urgent", self._read_urgent, self._draw_task, empty=empty, id="urgent")
        self.commands = Rows(
            "Git commands",
            lambda _, limit, offset: listed(self._ran, limit, offset),
            lambda ran, _: [cells.line(ran["sign"], (f" {ran['project']} ", "$secondary"), one_line(ran["label"]))],
            key="number",
            empty="{fleet.diff} diffs, {fleet.commit} commits and {fleet.fetch} fetches.",
            id="commands",
        )
        self.commands.follows = True
        yield self.projects
        yield Horizontal(self.detail, Vertical(self.urgent, self.commands, id="side"), id="lower")

    def filtered(self) -> list[Rows]:
        return [self.projects]

    def _read_urgent(self, _: Context, limit: int, offset: int) -> Result:
        return listed([task | {"label": task["title"]} for task in self._survey.result()["top_tasks"]], limit, offset)

    @staticmethod
    def _draw_task(task: Record, width: int) -> list[Part]:
        title = cells.line((f"{'!' * task['priority']:<3}", "$warning"), one_line(task["title"]))
        return [cells.spread(title, (one_line(task["project"], 20), MUTED), width)]

    async def _show(self) -> None:
        first = not self.projects.total
        for rows in (self.projects, self.urgent, self.commands):
            await rows.reload()
        if first:
            await self.projects.select(self.app.project_name)
        self.projects.styles.height = max(self.projects.unfiltered, 2) + 3
        self.highlighted(self.projects)

    def highlighted(self, rows: Rows) -> None:
        """The diff is read again when the project or its state changes, and with each complete survey."""
        state = rows.selected, self._survey.rounds
        if rows is self.projects and state != self._previewed:
            self._previewed = state
            self.spawn(self._preview, "preview")

    async def _preview(self) -> None:
        if (row := self.projects.selected) is None:
            self.detail.hint("A project's changes appear here. {app.setup} connects a client.", title="Project")
            return
        home = os.path.expanduser("~") + os.sep
        folder = f"~{os.sep}{row['root'].removeprefix(home)}" if row["root"].startswith(home) else row["root"]
        counts = (count(row[f"{noun}s"], noun) for noun in ("session", "decision"))
        lines: list[Part] = [cells.joined((fact, MUTED) for fact in (folder, row["branch"] or "", *counts))]
        lines += [(f"! {reason}", "$warning") for reason in row["reasons"]]
        if row["branch"]:
            # A held arrow key cancels this during the pause, so git runs only where the cursor comes to rest.
            await asyncio.sleep(0.05)
            try:
                lines += await self.app.store.slow(partial(_recent_work, row=row))
            except NexusError as error:
                lines.append((f"✗ {error}", "$error"))
        elif row["health"] and not row["problem"]:
            lines.append(("This project has no git repository.", MUTED))
        self.detail.show(cells.stack(lines), title=one_line(row["project"], 40), subject=row["key"])

    def _chosen(self) -> Record:
        if self.projects.selected is None:
            raise Unavailable("No project is selected.", "Record something in a repository first.")
        return self.projects.selected

    async def _git(self, row: Record, verb: str, operation: Callable[..., Result]) -> Result:
        """Run an operation on a project, and list it among the commands from start to end."""
        if row["key"] in self._busy_with:
            raise Unavailable(f"Git is still at work in {row['project']}.", "Try again when it has finished.")
        self._busy_with.add(row["key"])
        number = self._ran[0]["number"] + 1 if self._ran else 0
        ran = {"number": number, "project": one_line(row["project"], 20), "label": f"git {verb}", "sign": "…"}
        self._ran = [ran, *self._ran[:199]]
        try:
            await self.commands.reload()
            done = await Job(self.app, f"git {verb} in {row['project']}").run(partial(operation, project=row["key"]))
            ran |= {"label": done["command"], "sign": ("✓", "$success"), "output": done.get("output", "")}
            return done
        except NexusError as error:
            ran |= {
                "sign": ("⊘", "$warning") if isinstance(error, Cancelled) else ("✗", "$error"),
                "output": str(error),
            }
            raise
        finally:
            self._busy_with.discard(row["key"])
            self.spawn(self.commands.reload)

    def _announce(self, done: Result) -> None:
        self.app.notify(done["receipt"].partition("\n")[0])
        self.read_again()

    @action("fleet.diff", "v", "View the uncommitted changes", footer="diff")
    def diff(self) -> None:
        row = self._chosen()

        async def show() -> None:
            found = await self._git(row, "diff", fleet_git.project_diff)
            await self.app.push_screen(
                Reader(f"Changes in {row['project']}", cells.stack(_changes(found, _DIFF_LINES)))
            )

        self.spawn(show)

    @action("fleet.commit", "c", "Commit the changes", footer="commit", writes=True)
    async def commit(self) -> None:
        from nexus_tui.widgets.form import Field, Form, Values

        row = self._chosen()

        async def run(message: str, untracked: bool) -> None:
            self._drafts[row["key"]] = message
            done = await self._git(
                row, "commit", partial(fleet_git.project_commit, message=message, untracked=untracked)
            )
            del self._drafts[row["key"]]
            self._announce(done)

        async def save(values: Values) -> None:
            answer = values["untracked"].strip().lower()
            if not values["message"].strip():
                raise Invalid("The message is empty.", "Say what changed.")
            if answer not in ("", "n", "no", "y", "yes"):
                raise Invalid("Add untracked must be yes or no.", "Leave it empty for no.")
            # Hooks may take minutes, and keys must not wait for them.
            self.spawn(partial(run, values["message"], answer.startswith("y")))

        fields = [
            Field("message", "Message", self._drafts.get(row["key"], ""), "Undo does not take a commit back"),
            Field("untracked", "Add untracked", hint="yes or no. Empty commits tracked files only"),
        ]
        await self.app.push_screen(Form(f"Commit all changes in {row['project']}", fields, save))

    @action("fleet.fetch", "f", "Fetch the remotes", footer="fetch", writes=True)
    def fetch(self) -> None:
        row = self._chosen()

        async def run() -> None:
            self._announce(await self._git(row, "fetch", fleet_git.project_fetch))

        self.spawn(run)

    def _folder(self) -> tuple[str, str]:
        row = self._chosen()
        if not os.path.isdir(row["root"]):
            raise Unavailable(f"{row['project']} has no folder on this machine.", "Choose another project.")
        return one_line(row["project"], 40), row["root"]

    @action("fleet.review", "R", "Review the uncommitted changes", footer="review")
    async def review(self) -> None:
        from nexus_tui.widgets import inspection

        await self.app.push_screen(inspection.review(self.app, *self._folder()))

    @action("fleet.scan", "a", "Scan for secrets, injection or vulnerable dependencies", footer="scan")
    async def scan(self) -> None:
        from nexus_tui.widgets import inspection

        await self.app.push_screen(inspection.scans(self.app, *self._folder()))

    @action("fleet.trash", "t", "Restore a file from the trash", footer="trash")
    async def trash(self) -> None:
        from nexus_tui.widgets import inspection

        await self.app.push_screen(inspection.trash(self.app, *self._folder()))

    @action("fleet.sort", "s", "Sort by the next column", footer="sort")
    async def sort(self) -> None:
        await self.projects.sort_by_next()

    @action("fleet.reverse", "o", "Reverse the order")
    async def reverse(self) -> None:
        await self.projects.reverse()

    async def open(self) -> None:
        if self.focused is self.urgent:
            await super().open()
        elif self.focused is self.commands:
            ran = self.selected()
            await self.app.push_screen(
                Reader(ran["project"], cells.stack([f"$ {ran['label']}", ran.get("output", "")]))
            )
        elif not (row := self._chosen())["id"]:
            raise Unavailable(f"Nothing is recorded in {row['project']} yet.", "Start an agent or Nexus in its folder.")
        else:
            own = await self.app.store.run(projects.find)
            self.app.project = None if own and own["id"] == row["id"] else row["project"]
            self.app.project_name = row["project"]
            await self.app.go("command")
