"""Looking after memories: the queues that need a person's eye, and correcting, confirming and forgetting."""

import json
from collections.abc import Sequence
from typing import Literal, get_args

from nexus_core.errors import Conflict, Invalid
from nexus_core.knowledge import anchors, duplicates, memories, recall
from nexus_core.knowledge.ranking import Filter
from nexus_core.knowledge.search import QUERY_LIMIT
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store import text_index
from nexus_core.store.fields import Choice, Text, Time
from nexus_core.store.kinds import Record
from nexus_core.store.kinds.memory import MEMORY, MemoryType
from nexus_core.store.records import given
from nexus_core.store.terms import query_terms
from nexus_core.text import count
from nexus_core.work import links, projects

Queue = Literal["active", "pinned", "stale", "duplicate", "unreviewed", "superseded"]
QUEUES: tuple[Queue, ...] = get_args(Queue)
BULK_LIMIT = 10_000
"""Other writers wait while memories are forgotten, so one call takes no more than this."""
_PREVIEW = 50


@operation("nexus_list_memories", "read", toolset="memory")
def list_memories(
    ctx: Context,
    *,
    queue: Queue = "active",
    type: MemoryType | None = None,
    tags: list[str] | None = None,
    project: str | None = None,
    limit: int = 50,
    offset: int = 0,
) -> Result:
    """List memories, newest first, or those in a queue that needs review.

    Args:
        queue: stale: their code has changed. duplicate: another says the same. unreviewed: no person has confirmed
            them.
        tags: Only those with all of these.
    """
    wanted, originals = in_queue(ctx, queue, project, type=type, tags=tags)
    page = ctx.records.page(MEMORY, *wanted, order="r.created_at DESC, r.id DESC", limit=limit, offset=offset)
    return page | {"items": _annotated(ctx, page["items"], originals)}


def in_queue(
    ctx: Context, queue: str, project: str | None, *, type: str | None = None, tags: Sequence[str] | None = None
) -> tuple[Filter, dict[int, int]]:
    """The condition for a queue's memories and, for duplicates, the id of the one that each repeats."""
    queue = Choice(*QUEUES).clean("queue", queue)
    status = "superseded" if queue == "superseded" else "active"
    wanted = recall.matching(ctx, project, type=type, tags=tags, status=status)
    if queue == "duplicate":
        originals = duplicates.find(ctx, wanted)
        return _among(wanted, "queued", list(originals)), originals
    if queue == "stale":
        stale = [record["id"] for record in anchors.stale_records(ctx, project) if record["kind"] == MEMORY.name]
        return _among(wanted, "queued", stale), {}
    test = {"pinned": " AND r.pinned = 'true'", "unreviewed": " AND r.reviewed_at IS NULL"}.get(queue, "")
    return Filter(wanted.where + test, wanted.params), {}


def _among(wanted: Filter, name: str, ids: Sequence[int]) -> Filter:
    where = f"{wanted.where} AND r.id IN (SELECT value FROM json_each(:{name}))"
    return Filter(where, wanted.params | {name: json.dumps(ids)})


def _annotated(ctx: Context, items: Sequence[Record], originals: dict[int, int]) -> list[Record]:
    return [item | {"duplicate_of": originals.get(item["id"])} for item in recall.flagged(ctx, items)]


@operation("nexus_update_memory", "write", toolset="memory")
def update_memory(
    ctx: Context,
    *,
    id: int,
    content: str | None = None,
    tags: list[str] | None = None,
    files: list[str] | None = None,
    priority: float | None = None,
    pinned: bool | None = None,
    situation: str | None = None,
    action: str | None = None,
    outcome: str | None = None,
    active: bool = False,
    project: str | None = None,
) -> Result:
    """Correct, pin or unpin a memory. Lists replace the old ones. If the fact itself changed, supersede it instead.

    Args:
        priority: 0 to 1.
        pinned: Keep it in every brief.
        active: Bring a superseded memory back.
        project: Moves it there.
    """
    memory = ctx.records.get(MEMORY, id)
    if content is None and situation and memory["content"] == memory["situation"]:
        content = situation
    if content is not None:
        content = memories.without_briefs(Text(required=not memory["key"]).clean("content", content))
    wording = given(content=content, situation=situation, action=action, outcome=outcome)
    fields = wording | given(tags=tags, files=files, priority=priority, pinned=pinned)
    fields |= {"project_id": projects.ensure(ctx, project)["id"]} if project else {}
    fields |= {"status": "active", "superseded_by": None} if active else {}
    if not fields:
        raise Invalid("Nothing to update.", "Give new content, tags or another field besides id.")
    if any(memory[name] != text for name, text in wording.items()):
        fields["reviewed_at"] = ctx.records.now() if ctx.is_human else None
    updated = ctx.records.update(memory, **fields)
    if updated["pinned"] != memory["pinned"] and len(fields) == 1:
        ctx.records.event.announce("Pinned" if pinned else "Unpinned", updated)
    return anchors.sync(ctx, updated) if files is not None or project else updated


@operation("nexus_supersede_memory", "write", toolset="memory")
def supersede_memory(
    ctx: Context, *, id: int, content: str | None = None, by: int | None = None, files: list[str] | None = None
) -> Result:
    """Replace a memory that is no longer true. The old one leaves recall and the brief, and stays in history.

    Args:
        content: What is true now. It takes over the old one's tags, priority and pin.
        by: Instead of content, the id of a memory that says it already.
        files: Paths that the new content is about.
    """
    old = ctx.records.get(MEMORY, id)
    if (content is None) == (by is None):
        raise Invalid("Give either content or by.", "content is the new text; by is the id of an existing memory.")
    if by is None:
        inherited = {name: old[name] for name in ("tags", "priority", "pinned")}
        new = memories.remember(ctx, {"id": old["project_id"]}, content=content, files=files, **inherited)
    else:
        new = ctx.records.get(MEMORY, by, "by")
    if new["id"] == old["id"]:
        raise Invalid(f"{old['ref']} cannot supersede itself.", "Give other text or another id, or confirm it.")
    if old["superseded_by"] not in (None, new["id"]):
        raise Conflict(f"{old['ref']} is already superseded by memory:{old['superseded_by']}.", "Supersede that one.")
    # Going back to an earlier fact revives its memory, which also keeps successors from forming a ring.
    new = ctx.records.update(new, status="active", superseded_by=None)
    ctx.records.update(old, status="superseded", superseded_by=new["id"])
    if ctx.records.event.edits:
        ctx.records.event.announce(f"Superseded {old['ref']} with", new)
    return new | {"supersedes": old["id"]}


@operation("nexus_confirm_memory", "write", toolset="memory")
def confirm_memory(ctx: Context, *, ids: list[int]) -> Result:
    """Say that memories are still true of the code as it is now. They stop being stale.

    They leave the unreviewed queue only when the user confirms them.
    """
    items = []
    for memory in _named(ctx, ids):
        memory = anchors.confirm(ctx, memory)
        items.append(ctx.records.update(memory, reviewed_at=ctx.records.now()) if ctx.is_human else memory)
    _announce(ctx, "Confirmed", items)
    return {"items": items, "total": len(items)}


@operation("nexus_dismiss_duplicate", "write", toolset="memory")
def dismiss_duplicate(ctx: Context, *, id: int, of: int | None = None) -> Result:
    """Say that a memory in the duplicate queue differs from the one that it resembles. Both stay.

    Args:
        of: The other memory. Default: the one that the queue names.
    """
    memory = ctx.records.get(MEMORY, id)
    if of is None:
        of = in_queue(ctx, "duplicate", memory["project"])[1].get(id)
    if of is None:
        raise Invalid(f"{memory['ref']} is not in the duplicate queue.", "List it with `nexus memories duplicate`.")
    if of == id:
        raise Invalid("id and of are the same memory.", "Name the one that it resembles, or leave of out.")
    other = ctx.records.get(MEMORY, of, "of")
    links.connect(ctx, memory, duplicates.DIFFERS, other)
    if ctx.records.event.edits:
        ctx.records.event.announce(f"Kept both {other['ref']} and", memory)
    return memory | {"differs_from": of}


def _forgotten_text(result: Result) -> str:
    if result["forgotten"]:
        return f"{result['receipt']}. Undo reverses this."
    if not result["total"]:
        return "Nothing matches, so nothing would be forgotten."
    lines = [render.line(item) for item in result["items"]]
    more = [f"and {result['total'] - len(lines):,} more"] if result["total"] > len(lines) else []
    return "\n".join([f"Would forget {count(result['total'], 'memory', 'memories')}:", *lines, *more])


@operation("nexus_forget_memory", "write", toolset="memory", text=_forgotten_text)
def forget_memory(
    ctx: Context,
    *,
    ids: list[int] | None = None,
    query: str | None = None,
    tags: list[str] | None = None,
    queue: Queue | None = None,
    before: str | None = None,
    project: str | None = None,
    confirm: bool = False,
    dry_run: bool = False,
) -> Result:
    """Forget memories, undoably. Those named by id go at once. Filters only preview, unless confirm is true.

    Filters never take a pinned memory.

    Args:
        query: Those that have all of these words.
        tags: Those that have all of these.
        before: Those stored before this ISO date.
        dry_run: Only preview, even with ids.
    """
    if bool(ids) == bool(query or tags or queue or before):
        raise Invalid("Give either ids or filters.", "The filters are query, tags, queue and before.")
    originals: dict[int, int] = {}
    if ids:
        chosen = _named(ctx, ids)
    else:
        wanted, originals = in_queue(ctx, queue or "active", project, tags=tags)
        chosen = ctx.records.select(MEMORY, *_narrowed(ctx, wanted, query, before), limit=BULK_LIMIT + 1)
        _check_size(len(chosen))
    shown = _annotated(ctx, chosen[:_PREVIEW], originals)
    if forgotten := bool(chosen and (ids or confirm) and not dry_run):
        for memory in chosen:
            # Deleting one memory can change another, which it superseded.
            ctx.records.delete(ctx.records.get(MEMORY, memory["id"]))
        _announce(ctx, "Forgot", chosen)
    return {"items": shown, "total": len(chosen), "ids": [each["id"] for each in chosen], "forgotten": forgotten}


def _narrowed(ctx: Context, wanted: Filter, query: str | None, before: str | None) -> Filter:
    """Forgetting takes only memories with every word, never the neighbours and near meanings that recall adds."""
    where = f"{wanted.where} AND r.pinned = 'false' AND (:before IS NULL OR r.created_at < :before)"
    wanted = Filter(where, wanted.params | {"before": Time().clean("before", before or None)})
    if not query:
        return wanted
    words = " AND ".join(query_terms(Text(QUERY_LIMIT).clean("query", query)))
    found = text_index.holders(ctx.db, words, wanted.params.get("project"), MEMORY) if words else set()
    return _among(wanted, "found", list(found))


def _named(ctx: Context, ids: Sequence[int]) -> list[Record]:
    if not ids:
        raise Invalid("ids is empty.", "Give the id of at least one memory.")
    _check_size(len(ids))
    return [ctx.records.get(MEMORY, id, "ids") for id in dict.fromkeys(ids)]


def _check_size(size: int) -> None:
    if size > BULK_LIMIT:
        raise Invalid(f"That is more than {BULK_LIMIT:,} memories.", "Take fewer at a time, for example by date.")


def _announce(ctx: Context, verb: str, items: Sequence[Record]) -> None:
    if len(items) == 1:
        ctx.records.event.announce(verb, items[0])
    else:
        ctx.records.event.describe(f"{verb} {len(items):,} memories", items[0])
