"""The thought stack: what to come back to after an interruption."""

from typing import Literal

from nexus_core.errors import Conflict, NotFound
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.kinds import THOUGHT, Record
from nexus_core.work import filters, projects


@operation("nexus_push_thought", "write", toolset="spine")
def push_thought(
    ctx: Context, *, text: str, context: str = "", related_task_id: int | None = None, project: str | None = None
) -> Result:
    """Save your next step before you switch away. The next brief offers it.

    Args:
        related_task_id: Completing it resolves this.
    """
    fields = {"text": text, "context": context, "related_task_id": related_task_id}
    thought = ctx.records.insert(THOUGHT, projects.ensure(ctx, project), **fields)
    ctx.records.event.announce("Pushed", thought)
    return thought


@operation("nexus_pop_thought", "write", toolset="spine", text=render.receipt_and_detail)
def pop_thought(ctx: Context, *, id: int | None = None, project: str | None = None) -> Result:
    """Take a thought off the stack to resume it.

    Args:
        id: Default: the newest.
    """
    return _close(ctx, id, project, "resolved", "Popped")


@operation("nexus_abandon_thought", "write", toolset="spine")
def abandon_thought(ctx: Context, *, id: int | None = None, reason: str = "", project: str | None = None) -> Result:
    """Drop a thought that is no longer worth resuming.

    Args:
        id: Default: the newest.
    """
    return _close(ctx, id, project, "abandoned", "Abandoned", reason)


@operation("nexus_list_thoughts", "read", toolset="spine")
def list_thoughts(
    ctx: Context,
    *,
    project: str | None = None,
    status: Literal["active", "resolved", "abandoned", "all"] = "active",
    limit: int = 20,
    offset: int = 0,
) -> Result:
    """List the thought stack, newest first, without changing it."""
    where, params = filters.matching(ctx, THOUGHT, project, status=None if status == "all" else status)
    return ctx.records.page(THOUGHT, where, params, limit=limit, offset=offset)


def resolve_for(ctx: Context, task: Record) -> None:
    for thought in ctx.records.select(THOUGHT, "r.related_task_id = :id AND r.status = 'active'", {"id": task["id"]}):
        ctx.records.update(thought, status="resolved", outcome=f"{task['ref']} was completed")


def _close(ctx: Context, id: int | None, project: str | None, status: str, verb: str, outcome: str = "") -> Record:
    if id is not None:
        thought = ctx.records.get(THOUGHT, id)
    elif newest := ctx.records.first(THOUGHT, *filters.matching(ctx, THOUGHT, project, status="active")):
        thought = newest
    else:
        raise NotFound(f"The thought stack of {projects.name_of(ctx, project)} is empty.", "Push a thought first.")
    if thought["status"] != "active":
        raise Conflict(f"{thought['ref']} is already {thought['status']}.", "List the thoughts to see what is active.")
    thought = ctx.records.update(thought, status=status, outcome=outcome)
    ctx.records.event.announce(verb, thought)
    return thought
