"""Cartographer's names for commands, which `nexus --help` leaves out. Each is a view on other operations."""

import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from nexus_core.errors import NexusError
from nexus_core.insight import about, fleet_git, repositories
from nexus_core.insight import fuel as tank
from nexus_core.insight import risks as dangers
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Operation, Result
from nexus_core.text import printable
from nexus_core.transfer import claude_memory
from nexus_core.work import handovers, sessions, tasks
from nexus_tui.commands import context, output
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import command

Named = Annotated[str | None, typer.Argument(metavar="[PROJECT]", help="Default: the current one.")]
Commit = Annotated[bool, typer.Option("--commit", "-c", help="Store the draft as a session.")]


@command("Hidden")
def quick(project: Named = None, as_json: opt.Json = False) -> None:
    """Show fuel, the number of risks, and the tasks in progress.

    Example: `nexus quick`
    """
    with Context(foreground=True) as ctx:
        fuel = tank.fuel(ctx)
        risks = Counter(risk["severity"] for risk in dangers.get_risks(ctx, project=project, limit=1_000)["items"])
        started = tasks.list_tasks(ctx, project=project, status="in_progress", limit=5)
    if as_json:
        output.print_json({"fuel": fuel, "risks": risks, "tasks": started})
        return
    print(tank.fuel.text(fuel))
    print("Risks: " + (", ".join(f"{number} {severity}" for severity, number in risks.items()) or "none"))
    print(tasks.list_tasks.text(started) if started["total"] else "No task is in progress.")


@command("Hidden")
def status(as_json: opt.Json = False) -> None:
    """Show the version, and where the store is.

    Example: `nexus status`
    """
    run(about.version, as_json)()


@command("Hidden")
def delete_task(id: Annotated[str, typer.Argument(help="12 or task:12.")], as_json: opt.Json = False) -> None:
    """Delete a task; undo brings it back.

    Example: `nexus delete-task 12`
    """
    run(tasks.delete_task, as_json)(id=opt.record_id("task", id))


@command("Hidden", "summarize")
@command("Hidden")
def bridge_session(
    project: Named = None,
    commit: Commit = False,
    thought: Annotated[str, typer.Option("--thought", help="Push this for the next agent.")] = "",
    thought_context: Annotated[str, typer.Option("--context", help="What it needs to resume the thought.")] = "",
    as_json: opt.Json = False,
) -> None:
    """Draft a summary of what was recorded since the last one.

    Example: `nexus bridge-session --commit --thought "Check the retry path next"`
    """
    run(sessions.bridge_session, as_json)(
        project=project, commit_summary=commit, handoff_thought=thought, handoff_context=thought_context
    )


@command("Hidden")
def read_handover(project: Named = None, as_json: opt.Json = False) -> None:
    """Read a project's handover.

    Example: `nexus read-handover billing`
    """
    run(handovers.read_handover, as_json)(project=project)


@command("Hidden")
def update_handover(
    project: Annotated[str, typer.Argument(help="Its name, or . for the current one.")],
    text: Annotated[list[str] | None, typer.Argument(help="The new card, in Markdown.")] = None,
    file: Annotated[Path | None, typer.Option("--file", "-f", help="Read it from a file, or - for stdin.")] = None,
    by: Annotated[str, typer.Option("--by", help="The author to show.")] = "",
    as_json: opt.Json = False,
) -> None:
    """Replace a project's handover.

    Example: `nexus update-handover billing "Parser is done"`
    """
    if bool(text) == bool(file):
        raise typer.BadParameter("After the project, give either the text or --file.")
    context.handover(text, file, by, project=project, as_json=as_json)


@command("Hidden")
def import_cc_memories(
    commit: Annotated[bool, typer.Option("--commit", help="Import them. Without this, nothing changes.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite your edits and deletions of imports.")] = False,
    source: Annotated[str, typer.Option("--source", "-s", help="Only the source with this name.")] = "",
    project: Annotated[str | None, typer.Option("--project", "-p", "-P", help="Only this project's files.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Preview or import Claude Code's memory files.

    Example: `nexus import-cc-memories --commit`
    """
    run(claude_memory.import_cc_memories, as_json)(
        dry_run=not commit, force=force, source_filter=source, project=project
    )


@command("Hidden")
def memory(
    _what: Annotated[Literal["sources"], typer.Argument(metavar="[sources]")] = "sources", as_json: opt.Json = False
) -> None:
    """List the folders that memory files are imported from. For the memories themselves, run `nexus memories`.

    Example: `nexus memory sources`
    """
    with Context() as ctx:
        items = [{"name": name, "path": path} for name, path in claude_memory.configured(ctx).items()]
    if as_json:
        output.print_json({"items": items, "total": len(items)})
    else:
        print(printable("\n".join(f"{item['name']}: {item['path']}" for item in items)) or "Every source is off.")


@command("Hidden")
def sync(as_json: opt.Json = False) -> None:
    """Fetch the remotes of every project whose branch has an upstream. No file or local branch changes.

    Example: `nexus sync`
    """
    _in_each(fleet_git.project_fetch, [card for card in _repositories() if card["git"]["ahead"] is not None], as_json)


@command("Hidden")
def commit_all(
    message: Annotated[list[str] | None, typer.Argument(help="Default: Save work in progress.")] = None,
    untracked: Annotated[bool, typer.Option("--untracked", help="Add new files too.")] = False,
    yes: opt.Yes = False,
    as_json: opt.Json = False,
) -> None:
    """Commit the changes of every project. It names them and asks first; undo does not take it back.

    Example: `nexus commit-all "End of day"`
    """
    changed = [card for card in _repositories() if card["git"]["changed"] or (untracked and card["git"]["untracked"])]
    if changed:
        opt.confirm(printable(f"Commit in {', '.join(card['project'] for card in changed)}?"), yes)
    said = " ".join(message or ()) or "Save work in progress"
    _in_each(fleet_git.project_commit, changed, as_json, message=said, untracked=untracked)


def _repositories() -> list[Result]:
    with Context() as ctx:
        cards = repositories.survey(repositories.known(ctx, "*"), ctx.records.now())
    for card in cards:
        if card["problem"]:
            print(printable(f"Skipped {card['project']}: {card['problem']}"), file=sys.stderr)
    return [card for card in cards if card["git"]]


def _in_each(operation: Operation[...], cards: list[Result], as_json: bool, **arguments: Any) -> None:
    """One repository that fails does not hold up the others."""
    items = []
    with Context(foreground=True) as ctx:
        for card in cards:
            try:
                items.append(operation(ctx, project=card["root"], **arguments) | {"error": None})
                if not as_json:
                    print(operation.text(items[-1]), flush=True)
            except NexusError as error:
                items.append({"project": card["project"], "error": error.as_json()})
                print(printable(f"Error in {card['project']}: {error}"), file=sys.stderr)
    if as_json:
        output.print_json({"items": items, "total": len(items)})
    elif not items:
        print("No project needs it.", file=sys.stderr)
    raise typer.Exit(int(any(item["error"] for item in items)))
