"""Screen 5: decisions, and how they hang together."""

from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Static

from nexus_core.errors import NotFound
from nexus_core.knowledge import graph_walks
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import one_line
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.widgets import cells, graph_views, record, states
from nexus_tui.widgets.cells import MUTED
from nexus_tui.widgets.decision_actions import DecisionActions
from nexus_tui.widgets.drawing import Drawing
from nexus_tui.widgets.pane import Pane
from nexus_tui.widgets.rows import Rows, listed

_NODES = 120
_UNDRAWN = "A decision is drawn here among its neighbours. {decision.new} records one."
_CHOICES = {
    "conflict.keep-older": "keep the older",
    "conflict.keep-newer": "keep the newer",
    "conflict.evolution": "the newer replaced it",
    "conflict.keep-both": "keep both",
}


class GraphScreen(DecisionActions):
    """Decisions and their links. The selected one is drawn among its neighbours: {graph.walk} goes into the drawing,
    and {view.back} retraces your steps. {tabs.next} shows conflicts, hubs, holes and orphans."""

    KINDS = ("decision", "link", "entity")
    DEFAULT_CSS = """
    GraphScreen #above View { width: 4fr; }
    GraphScreen #detail, GraphScreen #blast { width: 3fr; height: 1fr; }
    GraphScreen #drawing, GraphScreen #tree, GraphScreen #dispute { height: 3fr; }
    GraphScreen #sides Pane { width: 1fr; height: 1fr; }
    GraphScreen #verdict { height: auto; padding: 0 2; }
    """

    def body(self) -> ComposeResult:
        self.set_views(*graph_views.lists(self))
        self.trail: list[str] = []
        """The refs that were walked through, from the list's selection to the centre of the drawing."""
        self._branches: list[Record] = []
        self._drawn_for: object = None
        self._as_tree = False
        self.drawing = Drawing(self.open)
        self.branches = Rows("", self._read_tree, graph_views.tree_row, id="tree", empty=_UNDRAWN)
        self.branches.add_class("panel")
        self.detail = Pane("Detail", help="The record under the cursor, in full.", id="detail")
        self.blast = Pane("Blast radius", help="What changing the decision would affect.", id="blast")
        self.sides = {"old": graph_views.Side(self, "Older"), "new": graph_views.Side(self, "Newer")}
        self.verdict = Static(markup=False, id="verdict")
        self.dispute = Vertical(self.verdict, Horizontal(*self.sides.values(), id="sides"), id="dispute")
        self.above = Horizontal(*self.views, self.detail, self.blast, id="above")
        self.branches.display = self.dispute.display = False
        yield from (self.tabs, self.above, self.drawing, self.branches, self.dispute)

    @property
    def _map(self) -> Drawing | Rows:
        return self.branches if self._as_tree else self.drawing

    @property
    def _disputing(self) -> bool:
        return isinstance(self.view, graph_views.Conflicts)

    def resized(self) -> None:
        self.dispute.display = disputing = self._disputing
        self.drawing.display, self.branches.display = (not disputing and self._as_tree == on for on in (False, True))
        self.detail.display = not (disputing or self.narrow)
        self.blast.display = self.detail.display and self.app.size.width >= 130
        self._fit_list()
        self.redescribe()

    def _fit_list(self) -> None:
        conflicts = 2 + max(1, min(self.view.total, self.app.size.height // 4))
        self.above.styles.height = conflicts if self._disputing else 7 if self.narrow else "2fr"

    def _read_tree(self, _: Context, limit: int, offset: int) -> Result:
        return listed(self._branches, limit, offset)

    def selected(self) -> Record:
        if found := self._under_cursor():
            return found
        raise Unavailable("Nothing is selected.", f"{self.app.key_for('decision.new')} records a decision.")

    def _under_cursor(self) -> Record | None:
        """With the focus in a pane, it is what the pane shows."""
        if self._disputing:
            conflict = self.view.selected
            return conflict and conflict["old" if self.focused is self.sides["old"] else "new"]
        if self.focused is self.view and len(self.trail) < 2:
            return self.view.selected
        return self.drawing.centre if self.focused is self.view else self._map.selected

    def on_drawing_moved(self) -> None:
        self.redescribe()

    async def describe(self) -> None:
        if self._disputing:
            await self._compare(self.view.selected)
            return
        await self._draw()
        node = self._under_cursor()
        if not self.detail.display:
            return
        if node is None:
            self.detail.hint("The selected decision appears here. {decision.new} records one.", title="Detail")
        elif node["kind"] == "file":
            self.detail.show(await self.about_file(node), title="File", subject=node["ref"])
        else:
            found = await self.app.store.run(lambda ctx: record.read(ctx, node["ref"]))
            # The drawing shows the links.
            text = record.describe(found | {"links": []}, self.app.store.clock())
            self.detail.show(text, title=found["ref"], subject=found["ref"])
        if self.blast.display and node and node["ref"].startswith("decision:"):
            text = graph_views.blast(await self.reach(node, 30), max(self.blast.size.width - 1, 20))
            self.blast.show(text, subject=node["ref"])
        else:
            self.blast.hint("What a change to a decision would affect. {decision.link} links one to another.")

    async def _draw(self) -> None:
        chosen, self.drawing.sought = self.view.selected, self.filter
        if self.trail[:1] != [chosen and chosen["ref"]]:
            self.trail = [chosen["ref"]] if chosen else []
        state = (self._loaded, self._loaded_at, tuple(self.trail), self._as_tree)
        if state == self._drawn_for:
            return
        around = None
        # The trail can change while git is asked about the files.
        ref = ""
        while chosen and self.trail and ref != self.trail[-1]:
            walk = partial(graph_walks.neighbourhood, depth=2 + self._as_tree, limit=_NODES, project=chosen["project"])
            ref = self.trail[-1]
            try:
                around = await self.app.store.slow(partial(walk, ref=ref))
            except NotFound:
                around, self.trail = None, [each for each in self.trail if each != ref]
        moved = not (around and self.drawing.centre and self.drawing.centre["ref"] == around["centre"])
        self._branches = graph_views.tree(around) if around else []
        if around:
            self.drawing.show(around)
        else:
            self.drawing.say((states.with_keys(self.app, _UNDRAWN), MUTED))
        if self._as_tree:
            await self.branches.reload(around["centre"] if around and moved else None)
        self._title(around)
        self._drawn_for = state

    def _title(self, around: Result | None) -> None:
        crumbs = [one_line(ref.removeprefix("file:"), 24) for ref in self.trail]
        most = self.app.size.width // 20
        path = " › ".join(["…"] * (len(crumbs) > most) + crumbs[-most:])
        self._map.border_title = cells.line(path or "Neighbourhood")
        cut = f"the nearest {_NODES} only" * bool(around and around["left_out"])
        other = f"{self.app.key_for('graph.tree')} {'drawing' if self._as_tree else 'tree'}"
        self._map.border_subtitle = cells.joined([(cut, "$warning"), (other, MUTED)])

    async def _compare(self, conflict: Record | None) -> None:
        reach = {name: await self.reach(conflict[name], 30) for name in self.sides} if conflict else {}
        self._fit_list()
        for name, pane in self.sides.items():
            heading = "Older" if name == "old" else "Newer"
            if conflict:
                text = graph_views.side(conflict[name], reach[name], self.app.store.clock())
                pane.show(text, title=f"{heading} · {conflict[name]['ref']}", subject=conflict["pair"])
            else:
                pane.hint("One side of a conflict appears here. {tabs.previous} lists the decisions.", title=heading)
        self.verdict.display = bool(conflict)
        if conflict:
            kind = ("Declared: ", "bold $error") if conflict["declared"] else ("Suspected: ", "bold $warning")
            keys = (cells.line((self.app.key_for(id), cells.HEADING), f" {text}") for id, text in _CHOICES.items())
            self.verdict.update(cells.stack([cells.line(kind, one_line(conflict["reason"], 150)), cells.joined(keys)]))

    async def _walk(self, trail: list[str]) -> None:
        self.workers.cancel_group(self, "describe")
        self.trail = trail
        await self._draw()
        self.redescribe()

    async def turn_to(self, name: str) -> None:
        """A view, or `conflict:3:7`."""
        kind, *ids = name.split(":")
        await super().turn_to("conflicts" if kind == "conflict" else name)
        if kind == "conflict" and isinstance(self.view, graph_views.Conflicts):
            # The list may not have been worked out yet.
            await self.view.survey(object())
            await self.view.select(tuple(map(int, ids)))

    async def reveal(self, ref: str) -> None:
        if ref.startswith("decision:") and self.focused is self.view and not self._disputing:
            await self.view.select(ref)

    async def show_change(self, ref: str) -> None:
        await self.reveal(ref)

    @action("record.open", "enter", "Walk to the neighbour, or open it", footer="open")
    async def open(self) -> None:
        node = self.selected()
        if "edge" in node:
            ref = node["ref"]
            await self._walk([*(self.trail[: self.trail.index(ref)] if ref in self.trail else self.trail), ref])
        else:
            await self.read(node)

    @action("graph.walk", "l right", "Walk right, or into the drawing", footer="walk")
    async def enter(self) -> None:
        if self.focused is self.drawing:
            await self.drawing.right()
        elif self.focused is self.branches:
            await self.open()
        elif self._disputing:
            self.set_focus(self.sides["old" if self.focused is self.view else "new"])
        else:
            self.selected()
            await self._walk(self.trail)
            self.set_focus(self._map)

    @action("graph.step-back", "backspace h left", "Go back one step")
    async def back_out(self) -> None:
        if len(self.trail) > 1 and not self._disputing:
            left = self.trail[-1]
            await self._walk(self.trail[:-1])
            self.drawing.point_at(left)
            await self.branches.select(left)
        else:
            self.set_focus(self.view)

    @action("graph.tree", "t", "Switch between drawing and tree")
    async def toggle_tree(self) -> None:
        if self._disputing:
            raise Unavailable("Conflicts have no tree.", f"{self.app.key_for('tabs.next')} shows the other views.")
        inside = self.focused is self._map
        self.minimize()
        self._as_tree = not self._as_tree
        self.resized()
        self.set_focus(self._map if inside else self.focused)
        await self._walk(self.trail)
