"""The circuit breaker: a tool whose program or service keeps failing is rested, and its callers told at once."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from nexus_core.errors import NexusError, TimedOut, Unavailable
from nexus_core.masking import mask
from nexus_core.runtime.context import Context
from nexus_core.runtime.middleware import monitor
from nexus_core.runtime.operation import Operation
from nexus_core.text import one_line

if TYPE_CHECKING:
    from pybreaker import CircuitBreaker

FAILURES, REST = 3, 30.0

_TARGETS = ("server", "tool", "url", "provider", "model", "name", "remote", "repo", "path", "cwd")
"""Arguments that choose what a tool talks to. One dead server must not close the way to the others."""
_OWN_PROGRAMS = ("command", "code")
"""A tool given one of these runs what the caller wrote, so its failures are the caller's."""
_MODELS = "agents"
"""Its tools have retries and budgets of their own. No argument shows that an agent was given another model."""
_MOST = 1_000


class _Circuit(NamedTuple):
    home: str
    actor: str
    tool: str
    target: str


class _Trouble(NamedTuple):
    breaker: "CircuitBreaker"
    failure: str
    at: float


_failing: dict[_Circuit, _Trouble] = {}
"""Only the circuits whose last call failed. Healthy calls do not even import the library."""


def _is_fault(error: BaseException) -> bool:
    return isinstance(error, Unavailable | TimedOut if isinstance(error, NexusError) else Exception)


@contextmanager
def guarding(ctx: Context, operation: Operation[...], arguments: Mapping[str, Any]) -> Iterator[None]:
    local = {"exec", "network"}.isdisjoint(operation.effects)
    if local or operation.toolset == _MODELS or any(arguments.get(name) for name in _OWN_PROGRAMS):
        yield
        return
    target = " ".join(str(arguments[name])[:500] for name in _TARGETS if arguments.get(name))
    circuit = _Circuit(ctx.home, ctx.actor, operation.name, target)
    trial = ExitStack()
    if known := _failing.get(circuit):
        _enter(trial, circuit, known)
    try:
        with trial:
            yield
    except BaseException as error:
        if _is_fault(error):
            _note(ctx, circuit, known.breaker if known else _after_one_failure(), error)
        else:
            _failing.pop(circuit, None)
        raise
    _failing.pop(circuit, None)


def _enter(trial: ExitStack, circuit: _Circuit, known: _Trouble) -> None:
    from pybreaker import CircuitBreakerError

    try:
        # Unlike `call`, this holds no lock while the work runs.
        trial.enter_context(known.breaker.calling())
    except CircuitBreakerError:
        raise Unavailable(
            f"{circuit.tool} is paused after {FAILURES} failures in a row. The last: {known.failure}",
            f"Try again in {max(1, math.ceil(known.at + REST - time.monotonic()))} s.",
        ) from None


def _after_one_failure() -> "CircuitBreaker":
    from pybreaker import CircuitBreaker

    breaker = CircuitBreaker(FAILURES, REST, exclude=[lambda each: not _is_fault(each)], throw_new_error_on_trip=False)
    with suppress(RuntimeError), breaker.calling():
        raise RuntimeError
    return breaker


def _note(ctx: Context, circuit: _Circuit, breaker: "CircuitBreaker", error: BaseException) -> None:
    _failing[circuit] = _Trouble(breaker, one_line(mask(str(error)[:4_000]), 600), time.monotonic())
    for oldest in list(_failing)[:-_MOST]:
        _failing.pop(oldest, None)
    if breaker.current_state == "open":
        monitor.warn(ctx, f"{circuit.tool} is paused for {REST:g} seconds after {FAILURES} failures in a row.")


def paused(ctx: Context) -> list[str]:
    """The caller's tools that are resting."""
    mine = [(key.tool, each) for key, each in list(_failing.items()) if (key.home, key.actor) == (ctx.home, ctx.actor)]
    since = time.monotonic() - REST
    return sorted({tool for tool, each in mine if each.breaker.current_state == "open" and each.at > since})
