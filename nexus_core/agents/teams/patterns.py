"""Several members on one task: in a row, side by side, one on many parts, or under a manager."""

import re
from collections.abc import Sequence
from typing import NotRequired

from typing_extensions import TypedDict

from nexus_core.agents.teams import effort, members, single
from nexus_core.agents.teams.effort import WIDTH_LIMIT, Effort, Step
from nexus_core.agents.teams.members import Member
from nexus_core.errors import Invalid
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.text import one_line

_PLACEHOLDER = r"\{(index|item|count)\}"
_COMBINE = (
    "Combine the reports above into one answer to the task. Keep each finding once, with its source. Say where they"
    " disagree, and which parts failed and so are not covered."
)


class Assignment(TypedDict):
    agent: str
    task: NotRequired[str]


def _cast(
    ctx: Context,
    task: str,
    agents: Sequence[str] | None,
    own: tuple[str, Sequence[Assignment] | None],
    model: str | None,
    project: str | None,
) -> list[tuple[Member, str]]:
    """Each member with its message, from a list of names or from the argument that gives each its own task."""
    argument, assignments = own
    if bool(agents) == bool(assignments):
        raise Invalid(f"This needs either agents or {argument}.", "Pass one of them. agent_list shows who there is.")
    assignments = assignments or [{"agent": name} for name in agents or ()]
    effort.within(f"The number of {'agents' if agents else argument}", len(assignments), WIDTH_LIMIT)
    messages = [effort.required("task", f"{task}\n\n{each.get('task', '')}") for each in assignments]
    found = members.several(ctx, [each["agent"] for each in assignments], model, project)
    return list(zip(found, messages, strict=True))


def _combined(work: Effort, member: Member, task: str, items: Sequence[Result]) -> str:
    if not any(item["ok"] for item in items):
        return ""
    step = Step("Combine", member.copy(), _COMBINE, [("The task", task), *effort.reports(items)], tools=False)
    return work.take(step).get("response", "")


@operation("agent_pipeline", "write", "files", "network", toolset="agents", atomic=False, long=True, text=effort.text)
def pipeline(
    ctx: Context,
    *,
    task: str = "",
    agents: list[str] | None = None,
    steps: list[Assignment] | None = None,
    context: str = "",
    model: str | None = None,
    max_requests: int | None = None,
    max_total_tokens: int | None = None,
    max_cost: float | None = None,
    project: str | None = None,
) -> Result:
    """Pass a task through agents or personas in order, each given the answers so far. A failure ends it there.

    Args:
        agents: Names from agent_list.
        steps: In place of agents, to give each a task of its own after the common one.
        max_cost: US dollars, for all steps together.
    """
    cast, known = _cast(ctx, task, agents, ("steps", steps), model, project), effort.background(context)
    for member, _ in cast:
        member.endpoint(ctx)
    with effort.begin(ctx, max_requests, max_total_tokens, max_cost) as work:
        for number, (member, message) in enumerate(cast, start=1):
            if not all(item["ok"] for item in work.items):
                work.skip(f"Step {number}", member, "Not started, as an earlier step failed.")
                continue
            place = "\n\nOthers have worked on this before you, above. Build on that, and do your own part."
            work.take(
                Step(f"Step {number}", member, message + place * (number > 1), known + effort.reports(work.items))
            )
        return work.result(work.items[-1].get("response", ""))


@operation("agent_parallel", "write", "files", "network", toolset="agents", atomic=False, long=True, text=effort.text)
def parallel(
    ctx: Context,
    *,
    task: str = "",
    agents: list[str] | None = None,
    tasks: list[Assignment] | None = None,
    aggregate: bool = False,
    context: str = "",
    model: str | None = None,
    max_requests: int | None = None,
    max_total_tokens: int | None = None,
    max_cost: float | None = None,
    project: str | None = None,
) -> Result:
    """Have several agents or personas work at once, on one budget. One that fails does not stop the others.

    Args:
        agents: Names from agent_list.
        tasks: In place of agents, to give each a task of its own after the common one.
        aggregate: Have a model combine their answers into one.
        max_cost: US dollars, for all steps together.
    """
    cast, known = _cast(ctx, task, agents, ("tasks", tasks), model, project), effort.background(context)
    steps = [Step(f"Task {number}", *each, known) for number, each in enumerate(cast, start=1)]
    with effort.begin(ctx, max_requests, max_total_tokens, max_cost) as work:
        items = work.take_all("Asking", steps)
        whole = "\n\n".join(dict.fromkeys(message for _, message in cast))
        return work.result(_combined(work, members.plain("worker", model), whole, items) if aggregate else "")


def _filled(task: str, items: Sequence[str] | None, count: int) -> list[tuple[str, str]]:
    """Each part's title and message."""
    if items and "{item}" not in task:
        task += "\n\n{item}"
    parts = []
    for index, item in enumerate(items or [""] * count, start=1):
        values = {"index": str(index), "count": str(len(items or ()) or count), "item": item}
        # Splitting on a group leaves the placeholders' names at the odd places.
        pieces = [values[piece] if place % 2 else piece for place, piece in enumerate(re.split(_PLACEHOLDER, task))]
        if sum(map(len, pieces)) > effort.TEXT_LIMIT:
            raise Invalid(f"Part {index} has more than {effort.TEXT_LIMIT:,} characters.", "Shorten task or the item.")
        parts.append((f"Part {index}" + f": {one_line(item, 60)}" * bool(item), "".join(pieces)))
    return parts


@operation("agent_fanout", "write", "files", "network", toolset="agents", atomic=False, long=True, text=effort.text)
def fanout(
    ctx: Context,
    *,
    task: str,
    count: int | None = None,
    items: list[str] | None = None,
    agent: str | None = None,
    aggregate: bool = False,
    context: str = "",
    model: str | None = None,
    max_requests: int | None = None,
    max_total_tokens: int | None = None,
    max_cost: float | None = None,
    project: str | None = None,
) -> Result:
    """Work on many parts of a task at once, on one budget. Parts that do not fit in it are reported, and not sent.

    Args:
        task: {index} (from 1), {count} and {item} are filled in. Without {index} or items, a model splits it.
        count: How many workers, up to 100; or the most parts to split it into. Default: 4.
        items: In place of count, one worker for each of these, such as files.
        agent: Whose role the workers take. They only read. Default: the model with no role.
        aggregate: Have a model combine their answers into one.
        max_cost: US dollars, for all steps together.
    """
    task, known = effort.required("task", task), effort.background(context)
    if items is not None and count not in (None, len(items)):
        raise Invalid(f"count is {count}, and items has {len(items)}.", "Leave count out.")
    if items is None and "{item}" in task:
        raise Invalid("task has {item}, and there are no items.", "Pass items.")
    width = len(items) if items is not None else 4 if count is None else count
    effort.within("count" if items is None else "The number of items", width, WIDTH_LIMIT)
    worker = members.named(ctx, agent, model, project).copy()
    worker.endpoint(ctx)
    with effort.begin(ctx, max_requests, max_total_tokens, max_cost) as work:
        if items or "{index}" in task:
            parts = _filled(task, items, width)
        else:
            known = [*known, ("The whole task", task)]
            message = f"Split the task into at most {width} parts that do not overlap and can be done independently."
            split = work.take(Step("Split", worker, message, known, effort.shape(parts=effort.some(str, 1, width))))
            parts = _filled("Do only this part of the task: {item}", split.get("output", {}).get("parts"), 0)
        answers = work.take_all("Working on the parts", [Step(title, worker, part, known) for title, part in parts])
        return work.result(_combined(work, worker, task, answers) if aggregate else "")


@operation(
    "agent_hierarchical", "write", "files", "network", toolset="agents", atomic=False, long=True, text=effort.text
)
def hierarchical(
    ctx: Context,
    *,
    task: str,
    manager: str | None = None,
    workers: list[str] | None = None,
    max_rounds: int = 2,
    max_tasks: int = 5,
    context: str = "",
    model: str | None = None,
    max_requests: int | None = None,
    max_total_tokens: int | None = None,
    max_cost: float | None = None,
    project: str | None = None,
) -> Result:
    """Have a manager assign parts of a task to workers, review their reports, send work back, and give one answer.

    Args:
        manager: Default: the model with no role.
        workers: Whom it may assign to. Default: all of agent_list.
        max_rounds: Of assignments, up to 5.
        max_tasks: In each round, up to 20.
        max_cost: US dollars, for all steps together.
    """
    task = effort.required("task", task)
    rounds, most = effort.within("max_rounds", max_rounds, 5), effort.within("max_tasks", max_tasks, 20)
    boss = members.named(ctx, manager, model, project, otherwise="manager")
    among = single.shortlist(members.several(ctx, workers, model, project), task)
    (name, team), known = single.choice(among), [*effort.background(context), ("The whole task", task)]
    first = f"You manage the team. Assign at most {most} tasks that can be done side by side, each complete in itself."
    later = "Review the reports. Assign tasks only for what failed, is wrong or is missing. Assign none if all is well."
    done: list[Result] = []
    with effort.begin(ctx, max_requests, max_total_tokens, max_cost) as work:
        for number in range(1, rounds + 1):
            form = effort.shape(assignments=effort.some(effort.shape(agent=name, task=str), 0 if done else 1, most))
            seen = known + effort.reports(done)
            step = Step("Review" if done else "Assign", boss, later if done else first, [team, *seen], form, not done)
            if not (assigned := work.take(step).get("output", {}).get("assignments")):
                break
            steps = [
                Step(f"Task {number}.{place}: {one_line(each['task'], 60)}", among[each["agent"]], each["task"], seen)
                for place, each in enumerate(assigned, start=1)
            ]
            done += work.take_all(f"Round {number}", steps)
        return work.result(_combined(work, boss, task, done))
