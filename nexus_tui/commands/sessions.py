from typing import Annotated

import typer

from nexus_core.runtime.context import Context
from nexus_core.work import blockers as blocking
from nexus_core.work import sessions as work
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import command


@command("Sessions")
def session(
    summary: Annotated[list[str] | None, typer.Argument(help="Default: one drafted from what was recorded.")] = None,
    decisions: Annotated[list[str] | None, typer.Option("--decisions", "-d", help="Repeat for more.")] = None,
    blockers: Annotated[list[str] | None, typer.Option("--blockers", "-b", help="Repeat for more.")] = None,
    files: Annotated[list[str] | None, typer.Option("--files", "--file", "-f", help="Paths that changed.")] = None,
    tags: opt.Tags = None,
    project: opt.Project = None,
    as_json: opt.Json = False,
) -> None:
    """Sum up a session of your own.

    Example: `nexus session "Moved billing to the queue" -b "Waiting for the staging key"`
    """
    with Context(foreground=True) as ctx:
        text = " ".join(summary) if summary else work.bridge_session(ctx, project=project)["summary"]
    run(work.log_session, as_json)(
        summary=text,
        decisions=decisions,
        blockers=blockers,
        files_touched=opt.split(files),
        tags=opt.split(tags),
        project=project,
    )


@command("Sessions")
def sessions(
    live: Annotated[bool, typer.Option("--live", help="Only agents that are running now.")] = False,
    project: opt.ProjectOrP = None,
    everywhere: opt.Everywhere = False,
    limit: opt.Limit = 10,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """List sessions, yours and agents'.

    Example: `nexus sessions --live --all`
    """
    run(work.list_sessions, as_json, empty="No sessions here. Agents' are captured after: nexus setup claude")(
        live=live, project=opt.scope(project, everywhere), limit=limit, offset=offset
    )


@command("Sessions")
def blockers(
    add: Annotated[str | None, typer.Option("--add", help="Report one.")] = None,
    clear: Annotated[str | None, typer.Option("--clear", help="The id of one that no longer blocks.")] = None,
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    limit: opt.Limit = 50,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """List, add or clear blockers.

    Example: `nexus blockers --clear 2`
    """
    if add is not None and clear is not None:
        raise typer.BadParameter("Give --add or --clear, not both.")
    if add is not None:
        run(blocking.add_blocker, as_json)(text=add, project=project)
    elif clear is not None:
        run(blocking.clear_blocker, as_json)(id=opt.record_id("blocker", clear))
    else:
        run(blocking.list_blockers, as_json, empty="Nothing is blocked.")(
            project=opt.scope(project, everywhere), limit=limit, offset=offset
        )
