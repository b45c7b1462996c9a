"""Notes. They are only ever added, so two agents on one task cannot overwrite each other."""

from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.kinds import NOTE, TASK, Record
from nexus_core.work import projects


def attach(ctx: Context, task: Record, text: str) -> Record:
    return ctx.records.insert(NOTE, {"id": task["project_id"]}, text=text, task_id=task["id"])


def on_task(ctx: Context, task: Record, limit: int = 200) -> list[Record]:
    """The latest notes, oldest first."""
    return ctx.records.select(NOTE, "r.task_id = :id", {"id": task["id"]}, limit=limit)[::-1]


@operation("nexus_add_note", "write", toolset="spine")
def add_note(ctx: Context, *, text: str, task_id: int | None = None, project: str | None = None) -> Result:
    """Add a note under your name to a task or, without task_id, to the project."""
    if task_id is None:
        return ctx.records.insert(NOTE, projects.ensure(ctx, project), text=text)
    note = attach(ctx, ctx.records.get(TASK, task_id, "task_id"), text)
    ctx.records.event.announce("Added", note, f"on task:{task_id}")
    return note


@operation("nexus_list_notes", "read", toolset="spine")
def list_notes(
    ctx: Context, *, task_id: int | None = None, project: str | None = None, limit: int = 50, offset: int = 0
) -> Result:
    """List the notes on a task or in a project, newest first."""
    if task_id is None:
        where, params = projects.scope(ctx, project)
    else:
        where, params = "r.task_id = :id", {"id": ctx.records.get(TASK, task_id, "task_id")["id"]}
    return ctx.records.page(NOTE, where, params, limit=limit, offset=offset)
