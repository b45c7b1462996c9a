"""Scoring memories against a question.

Each word counts by how rare it is in the project. A memory in a conversation also gets part of the credit for the
words around it, because an answer seldom repeats its question. Meaning, dates and labels then adjust that sum.
"""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from nexus_core.knowledge import memories
from nexus_core.knowledge.periods import Period
from nexus_core.knowledge.similarity import Meaning
from nexus_core.runtime.context import Context
from nexus_core.store import text_index, word_forms
from nexus_core.store.kinds.memory import MEMORY
from nexus_core.store.terms import index_terms, query_terms

POOL = 200
"""How many of the memories with the rarest words are scored in full."""
COMMON = 5_000
"""A word in more memories than this counts only beside a rarer word of the query, if there is one."""
_CHOOSING_TERMS = 12
_NEAREST = 50
_NEAREST_BEFORE_FILTERS = 5_000
_SHARES = {-2: 0.2, -1: 0.4, 1: 0.6, 2: 0.4}
"""What a memory passes to the one so many places later in its conversation."""
_ANSWER_SHARE = 0.8
_THREAD_SHARE = 0.25
_LOOSE = 0.5
"""What another form of a word, or a synonym, is worth beside the word itself."""
_PLAIN = 0.3
_SHORT = 200
_LENGTH_POWER = -0.2
_MEANING = 1.0
_LABEL = 1.5
_DATE, _DATE_ALONE = 2.0, 0.05
_IMPORTANCE = 0.1


class Filter(NamedTuple):
    """Which memories may be hits: an SQL condition on the row `r`, and its parameters."""

    where: str
    params: dict[str, Any]


class Hit(NamedTuple):
    id: int
    score: float
    why: str


class _Term(NamedTuple):
    word: str
    weight: float
    holders: set[int]
    loose: set[int]
    """The memories that have only another form of it, or a synonym. They get `loose_share` of its weight."""
    loose_share: float


class _Note(NamedTuple):
    id: int
    thread: str
    """Empty unless the writer named a conversation. Notes that merely share a session say nothing of each other."""
    length: int
    importance: float
    asks: bool
    head: str


def rank(
    ctx: Context, query: str, wanted: Filter, period: Period | None, meaning: Meaning | None, pool: int = POOL
) -> list[Hit]:
    """Best first. Memories that have every word of the query come before all others."""
    terms = _terms(ctx, query, wanted.params.get("project"))
    dated = _dated(ctx, wanted, period)
    notes = _notes(ctx, wanted, _by_rarity(terms, dated), pool)
    scan = meaning.scans[MEMORY.name] if meaning else None
    related = scan.nearest(meaning.floor, _NEAREST_BEFORE_FILTERS) if scan and meaning else {}
    notes |= _notes(ctx, wanted, related, max(_NEAREST, pool // 4))
    shares = _shares(ctx, notes.values())
    notes |= _notes(ctx, wanted, shares.keys() - notes.keys(), len(shares))

    words: dict[int, float] = defaultdict(float)
    for term in terms:
        own = {id: term.weight * _brevity(notes[id]) for id in notes.keys() & term.holders}
        threads = {notes[id].thread for id in own} - {""}
        own |= {id: term.weight * term.loose_share * _brevity(notes[id]) for id in notes.keys() & term.loose}
        for id, credit in _spread(own, shares).items():
            words[id] += credit
        for note in notes.values() if threads else ():
            words[note.id] += _THREAD_SHARE * term.weight * (note.thread in threads)
    cosines = scan.of(list(notes)) if scan else {}
    chance = min(meaning.chance, 0.99) if meaning else 0.0
    closeness = _spread({id: max(cosine - chance, 0) / (1 - chance) for id, cosine in cosines.items()}, shares)

    asked = {term.word for term in terms}
    hits = []
    for id, note in notes.items():
        found = [term.word for term in terms if id in term.holders]
        alike = [term.word for term in terms if id in term.loose]
        label = _label(note.head, asked)
        score = words[id] + _MEANING * closeness.get(id, 0.0)
        score = (score + _DATE_ALONE) * _DATE if id in dated else score
        score *= (_LABEL if label else 1) * (1 + _IMPORTANCE * note.importance)
        # Squeezing scores below 1 leaves room to put whole matches above.
        score = score / (1 + score) + (0 < len(found) == len(terms))
        reasons = [
            f"words: {', '.join(found)}" if found else "",
            f"words like: {', '.join(alike)}" if alike else "",
            f"meaning {min(related[id], 1):.2f}" if id in related else "",
            f"dated {period.words}" if period and id in dated else "",
            f"about {label}" if label else "",
        ]
        if sources := {source: share * words[source] for source, share in shares.get(id, ()) if source in notes}:
            reasons.append("" if found or alike else f"next to memory:{max(sources, key=sources.__getitem__)}")
        hits.append(Hit(id, score / 2, "; ".join(filter(None, reasons))))
    return sorted(hits, key=lambda hit: (-hit.score, -hit.id))


def _terms(ctx: Context, query: str, project_id: int | None) -> list[_Term]:
    """The query's words, with weights that add up to 1. Rarity is BM25's, counted within the project."""
    counts = {term: text_index.frequency(ctx.db, term, project_id, MEMORY) for term in query_terms(query)}
    present = sorted(filter(counts.get, counts), key=counts.__getitem__)
    leading = [expression for expression in present if counts[expression] <= COMMON] or present[:1]
    total, terms = memories.active(ctx, project_id), []

    def rarity(found: int) -> float:
        return math.log(1 + (max(total - found, 0) + 0.5) / (max(found, 1) + 0.5))

    def holders(expression: str, found: int) -> set[int]:
        if found > COMMON and leading and expression not in leading:
            expression = f"({expression}) AND ({' OR '.join(leading)})"
        return text_index.holders(ctx.db, expression, project_id, MEMORY) if found else set()

    widened = sorted((term for term in counts if counts[term] < POOL), key=counts.__getitem__)[:_CHOOSING_TERMS]
    for expression, found in counts.items():
        word, exact = expression.split('"')[1], holders(expression, found)
        others = _other_words(expression, found) if expression in widened else ""
        more = text_index.frequency(ctx.db, others, project_id, MEMORY) if others else 0
        weight = rarity(found) * (_PLAIN if word_forms.is_plain(word) else 1)
        loose = holders(others, more) - exact
        terms.append(_Term(word, weight, exact, loose, _LOOSE * rarity(max(found, more)) / rarity(found)))
    whole = sum(term.weight for term in terms)
    return [term._replace(weight=term.weight / whole) for term in terms]


def _other_words(expression: str, found: int) -> str:
    """A word that is found nowhere may also be the start of a longer one."""
    word = expression.split('"')[1]
    start = f'"{word}"*' if not found and len(word) > 3 and word.isalpha() else ""
    return " OR ".join(filter(None, [word_forms.others(expression), start]))


def _dated(ctx: Context, wanted: Filter, period: Period | None) -> set[int]:
    if period is None:
        return set()
    project = "project_id = :project" if "project" in wanted.params else "project_id IN (SELECT id FROM projects)"
    sql = (
        f"SELECT json_group_array(id) FROM memories WHERE {project} AND status IN ('active', 'superseded')"
        " AND created_at >= :start AND created_at < :end"
    )
    return set(json.loads(ctx.db.value(sql, wanted.params | period._asdict())))


def _by_rarity(terms: Sequence[_Term], dated: set[int]) -> Iterator[int]:
    """The matches of the query's rarest words, by the weight of those that they have and then newest first.

    Matches are split into groups by the words that they have, so sets do the work that a loop over ids would.
    """
    groups: list[tuple[float, set[int]]] = []
    sets = [(term.weight, term.holders) for term in terms]
    sets += [(term.weight * term.loose_share, term.loose) for term in terms]
    rarest = sorted((each for each in sets if each[1]), key=lambda each: -each[0])[:_CHOOSING_TERMS]
    for gain, holders in (*rarest, (_DATE_ALONE, dated)):
        rest, split = set(holders), []
        for weight, ids in groups:
            if both := ids & rest:
                ids -= both
                rest -= both
                split.append(((weight + gain) * (_DATE if holders is dated else 1), both))
        groups = [group for group in (*groups, *split, (gain, rest)) if group[1]]
    for _, ids in sorted(groups, key=lambda group: -group[0]):
        yield from sorted(ids, reverse=True)


def _notes(ctx: Context, wanted: Filter, ids: Iterable[int], limit: int) -> dict[int, _Note]:
    """What scoring needs of the first `limit` memories among `ids` that pass the filter."""
    notes: list[_Note] = []
    remaining = iter(ids)
    while len(notes) < limit and (chunk := list(islice(remaining, limit))):
        rows = ctx.db.rows(
            "SELECT r.id, iif(r.thread IN ('', r.author), '', r.project_id || ' ' || r.thread),"
            " length(r.content) + length(r.action) + length(r.outcome), r.priority + (r.pinned = 'true'),"
            " instr(r.content, '?') > 0, substr(r.content, 1, 40)"
            f" FROM json_each(:ids) j CROSS JOIN memories r ON r.id = j.value WHERE {wanted.where}",
            wanted.params | {"ids": json.dumps(chunk)},
        )
        notes += [_Note(*row) for row in rows]
    return {note.id: note for note in notes[:limit]}


def _shares(ctx: Context, notes: Iterable[_Note]) -> dict[int, list[tuple[int, float]]]:
    """For each memory near one of these in a conversation: which ones, and what share of their credit it gets."""
    asks = {note.id: note.asks for note in notes if note.thread}
    beside = (
        "(SELECT json_group_array(id) FROM (SELECT id FROM memories WHERE project_id = r.project_id"
        " AND thread = r.thread AND status = 'active' AND (created_at, id) {0} (r.created_at, r.id)"
        " ORDER BY created_at {1}, id {1} LIMIT 2))"
    )
    rows = ctx.db.rows(
        f"SELECT r.id, {beside.format('<', 'DESC')}, {beside.format('>', 'ASC')}"
        " FROM json_each(:ids) j CROSS JOIN memories r ON r.id = j.value",
        {"ids": json.dumps(list(asks))},
    )
    shares = defaultdict(list)
    for id, before, after in rows:
        for place, other in (*zip((-1, -2), json.loads(before), strict=False), *enumerate(json.loads(after), start=1)):
            shares[other].append((id, _ANSWER_SHARE if place == 1 and asks[id] else _SHARES[place]))
    return dict(shares)


def _spread(own: dict[int, float], shares: dict[int, list[tuple[int, float]]]) -> dict[int, float]:
    """Each memory's own credit or its best share of a neighbour's, whichever is more."""
    spread = dict(own)
    for id, sources in shares.items():
        for source, share in sources:
            if source in own and share * own[source] > spread.get(id, 0.0):
                spread[id] = share * own[source]
    return spread


def _brevity(note: _Note) -> float:
    """A long text holds many words by chance. Among short ones, length only breaks ties."""
    return max(note.length / _SHORT, 1) ** _LENGTH_POWER - min(note.length, _SHORT) * 1e-6


def _label(head: str, asked: set[str]) -> str:
    """The subject that a note opens with, as in "billing: retries stop at three", if the query names it."""
    found = re.match(r"([\w .-]{2,38}):\s", head) if ":" in head else None
    return found[1] if found and not asked.isdisjoint(index_terms(found[1]).split()) else ""
