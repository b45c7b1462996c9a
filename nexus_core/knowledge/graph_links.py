"""The links that Nexus adds by itself when a decision is recorded. A missing link does less harm than a wrong one."""

from itertools import combinations

from nexus_core.knowledge import gist
from nexus_core.runtime.context import Context
from nexus_core.store import text_index
from nexus_core.store.kinds import DECISION, LINK, Record
from nexus_core.work import links

LIVE = "r.lifecycle NOT IN ('deprecated', 'reference')"
MOST = 3
_CANDIDATES = 24
_KEY_WORDS = 6
_RECENT = 5_000
"""Only this many of the latest decisions are looked at, so a write costs the same in a store of any size."""


def between(ctx: Context, first: Record, second: Record) -> list[Record]:
    return [*links.between(ctx, first, second), *links.between(ctx, second, first)]


def drop_automatic(ctx: Context, first: Record, second: Record) -> None:
    """A link that someone made on purpose takes the place of a guess."""
    for link in filter(links.is_automatic, between(ctx, first, second)):
        ctx.records.delete(link)


def add(ctx: Context, decision: Record) -> list[Record]:
    """Link a new decision to the few live ones in its project that are plainly on the same subject, and return them."""
    if decision["lifecycle"] in ("deprecated", "reference") or not ctx.settings.flag("auto_link", True):
        return []
    (ours,) = gist.of([decision["decision"]])
    candidates = _candidates(ctx, decision, ours)
    subject, found = gist.telling(ours), []
    for other, theirs in zip(candidates, gist.of([other["decision"] for other in candidates]), strict=True):
        shared = [ours[meaning] for meaning in ours if meaning in subject and meaning in theirs]
        share = gist.share(ours, theirs)
        same_file = not set(decision["files"]).isdisjoint(other["files"])
        if len(shared) >= 2 and share >= (0.2 if same_file else 0.3 if len(shared) > 2 else 0.4):
            found.append((share, other, shared))
    best = sorted(found, key=lambda each: -each[0])[:MOST]
    for _, other, shared in best:
        ends = {"from": decision["ref"], "to": other["ref"]}
        note = f"{links.AUTOMATIC[0]}: both mention {', '.join(shared[:5])}"
        ctx.records.insert(LINK, {"id": decision["project_id"]}, rel="related", note=note, **ends)
    return [other for _, other, _ in best]


def key_terms(ours: gist.Gist) -> list[str]:
    """An FTS5 expression for each of a text's longest telling words."""
    keys = sorted(gist.telling(ours), key=lambda meaning: (-len(ours[meaning]), meaning))[:_KEY_WORDS]
    return ["(" + " OR ".join(f'"{word}"' for word in gist.spellings(ours, key)) + ")" for key in keys]


def recent(ctx: Context, decision: Record, match: str, limit: int) -> list[int]:
    """The ids of the newest decisions before this one, in its project, whose wording matches."""
    high = text_index.rowid_of(decision)
    bounds = {"zero": high - decision["id"], "low": high - min(decision["id"], _RECENT), "high": high}
    return ctx.db.column(
        "SELECT rowid - :zero FROM text_index WHERE text_index MATCH :match AND rowid > :low AND rowid < :high"
        " ORDER BY rowid DESC LIMIT :limit",
        {"match": f"title: ({match})", **bounds, "limit": limit},
    )


def _candidates(ctx: Context, decision: Record, ours: gist.Gist) -> list[Record]:
    """The newest decisions whose wording has three of its longest words, and then those with two.

    Nothing is ranked or counted, so the index stops reading as soon as it has enough.
    """
    terms = key_terms(ours)
    ids: list[int] = []
    for size in (3, 2):
        if len(terms) >= size and len(ids) < _CANDIDATES:
            match = " OR ".join(f"({' AND '.join(group)})" for group in combinations(terms, size))
            ids += recent(ctx, decision, match, _CANDIDATES)
    found = ctx.records.load(DECISION, list(dict.fromkeys(ids)))
    return [other for other in found if other["lifecycle"] not in ("deprecated", "reference")]
