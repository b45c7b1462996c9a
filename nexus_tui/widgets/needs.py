"""Beside the board: what only the person can move on."""

from nexus_core.knowledge import standing
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import DECISION, Record
from nexus_core.text import one_line
from nexus_core.work import tasks
from nexus_tui.shell.actions import action
from nexus_tui.shell.page import Page
from nexus_tui.widgets import cells
from nexus_tui.widgets.rows import Rows, listed

_MOST = 200


class Needs(Rows):
    def __init__(self, page: Page) -> None:
        help = (
            "Workflows that wait for your answer, runs and tasks in review, and decisions that contradict each other."
        )
        super().__init__("Needs you", self._read, self._draw, slow=True, key="key", help=help, id="needs")
        self._page = page

    def _read(self, ctx: Context, limit: int, offset: int) -> Result:
        from nexus_core.automation import waiting

        project = self._page.project
        runs = waiting.reviews(ctx, project)
        with_run = {run["task_id"] for run in runs}
        in_review = tasks.list_tasks(ctx, project=project, status="review", limit=_MOST)["items"]
        rows = [_need(job, "answer", "agents", f"job:{job['run']}") for job in waiting.checkpoints(ctx, project)]
        rows += [_need(run, "review", "agents", run["ref"]) for run in runs]
        rows += [_need(task, "review", "command", task["ref"]) for task in in_review if task["id"] not in with_run]
        for pair in list(standing.contradictions(ctx, project))[:_MOST]:
            old, new = ctx.records.load(DECISION, pair)
            title = f"{one_line(new['decision'], 80)} ↔ {one_line(old['decision'], 80)}"
            rows.append(_need(new | {"title": title}, "settle", "graph", "conflict:{}:{}".format(*pair)))
        return listed(rows, limit, offset)

    @staticmethod
    def _draw(row: Record, _: int) -> list[cells.Part]:
        return [cells.line((f"◆ {row['verb']} ", "bold $warning"), one_line(row["title"]))]

    @action("record.open", "enter", "Open the selected record", footer="open")
    async def open(self) -> None:
        row = self._page.selected()
        if row["screen"] == "command":
            await self._page.show_change(row["goal"])
        else:
            await self.app.reveal(row["screen"], row["goal"])


def _need(record: Record, verb: str, screen: str, goal: str) -> Record:
    """`goal` is the place on that screen where it is dealt with."""
    label = f"{record['ref']} {record['title']}"
    return record | {"verb": verb, "screen": screen, "goal": goal, "key": (record["ref"], goal), "label": label}
