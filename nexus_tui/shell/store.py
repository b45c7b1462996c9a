"""The cockpit's way to the core. Operations run off the drawing thread, and each context stays on one thread."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from nexus_core.runtime.context import Context

T = TypeVar("T")

PATIENCE = 4.0
"""Seconds for locks and git together, before a quick job gives a message instead."""


class Store:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self.hub = ctx.hub.name if ctx.hub else ""
        """The hub that this machine has joined. The cockpit shows this machine's own store all the same."""
        ctx.hub = None
        self._closed = False
        self._lane = ThreadPoolExecutor(1, "store")
        self.home, self.cwd, self.clock, self.readonly = ctx.home, ctx.cwd, ctx.clock, ctx.readonly

    async def run(self, work: Callable[[Context], T]) -> T:
        """For reading and writing records. Jobs run one at a time, in the order given."""

        def job() -> T:
            self._ctx.deadline = time.monotonic() + PATIENCE
            return work(self._ctx.derive())

        return await asyncio.wrap_future(self._lane.submit(job))

    async def slow(self, work: Callable[[Context], T], cancelled: Callable[[], bool] = bool) -> T:
        """For git, files, probes and models. Each job has a thread and a connection of its own.

        Its context also counts as cancelled once nothing waits for the result, or the cockpit has closed.
        """
        abandoned = False

        def given_up() -> bool:
            return abandoned or self._closed or cancelled()

        def job() -> T:
            with Context(
                cwd=self.cwd, home=self.home, clock=self.clock, readonly=self.readonly, cancelled=given_up
            ) as ctx:
                ctx.hub = None
                return work(ctx)

        try:
            return await asyncio.to_thread(job)
        except asyncio.CancelledError:
            abandoned = True
            raise

    async def revision(self) -> tuple[int, int]:
        """Differs after any write. It is asked for all day, so it builds no context."""
        return await asyncio.wrap_future(self._lane.submit(lambda: self._ctx.db.revision()))

    def close(self) -> None:
        self._closed = True
        self._lane.shutdown(cancel_futures=True)
        self._ctx.close()
