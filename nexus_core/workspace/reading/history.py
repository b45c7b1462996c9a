"""What git's history says about files: how often they change, with which others, and for what reasons."""

import json
import sqlite3
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from nexus_core.insight.evolution import FIX, SWEEPING
from nexus_core.runtime.context import Context
from nexus_core.workspace.reading import listing, words

COMMITS = 1_000
_FOCUSED = 15
"""Files in a larger commit have little to do with each other."""


class Commit(NamedTuple):
    at: int
    author: str
    subject: str
    paths: list[str]


class Churn(NamedTuple):
    commits: int
    fixes: int
    authors: int


def read(ctx: Context, root: Path) -> list[Commit] | None:
    """The latest commits, less those that sweep over many files. None if git does not answer."""
    log = ("-C", str(root), "log", "--no-show-signature", f"--max-count={COMMITS}", "--no-merges", "--no-renames")
    shape = ("--relative", "--name-only", "-z", "--format=%x01%ct %aE%x02%s", "HEAD", "--")
    if (output := ctx.place.run(*log, *shape, timeout=listing.GIT_TIMEOUT)) is None:
        return None
    found = []
    for entry in output.split("\x01")[1:]:
        heading, *names = entry.split("\0")
        at, _, rest = heading.partition(" ")
        author, _, subject = rest.partition("\x02")
        paths = sorted({name.removeprefix("\n") for name in names} - {""})
        if at.isdecimal() and 0 < len(paths) <= SWEEPING:
            found.append(Commit(min(int(at), 2**40), author, subject, paths))
    return found


def store(db: sqlite3.Connection, commits: Sequence[Commit]) -> None:
    for table in ("commits", "touches", "subjects"):
        db.execute(f"DELETE FROM {table}")
    for id, (at, author, subject, paths) in enumerate(commits):
        row = (id, at, zlib.crc32(author.lower().encode()), bool(FIX.search(subject)), len(paths))
        db.execute("INSERT INTO commits VALUES (?, ?, ?, ?, ?)", row)
        db.executemany("INSERT INTO touches VALUES (?, ?)", [(path, id) for path in paths])
        db.executemany("INSERT INTO subjects VALUES (?, ?)", [(key, id) for key in words.keys_of(subject)])


def churn(db: sqlite3.Connection, path: str, since: float = 0) -> Churn:
    counts = "count(*), coalesce(sum(is_fix), 0), count(DISTINCT author)"
    sql = f'SELECT {counts} FROM touches JOIN commits ON id = "commit" WHERE path = ? AND at >= ?'
    return Churn(*db.execute(sql, (path, since)).fetchone())


def changed_with(db: sqlite3.Connection, path: str, *, at_least: int = 2) -> dict[str, float]:
    """The share of this file's focused commits that also changed each other file, if `at_least` that many did."""
    together = db.execute(
        'SELECT b.path, count(*) FROM touches a JOIN commits ON id = a."commit" JOIN touches b ON b."commit" = id'
        " WHERE a.path = ? AND size <= ? GROUP BY b.path HAVING count(*) >= ? ORDER BY 2 DESC, 1",
        [path, _FOCUSED, at_least],
    )
    counts = dict(together.fetchall())
    own = counts.pop(path, 1)
    return {other: times / own for other, times in counts.items()}


def described_by(db: sqlite3.Connection, keys: Collection[int]) -> list[tuple[str, int, int, int]]:
    """For each commit whose subject has one of these words: each file, the word, the commit and how many it changed."""
    return db.execute(
        'SELECT path, word, id, size FROM subjects s JOIN commits ON id = s."commit" JOIN touches t ON t."commit" = id'
        " WHERE word IN (SELECT value FROM json_each(?))",
        [json.dumps(list(keys))],
    ).fetchall()
