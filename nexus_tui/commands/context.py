from pathlib import Path
from typing import Annotated

import typer

from nexus_core.insight.brief import brief as make_brief
from nexus_core.work import handovers
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import command


@command("Everyday")
def brief(name: opt.ProjectFirst = None, project: opt.Project = None, as_json: opt.Json = False) -> None:
    """Show what the next agent will be told.

    Example: `nexus brief billing`
    """
    run(make_brief, as_json)(project=project or name)


@command("Everyday")
def handover(
    text: Annotated[list[str] | None, typer.Argument(help="The new handover, in Markdown.")] = None,
    file: Annotated[Path | None, typer.Option("--file", "-f", help="Read it from a file, or - for stdin.")] = None,
    by: Annotated[str, typer.Option("--by", help="The author to show.")] = "",
    history: Annotated[bool, typer.Option("--history", help="Show earlier versions.")] = False,
    cards: Annotated[bool, typer.Option("--list", "-l", help="List every worktree's.")] = False,
    project: opt.Project = None,
    limit: opt.Limit = 50,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """Read or replace this worktree's handover.

    Example: `nexus handover "Parser is done. Next: wire it into the importer."`
    """
    if bool(text) + bool(file) + history + cards > 1:
        raise typer.BadParameter("Give only one of TEXT, --file, --history and --list.")
    if text or file:
        content = opt.read_text(file) if file else " ".join(text or ())
        run(handovers.update_handover, as_json)(content=content, updated_by=by, project=project)
    elif history:
        run(handovers.handover_history, as_json)(project=project, limit=limit, offset=offset)
    elif cards:
        run(handovers.list_handovers, as_json, empty='No handover here. Write one: nexus handover "..."')(
            project=project, limit=limit, offset=offset
        )
    else:
        run(handovers.read_handover, as_json)(project=project)
