from typing import Annotated, Any, Literal

import typer

from nexus_core.knowledge import conflicts as disputes
from nexus_core.knowledge import graph as shape
from nexus_core.knowledge import graph_walks
from nexus_core.knowledge import why as reasons
from nexus_core.knowledge.guard import check_guard
from nexus_core.runtime.operation import Operation
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import Noun, command, group

Decision = Annotated[str, typer.Argument(metavar="ID", help="3 or decision:3.")]


class _ShowByDefault(Noun):
    """`nexus graph 3` is `nexus graph show 3`, and `nexus graph 3 4` goes to a depth of 4."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0].isdecimal() or ":" in args[0]:
            args = ["show", args[0], *["--depth"] * "".join(args[1:2]).isdecimal(), *args[1:]]
        return super().resolve_command(ctx, args)


graph = group("graph", "Decisions")
graph.info.cls = _ShowByDefault


@command("Everyday")
def why(
    path: Annotated[str, typer.Argument(help="A file, a folder or FILE::SYMBOL.")],
    retired: Annotated[bool, typer.Option("--retired", help="Include deprecated and superseded ones.")] = False,
    project: opt.Project = None,
    limit: opt.Limit = 50,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """Show the decisions and memories about some code, and which have gone stale.

    Example: `nexus why src/ledger.py`
    """
    run(reasons.why, as_json)(path=path, retired=retired, project=project, limit=limit, offset=offset)


@command("Decisions")
def guard(
    title: Annotated[list[str], typer.Argument(help="The work that you are about to start.")],
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    limit: opt.Limit = 8,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """Check whether some work is already done, planned or decided.

    Example: `nexus guard "Throttle sign-in attempts"`
    """
    run(check_guard, as_json)(title=" ".join(title), project=opt.scope(project, everywhere), limit=limit, offset=offset)


@graph.callback(invoke_without_command=True)
def summary(
    ctx: typer.Context, project: opt.Project = None, everywhere: opt.Everywhere = False, as_json: opt.Json = False
) -> None:
    """Explore how decisions, tasks, entities and files are linked.

    Example: `nexus graph impact 3`
    """
    if ctx.invoked_subcommand is None:
        run(shape.summary, as_json)(project=opt.scope(project, everywhere))
    elif project or everywhere or as_json:
        ctx.fail(f"Put the options after `{ctx.invoked_subcommand}`.")


@graph.command()
def show(
    ref: Annotated[str, typer.Argument(help="A decision's id, a ref such as task:12, or file:PATH.")],
    depth: Annotated[int, typer.Option("--depth", help="How many links to follow.")] = 2,
    limit: opt.Limit = 40,
    as_json: opt.Json = False,
) -> None:
    """Show what lies around one record.

    Example: `nexus graph show 3 --depth 3`
    """
    ref = ref if ":" in ref else f"decision:{opt.record_id('decision', ref)}"
    run(graph_walks.neighbourhood, as_json)(ref=ref, depth=depth, limit=limit)


@graph.command("blast", hidden=True)
@graph.command()
def impact(
    id: Decision,
    depth: Annotated[int | None, typer.Option("--depth", help="Follow at most this many links.")] = None,
    limit: opt.Limit = 100,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """Show a decision's blast radius: the decisions, tasks and files that changing it would affect.

    Example: `nexus graph impact 3`
    """
    run(graph_walks.blast_radius, as_json)(
        decision_id=opt.record_id("decision", id), depth=depth, limit=limit, offset=offset
    )


@graph.command()
def centrality(
    sort: Annotated[shape.Measure, typer.Option("--sort", help="The measure to rank by.")] = "degree",
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    limit: opt.Limit = 20,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """List the decisions and entities that most else hangs on.

    Example: `nexus graph centrality`
    """
    run(shape.centrality, as_json)(sort=sort, project=opt.scope(project, everywhere), limit=limit, offset=offset)


def _add_list(name: str, operation: Operation[...], about: str, *, shown: int = 50, empty: str = "") -> None:
    """A subcommand that pages through one project's results, or all projects'."""

    def listing(
        project: opt.Project = None,
        everywhere: opt.Everywhere = False,
        limit: opt.Limit = shown,
        offset: opt.Offset = 0,
        as_json: opt.Json = False,
    ) -> None:
        run(operation, as_json, empty=empty)(project=opt.scope(project, everywhere), limit=limit, offset=offset)

    listing.__doc__ = f"{about}\n\nExample: `nexus graph {name}`"
    graph.command(name)(listing)


_add_list("holes", shape.holes, "List the clusters of decisions that have no link between them.", shown=20)
_add_list("orphans", shape.orphans, "List the decisions that are linked to nothing.", empty="No orphans.")
_add_list("stale", reasons.list_stale_decisions, "List the decisions whose code has been rewritten or removed.")
_add_list("conflicts", disputes.list_conflicts, "List pairs of decisions that contradict each other, or seem to.")


@graph.command()
def confirm(id: Decision, as_json: opt.Json = False) -> None:
    """Say that a stale decision still holds, and anchor it to its code as that is now.

    Example: `nexus graph confirm 3`
    """
    run(reasons.confirm_decision, as_json)(id=opt.record_id("decision", id))


@graph.command()
def resolve(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The decision that gives way, unless both are kept.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The one that stands.")],
    how: Annotated[
        Literal["deprecate", "evolution", "keep-both"],
        typer.Argument(case_sensitive=False, help="OLD was wrong; NEW replaced OLD; or they do not conflict."),
    ],
    note: Annotated[str, typer.Option("--note", "-m", help="Why.")] = "",
    as_json: opt.Json = False,
) -> None:
    """Settle a conflict between two decisions.

    Example: `nexus graph resolve 3 7 evolution`
    """
    run(disputes.resolve_conflict, as_json)(
        old=opt.record_id("decision", old),
        new=opt.record_id("decision", new),
        resolution="keep_both" if how == "keep-both" else how,
        note=note,
    )
