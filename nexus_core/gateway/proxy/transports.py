"""The two ways to reach an MCP server. Each gives the SDK's client a pair of streams."""

import asyncio
import queue
import subprocess
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import IO, Any
from urllib.parse import urlsplit

import anyio
import httpx2
import mcp_types as types
import psutil
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from nexus_core.adapters import programs
from nexus_core.gateway.web.addresses import Rules
from nexus_core.gateway.web.transport import Guarded

MESSAGE_LIMIT = 32 * 2**20
_TOO_LARGE = f"it sent a message of more than {MESSAGE_LIMIT // 2**20} MB"
_GRACE = 2.0


class Stdio:
    """A program of ours. The SDK's own launcher would leave it running if Nexus were killed."""

    def __init__(self, command: Sequence[str], *, cwd: str, env: Mapping[str, str]) -> None:
        self._command, self._cwd, self._env = command, cwd, env
        self._said: deque[bytes] = deque(maxlen=12)
        self._fault = ""
        self.pid: int | None = None
        self.ended = False

    def trouble(self) -> str:
        """Why it is not answering, in its own last words where it left any."""
        said = b"".join(self._said.copy()).decode(errors="replace").strip()
        return ": ".join(filter(None, [self._fault, said]))

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        pipe, loop = subprocess.PIPE, asyncio.get_running_loop()
        to_client, incoming = anyio.create_memory_object_stream[SessionMessage](0)
        outgoing, from_client = anyio.create_memory_object_stream[SessionMessage](0)
        lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._fault, self.ended = "", False

        async def forward() -> None:
            async for each in from_client:
                lines.put(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

        async def watch() -> None:
            # The end of its output is not enough to go by: something that it started may hold the pipe open.
            while child.poll() is None and readers[0].is_alive():
                await anyio.sleep(0.1)
            with anyio.move_on_after(0.5):
                while child.poll() is None or any(reader.is_alive() for reader in readers):
                    await anyio.sleep(0.01)
            code = child.poll()
            self._fault = self._fault or ("it closed its output" if code is None else f"it exited with code {code}")
            self.ended = True
            to_client.close()

        with programs.started(
            self._command, cwd=self._cwd, env=self._env, stdin=pipe, stdout=pipe, stderr=pipe
        ) as child:
            self.pid = child.pid
            readers = [
                threading.Thread(target=self._read, args=(child.stdout, to_client, loop), daemon=True),
                threading.Thread(target=self._listen, args=(child.stderr,), daemon=True),
            ]
            for thread in (*readers, threading.Thread(target=_write, args=(child.stdin, lines), daemon=True)):
                thread.start()
            try:
                with to_client, incoming, outgoing, from_client:
                    async with anyio.create_task_group() as tasks:
                        tasks.start_soon(forward)
                        tasks.start_soon(watch)
                        yield incoming, outgoing
                        tasks.cancel_scope.cancel()
            finally:
                _let_go(child, lines)

    def _read(self, stream: IO[bytes], to_client: Any, loop: asyncio.AbstractEventLoop) -> None:
        with stream, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError, CancelledError):
            while (line := stream.readline(MESSAGE_LIMIT + 1)) and not loop.is_closed():
                if len(line) > MESSAGE_LIMIT:
                    self._fault = _TOO_LARGE
                    return
                try:
                    text = line.decode("utf-8-sig", errors="replace")
                    message = types.jsonrpc_message_adapter.validate_json(text, by_name=False)
                except ValueError:  # Many servers print a banner here.
                    self._said.append(line[:500])
                    continue
                with suppress(RuntimeError):  # The loop has just closed.
                    asyncio.run_coroutine_threadsafe(to_client.send(SessionMessage(message)), loop).result()

    def _listen(self, stream: IO[bytes]) -> None:
        with stream:
            for line in iter(lambda: stream.readline(4_000), b""):
                self._said.append(line)


def _write(stream: IO[bytes], lines: "queue.SimpleQueue[bytes]") -> None:
    with suppress(OSError), stream:
        while line := lines.get():
            stream.write(line)
            stream.flush()


def _let_go(child: "subprocess.Popen[bytes]", lines: "queue.SimpleQueue[bytes]") -> None:
    """Close its input, which asks it to leave. What it started is noted first, since orphans cannot be traced."""
    family = []
    with suppress(psutil.Error):
        family = psutil.Process(child.pid).children(recursive=True) if child.poll() is None else []
    lines.put(b"")
    with suppress(subprocess.TimeoutExpired):
        child.wait(_GRACE)
    for process in family:
        with suppress(psutil.Error):
            process.kill()


class Http:
    """Streamable HTTP. The SDK follows redirects only within the origin, so headers reach no other host."""

    pid = None
    ended = False

    def __init__(self, url: str, headers: Mapping[str, str], rules: Rules | None = None) -> None:
        self._url, self._headers, self._rules, self._fault = url, headers, rules, ""

    def trouble(self) -> str:
        return self._fault

    async def _note(self, response: httpx2.Response) -> None:
        if response.request.method != "POST":
            return
        self._fault = f"HTTP {response.status_code} {response.reason_phrase}" if response.is_error else ""
        if int(response.headers.get("content-length", 0)) > MESSAGE_LIMIT:
            self._fault = _TOO_LARGE
            raise httpx2.ReadError(_TOO_LARGE)
        if not response.headers.get("content-type", "").lower().startswith("text/event-stream"):
            # The SDK reads such a reply whole, though it may state no length or be compressed.
            response.aiter_bytes = partial(self._counted, response.aiter_bytes)  # type: ignore[method-assign, assignment]

    async def _counted(self, read: Callable[..., AsyncIterator[bytes]], *options: Any) -> AsyncIterator[bytes]:
        size = 0
        async for piece in read(*options):
            if (size := size + len(piece)) > MESSAGE_LIMIT:
                self._fault = _TOO_LARGE
                raise httpx2.ReadError(_TOO_LARGE)
            yield piece

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        client = httpx2.AsyncClient(
            headers=dict(self._headers),
            transport=Guarded(self._rules) if self._rules else None,
            timeout=httpx2.Timeout(15, read=None),
            trust_env=urlsplit(self._url).hostname not in ("localhost", "127.0.0.1", "::1"),
            event_hooks={"response": [self._note]},
        )
        async with (
            client,
            streamable_http_client(self._url, http_client=client, max_sse_event_size=MESSAGE_LIMIT) as pair,
        ):
            yield pair
