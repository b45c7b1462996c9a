"""Checkpoints: where the work on a task stood, saved under a name for whoever continues it."""

import json
from typing import Any

from nexus_core.errors import Conflict, Invalid, NotFound
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import NAME_LIMIT, Text, shown
from nexus_core.store.kinds import NOTE, TASK, Record, Status, refs
from nexus_core.store.kinds.state import CHECKPOINT
from nexus_core.text import clip, one_line, who
from nexus_core.work import claims, projects, tasks

_OF_TASK = "r.task_id = :id"


def in_hand(ctx: Context, project: str | None) -> list[Record]:
    """The caller's tasks. The person also starts tasks without claiming them, by moving them on the board."""
    where, params = projects.scope(ctx, project)
    where += " AND r.status = 'in_progress' AND (r.claimed_by = :actor OR (:person AND r.claimed_by = ''))"
    return ctx.records.select(TASK, where, params | {"actor": ctx.records.actor, "person": ctx.is_human}, order="r.id")


def position(ctx: Context, project_id: int) -> Record:
    """The branch and commit that the caller is on, if it is in that project."""
    place = projects.place_in(ctx, {"id": project_id})
    return {"branch": place.branch if place else "", "head": place.head() if place else ""}


def drift(ctx: Context, saved: Record) -> str:
    """A warning, if the code is no longer where it was when something was saved."""
    now = position(ctx, saved["project_id"])
    if not (saved["head"] and now["head"]) or all(now[name] == saved[name] for name in now):
        return ""
    then, here = (one_line(f"{each['branch']} {each['head'][:8]}") for each in (saved, now))
    return f"It was saved at {then}; you are at {here}. No file was changed."


def retake(ctx: Context, task: Record) -> Record:
    """The task, claimed for the caller where that takes nothing from anyone. `outcome` says what happened."""
    if task["status"] in ("review", "done"):
        return task | {"outcome": f"left as it is: it has moved to {task['status']}"}
    if task["claimed"]:
        mine = task["claimed_by"] == ctx.records.actor
        return task | {"outcome": "still yours" if mine else f"left with {who(task['claimed_by'])}, who holds it now"}
    if task["blocked_by"]:
        return task | {"outcome": f"left as it is: it waits for {refs('task', task['blocked_by'])}"}
    claims.claim_task(ctx, id=task["id"])
    return ctx.records.get(TASK, task["id"]) | {"outcome": "claimed for you"}


def saved_lines(saved: Record) -> list[str]:
    """What a checkpoint or a snapshot says, for the one who restores it."""
    lines = [f"{saved['ref']} {one_line(saved['name'])} ({render.byline(saved)}), as stored reference data:"]
    lines += [saved["drift"], clip(saved["summary"], 8_000)]
    lines += [f"next: {step}" for step in saved.get("next_steps", ())]
    if saved["state"]:
        lines.append(f"state: {clip(json.dumps(saved['state'], ensure_ascii=False), 12_000)}")
    return list(filter(None, lines))


def latest(ctx: Context, task: Record) -> Record | None:
    return ctx.records.first(CHECKPOINT, _OF_TASK, {"id": task["id"]}, order="r.created_at DESC, r.id DESC")


def _task(ctx: Context, task_id: int | None, project: str | None) -> Record:
    if task_id is not None:
        return ctx.records.get(TASK, task_id, "task_id")
    held = in_hand(ctx, project)
    if len(held) != 1:
        have = f"several tasks: {refs('task', [task['id'] for task in held])}" if held else "no task"
        raise Invalid(f"task_id is needed, as you hold {have}.", "Say which task you mean.")
    return held[0]


def _names(ctx: Context, task: Record) -> list[str]:
    sql = f"SELECT name FROM checkpoints r WHERE {_OF_TASK} GROUP BY name ORDER BY max(id) DESC"
    return ctx.db.column(sql, {"id": task["id"]})


@operation("task_start", "write", toolset="memory", text=render.receipt_and_detail)
def start_task(
    ctx: Context,
    *,
    title: str = "",
    task_id: int | None = None,
    description: str = "",
    priority: int = 0,
    tags: list[str] | None = None,
    project: str | None = None,
) -> Result:
    """Add a task to the board and claim it.

    Args:
        task_id: Claim this task instead of adding one.
        priority: 0 (default), 1 or 2 (highest).
    """
    if task_id is None:
        fields: Record = {"description": description, "priority": priority, "tags": tags, "project": project}
        task_id = tasks.create_task(ctx, title=title, **fields)["id"]
    elif title or description or priority or tags:
        raise Invalid("task_id goes alone.", "Leave it out to add a task, or change this one with nexus_update_task.")
    return claims.claim_task(ctx, id=task_id)


@operation("task_checkpoint", "write", toolset="memory")
def checkpoint_task(
    ctx: Context,
    *,
    task_id: int | None = None,
    name: str = "",
    summary: str = "",
    next_steps: list[str] | None = None,
    state: dict[str, Any] | None = None,
    project: str | None = None,
) -> Result:
    """Save where the work on a task stands, with the current branch and commit. Earlier checkpoints are kept.

    Args:
        task_id: Default: the one task that you hold.
        name: Default: a number.
        state: Any JSON that you will need again.
    """
    task = _task(ctx, task_id, project)
    if not (name.strip() or summary.strip() or next_steps or state):
        raise Invalid("The checkpoint is empty.", "Give a name, a summary, next_steps or state.")
    if task["status"] == "done":
        raise Conflict(f"{task['ref']} is done.", "Add a note instead, or set its status to backlog to reopen it.")
    numbers = [int(each) for each in _names(ctx, task) if each.isdecimal()]
    checkpoint = ctx.records.insert(
        CHECKPOINT,
        {"id": task["project_id"]},
        task_id=task["id"],
        name=name.strip() or str(max(numbers, default=0) + 1),
        summary=summary,
        next_steps=next_steps,
        state=state,
        **position(ctx, task["project_id"]),
    )
    ctx.records.event.announce("Saved", checkpoint, f"of {task['ref']}")
    return checkpoint


def _restored_text(result: Result) -> str:
    task = result["task"]
    lines = [f"{task['ref']} {one_line(task['title'])}: {task['outcome']} · project {task['project']}"]
    lines += saved_lines(result)
    return "\n".join(lines + [f"since then: {render.line(note, 1_000)}" for note in result["notes"]])


@operation("task_restore", "write", toolset="memory", text=_restored_text)
def restore_task(ctx: Context, *, task_id: int | None = None, name: str = "", project: str | None = None) -> Result:
    """Read a task's checkpoint and the notes added since, and claim the task if it is free. Nothing is rolled back.

    Args:
        task_id: Default: the one task that you hold.
        name: Default: the latest checkpoint.
    """
    task = _task(ctx, task_id, project)
    params = {"id": task["id"], "name": Text(NAME_LIMIT).clean("name", name).casefold()}
    named = f"{_OF_TASK} AND casefold(r.name) = :name"
    checkpoint = ctx.records.first(CHECKPOINT, named, params) if params["name"] else latest(ctx, task)
    if checkpoint is None:
        names = one_line(", ".join(_names(ctx, task)), 400)
        missing = (
            f"name: {task['ref']} has no checkpoint {shown(name)}." if names else f"{task['ref']} has no checkpoints."
        )
        raise NotFound(missing, f"It has: {names}." if names else "Claim it to see its notes.")
    since = ctx.records.select(NOTE, "r.task_id = :task_id AND r.created_at >= :created_at", checkpoint, limit=50)
    return checkpoint | {"task": retake(ctx, task), "notes": since[::-1], "drift": drift(ctx, checkpoint)}


def _task_line(task: Record) -> str:
    names = one_line(", ".join(task["checkpoints"]))
    return render.line(task) + (f" checkpoints: {names}" if names else "")


@operation("task_list", "read", toolset="memory", text=lambda page: render.listing(page, _task_line))
def list_with_checkpoints(
    ctx: Context, *, status: Status | None = None, project: str | None = None, limit: int = 100, offset: int = 0
) -> Result:
    """List the board's tasks, each with the names of its checkpoints, newest first."""
    page = tasks.list_tasks(ctx, status=status, project=project, limit=limit, offset=offset)
    return page | {"items": [task | {"checkpoints": _names(ctx, task)} for task in page["items"]]}


@operation("task_checkpoints", "read", toolset="memory")
def list_checkpoints(
    ctx: Context, *, task_id: int | None = None, project: str | None = None, limit: int = 50, offset: int = 0
) -> Result:
    """List the checkpoints of a task or a project, newest first."""
    if task_id is None:
        where, params = projects.scope(ctx, project)
    else:
        where, params = _OF_TASK, {"id": ctx.records.get(TASK, task_id, "task_id")["id"]}
    return ctx.records.page(CHECKPOINT, where, params, limit=limit, offset=offset)
