from typing import Annotated

import typer

from nexus_core.workspace.ghost_pass import ghost_pass
from nexus_core.workspace.reading.plan import optimize_tokens
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import command

Task = Annotated[str, typer.Argument(help="What is to be done, or a ref such as task:12.")]


@command("Workspace")
def read(
    task: Task,
    files: Annotated[list[str] | None, typer.Argument(help="Only these files, folders or patterns.")] = None,
    budget: Annotated[int | None, typer.Option("--budget", help="Tokens. Default: by task and fuel.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Print the code that a task needs, within a budget of tokens.

    Example: `nexus read "retry failed invoices" --budget 4000`
    """
    run(optimize_tokens, as_json)(task=task, files=files, budget=budget)


@command("Workspace")
def ghost(
    goal: Task,
    files: Annotated[list[str] | None, typer.Argument(help="What it will touch. Default: the best matches.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Show what a change could break, and who else is working there.

    Example: `nexus ghost "rename the ledger's fields" src/ledger.py`
    """
    run(ghost_pass, as_json)(goal=goal, files=files)
