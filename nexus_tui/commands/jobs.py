import sys
from collections.abc import Callable
from typing import Annotated, Any, get_args

import typer

from nexus_core.automation import assistant, background, following
from nexus_core.automation.engine.orders import Where
from nexus_core.automation.engine.views import ENDED
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.fields import Choice
from nexus_core.text import printable
from nexus_core.workspace.commands import joined
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import print_json, run, showing_progress
from nexus_tui.commands.registry import group

app = group("jobs", "Runs")
Id = Annotated[str, typer.Argument(help="A job's id, or its first letters.")]
Wait = Annotated[bool, typer.Option("--wait", "-w", help="Follow it to its end. Exits with 1 if it fails.")]
Name = Annotated[str, typer.Option("--name", help="What to list it as.")]
Timeout = Annotated[float | None, typer.Option(help="Seconds after which it is ended.")]
Allow = Annotated[list[str] | None, typer.Option(help="write, commands, or both. Default: it only reads.")]
Place = Annotated[Where | None, typer.Option("--where", help="With workers on other machines. Default: here.")]


def command_line(words: list[str]) -> str:
    """One word is a whole line already."""
    return words[0] if len(words) == 1 else joined(words)


def report(begin: Callable[[Context], Result], wait: bool, as_json: bool) -> None:
    """Show the job that `begin` gives; with `wait`, its output as it comes and then its end."""
    streamed = False

    def show(text: str) -> None:
        nonlocal streamed
        streamed = True
        print(printable(text), end="", flush=True, file=sys.stderr if as_json else sys.stdout)

    with Context() as ctx:
        job = begin(ctx)
        if wait:
            _note(job.get("warning", ""))
            try:
                with progress.streaming(show):
                    job = _follow(ctx, job)
            except KeyboardInterrupt:
                _note(f"{job['ref']} goes on. `nexus jobs cancel {job['id']}` cancels it.")
                raise typer.Exit(130) from None
    if as_json:
        print_json(job)
    elif streamed:
        _note(following.text(job | {"result": None}, for_person=True))
    else:
        _note("" if wait else job.get("warning", ""))
        print(printable(following.text(job, for_person=True)))
    if wait and job["status"] in ENDED and job["status"] != "done":
        raise typer.Exit(1)


def _follow(ctx: Context, job: Result) -> Result:
    if job["routine"] not in following.GRAPHS:
        return following.status(ctx, job, None)
    with showing_progress():
        return following.status(ctx, job, None)


def _note(text: str) -> None:
    if text:
        print(printable(text), file=sys.stderr)


def allowances(values: list[str] | None) -> list[Any]:
    return [Choice(*get_args(assistant.Allowance)).clean("--allow", word) for word in opt.split(values) or ()]


def pairs(values: list[str] | None) -> dict[str, Any]:
    if bad := [value for value in values or () if "=" not in value]:
        raise typer.BadParameter(f"{bad[0]!r} is not NAME=VALUE.")
    return dict(value.split("=", 1) for value in values or ())


@app.callback(invoke_without_command=True)
def list_jobs(
    ctx: typer.Context,
    status: Annotated[
        background.Status | None, typer.Option("--status", "-s", case_sensitive=False, help="Only these.")
    ] = None,
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    limit: opt.Limit = 30,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """List, start, follow and cancel background jobs.

    Example: `nexus jobs -s active`, or `nexus jobs start -- pytest -x`
    """
    if ctx.invoked_subcommand is None:
        run(background.list_jobs, as_json)(
            status=status, project=opt.scope(project, everywhere), limit=limit, offset=offset
        )


@app.command()
def start(
    words: Annotated[list[str], typer.Argument(metavar="COMMAND...", help="Put -- before it if it has options.")],
    name: Name = "",
    timeout: Timeout = None,
    where: Place = None,
    wait: Wait = False,
    as_json: opt.Json = False,
) -> None:
    """Run a command in the background, in this folder.

    Example: `nexus jobs start --wait -- pytest -x`
    """
    line = command_line(words)
    report(
        lambda ctx: background.start(ctx, command=line, cwd=ctx.cwd, name=name, timeout=timeout, where=where),
        wait,
        as_json,
    )


@app.command()
def agent(
    prompt: Annotated[list[str], typer.Argument(help="The task.")],
    persona: Annotated[str, typer.Option(help="A role from `nexus agent personas`.")] = "",
    allow: Allow = None,
    model: Annotated[str, typer.Option("--model", "-m", help="Default: the one in the settings.")] = "",
    timeout: Timeout = None,
    wait: Wait = False,
    as_json: opt.Json = False,
) -> None:
    """Give a model agent a task to do in the background.

    Example: `nexus jobs agent list the modules that have no tests`
    """
    task = " ".join(prompt)
    report(
        lambda ctx: background.agent(
            ctx, prompt=task, persona=persona, allow=allowances(allow), model=model, timeout=timeout
        ),
        wait,
        as_json,
    )


@app.command()
def show(id: Id, wait: Wait = False, as_json: opt.Json = False) -> None:
    """Show a job or a workflow's run.

    Example: `nexus jobs show k3f9 --wait`
    """
    report(lambda ctx: background.status(ctx, id=id), wait, as_json)


@app.command()
def output(id: Id, as_json: opt.Json = False) -> None:
    """Print all that a job, or a step given as RUN.STEP, has printed so far.

    Example: `nexus jobs output k3f9`
    """
    with Context() as ctx:
        found = background.output(ctx, id=id, offset=0, limit=5_000_000)
    if as_json:
        print_json(found)
    else:
        print(printable(found["output"].removesuffix("\n")))


@app.command()
def cancel(id: Id, as_json: opt.Json = False) -> None:
    """Cancel a job or a run, and end its processes.

    Example: `nexus jobs cancel k3f9`
    """
    run(background.stop, as_json)(id=id)


@app.command()
def clear(
    days: Annotated[float, typer.Option(help="Keep those that ended more recently.")] = 0,
    yes: opt.Yes = False,
    as_json: opt.Json = False,
) -> None:
    """Delete finished jobs with their output, for good.

    Example: `nexus jobs clear --days 7`
    """
    opt.confirm("Delete the finished jobs of all projects, with their output?", yes)
    run(background.clear, as_json)(days=days)
