"""Beside the board: the runs and workflows that wait for the person."""

from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import one_line
from nexus_tui.shell.actions import action
from nexus_tui.shell.page import Page
from nexus_tui.widgets import cells
from nexus_tui.widgets.rows import Rows, listed


class Needs(Rows):
    def __init__(self, page: Page) -> None:
        help = "Runs whose attempts wait for your review, and workflows that wait for your answer."
        super().__init__("Needs you", self._read, self._draw, slow=True, help=help, id="needs")
        self._page = page

    def _read(self, ctx: Context, limit: int, offset: int) -> Result:
        from nexus_core.automation import waiting

        project = self._page.project
        rows = [job | {"verb": "answer", "goal": f"job:{job['run']}"} for job in waiting.checkpoints(ctx, project)]
        rows += [run | {"verb": "review", "goal": run["ref"]} for run in waiting.reviews(ctx, project)]
        return listed([row | {"label": f"{row['ref']} {row['title']}"} for row in rows], limit, offset)

    @staticmethod
    def _draw(row: Record, _: int) -> list[cells.Part]:
        return [cells.line((f"◆ {row['verb']} ", "bold $warning"), one_line(row["title"]))]

    @action("record.open", "enter", "Open the selected record", footer="open")
    async def open(self) -> None:
        await self.app.reveal("agents", self._page.selected()["goal"])
