"""Words as the index keeps them: split as identifiers, stemmed, and reduced to a number so that no text is stored."""

import re
import zlib
from collections.abc import Iterable
from functools import lru_cache

from nexus_core.store import terms

_WORD = re.compile(r"\w{2,80}")
_SPACED = {code: re.sub(r"\W", " ", chr(code)) for code in range(128)}
_DEFINITION = re.compile(
    r"\b(?:def|class|function|func|fn|fun|struct|enum|trait|interface|type|module|define)[ \t]+"
    r"(?:\([^()\n]{1,80}\) *|self\.)?(\w{2,80})"
)


def find(text: str) -> list[str]:
    return _WORD.findall(text)


def defined(text: str) -> set[str]:
    """Names that follow a defining keyword. This is enough to shortlist a file, which a parser then reads."""
    return set(_DEFINITION.findall(text))


@lru_cache(maxsize=50_000)
def keys(word: str) -> tuple[int, ...]:
    """One for each part of an identifier, and last one for the whole, if it has several parts."""
    parts = terms.index_terms(word).split()
    if not word.isascii():
        # Scripts without spaces come one character at a time, and pairs of those are what carries meaning.
        parts += [a + b for a, b in zip(parts, parts[1:], strict=False) if len(a) == len(b) == 1]  # noqa: RUF007
    stems = (terms.stem(part) for part in parts if len(part) > 1 and part not in terms.STOP_WORDS)
    return tuple(zlib.crc32(stem.encode()) for stem in stems)


def keys_of(text: str) -> set[int]:
    return set().union(*map(keys, set(find(text))))


def keys_in_each(texts: Iterable[str], wanted: set[int]) -> list[set[int]]:
    """`keys_of(text) & wanted` for each, but quicker: ASCII splits faster than it matches, and words recur."""
    held = [set(text.translate(_SPACED).split() if text.isascii() else find(text)) for text in texts]
    hits = {
        word: own
        for word in set().union(*held)
        if not wanted.isdisjoint(own := keys(word) if len(word) <= 80 else keys_of(word))
    }
    return [{key for word in each & hits.keys() for key in hits[word] if key in wanted} for each in held]


def whole(word: str) -> int | None:
    """The key that `retry_count`, `retryCount` and `RETRY_COUNT` share."""
    return (keys(word) or (None,))[-1]
