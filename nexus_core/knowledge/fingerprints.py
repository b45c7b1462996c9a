"""Fingerprints of code that survive a formatter and a small edit, but not a rewrite.

Code is reduced to its words and operators, and then to the set of neighbouring pairs of those. A fingerprint is the
size of that set and a sample of its hashes. The hashes are too short, and too few, to give the text back.
"""

import os
import re
from collections.abc import Iterable
from itertools import pairwise
from zlib import crc32

from nexus_core.masking import mask

Pieces = frozenset[int]

SAMPLE = 192
READ_LIMIT = 1_000_000
"""Characters at the start of a file that count."""

_DIGITS = 6
_STRING = r""""(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?"""
_BLOCK = r"""(?:\"\"\".*?(?:\"\"\"|\Z)|'''.*?(?:'''|\Z))"""
# Group 1 is a string, which is kept even if it holds a comment sign. Python's docstrings count as comments.
_COMMENTS = {
    "py pyi": rf"(?:^|(?:\A|:[ \t\r]*+\n)\s*+)[rRuU]?{_BLOCK}|({_BLOCK}|{_STRING})|#[^\n]*",
    "sh bash zsh rb toml yaml yml r pl ex exs tf ps1 cfg conf": rf"({_STRING})|(?<!\S)#[^\n]*",
    "js jsx mjs cjs ts tsx mts cts go rs java c h cc cpp hpp cs kt kts swift scala php dart css scss proto": (
        rf"(`[^`]*+`?|{_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)"
    ),
    "sql lua hs": rf"({_STRING})|--[^\n]*",
}
_PROSE = ("md", "markdown", "rst", "txt", "adoc")


def extension(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()


def of_code(text: str, path: str) -> Pieces:
    """Comments count only in a file that has nothing else, so that a long header cannot hide a rewrite."""
    suffix = extension(path)
    text = mask(text[:READ_LIMIT])
    comments = next((pattern for suffixes, pattern in _COMMENTS.items() if suffix in suffixes.split()), None)
    code = re.sub(comments, lambda found: found[1] or " ", text, flags=re.DOTALL | re.MULTILINE) if comments else text
    # Formatters add and drop quotes, brackets, commas and semicolons, and in prose they swap the other signs too.
    token = r"[^\W_]+" if suffix in _PROSE else r"\w+|[-+*/%<>=!&|^]"
    tokens = re.findall(token, code.lower()) or re.findall(token, text.lower())
    return of_names(map(" ".join, set(pairwise(tokens))) if len(tokens) > 1 else tokens)


def of_names(names: Iterable[str]) -> Pieces:
    return frozenset(crc32(name.encode(errors="replace")) % 16**_DIGITS for name in names)


def digest(pieces: Pieces) -> str:
    return f"{crc32(str(sorted(pieces)).encode()):08x}"


def take(pieces: Pieces, shape: str = "") -> str:
    sample = "".join(f"{piece:0{_DIGITS}x}" for piece in sorted(pieces)[:SAMPLE])
    return f"{len(pieces)} {sample}" + f"~{shape}" * bool(shape)


class Fingerprint:
    def __init__(self, stored: str) -> None:
        stored, _, self.shape = stored.partition("~")
        found = re.fullmatch(r"(\d{1,9}) ?([0-9a-f]*)", stored)
        size, digits = found.groups() if found else ("0", "")
        self.size = int(size)
        self._sample = {int(digits[start : start + _DIGITS], 16) for start in range(0, len(digits), _DIGITS)}

    def kept(self, pieces: Pieces | None) -> float:
        """The share of the original that is still there. What was added beside it makes no difference."""
        if pieces is None:
            return 0.0
        return len(self._sample & pieces) / len(self._sample) if self._sample else 1.0

    def holds(self, pieces: Pieces | None) -> bool:
        """Whether this is still the same code. Imports and a signature can be half of a short file that was
        rewritten, so more must be left if the result is mostly new."""
        kept = self.kept(pieces)
        return kept >= 0.75 or (kept >= 0.5 and kept * self.size >= 0.4 * len(pieces or ()))
