from typing import Annotated

import typer

from nexus_core.insight import critique as review
from nexus_core.insight import digest as digests
from nexus_core.insight import evolution, fleet_git
from nexus_core.insight import fleet as overview
from nexus_core.insight import gaps as missing
from nexus_core.insight import plan as planner
from nexus_core.insight import risks as dangers
from nexus_core.insight.pulse import system_pulse
from nexus_tui.commands import options as opt
from nexus_tui.commands.fuel import Client
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import command


@command("Insight")
def plan(
    name: opt.ProjectFirst = None,
    minutes: Annotated[float | None, typer.Option("--minutes", help="The time that you have.")] = None,
    client: Client = None,
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    limit: opt.Limit = 10,
    offset: opt.Offset = 0,
    full: Annotated[bool, typer.Option("--full", hidden=True)] = False,
    as_json: opt.Json = False,
) -> None:
    """Order the next tasks by priority, dependencies and fuel.

    Example: `nexus plan --minutes 90`
    """
    run(planner.get_plan, as_json)(
        project=opt.scope(project or name, everywhere),
        minutes=minutes,
        client=client,
        limit=1_000 if full else limit,
        offset=offset,
    )


@command("Insight")
def critique(
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    limit: opt.Limit = 20,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """Show how long tasks take, and which are stuck.

    Example: `nexus critique --all`
    """
    run(review.get_critique, as_json)(project=opt.scope(project, everywhere), limit=limit, offset=offset)


@command("Insight")
def gaps(
    generate: Annotated[bool, typer.Option("--generate", "-g", help="Create a task for each gap.")] = False,
    category: Annotated[
        missing.Category | None, typer.Option("--category", case_sensitive=False, help="Only this kind.")
    ] = None,
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    limit: opt.Limit = 30,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """Suggest the tasks that are missing from the board.

    Example: `nexus gaps --category blocker --generate`
    """
    scope = opt.scope(project, everywhere)
    if generate:
        run(missing.fill_gaps, as_json)(project=scope, category=category, limit=limit)
    else:
        run(missing.predict_gaps, as_json)(project=scope, category=category, limit=limit, offset=offset)


@command("Insight")
def risks(
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    limit: opt.Limit = 30,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """List what could lose or stop work, worst first.

    Example: `nexus risks --all`
    """
    run(dangers.get_risks, as_json)(project=opt.scope(project, everywhere), limit=limit, offset=offset)


@command("Insight")
def digest(
    period: Annotated[digests.Period, typer.Argument(case_sensitive=False, help="How far back.")] = "7d",
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    as_json: opt.Json = False,
) -> None:
    """Sum up the last day, week or month.

    Example: `nexus digest 24h --all`
    """
    run(digests.get_digest, as_json)(period=period, project=opt.scope(project, everywhere))


@command("Insight")
def hotspots(
    days: Annotated[int, typer.Option("--days", help="How far back to look.")] = 90,
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    limit: opt.Limit = 15,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """Find the files and commands that keep causing trouble.

    Example: `nexus hotspots --days 30`
    """
    run(evolution.audit_evolution, as_json)(
        project=opt.scope(project, everywhere), days=days, limit=limit, offset=offset
    )


@command("Insight")
def fleet(
    project: Annotated[str | None, typer.Argument(help="Default: all; for an action, the current one.")] = None,
    diff: Annotated[bool, typer.Option("--diff", help="Show its uncommitted changes.")] = False,
    commit: Annotated[str | None, typer.Option("--commit", metavar="MESSAGE", help="Commit its changes.")] = None,
    untracked: Annotated[bool, typer.Option("--untracked", help="With --commit, add new files too.")] = False,
    fetch: Annotated[bool, typer.Option("--fetch", help="Fetch its remotes.")] = False,
    limit: opt.Limit = 100,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """Show every project's health, or diff, commit or fetch one.

    Example: `nexus fleet`, or `nexus fleet billing --fetch`
    """
    if diff + fetch + (commit is not None) > 1 or (untracked and commit is None):
        raise typer.BadParameter("Give only one of --diff, --commit and --fetch. --untracked goes with --commit.")
    if diff:
        run(fleet_git.project_diff, as_json)(project=project)
    elif commit is not None:
        run(fleet_git.project_commit, as_json)(project=project, message=commit, untracked=untracked)
    elif fetch:
        run(fleet_git.project_fetch, as_json)(project=project)
    else:
        run(overview.fleet_overview, as_json)(project=project, limit=limit, offset=offset)


@command("Insight")
def pulse(as_json: opt.Json = False) -> None:
    """Show this machine's CPU, memory, disk and GPU load.

    Example: `nexus pulse --json`
    """
    run(system_pulse, as_json)()
