"""Reading decisions and memories as a person browses them: narrowed by half-typed text, and again after each write."""

from nexus_core.knowledge import curation, recall
from nexus_core.knowledge.ranking import Filter
from nexus_core.knowledge.search import QUERY_LIMIT
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.fields import Text
from nexus_core.store.kinds import DECISION, KINDS, Kind
from nexus_core.store.kinds.memory import MEMORY
from nexus_core.text import one_line
from nexus_core.work import projects

SCANNED = 10_000
"""How many of the newest memories are read when recall finds nothing, so that a typing slip stays cheap."""


def version(ctx: Context, *kinds: str) -> list[tuple[int, int]]:
    """It differs once a record of these kinds has changed, which spares costly analyses after other writes."""
    sql = "SELECT (SELECT max(id) FROM edits WHERE ref GLOB '{}:*'), (SELECT count(*) FROM {})"
    return [tuple(ctx.db.rows(sql.format(name, KINDS[name].table))[0]) for name in kinds]


def decisions(ctx: Context, project: str | None, text: str, limit: int, offset: int) -> Result:
    """The decisions that contain the text, newest first. A `!` before it gives those that do not."""
    return _containing(ctx, DECISION, *projects.scope(ctx, project), text, "r.id DESC", limit, offset)


def memories(ctx: Context, queue: str, project: str | None, text: str, limit: int, offset: int) -> Result:
    """The same for a queue of memories, each with `stale` and, given text, `why` it is listed."""
    return _memories(ctx, curation.in_queue(ctx, queue, project)[0], text, limit, offset)


def _memories(ctx: Context, wanted: Filter, text: str, limit: int, offset: int) -> Result:
    page = _containing(ctx, MEMORY, *wanted, text, "r.created_at DESC, r.id DESC", limit, offset)
    words = one_line(text.removeprefix("!"), 40)
    why = f"{'lacks' if text.startswith('!') else 'contains'} “{words}”" if words else ""
    return page | {"items": [item | {"why": why} for item in recall.flagged(ctx, page["items"])]}


def search(ctx: Context, project: str | None, text: str, limit: int, offset: int) -> Result:
    """What recall would give an agent or, where that is nothing, the newest memories that contain the text.

    Looking is not using, so the hits are not counted towards a memory's tier.
    """
    active, _ = curation.in_queue(ctx, "active", project)
    if not text.strip() or text.startswith("!"):
        return _memories(ctx, active, text, limit, offset)
    page = recall.recall(ctx, text, project=project, limit=limit, offset=offset, counted=False)
    notice = page.get("notice")
    if not page["total"]:
        newest = f"r.id IN (SELECT id FROM memories r WHERE {active.where} ORDER BY created_at DESC LIMIT {SCANNED})"
        page = _memories(ctx, Filter(newest, active.params), text, limit, offset)
    items = [item | {"notice": notice} for item in page["items"]]
    return {"items": items, "total": page["total"], "unfiltered": ctx.records.count(MEMORY, *active)}


def _containing(
    ctx: Context, kind: Kind, where: str, params: Result, text: str, order: str, limit: int, offset: int
) -> Result:
    wanted = Text(QUERY_LIMIT).clean("filter", text).removeprefix("!").strip().casefold()
    if not wanted:
        return ctx.records.page(kind, where, params, order=order, limit=limit, offset=offset)
    whole = " || ' ' || ".join([f"'{kind.name}:' || r.id", *(f'r."{name}"' for name in kind.search)])
    # SQLite folds only ASCII, but does it without calling back into Python for each row.
    test = f"instr({'lower' if wanted.isascii() else 'casefold'}({whole}), :text) {'=' if text[0] == '!' else '>'} 0"
    narrowed = f"{where} AND {test}", params | {"text": wanted.removeprefix("#") or wanted}
    items = ctx.records.select(kind, *narrowed, order=order, limit=limit, offset=offset)
    # Counting reads every text again, which a page that is not full makes needless.
    total = len(items) if len(items) < limit and not offset else ctx.records.count(kind, *narrowed)
    return {"items": items, "total": total, "unfiltered": ctx.records.count(kind, where, params)}
