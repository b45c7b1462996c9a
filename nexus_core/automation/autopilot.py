"""Autopilot: a model turns a goal into a plan, and agents work through it. Each finished step is a checkpoint."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nexus_core.automation import assistant, dag, following, placeholders, workflows
from nexus_core.automation.engine import jobs, routines
from nexus_core.automation.engine.views import ENDED, Job
from nexus_core.automation.steps import Step
from nexus_core.errors import NexusError, NotFound, Unavailable
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Number, Text
from nexus_core.text import one_line

if TYPE_CHECKING:
    from nexus_core.automation.engine.flow import Flow

STEPS = 8
REVIEW = "review"
_GOAL_LIMIT = 20_000
_REPORTS = 5
"""How many of the latest steps' reports each step is shown."""
_PLANNER = """You plan work on the software project in the current workspace. Look at it if you need to, but change \
nothing. Break the goal into at most {most} steps that are done in order, each by an agent that sees only the goal, \
the plan and the latest reports. Use as few as will do. Each names what to do and how to tell that it is done."""


@dataclass
class Plan:
    steps: list[str]


@routines.job("plan")
def plan(ctx: Context, *, goal: str, model: str, max_steps: int, review: bool, allow: list[str]) -> Result:
    reply = assistant.ask(ctx, goal, _PLANNER.format(most=max_steps), model, output=Plan)
    planned = [step.strip() for step in reply.output.steps if step.strip()]
    if not 0 < len(planned) <= max_steps:
        message = f"The model planned {len(planned)} steps, and 1 to {max_steps} are allowed."
        raise Unavailable(message, "Resume to plan again, or start with a narrower goal or a higher max_steps.")
    return {"graph": _graph(goal, planned, model, review, allow), "text": _numbered(planned), **reply.figures()}


def _numbered(planned: list[str]) -> str:
    return "\n".join(f"{number}. {one_line(step, 600)}" for number, step in enumerate(planned, start=1))


def _graph(goal: str, planned: list[str], model: str, review: bool, allow: list[str]) -> list[Step]:
    context = placeholders.escaped(f"Goal: {goal}\n\nPlan:\n{_numbered(planned)}")
    graph: list[Step] = []
    if review:
        ask = f"Approve this plan, with any remarks for the agents as your result.\n{context}"
        graph.append({"id": REVIEW, "description": "Approve the plan", "ask": ask, "needs": []})
        context += "\n\nRemarks of whoever approved it: {{" + REVIEW + "}}"
    for number, step in enumerate(planned, start=1):
        reports = "".join(f"\n\nReport of step {n}:\n{{{{{n}}}}}" for n in range(max(1, number - _REPORTS), number))
        task = f"Do step {number} alone, then report briefly. An interrupted try may have done part of it already."
        graph.append(
            {
                "id": str(number),
                "description": one_line(step),
                "prompt": f"{context}{reports}\n\n{task}\n{placeholders.escaped(step)}",
                "needs": [graph[-1]["id"]] if graph else [],
                "model": model,
                "allow": allow,
                "may_give_up": True,
            }
        )
    return graph


@routines.flow("autopilot")
def mission(
    flow: "Flow", *, request: Result, graph: list[Step] | None = None, earlier: Mapping[str, str] | None = None
) -> Result:
    if not graph:
        planned = flow.wait(flow.start(dag.PLAN, plan, request, title="Planning"))
        if planned["status"] != "done":
            error = planned["error"] or {"message": "It was cancelled.", "next_step": ""}
            raise NexusError(f"Planning failed. {error['message']}", error["next_step"])
        graph = planned["result"]["graph"]
    return dag.run(flow, graph=graph or [], inputs={}, earlier=earlier or {})


@operation("autopilot_start", "exec", "network", toolset="automation", text=following.text, atomic=False, long=True)
def start(
    ctx: Context,
    *,
    goal: str,
    allow: list[assistant.Allowance] | None = None,
    review: bool = False,
    max_steps: int = STEPS,
    model: str = "",
    wait: float = 0,
) -> Result:
    """Start a mission: a model plans the goal, and agents do its steps in the background.

    Args:
        allow: What the agents may do besides reading. Without write, they only report.
        review: Wait after planning, until autopilot_resume approves the plan.
        wait: Seconds to wait for it to end.
    """
    goal = Text(_GOAL_LIMIT, required=True).clean("goal", goal)
    Number(1, 30).clean("max_steps", max_steps)
    assistant.check(ctx, model, allow or ())
    request = {"goal": goal, "model": model, "max_steps": max_steps, "review": review, "allow": allow or []}
    return workflows.launch(ctx, (mission, {"request": request}, goal), wait)


def _find(ctx: Context, id: str) -> Job:
    if not id.strip():
        if not (newest := jobs.page(ctx, routines=[mission.name], limit=1)["items"]):
            raise NotFound("This project has no mission.", "Start one with autopilot_start or `nexus autopilot`.")
        id = newest[0]["id"]
    return following.latest(ctx, id, [mission.name])


@operation("autopilot_status", "read", toolset="automation", text=following.text, atomic=False, long=True)
def status(ctx: Context, *, id: str = "", wait: float = 0) -> Result:
    """Show a mission's plan, with each step's state and report.

    Args:
        id: Default: this project's latest mission.
        wait: Seconds to wait for it to end.
    """
    return following.status(ctx, _find(ctx, id), wait)


@operation("autopilot_resume", "exec", "network", toolset="automation", text=following.text, atomic=False, long=True)
def resume(ctx: Context, *, id: str = "", wait: float = 0) -> Result:
    """Continue a mission from its last checkpoint after a failure, a cancel or a restart, or approve its plan.

    Args:
        id: Default: this project's latest mission.
        wait: Seconds to wait for it to end.
    """
    job = _find(ctx, id)
    request = job["arguments"]["request"]
    assistant.check(ctx, request["model"], request["allow"])
    if dag.view(ctx, job)["status"] == "waiting":
        return workflows.step_done.function(ctx, id=job["id"], step=REVIEW, result="None.", wait=wait)
    return workflows.resume(ctx, job, mission, wait)


@operation("autopilot_cancel", "exec", toolset="automation", atomic=False)
def cancel(ctx: Context, *, id: str = "") -> Result:
    """Stop a mission. Its finished steps are kept, and autopilot_resume goes on from them.

    Args:
        id: Default: this project's latest mission.
    """
    job = _find(ctx, id)
    if job["status"] not in ENDED:
        job = jobs.cancel(ctx, job["id"])
    view = dag.view(ctx, job)
    done = sum(step["status"] == "done" for step in view["steps"])
    return view | {"receipt": f"{job['ref']} is {job['status']}, with {done} of {len(view['steps'])} steps done"}
