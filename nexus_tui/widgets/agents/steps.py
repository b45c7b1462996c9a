"""A workflow's steps as a graph that runs down the page, in the manner of a git log."""

from collections.abc import Sequence

from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import one_line
from nexus_tui.widgets import cells
from nexus_tui.widgets.agents import words
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.rows import Rows, listed

NODE = "*"
_JOINTS = {True: ("├", "┼", "┤"), False: ("╰", "┴", "╯")}
"""For a rail that goes on below or ends here: at the left end of a step's connection, within it, and at its right."""
_FIRST_SEEN = ("waiting", "running", "failed", "queued", "scheduled")


def rails(steps: Sequence[Record]) -> list[tuple[str, str]]:
    """Two lines for each step, in an order in which they can run. A step's rail ends at the last that needs it."""
    last_needed = {need: index for index, step in enumerate(steps) for need in step["needs"]}
    lanes: list[str | None] = []
    drawn = []
    for index, step in enumerate(steps):
        needed = [place for place, owner in enumerate(lanes) if owner in step["needs"]]
        ending = [place for place in needed if last_needed[lanes[place]] == index]
        lanes += [None] * (not ending and None not in lanes)
        own = ending[0] if ending else lanes.index(None)
        left, right = min([own, *needed]), max([own, *needed])
        line = ""
        for place, owner in enumerate(lanes):
            if place == own:
                line += NODE
            elif place in needed:
                line += _JOINTS[place not in ending][1 + (place == right) - (place == left)]
            else:
                line += "│" if owner else "─" if left < place < right else " "
            line += "─" if left <= place < right else " "
        lanes = [None if place in ending else owner for place, owner in enumerate(lanes)]
        lanes[own] = step["id"] if step["id"] in last_needed else None
        drawn.append((line, "".join("│ " if owner else "  " for owner in lanes)))
    return [(line.ljust(2 * len(lanes)), below.ljust(2 * len(lanes))) for line, below in drawn]


class Steps(Rows):
    def __init__(self) -> None:
        help = "A line leads down from each step to those that need it. A │ that a line passes behind is not joined."
        super().__init__("Steps", self._read, self._draw, lines=2, empty="", key="id", help=help)
        self._steps: list[Record] = []
        self._subject: object = None
        self._is_steered = False

    async def move_to(self, index: int) -> None:
        self._is_steered = True
        await super().move_to(index)

    def _read(self, _: Context, limit: int, offset: int) -> Result:
        return listed(self._steps, limit, offset)

    def locate(self, ctx: Context, key: object) -> int | None:
        return next((index for index, step in enumerate(self._steps) if step["id"] == key), None)

    async def show(self, steps: Sequence[Record], subject: object, *, restart: bool = True) -> None:
        """The cursor is on the step that most needs looking at, until the user moves it.

        Without `restart`, it moves only when the subject does.
        """
        self._steps = [step | {"rails": drawn} for step, drawn in zip(steps, rails(steps), strict=True)]
        self.display = bool(steps)
        self.styles.height = 2 * len(steps) + 2
        urgent = (step for status in _FIRST_SEEN for step in steps if step["status"] == status)
        ended = [step for step in steps if step["status"] == "done"]
        first = next(urgent, None) or next(reversed(ended), None) or next(iter(steps), None)
        stays, self._subject = (self._is_steered or not restart) and subject == self._subject, subject
        self._is_steered &= stays
        await self.reload(first["id"] if first and not stays else None)

    def _draw(self, step: Record, width: int) -> list[Part]:
        line, below = (text[: width // 6 * 2] for text in step["rails"])
        before, node, after = line.partition(NODE)
        mark, style = words.sign(step["status"])
        graph = cells.line((before, MUTED), (mark * bool(node), style), (after, MUTED), " ")
        status = {"waiting": "waits for you", "saved": ""}.get(step["status"], str(step["status"]))
        tries = f"try {step.get('tries')}" * (step.get("tries", 0) > 1)
        outcome = cells.joined([(tries, "$warning"), (words.took(step), MUTED), (status, style)], " ")
        needs = f"after {', '.join(step['needs'])}" * bool(step["needs"] and (width > 70 or not node))
        about = (one_line(step["error"]), "$error") if step.get("error") else (one_line(step["title"]), MUTED)
        return [
            cells.spread(cells.line(graph, (step["id"], "bold"), (f"  {step['kind']}", "$secondary")), outcome, width),
            cells.spread(cells.line((below, MUTED), " ", about), (one_line(needs, width // 3), MUTED), width),
        ]
