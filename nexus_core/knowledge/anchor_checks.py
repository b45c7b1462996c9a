"""Verdicts on anchors, cached by what the file system says about their files. An unchanged file is never read twice.

A verdict's `state` is `fresh`, `rewritten`, `removed`, `pending` (the code does not exist yet), `elsewhere` (it is on
another branch) or `unchecked` (it is not on this machine, or not in the project). Only two of those are stale.
"""

import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING
from zlib import crc32

from nexus_core.adapters.git import Place
from nexus_core.errors import Busy, StoreError
from nexus_core.runtime.context import Context
from nexus_core.store.kinds import PROJECT, Record
from nexus_core.store.kinds.anchors import ANCHOR
from nexus_core.work import projects

if TYPE_CHECKING:
    from nexus_core.knowledge.anchor_checkout import Checkout

STALE = ("rewritten", "removed")
QUICK_SECONDS = 0.15
"""How long a quick check goes on starting work on changed files."""
_GRACE_SECONDS = 0.85
"""How much longer it gives the one that it has started."""
_GAVE_UP = "gave-up"
_VERDICT = ("state", "path", "symbol", "reason", "commit")
_RECORDED = ("path", "symbol", "fingerprint", "head", "branch")
_SETTLED_SECONDS = 2
"""A file this new can change again within one tick of the file system's clock, so its times prove nothing yet."""


def place_of(ctx: Context, project_id: int, root: str = "") -> Place | None:
    """The caller's worktree if it belongs to the project; otherwise the project's own folder, if that is here."""
    project = ctx.records.get(PROJECT, project_id)
    if (root and root == ctx.place.root) or (not root and projects.place_in(ctx, project)):
        return ctx.place
    folder = root or project["root"]
    return Place(folder, deadline=ctx.deadline) if not ctx.visitor and os.path.isdir(folder) else None


def check(ctx: Context, anchors: Sequence[Record], *, quick: bool = False) -> dict[int, Record]:
    """Each anchor's verdict, by its id. With `quick`, whatever is not reached in time keeps its last verdict."""
    deadline = time.monotonic() + QUICK_SECONDS if quick else None
    verdicts: dict[int, Record] = {}
    for (project_id, root), group in _by_home(anchors).items():
        place = place_of(ctx, project_id, root)
        if place and ctx.visitor:
            recorded = [{name: anchor[name] for name in _RECORDED} for anchor in group]
            unchecked = [_as_recorded(anchor, "unchecked") for anchor in group]
            times = [anchor["updated_at"] for anchor in group]
            answers = ctx.visitor.ask("verdicts", recorded, quick, since=times, default=unchecked)
            verdicts |= {anchor["id"]: answer for anchor, answer in zip(group, answers, strict=True)}
        elif place:
            verdicts |= _Checker(ctx, place, deadline).run(group)
        else:
            verdicts |= {anchor["id"]: _as_recorded(anchor, "unchecked") for anchor in group}
    return verdicts


def last_known(ctx: Context, anchors: Sequence[Record]) -> dict[int, Record]:
    """What `check` last found in the same worktree, without looking again. A hub keeps nothing for its visitors."""
    verdicts: dict[int, Record] = {}
    for home, group in _by_home(anchors).items():
        place = None if ctx.visitor else place_of(ctx, *home)
        if place:
            verdicts |= _Checker(ctx, place, deadline=0).run(group)
        else:
            verdicts |= {anchor["id"]: _as_recorded(anchor, "unchecked") for anchor in group}
    return verdicts


def _by_home(anchors: Sequence[Record]) -> dict[tuple[int, str], list[Record]]:
    groups: dict[tuple[int, str], list[Record]] = {}
    for anchor in anchors:
        groups.setdefault((anchor["project_id"], anchor["root"]), []).append(anchor)
    return groups


def for_hub(ctx: Context, recorded: Sequence[Record], times: Sequence[str], *, quick: bool) -> list[Record]:
    """Verdicts on a hub's anchors in this checkout. Nothing is saved, since they are not this store's.

    `times` says when each was set, which stands in for a commit that has not reached this clone.
    """
    reader = ctx.derive()
    reader.readonly = True
    anchors = [
        {name: str(each[name]) for name in _RECORDED} | {"id": -n, "updated_at": str(when)}
        for n, (each, when) in enumerate(zip(recorded, times, strict=True), start=1)
    ]
    verdicts = _Checker(reader, ctx.place, time.monotonic() + QUICK_SECONDS if quick else None).run(anchors)
    return [verdicts[-n] for n in range(1, len(anchors) + 1)]


def _as_recorded(anchor: Record, state: str) -> Record:
    return {"state": state, "path": anchor["path"], "symbol": anchor["symbol"], "reason": "", "commit": ""}


class _Checker:
    def __init__(self, ctx: Context, place: Place, deadline: float | None) -> None:
        self._ctx, self._place, self._deadline = ctx, place, deadline
        self._checkout: Checkout | None = None
        self._stats: dict[str, str] = {}
        self._rows: list[Record] = []
        self._adopted: list[tuple[Record, Record]] = []

    @property
    def checkout(self) -> "Checkout":
        """Loaded only when something has changed, which keeps hooks quick."""
        if self._checkout is None:
            from nexus_core.knowledge.anchor_checkout import Checkout

            limits = [self._ctx.deadline, self._deadline and self._deadline + _GRACE_SECONDS]
            self._checkout = Checkout(self._place, min(filter(None, limits), default=None))
        return self._checkout

    def run(self, anchors: list[Record]) -> dict[int, Record]:
        rows = self._ctx.db.rows(
            "SELECT c.* FROM json_each(:ids) j CROSS JOIN anchor_checks c ON c.anchor_id = j.value"
            " AND c.worktree = :worktree",
            {"ids": json.dumps([anchor["id"] for anchor in anchors]), "worktree": self._place.worktree},
        )
        known = {row["anchor_id"]: dict(row) for row in rows}
        # The caller's order stands, except that anchors in one file follow each other, so that it is parsed once.
        by_path: dict[str, list[Record]] = {}
        for anchor in anchors:
            by_path.setdefault(anchor["path"], []).append(anchor)
        verdicts = {
            each["id"]: self._verdict(each, known.get(each["id"])) for group in by_path.values() for each in group
        }
        self._save()
        return verdicts

    def _verdict(self, anchor: Record, last: Record | None) -> Record:
        if os.path.isabs(anchor["path"]) or anchor["path"][1:3] == ":/":
            return _as_recorded(anchor, "unchecked")
        late = self._deadline is not None and time.monotonic() > self._deadline
        last = last if last and last["files_seen"].startswith(_key(anchor)) else None
        verdict = {name: last[name] for name in _VERDICT} if last else _as_recorded(anchor, "unchecked")
        if late or (last and self._still_true(anchor, last)):
            return verdict
        from nexus_core.knowledge.anchor_checkout import OutOfTime

        try:
            verdict = self._trace(anchor, last["path"] if last else "")
            git_seen = self._git_seen(verdict)
        except OutOfTime:
            # Noting this keeps every later hook from spending its time on the same search.
            git_seen = _GAVE_UP
        row = verdict | {
            "anchor_id": anchor["id"],
            "worktree": self._place.worktree,
            "files_seen": self._files_seen(anchor, verdict),
            "git_seen": git_seen,
        }
        if row != last:
            self._rows.append(row)
        return verdict

    def _trace(self, anchor: Record, last_path: str) -> Record:
        from nexus_core.knowledge.anchor_trace import Trace

        if not anchor["fingerprint"]:
            if (first := Trace(self.checkout, anchor).first_version()) is None:
                exists = self.checkout.pieces(anchor["path"], anchor["symbol"]) is not None
                return _as_recorded(anchor, "fresh" if exists else "pending")
            fields = {"fingerprint": first[0], "head": first[1], "branch": self._place.branch}
            self._adopted.append((dict(anchor), fields))
            anchor |= fields
        return Trace(self.checkout, anchor).verdict(last_path)

    def _still_true(self, anchor: Record, last: Record) -> bool:
        if "?" in last["files_seen"] or last["files_seen"] != self._files_seen(anchor, last):
            return False
        if self._deadline is not None:
            return last["git_seen"].partition(" ")[0] in (_GAVE_UP, self._git_seen(last))
        return last["git_seen"] == self._git_seen(last) and not last["git_seen"].endswith("?")

    def _files_seen(self, anchor: Record, verdict: Record) -> str:
        return f"{_key(anchor)} {self._stat(anchor['path'])} {self._stat(verdict['path'])}"

    def _git_seen(self, verdict: Record) -> str:
        """Any verdict but `fresh` also depends on history. Removed code may also turn up in a file that is new."""
        if verdict["state"] == "fresh":
            return ""
        if verdict["state"] == "removed" and self._deadline is None:
            return f"{self._head} {self._changes}"
        return self._head

    @cached_property
    def _head(self) -> str:
        return f"{self._place.head()}@{self._place.branch}"

    @cached_property
    def _changes(self) -> str:
        """A digest of the files that differ from the last commit. It has a `?` if any is too new to trust."""
        from nexus_core.knowledge.anchor_checkout import OutOfTime

        try:
            changed = self.checkout.changed_since(self.checkout.commit("HEAD"), "AM")
        except OutOfTime:
            return "?"
        stats = [self._stat(name) for name in changed]
        return "?" if "?" in stats else str(crc32(str([changed, stats]).encode()))

    def _stat(self, path: str) -> str:
        if path not in self._stats:
            try:
                found = os.stat(os.path.join(self._place.worktree, path))
                settled = time.time() - found.st_mtime > _SETTLED_SECONDS
                self._stats[path] = f"{found.st_mtime_ns}-{found.st_ctime_ns}-{found.st_size}" if settled else "?"
            except (OSError, ValueError):
                self._stats[path] = "-"
        return self._stats[path]

    def _save(self) -> None:
        """Reading first makes SQLite give up at once if another process is writing. A cache is not worth a wait."""
        if self._ctx.readonly or not (self._rows or self._adopted):
            return
        db, records = self._ctx.db, self._ctx.records
        with suppress(Busy, StoreError), db.transaction(write=False):
            db.value("SELECT 1 FROM anchors LIMIT 1")
            for anchor, fields in self._adopted:
                if (current := records.load(ANCHOR, [anchor["id"]])) and not current[0]["fingerprint"]:
                    records.update(current[0], **fields)
            for row in self._rows:
                db.rows(
                    "REPLACE INTO anchor_checks SELECT id, :worktree, :state, :path, :symbol, :reason, :commit,"
                    " :files_seen, :git_seen FROM anchors WHERE id = :anchor_id",
                    row,
                )


def _key(anchor: Record) -> str:
    """Differs once the anchor has been set afresh."""
    return f"{crc32(' '.join(anchor[name] for name in ('path', 'symbol', 'fingerprint', 'head')).encode()):08x}"
