"""Servers that are only nearly compatible: their replies are made into the stream that was asked for."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

import httpx2

from nexus_core.adapters.model_types import ModelFailure

_WHOLE_LIMIT = 8_000_000
"""Bytes of a reply that comes in one piece, of an error, or of one event."""
_OPENAI_END = re.compile(rb'\ndata: ?\[DONE\]|"finish_reason"\s*:\s*"\w')
_REFUSABLE = (("stream_options",), ("stream", "stream_options"))
"""What to leave out of a request when its refusal names the first."""


class Client(httpx2.AsyncClient):
    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await _bounded(await super().send(request, **options))
        for fields in _REFUSABLE:
            if response.status_code in (400, 422) and re.search(rf"\b{fields[0]}\b".encode(), await response.aread()):
                response = await _bounded(await super().send(request := _without(request, fields), **options))
        if not response.is_success:
            return response
        stream = _Events(response, anthropic=request.url.path.endswith("/messages"))
        return httpx2.Response(200, headers={"content-type": "text/event-stream"}, stream=stream, request=request)


async def _bounded(response: httpx2.Response) -> httpx2.Response:
    """The libraries would read the whole of an error, whatever its size."""
    if response.is_success:
        return response
    body = bytearray()
    async with aclosing(response):
        async for piece in response.aiter_bytes():
            body += piece
            _check_size(len(body))
    headers = [pair for pair in response.headers.raw if pair[0].lower() not in (b"content-encoding", b"content-length")]
    return httpx2.Response(response.status_code, headers=headers, content=bytes(body), request=response.request)


def _check_size(size: int) -> None:
    if size > _WHOLE_LIMIT:
        raise ModelFailure("rejected", f"the reply went past {_WHOLE_LIMIT:,} bytes")


def _without(request: httpx2.Request, fields: tuple[str, ...]) -> httpx2.Request:
    body = {name: value for name, value in json.loads(request.content).items() if name not in fields}
    headers = {name: value for name, value in request.headers.items() if name != "content-length"}
    return httpx2.Request(request.method, request.url, headers=headers, json=body, extensions=request.extensions)


class _Events(httpx2.AsyncByteStream):
    """It goes by the first character, since such servers are careless about the content type too."""

    def __init__(self, response: httpx2.Response, *, anthropic: bool) -> None:
        self._response, self._anthropic = response, anthropic

    async def __aiter__(self) -> AsyncIterator[bytes]:
        first, whole, tail, ended = b"", bytearray(), b"", self._anthropic
        unended = 0
        async for piece in self._response.aiter_bytes():
            first = first or piece.lstrip()[:1]
            if first == b"<":
                raise ModelFailure("model", "a web page came back")
            if first == b"{":
                whole += piece
                _check_size(len(whole))
            else:
                tail = tail[-40:] + piece
                _check_size(unended := unended + len(piece))
                if any(gap in tail for gap in (b"\n\n", b"\r\r", b"\n\r\n")):
                    unended = 0
                ended = ended or bool(_OPENAI_END.search(tail))
                yield piece
        if whole:
            yield _as_stream(whole, anthropic=self._anthropic)
        elif not ended:
            raise ModelFailure("cut", "the stream ended before the reply did")

    async def aclose(self) -> None:
        await self._response.aclose()


def _as_stream(whole: bytearray, *, anthropic: bool) -> bytes:
    try:
        reply = json.loads(whole)
    except ValueError:
        raise ModelFailure("cut", "its JSON is not complete") from None
    if reply.get("error"):
        events = [reply | {"type": "error"}]
    elif reply.get("content" if anthropic else "choices") is None:
        raise ModelFailure("rejected", f"this is no chat reply: {whole[:200].decode(errors='replace')}")
    else:
        events = _anthropic(reply) if anthropic else _openai(reply)
    names = [f"event: {event['type']}\n" if anthropic else "" for event in events]
    return "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True)).encode()


def _openai(reply: dict[str, Any]) -> list[dict[str, Any]]:
    choice = reply["choices"][0]
    calls = [call | {"index": index} for index, call in enumerate(choice["message"].get("tool_calls") or ())]
    delta = {"index": 0, "delta": choice["message"] | {"tool_calls": calls}}
    return [reply | {"choices": [delta | {"finish_reason": choice.get("finish_reason")}]}]


def _anthropic(reply: dict[str, Any]) -> list[dict[str, Any]]:
    usage = {"input_tokens": 0, "output_tokens": 0} | (reply.get("usage") or {})
    events: list[dict[str, Any]] = [{"type": "message_start", "message": reply | {"content": [], "usage": usage}}]
    for index, block in enumerate(reply["content"]):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events.append({"type": "content_block_stop", "index": index})
    end = {"stop_reason": reply.get("stop_reason") or "end_turn"}
    return [*events, {"type": "message_delta", "delta": end, "usage": usage}, {"type": "message_stop"}]
