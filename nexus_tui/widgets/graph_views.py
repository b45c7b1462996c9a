"""The Graph screen's lists, and the words for a conflict, a tree and a blast radius."""

from datetime import datetime
from typing import get_args

from textual.content import Content

from nexus_core import clock
from nexus_core.knowledge import browsing, conflicts, graph
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import KINDS, Record
from nexus_core.text import clip, count, one_line
from nexus_core.work import bulk
from nexus_tui.shell.actions import action
from nexus_tui.widgets import cells, drawing
from nexus_tui.widgets.cells import HEADING, MUTED, Part
from nexus_tui.widgets.pane import Pane
from nexus_tui.widgets.views import MOST, Analysis, Browser, View

_SIGNS = {"deprecated": ("✗", MUTED), "proposed": ("?", "$warning"), "validated": ("✓", "$success")}
_RANKS = {"degree": "links", "betweenness": "the paths that cross it", "eigenvector": "influence"}
_BACKWARDS = {
    "replaced": "replaces",
    "led_to": "came from",
    "depends_on": "needed by",
    "informs": "informed by",
    "implements": "implemented by",
    "about": "named by",
}
"""A tree is read from parent to child, which is against the arrow of these links."""


def title(record: Record) -> str:
    return one_line(KINDS[record["kind"]].title(record), 300)


def decision_row(record: Record, width: int, note: str = "") -> list[Part]:
    state = record.get("lifecycle", "")
    sign = _SIGNS.get(state, ("•", MUTED))
    text = cells.line(sign, (f" {record['id']:>3} ", "$secondary"), (title(record), MUTED * (state == "deprecated")))
    return [cells.spread(text, (note or state * (state != "active"), MUTED), width)]


def _labelled(page: Result) -> Result:
    return page | {"items": [item | {"label": f"{item['ref']} {title(item)}"} for item in page["items"]]}


def lists(page: Browser) -> list[View]:
    def holes(ctx: Context) -> Result:
        found = graph.holes(ctx, project=page.project, limit=MOST)
        # One cluster is a graph without holes.
        items = [item | {"ref": item["refs"][0], "label": item["hub"]} for item in found["items"] if found["total"] > 1]
        return {"items": items, "total": found["total"] if items else 0}

    def cluster_row(cluster: Record, width: int) -> list[Part]:
        size = (f"{count(cluster['size'], 'decision'):>13}", "$secondary")
        return [
            cells.line(
                size, (" around " if cluster["size"] > 1 else " alone  ", MUTED), cluster["hub"].partition(" ")[2]
            )
        ]

    return [
        View(
            "Decisions",
            lambda ctx, limit, offset: browsing.decisions(ctx, page.project, page.filter, limit, offset),
            decision_row,
            empty="No decisions yet. Press {decision.new} to record one; agents record theirs as they work.",
        ),
        Conflicts(page),
        Hubs(page),
        Analysis(
            "Holes",
            holes,
            cluster_row,
            empty="No holes: no decision is cut off from the others. {decision.new} records another.",
            help="Groups of decisions with no link between them, each named by its hub. {decision.link} joins two.",
        ),
        Analysis(
            "Orphans",
            lambda ctx: _labelled(graph.orphans(ctx, project=page.project, limit=MOST)),
            decision_row,
            empty="No orphans: no decision is without a link. {decision.new} records another.",
            help="Decisions that nothing links to. {decision.link} links one.",
        ),
    ]


class Hubs(Analysis):
    def __init__(self, page: Browser) -> None:
        empty = "Nothing is linked yet. Press {decision.link} on a decision."
        about = "What most else hangs on: each one's links, and how many shortest paths between others cross it."
        super().__init__("Hubs", self._find, self._row, lazy=True, empty=empty, help=about)
        self._page, self._sorts = page, get_args(graph.Measure)

    def _find(self, ctx: Context) -> Result:
        return _labelled(graph.centrality(ctx, sort=self._sorts[0], project=self._page.project, limit=MOST))

    def _row(self, hub: Record, width: int) -> list[Part]:
        paths, influence = f"on {hub['betweenness']:>3,.0f} paths", f"influence {hub['eigenvector']:.2f}"
        measure = influence if self._sorts[0] == "eigenvector" else paths
        return decision_row(hub, width, f"{count(hub['degree'], 'link')} · {measure}")

    @action("graph.sort", "s", "Rank by links, paths or influence", footer="sort")
    async def sort(self) -> None:
        self._sorts, self.version = (*self._sorts[1:], self._sorts[0]), None
        self.app.clear_notifications()
        self.app.notify(f"Ranked by {_RANKS[self._sorts[0]]}")
        await self._page.reload()


class Resolving:
    """The ways to settle the selected conflict, or the marked ones."""

    _page: Browser

    async def _resolve(self, how: conflicts.Resolution, stands: str) -> None:
        pairs = self._page.view.targets()

        def one(ctx: Context, pair: Record) -> Result:
            winner, loser = pair[stands], pair["new" if stands == "old" else "old"]
            return conflicts.resolve_conflict(ctx, old=loser["id"], new=winner["id"], resolution=how)["old"]

        await self._page.settle(pairs, lambda ctx: bulk.together(ctx, "Resolved", pairs, one))

    @action("conflict.evolution", "r", "The newer replaced the older", footer="replaced", writes=True)
    async def evolve(self) -> None:
        await self._resolve("evolution", "new")

    @action("conflict.keep-older", "<", "Keep the older, deprecate the newer", footer="keep older", writes=True)
    async def keep_older(self) -> None:
        await self._resolve("deprecate", "old")

    @action("conflict.keep-newer", ">", "Keep the newer, deprecate the older", footer="keep newer", writes=True)
    async def keep_newer(self) -> None:
        await self._resolve("deprecate", "new")

    @action("conflict.keep-both", "=", "Keep both: they do not conflict", footer="keep both", writes=True)
    async def keep_both(self) -> None:
        await self._resolve("keep_both", "new")


class Conflicts(Resolving, Analysis):
    def __init__(self, page: Browser) -> None:
        empty = "No conflicts: no two decisions contradict each other. In Decisions, {decision.link} declares one."
        about = "Pairs that are linked as contradicting (✗), then those whose wording suggests it (?)."
        super().__init__("Conflicts", self._find, self._row, urgent=True, key="pair", empty=empty, help=about)
        self._page = page

    def _find(self, ctx: Context) -> Result:
        found = conflicts.list_conflicts(ctx, project=self._page.project, limit=MOST)
        for item in found["items"]:
            old, new = item["old"], item["new"]
            item |= {
                "ref": new["ref"],
                "pair": tuple(sorted((old["id"], new["id"]))),
                "label": f"{title(old)} {title(new)}",
            }
        return found

    @staticmethod
    def _row(conflict: Record, width: int) -> list[Part]:
        sides = [cells.line((f"{one['id']} ", "$secondary"), title(one)) for one in (conflict["old"], conflict["new"])]
        sign = ("✗ ", "$error") if conflict["declared"] else ("? ", "$warning")
        return [cells.line(sign, cells.fit(sides[0], width // 2 - 3), (" ↔ ", MUTED), sides[1])]


class Side(Resolving, Pane):
    def __init__(self, page: Browser, title: str) -> None:
        super().__init__(title, help="One side of the selected conflict.")
        self._page = page


def side(decision: Record, reach: Result, now: datetime) -> Content:
    made = f"{decision['lifecycle']} · by {cells.author(decision['author'])}, {clock.ago(decision['created_at'], now)}"
    lines: list[Part] = [(clip(decision["decision"], 2_000), "bold"), (made, MUTED)]
    parts = {"Why": [decision["rationale"].strip()], "Rejected": decision["alternatives"], "Files": decision["files"]}
    for heading, entries in parts.items():
        lines += ["", (heading, HEADING), *(clip(entry, 5_000) for entry in entries)] if any(entries) else []
    return cells.stack([*lines, "", ("If it is deprecated", HEADING), blast(reach)])


def tree(around: Result) -> list[Record]:
    """Each node once, under the neighbour that it was reached from, with its branch lines and its `edge`."""
    children: dict[str, list[Record]] = {}
    for node in around["nodes"]:
        children.setdefault(node["parent"], []).append(node)
    edges = {frozenset((edge["from"], edge["to"])): edge for edge in reversed(around["edges"])}

    def below(parent: str, indent: str) -> list[Record]:
        rows = []
        for node in children.get(parent, ()):
            last, edge = node is children[parent][-1], edges[frozenset((parent, node["ref"]))]
            rows.append(node | {"branch": indent + ("╰─" if last else "├─"), "edge": edge})
            rows += below(node["ref"], indent + ("   " if last else "│  "))
        return rows

    return [*children[""], *below(around["centre"], "")]


def tree_row(node: Record, _: int) -> list[Part]:
    name = cells.line((node["ref"] + " " if node["kind"] != "file" else "", MUTED), node["title"], drawing.state(node))
    if "edge" not in node:
        return [name.stylize_before("bold")]
    words, style = drawing.relation(node["edge"])
    way = drawing.arrow(node["edge"], node["parent"])
    words = _BACKWARDS.get(node["edge"]["rel"], words) if way == "←" else words
    label = f" {way} {words}{' (guessed)' * node['edge']['automatic']} "
    return [cells.line((node["branch"], MUTED), (label, style), name)]


def blast(found: Result, width: int = 500) -> Content:
    totals = [count(number, name, KINDS[name].table) for name, number in found["counts"].items()]
    totals += [count(len(found["files"]), "file")] * bool(found["files"])
    if not totals:
        return cells.line(("Nothing on record rests on this.", MUTED))
    lines: list[Part] = [
        cells.line(
            ("›" * min(item["depth"], 5) + " ", MUTED),
            (f"{item['ref']} ", "$secondary"),
            title(item),
        )
        for item in found["items"]
    ]
    lines += [(f"and {found['total'] - len(lines):,} more", MUTED)] * (found["total"] > len(lines))
    lines += [cells.line(("› ", MUTED), ("file ", "$secondary"), one_line(path)) for path in found["files"][:100]]
    cut = (cells.fit(line, min(width, cells.line(line).cell_length)) for line in lines)
    return cells.stack([(f"Reaches {', '.join(totals)}", "bold"), *cut])
