"""Blockers: what stops the work, shown in every brief until someone clears it."""

from nexus_core.errors import Conflict
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.kinds import BLOCKER
from nexus_core.work import filters, projects


@operation("nexus_add_blocker", "write", toolset="spine")
def add_blocker(ctx: Context, *, text: str, project: str | None = None) -> Result:
    """Report something that stops the work. It stays in the brief until it is cleared."""
    return ctx.records.insert(BLOCKER, projects.ensure(ctx, project), text=text)


@operation("nexus_list_blockers", "read", toolset="spine")
def list_blockers(
    ctx: Context, *, project: str | None = None, cleared: bool = False, limit: int = 50, offset: int = 0
) -> Result:
    """List open blockers, newest first.

    Args:
        cleared: List those that were cleared instead.
    """
    where, params = filters.matching(ctx, BLOCKER, project, status="cleared" if cleared else "open")
    return ctx.records.page(BLOCKER, where, params, limit=limit, offset=offset)


@operation("nexus_clear_blocker", "write", toolset="spine")
def clear_blocker(ctx: Context, *, id: int) -> Result:
    """Mark a blocker as cleared, so that it leaves the brief."""
    blocker = ctx.records.get(BLOCKER, id)
    if blocker["status"] == "cleared":
        raise Conflict(f"{blocker['ref']} is already cleared.", "List the blockers to see which are open.")
    # Session after session may have reported the same thing.
    same = "r.project_id = :project_id AND r.status = 'open' AND r.text = :text"
    for report in ctx.records.select(BLOCKER, same, blocker):
        ctx.records.update(report, status="cleared")
    ctx.records.event.announce("Cleared", blocker)
    return ctx.records.get(BLOCKER, id)
