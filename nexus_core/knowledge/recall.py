"""Finding the memories that answer a question."""

import json
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import datetime

from nexus_core.errors import Invalid, NexusError
from nexus_core.knowledge import anchors, periods, ranking, similarity
from nexus_core.knowledge.search import QUERY_LIMIT, snippet
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store import text_index
from nexus_core.store.database import Database
from nexus_core.store.fields import Tags, Text
from nexus_core.store.kinds import KINDS, Record
from nexus_core.store.kinds.memory import MEMORY
from nexus_core.store.records import check_window
from nexus_core.store.terms import query_terms
from nexus_core.text import count, one_line, size
from nexus_core.work import filters, projects

DEPTH_LIMIT = 5_000
"""How far down the ranking a caller can read."""
_SHOWN = 600
_COUNTED = 3
_NO_MEMORY = "No memory matches"


def recall(
    ctx: Context,
    query: str,
    *,
    project: str | None = None,
    type: str | None = None,
    tags: Sequence[str] | None = None,
    superseded: bool = False,
    limit: int = 5,
    offset: int = 0,
    counted: bool = True,
) -> Result:
    """A page of memories, best first, each with its `score`, `why` it matched and whether it is `stale`.

    A hit has all of `tags`. `total` counts the candidates that were ranked. A `notice` says so if embeddings are
    on and could not be used in full. Call it outside a transaction, or the hits are not counted as used.
    """
    check_window(limit, offset)
    query = Text(QUERY_LIMIT).clean("query", query)
    wanted = matching(ctx, project, type=type, tags=tags, status=None if superseded else "active")
    depth = min(max(offset + limit, ranking.POOL), DEPTH_LIMIT)
    meaning, notice = _meaning(ctx, query, wanted)
    with ctx.db.transaction(write=False):
        if query_terms(query):
            hits = ranking.rank(ctx, query, wanted, _period(ctx, query, wanted), meaning, depth)
        else:
            hits = _literal(ctx, query, wanted, depth)
        shown = {hit.id: hit for hit in hits[offset : offset + limit]}
        items = [
            memory | {"score": round(shown[memory["id"]].score, 4), "why": shown[memory["id"]].why}
            for memory in ctx.records.load(MEMORY, list(shown))
        ]
    if counted and not offset:
        _count_uses(ctx, items[:_COUNTED])
    items = [item | {"snippet": snippet(item, query) if _is_cut(item) else ""} for item in flagged(ctx, items)]
    return {"items": items, "total": len(hits)} | ({"notice": notice} if notice else {})


def matching(
    ctx: Context, project: str | None, *, tags: Sequence[str] | None = None, **equal: str | None
) -> ranking.Filter:
    """A project's memories that have all the tags, and whose fields equal the values. None matches anything."""
    where, params = filters.matching(ctx, MEMORY, project, **equal)
    if tags:
        # Blank tags match nothing, lest a filter that was meant to narrow takes everything.
        names = {tag.lstrip("#").casefold() for tag in Tags().clean("tags", tags)} or {""}
        where += (
            " AND :tag_count = (SELECT count(DISTINCT casefold(ltrim(value, '#'))) FROM json_each(r.tags)"
            " WHERE casefold(ltrim(value, '#')) IN (SELECT value FROM json_each(:tags)))"
        )
        params |= {"tags": json.dumps(list(names)), "tag_count": len(names)}
    return ranking.Filter(where, params)


def flagged(ctx: Context, memories: Sequence[Record]) -> list[Record]:
    """Each memory with `stale` and `stale_reason`."""
    reasons = anchors.staleness(ctx, memories)
    return [each | {"stale": each["ref"] in reasons, "stale_reason": reasons.get(each["ref"], "")} for each in memories]


def _meaning(ctx: Context, query: str, wanted: ranking.Filter) -> tuple[similarity.Meaning | None, str]:
    try:
        found = similarity.meaning(ctx, query, [MEMORY], wanted.params.get("project"))
    except NexusError as error:
        return None, f"Only keywords were used. {error}"
    if found and found.pending:
        return found, f"Still to be embedded: {count(found.pending, 'record')}. `nexus index` does them all."
    return found, ""


def _period(ctx: Context, query: str, wanted: ranking.Filter) -> periods.Period | None:
    today = newest = ctx.clock().astimezone().date()
    sql = "SELECT max(created_at) FROM memories WHERE project_id = :project AND status = 'active'"
    if "project" in wanted.params and (latest := ctx.db.value(sql, wanted.params)):
        with suppress(ValueError, OverflowError, OSError):
            newest = min(datetime.fromisoformat(latest).astimezone().date(), today)
    return periods.named_in(query, today, newest)


def _literal(ctx: Context, query: str, wanted: ranking.Filter, depth: int) -> list[ranking.Hit]:
    """A query such as `=>` has no words to weigh."""
    matches, _ = text_index.search(ctx.db, query, project_id=wanted.params.get("project"), kinds=[MEMORY], limit=depth)
    ids = ctx.db.column(
        f"SELECT r.id FROM json_each(:ids) j CROSS JOIN memories r ON r.id = j.value WHERE {wanted.where}",
        wanted.params | {"ids": json.dumps([id for _, id, _ in matches])},
    )
    return [ranking.Hit(id, 1.0, f"contains {one_line(query, 40)}") for id in ids]


def _count_uses(ctx: Context, memories: Sequence[Record]) -> None:
    """The count only sorts memories into tiers, so it is not worth a wait for a lock or for the disk."""
    if not memories or ctx.readonly or ctx.db.connection.in_transaction:
        return
    with suppress(NexusError), closing(Database(ctx.home, wait=0)) as db:
        db.rows("PRAGMA synchronous=NORMAL")
        db.rows(
            "INSERT INTO memory_uses SELECT id, 1 FROM memories WHERE id IN (SELECT value FROM json_each(:ids))"
            " ON CONFLICT DO UPDATE SET uses = uses + 1",
            {"ids": json.dumps([memory["id"] for memory in memories])},
        )


def _is_cut(memory: Record) -> bool:
    return size(memory["content"]) > _SHOWN or memory["type"] == "episode"


def _hit_text(hit: Record) -> str:
    return f"{render.line(hit, _SHOWN)}\n    matched {hit['why']}" + (f" · {hit['snippet']}" if hit["snippet"] else "")


def hits_text(page: Result) -> str:
    notice = page.get("notice", "")
    return "\n".join(filter(None, [notice, "" if _NO_MEMORY in notice else render.listing(page, _hit_text)]))


@operation("nexus_recall_memory", "read", toolset="memory", text=hits_text, atomic=False)
def recall_memory(
    ctx: Context,
    *,
    query: str,
    k: float = 5,
    project: str | None = None,
    tags: list[str] | None = None,
    superseded: bool = False,
    limit: int | None = None,
    offset: int = 0,
) -> Result:
    """Find memories by words, meaning or date, best first.

    Args:
        k: How many.
        superseded: Include those.
    """
    if k < 0:
        raise Invalid(f"k cannot be {k:g}.", "Use a number from 0 up.")
    limit = int(min(k, DEPTH_LIMIT)) if limit is None else limit
    page = recall(ctx, query, project=project, tags=tags, superseded=superseded, limit=limit, offset=offset)
    if not page["total"] and (pointer := _other_records(ctx, query, project)):
        page["notice"] = f"{page.get('notice', '')} {pointer}".strip()
    return page


def _other_records(ctx: Context, query: str, project: str | None) -> str:
    """The asker cannot know whether an answer was kept as a memory, a decision or an entity."""
    kinds = [kind for kind in KINDS.values() if kind.scoped and kind.search and kind is not MEMORY]
    project_id = projects.scope(ctx, project)[1].get("project")
    with ctx.db.transaction(write=False):
        matches, total = text_index.search(ctx.db, query, project_id=project_id, kinds=kinds, limit=3)
    if not total:
        return ""
    named = ", ".join(f"{kind.name}:{id}" for kind, id, _ in matches) + f" and {total - 3:,} more" * (total > 3)
    return f"{_NO_MEMORY}, but nexus_search (`nexus search`) finds {named}."
