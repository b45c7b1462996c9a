"""Running many model calls at once, on one budget, where some may fail."""

import contextvars
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

from nexus_core.agents import budgets
from nexus_core.errors import NexusError, TimedOut
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context

Item = TypeVar("Item")
Value = TypeVar("Value")

AT_ONCE = 32


@dataclass
class Outcome(Generic[Item, Value]):
    """It has either a `value` or an `error`."""

    item: Item
    value: Value | None = None
    error: NexusError | None = None


def run(
    ctx: Context,
    items: Sequence[Item],
    work: Callable[[Context, Item], Value],
    *,
    stage: str = "Asking",
    at_once: int = AT_ONCE,
) -> list[Outcome[Item, Value]]:
    """Call `work(own_ctx, item)` for each item on a thread of its own, and return the outcomes in order.

    They share the `budgets.scope` around this call, or else a new one. One failure does not stop the others.
    Their answers are not streamed, as they would mix; progress counts those that are done. Cancelling stops all of
    them and raises. When time runs out, those that were not done have a `TimedOut`.
    """
    abandoned = threading.Event()

    def attempt(item: Item) -> Outcome[Item, Value]:
        try:
            with (
                ctx.derive(own_connection=True, cancelled=abandoned.is_set) as own,
                progress.streaming(lambda _: None),
                progress.watching(lambda *_: None),
            ):
                own.check()
                try:
                    return Outcome(item, work(own, item))
                finally:
                    ctx.warnings.extend(own.warnings)
        except NexusError as error:
            return Outcome(item, error=error)

    with budgets.scope(ctx), ThreadPoolExecutor(max(1, min(at_once, AT_ONCE)), "model call") as threads:
        try:
            futures = [threads.submit(contextvars.copy_context().run, attempt, item) for item in items]
            while waiting := wait(futures, timeout=0.1).not_done:
                # Each call sees the deadline itself, and those that are done are to be kept.
                with suppress(TimedOut):
                    progress.tell(stage, len(futures) - len(waiting), len(futures))
        except BaseException:
            abandoned.set()
            raise
    if ctx.cancelled():
        ctx.check()
    return [future.result() for future in futures]
