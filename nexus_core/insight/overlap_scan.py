"""Trying out the merge of every two worktrees of a repository, with their uncommitted work."""

import json
import os
import sys
import time
from contextlib import suppress
from datetime import timedelta
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from nexus_core.adapters import paths
from nexus_core.adapters.git import Place
from nexus_core.adapters.repository import GitFailed
from nexus_core.adapters.trial_merge import Trial
from nexus_core.errors import Busy, Cancelled, Invalid, NexusError, Unavailable
from nexus_core.insight import overlaps
from nexus_core.masking import mask
from nexus_core.runtime import failures, policy, progress
from nexus_core.runtime.bounds import is_run_worktree
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.kinds import Record
from nexus_core.text import count, one_line
from nexus_core.work import projects

MOST_WORKTREES = 24
_DORMANT = timedelta(days=14)
_SHARE_OF_TIME = 10
"""A scan is followed by a pause at least so many times as long."""
_ATTEMPTS = """SELECT a.worktree, a.number, r.id, r.task_id, r.title, r.status = 'review' AS is_over
    FROM runs r JOIN attempts a ON a.run_id = r.id WHERE r.root = :root
    AND (r.status IN ('queued', 'running') OR (r.status = 'review' AND a.branch = r.winner))"""


class _Side(NamedTuple):
    folder: str
    label: str
    task: int | None = None
    """Attempts at one task are rivals, and only one of them will be merged."""


def _sides(ctx: Context, place: Place) -> list[_Side]:
    """The main worktree, attempts at work, the user's other worktrees, and then the winners that await review."""
    attempts = {row["worktree"]: row for row in ctx.db.rows(_ATTEMPTS, {"root": place.root})}
    listed = (place.run("worktree", "list", "--porcelain", "-z", timeout=30) or "").split("\0")
    ranked = []
    for folder in (paths.canonical(line.removeprefix("worktree ")) for line in listed if line.startswith("worktree ")):
        there = Place(folder)
        if not there.in_git or there.worktree != folder:
            continue
        if row := attempts.get(folder):
            label = f"run:{row['id']} #{row['number']} (task:{row['task_id']} {one_line(row['title'], 60)})"
            ranked.append((3 if row["is_over"] else 1, -row["id"], _Side(folder, label, row["task_id"])))
        elif not is_run_worktree(Path(folder), ctx.home):
            label = one_line(mask(f"{there.branch or 'a detached HEAD'} in {os.path.basename(folder)}"), 120)
            if folder in (place.root, place.worktree):
                ranked.append((0, 0, _Side(folder, label)))
            elif (used := _last_used(there)) > (ctx.clock() - _DORMANT).timestamp():
                ranked.append((2, -used, _Side(folder, label)))
    if len(ranked) > MOST_WORKTREES:
        ctx.warnings.append(f"Only {MOST_WORKTREES} of {len(ranked)} worktrees were compared.")
    return [side for *_, side in sorted(ranked, key=lambda entry: entry[:2])[:MOST_WORKTREES]]


def _last_used(place: Place) -> float:
    """When it was last committed to, or one of its uncommitted files was saved."""
    _, dirty = place.status() or ("", [])
    saved = [Path(place.worktree, name) for name in dirty[:200]]
    committed = (place.run("log", "-1", "--no-show-signature", "--format=%ct") or "0").strip()
    return max([float(committed or 0), *(path.stat().st_mtime for path in saved if path.exists())])


def scan(ctx: Context, place: Place) -> tuple[int, list[Record]]:
    """How many worktrees were compared, and the pairs that conflict."""
    began, sides, found = time.monotonic(), _sides(ctx, place), []
    with Trial(place.worktree, policy.git_environment(ctx), ctx.check) as trial:
        commits = {}
        for side in progress.track("Reading worktrees", sides if len(sides) > 1 else []):
            try:
                commits[side] = trial.snapshot(side.folder)
            except (GitFailed, OSError):
                # It has no commit yet, or is being made or removed just now.
                ctx.warnings.append(f"{side.label} could not be read.")
        pairs = [(one, two) for one, two in combinations(commits, 2) if one.task is None or one.task != two.task]
        clashes = dict(zip(pairs, trial.conflicts([(commits[a], commits[b]) for a, b in pairs]), strict=True))
        if main := next((side for side in commits if side.folder == place.root), None):
            _drop_inherited(trial, commits, clashes, main)
        for pair, files in clashes.items():
            if files:
                first, second = sorted(pair, key=lambda side: side.folder)
                found.append(_overlap(first, second, [mask(name) for name in files[:200]]))
    if not ctx.readonly:
        _save(ctx.derive(actor="nexus", cwd=place.worktree), found)
        overlaps.put_off(ctx, place, max(overlaps.pause(ctx), (time.monotonic() - began) * _SHARE_OF_TIME))
    return len(sides), found


def _drop_inherited(
    trial: Trial, commits: dict[_Side, str], clashes: dict[tuple[_Side, _Side], list[str]], main: _Side
) -> None:
    """A branch that conflicts with the main worktree conflicts with all that start there, through no act of theirs."""
    with_main = {two if one == main else one: set(files) for (one, two), files in clashes.items() if main in (one, two)}
    changed = cache(lambda side: trial.changed(commits[main], commits[side]))
    for pair in [pair for pair in clashes if main not in pair]:
        for side, other in (pair, pair[::-1]):
            if shared := with_main[other].intersection(clashes[pair]):
                with suppress(GitFailed):
                    inherited = shared - with_main[side] - changed(side)
                    clashes[pair] = [name for name in clashes[pair] if name not in inherited]


def _overlap(side: _Side, other: _Side, files: list[str]) -> Record:
    labels = {"label": side.label, "other_label": other.label}
    return {"worktree": side.folder, "other": other.folder, **labels, "files": files}


def _save(ctx: Context, found: list[Record]) -> None:
    """A pair is news when it has a file that it did not have before. News goes in the log, and is told again."""
    root, now = ctx.place.root, ctx.records.now()
    if not found and not ctx.db.value("SELECT 1 FROM overlaps WHERE root = :root", {"root": root}):
        return
    with ctx.records.change("nexus_find_overlaps", undoable=False) as event:
        rows = ctx.db.rows("DELETE FROM overlaps WHERE root = :root RETURNING *", {"root": root})
        before, news = {(row["worktree"], row["other"]): row for row in rows}, []
        for overlap in found:
            one, two = _Side(overlap["worktree"], overlap["label"]), _Side(overlap["other"], overlap["other_label"])
            for side, other in ((one, two), (two, one)):
                old = before.get((side.folder, other.folder))
                is_known = old and set(overlap["files"]) <= set(json.loads(old["files"]))
                past = {"found_at": old["found_at"], "told": old["told"]} if old and is_known else {"found_at": now}
                facts = {"files": json.dumps(overlap["files"]), "root": root, "seen_at": now}
                ctx.db.insert("overlaps", _overlap(side, other, []) | facts | past)
            news += [] if is_known else [overlaps.describe(overlap)]
        if news:
            project = projects.ensure(ctx)
            subject = project | {"project": project["name"], "project_id": project["id"]}
            event.describe(one_line("; ".join(news), 600), subject, type="overlap")
            event.keep_if_empty = True


def refresh(ctx: Context, place: Place, *, now: bool = False) -> None:
    """Scan if it is due, beside other work, which a failure here must not stop."""
    try:
        if overlaps.take_turn(ctx, place, now=now):
            # With warnings of its own, which are not about the caller's work.
            scan(ctx.derive(), place)
    except Cancelled:
        raise
    except Busy:
        return
    except (NexusError, OSError) as error:
        failures.record("overlap scan", error)


def _text(result: Result) -> str:
    lines = map(overlaps.describe, result["items"])
    return "\n".join(lines) or f"No conflicts among {count(result['worktrees'], 'worktree')}."


@operation("nexus_find_overlaps", "read", "files", toolset="automation", text=_text, atomic=False, long=True)
def find_overlaps(ctx: Context) -> Result:
    """Find the worktrees of this repository whose work, committed or not, would conflict in a merge."""
    if not ctx.place.in_git:
        raise Invalid("This folder is not in a git repository.", "Ask from one of its worktrees.")
    compared, found = scan(ctx, ctx.place)
    if not compared:
        raise Unavailable("Git did not list the worktrees.", "This needs git 2.38 or later.")
    return {"items": found, "total": len(found), "worktrees": compared}


if __name__ == "__main__":
    with Context(cwd=sys.argv[1]) as context:
        refresh(context, context.place, now=True)
