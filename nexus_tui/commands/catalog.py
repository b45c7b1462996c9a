from typing import Annotated

import typer

from nexus_core.gateway.catalog import entries, sources
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import group

app = group("catalog", "Agents")
Name = Annotated[str, typer.Argument(help="Its name in the catalog.")]
Kind = Annotated[entries.EntryKind | None, typer.Option("--kind", "-k", case_sensitive=False, help="Only this kind.")]
Source = Annotated[str, typer.Option("--source", help="A part of its source or path, where several have the name.")]


@app.callback(invoke_without_command=True)
def status(ctx: typer.Context, as_json: opt.Json = False) -> None:
    """Find personas and skills in your own sources.

    Example: `nexus catalog fetch`, then `nexus catalog search review`
    """
    if ctx.invoked_subcommand is None:
        run(sources.status, as_json)()


@app.command()
def fetch(source: Annotated[str, typer.Argument(help="Default: all.")] = "", as_json: opt.Json = False) -> None:
    """Read the folders and git URLs in the setting catalog_sources.

    Example: `nexus catalog fetch`
    """
    run(sources.fetch, as_json)(source=source)


@app.command()
def search(
    query: Annotated[list[str] | None, typer.Argument(help="The job, in your own words.")] = None,
    kind: Kind = None,
    limit: opt.Limit = 20,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """Search what was fetched.

    Example: `nexus catalog search database migrations`
    """
    run(entries.search, as_json)(query=" ".join(query or ()), kind=kind, limit=limit, offset=offset)


@app.command()
def show(name: Name, kind: Kind = None, source: Source = "", as_json: opt.Json = False) -> None:
    """Print an entry's text.

    Example: `nexus catalog show code-reviewer`
    """
    run(entries.get, as_json)(name=name, kind=kind, source=source)


@app.command()
def install(
    name: Name,
    kind: Kind = None,
    source: Source = "",
    replace: Annotated[bool, typer.Option("--replace", help="Replace a different one of that name.")] = False,
    as_json: opt.Json = False,
) -> None:
    """Copy a skill or a persona into the library.

    Example: `nexus catalog install write-a-changelog`
    """
    run(entries.install, as_json)(name=name, kind=kind, source=source, replace=replace)
