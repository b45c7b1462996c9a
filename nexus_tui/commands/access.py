import re
from typing import Annotated

import typer

from nexus_core.gateway.access import audit as audit_log
from nexus_core.gateway.access import tokens
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import group

app = group("access", "Gateway")
Token = Annotated[str, typer.Argument(metavar="TOKEN", help="Its id, name or prefix.")]

_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}


def _seconds(text: str) -> float:
    if found := re.fullmatch(r"(\d{1,10}(?:\.\d+)?) ?([smhdw])", text.strip().lower()):
        return float(found[1]) * _SECONDS[found[2]]
    raise typer.BadParameter("Give a number and one of s, m, h, d or w, such as 30d.")


@app.callback(invoke_without_command=True)
def access(ctx: typer.Context, as_json: opt.Json = False) -> None:
    """Manage the tokens that open `nexus serve`.

    Example: `nexus access create laptop`, or `nexus access` to list them
    """
    if ctx.invoked_subcommand is None:
        list_tokens(as_json=as_json)


@app.command("list")
def list_tokens(limit: opt.Limit = 200, offset: opt.Offset = 0, as_json: opt.Json = False) -> None:
    """List the tokens.

    Example: `nexus access list --json`
    """
    run(tokens.list_tokens, as_json)(limit=limit, offset=offset)


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="Whose it is. Their writes carry this name.")],
    tools: Annotated[
        list[str] | None, typer.Option("--tools", help="The only tools or toolsets that it may use.")
    ] = None,
    expires: Annotated[
        float | None, typer.Option("--expires", parser=_seconds, metavar="TIME", help="Such as 12h or 30d.")
    ] = None,
    rate_limit: Annotated[int | None, typer.Option("--rate-limit", help="Requests a minute.")] = None,
    description: Annotated[str, typer.Option("--description", "-d", help="What it is for.")] = "",
    as_json: opt.Json = False,
) -> None:
    """Make a token. It is shown once.

    Example: `nexus access create ci --tools nexus_list_tasks,nexus_brief --expires 30d`
    """
    run(tokens.create_token, as_json)(
        name=name, description=description, tools=opt.split(tools), expires_in_seconds=expires, rate_limit=rate_limit
    )


@app.command()
def revoke(id: Token, as_json: opt.Json = False) -> None:
    """Stop a token from working.

    Example: `nexus access revoke laptop`
    """
    run(tokens.revoke_token, as_json)(id=id)


@app.command()
def delete(id: Token, as_json: opt.Json = False) -> None:
    """Revoke a token and drop it from the list.

    Example: `nexus access delete 3`
    """
    run(tokens.delete_token, as_json)(id=id)


@app.command()
def audit(
    event: Annotated[str, typer.Argument(help="Only this kind, such as key.reveal.")] = "",
    limit: opt.Limit = 50,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """Show who changed or looked at tokens, keys and settings.

    Example: `nexus access audit token.create`
    """
    run(audit_log.list_audit, as_json)(event=event, limit=limit, offset=offset)
