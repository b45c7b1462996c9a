"""Giving a task to one member: one that is named, one that a model picks, or one that tries until it is done."""

from collections.abc import Sequence
from typing import Any, Literal

from nexus_core.agents import roster
from nexus_core.agents.teams import effort, members
from nexus_core.agents.teams.effort import Step
from nexus_core.agents.teams.members import Member
from nexus_core.errors import Forbidden, NexusError, NotFound
from nexus_core.runtime import policy, progress, render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.records import check_window
from nexus_core.text import count, ends, one_line
from nexus_core.workspace import commands

SHORTLIST = 30
_DONE = "DONE"


def _member_line(item: Result) -> str:
    about = f"agent, {item['status']}, can {roster.abilities(item)}" if item["kind"] == "agent" else "persona"
    return f"{one_line(item['name'])} ({about}): {one_line(item['description'])}"


@operation("agent_list", "read", toolset="agents", text=lambda page: render.listing(page, _member_line))
def list_members(ctx: Context, *, project: str | None = None, limit: int = 100, offset: int = 0) -> Result:
    """List whoever a task can be given to: the pool's agents, which remember, then the personas, which start fresh."""
    check_window(limit, offset)
    everyone, items = members.several(ctx, None, project=project), []
    for member in everyone[offset : offset + limit]:
        item = {"id": member.name, "kind": "persona", "ref": f"persona:{member.name}", "project": None}
        if member.agent:
            agent = roster.described(ctx, member.agent)
            item = {field: agent[field] for field in (*item, "status", "grants")}
        items.append(item | {"name": member.name, "description": member.description, "model": member.model})
    return {"items": items, "total": len(everyone)}


@operation("agent_delegate", "write", "files", "network", toolset="agents", atomic=False, long=True, text=effort.text)
def delegate(
    ctx: Context,
    *,
    agent: str,
    task: str,
    context: str = "",
    model: str | None = None,
    max_requests: int | None = None,
    max_total_tokens: int | None = None,
    max_cost: float | None = None,
    project: str | None = None,
) -> Result:
    """Give a task to a persona or to an agent of the pool, and get its answer. It can read the project's files.

    Args:
        agent: A name from agent_list.
        context: What it should know first. It sees nothing of your conversation.
        model: For a persona. An agent of the pool keeps its own.
        max_cost: US dollars, for all steps together.
    """
    member = members.named(ctx, effort.required("agent", agent), model, project)
    with effort.begin(ctx, max_requests, max_total_tokens, max_cost) as work:
        item = work.take(Step("Task", member, effort.required("task", task), effort.background(context)))
        return work.result(item.get("response", ""), agent=member.name)


def shortlist(candidates: Sequence[Member], task: str) -> dict[str, Member]:
    """As many as a model can choose among. Past that, those whose role shares words with the task come first."""
    if not candidates:
        raise NotFound("There is no agent or persona to choose from.", "Add one with agent_create or nero_spawn.")
    likely = members.by_words(candidates, task[:4_000]) if len(candidates) > SHORTLIST else []
    return dict(list({member.name: member for member in (*likely, *candidates)}.items())[:SHORTLIST])


def choice(among: dict[str, Member]) -> tuple[Any, tuple[str, str]]:
    """The type of a name among these, and the material that introduces them."""
    lines = (f"{name}: {one_line(member.description, 300)}" for name, member in among.items())
    return Literal[tuple(among)], ("The team", "\n".join(lines))


def _route_text(result: Result) -> str:
    return effort.text(result, [f"Routed to {one_line(result['agent'])}: {one_line(result['reason'], 500)}"])


@operation("agent_route", "write", "files", "network", toolset="agents", atomic=False, long=True, text=_route_text)
def route(
    ctx: Context,
    *,
    task: str,
    agents: list[str] | None = None,
    context: str = "",
    execute: bool = True,
    model: str | None = None,
    max_requests: int | None = None,
    max_total_tokens: int | None = None,
    max_cost: float | None = None,
    project: str | None = None,
) -> Result:
    """Have a model pick the agent or persona that suits a task, and give the task to that one.

    Args:
        agents: Whom to choose among. Default: all of agent_list.
        execute: If false, only say who it would be.
        max_cost: US dollars, for all steps together.
    """
    task, known = effort.required("task", task), effort.background(context)
    among = shortlist(members.several(ctx, agents, model, project), task)
    name, team = choice(among)
    question, form = "Pick the one member of the team who suits the task best.", effort.shape(reason=str, agent=name)
    with effort.begin(ctx, max_requests, max_total_tokens, max_cost) as work:
        step = Step("Route", members.plain("router", model), question, [team, ("The task", task)], form, tools=False)
        picked = work.take(step).get("output", {})
        item = work.take(Step("Task", among[picked["agent"]], task, known)) if picked and execute else {}
        return work.result(item.get("response", ""), **picked)


def _require_check(ctx: Context, check: str) -> None:
    """Refuse before anything is spent. The right to ask agents is not the right to run commands."""
    commands.execute.admit(ctx)
    if ctx.tools is not None and commands.execute.name not in ctx.tools:
        raise Forbidden("check needs cmd_execute, which this caller was not granted.", "Only the user can grant it.")
    policy.command(ctx, check)


def _checked(ctx: Context, check: str, item: Result) -> tuple[bool, str]:
    progress.tell("Running the check", 0, 0)
    outcome = commands.spawn.function(ctx, command=check, stdin=item["response"], timeout=600)
    said = ends(commands.outcome_text(outcome), 8_000)
    item["check"] = {"exit_code": outcome["exit_code"], "output": said}
    return outcome["exit_code"] == 0 and not outcome["timed_out"], said


@operation(
    "agent_loop", "exec", "write", "files", "network", toolset="agents", atomic=False, long=True, text=effort.text
)
def loop(
    ctx: Context,
    *,
    task: str,
    agent: str | None = None,
    check: str = "",
    max_iterations: int = 5,
    context: str = "",
    model: str | None = None,
    max_requests: int | None = None,
    max_total_tokens: int | None = None,
    max_cost: float | None = None,
    project: str | None = None,
) -> Result:
    """Have an agent work on a task in rounds, until a command passes or else until it says that it is done.

    Args:
        agent: Only an agent of the pool with the user's grant can change files. Default: the model with no role.
        check: A command, run after each round with the answer on stdin. If it fails, the agent is shown its output.
        max_iterations: Up to 20.
        max_cost: US dollars, for all steps together.
    """
    task, known = effort.required("task", task), effort.background(context)
    rounds, member = effort.within("max_iterations", max_iterations, 20), members.named(ctx, agent, model, project)
    if check := check.strip():
        _require_check(ctx, check)
    ending = f"If the task is now wholly done, end with a line that says only {_DONE}. If not, say what is left."
    message, answer = f"{task}\n\n{f'This command will check the result: {check}' if check else ending}", ""
    earlier: list[tuple[str, str]] = []
    with effort.begin(ctx, max_requests, max_total_tokens, max_cost) as work:
        for number in range(1, rounds + 1):
            item = work.take(Step(f"Round {number}", member, message, known + earlier))
            if not item["ok"]:
                return work.result(answer, finished=False)
            answer = item["response"]
            earlier = [] if member.agent else [("Your last round, to go on from", answer)]
            if check:
                try:
                    finished, said = _checked(ctx, check, item)
                except NexusError as error:
                    if ctx.cancelled():
                        raise
                    return work.result(answer, finished=False, unfinished=f"The check could not be run: {error}")
                earlier.append(("The check failed", said))
            else:
                before, _, last = answer.strip().rpartition("\n")
                if finished := last.strip(" *_.`").upper() == _DONE:
                    answer = before.strip() or answer
            if finished:
                return work.result(answer, finished=True)
        why = f"the check still fails. {ends(said, 1_500)}" if check else "it had not said that it was done."
        return work.result(answer, finished=False, unfinished=f"After {count(rounds, 'round')}, {why}")
