"""The task board."""

from nexus_core.errors import Invalid
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.events import changed
from nexus_core.store.kinds import DECISION, KINDS, TASK, Record, Status
from nexus_core.store.records import given
from nexus_core.work import claims, filters, links, notes, projects, thoughts

_BOARD_ORDER = (
    "CASE r.status WHEN 'in_progress' THEN 0 WHEN 'review' THEN 1 WHEN 'backlog' THEN 2 ELSE 3 END,"
    f" r.completed_at DESC, {claims.BEST_FIRST}"
)


@operation("nexus_create_task", "write", toolset="spine")
def create_task(
    ctx: Context,
    *,
    title: str,
    description: str = "",
    project: str | None = None,
    status: Status = "backlog",
    priority: int = 0,
    tags: list[str] | None = None,
    depends_on: list[int] | None = None,
    decision_ids: list[int] | None = None,
) -> Result:
    """Add a task to the shared board.

    Args:
        priority: 0 (default), 1 or 2 (highest).
        depends_on: Tasks to finish first.
    """
    task = ctx.records.insert(
        TASK,
        projects.ensure(ctx, project),
        title=title,
        description=description,
        priority=priority,
        tags=tags,
        position=_last_position(ctx) + 1,
        **_entering(ctx, None, status),
    )
    return _relink(ctx, task, depends_on or None, decision_ids or None)


@operation("nexus_update_task", "write", toolset="spine")
def update_task(
    ctx: Context,
    *,
    id: int,
    status: Status | None = None,
    note: str | None = None,
    title: str | None = None,
    description: str | None = None,
    priority: int | None = None,
    tags: list[str] | None = None,
    depends_on: list[int] | None = None,
    decision_ids: list[int] | None = None,
    project: str | None = None,
) -> Result:
    """Change a task, or add a note to it. Lists replace the old ones.

    Args:
        note: Progress, a finding or a failed attempt.
        priority: 0, 1 or 2 (highest).
        project: Moves it there.
    """
    old = ctx.records.get(TASK, id)
    fields = given(title=title, description=description, priority=priority, tags=tags)
    if not fields and not given(status=status, note=note, depends_on=depends_on, ids=decision_ids, project=project):
        raise Invalid("Nothing to update.", "Give a status, a note or another field besides id.")
    if status:
        fields |= _entering(ctx, claims.as_seen(ctx, old), status)
    if project:
        fields["project_id"] = projects.ensure(ctx, project)["id"]
    task = _relink(ctx, ctx.records.update(old, **fields), depends_on, decision_ids)
    if task["project_id"] != old["project_id"]:
        for other, field in list(ctx.records.pointing_at(task)):
            if KINDS[other["kind"]].pointers[field].owned and field != "to":
                ctx.records.update(other, project_id=task["project_id"])
    if task["status"] == "done" != old["status"]:
        thoughts.resolve_for(ctx, task)
    differences = {name: task[name] for name in (*fields, "depends_on", "decision_ids") if task[name] != old[name]}
    differences.pop("claimed_by", None)
    remarks = [changed(old, differences)] if differences else []
    if note and note.strip():
        remarks.append(f"note: {notes.attach(ctx, task, note)['text']}")
    if task["status"] == "done" != old["status"]:
        remarks += _now_ready(ctx, task)
    if remarks:
        ctx.records.event.announce("Updated", task, ", ".join(remarks))
    return task


@operation("nexus_complete_task", "write", toolset="spine")
def complete_task(ctx: Context, *, id: int, note: str | None = None) -> Result:
    """Mark a task done, ending its claim and its thoughts.

    Args:
        note: The outcome, in a line.
    """
    task = update_task(ctx, id=id, status="done", note=note)
    del task["receipt"]
    if ctx.records.event.edits:
        ctx.records.event.announce("Completed", task, ", ".join(_now_ready(ctx, task)))
    return task


def _now_ready(ctx: Context, done: Record) -> list[str]:
    waiting = """'task:' || r.id IN (SELECT "from" FROM links WHERE "to" = :ref AND rel = 'depends_on')"""
    ready = ctx.records.select(TASK, f"{waiting} AND {claims.WAITING}", {"ref": done["ref"]}, limit=5)
    return [f"{task['ref']} is now ready" for task in ready]


@operation("nexus_reorder_task", "write", toolset="spine")
def reorder_task(ctx: Context, *, id: int, before: int | None = None, after: int | None = None) -> Result:
    """Put a task just before or after another. Priority orders the board first, so it takes that task's priority."""
    if (before is None) == (after is None):
        raise Invalid("Give either before or after.", "Each takes the id of another task.")
    task = ctx.records.get(TASK, id)
    anchor = ctx.records.get(TASK, before or after or 0, "after" if before is None else "before")
    if anchor["id"] == task["id"] or anchor["project_id"] != task["project_id"]:
        raise Invalid(f"{task['ref']} cannot be placed beside {anchor['ref']}.", "Name another task in its project.")
    position = _beside(ctx, anchor, -1 if after is None else 1)
    task = ctx.records.update(ctx.records.get(TASK, id), priority=anchor["priority"], position=position)
    ctx.records.event.announce("Moved", task, f"{'after' if before is None else 'before'} {anchor['ref']}")
    return task


@operation("nexus_delete_task", "write", toolset="spine")
def delete_task(ctx: Context, *, id: int) -> Result:
    """Delete a task with its notes and links. nexus_undo brings them back."""
    task = ctx.records.get(TASK, id)
    ctx.records.delete(task)
    ctx.records.event.announce("Deleted", task)
    return task


@operation("nexus_list_tasks", "read", toolset="spine")
def list_tasks(
    ctx: Context,
    *,
    project: str | None = None,
    status: Status | None = None,
    priority: int | None = None,
    tag: str | None = None,
    ready: bool = False,
    open: bool = False,
    limit: int = 100,
    offset: int = 0,
) -> Result:
    """List tasks, those in progress first.

    Args:
        ready: Only claimable ones.
        open: Leave out done ones.
    """
    where, params = filters.matching(ctx, TASK, project, tag=tag, status=status, priority=priority)
    if ready:
        where += f" AND (({claims.LAPSED}) OR ({claims.WAITING}))"
    if open:
        where += " AND r.status != 'done'"
    order = claims.BEST_FIRST if status and status != "done" else _BOARD_ORDER
    page = ctx.records.page(TASK, where, params, order=order, limit=limit, offset=offset)
    return page | {"items": [claims.as_seen(ctx, task) for task in page["items"]]}


def _entering(ctx: Context, task: Record | None, status: str) -> Record:
    """The fields that change when a task enters a status. An agent that starts a free task has claimed it."""
    status = TASK.fields["status"].clean("status", status)
    fields: Record = {"status": status}
    if status != "in_progress":
        fields |= claims.RELEASED
    elif task and task["claimed"] and not ctx.is_human and task["claimed_by"] != ctx.records.actor:
        raise claims.taken(task)
    elif not ctx.is_human and not (task and task["claimed"]):
        fields |= claims.lease(ctx)
    if task is None or task["status"] != status:
        fields["completed_at"] = ctx.records.now() if status == "done" else None
        if status == "in_progress" and not (task and task["started_at"]):
            fields["started_at"] = ctx.records.now()
    return fields


def _relink(ctx: Context, task: Record, depends_on: list[int] | None, decision_ids: list[int] | None) -> Record:
    if depends_on is None and decision_ids is None:
        return task
    if depends_on is not None:
        links.replace(ctx, task, "depends_on", TASK, depends_on, "depends_on")
    if decision_ids is not None:
        links.replace(ctx, task, "implements", DECISION, decision_ids, "decision_ids")
    return ctx.records.get(TASK, task["id"])


def _last_position(ctx: Context) -> int:
    """No task is placed beyond the highest id ever issued, plus one."""
    return ctx.db.last_id("tasks")


def _beside(ctx: Context, anchor: Record, direction: int) -> float:
    """A free position next to the anchor. Halving a gap works some fifty times; then the tasks are spread out."""
    peers = "r.project_id = :project AND r.priority = :priority"
    params = {"project": anchor["project_id"], "priority": anchor["priority"], "at": anchor["position"]}
    nearest = (
        "min(position) FROM tasks r WHERE position >"
        if direction > 0
        else "max(position) FROM tasks r WHERE position <"
    )
    neighbour = ctx.db.value(f"SELECT {nearest} :at AND {peers}", params)
    if neighbour is None:
        neighbour = _last_position(ctx) + 1 if direction > 0 else anchor["position"] - 2
    position = (anchor["position"] + neighbour) / 2
    if position not in (anchor["position"], neighbour):
        return position
    for place, task in enumerate(ctx.records.select(TASK, peers, params, order="r.position, r.id"), start=1):
        ctx.records.overwrite(task, {"position": float(place)})
    return ctx.records.get(TASK, anchor["id"])["position"] + direction / 2
