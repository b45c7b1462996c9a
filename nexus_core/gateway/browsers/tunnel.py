"""A browser's only way out: a SOCKS5 proxy on loopback that applies the address policy to each connection.

Intercepting requests inside the browser would miss redirects, workers and WebSockets, and would leave the browser to
look each name up a second time.
"""

import asyncio
import ipaddress
from contextlib import closing, suppress

from nexus_core.errors import Forbidden, NexusError, Unavailable
from nexus_core.gateway.browsers.chromium import NOWHERE
from nexus_core.gateway.web import addresses
from nexus_core.text import one_line

_CONNECT, _NAME, _ADDRESS_SIZES = 1, 3, {1: 4, 4: 16}
_GRANTED, _REFUSED = b"\x05\x00\x00\x01" + bytes(6), b"\x05\x02\x00\x01" + bytes(6)
_CONNECT_SECONDS, _REMEMBERED = 10, 200


class Tunnel:
    """Its coroutines run on the web loop."""

    def __init__(self, rules: addresses.Rules) -> None:
        self.rules = rules
        self.failures: dict[tuple[str, int], NexusError] = {}
        """Why each host and port was last unreachable. A browser is told only that the proxy refused."""
        self._open: set[asyncio.StreamWriter] = set()

    async def start(self) -> None:
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.port: int = self._server.sockets[0].getsockname()[1]

    async def close(self) -> None:
        self._server.close()
        for writer in self._open:
            writer.transport.abort()

    def failure(self, url: str) -> NexusError | None:
        with suppress(ValueError):
            return self.failures.get(addresses.endpoint(url))
        return None

    def latest(self) -> NexusError | None:
        return next(reversed(self.failures.copy().values()), None)

    def refused(self) -> list[str]:
        return [f"{host}:{port}" for (host, port), why in self.failures.copy().items() if isinstance(why, Forbidden)]

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._open.add(writer)
        with closing(writer), suppress(OSError, EOFError, KeyError, ValueError):
            await self._relay(reader, writer)
        self._open.discard(writer)

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        version, methods = await reader.readexactly(2)
        if version != 5:
            return
        await reader.readexactly(methods)
        writer.write(b"\x05\x00")
        _, command, _, kind = await reader.readexactly(4)
        named = await reader.readexactly((await reader.readexactly(1))[0] if kind == _NAME else _ADDRESS_SIZES[kind])
        host = named.decode("ascii").lower().rstrip(".") if kind == _NAME else str(ipaddress.ip_address(named))
        port = int.from_bytes(await reader.readexactly(2))
        if command != _CONNECT or host == NOWHERE:
            return
        self.failures.pop((host, port), None)
        try:
            far_reader, far_writer = await self._connect(host, port)
        except NexusError as error:
            self.failures[host, port] = error
            for oldest in list(self.failures)[:-_REMEMBERED]:
                del self.failures[oldest]
            writer.write(_REFUSED)
            return
        writer.write(_GRANTED)
        await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))

    async def _connect(self, host: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        said = ""
        for address in await self.rules.admit(host, port):
            try:
                return await asyncio.wait_for(asyncio.open_connection(address, port), _CONNECT_SECONDS)
            except OSError as error:
                said = type(error).__name__
        raise Unavailable(f"{one_line(host)}:{port} could not be reached ({said}).", "Check that its server is up.")


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
