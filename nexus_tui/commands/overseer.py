"""`nexus overseer`, `nexus advice` and `nexus proposals`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from nexus_core.agents.overseer import advice, asking, comparing, proposals
from nexus_core.automation import overseer as background_work
from nexus_core.insight import risks
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Operation
from nexus_core.store.kinds.overseer import ADVICE
from nexus_core.text import printable
from nexus_tui.commands import options as opt
from nexus_tui.commands import output
from nexus_tui.commands.model_options import Model
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import command, group

AdviceId = Annotated[str, typer.Argument(metavar="ID", help="Such as 3 or advice:3.")]
ProposalIds = Annotated[list[str], typer.Argument(metavar="ID...", help="Such as 3 or proposal:3.")]


def _stream(operation: Operation[...], as_json: bool, **arguments: Any) -> None:
    if as_json:
        run(operation, as_json)(**arguments)
        return
    with Context(foreground=True) as ctx, output.showing_answer():
        result = operation(ctx, **arguments)
    typer.secho(printable(f"{result.get('warning', '')}\n{advice.footer(result)}".strip()), dim=True, err=True)


def _latest(project: str | None) -> int:
    with Context() as ctx:
        found = advice.list_advice(ctx, project=project, limit=1)["items"]
    if not found:
        raise typer.BadParameter("There is no earlier answer to continue from.")
    return found[0]["id"]


@command("Agents")
def overseer(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[QUESTION]", help="- reads standard input. Default: an overview.")
    ] = None,
    plan: Annotated[bool, typer.Option("--plan", help="Ask for numbered steps; the words are the goal.")] = False,
    minutes: Annotated[float | None, typer.Option(help="The time that the plan has.")] = None,
    go_on: Annotated[bool, typer.Option("--continue", help="Follow up on the last answer.")] = False,
    background: Annotated[bool, typer.Option("--background", help="Queue it as a job.")] = False,
    result: Annotated[str | None, typer.Option(metavar="JOB", help="Wait for a queued question's answer.")] = None,
    model: Model = None,
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    as_json: opt.Json = False,
) -> None:
    """Ask a model about your project. It answers from your records, and cites them.

    Example: `nexus overseer "what is risky?"`
    """
    question = opt.read_text(Path("-")) if words == ["-"] else " ".join(words or ())
    scope, planning = opt.scope(project, everywhere), plan or minutes is not None
    if (planning and (go_on or background)) or (result and (question or planning or go_on or background)):
        raise typer.BadParameter("--plan goes with neither --continue nor --background, and --result goes alone.")
    if result:
        found = run(background_work.result, as_json)(task_id=result, wait=1_140)
        raise typer.Exit(int(found["status"] != "done"))
    if planning:
        _stream(asking.make_plan, as_json, goal=question, minutes=minutes, project=scope, model=model)
    elif question.lower() == "risks":
        run(risks.get_risks, as_json)(project=scope)
    else:
        question = asking.OVERVIEW if not words or question.lower() == "analyze" else question
        arguments: dict[str, Any] = {"question": question, "project": scope, "model": model}
        arguments["follows"] = _latest(scope) if go_on else None
        if not background:
            _stream(asking.ask, as_json, **arguments)
        elif as_json:
            run(background_work.start, as_json)(**arguments)
        else:
            with Context() as ctx:
                job = background_work.start(ctx, **arguments)
            said = f"Asked as {job['ref']}. For the answer: nexus overseer --result {job['task_id']}"
            print(printable(f"{said}\n{job.get('warning', '')}".strip()))


advice_app = group("advice", "Agents")


@advice_app.callback(invoke_without_command=True)
def advice_group(
    ctx: typer.Context,
    unjudged: Annotated[bool, typer.Option("--unjudged", help="Only what has no verdict.")] = False,
    query: Annotated[str, typer.Option("--grep", "-g", help="Only what holds this text.")] = "",
    limit: opt.Limit = 10,
    offset: opt.Offset = 0,
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    as_json: opt.Json = False,
) -> None:
    """List the Overseer's past advice, and tell it how that went.

    Example: `nexus advice --unjudged`, then `nexus advice verdict 3 wrong the cache was not the cause`
    """
    if ctx.invoked_subcommand is None:
        run(advice.list_advice, as_json)(
            verdict="unjudged" if unjudged else None,
            query=query,
            project=opt.scope(project, everywhere),
            limit=limit,
            offset=offset,
        )


@advice_app.command()
def show(id: AdviceId, as_json: opt.Json = False) -> None:
    """Print an answer, with the conversation that led to it.

    Example: `nexus advice show 3`
    """
    with Context() as ctx:
        said = advice.conversation(ctx, ctx.records.get(ADVICE, opt.record_id("advice", id)))
    if as_json:
        output.print_json(advice.in_full(said[-1]))
    else:
        print(printable("\n\n".join(f"## {each['question']}\n\n{advice.text(each)}" for each in said)))


@advice_app.command()
def verdict(
    id: AdviceId,
    outcome: Annotated[str, typer.Argument(help="accepted, worked, partial, wrong, rejected or unjudged.")],
    note: Annotated[list[str] | None, typer.Argument(help="Why. The Overseer reads this.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Judge an answer. Later answers take it into account.

    Example: `nexus advice verdict 3 worked`
    """
    run(advice.judge, as_json)(
        id=opt.record_id("advice", id), verdict=advice.verdict_of(outcome), note=" ".join(note) if note else None
    )


@advice_app.command()
def task(
    id: AdviceId,
    step: Annotated[int | None, typer.Option(help="Only this step of a plan.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Make a task of an answer, or of each step of a plan that has none.

    Example: `nexus advice task 3`
    """
    run(advice.to_tasks, as_json)(id=opt.record_id("advice", id), step=step)


proposals_app = group("proposals", "Agents")


@proposals_app.callback(invoke_without_command=True)
def proposals_group(
    ctx: typer.Context,
    status: Annotated[
        Literal["pending", "accepted", "rejected", "all"],
        typer.Option("--status", "-s", case_sensitive=False, help="Only these."),
    ] = "pending",
    limit: opt.Limit = 30,
    offset: opt.Offset = 0,
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    as_json: opt.Json = False,
) -> None:
    """Review the links and contradictions that a model proposes between decisions.

    Example: `nexus proposals scan`, then `nexus proposals accept 1 3`
    """
    if ctx.invoked_subcommand is None:
        scope = opt.scope(project, everywhere)
        run(proposals.list_proposals, as_json)(status=status, project=scope, limit=limit, offset=offset)


@proposals_app.command()
def links(
    decision: Annotated[str, typer.Argument(help="Such as 3 or decision:3.")],
    candidates: Annotated[
        int, typer.Option("--candidates", "--pool", min=1, max=30, help="How many decisions to compare it with.")
    ] = 10,
    model: Model = None,
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    as_json: opt.Json = False,
) -> None:
    """Have a model propose links for one decision.

    Example: `nexus proposals links 12`
    """
    run(background_work.propose_edges, as_json)(
        decision_id=opt.record_id("decision", decision),
        candidate_pool_size=candidates,
        project_scope=opt.scope(project, everywhere),
        model=model,
    )


@proposals_app.command()
def scan(
    pairs: Annotated[int, typer.Option(help="How many pairs to compare, up to 200.")] = 20,
    model: Model = None,
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    as_json: opt.Json = False,
) -> None:
    """Have a model look for decisions that contradict each other.

    Example: `nexus proposals scan --pairs 40`
    """
    run(comparing.find_contradictions, as_json)(pairs=pairs, project=opt.scope(project, everywhere), model=model)


@proposals_app.command()
def accept(ids: ProposalIds, as_json: opt.Json = False) -> None:
    """Add proposed links to the graph.

    Example: `nexus proposals accept 1 3`
    """
    run(proposals.review, as_json)(ids=opt.record_ids("proposal", ids) or [], verdict="accept")


@proposals_app.command()
def reject(ids: ProposalIds, as_json: opt.Json = False) -> None:
    """Turn proposals down. Those pairs are not proposed again.

    Example: `nexus proposals reject 2`
    """
    run(proposals.review, as_json)(ids=opt.record_ids("proposal", ids) or [], verdict="reject")
