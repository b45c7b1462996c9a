"""`nexus serve`: the same MCP server as on stdio, over Streamable HTTP, beside the hub's own routes."""

import gc
import importlib
import logging
import os
import socket
import sys
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager

import uvicorn
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import BaseRoute, Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from nexus_core.adapters.loopback import is_loopback
from nexus_core.errors import Invalid
from nexus_core.gateway.access import grants, tokens
from nexus_core.gateway.access.rates import Rates
from nexus_core.gateway.keys import saved
from nexus_core.knowledge import embeddings
from nexus_core.runtime import catalog, toolsets
from nexus_core.runtime.context import Context
from nexus_core.runtime.hub import sharing
from nexus_core.text import count
from nexus_tui.mcp_server.hub import admin, packets
from nexus_tui.mcp_server.hub.gate import Gate
from nexus_tui.mcp_server.hub.visitors import Visitors
from nexus_tui.mcp_server.pipes import FRAME_LIMIT
from nexus_tui.mcp_server.runner import Runner
from nexus_tui.mcp_server.server import assemble

MCP_PATHS = ("/mcp", "/mcp/")
SESSIONS = 2_000
_INSTANT = ("sys_echo",)
"""What runs on the event loop. A call that waited for the store there would hold up every other caller."""
_LAST_ANSWERS = 3
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
_IDLE_SECONDS = 75
"""Longer than clients keep a spare connection, so that none is closed just as it is reused."""


async def _no_route(request: Request, error: Exception) -> JSONResponse:
    assert isinstance(error, HTTPException)
    return JSONResponse({"error": f"{error.detail}. MCP is at /mcp."}, error.status_code, error.headers)


def _is_brief(message: object) -> bool:
    """Whether it is a call that has no progress to tell, and so can do without the cost of a stream."""
    match message:
        case {"method": "tools/call", "params": {"name": str(name)}} if entry := catalog.entries().get(name):
            is_record = sharing.is_shared(entry["module"], entry["effects"]) and "network" not in entry["effects"]
            return not entry.get("long") and (is_record or name in _INSTANT)
    return False


def routes(visitors: Visitors, rates: Rates) -> list[BaseRoute]:
    """All but MCP's own."""
    managing = admin.routes(rates)
    return [
        Route("/call", visitors.call, methods=["POST"]),
        Route("/health", admin.health),
        Mount("/admin/api", routes=managing),
        Mount("/admin", routes=managing),
    ]


def application(ctx: Context, served: frozenset[str], *, loopback: bool) -> ASGIApp:
    visitors, rates = Visitors(served, ctx.place), Rates()
    runner = Runner(visitors)
    runner.instant = _INSTANT
    server = assemble(runner)
    streaming = StreamableHTTPSessionManager(server, max_request_body_size=FRAME_LIMIT, max_sessions=SESSIONS)
    plain = StreamableHTTPSessionManager(server, max_request_body_size=FRAME_LIMIT, json_response=True)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        try:
            async with streaming.run(), plain.run():
                yield
        finally:
            runner.stop()

    app = Starlette(routes=routes(visitors, rates), lifespan=lifespan, exception_handlers={HTTPException: _no_route})

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") not in MCP_PATHS:
            await app(scope, receive, send)
        elif scope["method"] != "POST" or not _is_brief(scope["json"]):
            await streaming.handle_request(scope, receive, send)
        elif Headers(scope=scope).get("mcp-protocol-version") in MODERN_PROTOCOL_VERSIONS:
            await plain.handle_request(scope, receive, send)
        else:  # In the SDK a session answers all of its requests in one form.
            await streaming.handle_request(scope, receive, packets.whole(send))

    return Gate(route, ctx, rates, loopback=loopback)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM), key=lambda found: found[0])
        listener = socket.create_server(address, family=family, backlog=1_024)
    except (OSError, ValueError) as error:
        raise Invalid(f"Nexus cannot listen on {host}:{port}: {error}.", "Choose another --port or --host.") from None
    # Connections inherit this. Without it each streamed reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def notes(ctx: Context, served: frozenset[str], *, loopback: bool) -> Iterator[str]:
    """What its owner may not expect."""
    if not tokens.count_active(ctx):
        yield "No token can open it yet. Make one with `nexus access create NAME`."
    if saved.keys(ctx) and grants.of(served, ()).tools.isdisjoint(toolsets.VIEWS["search"].split()):
        yield "Its search keys are not shared. To share them, add `search,web_search` to --toolsets."
    if reaching := grants.far_reaching(served):
        tools = count(len(reaching), "tool")
        yield f"Every token made without --tools gets {tools} for this machine or its accounts, such as {reaching[0]}."
    if not loopback:
        yield "Other machines can reach it, and it does not encrypt. Put a TLS proxy or a VPN in front."


def serve(host: str, port: int, chosen: Collection[str] | None) -> None:
    # A hub never passes calls on, and neither does the work that it starts.
    os.environ["NEXUS_URL"] = "off"
    with Context() as ctx, _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        served, loopback = toolsets.chosen(ctx.settings, chosen), is_loopback(address)
        app = application(ctx, served, loopback=loopback)
        # The first hook to call has too little patience for imports.
        importlib.import_module("nexus_core.insight.brief")
        shown = f"[{address}]" if ":" in address else address
        started = f"Nexus is serving {', '.join(sorted(served))} at http://{shown}:{port}/mcp. Ctrl+C stops it."
        print("\n".join([started, *notes(ctx, served, loopback=loopback)]), file=sys.stderr, flush=True)
        logging.getLogger("mcp").setLevel(logging.ERROR)
        # There is no access log, since an address can hold a token.
        config = uvicorn.Config(
            app,
            access_log=False,
            log_level="warning",
            lifespan="on",
            http=packets.Protocol,
            ws="none",
            server_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=_LAST_ANSWERS,
        )
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        with embeddings.keeping_up():
            uvicorn.Server(config).run([listener])
