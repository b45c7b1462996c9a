"""Drafting a skill from what was recorded about a finished task. No model is called, so nothing is made up."""

import json

from nexus_core.errors import Conflict, Invalid, StoreError
from nexus_core.knowledge import skill_file, skills
from nexus_core.runtime import catalog, toolsets
from nexus_core.runtime.context import Context
from nexus_core.runtime.middleware import history
from nexus_core.runtime.operation import Result, operation
from nexus_core.store import calls
from nexus_core.store.kinds import DECISION, PROJECT, SESSION, TASK, Record
from nexus_core.store.kinds.state import CHECKPOINT
from nexus_core.store.library import NAME_LIMIT, slug
from nexus_core.text import clip, one_line
from nexus_core.work import notes

_MOST_STEPS, _MOST_ITEMS = 80, 20
_WORKERS = "SELECT e.actor FROM edits d JOIN events e ON e.id = d.event_id WHERE d.ref = :ref AND e.at >= :start"


@operation(
    "skill_crystalize", "write", toolset="memory", text=lambda draft: f"{draft['receipt']}\n\n{draft['markdown']}"
)
def crystalize(ctx: Context, *, task_id: int, name: str = "", description: str = "") -> Result:
    """Draft a skill from a finished task's notes, checkpoints, decisions and calls. Then refine it with skill_save.

    Args:
        name: Default: from the task's title.
    """
    task = ctx.records.get(TASK, task_id, "task_id")
    if task["status"] != "done":
        raise Conflict(f"task_id: {task['ref']} is not done.", "Complete it first.")
    made = _calls(ctx, task)
    actions = [history.line(call, 300) for call in made if toolsets.is_guarded(catalog.entry(call["tool"])["effects"])]
    background = _background(ctx, task, made)
    if steps := _steps(ctx, task):
        background["Calls that worked, in order"] = actions
    elif not (steps := list(dict.fromkeys(actions))[:_MOST_STEPS]):
        raise Invalid(f"task_id: {task['ref']} has no notes or checkpoints.", "Add notes that say what was done.")
    sections = [f"# {one_line(task['title'])}", clip(task["description"], 4_000), "## Steps", skills.numbered(steps)]
    for heading, items in background.items():
        if distinct := list(dict.fromkeys(items))[:_MOST_ITEMS]:
            sections += [f"## {heading}", "\n".join(f"- {one_line(item, 400)}" for item in distinct)]
    draft: Record = {
        "name": slug(name or task["title"][:NAME_LIMIT]),
        "description": description or f"Use for work like this: {one_line(task['title'], 500)}",
        "tags": [*task["tags"], "draft"],
        "instructions": "\n\n".join(filter(None, sections)),
    }
    with skills.opened(ctx) as library:
        if library.get(skills.SHELF, draft["name"]):
            raise Conflict(f"name: there is already a skill {draft['name']}.", "Give another name, or delete that one.")
        saved = skills.store(ctx, library, draft, "Drafted")
    return saved | {"markdown": skill_file.write(saved)}


def _steps(ctx: Context, task: Record) -> list[str]:
    checkpoints = ctx.records.select(CHECKPOINT, "r.task_id = :id", task, order="r.id")
    dated = [(each["created_at"], each["summary"]) for each in checkpoints if each["summary"].strip()]
    dated += [(note["created_at"], note["text"]) for note in notes.on_task(ctx, task, limit=-1)]
    steps = [clip(text, 1_500) for _, text in sorted(dated, key=lambda pair: pair[0])]
    if (left_out := len(steps) - _MOST_STEPS) > 0:
        steps[_MOST_STEPS // 2 : -_MOST_STEPS // 2] = [f"({left_out:,} more notes are on {task['ref']}.)"]
    return steps


def _span(task: Record) -> Record:
    """Sessions and calls are not tied to tasks, so they come from whoever changed the task after it was started."""
    return task | {"start": task["started_at"] or task["created_at"], "end": task["completed_at"] or task["updated_at"]}


def _calls(ctx: Context, task: Record) -> list[Record]:
    """The workers' successful calls in the task's repository, as far as the call history still has them."""
    params = _span(task)
    params["actors"] = json.dumps(list(set(ctx.db.column(_WORKERS, params))))
    params["root"] = ctx.records.get(PROJECT, task["project_id"], "project")["root"] or ctx.place.root
    try:
        found = calls.rows(
            ctx.home,
            "SELECT tool, arguments FROM calls WHERE actor IN (SELECT value FROM json_each(:actors))"
            " AND at BETWEEN :start AND :end AND folder = :root AND outcome = 'ok' ORDER BY id",
            params,
        )
    except StoreError as error:
        ctx.warnings.append(error.message)
        return []
    known = (call for call in found if call["tool"] in catalog.entries())
    return [call | {"arguments": json.loads(call["arguments"])} for call in known]


def _background(ctx: Context, task: Record, made: list[Record]) -> dict[str, list[str]]:
    params = _span(task)
    sessions = ctx.records.select(SESSION, f"r.agent != '' AND r.agent IN ({_WORKERS})", params, limit=_MOST_ITEMS)
    changes = ctx.db.column(
        "SELECT operation FROM events WHERE project_id = :project_id AND at BETWEEN :start AND :end AND undoable"
        f" AND NOT undone AND actor IN ({_WORKERS}) GROUP BY operation ORDER BY min(id)",
        params,
    )
    decisions = [each for each in ctx.records.load(DECISION, task["decision_ids"]) if each["lifecycle"] != "deprecated"]
    return {
        "Decisions to keep to": [": ".join(filter(None, (each["decision"], each["rationale"]))) for each in decisions],
        "Files that its sessions touched": [file for session in sessions for file in session["files_touched"]],
        "Commands that failed in its sessions": [line for session in sessions for line in session["failed_commands"]],
        "Nexus tools used": [*(call["tool"] for call in made), *changes],
    }
