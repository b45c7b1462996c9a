"""`nexus agent personas`: the roles in the library."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from nexus_core.agents import persona_tools
from nexus_core.errors import NexusError
from nexus_core.runtime.context import Context
from nexus_core.text import printable
from nexus_tui.commands import options as opt
from nexus_tui.commands.model_options import Model, Prompt, PromptFile
from nexus_tui.commands.output import print_json, run
from nexus_tui.commands.registry import Noun

app = typer.Typer(cls=Noun)
Name = Annotated[str, typer.Argument(help="The persona's name.")]
Domain = Annotated[str | None, typer.Option("--domain", help="Its field, such as security.")]
Replace = Annotated[bool, typer.Option("--replace", help="Change a persona of that name.")]


@app.callback(invoke_without_command=True)
def personas(
    ctx: typer.Context, domain: Domain = None, limit: opt.Limit = 100, offset: opt.Offset = 0, as_json: opt.Json = False
) -> None:
    """List, find and write personas: roles to delegate to.

    Example: `nexus agent personas`, or `nexus agent personas import .claude/agents/*.md`
    """
    if ctx.invoked_subcommand is None:
        run(persona_tools.catalog, as_json)(domain=domain, limit=limit, offset=offset)


@app.command()
def search(
    query: Annotated[list[str], typer.Argument(help="The job, in your own words.")],
    domain: Domain = None,
    limit: opt.Limit = 10,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """Find the personas that suit a job.

    Example: `nexus agent personas search a slow query`
    """
    run(persona_tools.search, as_json)(query=" ".join(query), domain=domain, limit=limit, offset=offset)


@app.command()
def show(name: Name, as_json: opt.Json = False) -> None:
    """Print a persona's instructions.

    Example: `nexus agent personas show debugger`
    """
    run(persona_tools.load, as_json)(name=name)


@app.command()
def domains(as_json: opt.Json = False) -> None:
    """List the domains that the personas cover.

    Example: `nexus agent personas domains`
    """
    run(persona_tools.domains, as_json)()


@app.command()
def create(
    name: Name,
    description: Annotated[list[str] | None, typer.Argument(help="What it is good at.")] = None,
    prompt: Prompt = None,
    prompt_file: PromptFile = None,
    domain: Domain = None,
    tags: opt.Tags = None,
    model: Model = None,
    replace: Replace = False,
    as_json: opt.Json = False,
) -> None:
    """Add a persona, or with --replace change the parts given.

    Example: `nexus agent personas create translator translates UI text --prompt "You translate into German."`
    """
    run(persona_tools.create, as_json)(
        name=name,
        description=" ".join(description) if description else None,
        instructions=opt.read_text(prompt_file) if prompt_file else prompt,
        domain=domain,
        tags=opt.split(tags),
        model=model,
        replace=replace,
    )


@app.command("import")
def import_files(
    paths: Annotated[list[Path], typer.Argument(help="Markdown files with front matter, or folders of them.")],
    replace: Replace = False,
    as_json: opt.Json = False,
) -> None:
    """Import subagent files. One that cannot be read does not stop the others, and the exit code is then 1.

    Example: `nexus agent personas import ~/.claude/agents`
    """
    items, skipped = [], []
    with Context(foreground=True) as ctx:
        for file in (file for path in paths for file in _markdown_in(path) or [path]):
            try:
                items.append(persona_tools.create(ctx, name=file.stem, markdown=opt.read_text(file), replace=replace))
            except NexusError as error:
                skipped.append({"path": str(file), "reason": str(error)})
                print(printable(f"Skipped {file}: {error}"), file=sys.stderr)
    if as_json:
        print_json({"items": items, "total": len(items), "skipped": skipped})
    elif items:
        print(printable("\n".join(item["receipt"] for item in items)))
    raise typer.Exit(int(bool(skipped)))


def _markdown_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*.[mM][dD]") if file.stem.lower() != "readme")


@app.command()
def delete(name: Name, as_json: opt.Json = False) -> None:
    """Delete a persona. `nexus undo` brings it back.

    Example: `nexus agent personas delete translator`
    """
    run(persona_tools.delete, as_json)(name=name)
