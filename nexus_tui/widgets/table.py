"""`Rows` with columns and a header."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from nexus_core.store.kinds import Record
from nexus_tui.widgets import cells
from nexus_tui.widgets.rows import Rows, Source


class Column(NamedTuple):
    title: str
    cell: Callable[[Record], cells.Part]
    width: int = 0
    """In cells. Columns without one share what is left."""
    needs: int = 0
    """The column is left out of a table narrower than this."""


class Table(Rows):
    HEADER_LINES = 1

    def __init__(self, title: str, source: Source, columns: Sequence[Column], **options: Any) -> None:
        super().__init__(title, source, lambda row, width: [self._across(lambda c: c.cell(row), width)], **options)
        self.columns = columns

    def header(self, width: int) -> cells.Part:
        return self._across(lambda column: (column.title, f"bold {cells.MUTED}"), width)

    def widths(self, width: int) -> dict[Column, int]:
        """The columns that have room, and how wide each is."""
        shown = [column for column in self.columns if width >= column.needs]
        spare = width - sum(column.width + 2 for column in shown) + 2
        share = spare // max(1, sum(not column.width for column in shown))
        return {column: column.width or share for column in shown}

    def _across(self, cell: Callable[[Column], cells.Part], width: int) -> cells.Part:
        return cells.joined((cells.fit(cell(column), room) for column, room in self.widths(width).items()), "  ")
