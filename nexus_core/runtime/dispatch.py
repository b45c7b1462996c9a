"""Where JSON enters: a name and untrusted arguments become a call, with a time limit, a breaker and a record."""

import json
import threading
import time
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple

from nexus_core.errors import Cancelled, Forbidden, Invalid, NexusError, StoreError
from nexus_core.runtime import catalog, failures, progress
from nexus_core.runtime.arguments import validate
from nexus_core.runtime.context import Context
from nexus_core.runtime.hub import sharing
from nexus_core.runtime.hub.visitor import Question, Visitor
from nexus_core.runtime.middleware import breaker, history, monitor
from nexus_core.runtime.operation import TEXT_LIMIT, Result
from nexus_core.text import clip

TIMEOUT_MS, LONG_TIMEOUT_MS = 120_000, 1_200_000
WRITING = threading.RLock()
"""A hub's many callers queue here, and not in SQLite, whose ever longer sleeps would starve some of them."""


class Answer(NamedTuple):
    result: Result
    text: str
    """The result as agents are shown it."""
    loop: str
    """A warning, if the caller keeps asking this and getting the same."""


def call(ctx: Context, name: str, arguments: Any) -> Result:
    result, _, loop = answer(ctx, name, arguments)
    return result | {"warning": f"{result.get('warning', '')} {loop}".strip()} if loop else result


def answer(ctx: Context, name: str, arguments: Any) -> Answer:
    began, passed_on = time.perf_counter(), {}
    _ = ctx.place  # Found now, or it would keep this call's deadline for the caller's later ones.
    try:
        if name == "tool_call":
            target = _run(ctx, name, arguments)
            name, arguments = target["tool"], target["arguments"]
            passed_on = {"tool": name}
        result = _run(ctx, name, arguments)
    except Question:
        raise
    except BaseException as error:
        code = error.code if isinstance(error, NexusError) else "failed"
        code = code if isinstance(error, Exception) else Cancelled.code
        if (loop := _record(ctx, name, arguments, began, code, str(error))) and isinstance(error, NexusError):
            error.next_step += f" {loop}"
            error.args = (f"{error} {loop}",)
        raise
    text = _text(name, result)
    # The views of the history have this field too, where it is the sum so far.
    saved = result.get("saved_tokens") if name == "nexus_optimize_tokens" else None
    loop = _record(ctx, name, arguments, began, "ok", text, saved)
    return Answer(result | passed_on, text, loop)


def time_limit(ctx: Context, name: str) -> float | None:
    """The seconds that one call of a tool may take."""
    if ctx.foreground and ctx.settings.value("tool_timeout_ms") is None:
        return None
    limit = ctx.settings.number("tool_timeout_ms", TIMEOUT_MS, 1, 86_400_000)
    return (max(limit, LONG_TIMEOUT_MS) if catalog.entry(name).get("long") else limit) / 1000


def _run(ctx: Context, name: str, arguments: Any) -> Result:
    operation = catalog.load(name)
    if ctx.tools is not None and name not in ctx.tools:
        raise Forbidden(f"{name} is not among the tools that this caller was granted.", "Only the user can grant it.")
    valid = validate(operation, arguments)
    ctx.check()
    monitor.count(ctx, name)
    is_remote = ctx.visitor or ctx.sender
    shared = is_remote and (name in sharing.ANYWHERE or sharing.is_shared(operation.module, operation.effects))
    if ctx.visitor and not shared:
        ctx = ctx.at_hub()
    elif ctx.sender and shared and not ctx.visitor:
        # A workflow or an agent sees no more of the hub's disk through the records than its sender does.
        guest, ctx = Visitor(**ctx.sender), ctx.derive()
        ctx.receive(guest)
    queued = shared and operation.writes and "network" not in operation.effects
    with breaker.guarding(ctx, operation, valid), ctx.limited(time_limit(ctx, name)), progress.checking(ctx.check):
        if ctx.hub:
            from nexus_core.runtime.hub import calls

            return calls.run(ctx, operation, valid)
        with WRITING if queued else nullcontext():
            return operation(ctx, **valid)


def _text(name: str, result: Result) -> str:
    """The work is done, so a fault in showing it must not pass for a failure, which the caller would repeat."""
    try:
        return catalog.load(name).text(result)
    except Exception as error:  # noqa: BLE001
        failures.record(f"showing {name}", error)
        return clip(json.dumps(result, default=str), TEXT_LIMIT)


def _record(ctx: Context, name: str, arguments: Any, began: float, outcome: str, text: str, saved: Any = 0) -> str:
    """The work is over by now, so nothing that goes wrong here may reach the caller."""
    ms = (time.perf_counter() - began) * 1000
    try:
        monitor.log(ctx, f"{name} {outcome} {ms:.0f} ms", "INFO" if outcome == "ok" else "ERROR")
        if history.is_on(ctx):
            with suppress(StoreError):
                return history.add(ctx, name, arguments, outcome=outcome, text=text, ms=ms, saved=int(saved or 0))
    except Exception as error:  # noqa: BLE001
        failures.record("call history", error)
    return ""


def parse(text: str | bytes, name: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{name} is not valid JSON: {error}.", 'Pass an object such as {"title": "Fix it"}.') from None
