"""Walking the graph from one record: what a change to it reaches, and what lies around it."""

import json
from collections.abc import Collection

from nexus_core.knowledge import anchor_checks, anchor_search, anchors
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.events import label
from nexus_core.store.fields import LINE_LIMIT, Number, Text
from nexus_core.store.kinds import DECISION, KINDS, Record, parse_ref
from nexus_core.store.kinds.anchors import entry
from nexus_core.store.records import check_window
from nexus_core.text import count, one_line
from nexus_core.work import links, projects

FORWARDS = ("led_to", "informs", "affects", "governs", "constrains", "applies_to", "used_by")
"""`A led_to B`: changing A reaches B."""
BACKWARDS = ("depends_on", "implements", "uses", "requires", "calls", "imports", "extends", "follows", "based_on")
"""`A depends_on B`: changing B reaches A."""
NODE_LIMIT = 500
_FILES_SHOWN = 40


def _links_of(ctx: Context, refs: Collection[str]) -> list[Record]:
    """Deliberate links come before automatic ones."""
    among = "IN (SELECT value FROM json_each(:refs))"
    rows = ctx.db.rows(
        f'SELECT id, "from", "to", rel, substr(note, 1, 200) AS note FROM links WHERE "from" {among} OR "to" {among}',
        {"refs": json.dumps(list(refs))},
    )
    found = [{**row, "automatic": row["note"].startswith(links.AUTOMATIC)} for row in rows]
    return sorted(found, key=lambda link: (link["automatic"], link["id"]))


def _worded(link: Record) -> str:
    return f"{link['from']} {one_line(link['rel'], 60)} {link['to']}"


def _files(ctx: Context, records: list[Record]) -> list[Record]:
    """Each anchor of these records, at the place where its code is now."""
    found = anchors.of(ctx, [record for record in records if record.get("files")])
    verdicts = anchor_checks.check(ctx, found)
    return [
        {"path": entry(verdict), "owner": anchor["owner"], "stale": verdict["state"] in anchor_checks.STALE}
        for anchor in found
        for verdict in [verdicts[anchor["id"]]]
    ]


def _blast_text(blast: Result) -> str:
    counts = [count(number, name, KINDS[name].table) for name, number in blast["counts"].items()]
    counts += [count(len(blast["files"]), "file")] if blast["files"] else []
    lines = [f"Changing {label(blast['decision'])} affects {', '.join(counts) or 'nothing on record'}."]
    if blast["total"]:
        lines.append(render.listing(blast, lambda item: f"- {render.line(item, 120)}, since {item['via']}"))
    if blast["files"]:
        more = len(blast["files"]) - _FILES_SHOWN
        lines.append(
            f"Files: {one_line(', '.join(blast['files'][:_FILES_SHOWN]), 3_000)}" + f" and {more} more" * (more > 0)
        )
    if blast["related"]:
        lines += ["Linked, but not dependent:", *(f"- {label(item)} ({item['via']})" for item in blast["related"][:10])]
    return "\n".join(lines)


@operation("nexus_get_blast_radius", "read", toolset="memory", text=_blast_text, atomic=False)
def blast_radius(
    ctx: Context, *, decision_id: int, depth: int | None = None, limit: int = 100, offset: int = 0
) -> Result:
    """List what changing a decision would affect: the decisions, tasks and entities that rest on it, and their files.

    Args:
        depth: Follow at most this many links. Default: all.
    """
    check_window(limit, offset)
    furthest = Number(1, 10**6).clean("depth", 10**6 if depth is None else depth) or 0
    decision = ctx.records.get(DECISION, decision_id, "decision_id")
    reached: dict[str, Record] = {decision["ref"]: {"depth": 0}}
    frontier, steps = {decision["ref"]}, 0
    while frontier and (steps := steps + 1) <= furthest:
        found: dict[str, Record] = {}
        for link in _links_of(ctx, frontier):
            cause, effect = (link["from"], link["to"]) if link["rel"] in FORWARDS else (link["to"], link["from"])
            # Cartographer chains decisions by date with `led_to`, which says nothing about dependence.
            follows = link["rel"] in FORWARDS + BACKWARDS and not link["automatic"]
            if follows and cause in frontier and effect not in reached:
                found.setdefault(effect, {"depth": steps, "via": _worded(link)})
        reached |= found
        frontier = set(found)
    beside = {
        link["to" if link["from"] == decision["ref"] else "from"]: {"via": _worded(link)}
        for link in _links_of(ctx, [decision["ref"]])
        if link["rel"] not in FORWARDS + BACKWARDS or link["automatic"]
    }
    live = {record["ref"]: record for record in anchors.load(ctx, [*reached, *beside]) if _stands(record)}
    items = [live[ref] | how for ref, how in reached.items() if ref in live and how["depth"]]
    kinds = [item["kind"] for item in items]
    return {
        "decision": decision,
        "items": items[offset : offset + limit],
        "total": len(items),
        "counts": {kind: kinds.count(kind) for kind in sorted(set(kinds))},
        "files": list(dict.fromkeys(file["path"] for file in _files(ctx, [decision, *items]))),
        "related": [live[ref] | how for ref, how in beside.items() if ref in live and ref not in reached][:limit],
    }


def _stands(record: Record) -> bool:
    return render.state(record) not in ("deprecated", "superseded")


def _neighbourhood_text(around: Result) -> str:
    """A tree. Each record appears once, under the neighbour that it was reached from."""
    children: dict[str, list[Record]] = {}
    for node in around["nodes"]:
        children.setdefault(node["parent"], []).append(node)
    ways: dict[tuple[str, str], list[str]] = {}
    for edge in around["edges"]:
        rel = one_line(edge["rel"], 60) + " (automatic)" * edge["automatic"]
        ways.setdefault((edge["from"], edge["to"]), []).append(f"{rel} →")
        ways.setdefault((edge["to"], edge["from"]), []).append(f"← {rel}")
    lines, pending = [], children[""][:]
    while pending:
        node = pending.pop()
        state = f"[{node['state']}]" if node["state"] else ""
        title = "" if node["kind"] == "file" else node["title"]
        parts = (", ".join(ways.get((node["parent"], node["ref"]), ())), one_line(node["ref"]), state, title)
        lines.append("  " * node["depth"] + " ".join(filter(None, parts)))
        pending += children.get(node["ref"], [])[::-1]
    return "\n".join(lines + [f"At least {around['left_out']:,} more. Raise limit."] * bool(around["left_out"]))


@operation("nexus_graph_neighbourhood", "read", toolset="memory", text=_neighbourhood_text, atomic=False)
def neighbourhood(ctx: Context, *, ref: str, depth: int = 2, limit: int = 40, project: str | None = None) -> Result:
    """The nodes and edges around one record, nearest first. Pass any node's ref to walk on from it.

    Args:
        ref: Such as decision:3, task:12, entity:2 or file:src/ledger.py.
        depth: 1 to 10.
        limit: At most this many nodes, up to 500.
    """
    Number(1, 10).clean("depth", depth)
    Number(1, NODE_LIMIT).clean("limit", limit)
    start, edges = _start(ctx, Text(LINE_LIMIT, required=True).clean("ref", ref), project)
    places: dict[str, tuple[int, str]] = {start: (0, "")}
    left_out: set[str] = set()
    frontier, stale = {start}, set()
    for steps in range(1, depth + 1):
        about = _files(ctx, anchors.load(ctx, (each for each in frontier if not each.startswith("file:"))))
        stale |= {f"file:{file['path']}" for file in about if file["stale"]}
        edges += [_about(file["owner"], file["path"]) for file in about]
        found = set()
        for edge in (*_links_of(ctx, frontier), *edges):
            for near, far in ((edge["from"], edge["to"]), (edge["to"], edge["from"])):
                if near in frontier and far not in places:
                    if len(places) < limit:
                        places[far] = steps, near
                        found.add(far)
                    else:
                        left_out.add(far)
        frontier = found
    records = {each["ref"]: each for each in anchors.load(ctx, (ref for ref in places if not ref.startswith("file:")))}
    nodes = [
        _node(each, records.get(each), each in stale) | {"depth": steps, "parent": parent}
        for each, (steps, parent) in places.items()
    ]
    unique = {(edge["from"], edge["rel"], edge["to"]): edge for edge in (*_links_of(ctx, places), *edges)}
    inside = [edge for edge in unique.values() if edge["from"] in places and edge["to"] in places]
    return {"centre": start, "nodes": nodes, "edges": inside, "left_out": len(left_out)}


def _start(ctx: Context, ref: str, project: str | None) -> tuple[str, list[Record]]:
    """The centre's ref and, for a file, the edges to the records about it."""
    if not ref.startswith("file:"):
        return ctx.records.get(*parse_ref(ref), "ref")["ref"], []
    found = projects.require(ctx, project)
    place = anchor_checks.place_of(ctx, found["id"]) if found["root"] else ctx.place
    target = anchors.locate(ctx, place, ref.removeprefix("file:"))
    hits = anchor_search.about(ctx, found["id"], place, [target])
    return f"file:{entry(target)}", [_about(hit["owner"], entry(target)) for hit in hits]


def _about(owner: str, path: str) -> Record:
    return {"id": None, "from": owner, "to": f"file:{path}", "rel": "about", "note": "", "automatic": False}


def _node(ref: str, record: Record | None, stale: bool) -> Record:
    if record is None:
        return {"ref": ref, "kind": "file", "title": one_line(ref.removeprefix("file:")), "state": "changed" * stale}
    title = one_line(KINDS[record["kind"]].title(record))
    return {"ref": ref, "kind": record["kind"], "title": title, "state": render.state(record)}
