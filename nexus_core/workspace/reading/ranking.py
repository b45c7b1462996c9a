"""Which files a task is about.

Words come first: BM25 over a file, its best passage, its path and the names that it defines. The best matches then
lend weight to the files that they import, test or change with.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cache
from typing import NamedTuple

from nexus_core.workspace.reading import entries, history, relations, words
from nexus_core.workspace.reading.index import Index
from nexus_core.workspace.reading.query import Query, paths_in

SHORTLIST = 30
BY_WORDS = "has the task's words"

_SATURATION, _BY_LENGTH = 2.0, 0.5
"""BM25's k1 and b."""
_PLACES = {entries.IN_FOLDER: 0.3, entries.IN_NAME: 0.3, entries.IN_DEFINITION: 0.3, entries.IS_DEFINED: 0.3}
_NAME, _PASSAGE, _SYMBOL, _NAMED_SYMBOL, _PAST, _LENT = 0.5, 0.6, 0.3, 1.0, 0.3, 0.25
"""What each signal adds, where a word that fills a file adds 1."""
_SIZE, _HUB = 0.1, 0.25
_LENDERS = 12
_ROLES = {"source": 1.0, "test": 0.5, "config": 0.5, "example": 0.4, "docs": 0.4, "data": 0.25, "changelog": 0.15}
"""Tests and manuals repeat the words of the code that they describe, but most changes start in that code."""
_ASKED = 1.0


class Match(NamedTuple):
    path: str
    score: float
    why: str


def rank(index: Index, query: Query, within: Collection[str] | None = None) -> list[Match]:
    """At most `SHORTLIST` files, best first. `within` limits them to those paths."""
    roles = _ROLES | dict.fromkeys(query.roles, _ASKED)
    scores = _by_words(index, query)
    reasons: dict[str, str] = {}
    for path, score in _by_past_commits(index, query).items():
        scores[path] += _PAST * score

    @cache
    def prior(path: str) -> float:
        # More code means more places for a change to land.
        file = index.files[path]
        return roles.get(file.role, 0) * min(file.length, 20_000) ** _SIZE

    def shortlist() -> list[str]:
        eligible = scores if within is None else [path for path in scores if path in within]
        return heapq.nlargest(SHORTLIST, eligible, key=lambda path: scores[path] * prior(path))

    lenders = heapq.nlargest(_LENDERS, scores, key=scores.__getitem__)
    lenders = list(dict.fromkeys(lenders + shortlist()[:2]))
    for path, (lent, reason) in _by_relation(index, {path: scores[path] for path in lenders}).items():
        if lent * _LENT > scores[path]:
            reasons[path] = reason
        scores[path] += _LENT * lent
    final = {}
    for path in shortlist():
        passage = _best_passage(index, query, path)
        symbol, name = _best_symbol(index, query, path)
        often = 1 + 0.05 * math.log1p(history.churn(index.db, path).commits)
        final[path] = (scores[path] + _PASSAGE * passage + symbol) * prior(path) * often
        if name:
            reasons[path] = f"defines {name}"
    best = max(final.values(), default=0)
    for path in _mentioned(index, query.task):
        if within is None or path in within:
            final[path], reasons[path] = final.get(path, 0) + (best or 1), "named in the task"
    ranked = sorted(final.items(), key=lambda item: (-item[1], item[0]))[:SHORTLIST]
    return [Match(path, score, reasons.get(path, BY_WORDS)) for path, score in ranked if score > 0]


def _by_words(index: Index, query: Query) -> dict[str, float]:
    lengths = [file.length for file in index.by_id.values() if file.length]
    usual = sum(lengths) / len(lengths) if lengths else 1
    bonus = [sum(weight for flag, weight in _PLACES.items() if flags & flag) for flags in range(16)]
    scores: dict[str, float] = defaultdict(float)
    for key, weight in query.weights.items():
        holders = [(index.by_id[id], times, places) for id, times, places in query.postings[key] if id in index.by_id]
        for file, times, places in holders:
            expected = _SATURATION * (1 - _BY_LENGTH + _BY_LENGTH * file.length / usual)
            scores[file.path] += weight * (times / (times + expected) + bonus[places])
        # A word that every file uses can still be the name of only one file.
        named = [file for file, _, places in holders if places & entries.IN_NAME]
        rarity = query.rarity(key, max(1, sum(file.role == "source" for file in named)))
        for file in named:
            scores[file.path] += _NAME * rarity * (1 + (words.whole(relations.subject(file.path)) == key))
    return scores


def _best_passage(index: Index, query: Query, path: str) -> float:
    """Words that stand together say more than the same words spread over a long file."""
    sums: dict[int, float] = defaultdict(float)
    held = f"SELECT word, passages FROM postings WHERE file = ? AND word IN ({', '.join(map(str, query.weights))})"
    for key, passages in index.rows(held, index.files[path].id):
        while passages:
            sums[passages & -passages] += query.weights[key]
            passages &= passages - 1
    return max(sums.values(), default=0)


def _best_symbol(index: Index, query: Query, path: str) -> tuple[float, str]:
    """What the definition whose name is most like the task adds, and that name if the task spells it out."""
    best = 0.0
    named: dict[int, str] = {}
    asked = set(query.weights)
    for span in index.symbols(path):
        own = words.keys(span.name.rpartition(".")[2])
        if not asked.isdisjoint(own):
            best = max(best, query.weigh(words.keys_of(span.name)))
            if own[-1] in query.names or (len(own) > 1 and own[-1] in query.weights):
                named.setdefault(own[-1], span.name)
    rarest = max(named, key=lambda key: query.weigh([key]), default=None)
    return _SYMBOL * best + _NAMED_SYMBOL * query.weigh(named), "" if rarest is None else named[rarest]


def _by_past_commits(index: Index, query: Query) -> dict[str, float]:
    """Commits that were described in the task's words point to the files that they changed."""
    rows = history.described_by(index.db, query.weights)
    commits = Counter(word for word, _ in {(word, id) for _, word, id, _ in rows})
    shares: dict[tuple[str, int], float] = defaultdict(float)
    for path, word, _, size in rows:
        if path in index.files:
            shares[path, word] += 1 / math.sqrt(size * commits[word])
    scores: dict[str, float] = defaultdict(float)
    for (path, word), share in shares.items():
        scores[path] += query.weights[word] * min(2 * share, 2)
    return scores


def _by_relation(index: Index, lenders: dict[str, float]) -> dict[str, tuple[float, str]]:
    """For each related file, the most that one of the best matches lends it, and why."""
    offers = []
    for lender, score in lenders.items():
        imported = relations.imported_by(index, lender)
        for path in imported:
            # What everything imports says little about any one importer.
            [(users,)] = index.rows("SELECT count(*) FROM imports WHERE target = ?", index.files[path].id)
            offers.append((score / math.sqrt(len(imported) + 1) / users**_HUB, path, f"imported by {lender}"))
        if index.files[lender].role == "source":
            users = relations.dependents(index, [lender], depth=1)
            offers += [(score / (len(users) + 1), path, f"uses {lender}") for path in users]
        else:
            name = relations.subject(lender)
            twins = [path for path in relations.sources_named(index, name) if path != lender]
            offers += [(score / len(twins), path, f"the subject of {lender}") for path in twins]
        together = history.changed_with(index.db, lender)
        offers += [(score * share, path, f"changes with {lender}") for path, share in together.items()]
    return {path: (lent, reason) for lent, path, reason in sorted(offers) if path in index.files}


def _mentioned(index: Index, task: str) -> set[str]:
    """The files that a task names, in full or by an ending that few of them have."""
    found: set[str] = set()
    for chunk in paths_in(task):
        ending, name = f"/{chunk}", chunk.rpartition("/")[2]
        alike = [path for path in index.files if path.endswith(name)]
        paths = [path for path in alike if f"/{path}".endswith(ending) or ending.endswith(f"/{path}")]
        found.update(path for path in paths if len(paths) <= 2 and index.files[path].role in _ROLES)
    return found
