import re
from typing import Annotated

import typer

from nexus_core.gateway.proxy import calls, connections
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import group

app = group("proxy", "Gateway")
Name = Annotated[str, typer.Argument(help="The server's name.")]


def _pairs(values: list[str] | None, separators: str, form: str) -> dict[str, str]:
    pairs = [re.split(f"[{separators}]", value, maxsplit=1) for value in values or ()]
    if any(len(pair) < 2 for pair in pairs):
        raise typer.BadParameter(f"Write each as {form}.")
    return {name.strip(): value for name, value in pairs}


@app.callback(invoke_without_command=True)
def status(
    ctx: typer.Context,
    check: Annotated[bool, typer.Option("--check", help="Start and ask each server now.")] = False,
    as_json: opt.Json = False,
) -> None:
    """Connect other MCP servers and call their tools.

    Example: `nexus proxy`, or `nexus proxy tools`
    """
    if ctx.invoked_subcommand is None:
        run(connections.status, as_json)(check=check)


@app.command()
def connect(
    name: Name,
    target: Annotated[list[str] | None, typer.Argument(help="A URL, or -- and then a command.")] = None,
    env: Annotated[list[str] | None, typer.Option("--env", "-e", help="NAME=VALUE, for a command.")] = None,
    header: Annotated[list[str] | None, typer.Option("--header", "-H", help="'Name: value', for a URL.")] = None,
    everywhere: Annotated[bool, typer.Option("--all", "-A", help="Keep it for every project.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Replace a different one of that name.")] = False,
    timeout: Annotated[float, typer.Option(help="Seconds to wait for it to start.")] = 60,
    as_json: opt.Json = False,
) -> None:
    """Connect a server, and keep the connection for this project.

    Example: `nexus proxy connect notes -- npx -y @modelcontextprotocol/server-memory`
    """
    first, *rest = target or [""]
    is_url = bool(re.match(r"\w+://", first))
    run(connections.connect, as_json)(
        name=name,
        command="" if is_url else first,
        args=rest,
        url=first if is_url else "",
        env=_pairs(env, "=", "NAME=VALUE"),
        headers=_pairs(header, ":=", "'Name: value'"),
        everywhere=everywhere,
        replace=replace,
        timeout=timeout,
    )


@app.command()
def disconnect(name: Name, as_json: opt.Json = False) -> None:
    """Forget a connection.

    Example: `nexus proxy disconnect notes`
    """
    run(connections.disconnect, as_json)(name=name)


@app.command()
def tools(
    tool: Annotated[str, typer.Argument(help="Show this one's schema.")] = "",
    server: Annotated[str, typer.Option("--server", help="Only this server's.")] = "",
    query: Annotated[str, typer.Option("--grep", "-g", help="Words to look for.")] = "",
    limit: opt.Limit = 100,
    offset: opt.Offset = 0,
    as_json: opt.Json = False,
) -> None:
    """List the connected servers' tools.

    Example: `nexus proxy tools --server notes`
    """
    run(calls.tools, as_json)(server=server, tool=tool, query=query, limit=limit, offset=offset)


@app.command()
def call(
    tool: Annotated[str, typer.Argument(help="Its name in `nexus proxy tools`.")],
    values: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="Write lists and objects as JSON.")
    ] = None,
    timeout: Annotated[float, typer.Option(help="Seconds.")] = 120,
    as_json: opt.Json = False,
) -> None:
    """Call one of their tools.

    Example: `nexus proxy call notes__search_nodes query=kiln`
    """
    run(calls.call, as_json)(tool=tool, arguments=_pairs(values, "=", "NAME=VALUE"), timeout=timeout)
