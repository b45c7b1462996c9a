"""`nexus mcp`. While it serves, the SDK sends anything else that is printed to stderr."""

import os
import signal
from collections.abc import Iterable

import anyio
from mcp.server import NotificationOptions
from mcp.server.stdio import stdio_server

from nexus_core.knowledge import embeddings
from nexus_tui.mcp_server.server import build


def serve(toolsets: Iterable[str]) -> None:
    server = build(toolsets)

    async def run() -> None:
        async with stdio_server() as (read, write):
            await server.run(read, write, server.create_initialization_options(NotificationOptions(tools_changed=True)))

    # Clients stop a server with SIGINT, and the thread that reads stdin would keep it alive. Every
    # acknowledged write is already committed, so there is nothing to wait for.
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    with embeddings.keeping_up():
        anyio.run(run)
