"""Handover cards: one for each worktree of a project, with every earlier version kept."""

from nexus_core import clock
from nexus_core.errors import Conflict
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store import events
from nexus_core.store.kinds import HANDOVER, Record
from nexus_core.store.records import check_window
from nexus_core.text import one_line, who
from nexus_core.work import projects

_NEWEST_FIRST = "r.updated_at DESC, r.id DESC"


def current(ctx: Context, project: str | None) -> Record | None:
    """The card for the caller's worktree, or else the project's newest with `inherited` set."""
    found = projects.find(ctx, project)
    if found is None:
        return None
    place = projects.place_in(ctx, found, project)
    params = {"project": found["id"], "worktree": place.worktree if place else None}
    card = ctx.records.first(
        HANDOVER, "r.project_id = :project", params, order=f"r.worktree = :worktree DESC, {_NEWEST_FIRST}"
    )
    return card and card | {"inherited": bool(place and card["worktree"] not in ("", place.worktree))}


def origin(card: Record) -> str:
    """Who wrote a card and when, and where if that was another worktree."""
    text = f"{card['ref']} by {who(card['updated_by'])}, {clock.local(card['updated_at'])}"
    if card.get("inherited"):
        branch = f" on {one_line(card['branch'], 80)}" if card["branch"] else ""
        text += f", from another worktree: {one_line(card['worktree'])}{branch}"
    return text


def _card_text(card: Result) -> str:
    if not card["content"]:
        return f"{card['project']} has no handover yet. Write one with `nexus handover` or nexus_update_handover."
    return f"{origin(card)} · project {card['project']}\n\n{card['content']}"


@operation("nexus_read_handover", "read", toolset="spine", text=_card_text)
def read_handover(ctx: Context, *, project: str | None = None) -> Result:
    """Read this worktree's handover card in full or, if it has none, the project's newest."""
    return current(ctx, project) or {"project": projects.name_of(ctx, project), "content": "", "version": 0}


@operation("nexus_update_handover", "write", toolset="spine")
def update_handover(
    ctx: Context,
    *,
    content: str,
    project: str | None = None,
    updated_by: str = "",
    id: int | None = None,
    base_version: int | None = None,
) -> Result:
    """Before you stop, tell the next agent the state and next steps. Replaces this worktree's card.

    Args:
        content: Markdown, up to about 500 words.
        id: Replace this card instead.
        base_version: Fail unless it is at this version.
    """
    fields: Record = {"content": content, "updated_by": updated_by.strip() or ctx.actor}
    if id is None:
        found = projects.ensure(ctx, project)
        place = projects.place_in(ctx, found, project)
        # A caller from outside the project writes the card of its main worktree.
        fields["worktree"] = place.worktree if place else found["root"]
        fields |= {"branch": place.branch if place else "", "head": place.head() if place else ""}
        params = {"project": found["id"], "worktree": fields["worktree"]}
        card = ctx.records.first(HANDOVER, "r.project_id = :project AND r.worktree = :worktree", params)
    else:
        card = ctx.records.get(HANDOVER, id)
    if card and base_version not in (None, card["version"]):
        raise Conflict(
            f"base_version is {base_version}, but {who(card['updated_by'])} has saved version {card['version']}.",
            "Read that version, merge your text into it, and save again.",
        )
    if card is None:
        card = ctx.records.insert(HANDOVER, found, **fields)
    else:
        card = ctx.records.update(card, version=card["version"] + 1, **fields)
    ctx.records.event.announce("Saved", card)
    return card


@operation("nexus_list_handovers", "read", toolset="spine")
def list_handovers(ctx: Context, *, project: str | None = None, limit: int = 50, offset: int = 0) -> Result:
    """List the handover cards of a project's worktrees, newest first."""
    return ctx.records.page(HANDOVER, *projects.scope(ctx, project), order=_NEWEST_FIRST, limit=limit, offset=offset)


def _versions_text(page: Result) -> str:
    return render.listing(page, lambda card: f"--- version {card['version']}: {origin(card)}\n{card['content']}")


@operation("nexus_handover_history", "read", toolset="spine", text=_versions_text)
def handover_history(
    ctx: Context, *, id: int | None = None, project: str | None = None, limit: int = 10, offset: int = 0
) -> Result:
    """Read the versions of a handover card, newest first.

    Args:
        id: Default: the card that this worktree is briefed with.
    """
    check_window(limit, offset)
    card = current(ctx, project) if id is None else ctx.records.get(HANDOVER, id)
    if card is None:
        return {"items": [], "total": 0}
    params = {"ref": card["ref"]}
    replaced = "d.ref = :ref AND d.after IS NOT NULL AND json_extract(d.before, '$.version') IS NOT NULL"
    versions = [card]
    for edit in events.edits(ctx.db, replaced, params, limit=offset + limit):
        versions.append(versions[-1] | edit["before"])
    total = 1 + ctx.db.value(f"SELECT count(*) FROM edits d WHERE {replaced}", params)
    return {"items": versions[offset : offset + limit], "total": total}
