from typing import Annotated

import typer

from nexus_core.work.projects import list_projects, merge_projects, rename_project
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import group

projects = group("projects", "Records")


@projects.callback(invoke_without_command=True)
def show(ctx: typer.Context, limit: opt.Limit = 200, offset: opt.Offset = 0, as_json: opt.Json = False) -> None:
    """List, rename or merge projects.

    Example: `nexus projects`
    """
    if ctx.invoked_subcommand is None:
        run(list_projects, as_json, empty="No projects yet. The first write in a folder makes one.")(
            limit=limit, offset=offset
        )


@projects.command()
def rename(
    name: Annotated[str, typer.Argument(help="The new name.")], project: opt.Project = None, as_json: opt.Json = False
) -> None:
    """Rename a project.

    Example: `nexus projects rename billing`
    """
    run(rename_project, as_json)(name=name, project=project)


@projects.command()
def merge(
    source: Annotated[str, typer.Argument(help="The project to empty and remove.")],
    into: Annotated[str, typer.Argument(help="The project to keep. A dot means the current one.")],
    as_json: opt.Json = False,
) -> None:
    """Move all of one project's records into another.

    Example: `nexus projects merge old-api api`
    """
    run(merge_projects, as_json)(source=source, into=into)
