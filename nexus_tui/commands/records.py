from typing import Annotated

import typer

from nexus_core.errors import Invalid
from nexus_core.knowledge import search as finding
from nexus_core.work import log as activity
from nexus_core.work import removal
from nexus_core.work import undo as undoing
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import command

Ref = Annotated[str, typer.Argument(help="Such as task:12 or decision:3.")]


@command("Everyday")
def search(
    query: Annotated[list[str], typer.Argument(help='Words, identifiers or a "quoted phrase".')],
    kinds: Annotated[list[str] | None, typer.Option("--kind", "-k", help="Only these kinds of record.")] = None,
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    limit: opt.Limit = 10,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """Search every kind of record.

    Example: `nexus search how are invoices retried -k decision,note`
    """
    run(finding.search, as_json, empty="Nothing matches." + ("" if everywhere else " Add --all to try every project."))(
        query=" ".join(query),
        kinds=opt.split(kinds),
        project=opt.scope(project, everywhere),
        limit=limit,
        offset=offset,
    )


@command("Everyday")
def show(
    ref: Ref,
    history: Annotated[int, typer.Option("--history", help="How many changes to include.")] = 10,
    as_json: opt.Json = False,
) -> None:
    """Show a record with its notes, links and history.

    Example: `nexus show decision:3`; a bare number means a task
    """
    run(finding.get, as_json)(ref=f"task:{ref}" if ref.isdecimal() else ref, history=history)


@command("Records")
def log(
    message: Annotated[list[str] | None, typer.Argument(help="A line to add.")] = None,
    type: Annotated[str, typer.Option("--type", help="The type to show, or to give the new line.")] = "",
    grep: Annotated[str, typer.Option("--grep", "-g", help="Only lines that contain this.")] = "",
    since: Annotated[str | None, typer.Option("--since", help="A date or time, such as 2026-03-14.")] = None,
    export: Annotated[
        str | None, typer.Option("--export", metavar="FILE", help="Write all that match to a new .csv, .json or .md.")
    ] = None,
    project: opt.Project = None,
    everywhere: opt.Everywhere = False,
    limit: opt.Limit = 30,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """Show the activity log, or add a line to it.

    Example: `nexus log --type agent`, or `nexus log "Deployed 2.1 to staging"`
    """
    if export is not None:
        from nexus_core.insight.log_export import export_log

        if message:
            raise Invalid("A line cannot be added while exporting.", "To export some lines only, use --grep.")
        run(export_log, as_json)(path=export, type=type, text=grep, since=since, project=opt.scope(project, everywhere))
    elif message:
        run(activity.log_activity, as_json)(message=" ".join(message), type=type or "manual", project=project)
    else:
        run(activity.list_events, as_json, empty="Nothing in the log.")(
            type=type, text=grep, since=since, project=opt.scope(project, everywhere), limit=limit, offset=offset
        )


@command("Everyday")
def undo(
    event: Annotated[str | None, typer.Argument(help="An event from `nexus log`. Default: your latest change.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Undo your last change, or anyone's.

    Example: `nexus undo`, or `nexus undo event:41`
    """
    run(undoing.undo, as_json)(event_id=None if event is None else opt.record_id("event", event))


@command("Records")
def redo(as_json: opt.Json = False) -> None:
    """Redo what you undid.

    Example: `nexus redo`
    """
    run(undoing.redo, as_json)()


@command("Records")
def delete(ref: Ref, as_json: opt.Json = False) -> None:
    """Delete a record; undo brings it back.

    Example: `nexus delete task:12`
    """
    run(removal.delete, as_json)(ref=ref)


@command("Records")
def purge(ref: Ref, yes: opt.Yes = False, as_json: opt.Json = False) -> None:
    """Erase a record and its history for good.

    Example: `nexus purge note:7`
    """
    opt.confirm(f"Erase {ref} and its history? This cannot be undone.", yes)
    run(removal.purge, as_json)(ref=ref, confirm=True)
