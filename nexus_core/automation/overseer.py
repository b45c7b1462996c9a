"""The Overseer's work as durable jobs, for callers that cannot wait for a slow model."""

from nexus_core.agents.overseer import asking, comparing, cost
from nexus_core.automation import actions, following
from nexus_core.automation.engine import jobs
from nexus_core.automation.engine.views import ENDED, Job
from nexus_core.errors import Invalid
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Number
from nexus_core.store.records import given
from nexus_core.text import one_line

_OPERATIONS = ("nexus_ask_overseer", "nexus_propose_edges")


def _text(result: Result) -> str:
    if "task_id" not in result:
        return comparing.text(result)
    if result["status"] == "pending":
        so_far = f"\nSo far: {result['partial']}" if result.get("partial") else ""
        return f"pending ({result['state']}). Call nexus_get_overseer_result with task_id {result['task_id']}.{so_far}"
    return result["text"] if result["status"] == "done" else f"error: {result['error']['message']}"


def _view(job: Job) -> Result:
    """`status` is pending, done or error. `state` is the job's own, which says more."""
    view = {"task_id": job["id"], "ref": job["ref"], "project": job.get("project"), "state": job["status"]}
    if job["status"] == "done":
        return view | job["result"]["value"] | {"status": "done", "text": job["result"]["text"]}
    if job["status"] in ENDED:
        cancelled = {"code": "cancelled", "message": "The job was cancelled.", "next_step": ""}
        return view | {"status": "error", "error": job["error"] or cancelled}
    return view | {"status": "pending"}


@operation("nexus_ask_overseer_start", "write", "network", toolset="agents", text=_text, atomic=False)
def start(
    ctx: Context, *, question: str, project: str | None = None, follows: int | None = None, model: str | None = None
) -> Result:
    """Ask the Overseer a question in the background. Returns a task_id for nexus_get_overseer_result.

    Args:
        project: "*" for all.
        follows: The id of earlier advice, to go on with that conversation.
    """
    question = asking.checked(ctx, question, project, follows)
    cost.endpoint(ctx, model)
    arguments = given(question=question, project=project, follows=follows, model=model)
    return _view(actions.start_operation(ctx, _OPERATIONS[0], arguments, title=f"Overseer: {one_line(question, 80)}"))


@operation("nexus_get_overseer_result", "read", toolset="agents", text=_text, atomic=False, long=True)
def result(ctx: Context, *, task_id: str, wait: float = 0) -> Result:
    """Get the answer to a background question to the Overseer: pending, done or error.

    Args:
        wait: Seconds to wait for it to end.
    """
    Number(0, following.LONGEST_WAIT, whole=False).clean("wait", wait)
    job = jobs.get(ctx, task_id, "task_id")
    if job["routine"] != actions.call_operation.name or job["arguments"].get("name") not in _OPERATIONS:
        raise Invalid(f"task_id: {job['ref']} is no job of the Overseer's.", "Use bg_status for it.")
    view = _view(job := jobs.wait(ctx, job["id"], wait))
    return view | {"partial": jobs.output(ctx, job["id"])[0]} if view["status"] == "pending" else view


@operation("nexus_propose_edges", "write", "network", toolset="agents", text=_text, atomic=False, long=True)
def propose_edges(
    ctx: Context,
    *,
    decision_id: int,
    candidate_pool_size: int = 10,
    project_scope: str | None = None,
    model: str | None = None,
    background: bool = False,
) -> Result:
    """Have a model suggest links between a decision and those near it. They wait for the user's review.

    Args:
        candidate_pool_size: How many decisions to compare it with; at most 30 are.
        project_scope: Where to find them. Default: the decision's project. "*" means all.
        background: Return at once, with a task_id for nexus_get_overseer_result.
    """
    size = max(1, min(candidate_pool_size, comparing.MOST_CANDIDATES))
    if not background:
        return comparing.around(ctx, decision_id, size, project_scope, model)
    decision, scope = comparing.subject(ctx, decision_id, project_scope)
    cost.endpoint(ctx, model)
    arguments = given(decision_id=decision_id, candidate_pool_size=size, project_scope=scope, model=model)
    return _view(
        actions.start_operation(ctx, _OPERATIONS[1], arguments, title=f"Overseer: links for {decision['ref']}")
    )
