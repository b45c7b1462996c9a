from typing import Annotated, Any

import typer

from nexus_core.work import claims
from nexus_core.work import notes as task_notes
from nexus_core.work import tasks as board
from nexus_tui.commands import mistakes
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import command

TaskId = Annotated[str, typer.Argument(metavar="ID", help="12 or task:12.")]
Description = Annotated[str | None, typer.Option("--description", "-d", help="What needs doing, in more detail.")]
DependsOn = Annotated[list[str] | None, typer.Option("--depends-on", help="Ids of tasks that must be done first.")]
Decisions = Annotated[list[str] | None, typer.Option("--decisions", help="Ids of decisions that it carries out.")]
Note = Annotated[str | None, typer.Option("--note", "-m", help="Add a note as well.")]


@command("Everyday")
def task(
    title: Annotated[list[str], typer.Argument(help="What is to be done.")],
    description: Description = None,
    status: opt.Status = None,
    priority: opt.Priority = None,
    tags: opt.Tags = None,
    depends_on: DependsOn = None,
    decisions: Decisions = None,
    project: opt.Project = None,
    as_json: opt.Json = False,
) -> None:
    """Add a task.

    Example: `nexus task "Retry failed invoices" -p high -t billing --depends-on 4`
    """
    mistakes.refuse_task_verb(title)
    run(board.create_task, as_json)(
        title=" ".join(title),
        description=description or "",
        status=status or "backlog",
        priority=priority or 0,
        tags=opt.split(tags),
        depends_on=opt.record_ids("task", depends_on),
        decision_ids=opt.record_ids("decision", decisions),
        project=project,
    )


@command("Everyday")
def tasks(
    status: opt.Status = None,
    priority: opt.Priority = None,
    tag: Annotated[str | None, typer.Option("--tag", "-t", help="Only those with this tag.")] = None,
    ready: Annotated[bool, typer.Option("--ready", help="Only those that can be claimed now.")] = False,
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    limit: opt.Limit = 100,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """List open tasks.

    Example: `nexus tasks --ready`, or `nexus tasks -s done` for finished ones
    """
    filtered = status or priority is not None or tag or ready
    empty = "No task matches." if filtered else 'No tasks here. Add one with: nexus task "..."'
    run(board.list_tasks, as_json, empty=empty)(
        status=status,
        open=status is None,
        priority=priority,
        tag=tag,
        ready=ready,
        project=opt.scope(project, everywhere),
        limit=limit,
        offset=offset,
    )


@command("Everyday")
def done(id: TaskId, note: Note = None, as_json: opt.Json = False) -> None:
    """Mark a task done.

    Example: `nexus done 12 -m "Fixed by the new index"`
    """
    run(board.complete_task, as_json)(id=opt.record_id("task", id), note=note)


@command("Tasks")
def claim(
    id: Annotated[str | None, typer.Argument(help="Default: the best ready task.")] = None,
    minutes: Annotated[float | None, typer.Option("--minutes", help="How long the lease lasts. Default: 60.")] = None,
    project: opt.Project = None,
    as_json: opt.Json = False,
) -> None:
    """Take a task, so that no agent does.

    Example: `nexus claim 12 --minutes 240`
    """
    number = None if id is None else opt.record_id("task", id)
    run(claims.claim_task, as_json)(id=number, lease_minutes=minutes, project=project)


@command("Tasks")
def release(id: TaskId, note: Note = None, as_json: opt.Json = False) -> None:
    """End anyone's claim on a task.

    Example: `nexus release 12`
    """
    run(claims.release_task, as_json)(id=opt.record_id("task", id), note=note or "")


@command("Tasks")
def update_task(
    id: TaskId,
    title: Annotated[str | None, typer.Option("--title", help="A new title.")] = None,
    description: Description = None,
    status: opt.Status = None,
    priority: opt.Priority = None,
    tags: Annotated[list[str] | None, typer.Option("--tags", "--tag", help="Comma-separated, or repeated.")] = None,
    depends_on: DependsOn = None,
    decisions: Decisions = None,
    note: Note = None,
    before: Annotated[str | None, typer.Option("--before", help="Put it just before this task.")] = None,
    after: Annotated[str | None, typer.Option("--after", help="Put it just after this task.")] = None,
    project: Annotated[str | None, typer.Option("--project", "-P", help="Move it to this project.")] = None,
    title_or_tags: Annotated[str | None, typer.Option("-t", hidden=True)] = None,
    as_json: opt.Json = False,
) -> None:
    """Change or reorder a task.

    Example: `nexus update-task 12 -s review --depends-on ""`; an empty value clears a list
    """
    if title_or_tags is not None:
        raise typer.BadParameter("-t could mean either --title or --tags here. Spell out the one that you want.")
    number = opt.record_id("task", id)
    places = {name: opt.record_id("task", value) for name, value in (("before", before), ("after", after)) if value}
    fields: dict[str, Any] = {
        "title": title,
        "description": description,
        "status": status,
        "priority": priority,
        "tags": opt.split(tags),
        "depends_on": opt.record_ids("task", depends_on),
        "decision_ids": opt.record_ids("decision", decisions),
        "note": note,
        "project": project,
    }
    if not places:
        run(board.update_task, as_json)(id=number, **fields)
    elif any(value is not None for value in fields.values()):
        raise typer.BadParameter("--before and --after go alone. Run the command once for each change.")
    else:
        run(board.reorder_task, as_json)(id=number, **places)


@command("Tasks")
def note(
    text: Annotated[list[str], typer.Argument(help="The note.")],
    task: Annotated[str | None, typer.Option("--task", help="The task that it is about.")] = None,
    project: opt.Project = None,
    as_json: opt.Json = False,
) -> None:
    """Add a note to a task or the project.

    Example: `nexus note "Fails only on Windows" --task 12`
    """
    if task is None:
        mistakes.refuse_leading_task(text)
    task_id = None if task is None else opt.record_id("task", task)
    run(task_notes.add_note, as_json)(text=" ".join(text), task_id=task_id, project=project)


@command("Tasks")
def notes(
    task: Annotated[str | None, typer.Option("--task", help="Only those on this task.")] = None,
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    limit: opt.Limit = 50,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """List notes.

    Example: `nexus notes --task 12`
    """
    task_id = None if task is None else opt.record_id("task", task)
    run(task_notes.list_notes, as_json, empty='No notes here. Add one with: nexus note "..."')(
        task_id=task_id, project=opt.scope(project, everywhere), limit=limit, offset=offset
    )
