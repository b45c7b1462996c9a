import sys
from typing import Annotated

import typer

from nexus_core.runtime.context import Context
from nexus_core.text import printable
from nexus_core.transfer import backups, imports
from nexus_core.transfer import export as exporting
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run, showing_progress
from nexus_tui.commands.registry import command


@command("Records", "import")
def import_(
    kind: Annotated[
        str,
        typer.Argument(help="nexus, cartographer, prime, adr, backlog, mcp-memory, claude-memory or sessions."),
    ],
    path: Annotated[str, typer.Argument(help="The file or folder. It is only read.")] = "",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would happen, and change nothing.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite your edits and deletions of imports.")] = False,
    project: opt.Project = None,
    as_json: opt.Json = False,
) -> None:
    """Bring in a Nexus export or another tool's data.

    Example: `nexus import adr docs/adr --dry-run`
    """
    run(imports.import_source, as_json)(kind=kind, path=path, project=project, dry_run=dry_run, force=force)


@command("Records")
def export(
    path: Annotated[str, typer.Argument(help="The file to write. Default: standard output.")] = "-",
    format: Annotated[
        exporting.Format | None,
        typer.Option("--format", case_sensitive=False, help="Default: markdown for a .md file, else json."),
    ] = None,
    project: Annotated[str, typer.Option("--project", "-P", help="Only this project. Default: all.")] = "*",
    replace: opt.Replace = False,
    as_json: opt.Json = False,
) -> None:
    """Write everything out: JSON to import elsewhere, or Markdown to read.

    Example: `nexus export all.json`, or `nexus export notes.md --project .`
    """
    with showing_progress():
        if path != "-":
            run(exporting.export, as_json)(path=path, format=format, project=project, overwrite=replace)
            return
        with Context() as ctx, open(sys.stdout.fileno(), "w", encoding="utf-8", newline="\n", closefd=False) as out:
            exporting.write(ctx, out, format or "json", project)


@command("Records")
def backup(
    show: Annotated[bool, typer.Option("--list", "-l", help="List the backups instead.")] = False,
    keep: Annotated[int | None, typer.Option("--keep", help="How many to keep. Default: 10.")] = None,
    limit: opt.Limit = 200,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """Back up the store and the library, even while they are in use.

    Example: `nexus backup`, or `nexus backup --list`
    """
    if show:
        run(backups.list_backups, as_json)(limit=limit, offset=offset)
    else:
        run(backups.backup, as_json)(keep=keep)


@command("Records")
def restore(
    name: Annotated[str, typer.Argument(help="From `nexus backup --list`, or a path. Default: the newest.")] = "",
    yes: opt.Yes = False,
    as_json: opt.Json = False,
) -> None:
    """Go back to a backup. What is stored now is kept as another.

    Example: `nexus restore nexus-20260314-093000.db`
    """
    with Context() as ctx:
        source = backups.locate(ctx, name)
    opt.confirm(f"Replace the store and the library with {printable(source.name)}?", yes)
    run(backups.restore, as_json)(backup=str(source), confirm=True)
