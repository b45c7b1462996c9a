from typing import Annotated

import typer

from nexus_core.knowledge import checkpoints, snapshots
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import group

checkpoint_app = group("checkpoints", "Tasks")
snapshot_app = group("snapshots", "Sessions")
TaskId = Annotated[str, typer.Argument(metavar="TASK", help="12 or task:12.")]
Summary = Annotated[str, typer.Option("--summary", "-m", help="Where things stand.")]
NewName = Annotated[str, typer.Argument(help="A name to restore it by.")]
Name = Annotated[str, typer.Argument(help="Default: the latest.")]


@checkpoint_app.callback(invoke_without_command=True)
def list_checkpoints(
    ctx: typer.Context,
    task: Annotated[str | None, typer.Option("--task", help="Only those of this task.")] = None,
    project: opt.Project = None,
    limit: opt.Limit = 50,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """List, save and restore where tasks stood.

    Example: `nexus checkpoints --task 12`
    """
    if ctx.invoked_subcommand is None:
        task_id = None if task is None else opt.record_id("task", task)
        run(
            checkpoints.list_checkpoints,
            as_json,
            empty="No checkpoints here. Add one: nexus checkpoints save TASK NAME",
        )(task_id=task_id, project=project, limit=limit, offset=offset)


@checkpoint_app.command("save")
def save_checkpoint(
    task: TaskId,
    name: NewName = "",
    summary: Summary = "",
    next_steps: Annotated[list[str] | None, typer.Option("--next", help="What to do next; repeat it for more.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Save where the work on a task stands.

    Example: `nexus checkpoints save 12 parser-done -m "Parser passes" --next "Wire up the CLI"`
    """
    task_id = opt.record_id("task", task)
    run(checkpoints.checkpoint_task, as_json)(task_id=task_id, name=name, summary=summary, next_steps=next_steps)


@checkpoint_app.command("restore")
def restore_checkpoint(task: TaskId, name: Name = "", as_json: opt.Json = False) -> None:
    """Show a checkpoint, and claim its task if it is free.

    Example: `nexus checkpoints restore 12 parser-done`
    """
    run(checkpoints.restore_task, as_json)(task_id=opt.record_id("task", task), name=name)


@snapshot_app.callback(invoke_without_command=True)
def list_snapshots(
    ctx: typer.Context,
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    limit: opt.Limit = 30,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """List, save and restore the work in hand.

    Example: `nexus snapshots`, or `nexus snapshots save friday`
    """
    if ctx.invoked_subcommand is None:
        run(snapshots.list_snapshots, as_json, empty="No snapshots here. Add one with: nexus snapshots save NAME")(
            project=opt.scope(project, everywhere), limit=limit, offset=offset
        )


@snapshot_app.command("save")
def save_snapshot(
    name: NewName = "", summary: Summary = "", project: opt.Project = None, as_json: opt.Json = False
) -> None:
    """Save your claims, the thought stack and the notes around them.

    Example: `nexus snapshots save friday -m "Halfway through the billing move"`
    """
    run(snapshots.save_snapshot, as_json)(name=name, summary=summary, project=project)


@snapshot_app.command("restore")
def restore_snapshot(name: Name = "", project: opt.Project = None, as_json: opt.Json = False) -> None:
    """Pick a snapshot's work up again. Nothing else is rolled back.

    Example: `nexus snapshots restore friday`
    """
    run(snapshots.restore_snapshot, as_json)(name=name, project=project)
