"""`nexus mcp`. While it serves, anything else that is printed goes to stderr."""

import os
import signal
import sys
from collections.abc import Iterable

import anyio
from mcp.server import NotificationOptions
from mcp.server.stdio import stdio_server

from nexus_core.knowledge import embeddings
from nexus_tui.mcp_server.server import build


class _Wire(anyio.AsyncFile[str]):
    """The real stdout. Only flushing can block, so a message costs one trip to a thread, and not the usual two."""

    def __init__(self) -> None:
        sys.stdout.flush()
        super().__init__(open(os.dup(1), "w", buffering=2**20, encoding="utf-8", newline="\n"))  # noqa: SIM115
        os.dup2(2, 1)

    async def write(self, text: str) -> int:
        return self.wrapped.write(text)


def serve(toolsets: Iterable[str]) -> None:
    server = build(toolsets)

    async def run() -> None:
        async with stdio_server(stdout=_Wire()) as (read, write):
            await server.run(read, write, server.create_initialization_options(NotificationOptions(tools_changed=True)))

    # Clients stop a server with SIGINT, and the thread that reads stdin would keep it alive. Every
    # acknowledged write is already committed, so there is nothing to wait for.
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    with embeddings.keeping_up():
        anyio.run(run)
