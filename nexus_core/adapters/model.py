"""One streamed request to a model. This is the only module that imports pydantic-ai, so import it late.

Requests run on one event loop in a thread of its own, and share connections. The caller's thread waits for the
pieces, which is what lets it give up at any moment. Nothing is retried here.
"""

import asyncio
import gc
import json
import queue
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any
from urllib.parse import urlsplit

import httpx2
from pydantic_ai import exceptions as errors
from pydantic_ai import messages as wire
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from nexus_core.adapters import model_dialects
from nexus_core.adapters.loopback import is_local_url
from nexus_core.adapters.model_types import Endpoint, Message, ModelFailure, Request, Response, Trouble

PART_LIMIT = 256
"""Tool calls and other parts of one reply. Each is kept and answered, even if it is not run."""
REPLY_LIMIT = 500_000
"""Characters. It ends a server that ignores `max_tokens`."""

_POLL = 0.1
_SETTING_UP = threading.Lock()
_TROUBLES: tuple[tuple[type[Exception], Trouble], ...] = (
    (errors.ModelContextWindowExceededError, "context"),
    (errors.ModelAuthenticationError, "key"),
    (errors.ModelNotFoundError, "model"),
    (errors.ModelQuotaExceededError, "quota"),
    (errors.ModelRateLimitError, "rate"),
    (errors.ModelUnavailableError, "overload"),
    (errors.ModelServerError, "overload"),
)
# Local servers each have their own words for it, and no code.
_TOO_LONG = re.compile(r"context (length|size|window)|prompt is too long|range of input length", re.IGNORECASE)
# Ollama, vLLM, llama.cpp and OpenRouter, in that order.
_NO_TOOLS = re.compile(r"does not support tools|--enable-auto-tool-choice|requires --jinja|support tool use")


def prepare(endpoint: Endpoint) -> tuple[Model, asyncio.AbstractEventLoop]:
    """Load the provider's library, which takes a second the first time."""
    with _SETTING_UP:
        model = _model(endpoint)
        _spare_the_collector(type(model))
        return model, _loop()


@cache
def _spare_the_collector(_library: type) -> None:
    """A library's thousands of classes live for good, and each full collection would stall all requests on them."""
    gc.freeze()


def send(
    endpoint: Endpoint,
    request: Request,
    response: Response,
    *,
    patience: float,
    on_text: Callable[[str], None],
    check: Callable[[], None],
) -> None:
    """Fill in `response`, or raise `ModelFailure`. If a callback raises, the connection is closed first.

    Args:
        patience: Seconds for which the server may be silent.
        check: Called many times a second.
    """
    model, loop = prepare(endpoint)
    pieces: queue.SimpleQueue[str | None] = queue.SimpleQueue()
    ended = threading.Event()

    async def run() -> None:
        try:
            await _stream(model, request, response, patience, pieces.put)
        finally:
            ended.set()
            pieces.put(None)

    future = asyncio.run_coroutine_threadsafe(run(), loop)
    try:
        while True:
            check()
            try:
                piece = pieces.get(timeout=_POLL)
            except queue.Empty:
                continue
            if piece is None:
                break
            on_text(piece)
    except BaseException:
        future.cancel()
        ended.wait(2)
        raise
    try:
        future.result()
    except ModelFailure:
        raise
    except Exception as error:
        # A server can send anything, and the libraries fail on it in many ways.
        raise _failure(error, response) from error


async def _stream(
    model: Model, request: Request, response: Response, patience: float, put: Callable[[str], None]
) -> None:
    tools = [
        ToolDefinition(
            name=tool["name"], description=tool["description"], parameters_json_schema=tool["parameters"], strict=False
        )
        for tool in request.tools
    ]
    settings: Any = ModelSettings(max_tokens=request.max_tokens, timeout=patience)
    if tools and model.system == "anthropic":
        # Each step of a tool loop repeats all that came before it. For a lone request, caching would only cost more.
        settings["anthropic_cache_messages"] = True
    if request.extra:
        settings["extra_body"] = request.extra
    parameters = ModelRequestParameters(
        function_tools=tools,
        instruction_parts=[wire.InstructionPart(content=request.instructions)] if request.instructions else None,
    )
    messages, received = _to_wire(request.messages), 0
    async with model_request_stream(
        model, messages, model_settings=settings, model_request_parameters=parameters, instrument=False
    ) as stream:
        try:
            async for event in stream:
                text = ""
                if isinstance(event, wire.PartStartEvent) and isinstance(event.part, wire.TextPart):
                    text = event.part.content
                elif isinstance(event, wire.PartDeltaEvent) and isinstance(event.delta, wire.TextPartDelta):
                    text = event.delta.content_delta
                if text:
                    put(text)
                if isinstance(event, wire.PartStartEvent) and event.index >= PART_LIMIT:
                    raise ModelFailure("rejected", f"the reply went past {PART_LIMIT} tool calls and other parts")
                if (received := received + max(len(text), _unshown(event), 1)) > REPLY_LIMIT:
                    raise ModelFailure("rejected", f"the reply went past {REPLY_LIMIT:,} characters")
        finally:
            _from_wire(stream.get(), response)
    # An OpenAI-compatible server may have a reason of its own for stopping, such as eos.
    if response.native.state == "incomplete" or (model.system == "anthropic" and not response.finish):
        raise ModelFailure("cut", "the stream ended before the reply did")


def _unshown(event: object) -> int:
    """The characters of thinking, or of a tool call's arguments, that an event adds."""
    piece = getattr(event, "delta", None) or (event.part if isinstance(event, wire.PartStartEvent) else None)
    return sum(len(getattr(piece, name, None) or "") for name in ("args", "args_delta", "content", "content_delta"))


def _to_wire(messages: list[Message]) -> list[wire.ModelMessage]:
    converted: list[wire.ModelMessage] = []
    ids: dict[str, str] = {}
    for place, message in enumerate(messages):
        if message["role"] == "assistant":
            # Some servers number their calls afresh in each reply, and Anthropic refuses an id that comes twice.
            for id in (_id(call["id"]) for call in message.get("calls", ())):
                ids[id] = f"{id}_{place}" if id in ids and "_native" not in message else id
            parts: list[wire.ModelResponsePart] = [wire.TextPart(message["text"])] if message["text"].strip() else []
            parts += [wire.ToolCallPart(c["name"], c["arguments"], ids[_id(c["id"])]) for c in message.get("calls", ())]
            converted.append(message.get("_native") or wire.ModelResponse(parts or [wire.TextPart("(no reply)")]))
            continue
        part: wire.ModelRequestPart
        if message["role"] == "tool":
            outcome: Any = "failed" if message["failed"] else "success"
            part = wire.ToolReturnPart(message["name"], message["text"], ids[_id(message["id"])], outcome=outcome)
        else:
            images = [wire.BinaryContent(each.data, media_type=each.media_type) for each in message.get("_images", ())]
            part = wire.UserPromptPart([*images, message["text"]] if images else message["text"])
        # The results of one reply's calls must arrive together.
        if converted and isinstance(last := converted[-1], wire.ModelRequest):
            last.parts = [*last.parts, part]
        else:
            converted.append(wire.ModelRequest([part]))
    return converted


def _id(call_id: str) -> str:
    """Anthropic refuses characters that other servers put in their ids."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id)


def _from_wire(native: wire.ModelResponse, response: Response) -> None:
    response.native, response.finish = native, native.finish_reason or ""
    response.text = "".join(part.content for part in native.parts if isinstance(part, wire.TextPart))
    for part in native.parts:
        if isinstance(part, wire.ToolCallPart):
            part.tool_call_id = _id(part.tool_call_id)
            arguments = part.args or {}
            if isinstance(arguments, str):
                with suppress(ValueError, RecursionError):
                    arguments = parsed if isinstance(parsed := json.loads(arguments), dict) else arguments
            response.calls.append({"id": part.tool_call_id, "name": part.tool_name, "arguments": arguments})
    usage = native.usage
    if usage.input_tokens or usage.output_tokens:
        cached = {"cache_read": usage.cache_read_tokens, "cache_write": usage.cache_write_tokens}
        counts = {"input": usage.input_tokens - sum(cached.values()), "output": usage.output_tokens, **cached}
        response.usage = {name: min(max(number, 0), 10**12) for name, number in counts.items()}


def _failure(error: Exception, response: Response) -> ModelFailure:
    body = getattr(error, "body", None)
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    detail = str(body or error) or type(error).__name__
    status = getattr(error, "status_code", None)
    trouble = next((trouble for kind, trouble in _TROUBLES if isinstance(error, kind)), None)
    if _NO_TOOLS.search(detail):
        trouble = "tools"
    elif trouble in (None, "overload") and _TOO_LONG.search(detail):
        trouble = "context"
    elif trouble is None and status:
        trouble = "rejected"
    elif trouble is None:
        sent = response.native is not None or getattr(error, "phase", None) == "read"
        trouble = "cut" if sent else "unreachable" if isinstance(error, errors.ModelConnectionError) else "rejected"
    return ModelFailure(trouble, f"HTTP {status}: {detail}" if status else detail, getattr(error, "retry_after", None))


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="model requests", daemon=True).start()
    return loop


@cache
def _http(loopback: bool) -> httpx2.AsyncClient:
    return model_dialects.Client(trust_env=not loopback)


@lru_cache(maxsize=32)
def _model(endpoint: Endpoint) -> Model:
    http = _http(is_local_url(endpoint.url))
    if endpoint.provider == "anthropic":
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        anthropic = AsyncAnthropic(api_key=endpoint.key, base_url=endpoint.url, http_client=http, max_retries=0)
        return AnthropicModel(endpoint.model, provider=AnthropicProvider(anthropic_client=anthropic))
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    client = AsyncOpenAI(api_key=endpoint.key or "none", base_url=endpoint.url, http_client=http, max_retries=0)
    # OpenAI's own newer models refuse max_tokens. Other servers, such as Ollama, read nothing else.
    official = (urlsplit(endpoint.url).hostname or "").endswith((".openai.com", ".azure.com"))
    profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=official)
    return OpenAIChatModel(endpoint.model, provider=OpenAIProvider(openai_client=client), profile=profile)
