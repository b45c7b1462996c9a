"""Which tools a request is about: BM25 over each tool's name, its description and examples of how it is asked for."""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import pairwise

from nexus_core.runtime import catalog
from nexus_core.runtime.catalog import Entry
from nexus_core.store.terms import STOP_WORDS, stem

_NAME_COUNTS = 3
_SATURATION, _LENGTH_SHARE = 1.5, 0.5
_SMALL_WORD, _PAIR, _OPENING = 0.5, 0.3, 0.6
"""Beside a word's 1. They tell `remember that` from `what do you remember`, and give `how to` a meaning."""
_ARTICLES = ("a", "an", "the", "my", "our", "this")


def rank(entries: Sequence[Entry], query: str) -> list[Entry]:
    """Those that match, best first. One that is named exactly comes before all."""
    query = query.strip().lower()[:1000]
    index = _index(tuple(catalog.entries()))
    scores: dict[str, float] = defaultdict(float)
    for term, weight in _terms(query).items():
        for name, score in index.get(term, {}).items():
            scores[name] += weight * score
    named = {query, *re.findall(r"[^\W_]+(?:_[^\W_]+)+", query)}
    found = [entry for entry in entries if entry["name"] in scores]
    return sorted(found, key=lambda entry: (entry["name"] not in named, -scores[entry["name"]]))


def _terms(text: str) -> dict[str, float]:
    words = re.findall(r"[^\W_]+", re.sub(r"\d+", "0", text.lower()))
    terms = {stem(word): _SMALL_WORD if word in STOP_WORDS else 1.0 for word in words}
    stems = [stem(word) for word in words if word not in _ARTICLES]
    terms |= {f"{first} {second}": _PAIR for first, second in pairwise(stems)}
    return terms | {f"^{first}": _OPENING for first in stems[:1]}


@lru_cache(maxsize=1)
def _index(names: tuple[str, ...]) -> dict[str, dict[str, float]]:
    """For each term, what it adds to the score of each tool that has it."""
    counts = {name: Counter(term for text in _texts(name) for term in _terms(text)) for name in names}
    usual = sum(each.total() for each in counts.values()) / len(counts)
    holders = Counter(term for each in counts.values() for term in each)
    index: dict[str, dict[str, float]] = defaultdict(dict)
    for name, each in counts.items():
        damping = _SATURATION * (1 - _LENGTH_SHARE + _LENGTH_SHARE * each.total() / usual)
        for term, times in each.items():
            index[term][name] = times / (times + damping) * math.log(1 + len(names) / holders[term])
    return index


def _texts(name: str) -> list[str]:
    described = catalog.entries()[name]["description"]
    return [*[name.removeprefix("nexus_")] * _NAME_COUNTS, described, *examples().get(name, "").splitlines()]


@cache
def examples() -> dict[str, str]:
    import tomllib

    with open(os.path.join(os.path.dirname(__file__), "tool_requests.toml"), "rb") as file:
        return tomllib.load(file)
