"""Memories that say what another one already says."""

import math
from collections import Counter, defaultdict
from itertools import chain

from nexus_core.knowledge.ranking import Filter
from nexus_core.runtime.context import Context
from nexus_core.store.terms import STOP_WORDS, index_terms

NEWEST = 10_000
"""How many memories are compared."""
DIFFERS = "differs_from"
"""The link between two memories that only look alike."""
_OVERLAP = 0.75
_TEXT_LIMIT = 4_000
_RIVALS = 50
# "Don't" is indexed as "don" and "t".
_NEGATIONS = frozenset({"no", "not", "never", "t", "cannot", "without"})


def find(ctx: Context, wanted: Filter) -> dict[int, int]:
    """The id of each duplicate, newest first, with the id of the one to keep: pinned, else fuller, else older.

    Two memories are duplicates if they share three quarters of their words and all of their numbers and negations,
    unless a link says that they differ.
    """
    rows = ctx.db.rows(
        f"SELECT id, project_id, pinned = 'true', substr(content || ' ' || action || ' ' || outcome, 1, {_TEXT_LIMIT})"
        f" FROM memories r WHERE {wanted.where} AND key = '' ORDER BY created_at DESC LIMIT {NEWEST}",
        wanted.params,
    )
    words = {
        id: {word.removesuffix("s") for word in set(index_terms(text).split()) - STOP_WORDS} for id, *_, text in rows
    }
    frequency = Counter(chain.from_iterable(words.values()))
    rarity = {word: place for place, word in enumerate(sorted(frequency, key=lambda word: (frequency[word], word)))}
    must_agree = frozenset(word for word in frequency if word in _NEGATIONS or any(map(str.isdigit, word)))
    kept: dict[tuple[int, frozenset[str], str], list[int]] = defaultdict(list)
    links = """SELECT "from", "to" FROM links WHERE "from" GLOB 'memory:*' AND rel = :rel"""
    differing = {frozenset(ends) for ends in ctx.db.rows(links, {"rel": DIFFERS})}
    found = {}
    for id, project_id, *_ in sorted(rows, key=lambda row: (-row[2], -len(words[row[0]]), row[0])):
        own = words[id]
        exact = must_agree & own
        # Sets that overlap enough share one of their rarest words, so only those are looked up.
        rarest = sorted(own, key=rarity.__getitem__)[: len(own) - math.ceil(_OVERLAP * len(own)) + 1]
        shelves = [kept[project_id, exact, word] for word in rarest]
        rivals = {other for shelf in shelves for other in shelf[-_RIVALS:]}
        alike = sorted(other for other in rivals if _overlap_enough(own, words[other]))
        if twins := [other for other in alike if {f"memory:{id}", f"memory:{other}"} not in differing]:
            found[id] = twins[0]
        else:
            for shelf in shelves:
                shelf.append(id)
    return dict(sorted(found.items(), reverse=True))


def _overlap_enough(one: set[str], other: set[str]) -> bool:
    shared = len(one & other)
    return shared >= _OVERLAP * (len(one) + len(other) - shared)
