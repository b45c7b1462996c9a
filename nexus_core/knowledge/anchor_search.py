"""From a path to the records about it, including those that knew the code under another name."""

import json
import os
from collections.abc import Sequence

from nexus_core.adapters.git import Place
from nexus_core.knowledge import anchor_checks, anchors
from nexus_core.knowledge.anchor_checks import STALE
from nexus_core.runtime.context import Context
from nexus_core.store.kinds import Record
from nexus_core.store.kinds.anchors import ANCHOR, entry

_MINE = "(r.project_id = :project OR r.root = :root)"


def about(
    ctx: Context, project_id: int, place: Place | None, targets: Sequence[Record], *, unseen_by: str = ""
) -> list[Record]:
    """The anchors on these paths, on folders above them and on anything below them, each with its verdict.

    `unseen_by` is for hooks: it leaves out what that agent has been shown, and bounds the time.
    """
    params: Record = {"project": project_id, "root": place.root if place else None, "agent": unseen_by}
    params["worktree"] = place.worktree if place else ""
    near = {parent for target in targets for parent in _lineage(target["path"])}
    below = [target["path"] for target in targets if not unseen_by]
    named = ctx.db.column(f"SELECT DISTINCT path FROM anchors r WHERE {_MINE}", params)
    found_at = ctx.db.column("SELECT DISTINCT path FROM anchor_checks WHERE worktree = :worktree", params)
    related = {path for path in (*named, *found_at) if path in near or any(_within(path, top) for top in below)}
    # Code that has left its path may have come here.
    gone = [
        path for path in named if place and place.is_here and not os.path.exists(os.path.join(place.worktree, path))
    ]
    if place and not unseen_by and len(below) == 1:
        log = ("--literal-pathspecs", "log", "--follow", "--diff-filter=R", "--name-status", "--format=", "-z")
        gone += (place.run(*log, "--", below[0]) or "").split("\0")[1::3]
    params |= {"related": json.dumps(sorted(related)), "gone": json.dumps(gone)}
    checked = "SELECT anchor_id FROM anchor_checks WHERE worktree = :worktree"
    may_have_moved = "r.path IN (SELECT value FROM json_each(:gone))"
    if unseen_by:
        # A hook does not look again for code that an earlier check gave up on.
        may_have_moved += (
            " AND NOT EXISTS (SELECT 1 FROM anchor_checks WHERE anchor_id = r.id AND worktree = :worktree"
            " AND state != 'fresh')"
        )
    else:
        may_have_moved += " OR r.symbol != ''"
    where = (
        f"{_MINE} AND (r.path IN (SELECT value FROM json_each(:related)) OR ({may_have_moved})"
        f" OR r.id IN ({checked} AND path IN (SELECT value FROM json_each(:related))))"
        " AND NOT EXISTS (SELECT 1 FROM anchors_shown WHERE anchor_id = r.id AND agent = :agent)"
    )
    candidates = ctx.records.select(ANCHOR, where, params, order="r.id")
    # The likeliest go first, in case time runs out.
    names = {os.path.basename(target["path"]) for target in targets}
    candidates.sort(key=lambda each: (each["path"] not in related, os.path.basename(each["path"]) not in names))
    verdicts = anchor_checks.check(ctx, candidates, quick=bool(unseen_by))
    return [
        {"id": anchor["id"], "owner": anchor["owner"], "recorded_as": entry(anchor), "entry": entry(verdict)} | verdict
        for anchor in candidates
        for verdict in [verdicts[anchor["id"]]]
        if any(_covers(verdict, target) or (not unseen_by and _covers(anchor, target)) for target in targets)
    ]


def owners(ctx: Context, found: Sequence[Record]) -> list[Record]:
    """The records that own these anchors, each with `anchors`, `stale` and `stale_reason`.

    Decisions lead, those about a file before those about a whole folder, and then the newest.
    """
    by_owner: dict[str, list[Record]] = {}
    for anchor in found:
        by_owner.setdefault(anchor["owner"], []).append(anchor)
    records = anchors.load(ctx, by_owner)
    for record in records:
        record["anchors"] = by_owner[record["ref"]]
        reasons = [anchor["reason"] for anchor in record["anchors"] if anchor["state"] in STALE]
        record |= {"stale": bool(reasons), "stale_reason": "; ".join(reasons[:3])}
    return sorted(
        records,
        key=lambda record: (
            record["kind"] != "decision",
            -max(len(_lineage(anchor["path"])) for anchor in record["anchors"]),
        ),
    )


def _lineage(path: str) -> set[str]:
    parts = path.split("/")
    return {".", *("/".join(parts[:end]) for end in range(1, len(parts) + 1))}


def _within(path: str, folder: str) -> bool:
    return folder in (".", path) or path.startswith(f"{folder}/")


def _covers(anchor: Record, target: Record) -> bool:
    if not (_within(anchor["path"], target["path"]) or _within(target["path"], anchor["path"])):
        return False
    ours, theirs = (f".{each['symbol']}." for each in (anchor, target))
    return not anchor["symbol"] or not target["symbol"] or ours in theirs or theirs in ours
