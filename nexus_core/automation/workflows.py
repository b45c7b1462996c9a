"""Workflows: saved in the library, and run on the engine. A chain is one whose steps follow each other."""

from difflib import get_close_matches
from typing import Any

from nexus_core import clock
from nexus_core.automation import dag, following, placeholders, workflow_file
from nexus_core.automation.background import Work
from nexus_core.automation.engine import jobs, orders
from nexus_core.automation.engine.routines import Routine
from nexus_core.automation.engine.views import ENDED, Job
from nexus_core.automation.steps import cast, check_inputs, check_steps, read_steps
from nexus_core.errors import Conflict, Forbidden, Invalid, NotFound
from nexus_core.runtime import render
from nexus_core.runtime.context import PERSON, Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Data, Number, Text, shown
from nexus_core.store.records import check_window
from nexus_core.text import count, one_line, who
from nexus_core.work import revisions

SHELF = "workflows"
_RECENT = 5


def _find(ctx: Context, name: str) -> Result:
    with revisions.opened(ctx) as library:
        if found := library.get(SHELF, name):
            return found
        close = get_close_matches(name[:100], [entry["name"] for entry in library.all(SHELF)], 3)
    hint = f"Did you mean {' or '.join(close)}?" if close else "See workflow_list, or `nexus workflows`."
    raise NotFound(f"name: there is no workflow {shown(name)}.", hint)


def _record(entry: Result) -> Result:
    name = entry["name"]
    return {"steps": []} | entry | {"id": name, "kind": "workflow", "ref": f"workflow:{name}", "project": None}


def _protect(ctx: Context, entry: Result | None) -> None:
    """The user runs a workflow by its name and with all their rights, trusting it to be what they wrote."""
    if entry and entry["author"] in (PERSON, "") and not ctx.is_person:
        raise Forbidden(f"The workflow {entry['name']} is the user's.", "Save yours under another name.")


def save(ctx: Context, entry: Result) -> Result:
    with revisions.opened(ctx) as library:
        _protect(ctx, library.get(SHELF, entry["name"]))
        stored, changed = revisions.save(ctx, library, SHELF, entry)
    said = ctx.records.event.message if changed else f"No change to workflow {stored['name']}"
    return _record(stored) | {"receipt": f"{said} ({count(len(stored['steps']), 'step')})"}


@operation("workflow_create", "write", toolset="automation")
def create(
    ctx: Context, *, name: str, steps: list[dict[str, Any]], description: str = "", inputs: dict[str, Any] | None = None
) -> Result:
    """Save a workflow: a graph of steps that runs in the background, in parallel where it can, and survives crashes.

    Args:
        steps: Each has an id, optional needs (ids), and one of: tool with arguments; command; prompt, for a model
            agent, which may name a persona; ask, for you to do. Optional: retries, timeout (seconds). In texts, {{ID}}
            is that step's output, {{ID.field}} a field of its result and {{input.NAME}} an input.
        inputs: Default values of the inputs.
    """
    return save(ctx, {"name": name, "description": description, "inputs": inputs, "steps": read_steps(steps)})


def work(ctx: Context, name: str, inputs: dict[str, Any] | None, written: Any = None) -> Work:
    """What to queue for a run. It holds the steps, so that a later change to the workflow does not reach it."""
    entry = _find(ctx, name) if written is None else {"name": name or "workflow", "inputs": {}, "steps": written}
    orders.refuse_secrets("inputs", inputs)
    graph, values = cast(ctx, read_steps(entry.get("steps"))), entry["inputs"] | Data().clean("inputs", inputs or {})
    check_inputs(graph, entry["inputs"], values)
    check_steps(ctx, graph, values)
    routine = dag.chain if entry.get("chain") else dag.workflow
    return routine, {"graph": graph, "inputs": values, "earlier": {}}, entry["name"]


def launch(ctx: Context, queued: Work, wait: float, id: str = "") -> Result:
    routine, arguments, title = queued
    Number(0, following.LONGEST_WAIT, whole=False).clean("wait", wait)
    return following.status(ctx, jobs.start(ctx, routine, arguments, title=title, where=place(queued), id=id), wait)


def place(queued: Work) -> orders.Where:
    """A run none of whose steps needs this machine goes on when it is switched off."""
    graph = queued[1].get("graph")
    return "auto" if graph and all(step.get("where", "here") != "here" for step in graph) else "here"


def resume(ctx: Context, job: Job, routine: Routine, wait: float) -> Result:
    """Go on from the last finished steps, with the rights of whoever resumes."""
    if job["status"] not in ("failed", "cancelled"):
        return following.status(ctx, job, wait)
    view = dag.view(ctx, job)
    earlier = {step["id"]: step["job"] for step in view["steps"] if step["status"] == "done"}
    left = [step for step in view["graph"] if step["id"] not in earlier]
    check_steps(ctx, left, job["arguments"].get("inputs", {}))
    # The id follows from the old one, so that resuming twice at once starts one run.
    id = jobs.new_id(job["id"])
    queued = routine, job["arguments"] | {"graph": view["graph"], "earlier": earlier}, job["title"]
    started = launch(ctx, queued, 0, id)
    jobs.label(ctx, job["id"], resumed_as=id)
    return following.status(ctx, started, wait)


@operation("workflow_execute", "exec", toolset="automation", text=following.text, atomic=False, long=True)
def execute(
    ctx: Context,
    *,
    name: str = "",
    inputs: dict[str, Any] | None = None,
    steps: list[dict[str, Any]] | None = None,
    wait: float = 0,
) -> Result:
    """Start a run of a workflow, with your rights.

    Args:
        steps: Run these, as workflow_create takes them, without saving them.
        wait: Seconds to wait for it to end, or to reach a step that is yours.
    """
    if steps is None and not name.strip():
        raise Invalid("workflow_execute needs name or steps.", "See workflow_list for the names.")
    return launch(ctx, work(ctx, name, inputs, steps), wait)


@operation("workflow_resume", "exec", toolset="automation", text=following.text, atomic=False, long=True)
def resume_run(ctx: Context, *, id: str, wait: float = 0) -> Result:
    """Continue a failed or cancelled run of a workflow or chain. Steps that finished are not run again."""
    job = following.latest(ctx, id, ("workflow", "chain"))
    return resume(ctx, job, dag.chain if job["routine"] == "chain" else dag.workflow, wait)


@operation("workflow_step_done", "exec", toolset="automation", text=following.text, atomic=False, long=True)
def step_done(ctx: Context, *, id: str, step: str = "", result: Any = "", error: str = "", wait: float = 0) -> Result:
    """Report a step that a run was waiting for you to do. The steps that need it then go on.

    Args:
        id: The run.
        step: May be left out if only one is waiting.
        result: Its output, for later steps.
        error: Why it could not be done. This fails the step.
        wait: Seconds to wait for the run to end, or to reach your next step.
    """
    Number(0, following.LONGEST_WAIT, whole=False).clean("wait", wait)
    run = following.latest(ctx, id)
    statuses = {each["id"]: each["status"] for each in dag.view(ctx, run)["steps"]}
    waiting = [name for name, status in statuses.items() if status == "waiting"]
    step = step.strip().lower() or (waiting[0] if len(waiting) == 1 else "")
    hint = f"Waiting: {', '.join(waiting)}." if waiting else f"No step is waiting; the run is {run['status']}."
    if step not in statuses:
        raise Invalid(f"step: {run['ref']} has no step {shown(step)}." if step else "step is needed.", hint)
    if step not in waiting or run["status"] in ENDED:
        raise Conflict(f"Step {step} is {statuses[step]}, not waiting for you.", hint)
    message = {"value": result, "text": placeholders.as_text(result), "error": Text().clean("error", error).strip()}
    jobs.answer(ctx, f"{run['id']}.{step}", message | {"by": ctx.actor})
    return following.status(ctx, run, wait)


@operation("workflow_status", "read", toolset="automation", text=following.text, atomic=False, long=True)
def status(ctx: Context, *, id: str, wait: float = 0) -> Result:
    """Show a run of a workflow: each step's state, what it needs and its output, and any step that waits for you.

    Args:
        wait: Seconds to wait for it to end, or to reach a step that is yours.
    """
    return following.status(ctx, following.latest(ctx, id), wait)


def _line(entry: Result) -> str:
    written = entry["steps"] if isinstance(entry["steps"], list) else []
    remarks = [
        count(len(written), "step"),
        who(entry["author"]),
        entry["updated_at"] and clock.day(entry["updated_at"]),
    ]
    about = f": {one_line(entry['description'])}" if entry["description"] else ""
    return f"{entry['name']}{about} ({', '.join(filter(None, remarks))})"


def listing(page: Result) -> str:
    if "file" in page:
        return page["file"]
    runs = ["Latest runs:", *map(following.line, page["runs"])] if page["runs"] else []
    return "\n".join([render.listing(page, _line) if page["total"] else "None is saved.", *runs])


def saved(ctx: Context, limit: int, offset: int, *, chains: bool) -> Result:
    check_window(limit, offset)
    with revisions.opened(ctx) as library:
        entries = [entry for entry in library.all(SHELF) if entry.get("chain") or not chains]
    entries.sort(key=lambda entry: entry["updated_at"] or "", reverse=True)
    runs = jobs.page(ctx, routines=["chain"] if chains else ["workflow", "chain"], limit=_RECENT)["items"]
    return {
        "items": [_record(entry) for entry in entries[offset : offset + limit]],
        "total": len(entries),
        "runs": runs,
    }


@operation("workflow_list", "read", toolset="automation", text=listing, atomic=False)
def list_workflows(ctx: Context, *, name: str = "", limit: int = 50, offset: int = 0) -> Result:
    """List the saved workflows, and this project's latest runs of them.

    Args:
        name: Show this one's steps instead.
    """
    if name.strip():
        entry = _record(_find(ctx, name))
        return {"items": [entry], "total": 1, "runs": [], "file": workflow_file.write(entry)}
    return saved(ctx, limit, offset, chains=False)


@operation("workflow_delete", "write", toolset="automation")
def delete(ctx: Context, *, name: str) -> Result:
    """Delete a saved workflow or chain. Its runs and schedules go on. nexus_undo brings it back."""
    entry = _find(ctx, name)
    _protect(ctx, entry)
    with revisions.opened(ctx) as library:
        revisions.remove(ctx, library, SHELF, entry)
    return _record(entry)
