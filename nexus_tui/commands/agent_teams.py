"""The commands of `nexus agent` that orchestrate, reason and look at images."""

import base64
import sys
from collections.abc import Callable
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from nexus_core.agents import vision
from nexus_core.agents.reasoning import acting, reflection, tree
from nexus_core.agents.teams import patterns, single
from nexus_core.runtime.operation import Operation, Result
from nexus_tui.commands import options as opt
from nexus_tui.commands.model_options import Cost, Model, Requests, Tokens, Words, message_of
from nexus_tui.commands.output import run

app = typer.Typer()
TEAMS, REASONING = "Personas and teams", "Reasoning and vision"
Who = Annotated[str | None, typer.Option("--agent", "-a", help="An agent or a persona. Default: the plain model.")]
Names = Annotated[str, typer.Argument(help="Agents or personas, with commas between them.")]
Among = Annotated[list[str] | None, typer.Option("--among", help="Only these agents or personas. Default: everyone.")]
Background = Annotated[
    Path | None, typer.Option("--context", help="A file that it should read first, or - for standard input.")
]
Combine = Annotated[bool, typer.Option("--combine", help="Have a model combine the answers into one.")]


def _run(
    operation: Operation[...],
    arguments: Result,
    *,
    context: Background = None,
    model: Model = None,
    requests: Requests = None,
    tokens: Tokens = None,
    cost: Cost = None,
    project: opt.Project = None,
    as_json: opt.Json = False,
) -> None:
    """Exits 1 if any part failed."""
    shared: Result = {"model": model, "max_requests": requests, "max_total_tokens": tokens, "max_cost": cost}
    if project is not None:
        shared["project"] = project
    result = run(operation, as_json)(context=opt.read_text(context) if context else "", **shared, **arguments)
    raise typer.Exit(int(result["status"] != "done"))


def _runs(operation: Operation[...], panel: str) -> Callable[[Callable[..., Result]], object]:
    """Make a command of a function that gives the operation's own arguments. The options of `_run` follow its own."""
    shared = {name: it for name, it in signature(_run).parameters.items() if it.kind is it.KEYWORD_ONLY}
    if "project" not in signature(operation.function).parameters:
        del shared["project"]

    def declare(arguments: Callable[..., Result]) -> object:
        own = signature(arguments).parameters

        @wraps(arguments)
        def command(**typed: Any) -> None:
            _run(operation, arguments(**{name: typed.pop(name) for name in own}), **typed)

        vars(command)["__signature__"] = Signature([*own.values(), *shared.values()])
        return app.command(rich_help_panel=panel)(command)

    return declare


@app.command(rich_help_panel=TEAMS)
def team(
    project: opt.Project = None, limit: opt.Limit = 100, offset: opt.Offset = 0, as_json: opt.Json = False
) -> None:
    """List whoever can be given a task: your agents, then the personas.

    Example: `nexus agent team`
    """
    run(single.list_members, as_json)(project=project, limit=limit, offset=offset)


@_runs(single.delegate, TEAMS)
def delegate(name: Annotated[str, typer.Argument(help="An agent or a persona.")], task: Words) -> Result:
    """Give one task to a persona or an agent.

    Example: `git diff | nexus agent delegate code-reviewer review this change --context -`
    """
    return {"agent": name, "task": message_of(task)}


@_runs(single.route, TEAMS)
def route(
    task: Words,
    among: Among = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say who it would be.")] = False,
) -> Result:
    """Have a model pick who suits a task, and give it to that one.

    Example: `nexus agent route why is the orders query slow?`
    """
    return {"task": message_of(task), "agents": opt.split(among), "execute": not dry_run}


@_runs(single.loop, TEAMS)
def loop(
    task: Words,
    agent: Who = None,
    check: Annotated[str, typer.Option(help="A command that passes when the task is done.")] = "",
    rounds: Annotated[int, typer.Option("--max-rounds", help="The most rounds, up to 20.")] = 5,
) -> Result:
    """Have an agent work in rounds, until a check passes or it says that it is done.

    Example: `nexus agent loop --agent fixer --check "pytest -x" make the tests pass`
    """
    return {"task": message_of(task), "agent": agent, "check": check, "max_iterations": rounds}


@_runs(patterns.pipeline, TEAMS)
def pipeline(names: Names, task: Words) -> Result:
    """Pass a task through several agents or personas in order.

    Example: `nexus agent pipeline architect,security-auditor,planner add password reset`
    """
    return {"task": message_of(task), "agents": opt.split([names])}


@_runs(patterns.parallel, TEAMS)
def parallel(names: Names, task: Words, combine: Combine = False) -> Result:
    """Give a task to several agents or personas at once.

    Example: `nexus agent parallel code-reviewer,security-auditor --combine review src/auth`
    """
    return {"task": message_of(task), "agents": opt.split([names]), "aggregate": combine}


@_runs(patterns.fanout, TEAMS)
def fanout(
    task: Annotated[str, typer.Argument(help="In quotes, with {item} or {index}; or else a model splits it.")],
    items: Annotated[list[str] | None, typer.Argument(help="One worker for each, such as files.")] = None,
    count: Annotated[int | None, typer.Option(help="Without items, how many workers. Default: 4.")] = None,
    agent: Who = None,
    combine: Combine = False,
) -> Result:
    """Work on many parts of a task at once, on one budget.

    Example: `nexus agent fanout "Review {item}" src/*.py --agent code-reviewer --max-cost 1`
    """
    if items and count is None and not any(letter.isspace() for letter in task) and "{" not in task:
        raise typer.BadParameter("Put the task in quotes: each word after it would get a worker of its own.")
    return {"task": task, "items": items or None, "count": count, "agent": agent, "aggregate": combine}


@_runs(patterns.hierarchical, TEAMS)
def hierarchy(
    task: Words,
    manager: Annotated[str | None, typer.Option(help="An agent or a persona. Default: the plain model.")] = None,
    among: Among = None,
    rounds: Annotated[int, typer.Option("--max-rounds", help="The most rounds of assignments, up to 5.")] = 2,
) -> Result:
    """Have a manager assign parts of a task, review the reports, and give one answer.

    Example: `nexus agent hierarchy --manager planner is this project ready for a release?`
    """
    return {"task": message_of(task), "manager": manager, "workers": opt.split(among), "max_rounds": rounds}


@_runs(tree.tree_of_thought, REASONING)
def think(
    problem: Words,
    breadth: Annotated[int, typer.Option(help="Next steps proposed for each line, up to 8.")] = 3,
    depth: Annotated[int, typer.Option(help="Steps in a line, up to 8.")] = 3,
    beam: Annotated[int, typer.Option(help="Lines kept at each depth, up to 5.")] = 2,
) -> Result:
    """Tree of thought: explore several lines of reasoning, and answer from the best.

    Example: `nexus agent think how can we shard orders without downtime?`
    """
    return {"problem": message_of(problem), "breadth": breadth, "depth": depth, "beam_width": beam}


@_runs(acting.react, REASONING)
def react(
    task: Words, steps: Annotated[int, typer.Option("--max-steps", help="The most replies, up to 40.")] = 10
) -> Result:
    """ReAct: think, look at the project and observe, showing each step.

    Example: `nexus agent react where is the session timeout set?`
    """
    return {"task": message_of(task), "max_steps": steps}


@_runs(acting.plan, REASONING)
def plan(
    goal: Words,
    agent: Who = None,
    steps: Annotated[int, typer.Option("--max-steps", help="The most steps, up to 20.")] = 6,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the plan.")] = False,
) -> Result:
    """Break a goal into steps, do them, and conclude.

    Example: `nexus agent plan find what blocks a move to Python 3.14`
    """
    return {"goal": message_of(goal), "agent": agent, "max_steps": steps, "execute": not dry_run}


@_runs(reflection.reflect, REASONING)
def reflect(
    task: Words,
    attempt: Annotated[Path | None, typer.Option(help="A file with what was tried. Default: it drafts one.")] = None,
    failures: Annotated[list[str] | None, typer.Option("--failure", help="An error; repeat it for more.")] = None,
    threshold: Annotated[float, typer.Option(help="The score out of 10 that is good enough.")] = 8,
    rounds: Annotated[int, typer.Option("--max-rounds", help="The most revisions, up to 5.")] = 2,
) -> Result:
    """Criticise an attempt and revise it, until it scores well.

    Example: `nexus agent reflect parse ISO weeks --attempt weeks.py --failure "week 53 raises"`
    """
    arguments = {"task": message_of(task), "failures": failures, "threshold": threshold, "max_rounds": rounds}
    return arguments | {"attempt": opt.read_text(attempt) if attempt else ""}


@_runs(reflection.reflect_single, REASONING)
def diagnose(error: Words, action: Annotated[str, typer.Option(help="What was tried.")] = "") -> Result:
    """Give the likely cause of one failure, and a correction.

    Example: `make 2>&1 | nexus agent diagnose - --action make`
    """
    return {"error": message_of(error), "action": action}


@app.command(rich_help_panel=REASONING)
def look(
    image: Annotated[str, typer.Argument(help="A file in the workspace, a URL, or - for standard input.")],
    question: Annotated[list[str] | None, typer.Argument(help="Default: describe it.")] = None,
    model: Model = None,
    cost: Cost = None,
    as_json: opt.Json = False,
) -> None:
    """Ask a vision model about an image.

    Example: `nexus agent look screenshot.png what is wrong with this layout?`
    """
    if image == "-":
        image = f"data:;base64,{base64.b64encode(sys.stdin.buffer.read(2 * vision.SIZE_LIMIT)).decode()}"
    source = image if vision.is_address(image) else str(Path(image).expanduser().absolute())
    run(vision.analyze, as_json)(image=source, prompt=" ".join(question or ()), model=model, max_cost=cost)
