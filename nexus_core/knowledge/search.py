"""Finding and opening records of any kind."""

import re
from functools import lru_cache

from nexus_core.errors import Invalid
from nexus_core.knowledge import anchors, similarity, standing
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store import events, text_index
from nexus_core.store.fields import Choice, Text
from nexus_core.store.kinds import KINDS, TASK, Kind, Record, parse_ref
from nexus_core.store.records import check_window
from nexus_core.store.terms import STOP_WORDS
from nexus_core.text import one_line
from nexus_core.work import claims, links, notes, projects, sessions

QUERY_LIMIT = 10_000
_SNIPPET = 160
_FEW = 10
"""With fewer keyword hits than this, and none that has every word, as many are added by meaning."""
_EMBEDDED = ("memory", "decision", "task")


def _hit_line(hit: Record) -> str:
    return standing.line(hit, _SNIPPET) + (f"\n    {hit['snippet']}" if hit["snippet"] else "")


@operation("nexus_search", "read", toolset="spine", text=lambda page: render.listing(page, _hit_line))
def search(
    ctx: Context,
    *,
    query: str,
    kinds: list[str] | None = None,
    project: str | None = None,
    limit: int = 10,
    offset: int = 0,
) -> Result:
    """Search every kind of record by keyword, best first.

    Args:
        kinds: Only these, such as task or decision.
        project: "*" for all.
    """
    check_window(limit, offset)
    query = Text(QUERY_LIMIT).clean("query", query)
    _, params = projects.scope(ctx, project)
    project_id, wanted = params.get("project"), _searchable(kinds)
    matches, total = text_index.search(
        ctx.db, query, project_id=project_id, kinds=wanted, limit=max(offset + limit, _FEW)
    )
    if total < _FEW and all(how in ("some", "related") for _, _, how in matches):
        matches = _with_meaning(ctx, query, project_id, wanted, matches)
        total = len(matches)
    matches = matches[offset : offset + limit]
    loaded = {
        record["ref"]: record
        for kind in {kind for kind, _, _ in matches}
        for record in ctx.records.load(kind, [id for each, id, _ in matches if each is kind])
    }
    hits = [loaded[f"{kind.name}:{id}"] | {"matched": how} for kind, id, how in matches]
    for hit in hits:
        hit["snippet"] = "close in meaning" if hit["matched"] == "meaning" else snippet(hit, query)
    return {"items": standing.flagged(ctx, hits), "total": total}


def _with_meaning(
    ctx: Context, query: str, project_id: int | None, kinds: list[Kind], matches: list[text_index.Match]
) -> list[text_index.Match]:
    """The matches, followed by the other records that are near in meaning, if embeddings are on."""
    embedded = [kind for kind in kinds if kind.name in _EMBEDDED]
    near = similarity.similar(ctx, query, embedded, project_id, _FEW) if embedded else []
    known = {f"{kind.name}:{id}" for kind, id, _ in matches}
    return matches + [(KINDS[each["kind"]], each["id"], "meaning") for each, _ in near if each["ref"] not in known]


def _searchable(names: list[str] | None) -> list[Kind]:
    kinds = {name: kind for name, kind in KINDS.items() if kind.scoped and kind.search}
    if not names:
        return list(kinds.values())
    plural = {kind.table: name for name, kind in kinds.items()}
    return [kinds[Choice(*kinds).clean("kinds", plural.get(name.lower(), name))] for name in names]


@lru_cache(maxsize=1)
def _word_starts(query: str) -> set[str]:
    """Matching the start of each word stands in for stemming."""
    return {word[: max(4, len(word) - 3)] for word in re.findall(r"\w+", query.lower()) if word not in STOP_WORDS}


def snippet(record: Record, query: str) -> str:
    """The text around a word of the query that the record's shown title lacks, if there is one."""
    title = one_line(KINDS[record["kind"]].title(record), _SNIPPET).lower()
    missing = [word for word in _word_starts(query) if word not in title]
    for text in text_index.texts(record) if missing else ():
        lowered = text.lower()
        if places := [place for word in missing if (place := lowered.find(word)) >= 0]:
            start = max(min(places) - 40, 0)
            return ("…" if start else "") + one_line(text[start:], _SNIPPET)
    return ""


@operation("nexus_get", "read", toolset="spine")
def get(ctx: Context, *, ref: str, history: int = 5) -> Result:
    """Read one record in full, with notes, links and changes.

    Args:
        ref: Such as task:12 or decision:3.
        history: How many changes.
    """
    if not 0 <= history <= 10_000:
        raise Invalid(f"history cannot be {history}.", "Use a number from 0 to 10,000.")
    kind, id = parse_ref(ref)
    record = ctx.records.get(kind, id, "ref")
    if kind.name == "session":
        record = sessions.as_seen(ctx, record)
    elif kind is TASK:
        record = claims.as_seen(ctx, record)
    elif kind.name in ("decision", "memory"):
        (record,) = standing.flagged(ctx, [record], anchors.staleness(ctx, [record], quick=True))
    record["links"] = links.around(ctx, record)
    record["history"] = events.edits(ctx.db, "d.ref = :ref", {"ref": record["ref"]}, limit=history)
    return record | ({"notes": notes.on_task(ctx, record)} if kind is TASK else {})
