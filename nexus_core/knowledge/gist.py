"""What a short text is about, as a set of meanings, and how much two such sets overlap.

Stems come from SQLite, so they are the same as in the text index.
"""

import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from functools import cache
from itertools import pairwise

from nexus_core.store import vocabulary
from nexus_core.store.terms import STOP_WORDS, index_terms

Gist = dict[str, str]
"""Each meaning, with the words that the text used for it."""

_TEXT_LIMIT = 2_000
_PLAIN_WEIGHT = 0.15
_PHRASE_LENGTHS = (3, 2, 1)
_NEGATIONS = frozenset(vocabulary.NEGATIONS.split())


def _stems(words: Sequence[str]) -> dict[str, str]:
    if not words:
        return {}
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("""CREATE VIRTUAL TABLE t USING fts5 (words, tokenize = "porter ascii tokenchars '+#'")""")
        db.execute("CREATE VIRTUAL TABLE v USING fts5vocab (t, instance)")
        db.execute("INSERT INTO t VALUES (?)", [" ".join(words)])
        return {words[offset]: stem for stem, offset in db.execute("SELECT term, offset FROM v")}


class _Vocabulary:
    def __init__(self) -> None:
        groups = [line.split(", ") for line in vocabulary.SYNONYMS.strip().splitlines()]
        text = " ".join((vocabulary.SYNONYMS, vocabulary.PLAIN, vocabulary.NEGATIONS, vocabulary.RIVALS))
        self.words = set(re.findall(r"\w+", text))
        stems = _stems(sorted(self.words))
        self.meanings = {
            tuple(stems[word] for word in phrase.split()): f"={group[0]}"
            for group in groups
            for phrase in group
            if "!" not in phrase
        }
        self.exact = {word[:-1]: f"={group[0]}" for group in groups for word in group if "!" in word}
        self.first_stems = {phrase[0] for phrase in self.meanings}
        self.spellings = {f"={group[0]}": [phrase.rstrip("!") for phrase in group] for group in groups}
        self.plain = {stems[word] for word in vocabulary.PLAIN.split()}
        self.rivals = {
            self.meanings.get((stems[word],), stems[word]): number
            for number, line in enumerate(vocabulary.RIVALS.strip().splitlines())
            for word in line.split(", ")
        }


_vocabulary = cache(_Vocabulary)


def of(texts: Sequence[str]) -> list[Gist]:
    """Many texts at once cost little more than one."""
    worded = [index_terms(_names_whole(text[:_TEXT_LIMIT])).split() if text else [] for text in texts]
    stems = _stems(list({word for words in worded for word in words}))
    stems = {word: _root(word, stem) for word, stem in stems.items()}
    return [_gist(words, [stems.get(word, word) for word in words]) if words else {} for words in worded]


def _names_whole(text: str) -> str:
    """`MongoDB` is one name, though it is spelt like an identifier of two words."""
    if text[1:].islower():
        return text
    return re.sub(r"\b\w+?[A-Z]\w*", lambda it: it[0].lower() if it[0].lower() in _vocabulary().words else it[0], text)


def _gist(words: list[str], stems: list[str]) -> Gist:
    known = _vocabulary()
    # Scripts without spaces come one character at a time, and mean something in pairs.
    pairs = pairwise(words) if max(words) >= "\u0e00" else ()
    gist = {a + b: a + b for a, b in pairs if len(a + b) == 2 and min(a, b) >= "\u0e00"}
    start = 0
    while start < len(words):
        length = 1
        for length in _PHRASE_LENGTHS if stems[start] in known.first_stems else ():
            if meaning := known.meanings.get(tuple(stems[start : start + length])):
                gist.setdefault(meaning, " ".join(words[start : start + length]))
                break
        else:
            if words[start] not in STOP_WORDS and not (len(words[start]) == 1 and words[start] >= "\u0e00"):
                gist.setdefault(known.exact.get(words[start], stems[start]), words[start])
        start += length
    return gist


def _root(word: str, stem: str) -> str:
    """The stemmer leaves `weekly`, `gracefully` and `searchable` apart from the words that they come from."""
    return re.sub(r"(?<=\w{4})(?:fulli|li|abl)$", "", stem) if word.endswith(("ly", "able")) else stem


def telling(gist: Gist) -> set[str]:
    """The meanings that say what it is about."""
    return gist.keys() - _vocabulary().plain


def weight(meaning: str) -> float:
    return _PLAIN_WEIGHT if meaning in _vocabulary().plain else 1.0


def spellings(gist: Gist, meaning: str) -> list[str]:
    """The words and phrases under which the text index may hold a meaning."""
    return _vocabulary().spellings.get(meaning) or [gist[meaning]]


def share(first: Gist, second: Gist) -> float:
    """The share of their telling meanings that two texts have in common."""
    ours, theirs = telling(first), telling(second)
    return len(ours & theirs) / len(ours | theirs) if ours or theirs else 0.0


def rival_choices(first: Gist, second: Gist) -> tuple[str, str] | None:
    """Two meanings, each in one text alone, that usually exclude each other."""
    rivals = _vocabulary().rivals
    theirs = {rivals[meaning]: meaning for meaning in second if meaning in rivals and meaning not in first}
    ours = (meaning for meaning in first if meaning not in second and rivals.get(meaning) in theirs)
    return next(((meaning, theirs[rivals[meaning]]) for meaning in ours), None)


def rivals_of(gist: Gist) -> list[str]:
    """The spellings of every choice that would exclude one in this text."""
    known = _vocabulary()
    lines = vocabulary.RIVALS.strip().splitlines()
    numbers = {known.rivals[meaning] for meaning in gist if meaning in known.rivals}
    words = [word for number in sorted(numbers) for word in lines[number].split(", ") if word not in gist.values()]
    return [spelling for word in words for spelling in known.spellings.get(f"={word}", [word])]


def choice_among(meaning: str) -> int | None:
    """Which set of rivals a meaning belongs to, if any."""
    return _vocabulary().rivals.get(meaning)


def is_negative(text: str) -> bool:
    """Only the opening words count: "Use cents, not floats" is for something."""
    return not _NEGATIONS.isdisjoint(re.findall(r"\w+", text[:80].lower())[:3])
