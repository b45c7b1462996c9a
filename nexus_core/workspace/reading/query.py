"""What a task asks for: its words and how much each tells, the names and paths in it, and the kinds of file."""

import heapq
import math
import re
from collections.abc import Iterable
from itertools import pairwise

from nexus_core.workspace.reading import history, words
from nexus_core.workspace.reading.index import Index

_MOST_WORDS, _MOST_LOOKED_UP = 48, 400
_CHORES = words.keys_of("fix add use improve update make remove change support allow avoid ensure handle don not no")
"""Words that any task could start with."""
_ASKS_FOR = {
    "test": r"tests?|specs?|flaky",
    "docs": r"docs?|documentation|readme|manual|guide|tutorial",
    "config": r"ci|workflows?|dependency|dependencies|packaging|docker(file)?|makefile",
    "example": r"examples?|benchmarks?|demo",
    "changelog": r"changelog|release notes",
}
_SUBJECT = 0.25
"""A word in this share of the source files is the project's subject, as "test" is in a test runner."""


class Query:
    """Attributes are by the keys of `words`.

    `weights` says how much each word tells, and `postings` which files hold it. `names` are the words that were
    written as code, and `roles` the kinds of file that the task asks for.
    """

    def __init__(self, index: Index, task: str) -> None:
        self.task = task
        found = words.find(task)
        self._emphasis = {key: 0.3 if key in _CHORES else 1.0 for word in found for key in words.keys(word)}
        # "exit code" is also how people say exit_code.
        for first, second in pairwise(found):
            for key in words.keys(f"{first}_{second}")[2:][-1:]:
                self._emphasis.setdefault(key, 0.5)
        coded = [word for word in found if len(words.keys(word)) > 1]
        coded += words.find(" ".join(re.findall(r"`[^`\n]{1,200}`|\b\w{2,80}\(\)|(?<=\w)\.\w+", task)))
        self.names = {key for word in coded for key in words.keys(word)[-1:]}

        # Rarity is measured in the code, where a large manual or test suite cannot distort it.
        code = {id for id, file in index.by_id.items() if file.role == "source"} or set(index.by_id)
        self._sources = len(code)
        self.postings: dict[int, list[tuple[int, int, int]]] = {}
        weights, subjects = {}, set()
        for key in list(self._emphasis)[:_MOST_LOOKED_UP]:
            self.postings[key] = rows = index.rows("SELECT file, times, places FROM postings WHERE word = ?", key)
            if holders := len(code.intersection([row[0] for row in rows])):
                weights[key] = self.rarity(key, holders)
            elif rows or history.described_by(index.db, [key]):
                weights[key] = self.rarity(key, len(rows), len(index.files))
            if holders >= _SUBJECT * len(code):
                subjects.add(key)
        self.weights = dict(heapq.nlargest(_MOST_WORDS, weights.items(), key=lambda item: item[1]))
        self.roles = {
            role
            for role, sign in _ASKS_FOR.items()
            for word in re.finditer(rf"(?i)\b({sign})\b", task)
            if subjects.isdisjoint(words.keys(word[0]))
        }

    def rarity(self, key: int, holders: int, among: int = 0) -> float:
        """BM25's weight for a word that so many of the source files hold."""
        others = max((among or self._sources) - holders, 0)
        return self._emphasis[key] * math.log(1 + (others + 0.5) / (holders + 0.5))

    def weigh(self, keys: Iterable[int]) -> float:
        return sum(self.weights[key] for key in self.weights.keys() & keys)


def paths_in(text: str) -> list[str]:
    """The first words of a text that look like paths."""
    chunks = re.findall(r"[\w./@-]{1,300}", text.replace("\\", "/"))
    tidy = dict.fromkeys(chunk.rstrip(".").removeprefix("./") for chunk in chunks)
    return [chunk for chunk in tidy if re.search(r"\w\.[A-Za-z]\w*$|\w/\w", chunk)][:40]
