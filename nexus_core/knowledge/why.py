"""Asking why code is as it is, and reviewing the records whose code has changed."""

import os
import posixpath

from nexus_core.adapters.git import Place
from nexus_core.errors import Invalid
from nexus_core.knowledge import anchor_checks, anchor_search, anchors
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import LINE_LIMIT, Text, shown
from nexus_core.store.kinds import DECISION, Record
from nexus_core.store.kinds.anchors import entry
from nexus_core.store.records import check_window
from nexus_core.text import count, one_line
from nexus_core.work import projects

_NOTES = {"pending": "does not exist yet", "unchecked": "not checked"}


def _whereabouts(anchor: Record) -> str:
    notes = [f"was {anchor['recorded_as']}"] * (anchor["recorded_as"] != anchor["entry"])
    notes += filter(None, [anchor["reason"] if anchor["state"] == "elsewhere" else _NOTES.get(anchor["state"])])
    return anchor["entry"] + (f" ({'; '.join(notes)})" if notes else "")


def _item(record: Record, path: str = "") -> str:
    lines = [render.line(record | {"stale_reason": ""}, 400)]
    if record.get("rationale", "").strip():
        lines.append(f"why: {one_line(record['rationale'], 400)}")
    if (about := ", ".join(map(_whereabouts, record.get("anchors", ())))) not in ("", path):
        lines.append(f"about: {one_line(about, 400)}")
    if record["stale"]:
        lines.append(f"STALE: {one_line(record['stale_reason'], 400)}")
    return "\n    ".join(lines)


def _why_text(page: Result) -> str:
    path, hidden = one_line(page["path"]), count(page["retired"], "deprecated or superseded record")
    hint = f"\nLeft out: {hidden}. Pass retired (--retired) to see all." * bool(page["retired"])
    if not page["total"]:
        hint += f"\n{page['notice']}" if "notice" in page else ""
        live = "live " * bool(page["retired"])
        return f"Nothing {live}is recorded about {path}.{hint}"
    return f"Recorded about {path}:\n{render.listing(page, lambda record: _item(record, path))}{hint}"


def _mistyped(place: Place | None, path: str) -> str:
    """A slip in a path must not pass for code about which nothing was decided."""
    if not (place and place.is_here) or os.path.lexists(os.path.join(place.worktree, path)):
        return ""
    from difflib import get_close_matches

    tracked = (place.run("ls-files", "-z") or "").split("\0")
    folder, name = posixpath.split(path)
    close = [each for each in tracked if posixpath.basename(each).lower() == name.lower()][:3]
    if not close:
        siblings = {posixpath.basename(each): each for each in tracked if posixpath.dirname(each) == folder}
        close = [siblings[each] for each in get_close_matches(name, siblings, 1, cutoff=0.8)]
    return "There is no such file." + f" Did you mean {' or '.join(map(shown, close))}?" * bool(close)


@operation("nexus_why", "read", toolset="memory", text=_why_text, atomic=False)
def why(
    ctx: Context, *, path: str, retired: bool = False, project: str | None = None, limit: int = 20, offset: int = 0
) -> Result:
    """List decisions and memories about some code. Stale: it was rewritten since.

    Args:
        path: A file, folder or file::symbol.
        retired: Include deprecated ones.
    """
    check_window(limit, offset)
    if (project or "").strip() == projects.ALL:
        raise Invalid('project cannot be "*" for a path.', "Name one project, or leave it out for the current one.")
    found = projects.find(ctx, project)
    place = anchor_checks.place_of(ctx, found["id"]) if found and project and found["root"] else ctx.place
    target = anchors.locate(ctx, place, Text(LINE_LIMIT, required=True).clean("path", path))
    anchors.refuse_pattern(place, target)
    hits = anchor_search.about(ctx, found["id"] if found else 0, place, [target]) if found or not project else []
    owners = anchor_search.owners(ctx, hits)
    items = [record for record in owners if retired or anchors.is_live(record)]
    page = {"path": entry(target), "items": items[offset : offset + limit], "total": len(items)}
    if not owners and (notice := _mistyped(place, target["path"])):
        page["notice"] = notice
    return page | {"retired": len(owners) - len(items)}


@operation(
    "nexus_list_stale_decisions",
    "read",
    toolset="memory",
    text=lambda page: render.listing(page, _item),
    atomic=False,
)
def list_stale_decisions(ctx: Context, *, project: str | None = None, limit: int = 50, offset: int = 0) -> Result:
    """List the live decisions whose code has been rewritten or removed, with the commit that did it."""
    check_window(limit, offset)
    items = [record for record in anchors.stale_records(ctx, project) if record["kind"] == DECISION.name]
    return {"items": items[offset : offset + limit], "total": len(items)}


@operation("nexus_confirm_decision", "write", toolset="memory")
def confirm_decision(ctx: Context, *, id: int) -> Result:
    """Say that a stale decision still holds. It is anchored to its code as that is now."""
    return anchors.confirm(ctx, ctx.records.get(DECISION, id))
