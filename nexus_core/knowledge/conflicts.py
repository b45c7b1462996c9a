"""Decisions that cannot both stand, and the three ways to settle that."""

from collections.abc import Iterator
from itertools import combinations
from typing import Literal

from nexus_core.errors import Invalid
from nexus_core.knowledge import gist, graph_links
from nexus_core.knowledge.gist import Gist
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Choice
from nexus_core.store.kinds import DECISION, LINK, Record, parse_ref
from nexus_core.store.records import check_window
from nexus_core.text import one_line
from nexus_core.work import links, projects

Resolution = Literal["deprecate", "evolution", "keep_both"]
_COMMON = 30
"""A meaning that more decisions than this have does not make a pair worth comparing, which keeps the search linear."""


def _conflict(item: Record) -> str:
    sides = "".join(f"\n    {render.line(item[side])}" for side in ("old", "new"))
    return f"{'Declared' if item['declared'] else 'Suspected'}: {one_line(item['reason'])}{sides}"


@operation("nexus_list_conflicts", "read", toolset="memory", text=lambda page: render.listing(page, _conflict))
def list_conflicts(ctx: Context, *, project: str | None = None, limit: int = 50, offset: int = 0) -> Result:
    """List pairs of live decisions that are linked as contradicting, then those whose wording suggests it."""
    check_window(limit, offset)
    where, params = projects.scope(ctx, project)
    rows = ctx.db.rows(f"SELECT id, project_id, decision FROM decisions r WHERE {where} AND {graph_links.LIVE}", params)
    ours = {f"decision:{row['id']}" for row in rows}
    pairs: dict[tuple[int, int], tuple[bool, str]] = {}
    for link in ctx.records.select(LINK, "r.rel = 'contradicts'"):
        if link["from"] in ours or link["to"] in ours:
            ends = [ctx.records.find(link[end]) for end in ("from", "to")]
            ids = sorted(end["id"] for end in ends if end and end.get("lifecycle") not in (None, "deprecated"))
            if len(set(ids)) == 2:
                pairs.setdefault((ids[0], ids[1]), (True, link["note"] or "linked as contradicting"))
    judged = {
        frozenset((link["from"], link["to"]))
        for link in ctx.db.rows("""SELECT "from", "to", note FROM links WHERE "from" GLOB 'decision:*'""")
        if not link["note"].startswith(links.AUTOMATIC)
    }
    for pair, reason in sorted(_suspects([dict(row) for row in rows]), reverse=True):
        if frozenset(f"decision:{id}" for id in pair) not in judged:
            pairs.setdefault(pair, (False, reason))
    items = []
    for pair, (declared, reason) in list(pairs.items())[offset : offset + limit]:
        old, new = sorted(ctx.records.load(DECISION, pair), key=_age)
        about = {"kind": "conflict", "project": new["project"], "declared": declared, "reason": reason}
        items.append(about | {"old": old, "new": new})
    return {"items": items, "total": len(pairs)}


@operation("nexus_resolve_conflict", "write", toolset="memory")
def resolve_conflict(ctx: Context, *, old: int, new: int, resolution: Resolution, note: str = "") -> Result:
    """Settle a conflict between two decisions. nexus_undo takes it back.

    Args:
        old: The id of the decision that gives way, unless both are kept.
        new: The id of the one that stands.
        resolution: deprecate: old was wrong. evolution: new replaced old. keep_both: they do not conflict.
    """
    how = Choice("deprecate", "evolution", "keep_both").clean("resolution", resolution)
    loser, winner = ctx.records.get(DECISION, old, "old"), ctx.records.get(DECISION, new, "new")
    if old == new:
        raise Invalid("old and new are the same decision.", "Name the two sides of the conflict.")
    if winner["lifecycle"] == "deprecated" and how != "keep_both":
        raise Invalid(f"new: {winner['ref']} is deprecated, so neither would stand.", "Make it active first.")
    graph_links.drop_automatic(ctx, loser, winner)
    declared = [link for link in graph_links.between(ctx, loser, winner) if link["rel"] == "contradicts"]
    if how == "deprecate":
        # The link stays, to say why it was deprecated.
        first, second = (
            (ctx.records.get(*parse_ref(declared[0][end])) for end in ("from", "to")) if declared else (winner, loser)
        )
        links.connect(ctx, first, "contradicts", second, note)
    else:
        for link in declared:
            ctx.records.delete(link)
        if how == "evolution":
            links.connect(ctx, loser, "replaced", winner, note)
        else:
            links.connect(ctx, loser, "related", winner, f"Both stand. {note}".strip())
    if how != "keep_both":
        loser = ctx.records.update(loser, lifecycle="deprecated")
    outcome = {
        "deprecate": f"Deprecated {loser['ref']} in favour of {winner['ref']}",
        "evolution": f"Marked {loser['ref']} as replaced by {winner['ref']}",
        "keep_both": f"Kept both {loser['ref']} and {winner['ref']}",
    }
    ctx.records.event.describe(outcome[how], loser)
    return {"resolution": how, "old": loser, "new": winner}


def _age(decision: Record) -> tuple[str, int]:
    return decision["created_at"], decision["id"]


def _suspects(decisions: list[Record]) -> Iterator[tuple[tuple[int, int], str]]:
    gists = gist.of([decision["decision"] for decision in decisions])
    mentions: dict[tuple[int, str], list[int]] = {}
    for index, (decision, meanings) in enumerate(zip(decisions, gists, strict=True)):
        for meaning in gist.telling(meanings):
            mentions.setdefault((decision["project_id"], meaning), []).append(index)
    negative = [gist.is_negative(decision["decision"]) for decision in decisions]
    for a, b in {pair for group in mentions.values() if len(group) <= _COMMON for pair in combinations(group, 2)}:
        if reason := _clash(gists[a], gists[b], negative[a], negative[b]):
            first, second = sorted((decisions[a]["id"], decisions[b]["id"]))
            yield (first, second), reason


def _clash(first: Gist, second: Gist, first_negative: bool, second_negative: bool) -> str:
    """Two decisions clash if they have one subject, and either choose rivals or one forbids what the other wants."""
    if first_negative != second_negative:
        return (
            "one rules out what the other chooses"
            if gist.share(first, second) >= 0.6 and not gist.rival_choices(first, second)
            else ""
        )
    if first_negative or not (rivals := gist.rival_choices(first, second)):
        return ""
    subjects = (
        {meaning: words for meaning, words in each.items() if meaning not in rivals} for each in (first, second)
    )
    return f"{first[rivals[0]]} or {second[rivals[1]]}, for one subject" if gist.share(*subjects) >= 0.5 else ""
