from typing import Annotated

import typer

from nexus_core.knowledge import entity_graph
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import group

app = group("entities", "Memory")
Name = Annotated[str, typer.Argument(help="An entity's name, or a ref.")]
Type = Annotated[str, typer.Option("--type", help="Such as service or person.")]
Observations = Annotated[list[str] | None, typer.Argument(help="Facts about it, each in quotes.")]


@app.callback(invoke_without_command=True)
def list_entities(
    ctx: typer.Context,
    query: Annotated[str, typer.Option("--grep", "-g", help="Only those that match these words.")] = "",
    type: Type = "",
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    limit: opt.Limit = 50,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """List, add and relate the named things in the graph.

    Example: `nexus entities --type service`
    """
    if ctx.invoked_subcommand is None:
        run(entity_graph.query_graph, as_json, empty="No entities here. Add one with: nexus entities add NAME")(
            query=query, type=type, project=opt.scope(project, everywhere), limit=limit, offset=offset
        )


@app.command()
def show(
    name: Name,
    depth: Annotated[int, typer.Option("--depth", help="Also show what is up to this many relations away.")] = 0,
    project: opt.Project = None,
    limit: opt.Limit = 50,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """Show an entity with its observations and relations.

    Example: `nexus entities show Ledger --depth 2`
    """
    run(entity_graph.query_graph, as_json)(entity=name, depth=depth, project=project, limit=limit, offset=offset)


@app.command()
def add(
    name: Name,
    observations: Observations = None,
    type: Type = "",
    project: opt.Project = None,
    as_json: opt.Json = False,
) -> None:
    """Add an entity, or observations to one.

    Example: `nexus entities add Ledger "Retries three times" --type service`
    """
    run(entity_graph.add_entity, as_json)(name=name, observations=observations, type=type, project=project)


@app.command()
def relate(
    source: Name,
    relation: Annotated[str, typer.Argument(help="Any verb.")],
    target: Name,
    project: opt.Project = None,
    as_json: opt.Json = False,
) -> None:
    """Relate two entities, or an entity and any record.

    Example: `nexus entities relate Ledger follows decision:3`
    """
    run(entity_graph.add_relation, as_json)(from_=source, relation=relation, to=target, project=project)


@app.command()
def forget(
    name: Name, observations: Observations = None, project: opt.Project = None, as_json: opt.Json = False
) -> None:
    """Delete an entity, or only the observations given.

    Example: `nexus entities forget Ledger "Retries three times"`
    """
    run(entity_graph.forget, as_json)(name=name, observations=observations or None, project=project)
