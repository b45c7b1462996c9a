"""Worktrees that are heading for a merge conflict: what the last scan found, and telling each agent once.

Hooks load this, so it runs no git. `overlap_scan.py` does that, in a process of its own.
"""

import json
import os
import time
import zlib
from datetime import timedelta

from nexus_core import clock
from nexus_core.adapters import paths
from nexus_core.adapters.git import Place
from nexus_core.errors import Busy, NexusError
from nexus_core.runtime.context import Context
from nexus_core.store.kinds import Record
from nexus_core.text import one_line, who

_FRESH = timedelta(minutes=15)
_TOLD_AT_ONCE = 3
_ADVICE = "Leave the other worktree alone. Keep clear of those lines if you can, and say so in your final account."


def pause(ctx: Context) -> float:
    """The least seconds between the scans that nobody asked for. With 0 there are none."""
    return ctx.settings.number("overlap_seconds", 10, 0, 86_400)


def is_watched(ctx: Context, place: Place) -> bool:
    return not (ctx.visitor or ctx.readonly) and place.has_linked_worktrees and bool(pause(ctx))


def _stamp(ctx: Context, place: Place) -> str:
    return os.path.join(ctx.home, "locks", f"overlaps-{zlib.crc32(os.fsencode(place.root)):08x}")


def put_off(ctx: Context, place: Place, seconds: float) -> None:
    """A file's time says when the repository's next scan is due, to every process."""
    os.makedirs(ctx.home, mode=0o700, exist_ok=True)
    os.makedirs(os.path.dirname(path := _stamp(ctx, place)), exist_ok=True)
    with open(path, "ab"):
        os.utime(path, (time.time() + seconds,) * 2)


def take_turn(ctx: Context, place: Place, *, now: bool = False) -> bool:
    """Whether the caller is to scan. The others then leave it for a while."""
    if not is_watched(ctx, place):
        return False
    path = _stamp(ctx, place)
    if not now and os.path.exists(path) and 0 < os.path.getmtime(path) - time.time() <= 86_400:
        return False
    put_off(ctx, place, pause(ctx))
    return True


def nudge(ctx: Context, *, now: bool = False) -> None:
    """Start a scan if one is due, and do not wait for it. An attempt's worker scans for it."""
    is_attempt = os.path.dirname(ctx.place.worktree) == paths.canonical("worktrees", ctx.home)
    if not is_attempt and take_turn(ctx, ctx.place, now=now):
        import subprocess
        import threading

        from nexus_core.adapters import installation

        scanner = subprocess.Popen(
            [*installation.module_command("nexus_core.insight.overlap_scan"), ctx.place.worktree],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=ctx.home,
            env=os.environ | {"NEXUS_HOME": ctx.home},
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        threading.Thread(target=scanner.wait, daemon=True).start()


def _stored(ctx: Context, where: str, params: Record) -> list[Record]:
    rows = ctx.db.rows(f"SELECT * FROM overlaps WHERE {where} ORDER BY found_at DESC, worktree, other", params)
    return [
        dict(row) | {"files": json.loads(row["files"]), "told": json.loads(row["told"])}
        for row in rows
        if os.path.isdir(row["worktree"]) and os.path.isdir(row["other"])
    ]


def of_worktree(ctx: Context, worktree: str) -> list[Record]:
    return _stored(ctx, "worktree = :worktree", {"worktree": worktree})


def of_repository(ctx: Context, root: str) -> list[Record]:
    """Each pair once."""
    return _stored(ctx, "root = :root AND worktree < other", {"root": root})


def files(overlap: Record) -> str:
    more = len(overlap["files"]) - 6
    return one_line(", ".join(overlap["files"][:6]), 400) + f" and {more} more" * (more > 0)


def describe(overlap: Record) -> str:
    return f"{overlap['label']} and {overlap['other_label']} would conflict in {files(overlap)}"


def advise(ctx: Context, agent: str) -> str:
    """What to tell the agent in this worktree, or "". It counts as told, so ask only where the text will arrive."""
    if not is_watched(ctx, ctx.place) or not _untold(ctx, agent):
        return ""
    try:
        with ctx.db.transaction():
            # Parallel tool calls ask at once, so the answer is checked again under the lock.
            news = _untold(ctx, agent)
            for overlap in news:
                told = {"told": json.dumps([*overlap["told"][-50:], agent])}
                keys = {name: overlap[name] for name in ("worktree", "other")}
                ctx.db.rows(
                    "UPDATE overlaps SET told = :told WHERE worktree = :worktree AND other = :other", told | keys
                )
    except Busy:
        return ""
    clashes = "; ".join(
        f"with {overlap['other_label']}, in {files(overlap)}{_worker(ctx, overlap)}" for overlap in news
    )
    return f"Nexus: this worktree is heading for a merge conflict {clashes}. {_ADVICE}" if news else ""


def _worker(ctx: Context, overlap: Record) -> str:
    """Who holds a task in the other worktree, so that the agent can look up what they are doing, or leave a note."""
    held = ctx.db.rows(
        "SELECT t.id, t.claimed_by FROM tasks t CROSS JOIN sessions s ON s.agent = t.claimed_by AND s.agent != ''"
        " WHERE t.claimed_by > '' AND t.lease_until > :now AND s.worktree = :other LIMIT 1",
        {"now": ctx.records.now(), "other": overlap["other"]},
    )
    return "".join(f" ({who(task['claimed_by'])} works there, on task:{task['id']})" for task in held)


def beside_result(ctx: Context, agent: str) -> str:
    """For agents that no hook reaches. The tool has done its work, so nothing here may fail it."""
    try:
        if not is_watched(ctx, ctx.place):
            return ""
        nudge(ctx)
        return advise(ctx, agent)
    except (NexusError, OSError):
        return ""


def _untold(ctx: Context, agent: str) -> list[Record]:
    since = clock.stamp(ctx.clock() - _FRESH)
    found = of_worktree(ctx, ctx.place.worktree)
    return [each for each in found if each["seen_at"] >= since and agent not in each["told"]][:_TOLD_AT_ONCE]
