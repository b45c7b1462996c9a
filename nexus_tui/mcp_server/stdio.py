"""`nexus mcp`. While it serves, anything else that is printed goes to stderr."""

import asyncio
import json
import os
import re
import signal
import sys
import threading
from collections.abc import Awaitable, Callable, Collection

import anyio
import mcp_types as types
from mcp.server import NotificationOptions
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from nexus_core.knowledge import embeddings
from nexus_core.runtime import toolsets
from nexus_core.runtime.context import Context
from nexus_tui.mcp_server.callers import Callers
from nexus_tui.mcp_server.runner import Runner
from nexus_tui.mcp_server.server import FRAME_LIMIT, assemble

_LAST_ANSWERS = 2.0
"""Seconds that calls get to finish after the input ends, as it does at once when a script pipes requests in."""
_QUIET_LOOKS = 5
"""A request that has just been read is not yet a running call, nor a finished call an answer."""
_ID = rb'"id"\s*:\s*(-?\d{1,18}|"[ !#-\[\]-~]{0,100}")'
_PLAIN = rb'"\w+"\s*:\s*"[^"\\]*"'
_ID_FIRST = rb"^\s*\{\s*(?:" + _PLAIN + rb"\s*,\s*)*" + _ID
_ID_LAST = _ID + rb"(?:\s*,\s*" + _PLAIN + rb")*\s*\}\s*$"


class _Output(anyio.AsyncFile[str]):
    """The real stdout, written without the usual trips to a thread, which would cost a fifth of a call's time.

    That blocks while the client is not reading. Its requests are still taken in, so neither side waits for the other.
    """

    def __init__(self, *, guarded: bool) -> None:
        sys.stdout.flush()
        super().__init__(open(os.dup(1), "w", buffering=2**20, encoding="utf-8", newline="\n"))  # noqa: SIM115
        if guarded:
            os.dup2(2, 1)

    async def write(self, text: str) -> int:
        return self.wrapped.write(text)

    async def flush(self) -> None:
        self.wrapped.flush()


class _Input(anyio.AsyncFile[str]):
    """The real stdin, which programs that we start cannot read. A frame past the limit is refused, and never held."""

    reply: Callable[[SessionMessage], Awaitable[None]]

    def __init__(self, runner: Runner) -> None:
        super().__init__(sys.stdin)
        self._runner, self._bytes = runner, open(os.dup(0), "rb")  # noqa: SIM115
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        self._frames: asyncio.Queue[str | types.JSONRPCError] = asyncio.Queue()
        threading.Thread(target=self._read, args=[asyncio.get_running_loop()], name="stdin", daemon=True).start()

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        try:
            while line := self._bytes.readline(FRAME_LIMIT + 2):
                fits = len(line.removesuffix(b"\n").removesuffix(b"\r")) <= FRAME_LIMIT
                frame = line.decode(errors="replace") if fits else self._refuse(line)
                loop.call_soon_threadsafe(self._frames.put_nowait, frame)
        finally:
            loop.call_soon_threadsafe(self._frames.put_nowait, "")

    async def readline(self) -> str:
        while not isinstance(frame := await self._frames.get(), str):
            await self.reply(SessionMessage(frame))
        if not frame:
            with anyio.move_on_after(_LAST_ANSWERS):
                quiet = 0
                while quiet < _QUIET_LOOKS:
                    await anyio.sleep(0.01)
                    quiet = 0 if self._runner.busy else quiet + 1
        return frame

    def _refuse(self, start: bytes) -> types.JSONRPCError:
        """Skip the rest of the frame. Clients put its id before or after the parameters, so both ends are searched."""
        end = start[-300:]
        while not end.endswith(b"\n") and (more := self._bytes.readline(FRAME_LIMIT)):
            end = (end + more)[-300:]
        found = re.search(_ID_FIRST, start[:300]) or re.search(_ID_LAST, end)
        message = f"The message is larger than {FRAME_LIMIT // 2**20} MiB. Split the work into several calls."
        id = (json.loads(found[1]) if found[1].startswith(b'"') else int(found[1])) if found else None
        return types.JSONRPCError(jsonrpc="2.0", id=id, error=types.ErrorData(code=-32000, message=message))


def serve(chosen: Collection[str] | None) -> None:
    ctx = Context()
    settings = ctx.settings
    if ctx.hub and ctx.hub.bridged and not chosen and not settings.value("toolsets"):
        chosen = ["core", "search"]
    runner = Runner(Callers(toolsets.chosen(settings, chosen)))
    if ctx.hub:
        runner.instant = ()
    server, guarded = assemble(runner), settings.flag("stdout_guard", True)

    async def run() -> None:
        requests = _Input(runner)
        async with stdio_server(requests, _Output(guarded=guarded)) as (read, write):
            requests.reply = write.send
            await server.run(read, write, server.create_initialization_options(NotificationOptions(tools_changed=True)))

    def leave(*_: object) -> None:
        """The thread that reads stdin would keep the process alive. Every acknowledged write is already committed."""
        runner.stop()
        if browsers := sys.modules.get("nexus_core.gateway.browsers.sessions"):
            browsers.close()
        os._exit(0)

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), leave)
    with embeddings.keeping_up():
        try:
            anyio.run(run)
        except* BrokenPipeError:
            leave()
        finally:
            runner.stop()
    if runner.busy:  # Python would wait for that thread.
        os._exit(0)
