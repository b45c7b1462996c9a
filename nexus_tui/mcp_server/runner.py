"""Doing a request's work on a thread, as its caller, with progress and cancellation."""

import asyncio
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from typing import TypeVar

import anyio

from nexus_core.adapters.git import Place
from nexus_core.errors import NexusError, TimedOut
from nexus_core.masking import mask
from nexus_core.runtime import catalog, dispatch, failures, progress
from nexus_core.runtime.context import Context
from nexus_core.text import printable
from nexus_core.work import arrivals, claims
from nexus_tui.mcp_server.callers import Callers, Request

T = TypeVar("T")

GRACE = 5.0
"""Seconds that work gets to end by itself once it is out of time, before its caller is answered without it."""

_INSTANT = ("nexus_search", "nexus_get", "nexus_list_tasks")
"""These read a few rows, so a trip to a thread and back would be a good part of their time."""
_THREADS = 64
_TICK, _HEARTBEAT, _MESSAGE_LIMIT = 0.2, 10.0, 4_000


class _Job:
    """What a request's thread and its task on the event loop share. The thread never waits for the loop."""

    def __init__(self) -> None:
        self.cancelled = False
        self.give_up_at = math.inf
        self._lock = threading.Lock()
        self._stage = self._output = ""

    def tell(self, stage: str, done: int, total: int) -> None:
        self._stage = f"{stage}: {done:,} of {total:,}" if total else stage

    def emit(self, text: str) -> None:
        with self._lock:
            self._output = (self._output + text)[-2 * _MESSAGE_LIMIT :]

    def news(self) -> str:
        with self._lock:
            text, self._output = self._output, ""
        if not text:
            text, self._stage = self._stage, ""
        return printable(mask(text)[-_MESSAGE_LIMIT:])


class Runner:
    def __init__(self, callers: Callers) -> None:
        self.callers = callers
        self.instant: tuple[str, ...] = _INSTANT
        self._threads = threading.local()
        # Not anyio's pool: if slow calls filled that, nothing could read the message that cancels them.
        self._pool = ThreadPoolExecutor(_THREADS, "call")
        self._jobs: set[_Job] = set()

    @property
    def busy(self) -> bool:
        return bool(self._jobs)

    def stop(self, wait: float = 2.0) -> None:
        """Cancel all work, and give it a moment to end its programs. Safe in a signal handler."""
        until = time.monotonic() + wait
        while self._jobs and time.monotonic() < until:
            for job in list(self._jobs):
                job.cancelled = True
            time.sleep(0.02)

    async def run(self, request: Request, work: Callable[[Context], T], tool: str = "") -> T:
        """Whatever goes wrong leaves as a `NexusError`. `tool` is the one whose time limit applies."""
        caller, folder, job = self.callers.identify(request), await self.callers.folder(request), _Job()
        instant = tool in self.instant

        def act() -> T | NexusError:
            self._jobs.add(job)
            try:
                kept = getattr(self._threads, "db", None)
                ctx = Context(**caller._asdict(), cwd=folder or None, cancelled=lambda: job.cancelled, db=kept)
                self._threads.db = ctx.db
                if tool in catalog.entries() and not instant:
                    job.give_up_at = time.monotonic() + (dispatch.time_limit(ctx, tool) or math.inf) + GRACE
                if not ctx.visitor:
                    ctx.place = _recent_place(ctx.cwd, int(time.monotonic()))
                    ctx = arrivals.identify(ctx)
                # Renewing may wait for the store, and a hub's event loop serves everyone.
                if not (instant and ctx.visitor):
                    claims.keep_alive(ctx)
                with progress.watching(job.tell), progress.streaming(job.emit):
                    return work(ctx)
            except Exception as error:  # noqa: BLE001
                return error if isinstance(error, NexusError) else failures.record(f"mcp {tool}", error)
            finally:
                self._jobs.discard(job)

        outcome = act() if instant else await self._on_thread(request, act, job)
        if isinstance(outcome, NexusError):
            raise outcome
        return outcome

    async def _on_thread(self, request: Request, act: Callable[[], T], job: _Job) -> T | NexusError:
        """Pass on the job's news until it ends. `progress` must always rise, so it counts the notifications."""
        work = asyncio.get_running_loop().run_in_executor(self._pool, act)
        sent, sent_at = 0, time.monotonic()
        try:
            while time.monotonic() < job.give_up_at:
                if (await asyncio.wait([work], timeout=_TICK))[0]:
                    return work.result()
                if (news := job.news()) or time.monotonic() - sent_at >= _HEARTBEAT:
                    sent, sent_at = sent + 1, time.monotonic()
                    with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                        await request.session.report_progress(sent, message=news or None)
        finally:
            job.cancelled |= work.cancel()
        return TimedOut("The call ran out of time, and has not stopped yet.", "Check its effect before you repeat it.")


@lru_cache(maxsize=1)
def _recent_place(folder: str, second: int) -> Place:
    """Finding the repository is a fifth of a call's time, so the calls of one second share the answer."""
    return Place(folder)
