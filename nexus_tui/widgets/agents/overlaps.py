"""Pairs of worktrees in this repository that are heading for a merge conflict."""

from nexus_core.insight import overlaps
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import one_line
from nexus_tui.shell.actions import action
from nexus_tui.widgets import cells
from nexus_tui.widgets.cells import HEADING, MUTED, Part
from nexus_tui.widgets.dialogs import Reader
from nexus_tui.widgets.rows import Rows, listed


class Overlaps(Rows):
    def __init__(self) -> None:
        help = "Worktrees, yours or attempts', whose changes would conflict. Their agents are told too."
        super().__init__("Overlaps", self._read, self._draw, lines=3, key="pair", help=help)
        self.display = False

    @staticmethod
    def _read(ctx: Context, limit: int, offset: int) -> Result:
        found = overlaps.of_repository(ctx, ctx.place.root)
        return listed([each | {"pair": (each["worktree"], each["other"])} for each in found], limit, offset)

    @staticmethod
    def _draw(overlap: Record, _: int) -> list[Part]:
        return [
            cells.line(("! ", "bold $warning"), (overlaps.files(overlap), "$warning")),
            *(f"  {one_line(overlap[side])}" for side in ("label", "other_label")),
        ]

    @action("record.open", "enter", "Open the selected record", footer="open")
    async def open(self) -> None:
        if overlap := self.selected:
            lines: list[Part] = [overlap["label"], (overlap["worktree"], MUTED), ""]
            lines += [overlap["other_label"], (overlap["other"], MUTED), "", ("Would conflict in", HEADING)]
            await self.app.push_screen(Reader("Overlap", cells.stack([*lines, *overlap["files"][:200]])))
