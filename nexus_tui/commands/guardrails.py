"""Checking an action, and the rules that it is checked against."""

from pathlib import Path
from typing import Annotated

import typer

from nexus_core.workspace.guardrails import check as guardrails
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import group

app = group("rules", "Workspace")


@app.callback(invoke_without_command=True)
def list_rules(ctx: typer.Context, limit: opt.Limit = 200, offset: opt.Offset = 0, as_json: opt.Json = False) -> None:
    """List the guardrails, or check an action against them.

    Example: `nexus rules`, or `nexus rules check "git push --force"`
    """
    if ctx.invoked_subcommand is None:
        run(guardrails.list_rules, as_json)(limit=limit, offset=offset)


@app.command()
def check(
    action: Annotated[str, typer.Argument(help="A command or a sentence, in quotes, or - for stdin. It is not run.")],
    files: Annotated[
        list[str] | None, typer.Option("--files", "--file", "-f", help="A file that it changes. Repeatable.")
    ] = None,
    tokens: Annotated[int | None, typer.Option("--tokens", help="The size of the agent's context.")] = None,
    destructive: Annotated[bool, typer.Option("--destructive", help="It is known not to be undoable.")] = False,
    as_json: opt.Json = False,
) -> None:
    """Say whether an action passes. Exits with 1 if it does not.

    Example: `nexus rules check "rm -rf src"`
    """
    text = opt.read_text(Path("-")) if action == "-" else action
    checked = run(guardrails.check, as_json)
    result = checked(action=text, filesToModify=files, tokenCount=tokens, isDestructive=destructive)
    raise typer.Exit(0 if result["passed"] else 1)


@app.command()
def sync(as_json: opt.Json = False) -> None:
    """Fetch the rule files at the git URLs in the setting guard_rules.

    Example: `nexus rules sync`
    """
    raise typer.Exit(int(any(item["error"] for item in run(guardrails.sync_rules, as_json)()["items"])))
