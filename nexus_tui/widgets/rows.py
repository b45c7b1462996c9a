"""A list of any length. It holds one window of rows, read in the background, and draws only those in view."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from textual import events
from textual.cache import LRUCache
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.widgets import cells, states

if TYPE_CHECKING:
    from nexus_tui.shell.frame import Frame

Source = Callable[[Context, int, int], Result]
"""`(ctx, limit, offset)` gives `items` and `total`, and `unfiltered` while a filter applies. It runs in a thread."""
Draw = Callable[[Record, int], Sequence[cells.Part]]
"""`(record, width)` gives the row's lines."""

_SELECTED = "on $block-cursor-blurred-background"


def listed(items: Sequence[Record], limit: int, offset: int, filter: str = "", by: str = "label") -> Result:
    """A source's result for a short list that is already in memory, filtered by one field."""
    wanted = filter.removeprefix("!").casefold()
    found = [item for item in items if not wanted or (wanted in item[by].casefold()) != filter.startswith("!")]
    return {"items": found[offset : offset + limit], "total": len(found), "unfiltered": len(items)}


class Rows(ScrollView, can_focus=True, inherit_bindings=False):
    """A list. The cursor stays on its row when others are added or removed.

    Args:
        lines: The height of each row, with `gap` blank lines after it.
        empty: What to say when there are no rows. `{task.new}` stands for that action's key.
        key: The field that identifies a row.
        slow: The source runs git or a probe, so it gets a thread of its own.
        help: What `?` says about this list.
    """

    app: "Frame"
    ALLOW_SELECT = False
    ALLOW_MAXIMIZE = True
    DEFAULT_CSS = "Rows { overflow-x: hidden; overflow-y: auto; height: 1fr; }"
    HEADER_LINES = 0
    sought = ""
    """The screen's filter, to highlight."""

    @dataclass
    class Highlighted(Message):
        rows: "Rows"

    def __init__(
        self,
        title: str,
        source: Source,
        draw: Draw,
        *,
        lines: int = 1,
        gap: int = 0,
        empty: str = "Nothing here.",
        key: str = "ref",
        slow: bool = False,
        help: str = "",
        id: str | None = None,
    ) -> None:
        super().__init__(id=id, classes="panel" if title else "")
        self.title, self.source, self.draw, self.empty, self.key, self.help = title, source, draw, empty, key, help
        self.pitch, self._gap, self.slow = lines + gap, gap, slow
        self.cursor: int = 0
        self.total: int = 0
        self.unfiltered: int = 0
        self.marks: dict[Any, Record] = {}
        self.follows = False
        """Keep the cursor on the first row while it is there, as a live tail does."""
        self._start = 0
        self._window: list[Record] = []
        self._drawn: dict[tuple[int, int], Sequence[cells.Part]] = {}
        self._strips: LRUCache[object, Strip] = LRUCache(400)
        self._painted_on: object = None
        self._loaded = False
        self._problem = self._titled = ""
        self.retitle()

    def at(self, index: int) -> Record | None:
        return self._window[index - self._start] if 0 <= index - self._start < len(self._window) else None

    @property
    def selected(self) -> Record | None:
        return self.at(self.cursor)

    @property
    def _in_view(self) -> int:
        return max(1, (self.size.height - self.HEADER_LINES + self._gap) // self.pitch)

    def locate(self, ctx: Context, key: Any) -> int | None:
        """Where a row is that has left the window. Override it if the source can tell."""
        return None

    async def reload(self, select: Any = None) -> None:
        """Read the rows around the cursor again or, given a key, around that row."""
        current = self.selected
        pinned = self.follows and self.cursor == 0
        wanted = select if select is not None else current[self.key] if current and not pinned else None
        cursor, total, reach = self.cursor, self.total, max(self._in_view, 48 // self.pitch) + 8

        def read(ctx: Context) -> tuple[int, Result]:
            def around(index: int) -> tuple[int, Result]:
                start = max(0, index - reach)
                return start, self.source(ctx, index - start + reach, start)

            start, page = around(cursor)
            if wanted is not None and all(item[self.key] != wanted for item in page["items"]):
                place = self.locate(ctx, wanted)
                if place is None and page["total"] > total:
                    place = cursor + page["total"] - total
                if place is not None:
                    moved = around(place)
                    if any(item[self.key] == wanted for item in moved[1]["items"]):
                        return moved
            return around(max(0, page["total"] - 1)) if cursor >= page["total"] and start else (start, page)

        try:
            start, page = await (self.app.store.slow if self.slow else self.app.store.run)(read)
        except Exception as error:  # noqa: BLE001
            self._problem = str(self.app.explain(error))
            self._redraw()
            if self._window:
                self.app.warn_once(self._problem)
            return
        self._take(start, page, select)

    async def select(self, key: Any) -> None:
        """Move the cursor to a row, if the list has it."""
        places = [index for index, item in enumerate(self._window, self._start) if item[self.key] == key]
        await (self.move_to(places[0]) if places else self.reload(key))

    def _take(self, start: int, page: Result, select: Any) -> None:
        before, old_cursor = self.selected, self.cursor
        looked = self._look()
        if select is None and before and not (self.follows and self.cursor == 0):
            select = before[self.key]
        self._start, self._window, self._loaded, self._problem = start, page["items"], True, ""
        self.total = page["total"]
        self.unfiltered = int(page.get("unfiltered") or self.total)
        places: dict[Any, int] = {item[self.key]: index for index, item in enumerate(self._window, start)}
        self.cursor = places[select] if select in places else max(0, min(self.cursor, self.total - 1))
        self.virtual_size = Size(0, max(0, self.total * self.pitch - self._gap) + self.HEADER_LINES)
        # Rows that arrive above the view must not move what the user is reading.
        self._show_cursor(self.scroll_offset.y and self.scroll_offset.y + (self.cursor - old_cursor) * self.pitch)
        self._drawn.clear()
        self.retitle()
        if self._look() != looked:
            self.refresh()
        if self.selected != before:
            self.post_message(self.Highlighted(self))

    def _look(self) -> object:
        """What is in view, to tell whether a reload needs a repaint."""
        width = self.scrollable_content_region.width
        lines = (self._line(y, width) for y in range(self.size.height))
        return self.total, self.scroll_offset.y, [(line.plain, tuple(line.spans)) for line in lines]

    async def move_to(self, index: int) -> None:
        self.cursor = max(0, min(index, self.total - 1))
        self._show_cursor(self.scroll_offset.y)
        await self._cursor_moved()

    async def centre(self) -> None:
        """Scroll so that the rows on both sides of the cursor show."""
        self._show_cursor((self.cursor - self._in_view // 2) * self.pitch)
        await self._cursor_moved()

    async def _cursor_moved(self) -> None:
        self.refresh()
        first = self.scroll_offset.y // self.pitch
        needed = (self.cursor, first, min(first + self._in_view, self.total - 1))
        if self.total and not all(map(self.at, needed)):
            await self.reload()
        self.post_message(self.Highlighted(self))

    def _show_cursor(self, top: int) -> None:
        if self.size.height:
            top = max(min(top, self.cursor * self.pitch), (self.cursor + 1 - self._in_view) * self.pitch, 0)
            # The scroll limits follow the virtual size only at the next layout.
            self.set_scroll(None, min(top, max(0, self.virtual_size.height - self.size.height)))
            self.scroll_target_y = self.vertical_scrollbar.position = self.scroll_y

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        """The wheel and the scroll bar carry the cursor along, so that keys never act on a row out of sight."""
        super().watch_scroll_y(old_value, new_value)
        first = -(-round(new_value) // self.pitch)
        self.cursor = max(0, min(max(self.cursor, first), first + self._in_view - 1, self.total - 1))
        self.run_worker(self._cursor_moved, group="scroll", exclusive=True)  # type: ignore[arg-type]

    def on_resize(self) -> None:
        self._show_cursor(self.scroll_offset.y)
        last = min(self.scroll_offset.y // self.pitch + self._in_view, self.total - 1)
        if self.total and not self.at(last):
            self.run_worker(self.reload, group="scroll", exclusive=True)  # type: ignore[arg-type]

    def on_focus(self) -> None:
        self.refresh()

    def on_blur(self) -> None:
        self.refresh()

    def _redraw(self) -> None:
        self._drawn.clear()
        self.retitle()
        self.refresh()

    def retitle(self) -> None:
        if self.title:
            number = f"{self.total:,}" + f"/{self.unfiltered:,}" * (self.unfiltered != self.total)
            marked = f" ✓{len(self.marks)}" * bool(self.marks)
            stale = " ! stale" * bool(self._problem and self._window)
            counted = (f" {number}" * self._loaded, cells.MUTED)
            title = cells.line(self.title, counted, (marked, "$accent"), (stale, "$warning"))
            if title.plain != self._titled:
                self._titled, self.border_title = title.plain, title

    def header(self, width: int) -> cells.Part:
        return ""

    def render_line(self, y: int) -> Strip:
        width = self.scrollable_content_region.width
        content = cells.fit(self._line(y, width), width)
        # Most lines are the same after a key or a write, and styling one costs far more than wording it.
        key = (content.plain, tuple(content.spans))
        if (strip := self._strips.get(key)) is None:
            strips = Visual.to_strips(self, content, width, 1, self.visual_style)
            strip = self._strips[key] = strips[0] if strips else Strip.blank(width)
        return strip

    def _forget_strips(self, _: object) -> None:
        self._strips.clear()
        self.refresh()

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, self._forget_strips)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        if self.styles.background != self._painted_on:
            self._painted_on = self.styles.background
            self._strips.clear()

    def _line(self, y: int, width: int) -> Content:
        if y < self.HEADER_LINES:
            return cells.line(" ", self.header(width - 2))
        if not self.total:
            lines = states.placeholder(self, width - 2, loaded=self._loaded, problem=self._problem)
            return cells.line(" ", *lines[y - self.HEADER_LINES :][:1])
        index, part = divmod(y - self.HEADER_LINES + self.scroll_offset.y, self.pitch)
        if index >= self.total or part >= self.pitch - self._gap:
            return Content("")
        if (record := self.at(index)) is None:
            return cells.line((" …", cells.MUTED))
        if (index, width) not in self._drawn:
            self._drawn[index, width] = self.draw(record, width - 2)
        text = cells.fit(next(iter(self._drawn[index, width][part:]), ""), width - 2)
        active = index == self.cursor and (self.has_focus or not self.can_focus)
        if record[self.key] in self.marks and part == 0:
            edge = ("✓", "bold $accent")
        else:
            edge = (
                ("▌", "$primary")
                if active
                else ("▏" if self.has_class("-current") and index == self.cursor else " ", "")
            )
        row = cells.line(edge, cells.highlight(text, self.sought), " ")
        return row.stylize_before(_SELECTED) if active else row

    def index_at(self, screen_y: int) -> int | None:
        y = screen_y - self.content_region.y - self.HEADER_LINES
        index = (y + self.scroll_offset.y) // self.pitch
        return index if y >= 0 and screen_y < self.content_region.bottom and index < self.total else None

    async def on_mouse_down(self, event: events.MouseDown) -> None:
        if (index := self.index_at(event.screen_y)) is not None:
            await self.move_to(index)

    def on_click(self, event: events.Click) -> None:
        if self.index_at(event.screen_y) is not None:
            if not self.can_focus:
                self.app.trigger("picker.choose")
            elif event.ctrl or event.chain == 2:
                self.app.trigger("list.mark" if event.ctrl else "record.open")

    @action("list.down", "j down", "Down", palette=False)
    async def down(self) -> None:
        await self.move_to(self.cursor + 1)

    @action("list.up", "k up", "Up", palette=False)
    async def up(self) -> None:
        await self.move_to(self.cursor - 1)

    @action("list.page-down", "pagedown ctrl+d", "Down a page", palette=False)
    async def page_down(self) -> None:
        await self.move_to(self.cursor + self._in_view)

    @action("list.page-up", "pageup ctrl+u", "Up a page", palette=False)
    async def page_up(self) -> None:
        await self.move_to(self.cursor - self._in_view)

    @action("list.first", "g home", "First row", palette=False)
    async def first(self) -> None:
        await self.move_to(0)

    @action("list.last", "G end", "Last row", palette=False)
    async def last(self) -> None:
        await self.move_to(self.total - 1)

    def unmark(self) -> None:
        if self.marks:
            self.marks.clear()
            self._redraw()


class MarkableRows(Rows):
    """A list whose actions can apply to several rows at once."""

    @action("list.mark", "space", "Mark or unmark the row")
    async def mark(self) -> None:
        if record := self.selected:
            if self.marks.pop(record[self.key], None) is None:
                self.marks[record[self.key]] = record
            self._redraw()
            await self.down()

    def targets(self) -> list[Record]:
        """The marked rows or, with none, the selected one."""
        if found := list(self.marks.values()) or ([self.selected] if self.selected else []):
            return found
        raise Unavailable("Nothing is selected.", "Move to a row first.")
