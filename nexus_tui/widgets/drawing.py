"""One record in a box, with a labelled line to each of its neighbours."""

from collections import Counter
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, NamedTuple

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import one_line
from nexus_tui.shell.actions import action
from nexus_tui.widgets import cells
from nexus_tui.widgets.cells import MUTED, Part

if TYPE_CHECKING:
    from nexus_tui.shell.frame import Frame

LEFT, CENTRE, RIGHT = -1, 0, 1
_TWO_SIDES_FROM = 124
_BOX, _EDGE, _STEM = 46, 18, 3
"""Widths: the most for a box, a labelled line, and the join between those lines and the centre."""
_MUTUAL = ("related", "contradicts")
_WORDS = {"replaced": "replaced by"}
_STATES = {"deprecated": "$warning", "superseded": "$warning", "changed": "$warning", "done": "$success"}
_JOINS = dict(zip(range(16), " ╴╶─╵╯╰┴╷╮╭┬│┤├┼", strict=True))
"""By the sum of the ways that a line leaves the cell: west 1, east 2, north 4, south 8."""


def relation(edge: Record) -> tuple[str, str]:
    """An edge's label and style. Read it from the tail of the arrow to its head."""
    words = _WORDS.get(edge["rel"], one_line(edge["rel"], 40).replace("_", " "))
    return words, "bold $error" if edge["rel"] == "contradicts" else MUTED if edge["automatic"] else "$secondary"


def arrow(edge: Record, start: str) -> str:
    """Which way an edge points for someone who stands at one of its ends."""
    return "↔" if edge["rel"] in _MUTUAL else "→" if edge["from"] == start else "←"


def state(node: Record) -> Part:
    return (
        f" {node['state'].replace('_', ' ')}" * (node["state"] not in ("", "active")),
        _STATES.get(node["state"], MUTED),
    )


class Spoke(NamedTuple):
    node: Record
    edge: Record
    way: str
    further: int
    """How many other links the neighbour has."""


class Drawing(Widget, can_focus=True):
    app: "Frame"
    ALLOW_SELECT = False
    ALLOW_MAXIMIZE = True
    help = """Arrows read from tail to head. A dotted line is a link that Nexus guessed, and +2 counts a neighbour's
    other links. Move to a neighbour and press {record.open}, or keep going outwards, to walk to it."""

    class Moved(Message):
        """The cursor is on another box."""

    def __init__(self, follow: Callable[[], Awaitable[None]]) -> None:
        super().__init__(classes="panel", id="drawing")
        self._follow = follow
        self.centre: Record | None = None
        self.sought = ""
        """The screen's filter. A neighbour that matches is highlighted, and none is hidden."""
        self._message: Part = ("… Loading", f"italic {MUTED}")
        self._spokes: list[Spoke] = []
        self._chosen: Spoke | None = None
        self._tops = {LEFT: 0, RIGHT: 0}
        self._boxes: list[tuple[range, range, Spoke | None]] = []

    @property
    def selected(self) -> Record | None:
        """The node under the cursor, with the `edge` that leads to it."""
        return self._chosen.node | {"edge": self._chosen.edge} if self._chosen else self.centre

    def say(self, message: Part) -> None:
        self.centre, self._spokes, self._chosen, self._message = None, [], None, message
        self.refresh()

    def show(self, around: Result) -> None:
        nodes, centre = {node["ref"]: node for node in around["nodes"]}, around["centre"]
        edges = [edge for edge in around["edges"] if edge["from"] != edge["to"]]
        degree = Counter(edge[end] for edge in edges for end in ("from", "to"))
        own = [(edge["to" if edge["from"] == centre else "from"], edge) for edge in edges if centre in _ends(edge)]
        shared = Counter(far for far, _ in own)
        self._spokes = [Spoke(nodes[far], edge, arrow(edge, centre), degree[far] - shared[far]) for far, edge in own]
        if not (self.centre and self.centre["ref"] == centre):
            self._chosen, self._tops = None, {LEFT: 0, RIGHT: 0}
        was = self._chosen and (self._chosen.edge["rel"], _ends(self._chosen.edge))
        self._chosen = next((each for each in self._spokes if (each.edge["rel"], _ends(each.edge)) == was), None)
        self.centre = nodes[centre]
        self.refresh()

    def point_at(self, ref: str) -> None:
        self._choose(next((spoke for spoke in self._spokes if spoke.node["ref"] == ref), None))

    def _sides(self) -> dict[int, list[Spoke]]:
        """What points here stands on the left. A narrow panel has room for one side only."""
        if self.size.width < _TWO_SIDES_FROM:
            return {LEFT: [], RIGHT: self._spokes}
        sides = {side: [s for s in self._spokes if s.way == way] for side, way in ((LEFT, "←"), (RIGHT, "→"))}
        for spoke in (spoke for spoke in self._spokes if spoke.way == "↔"):
            min(sides[RIGHT], sides[LEFT], key=len).append(spoke)
        return sides

    def _place(self) -> tuple[int, int]:
        """The cursor's side, and its place there."""
        for side, spokes in self._sides().items():
            if self._chosen in spokes:
                return side, spokes.index(self._chosen)
        return CENTRE, 0

    def render(self) -> Content:
        self._boxes = []
        width, height = self.size
        if self.centre is None or height < 3:
            return cells.line(" ", self._message)
        sides, wings = self._sides(), 2 if width >= _TWO_SIDES_FROM else 1
        room = width - 2 - wings * (_EDGE + _STEM)
        hub = min(_BOX, room // 3 if wings == 2 else room * 3 // 7)
        box = min(_BOX + 12, (room - hub) // wings)
        margin = (width - hub - wings * (box + _EDGE + _STEM)) // 2
        tall = min(height, 2 + len(cells.wrap(self.centre["title"], hub - 4, 4)))
        top = (height - tall + 1) // 2
        axis, x = top + (tall - 1) // 2, margin + (box + _EDGE + _STEM) * (wings - 1)
        middle = [cells.fit("", hub)] * height
        joined = [side for side in sides if sides[side]]
        middle[top : top + tall] = self._box(self.centre, hub, tall, joined, None)
        self._boxes.append((range(x, x + hub), range(top, top + tall), None))
        columns = [middle, self._wing(RIGHT, sides[RIGHT], box, axis, x + hub + _STEM + _EDGE)]
        columns[:0] = [self._wing(LEFT, sides[LEFT], box, axis, margin)] if wings == 2 else []
        return cells.stack(cells.line(" " * margin, *parts) for parts in zip(*columns, strict=True))

    def _wing(self, side: int, spokes: list[Spoke], width: int, axis: int, x: int) -> list[Content]:
        """One side's boxes, their lines, and the spine that joins those to the centre at the row `axis`."""
        height = self.size.height
        wraps = any(len(cells.wrap(spoke.node["title"], width - 4, 2)) > 1 for spoke in spokes)
        tall = 4 if wraps and len(spokes) * 4 <= height else 3
        fitting = min(len(spokes), height // tall)
        first = min(self._tops[side], len(spokes) - fitting)
        if (place := self._place())[0] == side:
            first = max(min(first, place[1]), place[1] + 1 - fitting)
        self._tops[side] = first
        start = max(0, min(axis - 1 - (fitting - 1) * tall // 2, height - fitting * tall))
        boxes: list[Part] = [""] * height
        lines: dict[int, Part] = {}
        for index, spoke in enumerate(spokes[first : first + fitting]):
            y = start + index * tall
            boxes[y : y + tall] = self._box(spoke.node, width, tall, [-side], spoke)
            lines[y + 1] = _line(spoke, side)
            self._boxes.append((range(x, x + width), range(y, y + tall), spoke))
        hidden = {start: ("↑", first), start + fitting * tall - 1: ("↓", len(spokes) - first - fitting)}
        more = {y: (f"    {sign} {number} more", "$warning") for y, (sign, number) in hidden.items() if number}
        if not self._spokes and side == RIGHT:
            hint = f"  No links. {self.app.key_for('decision.link')} adds one to a decision."
            return [cells.fit((hint * (y == axis), MUTED), width + _EDGE + _STEM) for y in range(height)]
        low, high = min([axis, *lines]), max([axis, *lines])
        inward, outward = (1, 2)[::side]
        rows = []
        for y in range(height):
            stem = y == axis and bool(lines)
            ways = inward * stem + outward * (y in lines) + 4 * (low < y <= high) + 8 * (low <= y < high)
            parts = [("─" if stem else " ") * (_STEM - 1), _JOINS[ways]]
            across: list[Part] = [*((part, MUTED) for part in parts), cells.fit(lines.get(y) or more.get(y, ""), _EDGE)]
            rows.append(cells.line(*[*across, cells.fit(boxes[y], width)][::side]))
        return rows

    def _box(self, node: Record, width: int, height: int, joined: list[int], spoke: Spoke | None) -> list[Content]:
        active = self.has_focus and spoke is self._chosen
        a, b, c, d, flat, upright, west, east = "┏┓┗┛━┃┨┠" if active else "╭╮╰╯─│┤├" if spoke else "╔╗╚╝═║╢╟"
        style = "bold $primary" if active else MUTED if spoke else "$accent"

        def rule(left: str, text: Content, right: str) -> Content:
            text = cells.fit(text, min(text.cell_length, width - 3))
            return cells.line((left + flat, style), text, (flat * (width - 3 - text.cell_length) + right, style))

        name = "file" if node["kind"] == "file" else node["ref"]
        further = f" +{spoke.further} " if spoke and spoke.further else ""
        words = cells.wrap(node["title"], width - 4, height - 2)
        ink = "bold" if active or not spoke else MUTED if node["state"] == "deprecated" else ""
        rows = [rule(a, cells.line((f" {name}", style if active else MUTED), state(node), " "), b)]
        for index in range(height - 2):
            ends = joined if index == (0 if spoke else (height - 1) // 2 - 1) else ()
            text = cells.highlight(cells.fit(("".join(words[index : index + 1]), ink), width - 4), self.sought)
            left, right = west if LEFT in ends else upright, east if RIGHT in ends else upright
            rows.append(cells.line((left, style), " ", text, " ", (right, style)))
        return [*rows, rule(c, cells.line((further, MUTED)), d)]

    def _choose(self, spoke: Spoke | None) -> None:
        self._chosen = spoke
        self.refresh()
        self.post_message(self.Moved())

    def on_focus(self) -> None:
        self._choose(self._chosen)

    def on_blur(self) -> None:
        self._choose(self._chosen)

    def on_click(self, event: events.Click) -> None:
        x, y = event.screen_offset - self.content_region.offset
        for across, down, spoke in self._boxes:
            if x in across and y in down:
                self._choose(spoke)
                if event.chain == 2:
                    self.app.trigger("record.open")

    def on_mouse_scroll_down(self) -> None:
        self.down()

    def on_mouse_scroll_up(self) -> None:
        self.up()

    async def _across(self, way: int) -> None:
        side, spokes = self._place()[0], self._sides()[way]
        if side == way:
            await self._follow()
        elif side != CENTRE:
            self._choose(None)
        elif spokes:
            self._choose(spokes[self._tops[way]])

    def _along(self, step: int) -> None:
        side, index = self._place()
        sides = self._sides()
        if side != CENTRE:
            self._choose(sides[side][max(0, min(index + step, len(sides[side]) - 1))])
        elif spokes := sides[RIGHT] or sides[LEFT]:
            self._choose(spokes[0 if step > 0 else -1])

    @action("drawing.left", "h left", "Move left", palette=False)
    async def left(self) -> None:
        await self._across(LEFT)

    async def right(self) -> None:
        await self._across(RIGHT)

    @action("drawing.down", "j down", "Next neighbour", palette=False)
    def down(self) -> None:
        self._along(1)

    @action("drawing.up", "k up", "Previous neighbour", palette=False)
    def up(self) -> None:
        self._along(-1)


def _ends(edge: Record) -> tuple[str, str]:
    return edge["from"], edge["to"]


def _line(spoke: Spoke, side: int) -> Content:
    words, style = relation(spoke.edge)
    stroke = "┄" if spoke.edge["automatic"] else "─"
    eastward = (spoke.way == "→") == (side == RIGHT)
    west, east = ("◀", "▶") if spoke.way == "↔" else (stroke, "▶") if eastward else ("◀", stroke)
    label = cells.fit(words, min(Content(words).cell_length, _EDGE - 6))
    spare = _EDGE - 4 - label.cell_length
    return cells.line(f"{west}{stroke * (spare // 2)} ", label, f" {stroke * (spare - spare // 2)}{east}").stylize(
        style
    )
