"""What was overwritten or deleted, kept byte for byte in `trash/` in the Nexus home.

Each entry is a folder named `MICROSECONDS-ID-BYTES`, so pruning needs one listing. It holds `content` and `entry.json`.
"""

import json
import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from nexus_core.adapters import files
from nexus_core.clock import stamp
from nexus_core.errors import Busy, Invalid, NotFound
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.fields import shown
from nexus_core.workspace.files.places import byte_count, name_of

ENTRY_LIMIT = 5_000


class Entry(NamedTuple):
    microseconds: int
    id: str
    size: int
    trash: Path

    @property
    def folder(self) -> Path:
        return self.trash / f"{self.microseconds}-{self.id}-{self.size}"

    @property
    def content(self) -> Path:
        return self.folder / "content"

    def details(self) -> Result | None:
        """`path`, `reason`, `actor` and `at`. None for an entry that was never completed."""
        with suppress(OSError, ValueError):
            if os.path.lexists(self.content):
                return {"id": self.id, "size": self.size} | json.loads((self.folder / "entry.json").read_bytes())
        return None


class Trash:
    def __init__(self, ctx: Context) -> None:
        self._ctx, self._folder = ctx, Path(ctx.home, "trash")
        self.days = ctx.settings.number("trash_days", 30, 1, 3_650)
        self.capacity = int(ctx.settings.number("trash_mb", 1_000, 1, 1_000_000) * 1_000_000)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Held from keeping a version to replacing it, so that two writers cannot lose one between them."""
        import filelock

        os.makedirs(self._ctx.home, mode=0o700, exist_ok=True)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        try:
            with filelock.FileLock(self._folder / "lock", timeout=self._ctx.time_left(60)):
                yield
                self._prune()
        except filelock.Timeout:
            raise Busy("Another process is moving files to the trash.", "Try again.") from None

    def entries(self) -> list[Entry]:
        """Newest first."""
        names = os.listdir(self._folder) if self._folder.is_dir() else []
        matches = filter(None, map(re.compile(r"(\d+)-(\w+)-(\d+)").fullmatch, names))
        return sorted((Entry(int(m[1]), m[2], int(m[3]), self._folder) for m in matches), reverse=True)

    def find(self, id: str) -> tuple[Entry, Result]:
        for entry in self.entries():
            if entry.id == id.strip().lower() and (details := entry.details()):
                return entry, details
        raise NotFound(f"The trash holds no {shown(id)}.", "List it with fs_trash.")

    def keep(self, place: Path, reason: str, *, move: bool) -> str:
        """Copy a file here, or move anything here, and return its id."""
        size = self._size(place)
        now = self._ctx.clock()
        newest = max((entry.microseconds for entry in self.entries()[:1]), default=0)
        # It starts with a letter, so that no client takes it for a number.
        id = f"t{os.urandom(4).hex()}"
        folder = Entry(max(int(now.timestamp() * 1e6), newest + 1), id, size, self._folder).folder
        folder.mkdir()
        details = {"path": place.as_posix(), "reason": reason, "actor": self._ctx.actor, "at": stamp(now)}
        files.replace(folder / "entry.json", json.dumps(details).encode())
        if move:
            shutil.move(place, folder / "content")
        else:
            files.replace(folder / "content", place.read_bytes())
            shutil.copymode(place, folder / "content")
        return id

    def set_aside(self, place: Path, reason: str) -> str:
        """Before something else replaces it. A file stays in place meanwhile, in case that fails."""
        return self.keep(place, reason, move=place.is_symlink() or not place.is_file())

    def _size(self, place: Path) -> int:
        """One entry may take a quarter of the room, so that it cannot push out all the others."""
        total = 0
        for each in _everything(place):
            self._ctx.check()
            total += os.lstat(each).st_size
            if total > self.capacity // 4:
                raise Invalid(
                    f"{shown(name_of(self._ctx, place))} is too large to keep a copy of, so it was left as it is.",
                    f"The limit is {byte_count(self.capacity // 4)}. The user can remove it, or raise trash_mb.",
                )
        return total

    def _prune(self) -> None:
        oldest, room = (self._ctx.clock().timestamp() - self.days * 86_400) * 1e6, self.capacity
        for index, entry in enumerate(self.entries()):
            room -= entry.size
            if room < 0 or index >= ENTRY_LIMIT or entry.microseconds < oldest:
                self.discard(entry)

    def discard(self, entry: Entry) -> None:
        # Read-only folders, and on Windows read-only files, resist removal.
        for each in _everything(entry.folder):
            if os.name == "nt" or stat.S_ISDIR(os.lstat(each).st_mode):
                with suppress(OSError):
                    os.chmod(each, 0o700)
        shutil.rmtree(entry.folder, ignore_errors=True)


def _everything(place: Path) -> Iterator[str]:
    yield str(place)
    if not place.is_symlink():
        for folder, folders, names in os.walk(place):
            yield from (os.path.join(folder, name) for name in (*folders, *names))
