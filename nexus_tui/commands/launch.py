"""The commands that start another front-end."""

import gc
import sys
from typing import Annotated

import typer

from nexus_core.errors import Invalid
from nexus_core.runtime.context import Context
from nexus_tui.commands import options as opt
from nexus_tui.commands import output
from nexus_tui.commands.registry import command


def cockpit(*, readonly: bool) -> None:
    _need_terminal()
    _open(Context(readonly=readonly))


def _need_terminal() -> None:
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout)):
        raise Invalid(
            "The cockpit needs a terminal, and this input or output is not one.",
            "Run `nexus` in a terminal. For scripts, see `nexus --help`; for agents, `nexus mcp`.",
        )


def _open(ctx: Context, *, demo: bool = False) -> None:
    # Building a screen makes many objects and little garbage, and each needless collection is felt as a pause.
    gc.set_threshold(20_000)
    from nexus_tui.app import Cockpit

    app = Cockpit(ctx, demo=demo)
    app.run()
    if app.return_code:
        raise typer.Exit(app.return_code)


@command("Set-up")
def demo() -> None:
    """Open a sample workspace in a temporary home.

    Example: `nexus demo`
    """
    from nexus_core.setup import demo as sample

    _need_terminal()
    with sample.running() as ctx:
        _open(ctx, demo=True)


@command("Scripts")
def mcp(
    toolsets: Annotated[list[str] | None, typer.Option("--toolsets", help="Names, or all. Default: core.")] = None,
    run: Annotated[bool, typer.Option("--run", "-r", help="Serve even when the input is a terminal.")] = False,
) -> None:
    """Serve agents over MCP on stdio. Typed in a terminal, it prints the entry for a client's settings.

    Example: `nexus mcp --toolsets core,spine`
    """
    if not run and sys.stdin and sys.stdin.isatty():
        arguments = ["mcp", *(f"--toolsets={names}" for names in toolsets or ())]
        output.print_json({"mcpServers": {"nexus": {"command": "nexus", "args": arguments}}})
        print("A client starts this server itself. `nexus setup` adds this entry, and the hooks.", file=sys.stderr)
        return
    from nexus_tui.mcp_server.stdio import serve

    serve(opt.split(toolsets))


@command("Gateway")
def serve(
    port: Annotated[int, typer.Option(envvar="PORT", min=0, max=65_535, help="0 takes a free one.")] = 8787,
    host: Annotated[str, typer.Option(envvar="HOST", help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    toolsets: Annotated[list[str] | None, typer.Option("--toolsets", help="Names, or all. Default: core.")] = None,
) -> None:
    """Be a team's hub: serve these records over HTTP.

    Example: `nexus serve --port 8787 --toolsets core,search`
    """
    from nexus_tui.mcp_server.hub import serve as hub

    hub.serve(host, port, opt.split(toolsets))


@command("Scripts")
def hook(
    guard: Annotated[bool, typer.Option("--guard", help="Check a command or an edit against the guardrails.")] = False,
) -> None:
    """Handle a client's hook; `setup` registers it.

    Example: `echo '{"hook_event_name": "SessionStart", "cwd": "."}' | nexus hook`
    """
