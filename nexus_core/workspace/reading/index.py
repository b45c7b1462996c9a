"""A project's words, imports and history, in a cache on disk that each use brings up to date."""

import hashlib
import json
import os
import sqlite3
import time
from array import array
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from nexus_core.errors import Busy, NexusError, StoreError
from nexus_core.knowledge import symbols
from nexus_core.runtime import policy, progress
from nexus_core.runtime.context import Context
from nexus_core.workspace.reading import entries, history, imports, listing

FORMAT = 1
"""Part of the cache's name. Raise it when the schema, or what `entries` makes of a file, changes."""
_BATCH = 150_000
"""Postings held in memory, and written in one transaction, so that a cancelled run keeps what it has done."""
_UNSETTLED = 2.0
"""Seconds. A file this new could change again within its clock's tick, so it is read again next time."""
_UNUSED_DAYS = 30
_LARGEST_PARSED = 500_000


class File(NamedTuple):
    id: int
    path: str
    role: str
    length: int


_LOADED: dict[str, tuple[dict[int, File], dict[str, File]]] = {}
"""The last table of files that this process read, under a name that changes whenever any process changes it."""


class Index:
    """`files` holds every file of the project by its path from `root`, and `by_id` the same by number."""

    def __init__(self, ctx: Context, root: Path, db: sqlite3.Connection) -> None:
        self.ctx, self.root, self.db = ctx, root, db
        self.files: dict[str, File] = {}
        self.by_id: dict[int, File] = {}
        self._bounds = policy.bounds(ctx)

    def rows(self, sql: str, *values: Any) -> list[Any]:
        return self.db.execute(sql, values).fetchall()

    def text(self, path: str) -> str | None:
        file = policy.path(self.ctx, str(self.root / path), within=self._bounds)
        # Opening a pipe would wait for ever.
        return listing.read_text(file) if os.path.isfile(file) else None

    def symbols(self, path: str) -> list[symbols.Span]:
        """What a file defines, and where. Parsing is slow, so a file is parsed only once it is asked about."""
        id = self.files[path].id if path in self.files else 0
        for (known,) in self.rows("SELECT symbols FROM details WHERE file = ? AND symbols IS NOT NULL", id):
            return [symbols.Span(*each) for each in json.loads(known)]
        self.ctx.check()
        text = self.text(path) or ""
        found = symbols.spans(text, path) if len(text) <= _LARGEST_PARSED else []
        self.rows("UPDATE details SET symbols = ? WHERE file = ?", json.dumps(found), id)
        return found

    def refresh(self) -> None:
        present = listing.project_files(self.ctx, self.root)
        stamps = [hash((each.st_mtime_ns, each.st_ctime_ns, each.st_size)) for each in present.values()]
        state = hashlib.sha256("\0".join(present).encode() + array("q", stamps).tobytes()).hexdigest()
        if state != self._fact("state"):
            versions, known = (
                dict(zip(present, stamps, strict=True)),
                dict(self.rows("SELECT path, version FROM files")),
            )
            changed = sorted(path for path, version in versions.items() if known.get(path) != version)
            unsettled = [path for path in changed if abs(time.time() - present[path].st_mtime) < _UNSETTLED]
            self._update(changed, versions | dict.fromkeys(unsettled, 0), known.keys() - versions.keys())
            self._note("state", "" if unsettled else state)
        if pending := self._fact("links"):
            self._link(everything=pending == "all")
        in_git = self.ctx.place.in_git and self.root.is_relative_to(self.ctx.place.worktree)
        if (head := self.ctx.place.head() if in_git else "") != self._fact("head"):
            progress.tell("Reading history", 0, 0)
            if (commits := history.read(self.ctx, self.root) if head else []) is not None:
                with self._writing():
                    history.store(self.db, commits)
                    self._note("head", head)
        edition = self._fact("edition")
        if (loaded := _LOADED.get(edition)) is None:
            rows = self.rows("SELECT id, path, iif(marked, 'generated', role), length FROM files")
            by_id = {row[0]: File._make(row) for row in rows}
            loaded = by_id, {file.path: file for file in by_id.values()}
            _LOADED.clear()
            _LOADED[edition] = loaded
        self.by_id, self.files = loaded

    def _update(self, changed: Sequence[str], versions: dict[str, int], gone: set[str]) -> None:
        batch: dict[str, entries.Entry] = {}
        held = 0
        for path in progress.track("Indexing files", changed):
            self.ctx.check()
            batch[path] = entries.read(os.path.join(self.root, path), path)
            held += len(batch[path].postings) + 1
            if held > _BATCH:
                self._save(batch, versions, set())
                batch, held = {}, 0
        self._save(batch, versions, gone)

    def _save(self, batch: dict[str, entries.Entry], versions: dict[str, int], gone: set[str]) -> None:
        with self._writing():
            # A file that comes or goes can change what any other file's imports mean.
            everything = bool(gone) or self._fact("links") == "all"
            for path in gone:
                for (id,) in self.rows("DELETE FROM files WHERE path = ? RETURNING id", path):
                    self._forget(id)
            postings: list[tuple[int, ...]] = []
            for path, entry in batch.items():
                [(id,)] = self.rows(
                    "INSERT INTO files (path, version, role, length) VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE"
                    " SET version = excluded.version, role = excluded.role, length = excluded.length RETURNING id",
                    *(path, versions[path], entry.role, entry.length),
                )
                everything |= not self._forget(id) or path.endswith(".gitattributes")
                packed = array("I", entry.postings).tobytes()
                self.rows("INSERT INTO details VALUES (?, 0, ?, NULL, ?)", id, json.dumps(entry.imports), packed)
                postings += [(word, id, *posting) for word, posting in entry.postings.items()]
            postings.sort()
            self.db.executemany("INSERT INTO postings VALUES (?, ?, ?, ?, ?)", postings)
            self._note("links", "all" if everything else "some")
            self._note("state", "")

    def _forget(self, id: int) -> bool:
        """Whether there was anything to forget."""
        old = self.rows("DELETE FROM details WHERE file = ? RETURNING words", id)
        for (packed,) in old:
            self.db.executemany(f"DELETE FROM postings WHERE word = ? AND file = {id}", zip(array("I", packed)))
        return bool(old)

    def _link(self, *, everything: bool) -> None:
        with self._writing():
            ids = dict(self.rows("SELECT path, id FROM files"))
            if everything:
                self.rows("DELETE FROM imports")
                self.rows("UPDATE files SET marked = 0 WHERE marked")
                self.db.executemany("UPDATE files SET marked = 1 WHERE path = ?", zip(self._marked(ids)))
            resolver = imports.Resolver(ids)
            waiting = "SELECT id, path, imports FROM details JOIN files ON id = file WHERE ? OR NOT linked"
            for id, path, names in self.db.execute(waiting, [everything]):
                self.ctx.check()
                self.rows("DELETE FROM imports WHERE file = ?", id)
                targets = resolver.targets(path, json.loads(names))
                self.db.executemany("INSERT INTO imports VALUES (?, ?)", [(id, ids[each]) for each in targets])
            self.rows("UPDATE details SET linked = 1 WHERE NOT linked")
            self._note("links", "")
            self._note("edition", os.urandom(8).hex())

    def _marked(self, paths: dict[str, int]) -> set[str]:
        if any(path.endswith(".gitattributes") and "linguist-" in (self.text(path) or "") for path in paths):
            from nexus_core.adapters.repository import Repository

            with suppress(NexusError):
                return Repository(str(self.root)).generated()
        return set()

    def _fact(self, name: str) -> str:
        return "".join(value for (value,) in self.rows("SELECT value FROM facts WHERE name = ?", name))

    def _note(self, name: str, value: str) -> None:
        self.rows("REPLACE INTO facts VALUES (?, ?)", name, value)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        self.rows("BEGIN IMMEDIATE")
        with self.db:
            yield


@contextmanager
def current(ctx: Context) -> Iterator[Index]:
    """The index of the caller's workspace, as its files are now."""
    root = policy.path(ctx, ".")
    name = hashlib.sha256(os.fsencode(root)).hexdigest()[:20]
    cache = Path(ctx.home, "cache", "reading", f"{name}-{FORMAT}.db")
    try:
        if not cache.exists():
            _create(cache)
        os.utime(cache)
        with closing(sqlite3.connect(cache, timeout=ctx.time_left(60), isolation_level=None)) as db:
            db.execute("PRAGMA synchronous=NORMAL")
            index = Index(ctx, root, db)
            index.refresh()
            yield index
    except (OSError, sqlite3.DatabaseError) as error:
        kind = getattr(error, "sqlite_errorname", "")
        if kind.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise Busy("Another process is indexing this project.", "Try again in a moment.") from error
        if kind.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
            _remove(cache)
            raise StoreError(f"The index {cache} was damaged: {error}.", "Ask again, and it is rebuilt.") from error
        raise StoreError(f"The index {cache} cannot be used: {error}.", "Check permissions and free space.") from error


def _create(cache: Path) -> None:
    """It appears complete or not at all. Indexes of projects that have not been used for a while go now."""
    from filelock import FileLock

    os.makedirs(cache.parents[2], mode=0o700, exist_ok=True)
    cache.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(cache.parent / "lock"):
        for other in cache.parent.glob("*.db"):
            with suppress(OSError):
                if time.time() - other.stat().st_mtime > _UNUSED_DAYS * 86_400:
                    _remove(other)
        if not cache.exists():
            _remove(cache)
            with closing(sqlite3.connect(f"{cache}.new")) as db:
                schema = Path(__file__).with_suffix(".sql").read_text("utf-8")
                db.executescript(f"PRAGMA journal_mode=WAL; BEGIN; {schema} COMMIT;")
            os.replace(f"{cache}.new", cache)


def _remove(cache: Path) -> None:
    for suffix in ("", "-wal", "-shm", ".new"):
        Path(f"{cache}{suffix}").unlink(missing_ok=True)
