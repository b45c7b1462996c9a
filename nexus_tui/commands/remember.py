"""`nexus remember` stands apart from the other memory commands, so that it loads none of recall."""

from pathlib import Path
from typing import Annotated

import typer

from nexus_core.knowledge import memories
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import command

Files = Annotated[
    list[str] | None, typer.Option("--files", "--file", "-f", help="Paths, or path::symbol, it is about.")
]
Priority = Annotated[float | None, typer.Option("--priority", "-p", min=0, max=1, help="0 to 1; 0.7 is usual.")]


@command("Everyday")
def remember(
    text: Annotated[list[str], typer.Argument(help="What to remember, or - to read it from standard input.")],
    files: Files = None,
    tags: opt.Tags = None,
    priority: Priority = None,
    project: opt.Project = None,
    as_json: opt.Json = False,
) -> None:
    """Store a fact for you and your agents.

    Example: `nexus remember "Deploy with ship.sh" -f ship.sh -t ops`
    """
    run(memories.store_memory, as_json)(
        content=opt.read_text(Path("-")).strip() if text == ["-"] else " ".join(text),
        files=opt.split(files),
        tags=opt.split(tags),
        priority=priority,
        project=project,
    )
