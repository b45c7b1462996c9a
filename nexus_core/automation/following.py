"""Following a job of any kind: who may see it, waiting for it, and how it reads as text."""

from collections.abc import Collection

from nexus_core import clock
from nexus_core.automation import dag
from nexus_core.automation.engine import jobs
from nexus_core.automation.engine.views import ENDED, Job
from nexus_core.errors import Invalid
from nexus_core.runtime import progress, render, toolsets
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.fields import Number
from nexus_core.text import ends, one_line, who

GRAPHS = ("workflow", "chain", "autopilot")
_STEP_DONE = {
    "workflow": "workflow_step_done",
    "chain": "chain_step_done",
    "autopilot": "autopilot_resume, or workflow_step_done for remarks",
}
LONGEST_WAIT = 1_140


def visible(ctx: Context, id: str, routines: Collection[str] = ()) -> Job:
    """Another caller's job can hold whatever that caller may read, so seeing it takes the automation toolset."""
    job = jobs.get(ctx, id)
    if job["author"] != ctx.actor:
        toolsets.require(ctx.toolsets, "Another caller's job", "automation", ["exec"])
    if routines and job["routine"] not in routines:
        raise Invalid(f"id: {job['ref']} is of the kind {job['routine']}.", "Use bg_status or bg_stop for it.")
    return job


def latest(ctx: Context, id: str, routines: Collection[str] = GRAPHS) -> Job:
    """A run that was resumed goes on under a new id, and the old one leads there."""
    job = visible(ctx, id, routines)
    while job.get("resumed_as"):
        job = visible(ctx, job["resumed_as"])
    return job


def status(ctx: Context, job: Job, wait: float | None = 0) -> Result:
    """The job, with its steps if it has any. Waiting ends early when it ends, or only a caller can move it on."""
    Number(0, LONGEST_WAIT, whole=False).clean("wait", wait or 0)
    is_graph = job["routine"] in GRAPHS

    def needs_caller(now: Job) -> bool:
        if not is_graph:
            progress.tell(f"{now['ref']} is {now['status']}", 0, 0)
            return False
        view = dag.view(ctx, now, results=False)
        ended = sum(step["status"] == "done" for step in view["steps"])
        progress.tell(f"{now['ref']} {one_line(now['title'], 40)}", ended, len(view["steps"]))
        return view["status"] == "waiting" and not _nudge(ctx, view)

    job = jobs.wait(ctx, job["id"], wait, until=needs_caller)
    shown = dag.view(ctx, job) if is_graph else job
    if is_graph and shown["status"] == "waiting" and _nudge(ctx, shown):
        shown["status"] = "running"
    if job["status"] == "queued" and ":repo-" in (job["queue"] or "") and not jobs.has_worker(ctx, job):
        ctx.warnings.append("No worker for this repository is up. The job waits for `nexus worker` in a clone of it.")
    return shown


def _nudge(ctx: Context, view: Job) -> bool:
    """Whether a run that seems to be waiting has a step to start. The engine cannot see that, so start its worker."""
    done = {step["id"] for step in view["steps"] if step["status"] == "done"}
    can_move = any(step["status"] == "pending" and done.issuperset(step["needs"]) for step in view["steps"])
    if can_move:
        jobs.revive(ctx, view)
    return can_move


def line(job: Job) -> str:
    due = f"due {clock.local(job['due_at'])}" if job["status"] == "scheduled" else clock.local(job["created_at"])
    remarks = [job["routine"], who(job["author"]), due, job.get("resumed_as") and f"resumed as {job['resumed_as']}"]
    return f"{job['ref']} [{job['status']}] {job['title']} ({', '.join(filter(None, remarks))})"


def listing(page: Result) -> str:
    return render.listing(page, line)


def text(job: Job, *, for_person: bool = False) -> str:
    lines = [line(job)]
    for step in job.get("steps", ()):
        tries = f", try {step['tries']}" * (step["tries"] > 1)
        after = f" (after {', '.join(step['needs'])})" if step["status"] == "pending" and step["needs"] else ""
        said = one_line(step["error"] or step["output"] or step.get("ask") or step["title"], 160)
        lines.append(f"- {step['id']} [{step['status']}{tries}] {said}{after}")
    for step in job.get("steps", ()):
        if step["status"] == "waiting":
            how = f"`nexus workflows done {job['id']} {step['id']}`" if for_person else _STEP_DONE[job["routine"]]
            lines.append(f"Step {step['id']} is yours. Do it, then use {how}:\n{ends(step['ask'], 8_000)}")
    if job["error"]:
        lines.append(f"{job['error']['message']} {job['error']['next_step']}".strip())
    if outcome := (job["result"] or {}).get("text"):
        lines.append(ends(outcome, 12_000))
    elif job["status"] not in (*ENDED, "waiting") and "steps" not in job:
        how = f"`nexus jobs show {job['id']} --wait`" if for_person else "bg_status and bg_output"
        lines.append(f"Follow it with {how}.")
    if job["routine"] == "command" and (job["result"] or {}).get("value", {}).get("stderr", "").strip():
        lines.append(f"stderr:\n{ends(job['result']['value']['stderr'].rstrip(), 6_000)}")
    return "\n".join(lines)
