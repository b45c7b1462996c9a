"""The shape of a project's graph: its hubs, its separate clusters, and the decisions that nothing links to."""

from collections import Counter
from typing import Literal

from nexus_core.knowledge import anchors, graph_links, graph_measures
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.events import label
from nexus_core.store.kinds import DECISION, Record
from nexus_core.store.records import check_window
from nexus_core.text import count, one_line
from nexus_core.work import links, projects

_UNLINKED = """NOT EXISTS (SELECT 1 FROM links WHERE "from" = 'decision:' || r.id)
    AND NOT EXISTS (SELECT 1 FROM links WHERE "to" = 'decision:' || r.id)"""
_CLUSTER_REFS = 50
Measure = Literal["degree", "betweenness", "eigenvector"]


class _Graph:
    """A project's decisions and entities, their links, and whatever is at the far end of those.

    Deprecated decisions still join their neighbours, but are not among `decisions`.
    """

    def __init__(self, ctx: Context, project: str | None) -> None:
        where, params = projects.scope(ctx, project)
        rows = ctx.db.rows(
            f"SELECT 'decision:' || id, {graph_links.LIVE} FROM decisions r WHERE {where} ORDER BY id", params
        )
        self.decisions = {ref: None for ref, live in rows if live}
        self.entities = ctx.db.column(f"SELECT 'entity:' || id FROM entities r WHERE {where} ORDER BY id", params)
        ours = {*(ref for ref, _ in rows), *self.entities}
        # A link belongs to the project that its start was in when it was made, so its ends are what count.
        self.links = [
            {"kind": "link", **link}
            for link in ctx.db.rows('SELECT "from", "to", rel, substr(note, 1, 20) AS note FROM links ORDER BY id')
            if link["from"] != link["to"] and (link["from"] in ours or link["to"] in ours)
        ]
        joined: dict[str, dict[str, None]] = {ref: {} for ref in (*self.decisions, *self.entities)}
        for link in self.links:
            joined.setdefault(link["from"], {})[link["to"]] = None
            joined.setdefault(link["to"], {})[link["from"]] = None
        self.neighbours = {ref: list(others) for ref, others in joined.items()}

    def clusters(self) -> list[list[str]]:
        """The live decisions of each connected part, largest first, and in each the best linked first."""
        parts = ([ref for ref in part if ref in self.decisions] for part in graph_measures.components(self.neighbours))
        ranked = [sorted(part, key=lambda ref: -len(self.neighbours[ref])) for part in parts if part]
        return sorted(ranked, key=len, reverse=True)


def _summary_text(summary: Result) -> str:
    relations = ", ".join(f"{number:,} {one_line(rel, 40)}" for rel, number in list(summary["relations"].items())[:12])
    return (
        f"{count(summary['decisions'], 'live decision')} and {count(summary['entities'], 'entity', 'entities')}\n"
        f"{count(summary['links'], 'link')}, {summary['automatic']:,} automatic{': ' * bool(relations)}{relations}\n"
        f"{count(summary['clusters'], 'cluster')}, {count(summary['orphans'], 'orphan')}"
    )


@operation("nexus_graph_summary", "read", toolset="memory", text=_summary_text)
def summary(ctx: Context, *, project: str | None = None) -> Result:
    """Count the graph's decisions, entities, links by type, clusters and orphans."""
    graph = _Graph(ctx, project)
    return {
        "decisions": len(graph.decisions),
        "entities": len(graph.entities),
        "links": len(graph.links),
        "automatic": sum(map(links.is_automatic, graph.links)),
        "relations": dict(Counter(link["rel"] for link in graph.links).most_common()),
        "clusters": len(graph.clusters()),
        "orphans": sum(not graph.neighbours[ref] for ref in graph.decisions),
    }


def _hub(item: Record) -> str:
    automatic = f" ({item['automatic']} automatic)" if item["automatic"] else ""
    return f"{count(item['degree'], 'link')}{automatic}, betweenness {item['betweenness']:,g}: {render.line(item)}"


@operation("nexus_graph_centrality", "read", toolset="memory", text=lambda page: render.listing(page, _hub))
def centrality(
    ctx: Context, *, sort: Measure = "degree", project: str | None = None, limit: int = 20, offset: int = 0
) -> Result:
    """List the decisions and entities that most else hangs on, with degree, betweenness and eigenvector centrality."""
    check_window(limit, offset)
    graph = _Graph(ctx, project)
    outgoing, incoming = (Counter(link[end] for link in graph.links) for end in ("from", "to"))
    guessed = Counter(link[end] for link in filter(links.is_automatic, graph.links) for end in ("from", "to"))
    degree = outgoing + incoming
    between, influence = graph_measures.betweenness(graph.neighbours), graph_measures.eigenvector(graph.neighbours)
    ranked = sorted(
        (ref for ref in (*graph.decisions, *graph.entities) if degree[ref]),
        key=lambda ref: (guessed[ref] - degree[ref], -degree[ref], -between[ref], -influence[ref]),
    )
    if first := {"betweenness": between, "eigenvector": influence}.get(sort):
        ranked.sort(key=lambda ref: -first[ref])
    shown = ranked[offset : offset + limit]
    records = {record["ref"]: record for record in anchors.load(ctx, shown)}
    items = [
        records[ref]
        | {"degree": degree[ref], "incoming": incoming[ref], "outgoing": outgoing[ref], "automatic": guessed[ref]}
        | {"betweenness": round(between[ref], 1), "eigenvector": round(influence[ref], 3)}
        for ref in shown
    ]
    return {"items": items, "total": len(ranked)}


def _holes_text(page: Result) -> str:
    if not page["total"]:
        return "No live decisions."
    if page["total"] == 1:
        head = "No holes: every live decision is connected."
    else:
        head = f"{page['total']:,} clusters with no link between them, {page['orphans']:,} of them a lone decision:"
    return f"{head}\n" + render.listing(page, lambda item: f"{count(item['size'], 'decision')}: {item['hub']}")


@operation("nexus_graph_holes", "read", toolset="memory", text=_holes_text)
def holes(ctx: Context, *, project: str | None = None, limit: int = 20, offset: int = 0) -> Result:
    """List the clusters of decisions that have no link between them, largest first, each with its best linked one."""
    check_window(limit, offset)
    graph = _Graph(ctx, project)
    clusters = graph.clusters()
    shown = clusters[offset : offset + limit]
    hubs = {record["ref"]: record for record in anchors.load(ctx, (cluster[0] for cluster in shown))}
    items = [
        {"kind": "cluster", "project": hubs[cluster[0]]["project"], "hub": label(hubs[cluster[0]])}
        | {"size": len(cluster), "refs": cluster[:_CLUSTER_REFS]}
        for cluster in shown
    ]
    return {
        "items": items,
        "total": len(clusters),
        "orphans": sum(not graph.neighbours[ref] for ref in graph.decisions),
        "fragmentation": round((len(clusters) - 1) / (len(graph.decisions) - 1), 3) if len(graph.decisions) > 1 else 0,
    }


@operation("nexus_graph_orphans", "read", toolset="memory")
def orphans(ctx: Context, *, project: str | None = None, limit: int = 50, offset: int = 0) -> Result:
    """List the live decisions that have no link to anything, newest first. Reference notes are left out."""
    where, params = projects.scope(ctx, project)
    return ctx.records.page(
        DECISION, f"{where} AND {graph_links.LIVE} AND {_UNLINKED}", params, limit=limit, offset=offset
    )
