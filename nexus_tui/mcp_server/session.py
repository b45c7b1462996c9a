"""The SDK's server on the process's pipes, until the client ends its input."""

import asyncio
import os
import sys
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

import anyio
import mcp_types as types
from mcp.server import NotificationOptions
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from nexus_core.knowledge import embeddings
from nexus_tui.mcp_server.callers import Callers
from nexus_tui.mcp_server.opening import Opening
from nexus_tui.mcp_server.pipes import FRAME_LIMIT, Frame, Pipes, TooLarge
from nexus_tui.mcp_server.runner import Runner
from nexus_tui.mcp_server.server import assemble

_LAST_ANSWERS = 2.0
"""Seconds that calls get to finish after the input ends, as it does at once when a script pipes requests in."""
_QUIET_LOOKS = 5
"""A request that has just been read is not yet a running call, nor a finished call an answer."""


class Session(anyio.AsyncFile[str]):
    """It is the SDK's input and output too, without the usual trips to a thread, which cost a fifth of a call's time.

    Args:
        early: What came, and passed the opening, while the SDK loaded.
        joined: Calls go to a hub, so none is quick enough to run on the event loop.
    """

    _reply: Callable[[SessionMessage], Awaitable[None]]

    def __init__(
        self, toolsets: Iterable[str], pipes: Pipes, opening: Opening, early: deque[Frame], *, joined: bool
    ) -> None:
        super().__init__(sys.stdin)
        self._pipes, self._opening, self._early = pipes, opening, early
        self._arrived = asyncio.Event()
        self._runner = Runner(Callers(toolsets))
        if joined:
            self._runner.instant = ()

    def run(self) -> None:
        with embeddings.keeping_up():
            try:
                anyio.run(self._serve)
            except* BrokenPipeError:
                self.leave()
            finally:
                self._runner.stop()
        if self._runner.busy:  # Python would wait for that thread.
            os._exit(0)

    def leave(self) -> None:
        """The thread that reads stdin would keep the process alive. Every acknowledged write is already committed."""
        self._runner.stop()
        if browsers := sys.modules.get("nexus_core.gateway.browsers.sessions"):
            browsers.close()
        os._exit(0)

    async def _serve(self) -> None:
        server = assemble(self._runner)
        self._pipes.on_frame = partial(asyncio.get_running_loop().call_soon_threadsafe, self._arrived.set)
        async with stdio_server(self, self) as (read, write):
            self._reply = write.send
            await server.run(read, write, server.create_initialization_options(NotificationOptions(tools_changed=True)))

    async def readline(self) -> str:
        while isinstance(frame := await self._next(), TooLarge):
            message = f"The message is larger than {FRAME_LIMIT // 2**20} MiB. Split the work into several calls."
            error = types.ErrorData(code=-32000, message=message)
            await self._reply(SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=frame.id, error=error)))
        if not frame:
            with anyio.move_on_after(_LAST_ANSWERS):
                quiet = 0
                while quiet < _QUIET_LOOKS:
                    await anyio.sleep(0.01)
                    quiet = 0 if self._runner.busy else quiet + 1
        return frame

    async def _next(self) -> Frame:
        if self._early:
            return self._early.popleft()
        while (frame := self._pipes.read()) is None:
            await self._arrived.wait()
            self._arrived.clear()
        return self._opening.inward(frame) if isinstance(frame, str) else frame

    async def write(self, text: str) -> int:
        self._opening.outward(text)
        return len(text)

    async def flush(self) -> None:
        """Each line is flushed as it is written."""
