"""Other words that a text may use for a word of a query: forms that the stemmer leaves apart, and synonyms."""

import re
from functools import cache

from nexus_core.store import vocabulary
from nexus_core.store.terms import STOP_WORDS

_ENDINGS = ("ment", "ure", "y", "ly", "er", "al", "able", "ation")
"""The stemmer joins `adjust` and `adjustment`, but not `pay` and `payment`, nor `expire` and `expiry`."""
_SHORTEST_ROOT = 4
_PLAIN = frozenset(vocabulary.PLAIN.split())


def is_plain(word: str) -> bool:
    """Whether almost any note could contain it, as with `use`."""
    return not _PLAIN.isdisjoint(_uninflected(word))


def others(term: str) -> str:
    """An FTS5 expression for the other words that may stand for one of `query_terms`, or "" if there are none."""
    # `PostgreSQL` comes as a phrase and as one word. Paths, versions and quoted phrases mean only themselves.
    word = term.split('"')[-2]
    if not re.fullmatch("[a-z][a-z0-9]{1,30}|2fa", word) or word in STOP_WORDS or word in _PLAIN:
        return ""
    bases = _uninflected(word)
    roots = {word} | {root for base in bases for root in _roots(base)}
    found = {phrase for base in bases | roots for phrase in _synonyms().get(base, ())}
    if word.isalpha():
        found |= roots | {form for root in roots | bases for form in _derived(root)}
    return " OR ".join(f'"{phrase}"' for phrase in sorted(found - {word} - STOP_WORDS))


def _uninflected(word: str) -> set[str]:
    """The word, and guesses at it without `s`, `ed` or `ing`. A wrong guess is seldom a word, so it matches nothing."""
    if found := re.fullmatch(r"(.{2,})ie[sd]", word):
        return {word, found[1] + "y"}
    if found := re.fullmatch(r"(.{2,}?)(?:ed|ing)", word):
        return {word, found[1] + "e"} | ({found[1]} if len(found[1]) > 2 else set())
    return {word, word.removesuffix("s")}


def _takes(root: str, ending: str) -> bool:
    """Short roots meet by chance, as `man` and `many` do. Only `ment` is safe after three letters."""
    return len(root) >= _SHORTEST_ROOT - (ending == "ment")


def _roots(word: str) -> list[str]:
    return [word[: -len(end)] for end in _ENDINGS if word.endswith(end) and _takes(word[: -len(end)], end)]


def _derived(root: str) -> list[str]:
    stems = {end: root if end in ("ment", "ly") else root.removesuffix("e") for end in _ENDINGS}
    return [stem + end for end, stem in stems.items() if _takes(stem, end)]


@cache
def _synonyms() -> dict[str, list[str]]:
    """A word marked `!` finds the others but is not looked for, because its stem means something else."""
    groups = [line.split(", ") for line in vocabulary.SYNONYMS.strip().splitlines()]
    return {word.rstrip("!"): [other for other in group if "!" not in other] for group in groups for word in group}
