"""Having the hub run an operation, as this caller and in this caller's folder."""

import importlib
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from nexus_core.adapters import paths
from nexus_core.adapters.git import Place
from nexus_core.errors import Forbidden, Invalid, NexusError, OverLimit, StoreError, Unavailable
from nexus_core.runtime.context import Context
from nexus_core.runtime.hub import outbox, sharing, visitor

if TYPE_CHECKING:
    from nexus_core.runtime.operation import Operation

_ROUNDS = 40
_SECONDS, _LONG_SECONDS = 30, 1_200
_PROJECT_ARGUMENTS = ("project", "source", "into")
_ANSWERS = "nexus_core.insight.hub_answers"


def run(ctx: Context, operation: "Operation[...]", arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Run it where it belongs. Operations that one on this machine calls in turn stay on this machine."""
    assert ctx.hub
    if sharing.is_shared(operation.module, operation.effects):
        operation.admit(ctx)
        # The hub must hear of what an agent did before it hears of what follows from that.
        if os.path.exists(os.path.join(ctx.home, "nexus.db")):
            with suppress(Forbidden, OverLimit, StoreError):
                deliver(ctx)
        named = {name.removesuffix("_"): value for name, value in arguments.items()}
        return call(ctx, operation.name, named, _LONG_SECONDS if "network" in operation.effects else _SECONDS)
    if operation.name in sharing.NOT_WHEN_JOINED:
        raise Invalid(
            f"{operation.name} cannot work on the records of the hub at {ctx.hub.name}.",
            "Run it on the hub's machine, or on this machine's own store with NEXUS_URL=off.",
        )
    before, ctx.settled = ctx.settled, True
    try:
        result = operation(ctx, **arguments)
    finally:
        ctx.settled = before
    if operation.name not in sharing.OWN_STORE:
        return result
    warning = f"This used this machine's own store, and not the hub at {ctx.hub.name}."
    return result | {"warning": f"{result.get('warning', '')} {warning}".strip()}


def call(ctx: Context, tool: str, arguments: Mapping[str, Any], seconds: float = _SECONDS) -> dict[str, Any]:
    assert ctx.hub
    folders = {"": ctx.place}
    for name in _PROJECT_ARGUMENTS:
        if isinstance(text := arguments.get(name), str) and paths.looks_like_path(text := text.strip()):
            folders[text] = Place(paths.canonical(text, ctx.cwd), deadline=ctx.deadline)
    answers: dict[str, Any] = {}
    request = {
        "tool": tool,
        "args": arguments,
        "actor": ctx.actor,
        "places": {text: visitor.describe(place) for text, place in folders.items()},
        "answers": answers,
    }
    if tool == "nexus_brief" or arguments.get("files"):
        answers |= importlib.import_module(_ANSWERS).foreseen(ctx, folders, tool, arguments)
    for _ in range(_ROUNDS):
        reply = ctx.hub.post(request, ctx.time_left(seconds), _cancellation(ctx))
        if "result" in reply:
            return reply["result"]
        for question in reply["questions"]:
            answer = importlib.import_module(_ANSWERS).answer(ctx, folders, question["kind"], question["arguments"])
            answers[question["key"]] = answer
    raise Unavailable(f"The hub needs too much of this checkout for {tool}.", "Ask about fewer records at a time.")


def _cancellation(ctx: Context) -> Callable[[], None]:
    """Running out of time is left to the request, which knows whether it was sent."""
    return lambda: ctx.check() if ctx.cancelled() else None


def deliver(ctx: Context, seconds: float = _SECONDS) -> None:
    """Send the captures that wait. The hub ignores any that it has, so an answer that is lost does no harm."""
    assert ctx.hub
    while batch := outbox.waiting(ctx):
        request = {"tool": "hook:capture", "args": {"sessions": batch}, "actor": ctx.actor}
        reply = ctx.hub.post(request, ctx.time_left(seconds), _cancellation(ctx))
        outbox.confirm(ctx, batch)
        for refusal in reply["result"]["refused"]:
            from nexus_core.runtime import failures

            failures.record("hub", NexusError(f"The hub refused a capture: {refusal}", "Upgrade Nexus on both sides."))
