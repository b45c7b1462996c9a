import sys
from typing import Annotated

import typer

from nexus_core.gateway.access import membership
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import group

app = group("hub", "Gateway")


@app.callback(invoke_without_command=True)
def status(ctx: typer.Context, as_json: opt.Json = False) -> None:
    """Join a team's hub, or check the one that is joined.

    Example: `nexus hub join https://hub.example.com`, or `nexus hub`
    """
    if ctx.invoked_subcommand is None:
        run(membership.status, as_json)()


@app.command()
def join(url: Annotated[str, typer.Argument(help="Where `nexus serve` runs.")], as_json: opt.Json = False) -> None:
    """Use a hub's records from now on. It asks for the token, or reads it from stdin.

    Example: `nexus hub join https://hub.example.com`
    """
    token = typer.prompt("Token", hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.read(1_000)
    run(membership.join, as_json)(url=url, token=token.removeprefix("\ufeff"))


@app.command()
def leave(as_json: opt.Json = False) -> None:
    """Go back to this machine's own records.

    Example: `nexus hub leave`
    """
    run(membership.leave, as_json)()
