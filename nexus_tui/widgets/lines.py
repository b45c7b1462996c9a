"""A panel for long text, such as a diff or a program's output. It draws only the lines in view."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from rich.cells import cell_len, chop_cells
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from nexus_core.text import printable
from nexus_tui.shell.actions import action
from nexus_tui.widgets import cells, states
from nexus_tui.widgets.cells import HEADING, MUTED, Part

if TYPE_CHECKING:
    from nexus_tui.shell.frame import Frame

KEPT = 200_000
"""Characters of the end of an output."""
_WIDEST = 4_000
_STYLING = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Line(NamedTuple):
    text: str
    style: str = ""
    gutter: str = ""
    is_heading: bool = False


def of_text(text: str, style: str = "") -> list[Line]:
    return [Line(line, style) for line in text.splitlines()]


def of_output(text: str) -> list[Line]:
    """As a terminal would leave it: a progress bar keeps its last state, and colours are dropped."""
    lines = _STYLING.sub("", text).removesuffix("\n").split("\n") if text else []
    return [Line(last := line.rstrip("\r").rpartition("\r")[2], "bold" * last.startswith("$ ")) for line in lines]


def of_patch(patch: str) -> list[Line]:
    """With a heading for each file, and the numbers that the lines have after the change."""
    lines: list[Line] = []
    number: int | None = None
    for text in patch.split("\n") if patch else ():
        text = text.removesuffix("\r")
        if text.startswith("diff --git "):
            name = text.removeprefix("diff --git ").rpartition(" b/")[2]
            lines += [*[Line("")] * bool(lines), Line(name, HEADING, is_heading=True)]
            number = None
        elif hunk := re.match(r"@@ -\S+ \+(\d+)", text):
            lines += [Line("⋯", MUTED, " " * 5)] * (number is not None)
            number = int(hunk[1])
        elif number is None:
            lines += [Line(text, MUTED)] * (not text.startswith(("index ", "--- ", "+++ ", "new file mode 100644")))
        elif text[:1] in "+ ":
            lines.append(Line(text, "$success" * text.startswith("+"), f"{number:>4} "))
            number += 1
        else:
            lines.append(Line(text, "$error" if text[:1] == "-" else MUTED, " " * 5))
    return lines


def _folded(line: Line, width: int) -> Iterator[Line]:
    rest, room = printable(line.text[:_WIDEST]).expandtabs(4) + "…" * (len(line.text) > _WIDEST), max(width, 8)
    room -= len(line.gutter)
    while cell_len(rest) > room:
        head = chop_cells(rest[: room * 2], room)[0] or rest[0]
        head = head[: head.rfind(" ", room // 2) + 1] or head
        yield line._replace(text=head)
        rest, line = rest[len(head) :], Line("", line.style, " " * len(line.gutter))
    yield line._replace(text=rest)


class Lines(ScrollView, can_focus=True, inherit_bindings=False):
    app: "Frame"
    ALLOW_SELECT = False
    ALLOW_MAXIMIZE = True
    DEFAULT_CSS = "Lines { overflow-x: hidden; overflow-y: auto; height: 1fr; padding-left: 1; }"

    def __init__(self, title: str, *, help: str = "") -> None:
        super().__init__(classes="panel")
        self.border_title, self.help = cells.line(title), help
        self.lines: Sequence[Line] = []
        self._rows: list[Line] = []
        self._subject: object = None
        self._width, self._follows = 0, False

    @property
    def plain(self) -> str:
        return "\n".join(line.text for line in self.lines)

    def show(self, lines: Sequence[Line], *, title: Part, subject: object = None, follow: bool = False) -> None:
        """The scroll position is kept while the subject stays the same. With `follow`, the end stays in view."""
        if self.border_title != (heading := cells.line(title)).markup:
            self.border_title = heading
        if (lines, subject) != (self.lines, self._subject):
            is_new, self.lines, self._subject, self._follows = subject != self._subject, lines, subject, follow
            self._lay_out(restart=is_new)

    def hint(self, text: str, *, title: Part) -> None:
        """Say what would fill the panel. `{run.new}` stands for that action's key."""
        self.show(of_text(states.with_keys(self.app, text), MUTED), title=title)

    def _lay_out(self, *, restart: bool = False) -> None:
        at_end = self._follows and (restart or self.scroll_y >= self._last_top or not self._width)
        # One column is always left for the scroll bar, so that its coming changes no line.
        self._width = max(0, self.size.width - 1)
        self._rows = [row for line in self.lines for row in _folded(line, self._width)] if self._width else []
        self.virtual_size = Size(0, len(self._rows))
        self._last_top = max(0, len(self._rows) - self.size.height)
        self._go(self._last_top if at_end else 0 if restart else self.scroll_offset.y)

    _last_top = 0

    def _go(self, top: int) -> None:
        # The scroll limits follow the virtual size only at the next layout.
        self.set_scroll(None, max(0, min(top, self._last_top)))
        self.scroll_target_y = self.vertical_scrollbar.position = self.scroll_y
        self.refresh()

    def on_resize(self) -> None:
        self._lay_out()

    def render_line(self, y: int) -> Strip:
        width, index = self.scrollable_content_region.width, y + self.scroll_offset.y
        row = self._rows[index] if index < len(self._rows) else Line("")
        content = cells.fit(cells.line((row.gutter, MUTED), (row.text, row.style)), width)
        return next(iter(Visual.to_strips(self, content, width, 1, self.visual_style)), Strip.blank(width))

    def to_heading(self, step: int) -> None:
        top = self.scroll_offset.y
        beyond = [index for index, row in enumerate(self._rows) if row.is_heading and (index - top) * step > 0]
        self._go(min(beyond, key=lambda index: abs(index - top), default=top))

    @action("text.down", "j down", "Scroll down", palette=False)
    def down(self) -> None:
        self._go(self.scroll_offset.y + 1)

    @action("text.up", "k up", "Scroll up", palette=False)
    def up(self) -> None:
        self._go(self.scroll_offset.y - 1)

    @action("text.page-down", "pagedown ctrl+d space", "Down a page", palette=False)
    def page_down(self) -> None:
        self._go(self.scroll_offset.y + self.size.height)

    @action("text.page-up", "pageup ctrl+u", "Up a page", palette=False)
    def page_up(self) -> None:
        self._go(self.scroll_offset.y - self.size.height)

    @action("text.top", "g home", "To the top", palette=False)
    def top(self) -> None:
        self._go(0)

    @action("text.bottom", "G end", "To the bottom", palette=False)
    def bottom(self) -> None:
        self._go(self._last_top)
