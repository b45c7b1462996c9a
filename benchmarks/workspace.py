"""A seeded stand-in for a long-used workspace: mixed records, whose words follow Zipf's law as real text does."""

import random
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

from nexus_core.runtime import dispatch
from nexus_core.runtime.context import Context

VOCABULARY = 20_000
_SYLLABLES = [consonant + vowel for consonant in "bcdfghklmnprstvz" for vowel in "aeiou"]
_COMMONEST = """the of and to a in is that it for was on with as be at by this not are from or have an they which you
    were all we when there can has will if more no out so up what about into than them only other new some"""
_SHARES = {"task": 35, "note": 25, "decision": 20, "session": 15, "thought": 5}


class Prose:
    """The fifty commonest words are those of English, and the rest are made up."""

    def __init__(self, seed: int = 1) -> None:
        words = random.Random(0)
        made = ("".join(words.choices(_SYLLABLES, k=words.randint(2, 4))) for _ in range(2 * VOCABULARY))
        self.vocabulary = list(dict.fromkeys([*_COMMONEST.split(), *made]))[:VOCABULARY]
        self.random = random.Random(seed)
        self._weights = list(accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))

    def words(self, fewest: int, most: int) -> str:
        count = self.random.randint(fewest, most)
        return " ".join(self.random.choices(self.vocabulary, cum_weights=self._weights, k=count))


def calls(count: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """Operations that each create one record."""
    prose = Prose()
    pick = prose.random
    for kind in pick.choices(list(_SHARES), list(_SHARES.values()), k=count):
        title, body, tags = prose.words(4, 10), prose.words(10, 40), pick.sample(prose.vocabulary[200:230], 2)
        if kind == "task":
            status = pick.choices(["done", "backlog", "review"], [75, 23, 2])[0]
            fields = {"status": status, "priority": pick.randint(0, 2), "tags": tags}
            yield "nexus_create_task", {"title": title, "description": body, **fields}
        elif kind == "note":
            yield "nexus_add_note", {"text": body}
        elif kind == "decision":
            yield "nexus_record_decision", {"decision": title, "rationale": body, "tags": tags}
        elif kind == "session":
            files = [f"module_{number}.py" for number in pick.sample(range(200), 3)]
            yield "nexus_log_session", {"summary": body, "files_touched": files}
        else:
            yield "nexus_push_thought", {"text": title, "context": body}


def fill(home: Path, repo: Path, count: int) -> None:
    """Put `count` records and a handover in one project, through the same operations that agents call."""
    with Context(home=str(home), cwd=str(repo)) as ctx:
        # Only the filling skips the wait for the disk. What is timed runs in other processes, with the defaults.
        ctx.db.rows("PRAGMA synchronous=OFF")
        for tool, arguments in calls(count):
            dispatch.call(ctx, tool, arguments)
        dispatch.call(ctx, "nexus_update_handover", {"content": Prose().words(150, 200)})
