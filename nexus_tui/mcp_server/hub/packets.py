"""Sending a small reply in one piece. Each further piece costs about a tenth of such a call's time."""

import asyncio
from typing import Any, cast

from starlette.types import Message, Send
from uvicorn.protocols.http.h11_impl import H11Protocol


def whole(send: Send) -> Send:
    """Hold a streamed reply back until it is complete."""
    held: list[Message] = []

    async def hold(message: Message) -> None:
        held.append(message)
        if message["type"] == "http.response.body" and not message.get("more_body"):
            head, *parts = held
            body = b"".join(part.get("body", b"") for part in parts)
            headers = [header for header in head["headers"] if header[0].lower() != b"content-length"]
            await send({**head, "headers": [*headers, (b"content-length", b"%d" % len(body))]})
            await send({"type": "http.response.body", "body": body})

    return hold


class _Gathering:
    """A transport that sends, in one piece, whatever is written during one turn of the event loop."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._waiting = transport, list[bytes]()

    def write(self, data: bytes) -> None:
        if not self._waiting:
            asyncio.get_running_loop().call_soon(self._flush)
        self._waiting.append(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        data, self._waiting = b"".join(self._waiting), []
        if not self._transport.is_closing():
            self._transport.write(data)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class Protocol(H11Protocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, _Gathering(transport)))
