"""Connecting to other MCP servers, and seeing how they are."""

from typing import Literal

from nexus_core.errors import Cancelled, Conflict, Forbidden, Invalid, NexusError
from nexus_core.gateway.proxy import live, saved
from nexus_core.gateway.proxy.launch import Launch
from nexus_core.runtime import policy, progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.runtime.render import remainder
from nexus_core.store.fields import Number
from nexus_core.store.records import check_window
from nexus_core.text import count

_NONE = "No MCP server is connected. Add one with mcp_connect, or `nexus proxy connect`."


def _summary(ctx: Context, server: saved.Server) -> Result:
    session, offer = live.session_of(ctx, server), server["offer"]
    shown = ("name", "transport", "endpoint", "author", "connected_at", "calls", "failures", "last_error")
    return {name: server[name] for name in shown} | {
        "everywhere": not server["folder"],
        "state": "failed" if server["last_error"] else "running" if session else "idle",
        "pid": session.transport.pid if session else None,
        "server": offer["server"],
        "protocol": offer["protocol"],
        "tools": len(offer["tools"]),
        "set_aside": offer["set_aside"],
    }


def _line(item: Result) -> str:
    aside = f", {len(item['set_aside'])} set aside" if item["set_aside"] else ""
    tools = count(item["tools"], "tool") + aside
    return f"{item['name']} [{item['state']}] {tools}; {item['transport']}: {item['endpoint']}"


def _page(ctx: Context, limit: int, offset: int) -> Result:
    check_window(limit, offset)
    live.sweep(ctx)
    servers = list(saved.visible(ctx).values())
    return {"items": [_summary(ctx, server) for server in servers[offset : offset + limit]], "total": len(servers)}


@operation("mcp_connect", "write", "exec", "network", toolset="workspace", atomic=False, long=True)
def connect(
    ctx: Context,
    *,
    name: str,
    command: str = "",
    args: list[str] | None = None,
    env: dict[str, str] | None = None,
    cwd: str = "",
    url: str = "",
    headers: dict[str, str] | None = None,
    transport: Literal["stdio", "http"] | None = None,
    timeout: float = live.START_TIMEOUT,
    replace: bool = False,
    everywhere: bool = False,
) -> Result:
    """Connect to another MCP server by command (stdio) or url (HTTP), and keep the connection for this project.
    With a name alone, restart that connection.

    Args:
        command: A program on the allow-list, such as npx or uvx.
        env: Variables for the program. Here and in headers, ${NAME} stands for one of Nexus's own.
        timeout: Seconds to wait for it to start.
        replace: Replace a different connection of that name.
        everywhere: Keep it for all projects. For the user only.
    """
    name, url = saved.clean_name(name), url.strip()
    Number(0.1, 600, whole=False).clean("timeout (in seconds)", timeout)
    if everywhere and not ctx.is_person:
        raise Forbidden("Only the user connects a server for all projects.", "Leave out everywhere.")
    server = earlier = saved.visible(ctx).get(name)
    if not earlier or any((command, args, env, cwd, url, headers, everywhere)):
        if bool(url) == bool(command) or transport == ("stdio" if url else "http"):
            raise Invalid("mcp_connect needs either command, for stdio, or url, for http.", "Give one of them.")
        if (args or env or cwd) if url else headers:
            raise Invalid("args, env and cwd go with command, and headers with url.", "Leave out the others.")
        words = [] if url else [command, *(args or ())]
        folder = "" if url else policy.folder(ctx, cwd)
        launch = Launch(words, env or {}, str(folder), url, {k: v.strip() for k, v in (headers or {}).items()})
        if earlier and not replace and saved.launch_of(ctx, earlier) != launch:
            raise Conflict(f"{name} is connected to {earlier['endpoint']}.", "Use another name, or replace.")
        if not earlier or replace or everywhere:
            server = saved.draft(ctx, name, launch, everywhere=everywhere)
    assert server
    live.close(server, only_for=ctx)
    try:
        with live.opened(ctx, server, timeout=timeout):
            if server is not earlier:
                saved.add(ctx, server, earlier)
    finally:
        live.sweep(ctx)
    item = _summary(ctx, saved.require(ctx, name))
    return item | {"receipt": f"Connected {_line(item)}\nmcp_tools lists its tools, and mcp_call runs one."}


@operation("mcp_disconnect", "destructive", "exec", toolset="workspace", atomic=False)
def disconnect(ctx: Context, *, name: str) -> Result:
    """Stop a proxied MCP server, and forget the connection."""
    server = saved.require(ctx, name)
    if not server["folder"] and not ctx.is_person:
        raise Forbidden(f"The user connected {server['name']} for all projects.", "Only the user can remove it.")
    saved.remove(ctx, server)
    live.close(server)
    return {"name": server["name"], "receipt": f"Disconnected {server['name']}"}


def _servers_text(page: Result) -> str:
    return "\n".join([*map(_line, page["items"]), *remainder(page)]) or _NONE


@operation("mcp_servers", "read", toolset="workspace", text=_servers_text, atomic=False)
def servers(ctx: Context, *, limit: int = 100, offset: int = 0) -> Result:
    """List the other MCP servers that are connected through the proxy. An idle one starts when it is called."""
    return _page(ctx, limit, offset)


def _status_text(page: Result) -> str:
    lines = []
    for item in page["items"]:
        use = f"{count(item['calls'], 'call')}, {count(item['failures'], 'failure')}"
        lines += [_line(item), f"  protocol {item['protocol']}; {use}" + f"; pid {item['pid']}" * bool(item["pid"])]
        lines += [f"  last error: {item['last_error']}"] * bool(item["last_error"])
    return "\n".join([*lines, *remainder(page)]) or _NONE


@operation(
    "mcp_proxy_status", "read", "exec", "network", toolset="workspace", text=_status_text, atomic=False, long=True
)
def status(ctx: Context, *, check: bool = False, limit: int = 100, offset: int = 0) -> Result:
    """The health of each proxied MCP server: transport, endpoint, tool count, calls and last error.

    Args:
        check: Start and ask each one now, and renew its list of tools.
    """
    chosen = list(saved.visible(ctx).values())[offset : offset + limit] if check else []
    for done, server in enumerate(chosen):
        progress.tell("Checking servers", done, len(chosen))
        try:
            with live.opened(ctx, server) as link:
                live.refresh(ctx, server, link)
        except Cancelled:
            raise
        except NexusError as error:
            ctx.check()
            saved.note_use(ctx, server, calls=0, error=error.message)
    return _page(ctx, limit, offset)
