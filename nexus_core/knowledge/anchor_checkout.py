"""Reading anchored code from a worktree, as it is on disk or as it was at a commit."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from nexus_core.adapters import paths, syntax
from nexus_core.adapters.git import Place
from nexus_core.knowledge import fingerprints, symbols
from nexus_core.knowledge.fingerprints import READ_LIMIT, Pieces

_WALK_LIMIT = 20_000
_KEPT_IN_MEMORY = 600


class OutOfTime(Exception):
    """Git gives no answer once the caller's time is up, and that silence must not be taken for a finding."""


class Checkout:
    """One worktree and its history, for the length of one call. A revision of "" means the files on disk."""

    def __init__(self, place: Place, deadline: float | None = None) -> None:
        self.place = place
        self._deadline = deadline
        self._printed: dict[tuple[str, ...], str | None] = {}
        self._pieces: dict[tuple[str, str, str], Pieces | None] = {}
        self._parsed: dict[tuple[str, str], tuple[str | None, dict[str, str]]] = {}
        self._walked: list[str] | None = None

    def git(self, *arguments: str) -> str | None:
        if arguments not in self._printed:
            self._printed[arguments] = self._run(*arguments)
        return self._printed[arguments]

    def _run(self, *arguments: str) -> str | None:
        printed = self.place.run("--literal-pathspecs", *arguments, timeout=self._time_left())
        self._time_left()
        return printed

    def _time_left(self) -> float:
        if self._deadline is None:
            return 30.0
        if (left := self._deadline - time.monotonic()) <= 0:
            raise OutOfTime
        return left

    @contextmanager
    def _parsing(self) -> Iterator[float | None]:
        """Seconds for the parser. A text is parsed up to three times: on trial, for its symbols, and for a shape."""
        try:
            yield None if self._deadline is None else min(self._time_left() / 3, syntax.SECONDS)
        except syntax.TooSlow:
            raise OutOfTime from None

    def names(self, *arguments: str) -> list[str]:
        return [name for name in (self.git(*arguments) or "").split("\0") if name]

    def commit(self, name: str) -> str:
        """The full id, or "" if this clone lacks it. Stored ids can come from an import, so they are checked."""
        if not re.fullmatch("HEAD|[0-9a-f]+", name):
            return ""
        return (self.git("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}") or "").strip()

    def pieces(self, path: str, symbol: str = "", revision: str = "") -> Pieces | None:
        """None if it is not there. A folder is known by the names in it."""
        key = path, symbol, revision
        if key not in self._pieces:
            self._time_left()
            if len(self._pieces) > _KEPT_IN_MEMORY:
                self._pieces.clear()
            if symbol:
                text, known = self.parse(path, revision)
                code = None if text is None else symbols.body(symbol, known, text, path)
            else:
                code = self._text(path, revision)
            if code is not None:
                self._pieces[key] = fingerprints.of_code(code, path)
            else:
                self._pieces[key] = None if symbol else fingerprints.of_names(self._listing(path, revision)) or None
        return self._pieces[key]

    def shape(self, path: str, symbol: str, revision: str = "") -> str:
        """A digest of a function that renaming its local variables leaves as it is, or "" if it has none."""
        text = self.parse(path, revision)[0] if symbol else None
        with self._parsing() as seconds:
            code = symbols.without_local_names(symbol, text, path, seconds) if text else ""
        return fingerprints.digest(fingerprints.of_code(code, path)) if code else ""

    def parse(self, path: str, revision: str = "") -> tuple[str | None, dict[str, str]]:
        if (path, revision) not in self._parsed:
            if len(self._parsed) > 16:
                self._parsed.clear()
            text = self._text(path, revision)
            with self._parsing() as seconds:
                self._parsed[path, revision] = text, symbols.definitions(text, path, seconds) if text else {}
        return self._parsed[path, revision]

    def mentions(self, path: str, symbol: str) -> bool:
        """A quick test that spares most files from being parsed."""
        return symbol.rpartition(".")[2] in (self._text(path, "") or "")

    def on_disk(self, path: str) -> str:
        """The absolute path, or "" if it leads out of the worktree. Nothing out there is read."""
        full = paths.canonical(f"./{path}", self.place.worktree)
        return full if full == self.place.worktree or paths.relative(full, self.place.worktree) != full else ""

    def _text(self, path: str, revision: str) -> str | None:
        if revision:
            text = self._run("cat-file", "blob", f"{revision}:{path}")
            return text and text[:READ_LIMIT].removeprefix("\ufeff")
        if not os.path.isfile(full := self.on_disk(path)):
            return None
        try:
            with open(full, encoding="utf-8-sig", errors="replace") as file:
                return file.read(READ_LIMIT)
        except OSError:
            return None

    def _listing(self, path: str, revision: str) -> list[str]:
        if revision:
            return self.names("ls-tree", "-z", "--name-only", f"{revision}:{path}")
        try:
            return [name for name in os.listdir(self.on_disk(path)) if not _is_litter(name)]
        except OSError:
            return []

    def changed_since(self, commit: str, how: str) -> list[str]:
        """Files that git would mark with one of the letters `how`, and untracked ones. Without a commit, all files."""
        if not self.place.in_git:
            self._walked = self._walked or list(islice(self._walk(), _WALK_LIMIT))
            return self._walked
        untracked = self.names("ls-files", "-z", "--others", "--exclude-standard")
        if not commit:
            return untracked + self.names("ls-files", "-z")
        return untracked + self.names("diff", "-z", "--name-only", "--no-renames", f"--diff-filter={how}", commit, "--")

    def _walk(self) -> Iterator[str]:
        for folder, folders, files in os.walk(self.place.worktree):
            folders[:] = sorted(name for name in folders if not name.startswith(".") and not _is_litter(name))
            for name in sorted(files):
                yield os.path.relpath(os.path.join(folder, name), self.place.worktree).replace(os.sep, "/")


def _is_litter(name: str) -> bool:
    """What tools leave behind in a folder whose sources are gone."""
    return name in ("__pycache__", "node_modules", ".DS_Store", ".git")


def take(checkout: Checkout, path: str, symbol: str, revision: str = "") -> str:
    """The fingerprint to store, or "" if there is no such code. That of a folder starts with a slash."""
    pieces = None if os.path.isabs(path) else checkout.pieces(path, symbol, revision)
    if pieces is None:
        return ""
    if revision:
        is_folder = checkout.git("cat-file", "-t", f"{revision}:{path}") == "tree\n"
    else:
        is_folder = os.path.isdir(checkout.on_disk(path))
    return "/" * is_folder + fingerprints.take(pieces, checkout.shape(path, symbol, revision))
