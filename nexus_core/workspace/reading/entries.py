"""What the index keeps about one file."""

import re
from collections import Counter
from typing import NamedTuple

from nexus_core.adapters import file_roles
from nexus_core.workspace.reading import imports, listing, words

IN_FOLDER, IN_NAME, IN_DEFINITION, IS_DEFINED = 1, 2, 4, 8
"""Where a word stands: in the path, in a name that the file defines, or as the whole of such a name."""

_PASSAGES, _SHORTEST_PASSAGE = 62, 30
_DATA_READ = 20_000
"""Characters. The start of a table or a dump says what it is about."""
_GENERATED = r"(?im)^\W{1,8}.{0,80}(?:@generated|generated\b.{0,120}do not (?:edit|modify)|auto-?generated (?:by|from))"
_MINIFIED_LINE = 500


class Entry(NamedTuple):
    role: str
    length: int
    imports: list[str]
    postings: dict[int, list[int]]
    """For each word: how often, in which passages, and in which places."""


def read(file: str, path: str) -> Entry:
    role: str = file_roles.role(path)
    if role in ("secret", "generated"):
        return Entry(role, 0, [], {})
    if (text := listing.read_text(file)) is None:
        return Entry("unread", 0, [], {})
    if role != "docs" and (re.search(_GENERATED, text[:600]) or len(text) > _MINIFIED_LINE * (text.count("\n") + 10)):
        return Entry("generated", 0, [], {})
    if role == "data" and text.startswith("#!"):
        role = "source"
    lines = (text[:_DATA_READ] if role == "data" else text).split("\n")
    step = max(_SHORTEST_PASSAGE, -(-len(lines) // _PASSAGES))
    counts: Counter[str] = Counter()
    passages: dict[str, int] = {}
    for start in range(0, len(lines), step):
        found, bit = words.find("\n".join(lines[start : start + step])), 1 << start // step
        counts.update(found)
        for word in set(found):
            passages[word] = passages.get(word, 0) | bit
    postings: dict[int, list[int]] = {}
    for word, times in counts.items():
        for key in words.keys(word):
            posting = postings.setdefault(key, [0, 0, 0])
            posting[0] += times
            posting[1] |= passages[word]
    folder, _, name = path.rpartition("/")
    names = words.defined(text) if imports.family(path) else set()
    for flag, keys in (
        (IN_FOLDER, words.keys_of(folder)),
        (IN_NAME, words.keys_of((module_name(path) if imports.family(path) else name).replace("-", "_"))),
        (IN_DEFINITION, words.keys_of(" ".join(names))),
        (IS_DEFINED, {key for each in names for key in words.keys(each)[-1:]}),
    ):
        for key in keys:
            postings.setdefault(key, [0, 0, 0])[2] |= flag
    return Entry(role, counts.total() + 1, imports.named(text, path), postings)


def module_name(path: str) -> str:
    """The file's name without its suffix, or its folder's where it stands for that."""
    *folders, name = path.split("/")
    stem = name.rpartition(".")[0] or name
    return folders[-1] if folders and stem in imports.STANDS_FOR_FOLDER else stem
