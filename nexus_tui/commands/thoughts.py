from typing import Annotated

import typer

from nexus_core.work import thoughts
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import command


@command("Sessions")
def think(
    words: Annotated[list[str] | None, typer.Argument(metavar="[TEXT]", help="The thought to push.")] = None,
    pop: Annotated[bool, typer.Option("--pop", "-p", help="Resume the newest, or the one whose id is given.")] = False,
    abandon: Annotated[bool, typer.Option("--abandon", "-a", help="Drop one: `-a [ID] [REASON]`.")] = False,
    show: Annotated[bool, typer.Option("--list", "-l", help="List the stack, as with no arguments.")] = False,
    context: Annotated[str, typer.Option("--context", "-c", help="What you will need to know to resume it.")] = "",
    task: Annotated[str | None, typer.Option("--task", help="Completing this task resolves it.")] = None,
    project: opt.Project = None,
    limit: opt.Limit = 50,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """Push, list or pop thoughts to come back to.

    Example: `nexus think "Check the retry path next"`, and later `nexus think --pop`
    """
    words = words or []
    if pop + abandon + show > 1 or (show and words) or (pop and len(words) > 1):
        raise typer.BadParameter("Give a thought, or one of --list, --pop [ID] and --abandon [ID] [REASON].")
    if pop:
        run(thoughts.pop_thought, as_json)(id=opt.record_id("thought", words[0]) if words else None, project=project)
    elif abandon:
        numbered = bool(words) and words[0].removeprefix("thought:").isdecimal()
        id = opt.record_id("thought", words[0]) if numbered else None
        run(thoughts.abandon_thought, as_json)(id=id, reason=" ".join(words[numbered:]), project=project)
    elif words:
        task_id = None if task is None else opt.record_id("task", task)
        run(thoughts.push_thought, as_json)(
            text=" ".join(words), context=context, related_task_id=task_id, project=project
        )
    else:
        run(thoughts.list_thoughts, as_json, empty='No thoughts here. Push one with: nexus think "..."')(
            project=project, limit=limit, offset=offset
        )
