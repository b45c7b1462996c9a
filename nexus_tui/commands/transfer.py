import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from nexus_core.transfer import imports, progress
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import command

_QUIET_SECONDS = 1.0


@contextmanager
def _showing_progress() -> Iterator[None]:
    """One line on stderr, once the work has proved slow: redrawn in a terminal, and repeated rarely in a log."""
    terminal = sys.stderr.isatty()
    due = time.monotonic() + _QUIET_SECONDS * (1 if terminal else 5)

    def show(stage: str, done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + (0.1 if terminal else 5)
            line = f"{stage}: {done:,} of {total:,}"
            # The cursor goes back to the start, so that whatever is printed next replaces the line.
            print(f"{line}. Ctrl-C cancels.\x1b[K\r" if terminal else f"{line}\n", end="", file=sys.stderr, flush=True)

    with progress.watching(show):
        yield


@command("Records", "import")
def import_(
    kind: Annotated[
        str,
        typer.Argument(help="nexus, cartographer, prime, adr, backlog, mcp-memory, claude-memory or sessions."),
    ],
    path: Annotated[str, typer.Argument(help="The file or folder. It is only read.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would happen, and change nothing.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite your edits and deletions of imports.")] = False,
    project: opt.Project = None,
    as_json: opt.Json = False,
) -> None:
    """Bring in a Nexus export or another tool's data.

    Example: `nexus import adr docs/adr --dry-run`
    """
    with _showing_progress():
        run(imports.import_source, as_json)(kind=kind, path=path, project=project, dry_run=dry_run, force=force)
