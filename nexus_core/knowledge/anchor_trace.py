"""What became of an anchor's code: where it is now, and which commit rewrote or removed it.

Content decides. Commit ids only narrow the search, so a rebase or a squash changes no verdict.
"""

import os
import posixpath
import re

from nexus_core.knowledge import fingerprints, symbols
from nexus_core.knowledge.anchor_checkout import Checkout, take
from nexus_core.knowledge.fingerprints import Fingerprint
from nexus_core.masking import mask
from nexus_core.store.kinds import Record
from nexus_core.store.kinds.anchors import entry
from nexus_core.text import one_line

CANDIDATE_LIMIT = 300
HISTORY_LIMIT = 60
_RENAME_LIMIT = 20
_DISTINCTIVE = 6
"""Code with fewer pieces than this turns up elsewhere by chance."""


def verdict(state: str, path: str, symbol: str, reason: str = "", commit: str = "") -> Record:
    return {"state": state, "path": path, "symbol": symbol, "reason": reason, "commit": commit}


class Trace:
    def __init__(self, checkout: Checkout, anchor: Record) -> None:
        self._checkout, self._anchor = checkout, anchor
        self._path, self._symbol = anchor["path"], anchor["symbol"]
        self._is_folder = anchor["fingerprint"].startswith("/")
        self._original = Fingerprint(anchor["fingerprint"].removeprefix("/"))

    def verdict(self, last_path: str = "") -> Record:
        """`last_path` is where an earlier check found it, which is the only trail that an uncommitted move leaves."""
        if self._holds(self._path):
            return verdict("fresh", self._path, self._symbol)
        trail = self._renames()
        if last_path and last_path not in trail and self._checkout.pieces(trail[-1], self._symbol) is None:
            trail.append(last_path)
        if path := next((path for path in trail[:0:-1] if self._holds(path)), ""):
            return verdict("fresh", path, self._symbol)
        path = next((path for path in trail[::-1] if os.path.exists(self._checkout.on_disk(path))), trail[-1])
        if self._checkout.pieces(path, self._symbol) is not None:
            return self._explain("rewritten", path, trail)
        if found := self._renamed_symbol(path) or self._search():
            return verdict("fresh", *found)
        return self._explain("removed", path, trail)

    def first_version(self) -> tuple[str, str] | None:
        """For code that did not exist when it was named: its fingerprint and commit when it first did.

        Drafts before the first commit are not held against it, unless it is never going to be committed.
        """
        for commit, _ in self._log([self._path])[::-1][:HISTORY_LIMIT]:
            if taken := take(self._checkout, self._path, self._symbol, commit):
                return taken, commit
        place = self._checkout.place
        if (taken := take(self._checkout, self._path, self._symbol)) and (
            not place.in_git or place.run("check-ignore", "--", self._path)
        ):
            return taken, self._checkout.commit("HEAD")
        return None

    def _holds(self, path: str, revision: str = "") -> bool:
        pieces = self._checkout.pieces(path, self._symbol, revision)
        if pieces is None or self._is_folder:
            return pieces is not None
        shape = self._original.shape
        return self._original.holds(pieces) or (
            bool(shape) and shape == self._checkout.shape(path, self._symbol, revision)
        )

    @property
    def _base(self) -> str:
        return self._checkout.commit(self._anchor["head"])

    def _log(self, files: list[str], *options: str) -> list[tuple[str, str]]:
        """The commits since the anchor was set that touch these files, newest first, with their subjects."""
        since = f"{self._base}..HEAD" if self._base else f"--since={self._anchor['updated_at'][:19]}Z"
        log = ("log", "-z", "--no-show-signature", "--no-follow", "--topo-order", "--format=%H %s", *options, since)
        return [(line.partition(" ")[0], line.partition(" ")[2]) for line in self._checkout.names(*log, "--", *files)]

    def _renames(self) -> list[str]:
        """The names that git says the file has had, oldest first."""
        trail = [self._path]
        while self._checkout.place.in_git and len(trail) < _RENAME_LIMIT:
            removals = [(f"{commit}^", commit) for commit, _ in self._log(trail[-1:], "--diff-filter=D")[:3]]
            names = (self._renamed(trail[-1], *revisions) for revisions in [*removals, ("HEAD",)])
            if not (name := next((name for name in names if name and name not in trail), "")):
                break
            trail.append(name)
        return trail

    def _renamed(self, path: str, *revisions: str) -> str:
        fields = self._checkout.names("diff", "-z", "--name-status", "-M", "--diff-filter=R", *revisions, "--")
        moves = dict(zip(fields[1::3], fields[2::3], strict=False))
        folders = [
            new.removesuffix(old[len(path) :])
            for old, new in moves.items()
            if old.startswith(f"{path}/") and new.endswith(old[len(path) :])
        ]
        # One file that was saved from a deleted folder does not make its new home that folder.
        if folders and self._original.kept(self._checkout.pieces(max(set(folders), key=folders.count))) >= 0.5:
            return max(sorted(set(folders)), key=folders.count)
        return moves.get(path, "")

    def _renamed_symbol(self, path: str) -> tuple[str, str] | None:
        """The same body under a name that the file did not have before."""
        if not self._symbol or self._original.size < _DISTINCTIVE:
            return None
        before = self._checkout.parse(self._path, self._base)[1] if self._base else {}
        fits = [
            (len(pieces), name)
            for name in self._checkout.parse(path)[1]
            if name not in before
            and (pieces := self._checkout.pieces(path, name))
            and self._original.kept(pieces) >= 0.85
        ]
        return (path, min(fits)[1]) if fits else None

    def _search(self) -> tuple[str, str] | None:
        """Look for the code among what is new since. This finds the moves that git does not see as renames."""
        files = self._checkout.changed_since(self._base, "AM" if self._symbol else "A")
        if self._is_folder:
            files = [name[: cut.start()] for name in files for cut in re.finditer("/", name)]
        name, suffix = posixpath.basename(self._path), fingerprints.extension(self._path)
        ranked = sorted(
            set(files) - {self._path},
            key=lambda file: (posixpath.basename(file) != name, fingerprints.extension(file) != suffix, file),
        )
        best, found = 0.0, None
        for file in ranked[:CANDIDATE_LIMIT]:
            same_name = bool(self._symbol) or posixpath.basename(file) == name
            if self._symbol and suffix in symbols.LANGUAGES and not self._checkout.mentions(file, self._symbol):
                continue
            pieces = self._checkout.pieces(file, self._symbol)
            kept = self._original.kept(pieces)
            if self._original.size < _DISTINCTIVE:
                fits = pieces is not None and kept == 1 and len(pieces) == self._original.size and bool(pieces)
            else:
                fits = self._original.holds(pieces) and kept >= (0.8 if not self._base else 0.6 if same_name else 0.7)
            if fits and kept > best:
                best, found = kept, (file, self._symbol)
            if best == 1:
                break
        return found

    def _explain(self, state: str, path: str, trail: list[str]) -> Record:
        what = f"{entry({'path': path, 'symbol': self._symbol})} was {state}"
        if not self._checkout.place.in_git:
            return verdict(state, path, self._symbol, what)
        uncommitted = verdict(state, path, self._symbol, f"{what} (uncommitted)")
        head = self._checkout.commit("HEAD")
        if not head or any(self._holds(name, head) for name in trail):
            return uncommitted
        log = self._log(trail)
        recent = log[:HISTORY_LIMIT]
        intact = next((n for n, (commit, _) in enumerate(recent) if any(self._holds(p, commit) for p in trail)), None)
        if intact is None and self._never_arrived(path, bool(log)):
            where = f"on branch {self._anchor['branch']}" if self._anchor["branch"] else "at another commit"
            return verdict("elsewhere", path, self._symbol, f"recorded {where}, about code that is not checked out")
        # A file that is gone from disk but not from the last commit was not removed by any commit.
        if state == "removed" and self._checkout.pieces(path, self._symbol, head) is not None:
            return uncommitted
        if not (suspects := recent[:intact]):
            return uncommitted
        commit, subject = suspects[-1]
        if state == "removed":
            for commit_before, subject_before in suspects:
                if any(self._checkout.pieces(name, self._symbol, commit_before) is not None for name in trail):
                    break
                commit, subject = commit_before, subject_before
        unsure = " or earlier" if state == "rewritten" and intact is None and len(log) > len(recent) else ""
        reason = f"{what} in commit {commit[:10]}{unsure} ({one_line(mask(subject), 80)})"
        return verdict(state, path, self._symbol, reason, commit)

    def _never_arrived(self, path: str, touched_since: bool) -> bool:
        """Whether this checkout still has what came before the anchored code, rather than what came after it."""
        if not self._base:
            return bool(self._anchor["head"]) and not touched_since
        if self._checkout.place.branch == self._anchor["branch"] and (
            self._anchor["branch"] or self._base == self._checkout.commit("HEAD")
        ):
            return False
        fork = (self._checkout.git("merge-base", self._base, "HEAD") or "").strip()
        if not fork:
            return True
        before, now = self._checkout.pieces(self._path, self._symbol, fork), self._checkout.pieces(path, self._symbol)
        if before is None:
            return now is None
        return not self._holds(self._path, fork) and Fingerprint(fingerprints.take(before)).holds(now)
