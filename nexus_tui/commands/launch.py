"""The commands that start another front-end."""

from typing import Annotated

import typer

from nexus_core.runtime.context import Context
from nexus_tui.commands import options as opt
from nexus_tui.commands.registry import command


def cockpit(*, readonly: bool) -> None:
    raise typer.Exit(1)


@command("Set-up")
def demo() -> None:
    """Open a sample workspace in a temporary home.

    Example: `nexus demo`
    """


@command("Scripts")
def mcp(
    toolsets: Annotated[list[str] | None, typer.Option("--toolsets", help="Names, or all. Default: core.")] = None,
) -> None:
    """Serve agents over MCP on stdio.

    Example: `nexus mcp --toolsets core,spine`
    """
    from nexus_tui.mcp_server.stdio import serve

    serve(opt.split(toolsets) or Context().settings.words("toolsets", "core"))


@command("Scripts")
def hook() -> None:
    """Handle a client's hook; `setup` registers it.

    Example: `echo '{"hook_event_name": "SessionStart", "cwd": "."}' | nexus hook`
    """
