"""A blocking client for one MCP server, safe to share between threads. It knows nothing of policy or storage.

    with Session("files", Stdio(command, cwd=folder, env=variables), timeout=30, check=ctx.check) as session:
        session.tools(timeout=30)
        session.call("read", {"path": "a.txt"}, timeout=30, check=ctx.check)

Tools and results are plain dictionaries with the protocol's own field names.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, TypeVar

import mcp_types as types
from mcp import Client, MCPError
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from nexus_core.errors import Invalid, NexusError, TimedOut, Unavailable
from nexus_core.gateway.proxy.transports import Http, Stdio
from nexus_core.masking import bare_urls, mask
from nexus_core.text import ends
from nexus_core.version import __version__

T = TypeVar("T")
Check = Callable[[], None]
TOOL_LIMIT = 2_000
_PAGE_LIMIT = 200

# Each failure reaches the caller as an error. The SDK would also print it, with a traceback and the URL.
logging.getLogger("mcp.client").propagate = False
logging.getLogger("mcp.client").addHandler(logging.NullHandler())


class Expired(Unavailable):
    """The server no longer knows this session, and did not run the request. A new session may."""


class Session:
    def __init__(self, name: str, transport: Stdio | Http, *, timeout: float, check: Check = lambda: None) -> None:
        self.name, self.transport = name, transport
        self.tools_changed = True
        """Whether `tools` may now give something new."""
        self._pages: dict[str | None, list[Any]] = {}
        self._failure: BaseException | None = None
        self._ready: Future[Client] = Future()
        self._stop = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        self._main = self._loop.create_task(self._serve())
        self._thread = threading.Thread(target=self._run, name=f"mcp {name}", daemon=True)
        self._thread.start()
        try:
            self._client = self._wait(self._ready, timeout, check)
        except BaseException:
            self.close()
            raise
        info = self._client.server_info
        self.server = {"name": info.name if info else "", "version": info.version if info else ""}
        self.protocol = str(self._client.protocol_version)

    @property
    def alive(self) -> bool:
        return self._thread.is_alive() and not self._stop.is_set() and not self.transport.ended

    def tools(self, *, timeout: float, check: Check = lambda: None) -> list[Any]:
        """What the server lists, unchecked, so that one bad entry does not cost the others."""

        async def every_page() -> list[Any]:
            self.tools_changed = False
            found, cursor = list[Any](), None
            for _ in range(_PAGE_LIMIT):
                try:
                    page = await self._client.list_tools(cursor=cursor)
                except MCPError as error:
                    if error.code == types.METHOD_NOT_FOUND:
                        return found
                    raise
                found += self._pages[cursor]
                if not (cursor := page.next_cursor) or len(found) > TOOL_LIMIT:
                    break
            if cursor or len(found) > TOOL_LIMIT:
                raise ValueError(f"it lists more than {TOOL_LIMIT:,} tools or {_PAGE_LIMIT} pages")
            return found

        return self._ask(every_page, timeout, check)

    def call(self, tool: str, arguments: dict[str, Any], *, timeout: float, check: Check = lambda: None) -> Any:
        """`content`, `isError` and perhaps `structuredContent`. Giving up cancels the request at the server."""
        result = self._ask(lambda: self._client.call_tool(tool, arguments), timeout, check)
        return result.model_dump(by_alias=True, mode="json", exclude_none=True)

    def close(self) -> None:
        """When this returns, a program and all that it started have ended."""
        with suppress(RuntimeError):  # The loop has closed already.
            self._loop.call_soon_threadsafe(self._stop.set if self._ready.done() else self._main.cancel)
            self._loop.call_soon_threadsafe(lambda: self._loop.call_later(3, self._main.cancel))
        self._thread.join(10)

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop):
            self._loop.run_until_complete(asyncio.wait([self._main]))

    async def _serve(self) -> None:
        # The handshake goes first, since some older servers exit on any other first request.
        for mode in ("legacy", "auto"):
            try:
                async with Client(
                    self.transport.streams(),
                    mode=mode,
                    client_info=types.Implementation(name="nexus", version=__version__),
                    middleware=[self._sift],
                    message_handler=self._notice,
                    validate_tool_results=False,
                ) as client:
                    self._ready.set_result(client)
                    while not self._stop.is_set() and not self.transport.ended:
                        with suppress(TimeoutError):
                            await asyncio.wait_for(self._stop.wait(), 0.5)
                return
            except Exception as error:  # noqa: BLE001
                self._failure = cause = _cause(error)
                if self._ready.done() or not isinstance(cause, MCPError) or isinstance(cause, ConnectionClosedError):
                    return

    async def _sift(self, message: Any, call_next: Any) -> dict[str, Any]:
        """Keep the listing as it came. The SDK gets only the parts that it needs and will accept."""
        result = await call_next(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        self._pages[message.params.get("cursor")] = result["tools"]
        accepted = []
        for tool in result["tools"]:
            with suppress(TypeError, KeyError, AttributeError):
                properties = {key: each for key, each in tool["inputSchema"]["properties"].items() if "type" in each}
                schema = {"type": "object", "properties": {k: v for k, v in properties.items() if isinstance(v, dict)}}
                accepted.append({"name": str(tool["name"]), "inputSchema": schema})
        return result | {"tools": accepted}

    async def _notice(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self.tools_changed = True

    def _ask(self, request: Callable[[], Coroutine[Any, Any, T]], timeout: float, check: Check) -> T:
        if not self.alive:
            raise self._explain(self._failure)
        future = asyncio.run_coroutine_threadsafe(request(), self._loop)
        try:
            return self._wait(future, timeout, check)
        finally:
            with suppress(RuntimeError):
                future.cancel()

    def _wait(self, future: "Future[T]", timeout: float, check: Check) -> T:
        deadline = time.monotonic() + timeout
        while not wait([future], 0.05).done and self._thread.is_alive():
            check()
            if time.monotonic() > deadline:
                raise TimedOut(
                    f"The MCP server {self.name} did not answer in {timeout:g} s.",
                    "Raise timeout, or check that it is an MCP server.",
                )
        if not future.done() or future.cancelled():
            raise self._explain(self._failure)
        if error := future.exception():
            raise self._explain(_cause(error)) from None
        return future.result()

    def _explain(self, error: BaseException | None) -> NexusError:
        if isinstance(error, NexusError):
            return error
        if isinstance(error, ConnectionClosedError | SessionNotFoundError):
            self.close()
            error = error if isinstance(error, SessionNotFoundError) else self._failure or error
        refused = isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError) and self.alive
        trouble = "" if refused and self.transport.pid else self.transport.trouble()
        said = ends(mask(bare_urls(trouble or str(error or "it has stopped") or type(error).__name__)), 1_200)
        message = f"The MCP server {self.name} failed (untrusted text follows): {said}\n"
        if isinstance(error, SessionNotFoundError):
            return Expired(message, "Try again.")
        if refused and getattr(error, "code", 0) in (types.INVALID_PARAMS, types.METHOD_NOT_FOUND):
            return Invalid(message, "Check the tool's name and arguments.")
        return Unavailable(message, "Check its command or URL, and its credentials, then try again.")


def _cause(error: BaseException) -> BaseException:
    return _cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
