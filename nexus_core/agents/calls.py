"""`ask`: one bounded model call or tool loop. Every model feature goes through it.

    reply = calls.ask(ctx, "What is at risk?", instructions="You advise on this project.", account="overseer")
    reply.text, reply.figures()

Call it from an operation with the `network` effect and `atomic=False`, outside any transaction. The answer streams
through `progress.emit`. Cancelling `ctx` closes the HTTP request. Each request is reserved against the budgets and
counted in `nexus spend`. To give several calls one budget use `budgets.scope`, and to run them at once `together.run`.
"""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nexus_core.adapters.model_types import Endpoint, Image, Message, ModelFailure, Request, Response
from nexus_core.agents import budgets, history, metering, models
from nexus_core.errors import Cancelled, Invalid, NexusError, OverLimit, Unavailable
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.store.fields import Data, Number, shown
from nexus_core.text import clip, count, ends, one_line

MAX_STEPS = 15
CALLS_PER_STEP = 32
_RESULT_LIMIT = 36_000
_CORRECTIONS = 2


class Tool(NamedTuple):
    """`run` takes the model's arguments, unchecked. A `NexusError` from it goes to the model as a failed result."""

    name: str
    description: str
    parameters: dict[str, Any]
    run: Callable[[dict[str, Any]], str]


@dataclass
class Reply:
    model: str
    provider: str
    text: str = ""
    output: Any = None
    """The validated value, if `output` was asked for."""
    messages: list[Message] = field(default_factory=list)
    """This turn as plain JSON, from the prompt on. Add it to `history` to go on with the conversation."""
    usage: metering.Usage = field(default_factory=metering.Usage)
    latency_ms: int = 0
    truncated: bool = False
    """Whether the answer stopped at its limit of tokens."""

    def tools_used(self) -> dict[str, list[str]]:
        """The name of each call that the model made, and of those that failed or were refused."""
        results = [message for message in self.messages if message["role"] == "tool"]
        return {
            "tool_calls": [result["name"] for result in results],
            "failed_calls": [result["name"] for result in results if result["failed"]],
        }

    def figures(self) -> dict[str, Any]:
        """For a result or a record. `describe` puts them in words."""
        return {
            "model": self.model,
            "provider": self.provider,
            "latency_ms": self.latency_ms,
            "requests": self.usage.requests,
            "tokens": sum(self.usage.counts.values()),
            "usage": self.usage.counts,
            "tokens_estimated": self.usage.estimated,
            "cost_usd": self.usage.cost_usd,
            "truncated": self.truncated,
        }


def describe(figures: dict[str, Any]) -> str:
    """`Reply.figures()` or `Scope.used()` on one line."""
    cost = figures["cost_usd"]
    parts = [
        one_line(figures.get("model", ""), 100),
        f"{figures['latency_ms'] / 1000:.1f} s" if "latency_ms" in figures else "",
        count(figures["requests"], "request") if figures["requests"] != 1 else "",
        "about " * bool(figures.get("tokens_estimated")) + count(figures["tokens"], "token"),
        "cost unknown" if cost is None else budgets.amount("cost", cost),
        "cut short at its token limit" if figures.get("truncated") else "",
    ]
    return ", ".join(filter(None, parts))


def ask(
    ctx: Context,
    prompt: str,
    *,
    instructions: str = "",
    model: str | Endpoint | None = None,
    images: Sequence[Image] = (),
    history: Sequence[Message] = (),
    tools: Sequence[Tool] = (),
    output: Any = None,
    max_tokens: int = 4_096,
    max_steps: int = MAX_STEPS,
    account: str | budgets.Account = "nexus",
    extra: dict[str, Any] | None = None,
    on_step: Callable[[Reply], None] = lambda _: None,
) -> Reply:
    """Send a prompt, run the tools that the model calls, and return its answer.

    Raises `Unavailable` (no model, or it failed), `OverLimit` (a budget, a rate or `max_steps`), `Invalid` (the prompt
    cannot fit), `Cancelled` or `TimedOut`.

    Args:
        model: A name, or what `models.resolve` gave, whose `context` says how large a prompt may be.
        history: Earlier messages. The oldest whole turns are left out if they do not fit.
        tools: `toolbox.tools` gives the agents' seven.
        output: A type that pydantic can validate, such as a dataclass. The model is asked for JSON of that shape, and
            corrected at most twice.
        max_tokens: For each reply. A small context or budget lowers it.
        max_steps: The most replies that the model may give.
        account: Whose daily budget it counts towards, and its name in `nexus spend`.
        extra: More fields for the request's body, such as DashScope's `enable_search`.
        on_step: Gets the reply so far after each message, and last of all even if the call fails.
    """
    assert not ctx.db.connection.in_transaction, "a model call would hold the store for as long as it takes"
    Number(1, 200_000).clean("max_tokens", max_tokens)
    Number(1, 200).clean("max_steps", max_steps)
    endpoint = model if isinstance(model, Endpoint) else models.resolve(ctx, model)
    shape, extra = _Shape(output) if output is not None else None, dict(extra or {})
    if shape:
        instructions = f"{instructions}\n\nAnswer with JSON alone, to this schema: {json.dumps(shape.schema)}".strip()
        if endpoint.is_local and not tools:
            extra["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "answer", "schema": shape.schema},
            }
    schemas = [{"name": tool.name, "description": tool.description, "parameters": tool.parameters} for tool in tools]
    request = Request(instructions, list(history), schemas, min(max_tokens, endpoint.context // 4), extra)
    account = budgets.Account(account) if isinstance(account, str) else account
    metering.prepare(endpoint)
    turn = _Turn(ctx, endpoint, request, account, {tool.name: tool for tool in tools}, on_step)
    turn.messages.append({"role": "user", "text": prompt.encode(errors="replace").decode(), "_images": images})
    try:
        with budgets.scope(ctx):
            turn.run(max_steps, shape)
    except ModelFailure as failure:
        raise metering.explain(failure, endpoint) from failure
    finally:
        turn.report()
    return turn.reply


def _storable(arguments: Any) -> Any:
    """Arguments that no record could hold, such as very deep ones, count as malformed."""
    try:
        Data().clean("arguments", {"calls": [{"arguments": arguments}]})
    except Invalid as error:
        return error.message
    return arguments


class _Shape:
    def __init__(self, kind: Any) -> None:
        from pydantic import TypeAdapter

        self._adapter = TypeAdapter(kind)
        self.schema = self._adapter.json_schema()

    def read(self, text: str) -> Any:
        """Models wrap JSON in prose and code fences. Raises ValueError."""
        from pydantic import ValidationError

        opening, closing = "[]" if self.schema.get("type") == "array" else "{}"
        try:
            return self._adapter.validate_json(text[max(text.find(opening), 0) : text.rfind(closing) + 1] or text)
        except ValidationError as error:
            if error.errors()[0]["type"] == "json_invalid":
                raise ValueError(f"this is not JSON: {shown(text)}") from None
            problems = [f"{'.'.join(map(str, each['loc'])) or 'the answer'}: {each['msg']}" for each in error.errors()]
            raise ValueError("; ".join(problems)) from None


class _Turn:
    def __init__(
        self,
        ctx: Context,
        endpoint: Endpoint,
        request: Request,
        account: budgets.Account,
        tools: dict[str, Tool],
        on_step: Callable[[Reply], None],
    ) -> None:
        self.ctx, self.endpoint, self.account, self.tools, self.on_step = ctx, endpoint, account, tools, on_step
        self.request, self.earlier = request._replace(messages=[]), request.messages
        self.room = endpoint.context - request.max_tokens - history.request_tokens(self.request)
        self.messages: list[Message] = []
        self.reply = Reply(endpoint.model, endpoint.provider)
        self.started = time.monotonic()

    def report(self) -> None:
        self.reply.messages += history.stored(self.messages[len(self.reply.messages) :])
        self.reply.latency_ms = round((time.monotonic() - self.started) * 1000)
        self.on_step(self.reply)

    def run(self, max_steps: int, shape: _Shape | None) -> None:
        corrections = 0
        for _ in range(max_steps):
            response = self._step()
            if calls := self.messages[-1].get("calls"):
                progress.emit("\n" * bool(response.text))
                for number, (call, given) in enumerate(zip(calls, response.calls, strict=True)):
                    if number < CALLS_PER_STEP:
                        self.report()
                    text, failed = self._use(given, number)
                    result = {"role": "tool", "id": call["id"], "name": call["name"], "text": text, "failed": failed}
                    self.messages.append(result)
                self.report()
                continue
            try:
                self.reply.output = shape.read(response.text) if shape else None
                return
            except ValueError as error:
                problem = one_line(str(error), 600)
            if (corrections := corrections + 1) > _CORRECTIONS or self.reply.truncated:
                raise Unavailable(
                    f"{self.endpoint.model} did not answer in the form asked for ({problem}).", "Try a stronger model."
                )
            self.messages.append({"role": "user", "text": f"That does not fit the schema: {problem}\nSend JSON alone."})
        raise OverLimit(
            f"{self.endpoint.model} had no answer after {count(max_steps, 'step')}, and was stopped.",
            "Ask something narrower. An agent of the pool can also be asked to go on.",
        )

    def _step(self) -> Response:
        """Get the next reply, with less of the past each time that the server finds it too long."""
        while True:
            response, request = Response(), self.request._replace(messages=self._fitted())
            try:
                metering.send(self.ctx, self.endpoint, request, response, self.account, self.reply.usage)
                break
            except BaseException as error:
                if response.text:
                    self.reply.text = response.text
                    self.messages.append({"role": "assistant", "text": response.text})
                elif isinstance(error, ModelFailure) and error.trouble == "tools" and request.tools:
                    self._do_without_tools()
                    continue
                elif isinstance(error, ModelFailure) and error.trouble == "context":
                    sent = history.message_tokens(request.messages)
                    self.room = sent // 2
                    if history.message_tokens(self._fitted()) < sent:
                        continue
                raise
        self.reply.text, self.reply.truncated = response.text, response.finish == "length"
        message: Message = {"role": "assistant", "text": response.text}
        self.messages.append(message)
        if response.finish in ("content_filter", "error"):
            what = "declined to answer" if response.finish == "content_filter" else "ended its reply with an error"
            raise Unavailable(f"{self.endpoint.model} {what}.", "Put it another way, or choose another model.")
        if response.calls and self.reply.truncated:
            raise OverLimit(
                f"{self.endpoint.model} ran out of tokens in the middle of a tool call, which was not run.",
                "Raise max_tokens or the budget, or ask for less at once.",
            )
        if response.calls:
            response.calls = [call | {"arguments": _storable(call["arguments"])} for call in response.calls]
            ids = [call["id"] for call in response.calls]
            message["calls"] = [
                {
                    "id": call["id"] if ids.count(call["id"]) == 1 else f"{call['id']}_{number}",
                    "name": call["name"],
                    "arguments": call["arguments"] if isinstance(call["arguments"], dict) else {},
                }
                for number, call in enumerate(response.calls)
            ]
            # Servers refuse a history that holds the malformed calls which they sent themselves.
            if message["calls"] == response.calls:
                message["_native"] = response.native
        return response

    def _do_without_tools(self) -> None:
        told = f"{self.request.instructions}\n\nYou have no tools now. Say so if you would need one."
        self.request = self.request._replace(tools=[], instructions=told)
        warning = f"{self.endpoint.model} cannot use tools, so it answered without reading any file."
        if warning not in self.ctx.warnings:
            self.ctx.warnings.append(warning)

    def _fitted(self) -> list[Message]:
        current, limit = self.messages, _RESULT_LIMIT
        left = self.room - history.message_tokens(current)
        while left < 0 and limit > 400:
            if (shorter := history.shortened(current, limit := limit // 2)) != current:
                current, left = shorter, self.room - history.message_tokens(shorter)
        if self.endpoint.provider == "ollama" and left < 0:
            # Ollama would drop the start of the prompt, and answer as if nothing were missing.
            raise ModelFailure("context", f"it is loaded with {self.endpoint.context:,} tokens")
        return [*history.fit(self.earlier, left), *current]

    def _use(self, call: dict[str, Any], number: int) -> tuple[str, bool]:
        self.ctx.check()
        name, arguments = call["name"], call["arguments"]
        if name not in self.tools:
            return f"There is no tool {shown(name)}. There are: {', '.join(self.tools) or 'none'}.", True
        if not isinstance(arguments, dict):
            return f"The arguments are not a JSON object: {clip(arguments, 300)}\nCall {name} again.", True
        if number >= CALLS_PER_STEP:
            return f"Not run: at most {CALLS_PER_STEP} calls are run for one reply.", True
        progress.tell(f"{name} {one_line(' '.join(map(str, list(arguments.values())[:1])), 60)}".strip(), 0, 0)
        try:
            with progress.streaming(lambda _: None):
                return ends(self.tools[name].run(arguments), _RESULT_LIMIT) or "(nothing)", False
        except Cancelled:
            raise
        except NexusError as error:
            return str(error), True
