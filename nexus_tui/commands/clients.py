from typing import Annotated

import typer

from nexus_core.runtime.context import Context
from nexus_core.setup.clients import CLIENTS, setup_client
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import command


@command("Set-up")
def setup(
    client: Annotated[str, typer.Argument(help=", ".join(CLIENTS) + ".", autocompletion=lambda: list(CLIENTS))],
    remove: Annotated[bool, typer.Option("--remove", help="Restore the client's settings.")] = False,
    yes: opt.Yes = False,
    as_json: opt.Json = False,
) -> None:
    """Connect a coding client to Nexus.

    Example: `nexus setup claude`
    """
    if not yes:
        with Context() as ctx:
            plan = setup_client(ctx, client=client, remove=remove)
        if plan["files"]:
            typer.echo(setup_client.text(plan), err=as_json)
            opt.confirm("Make this change?", yes)
    run(setup_client, as_json)(client=client, remove=remove, apply=True)
