"""The `memory_kg_*` operations: adding to the graph of entities, and walking it."""

import json
from typing import Any

from nexus_core.errors import Invalid, NotFound
from nexus_core.knowledge import decisions, entities
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store import text_index
from nexus_core.store.fields import LINE_LIMIT, NAME_LIMIT, Number, Text, shown
from nexus_core.store.kinds import KINDS, LINK, RELATIONS, Record, parse_ref
from nexus_core.store.kinds.state import ENTITY
from nexus_core.store.records import check_window
from nexus_core.text import count, one_line
from nexus_core.work import projects

MAX_DEPTH = 5
_MOST_RELATIONS = 50
_MOST_MATCHES = 10_000
_TOUCHES = """(l."from" = 'entity:' || r.id OR l."to" = 'entity:' || r.id)"""


def _name(record: Record) -> str:
    title = one_line(KINDS[record["kind"]].title(record), 80)
    return title if record["kind"] == ENTITY.name else f"{record['ref']} {title}"


def _existing(ctx: Context, project: str | None, name: str, field: str) -> list[Record]:
    if entities.is_ref(name):
        return [ctx.records.get(*parse_ref(name, field), field)]
    where, params = projects.scope(ctx, project)
    params["name"] = entities.fold(name, field)
    if found := ctx.records.select(ENTITY, f"{where} AND r.folded_name = :name", params, order="r.id"):
        return found
    raise NotFound(f"{field}: there is no entity {shown(name)}.", "Search with query to find its name.")


@operation("memory_kg_add_entity", "write", toolset="memory")
def add_entity(
    ctx: Context,
    *,
    name: str,
    type: str = "",
    observations: list[str] | None = None,
    properties: dict[str, Any] | None = None,
    project: str | None = None,
) -> Result:
    """Add a named thing, such as a service or a person, to the knowledge graph, or add to what is known of it.

    Args:
        observations: Facts about it, added to the earlier ones.
        properties: Merged with the earlier ones. A null removes one.
    """
    found = projects.ensure(ctx, project)
    if entities.is_ref(name):
        entity = _existing(ctx, project, name, "name")[0]
        if entity["kind"] != ENTITY.name:
            raise Invalid(f"name cannot be {entity['ref']}, which is a record.", "Relate an entity to it instead.")
        found, name = {"id": entity["project_id"]}, entity["name"]
    return entities.upsert(ctx, found, name, type=type, observations=observations or (), properties=properties)


@operation("memory_kg_add_relation", "write", toolset="memory")
def add_relation(
    ctx: Context, *, from_: str, relation: str, to: str, note: str = "", project: str | None = None
) -> Result:
    """Relate two things, read as "from relation to". A name that is new becomes an entity.

    Args:
        from_: An entity's name, or a ref such as decision:3 or task:12.
        relation: Any verb, such as uses or owned_by.
        to: An entity's name, or a ref.
    """
    found = projects.ensure(ctx, project)
    source, target = entities.end(ctx, found, from_, "from"), entities.end(ctx, found, to, "to")
    rel = entities.relation_name(relation)
    if source["kind"] == target["kind"] == "decision" and rel in RELATIONS:
        return decisions.link_decisions(ctx, from_=source["id"], to=target["id"], rel=rel, note=note)
    link = entities.relate(ctx, source, rel, target, note)
    if ctx.records.event.edits:
        ctx.records.event.describe(f"Added {link['ref']} {_name(source)} {rel} {_name(target)}", link)
    return link


@operation("memory_kg_forget", "write", toolset="memory")
def forget(ctx: Context, *, name: str, observations: list[str] | None = None, project: str | None = None) -> Result:
    """Delete an entity with its relations. To delete one relation, give its link ref to nexus_delete.

    Args:
        observations: Remove only these, and keep the entity.
    """
    entity = _existing(ctx, project, name, "name")[0]
    if entity["kind"] != ENTITY.name or (project or "").strip() == projects.ALL:
        raise Invalid(f"name: {shown(name)} is not an entity of one project.", "Name an entity and its project.")
    entity = entities.upsert(ctx, {"id": entity["project_id"]}, entity["name"])
    if observations is None:
        ctx.records.delete(entity)
        ctx.records.event.announce("Deleted", entity)
        return entity
    unwanted = ENTITY.fields["observations"].clean("observations", observations)
    if missing := [each for each in unwanted if each not in entity["observations"]]:
        raise NotFound(f"observations: {entity['ref']} does not have {shown(missing[0])}.", "Give its exact text.")
    return ctx.records.update(entity, observations=[each for each in entity["observations"] if each not in unwanted])


def _node_text(node: Record) -> str:
    lines = [render.line(node)]
    observations = node.get("observations", [])
    lines += [f"  - {one_line(observation, 400)}" for observation in observations[-20:]]
    if node.get("properties"):
        lines.append(f"  {one_line(json.dumps(node['properties'], ensure_ascii=False), 600)}")
    for link in node["relations"]:
        arrow = f"{link['rel']} →" if link["from"] == node["ref"] else f"← {link['rel']}"
        note = f": {one_line(link['note'])}" if link["note"] else ""
        lines.append(f"  {one_line(arrow)} {link['other']} ({link['ref']}{note})")
    if len(observations) > 20:
        lines.append(f"  Get {node['ref']} for {count(len(observations) - 20, 'earlier observation')}.")
    if more := node["relation_count"] - len(node["relations"]):
        lines.append(f"  and {count(more, 'more relation')}")
    return "\n".join(lines)


@operation("memory_kg_query", "read", toolset="memory", text=lambda page: render.listing(page, _node_text))
def query_graph(
    ctx: Context,
    *,
    entity: str = "",
    query: str = "",
    type: str = "",
    relation: str = "",
    depth: int = 1,
    project: str | None = None,
    limit: int = 20,
    offset: int = 0,
) -> Result:
    """Read the knowledge graph: what is around one entity, or the entities that match, each with its relations.

    Args:
        entity: A name or any ref to start from. The nearest come first.
        query: Words in names and observations, instead of entity.
        type: Only entities of this type.
        relation: Follow only this relation.
        depth: How many relations away from entity to go, up to 5.
    """
    check_window(limit, offset)
    Number(0, MAX_DEPTH).clean("depth", depth)
    if entity.strip() and query.strip():
        raise Invalid("entity and query do not go together.", "Search with query first, then start from an entity.")
    where, params = projects.scope(ctx, project)
    params |= {
        "type": Text(NAME_LIMIT).clean("type", type).casefold(),
        "rel": entities.relation_name(relation) if relation.strip() else "",
    }
    of_type = ":type IN ('', casefold(r.type))"
    distances: dict[str, int] = {}
    if entity.strip():
        distances = _walk(ctx, _existing(ctx, project, entity, "entity"), params["rel"], depth)
        found = list(distances)
        if params["type"]:
            typed = set(ctx.db.column(f"SELECT 'entity:' || id FROM entities r WHERE {of_type}", params))
            found = [ref for ref in found if ref in typed]
    else:
        related = f"(:rel = '' OR EXISTS (SELECT 1 FROM links l WHERE {_TOUCHES} AND +l.rel = :rel))"
        ids = ctx.db.column(
            f"SELECT id FROM entities r WHERE {where} AND {of_type} AND {related} ORDER BY id DESC", params
        )
        if words := Text(LINE_LIMIT).clean("query", query):
            scope, allowed = params.get("project"), set(ids)
            matches, _ = text_index.search(ctx.db, words, project_id=scope, kinds=[ENTITY], limit=_MOST_MATCHES)
            ids = [id for _, id, _ in matches if id in allowed]
        found = [f"entity:{id}" for id in ids]
    items = [
        _node(ctx, ref, params["rel"]) | {"distance": distances.get(ref)} for ref in found[offset : offset + limit]
    ]
    return {"items": items, "total": len(found)}


def _walk(ctx: Context, start: list[Record], rel: str, depth: int) -> dict[str, int]:
    """The distance of each record within reach, along links in either direction."""
    distances = {record["ref"]: 0 for record in start}
    step = " UNION ".join(
        f'SELECT l."{far}" FROM json_each(:edge) j CROSS JOIN links l ON l."{near}" = j.value'
        " WHERE :rel IN ('', l.rel)"
        for near, far in (("from", "to"), ("to", "from"))
    )
    for distance in range(1, depth + 1):
        edge = json.dumps([ref for ref, away in distances.items() if away == distance - 1])
        for ref in ctx.db.column(step, {"edge": edge, "rel": rel}):
            distances.setdefault(ref, distance)
    return distances


def _node(ctx: Context, ref: str, rel: str) -> Record:
    where, params = """(r."from" = :ref OR r."to" = :ref) AND :rel IN ('', r.rel)""", {"ref": ref, "rel": rel}
    relations = ctx.records.select(LINK, where, params, order="r.id", limit=_MOST_RELATIONS)
    for link in relations:
        link["other"] = _name(ctx.records.get(*parse_ref(link["to"] if link["from"] == ref else link["from"])))
    counts = {"relations": relations, "relation_count": ctx.records.count(LINK, where, params)}
    return ctx.records.get(*parse_ref(ref)) | counts


def _stats_text(stats: Result) -> str:
    totals = f"{count(stats['entities'], 'entity', 'entities')}, {count(stats['relations'], 'relation')}"
    lines = [f"{totals}, {stats['unconnected']:,} unconnected"]
    for name in ("types", "relation_types", "most_connected"):
        if counts := ", ".join(f"{one_line(key, 60)} {number:,}" for key, number in list(stats[name].items())[:20]):
            lines.append(f"{name.replace('_', ' ')}: {counts}")
    return "\n".join(lines)


@operation("memory_kg_stats", "read", toolset="memory", text=_stats_text)
def graph_stats(ctx: Context, *, project: str | None = None) -> Result:
    """Count the entities and their relations by type, and name the best connected."""
    where, params = projects.scope(ctx, project)

    def tally(key: str, counted: str, source: str, limit: int = -1) -> dict[str, int]:
        sql = f"SELECT {key}, count(DISTINCT {counted}) FROM {source} WHERE {where}"
        return dict(map(tuple, ctx.db.rows(f"{sql} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {limit}", params)))

    linked = f"entities r CROSS JOIN links l ON {_TOUCHES}"
    types = tally("coalesce(nullif(casefold(r.type), ''), 'untyped')", "r.id", "entities r")
    relations = tally("l.rel", "l.id", linked)
    alone = f"{where} AND NOT EXISTS (SELECT 1 FROM links l WHERE {_TOUCHES})"
    return {
        "entities": sum(types.values()),
        "relations": sum(relations.values()),
        "unconnected": ctx.records.count(ENTITY, alone, params),
        "types": types,
        "relation_types": relations,
        "most_connected": tally("r.name", "l.id", linked, 5),
    }
