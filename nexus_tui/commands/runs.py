import time
from collections.abc import Callable
from typing import Annotated, Any

import typer

from nexus_core.automation.runs import board as boards
from nexus_core.automation.runs import cleanup, ledger, review, start, views
from nexus_core.insight import overlap_scan
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Operation, Result
from nexus_core.text import printable
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run, show, showing_output
from nexus_tui.commands.registry import command, group

app = group("runs", "Runs")
Run = Annotated[str, typer.Argument(metavar="RUN", help="Its id, such as 3 or run:3.")]
Attempt = Annotated[int | None, typer.Option("--attempt", help="Its number, from 0. Default: the best.")]
Wait = Annotated[bool, typer.Option("--wait", "-w", help="Follow it to its end. Ctrl+C leaves it running.")]


def _followed(operation: Operation[Any], begin: Callable[[Context], Result], wait: bool, as_json: bool) -> None:
    """A run that ends without a winner is an answer. Only one that was cancelled, or broke, is a failure."""
    with Context(foreground=True) as ctx:
        result = begin(ctx)
        if wait:
            if warning := result.get("warning"):
                typer.echo(printable(warning), err=True)
            follow = boards.follow if "runs" in result else views.follow
            with showing_output():
                result = follow(ctx, result["id"], None) | ({"warning": warning} if warning and as_json else {})
    show(operation, result, as_json)
    is_judged = any(attempt["rank"] for attempt in result.get("attempts", ()))
    if wait and (result["status"] == "cancelled" or (result["status"] == "failed" and not is_judged)):
        raise typer.Exit(1)


@command("Runs", "run")
def run_tasks(
    task: Annotated[str | None, typer.Argument(metavar="[TASK]", help="Its id, such as 12 or task:12.")] = None,
    board: Annotated[bool, typer.Option("--board", help="Run every ready task, in dependency order.")] = False,
    agents: Annotated[
        list[str] | None,
        typer.Option("--agent", "-a", help="claude, codex, gemini or an agent of the pool; repeat it."),
    ] = None,
    command: Annotated[str | None, typer.Option(help="Run this in place of an agent; the prompt is its stdin.")] = None,
    check: Annotated[str | None, typer.Option(help="Decides which attempts pass. Default: the project's own.")] = None,
    workers: Annotated[int, typer.Option("--workers", help="Attempts at each task.")] = 1,
    minutes: Annotated[float | None, typer.Option(help="For each agent, and each check. Default: 60.")] = None,
    max_tokens: Annotated[int | None, typer.Option(help="Start no further agent after so many.")] = None,
    max_cost: Annotated[float | None, typer.Option(help="Start no further agent after so many US dollars.")] = None,
    concurrency: Annotated[int, typer.Option("--concurrency", "-j", help="With --board: tasks at a time.")] = 2,
    max_tasks: Annotated[int, typer.Option(help="With --board: tasks in all.")] = 20,
    tag: Annotated[str | None, typer.Option("--tag", "-t", help="With --board: only tasks with this tag.")] = None,
    local: Annotated[bool, typer.Option("--local", help="Use no other machine.")] = False,
    wait: Wait = False,
    as_json: opt.Json = False,
) -> None:
    """Have agents work on a task, or the whole board, in worktrees of their own. Nothing is merged.

    Example: `nexus run 12 --workers 3 --wait`, or `nexus run --board`
    """
    if (task is None) != board:
        raise typer.BadParameter("Give either a task or --board.")
    shared: dict[str, Any] = {"agents": opt.split(agents), "command": command, "check": check, "workers": workers}
    shared |= {"minutes": minutes, "max_tokens": max_tokens, "max_cost": max_cost, "local": local}
    if task is None:
        shared |= {"concurrency": concurrency, "max_tasks": max_tasks, "tag": tag}
        _followed(boards.run_board, lambda ctx: boards.run_board(ctx, **shared), wait, as_json)
    else:
        shared["task_id"] = opt.record_id("task", task)
        _followed(start.run_task, lambda ctx: start.run_task(ctx, **shared), wait, as_json)


@app.callback(invoke_without_command=True)
def list_runs(
    ctx: typer.Context,
    status: Annotated[
        views.Status | None, typer.Option("--status", "-s", case_sensitive=False, help="Only these.")
    ] = None,
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    limit: opt.Limit = 30,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """List runs, and review them.

    Example: `nexus runs`, `nexus runs diff 3`, `nexus runs merge 3`
    """
    if ctx.invoked_subcommand is None:
        run(views.list_runs, as_json)(project=opt.scope(project, everywhere), status=status, limit=limit, offset=offset)


@app.command("show")
def show_run(id: Run, wait: Wait = False, as_json: opt.Json = False) -> None:
    """Compare a run's attempts, with the reasons for their rank.

    Example: `nexus runs show 3 --wait`
    """
    _followed(views.get_run, lambda ctx: views.get_run(ctx, id=opt.record_id("run", id)), wait, as_json)


@app.command("board")
def show_board(wait: Wait = False, as_json: opt.Json = False) -> None:
    """Show the latest run of the board: what it did, used and left.

    Example: `nexus runs board --wait`
    """
    _followed(boards.board_status, boards.board_status, wait, as_json)


@app.command()
def output(
    id: Run,
    attempt: Attempt = None,
    follow: Annotated[bool, typer.Option("--follow", help="Keep printing until it ends.")] = False,
    as_json: opt.Json = False,
) -> None:
    """Print what an attempt's agent and check have said.

    Example: `nexus runs output 3 --attempt 1 --follow`
    """
    offset, pieces = 0, []
    with Context(foreground=True) as ctx:
        while True:
            page = views.run_output(ctx, id=opt.record_id("run", id), attempt=attempt, offset=offset)
            attempt, offset = page["attempt"], page["offset"]
            if as_json:
                pieces.append(page["output"])
            else:
                print(printable(page["output"]), end="", flush=True)
            if not page["output"]:
                if not follow or page["status"] not in ledger.UNFINISHED:
                    break
                views.settle(ctx)
                time.sleep(0.25)
    if as_json:
        show(views.run_output, page | {"output": "".join(pieces)}, as_json)


@app.command()
def diff(
    id: Run,
    attempt: Attempt = None,
    against: Annotated[int | None, typer.Option(help="Compare with this other attempt.")] = None,
    stat: Annotated[bool, typer.Option("--stat", help="Only the files and their counts.")] = False,
    as_json: opt.Json = False,
) -> None:
    """Show what an attempt changed.

    Example: `nexus runs diff 3 --attempt 1`
    """
    run(views.run_diff, as_json)(id=opt.record_id("run", id), attempt=attempt, against=against, stat=stat)


@app.command()
def overlaps(as_json: opt.Json = False) -> None:
    """Find the worktrees, yours or a run's, that are heading for a merge conflict.

    Example: `nexus runs overlaps`
    """
    run(overlap_scan.find_overlaps, as_json)()


@app.command()
def merge(
    id: Run,
    attempt: Attempt = None,
    with_prerequisites: Annotated[
        bool, typer.Option("--with-prerequisites", help="Also take the unmerged runs that it builds on.")
    ] = False,
    as_json: opt.Json = False,
) -> None:
    """Merge a run into your branch and complete its task. A conflict changes nothing.

    Example: `nexus runs merge 3`
    """
    run(review.merge_run, as_json)(id=opt.record_id("run", id), attempt=attempt, with_prerequisites=with_prerequisites)


@app.command("send-back")
def send_back(
    id: Run,
    comment: Annotated[str, typer.Argument(help="What should change.")] = "",
    attempt: Attempt = None,
    update: Annotated[bool, typer.Option("--update", help="Merge your branch in; the agent resolves it.")] = False,
    wait: Wait = False,
    as_json: opt.Json = False,
) -> None:
    """Have an attempt go on, with your comment.

    Example: `nexus runs send-back 3 "Cover the empty list too"`
    """
    arguments: dict[str, Any] = {"id": opt.record_id("run", id), "comment": comment, "attempt": attempt}
    _followed(review.send_back_run, lambda ctx: review.send_back_run(ctx, update=update, **arguments), wait, as_json)


@app.command()
def discard(
    id: Run, reason: Annotated[str, typer.Argument(help="Told to the next run.")] = "", as_json: opt.Json = False
) -> None:
    """Reject a run. Its task returns to the backlog, and its commits stay on their branches.

    Example: `nexus runs discard 3 "Wrong approach: keep the parser"`
    """
    run(review.discard_run, as_json)(id=opt.record_id("run", id), reason=reason)


@app.command()
def cancel(
    id: Annotated[str | None, typer.Argument(metavar="[RUN]", help="Its id.")] = None,
    board: Annotated[bool, typer.Option("--board", help="Stop the board and all of its runs.")] = False,
    as_json: opt.Json = False,
) -> None:
    """Stop a run and end its processes. Its worktrees stay as they are.

    Example: `nexus runs cancel 3`
    """
    if (id is None) != board:
        raise typer.BadParameter("Give either a run or --board.")
    run(review.cancel_run, as_json)(id=None if id is None else opt.record_id("run", id), board=board)


@app.command()
def clean(
    id: Annotated[str | None, typer.Argument(metavar="[RUN]", help="Default: all that are over.")] = None,
    save: Annotated[bool, typer.Option("--save", help="Commit uncommitted files to their branch first.")] = False,
    archive: Annotated[bool, typer.Option("--archive", help="Move unmerged branches to refs/nexus/archive/.")] = False,
    as_json: opt.Json = False,
) -> None:
    """Remove finished runs' worktrees and merged branches. Uncommitted and unmerged work stays.

    Example: `nexus runs clean --save --archive`
    """
    run(cleanup.clean_runs, as_json)(id=None if id is None else opt.record_id("run", id), save=save, archive=archive)
