"""Reasoning that looks at the project: ReAct, and plan-and-execute."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

from nexus_core.adapters.model_types import Message
from nexus_core.agents import calls
from nexus_core.agents.teams import effort, members
from nexus_core.agents.teams.effort import Effort, Step
from nexus_core.agents.teams.members import Material, Member
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.text import count, ends, one_line

_REACT = (
    "Work in a loop. Say in a sentence what you know and what you need next, call a tool, and read what it gives."
    " Once you have the evidence, give the answer and call no tool."
)
_PLAN = (
    "Plan the goal in at most {most} steps, which are numbered from 1. Whoever does a step sees only the goal and the"
    " results of the earlier steps in its depends_on. Steps that do not depend on each other run side by side."
)
_CONCLUDE = "From the results above, give the final answer for the goal. Say what failed or was left undone."


def _trace(messages: Sequence[Message]) -> list[Result]:
    """Each tool call with the thought before it and what came back. Servers may use one id again in a later reply."""
    trace: list[Result] = []
    waiting: dict[str, Result] = {}
    for message in messages:
        for place, call in enumerate(message.get("calls", ())):
            thought = "" if place else message["text"].strip()
            waiting[call["id"]] = {"thought": thought, "action": call["name"], "arguments": call["arguments"]}
        if message["role"] == "tool":
            seen = {"observation": ends(message["text"], 2_000), "failed": message["failed"]}
            trace.append(waiting[message["id"]] | seen)
    return trace


def _react_text(result: Result) -> str:
    lines = []
    for step in result["trace"][-30:]:
        lines += [f"Thought: {one_line(step['thought'], 300)}"] * bool(step["thought"])
        lines.append(one_line(f"Action: {step['action']} {json.dumps(step['arguments'], ensure_ascii=False)}"))
        lines.append(f"Observation: {one_line(step['observation'])}")
    return effort.text(result, lines)


@operation("reason_react", "write", "files", "network", toolset="agents", atomic=False, long=True, text=_react_text)
def react(
    ctx: Context,
    *,
    task: str,
    max_steps: int = 10,
    context: str = "",
    model: str | None = None,
    max_requests: int | None = None,
    max_total_tokens: int | None = None,
    max_cost: float | None = None,
    project: str | None = None,
) -> Result:
    """ReAct: have a model think, read or search the project and observe, until it can answer. Returns each step.

    Args:
        max_steps: The most replies, up to 40.
        max_cost: US dollars, for all steps together.
    """
    message, thinker = f"{effort.required('task', task)}\n\n{_REACT}", members.plain("reasoning", model, project)
    trace: list[Result] = []

    def follow(reply: calls.Reply) -> None:
        trace[:] = _trace(reply.messages)

    with effort.begin(ctx, max_requests, max_total_tokens, max_cost) as work:
        step = Step("Think and act", thinker, message, effort.background(context))
        item = work.take(step, max_steps=effort.within("max_steps", max_steps, 40), on_step=follow)
        stopped = f"It stopped after {count(len(trace), 'action')}." if trace and not item["ok"] else ""
        return work.result(item.get("response", ""), unfinished=stopped, trace=trace)


def _in_order(steps: list[Any]) -> list[Any]:
    for number, step in enumerate(steps, start=1):
        step.depends_on = sorted(set(step.depends_on or ()))
        if not all(0 < need < number for need in step.depends_on):
            raise ValueError(f"step {number} can depend only on earlier steps, which are numbered from 1")
    return steps


def _plan_form(most: int) -> Any:
    from pydantic import AfterValidator

    steps = effort.some(effort.shape(task=str, depends_on=(list[int] | None, None)), 1, most)
    return effort.shape(steps=Annotated[steps, AfterValidator(_in_order)])


def _carry_out(work: Effort, member: Member, known: Material, steps: list[Result]) -> list[Result]:
    """In waves of the steps that are ready. One whose input failed is not started."""
    done: dict[int, Result] = {}
    while len(done) < len(steps):
        wave = {}
        for number, step in enumerate(steps, start=1):
            if number in done or not done.keys() >= set(step["depends_on"]):
                continue
            title, needed = f"Step {number}", [done[need] for need in step["depends_on"]]
            if all(item["ok"] for item in needed):
                message = f"Do only this step towards the goal: {step['task']}"
                wave[number] = Step(title, member, message, [*known, *effort.reports(needed)])
            else:
                done[number] = work.skip(title, member, "Not started, as a step that it needs failed.")
        stage = f"{len(done)} of {count(len(steps), 'step')} done; next"
        done |= zip(wave, work.take_all(stage, list(wave.values())), strict=True)
    return [done[number] for number in sorted(done)]


def _plan_text(result: Result) -> str:
    lines = []
    for number, step in enumerate(result["plan"], start=1):
        after = f" (after {', '.join(map(str, step['depends_on']))})" if step["depends_on"] else ""
        lines.append(f"{number}. {one_line(step['task'], 500)}{after}")
    return effort.text(result, lines)


@operation("reason_plan", "write", "files", "network", toolset="agents", atomic=False, long=True, text=_plan_text)
def plan(
    ctx: Context,
    *,
    goal: str,
    execute: bool = True,
    max_steps: int = 6,
    agent: str | None = None,
    context: str = "",
    model: str | None = None,
    max_requests: int | None = None,
    max_total_tokens: int | None = None,
    max_cost: float | None = None,
    project: str | None = None,
) -> Result:
    """Plan and execute: have a model break a goal into steps, do them in the order that they need, and conclude.

    Args:
        execute: If false, only return the plan.
        max_steps: Up to 20.
        agent: Who does it. Only an agent of the pool with the user's grant can change files.
        max_cost: US dollars, for all steps together.
    """
    known = [*effort.background(context), ("The goal", effort.required("goal", goal))]
    most = effort.within("max_steps", max_steps, 20)
    member, answer = members.named(ctx, agent, model, project, otherwise="reasoning"), ""
    with effort.begin(ctx, max_requests, max_total_tokens, max_cost) as work:
        planned = work.take(Step("Plan", member, _PLAN.format(most=most), known, _plan_form(most)))
        steps = planned.get("output", {}).get("steps", [])
        done = _carry_out(work, member, known, steps) if execute else []
        if any(item["ok"] for item in done):
            last = Step("Conclude", member.copy(), _CONCLUDE, known + effort.reports(done), tools=False)
            answer = work.take(last).get("response", "")
        return work.result(answer, plan=steps)
