"""The board's lanes. Kanban has one for each status; Now, Next, Later and Done divide the same tasks by urgency."""

from typing import Literal

from nexus_core.errors import Conflict
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Choice, Text
from nexus_core.store.kinds import STATUSES, TASK, Status, refs
from nexus_core.work import claims, projects, tasks

Lane = Literal["backlog", "in_progress", "review", "done", "now", "next", "later"]

_URGENT = f"r.priority > 0 AND {claims.UNBLOCKED}"
_HOLDS: dict[str, str] = {
    **{str(status): f"r.status = '{status}'" for status in STATUSES},
    "now": "r.status IN ('in_progress', 'review')",
    "next": f"r.status = 'backlog' AND {_URGENT}",
    "later": f"r.status = 'backlog' AND NOT ({_URGENT})",
}
_ENTERED_AS: dict[str, Status] = {
    **{str(status): status for status in STATUSES},
    "now": "in_progress",
    "next": "backlog",
    "later": "backlog",
}
_TEXT = "'#' || r.id || ' ' || r.title || ' ' || r.description || ' ' || r.claimed_by || replace(r.tags, '\"', ' #')"


@operation("nexus_list_lane", "read", toolset="spine")
def list_lane(
    ctx: Context,
    *,
    lane: Lane,
    project: str | None = None,
    text: str = "",
    locate: int | None = None,
    limit: int = 50,
    offset: int = 0,
) -> Result:
    """List one lane of the board in order. `unfiltered` counts the lane without the text filter.

    Args:
        lane: A status; or now (started), next (ready, priority above 0) or later (the rest of the backlog).
        text: Only tasks whose id, title, description, holder or tags contain this. Start it with ! for the others.
        locate: A task's id. `index` gives its place in the lane, or null.
    """
    lane_only, params = projects.scope(ctx, project)
    where = lane_only = f"{lane_only} AND {_HOLDS[Choice(*_HOLDS).clean('lane', lane)]}"
    if wanted := Text().clean("text", text).removeprefix("!").casefold():
        where += f" AND {'NOT ' * text.startswith('!')}instr(casefold({_TEXT}), :text)"
        params["text"] = wanted
    order = "r.completed_at DESC, r.id DESC" if lane == "done" else f"{claims.BEST_FIRST}, r.id"
    page = ctx.records.page(TASK, where, params, order=order, limit=limit, offset=offset)
    page["items"] = [claims.as_seen(ctx, task) for task in page["items"]]
    page["unfiltered"] = ctx.records.count(TASK, lane_only, params) if wanted else page["total"]
    if locate is not None:
        ids = ctx.db.column(f"SELECT r.id FROM tasks r WHERE {where} ORDER BY {order}", params)
        page["index"] = ids.index(locate) if locate in ids else None
    return page


@operation("nexus_move_task", "write", toolset="spine")
def move_task(ctx: Context, *, id: int, lane: Lane) -> Result:
    """Move a task to a lane of the board, setting the status and priority that put it there."""
    task = ctx.records.get(TASK, id)
    status = _ENTERED_AS[Choice(*_HOLDS).clean("lane", lane)]
    if lane == "next" and task["blocked_by"]:
        waits = refs("task", task["blocked_by"])
        raise Conflict(f"{task['ref']} waits for {waits}, so it cannot be next.", "Finish that, or edit the task.")
    priority = {"next": max(task["priority"], 1), "later": None if task["blocked_by"] else 0}.get(lane)
    moved = tasks.update_task(ctx, id=id, status=status, priority=priority)
    del moved["receipt"]
    if ctx.records.event.edits:
        ctx.records.event.announce("Moved", moved, f"to {lane.replace('_', ' ')}")
    return moved
