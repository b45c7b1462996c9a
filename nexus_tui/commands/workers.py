from pathlib import Path
from typing import Annotated

import typer

from nexus_core.automation import background
from nexus_core.runtime.context import Context
from nexus_core.text import printable
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import command, group

app = group("workers", "Runs")


@command("Runs")
def worker(
    repos: Annotated[
        list[Path] | None,
        typer.Option(
            "--repo", exists=True, file_okay=False, help="A clone whose jobs to take; repeat it. Default: this one."
        ),
    ] = None,
    slots: Annotated[int | None, typer.Option(min=1, max=256, help="Jobs at once, for each repository.")] = None,
) -> None:
    """Run jobs until stopped. With NEXUS_JOBS_URL, it takes other machines' jobs too.

    Example: `NEXUS_JOBS_URL=postgresql://nexus@db/jobs nexus worker --repo ~/orchard`
    """
    from nexus_core.automation.engine.worker import Worker

    with Context() as ctx:
        serving = Worker(ctx, [str(repo.resolve()) for repo in repos or ()] or [ctx.cwd], slots)
    takes = " and ".join(["this home", *serving.clones])
    serving.serve(
        lambda: print(printable(f"Worker {serving.id} takes the jobs of {takes}. Ctrl+C stops it."), flush=True)
    )


@app.callback(invoke_without_command=True)
def list_workers(ctx: typer.Context, limit: opt.Limit = 200, offset: opt.Offset = 0, as_json: opt.Json = False) -> None:
    """List the workers that are up, or stop this machine's.

    Example: `nexus workers`
    """
    if ctx.invoked_subcommand is None:
        run(background.list_workers, as_json)(limit=limit, offset=offset)


@app.command()
def stop(as_json: opt.Json = False) -> None:
    """Stop this machine's workers. Their jobs start again on the next one.

    Example: `nexus workers stop`
    """
    run(background.stop_workers, as_json)()
