"""Anchors: the code that a decision or a memory is about, and whether that code is still there.

This works for any kind of record with a `files` field, whose entries are a file, a folder or `file::symbol`.
"""

import json
import os
import re
from collections.abc import Iterable, Sequence

from nexus_core.adapters import paths
from nexus_core.adapters.git import Place
from nexus_core.errors import Invalid
from nexus_core.knowledge import anchor_checks
from nexus_core.knowledge.anchor_checks import STALE
from nexus_core.runtime.context import Context
from nexus_core.store.fields import shown
from nexus_core.store.kinds import KINDS, Record, parse_ref
from nexus_core.store.kinds.anchors import ANCHOR, entry
from nexus_core.work import projects


def sync(ctx: Context, record: Record, *, typed: bool = True) -> Record:
    """Make a record's anchors match its `files` and project. Call it in the write that set either.

    Returns the record, with its paths from the project's root. Entries that it already had keep their anchors.
    Whoever has just `typed` the entries can still correct them, so is told of any that lead nowhere.
    """
    existing = of(ctx, [record])
    if not existing and not record["files"]:
        return record
    place, root = _home(ctx, record)
    known = {entry(anchor): anchor for anchor in existing}
    wanted: dict[str, Record] = {}
    for text in record["files"]:
        target = known.get(text) or locate(ctx, place, text)
        if typed and entry(target) not in known:
            refuse_pattern(place, target)
        wanted.setdefault(entry(target), target)
    kept = {name for name in wanted if name in known and known[name]["project_id"] == record["project_id"]}
    record = _with_files(ctx, record, wanted)
    for anchor in existing:
        if entry(anchor) not in kept:
            ctx.records.delete(anchor)
    new = [target for name, target in wanted.items() if name not in kept]
    found = baselines(ctx, place, new)
    problems = [problem for fields in found if (problem := fields.pop("lack"))]
    for fields in found:
        ctx.records.insert(ANCHOR, {"id": record["project_id"]}, owner=record["ref"], root=root, **fields)
    if typed:
        more = [f"and {len(problems) - 3} more"] if problems[3:] else []
        ctx.records.event.notices += ["warning: " + "; ".join(problems[:3] + more)] if problems else []
    return record


def refuse_pattern(place: Place | None, target: Record) -> None:
    """Brackets and braces are left alone, since web frameworks use them in real file names."""
    if re.search(r"[*?]", target["path"]) and not (
        place and place.is_here and os.path.lexists(os.path.join(place.worktree, target["path"]))
    ):
        raise Invalid(
            f"{shown(target['path'])} is a pattern, and patterns are not supported.",
            "Name each file, or a folder, which covers every file below it.",
        )


def _lack(place: Place, target: Record) -> str:
    """Why there was no code to take a fingerprint of."""
    path = shown(target["path"])
    if os.path.isabs(target["path"]):
        return f"{path} is outside the project, so it is not watched"
    if not os.path.exists(os.path.join(place.worktree, target["path"])):
        return f"{path} does not exist yet"
    return f"{path} has no {shown(target['symbol'])} yet" if target["symbol"] else ""


def confirm(ctx: Context, record: Record) -> Record:
    """Accept the code as it is now. Moved entries take their new paths, and removed ones are dropped."""
    record = sync(ctx, record, typed=False)
    anchors = of(ctx, [record])
    verdicts = anchor_checks.check(ctx, anchors)
    files = [entry(verdicts[anchor["id"]]) for anchor in anchors if verdicts[anchor["id"]]["state"] != "removed"]
    record = _with_files(ctx, record, files)
    baselines_by_id = _confirmed(ctx, anchors, verdicts)
    seen = set()
    for anchor in anchors:
        verdict = verdicts[anchor["id"]]
        if verdict["state"] == "removed" or entry(verdict) in seen:
            ctx.records.delete(anchor)
            continue
        seen.add(entry(verdict))
        if verdict["state"] in ("fresh", "rewritten"):
            fields = baselines_by_id[anchor["id"]]
            if any(anchor[name] != value for name, value in fields.items()):
                ctx.records.overwrite(anchor, fields | {"updated_at": ctx.records.now()})
    if ctx.records.event.edits and ctx.records.event.subject is None:
        ctx.records.event.announce("Confirmed", record)
    return record


def _confirmed(ctx: Context, anchors: Sequence[Record], verdicts: dict[int, Record]) -> dict[int, Record]:
    """The new baseline of each anchor whose code is there, by its id."""
    found = {}
    for home in {(anchor["project_id"], anchor["root"]) for anchor in anchors}:
        ids = [each["id"] for each in anchors if (each["project_id"], each["root"]) == home]
        ids = [id for id in ids if verdicts[id]["state"] in ("fresh", "rewritten")]
        taken = baselines(ctx, anchor_checks.place_of(ctx, *home), [verdicts[id] for id in ids])
        for id, fields in zip(ids, taken, strict=True):
            del fields["lack"]
            found[id] = fields
    return found


def staleness(ctx: Context, records: Sequence[Record], *, quick: bool = False) -> dict[str, str]:
    """The reason, by ref, for each of these records that is stale. `quick` bounds the time, for hooks."""
    anchors = of(ctx, [record for record in records if record.get("files")])
    return _reasons(anchors, anchor_checks.check(ctx, anchors, quick=quick))


def last_staleness(ctx: Context, records: Sequence[Record]) -> dict[str, str]:
    """The same as of the last check, at the cost of two queries."""
    anchors = of(ctx, [record for record in records if record.get("files")])
    return _reasons(anchors, anchor_checks.last_known(ctx, anchors))


def stale_records(ctx: Context, project: str | None = None) -> list[Record]:
    """A project's live records whose code has changed, newest first, each with `stale` and `stale_reason`."""
    anchors = ctx.records.select(ANCHOR, *projects.scope(ctx, project))
    reasons = _reasons(anchors, anchor_checks.check(ctx, anchors))
    found = [record for record in load(ctx, reasons) if is_live(record)]
    return [record | {"stale": True, "stale_reason": reasons[record["ref"]]} for record in found]


def of(ctx: Context, records: Sequence[Record]) -> list[Record]:
    if not records:
        return []
    refs = json.dumps([record["ref"] for record in records])
    return ctx.records.select(ANCHOR, "r.owner IN (SELECT value FROM json_each(:refs))", {"refs": refs}, order="r.id")


def load(ctx: Context, refs: Iterable[str]) -> list[Record]:
    """The records with these refs, newest first."""
    ids: dict[str, list[int]] = {}
    for kind, id in map(parse_ref, set(refs)):
        ids.setdefault(kind.name, []).append(id)
    found = [record for name, each in ids.items() for record in ctx.records.load(KINDS[name], each)]
    return sorted(found, key=lambda record: (record["created_at"], record["id"], record["kind"]), reverse=True)


def is_live(record: Record) -> bool:
    return record.get("lifecycle") != "deprecated" and record.get("status", "active") == "active"


def locate(ctx: Context, place: Place | None, text: str) -> Record:
    """The `path` from the root and the `symbol` that an entry names.

    People give paths from where they stand and agents from the root, so whichever exists is taken.
    """
    text = text.strip()
    if place and ctx.visitor:
        found_there = ctx.visitor.ask("locate", text, default=locate(ctx, None, text))
        return {name: str(found_there[name]) for name in ("path", "symbol")}
    bases = [] if place is None else [ctx.cwd, place.worktree] if place is ctx.place else [place.worktree]
    symbol = ""
    if not any(os.path.lexists(os.path.join(base, text)) for base in bases):
        text = re.sub(r"(?<=.)(?::\d+(?:[:-]\d+)?|#L\d+(?:-L?\d+)?)$", "", text)
        if found := re.fullmatch(r"(.+?)(?:::|#)([^/\\]+?)(?:\(\))?", text):
            text, symbol = found[1], re.sub(r"::|#", ".", found[2].strip())
        text = text.replace("\\", "/") if not text.startswith("\\\\") else text
    if place is None:
        return {"path": text.removeprefix("./").rstrip("/") or ".", "symbol": symbol}
    try:
        options = [paths.canonical(text, base) for base in bases]
    except ValueError:
        raise Invalid(f"{shown(text)} is not a path.", "Give a file, a folder or file::symbol.") from None
    full = next(
        (option for depth in (str, os.path.dirname) for option in options if os.path.exists(depth(option))), options[0]
    )
    # An agent in one worktree may name a file in another.
    holder = Place(full)
    worktree = holder.worktree if holder.in_git and holder.root == place.root else place.worktree
    return {"path": "." if full == worktree else paths.relative(full, worktree), "symbol": symbol}


def entries(ctx: Context, record: Record, files: Iterable[str]) -> list[str]:
    """Paths as `sync` would keep them for this record."""
    place, _ = _home(ctx, record)
    return [entry(locate(ctx, place, text)) for text in files]


def _home(ctx: Context, record: Record) -> tuple[Place | None, str]:
    """Where a record's paths lead. Under a project that is only a name, they lead to where the caller is."""
    if ctx.records.get(KINDS["project"], record["project_id"])["root"]:
        return anchor_checks.place_of(ctx, record["project_id"]), ""
    return ctx.place, ctx.place.root


def baselines(ctx: Context, place: Place | None, targets: Sequence[Record]) -> list[Record]:
    """The fields of an anchor on each target as it is now, and under `lack`, why it has no fingerprint."""
    found = [{"path": target["path"], "symbol": target["symbol"]} for target in targets]
    unseen = [target | {"lack": ""} for target in found]
    if place is None or not found:
        return unseen
    if ctx.visitor:
        answers = zip(unseen, ctx.visitor.ask("baselines", found, default=unseen), strict=True)
        names = ("head", "branch", "fingerprint", "lack")
        return [target | {name: answer[name] for name in names if name in answer} for target, answer in answers]
    from nexus_core.knowledge.anchor_checkout import Checkout, take

    checkout, moment = Checkout(place), {"head": place.head(), "branch": place.branch}
    taken = [target | moment | {"fingerprint": take(checkout, target["path"], target["symbol"])} for target in found]
    return [fields | {"lack": "" if fields["fingerprint"] else _lack(place, fields)} for fields in taken]


def _with_files(ctx: Context, record: Record, entries: Iterable[str]) -> Record:
    files = KINDS[record["kind"]].fields["files"].clean("files", list(entries))
    return record if files == record["files"] else record | ctx.records.overwrite(record, {"files": files})


def _reasons(anchors: Sequence[Record], verdicts: dict[int, Record]) -> dict[str, str]:
    reasons: dict[str, list[str]] = {}
    for anchor in anchors:
        if (verdict := verdicts[anchor["id"]])["state"] in STALE:
            reasons.setdefault(anchor["owner"], []).append(verdict["reason"])
    return {
        ref: "; ".join(found[:3]) + (f"; and {len(found) - 3} more" if found[3:] else "")
        for ref, found in reasons.items()
    }
