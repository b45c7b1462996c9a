"""Decisions that cannot both stand, and the three ways to settle that."""

import json
import re
from collections.abc import Iterator
from itertools import combinations
from typing import Literal, NamedTuple

from nexus_core.errors import Invalid
from nexus_core.knowledge import gist, graph_links, standing
from nexus_core.knowledge.gist import Gist
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Choice
from nexus_core.store.kinds import DECISION, Record, parse_ref
from nexus_core.store.records import check_window
from nexus_core.text import one_line
from nexus_core.work import links, projects

Resolution = Literal["deprecate", "evolution", "keep_both"]
_COMMON = 30
"""A meaning that more decisions than this have does not make a pair worth comparing, which keeps the search linear."""
_CANDIDATES = 6
_TEXT_LIMIT = 2_000
_REJECTION = (
    r"(?i)(?:[,;(] ?(?:and |but )?(?:not|never)|\binstead of|\brather than) ([\w+#-]+(?: (?!for |in |on )[\w+#-]+)?)"
)


class _Stance(NamedTuple):
    """In "Use spaces, not tabs", spaces are chosen and tabs are rejected. A `negative` one opens by forbidding."""

    chosen: Gist
    rejected: Gist
    negative: bool


def _conflict(item: Record) -> str:
    sides = "".join(f"\n    {render.line(item[side])}" for side in ("old", "new"))
    return f"{'Declared' if item['declared'] else 'Suspected'}: {one_line(item['reason'])}{sides}"


@operation("nexus_list_conflicts", "read", toolset="memory", text=lambda page: render.listing(page, _conflict))
def list_conflicts(ctx: Context, *, project: str | None = None, limit: int = 50, offset: int = 0) -> Result:
    """List pairs of live decisions that are linked as contradicting, then those whose wording suggests it."""
    check_window(limit, offset)
    where, params = projects.scope(ctx, project)
    rows = ctx.db.rows(f"SELECT id, project_id, decision FROM decisions r WHERE {where} AND {graph_links.LIVE}", params)
    declared_pairs = standing.contradictions(ctx, project)
    pairs = {pair: (True, note or "linked as contradicting") for pair, note in declared_pairs.items()}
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


def suspected(ctx: Context, decision: Record) -> list[int]:
    """The ids of a few recent live decisions that a new one seems to contradict, at the same cost in any store."""
    if decision["lifecycle"] in ("deprecated", "reference"):
        return []
    (ours,) = _stances([decision["decision"]])
    subject = {meaning: words for meaning, words in ours.chosen.items() if gist.choice_among(meaning) is None}
    rivals = " OR ".join(f'"{word}"' for word in gist.rivals_of(ours.chosen))
    matches = [" AND ".join(graph_links.key_terms(ours.chosen)[:3]), " OR ".join(graph_links.key_terms(ours.rejected))]
    matches += [rivals, *(f"({rivals}) AND {term}" for term in graph_links.key_terms(subject)[:3] if rivals)]
    matches += [" AND ".join(pair) for pair in combinations(graph_links.key_terms(ours.chosen)[:3], 2)]
    ids = {id for match in set(matches) - {""} for id in graph_links.recent(ctx, decision, match, _CANDIDATES)}
    others = ctx.db.rows(
        f"SELECT r.id, decision FROM json_each(:ids) j CROSS JOIN decisions r ON r.id = j.value"
        f" WHERE {graph_links.LIVE}",
        {"ids": json.dumps(sorted(ids, reverse=True))},
    )
    stances = _stances([other["decision"] for other in others])
    return [other["id"] for other, theirs in zip(others, stances, strict=True) if _clash(theirs, ours)][:3]


def rejected(decision: Record) -> list[str]:
    """What a decision turned down: its alternatives, and what its wording says not to use."""
    return [*decision["alternatives"], *re.findall(_REJECTION, decision["decision"][:_TEXT_LIMIT])]


def _stances(texts: list[str]) -> list[_Stance]:
    # The pieces alternate between what is chosen and what is turned down.
    pieces = [re.split(_REJECTION, text[:_TEXT_LIMIT]) for text in texts]
    chosen, rejected = ([" ".join(each[side::2]) for each in pieces] for side in (0, 1))
    gists = gist.of(chosen + rejected)
    return list(map(_Stance, gists, gists[len(texts) :], map(gist.is_negative, chosen)))


def _suspects(decisions: list[Record]) -> Iterator[tuple[tuple[int, int], str]]:
    stances = _stances([decision["decision"] for decision in decisions])
    mentions: dict[tuple[int, str | int | None], list[int]] = {}
    for index, (decision, stance) in enumerate(zip(decisions, stances, strict=True)):
        meanings = gist.telling(stance.chosen | stance.rejected)
        for key in {*meanings, *map(gist.choice_among, meanings)} - {None}:
            mentions.setdefault((decision["project_id"], key), []).append(index)
    # Only a refusal, or two choices of one sort, can clash. Most pairs have neither.
    refusing = [stance.negative or bool(stance.rejected) for stance in stances]
    choices = [set(map(gist.choice_among, stance.chosen)) - {None} for stance in stances]
    groups = (it for it in mentions.values() if len(it) <= _COMMON and any(refusing[n] or choices[n] for n in it))
    for a, b in {pair for group in groups for pair in combinations(group, 2)}:
        if (refusing[a] or refusing[b] or not choices[a].isdisjoint(choices[b])) and (
            reason := _clash(stances[a], stances[b])
        ):
            first, second = sorted((decisions[a]["id"], decisions[b]["id"]))
            yield (first, second), reason


def _rejects(one: _Stance, other: _Stance) -> bool:
    """Whether all that the other wants is named by this one, and some of it as what not to use."""
    wanted, refused = gist.telling(other.chosen), gist.telling(one.rejected) - one.chosen.keys()
    if one.negative or other.negative or gist.telling(one.chosen) <= wanted:
        return False
    return bool(wanted & refused) and wanted <= refused | one.chosen.keys()


def _clash(one: _Stance, other: _Stance) -> str:
    """Two decisions clash if they have one subject, and either choose rivals or one forbids what the other wants."""
    first, second = one.chosen, other.chosen
    rivals = gist.rival_choices(first, second)
    forbids = one.negative != other.negative and gist.share(first, second) >= 0.6 and not rivals
    if forbids or _rejects(one, other) or _rejects(other, one):
        return "one rules out what the other chooses"
    if one.negative or other.negative or not rivals:
        return ""
    subjects = [{key: words for key, words in each.items() if key not in rivals} for each in (first, second)]
    same = gist.share(*subjects) >= 0.5 or not any(map(gist.telling, subjects))
    return f"{first[rivals[0]]} or {second[rivals[1]]}, for one subject" if same else ""
