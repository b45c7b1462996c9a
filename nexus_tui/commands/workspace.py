import os
from typing import Annotated

import typer

from nexus_core.workspace import system
from nexus_core.workspace.files import change
from nexus_core.workspace.project import basics, pack, survey
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import group

trash = group("trash", "Workspace")
workspace = group("workspace", "Workspace")
Folder = Annotated[str | None, typer.Argument(help="Default: the workspace.")]


def _from_here(path: str | None) -> str | None:
    """A person's path starts at their own folder, and a tool's at the workspace."""
    return path and os.path.join(os.getcwd(), os.path.expanduser(path))


@trash.callback(invoke_without_command=True)
def list_trash(
    context: typer.Context,
    path: Annotated[str | None, typer.Option("--path", help="Only this file or folder.")] = None,
    limit: opt.Limit = 30,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """List and restore the files that Nexus's tools overwrote or deleted here.

    Example: `nexus trash`, then `nexus trash restore t6c150350`
    """
    if not context.invoked_subcommand:
        run(change.list_trash, as_json)(path=_from_here(path), limit=limit, offset=offset)


@trash.command()
def restore(id: Annotated[str, typer.Argument(help="From `nexus trash`.")], as_json: opt.Json = False) -> None:
    """Put a file back. Whatever is there now goes to the trash in its turn."""
    run(change.restore, as_json)(id=id)


@trash.command()
def empty(yes: opt.Yes = False, as_json: opt.Json = False) -> None:
    """Erase everything in the trash, from every project, for good."""
    opt.confirm("Erase every kept file, from every project? This cannot be undone.", yes)
    run(change.empty_trash, as_json)(confirm=True)


@workspace.callback(invoke_without_command=True)
def show(context: typer.Context, as_json: opt.Json = False) -> None:
    """Show what tools may reach from here, or analyze, survey and pack the project.

    Example: `nexus workspace pack --budget 8000 > pack.txt`
    """
    if not context.invoked_subcommand:
        run(system.info, as_json)()


@workspace.command()
def analyze(path: Folder = None, as_json: opt.Json = False) -> None:
    """Show its languages, dependencies, and commands to build and test it."""
    run(survey.analyze, as_json)(path=_from_here(path))


@workspace.command("survey")
def survey_files(path: Folder = None, as_json: opt.Json = False) -> None:
    """Count its files and lines by folder, language and role."""
    run(survey.scan, as_json)(path=_from_here(path))


@workspace.command()
def suggest(path: Folder = None, as_json: opt.Json = False) -> None:
    """List the basics that it lacks."""
    run(basics.suggest, as_json)(path=_from_here(path))


@workspace.command("pack")
def pack_files(
    path: Folder = None,
    tokens: Annotated[int | None, typer.Option("--budget", help="Tokens. Default: 28,000.")] = None,
    glob: Annotated[str | None, typer.Option("--glob", help="Only the contents of files like these.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Print its tree and key files within a token budget, with secrets masked."""
    run(pack.pack, as_json)(path=_from_here(path), max_tokens=tokens, glob=glob, page=0)
