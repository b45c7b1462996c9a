"""Snapshots of the work in hand: the caller's claims, the thought stack and the notes around them.

A snapshot points at records and copies none, so restoring it can only pick work up again.
"""

import json
from typing import Any

from nexus_core import clock
from nexus_core.errors import NotFound
from nexus_core.knowledge import checkpoints
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store import events
from nexus_core.store.fields import LIST_LIMIT, NAME_LIMIT, Text, shown
from nexus_core.store.kinds import NOTE, TASK, THOUGHT, Kind, Record
from nexus_core.store.kinds.state import SNAPSHOT
from nexus_core.store.records import given
from nexus_core.text import count, one_line
from nexus_core.work import projects, sessions

_MOST_NOTES = 30
_NEWEST_FIRST = "r.updated_at DESC, r.id DESC"
_ON_TASKS = "r.task_id IN (SELECT value FROM json_each(:tasks))"


def _save(ctx: Context, project: str | None, name: str, *, automatic: bool = False, **fields: Any) -> Record:
    """Saving a name again replaces only the caller's own snapshot, so two agents can both have a `wip`."""
    found = projects.ensure(ctx, project)
    held = checkpoints.in_hand(ctx, project)[:LIST_LIMIT]
    params = {"project": found["id"], "actor": ctx.records.actor, "tasks": json.dumps([task["id"] for task in held])}
    stack = ctx.records.select(THOUGHT, "r.project_id = :project AND r.status = 'active'", params, limit=LIST_LIMIT)
    own_notes = "r.project_id = :project AND r.task_id IS NULL AND r.author = :actor"
    notes = ctx.records.select(NOTE, f"{_ON_TASKS} OR ({own_notes})", params, limit=_MOST_NOTES)
    for field, records in (("claims", held), ("thoughts", stack), ("notes_seen", notes)):
        fields[field] = [record["uuid"] for record in records]
    fields = given(**fields, automatic=automatic, **checkpoints.position(ctx, found["id"]))
    name = Text(NAME_LIMIT).clean("name", name)
    own = "r.project_id = :project AND r.author = :actor AND casefold(r.name) = :name"
    if old := ctx.records.first(SNAPSHOT, own, params | {"name": name.casefold()}):
        snapshot = ctx.records.update(old, **fields)
    else:
        name = name or clock.local(ctx.records.now(), "%Y-%m-%d %H:%M:%S")
        snapshot = ctx.records.insert(SNAPSHOT, found, name=name, **fields)
    if snapshot != old:
        holds = ", ".join([count(len(held), "claim"), count(len(stack), "thought"), count(len(notes), "note")])
        ctx.records.event.announce("Replaced" if old else "Saved", snapshot, holds)
    return snapshot


def _find(ctx: Context, project: str | None, name: str) -> Record:
    """The caller's own comes first, then one from its branch, then the newest."""
    where, params = projects.scope(ctx, project)
    wanted = Text(NAME_LIMIT).clean("name", name).casefold()
    params |= {"name": wanted, "actor": ctx.records.actor, "branch": ctx.place.branch}
    where += " AND :name IN ('', casefold(r.name), 'snapshot:' || r.id)"
    order = f"r.author = :actor DESC, r.branch = :branch DESC, {_NEWEST_FIRST}"
    if found := ctx.records.first(SNAPSHOT, where, params, order=order):
        return found
    if wanted:
        raise NotFound(f"name: there is no snapshot {shown(name)}.", "List the snapshots to find its name.")
    raise NotFound(f"{projects.name_of(ctx, project)} has no snapshots.", "Read the brief, or save one first.")


def _surviving(ctx: Context, kind: Kind, uuids: list[str]) -> list[Record]:
    where = "r.uuid IN (SELECT value FROM json_each(:uuids))"
    return ctx.records.select(kind, where, {"uuids": json.dumps(uuids)}, order="r.id")


def _put_back(ctx: Context, snapshot: Record, thought: Record) -> Record:
    """Only a thought that was popped comes back, and not one that another agent took or whose task is done."""
    if thought["status"] == "active":
        return thought | {"restored": "still on the stack"}
    last = events.edits(ctx.db, "d.ref = :ref", thought, limit=1)
    ours = bool(last) and last[0]["actor"] in (snapshot["author"], ctx.records.actor)
    finished = ctx.records.count(TASK, "r.id = :related_task_id AND r.status = 'done'", thought)
    if thought["status"] == "resolved" and ours and not finished and not thought["outcome"]:
        return ctx.records.update(thought, status="active") | {"restored": "back on the stack"}
    return thought | {"restored": f"left {thought['status']}"}


def _restored_text(result: Result) -> str:
    lines = [result["receipt"], *checkpoints.saved_lines(result)]
    for task in result["tasks"]:
        lines.append(f"{task['ref']} {one_line(task['title'])}: {task['outcome']}")
        if task["checkpoint"]:
            lines.append(f"  latest {render.line(task['checkpoint'])}")
    lines += [f"{each['ref']} {one_line(each['text'], 400)}: {each['restored']}" for each in result["stack"]]
    lines += [("since then: " if note["new"] else "") + render.line(note, 400) for note in result["notes"]]
    return "\n".join(lines + [f"Deleted since: {count(result['deleted'], 'record')}."] * bool(result["deleted"]))


@operation("session_save", "write", toolset="memory")
def save_snapshot(
    ctx: Context, *, name: str = "", summary: str = "", state: dict[str, Any] | None = None, project: str | None = None
) -> Result:
    """Save a named snapshot of your work in hand: your claims, the thought stack and the notes around them.

    Args:
        name: Default: the time. Using one of your own names again replaces that snapshot.
        state: Any JSON that you will need again.
    """
    return _save(ctx, project, name, summary=summary, state=state or {})


@operation("session_auto_save", "write", toolset="memory")
def auto_save(ctx: Context, *, project: str | None = None) -> Result:
    """Refresh your one snapshot named auto, summed up from your captured session. Call it as often as you like."""
    session = sessions.of_agent(ctx, ctx.records.actor)
    lines = []
    if session:
        lines = [f"Asked: {prompt}" for prompt in session["prompts"][-1:]]
        lines += [session["summary"] or session["last_answer"]]
        lines += [f"Files: {', '.join(session['files_touched'][-20:])}"] * bool(session["files_touched"])
    return _save(ctx, project, "auto", automatic=True, summary="\n".join(filter(None, lines)))


@operation("session_restore", "write", toolset="memory", text=_restored_text)
def restore_snapshot(ctx: Context, *, name: str, project: str | None = None) -> Result:
    """Pick a snapshot's work up again: claim its tasks that are free, and put back the thoughts that you popped.

    No other record or file is rolled back, and a task that someone else holds stays theirs.

    Args:
        name: Its name, or a ref such as snapshot:3.
    """
    snapshot = _find(ctx, project, name)
    tasks = [checkpoints.retake(ctx, task) for task in _surviving(ctx, TASK, snapshot["claims"])]
    stack = [_put_back(ctx, snapshot, thought) for thought in _surviving(ctx, THOUGHT, snapshot["thoughts"])]
    seen = _surviving(ctx, NOTE, snapshot["notes_seen"])
    params = {"tasks": json.dumps([task["id"] for task in tasks]), "saved": snapshot["updated_at"]}
    since = ctx.records.select(NOTE, f"{_ON_TASKS} AND r.created_at >= :saved", params, limit=_MOST_NOTES)
    ctx.records.event.announce("Restored", snapshot)
    return snapshot | {
        "tasks": [task | {"checkpoint": checkpoints.latest(ctx, task)} for task in tasks],
        "stack": stack,
        "notes": [note | {"new": False} for note in seen] + [n | {"new": True} for n in since[::-1] if n not in seen],
        "deleted": sum(len(snapshot[field]) for field in ("claims", "thoughts", "notes_seen"))
        - len(tasks + stack + seen),
        "drift": checkpoints.drift(ctx, snapshot),
    }


@operation("session_resume", "write", toolset="memory", text=_restored_text)
def resume(ctx: Context, *, project: str | None = None) -> Result:
    """Restore the latest snapshot: your own, else this branch's, else the project's."""
    return restore_snapshot(ctx, name="", project=project)


@operation("session_list", "read", toolset="memory")
def list_snapshots(ctx: Context, *, project: str | None = None, limit: int = 30, offset: int = 0) -> Result:
    """List the saved snapshots, newest first."""
    return ctx.records.page(SNAPSHOT, *projects.scope(ctx, project), order=_NEWEST_FIRST, limit=limit, offset=offset)


@operation("context_save", "write", toolset="memory")
def save_context(
    ctx: Context, *, name: str = "", summary: str = "", state: dict[str, Any] | None = None, project: str | None = None
) -> Result:
    """Save your work in hand before your context is compacted. The same as session_save.

    Args:
        summary: What you would not want to forget. Nexus cannot read your context itself.
    """
    return save_snapshot(ctx, name=name, summary=summary, state=state, project=project)


@operation("context_restore", "write", toolset="memory", text=_restored_text)
def restore_context(ctx: Context, *, name: str = "", project: str | None = None) -> Result:
    """Get back what context_save saved. The same as session_restore or, without a name, session_resume."""
    return restore_snapshot(ctx, name=name, project=project)
