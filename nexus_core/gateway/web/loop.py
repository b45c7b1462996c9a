"""One event loop for web work, so that a blocking operation can give it a deadline and cancel it at any point."""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import wait
from typing import Any, TypeVar

from nexus_core.errors import TimedOut
from nexus_core.runtime import progress

T = TypeVar("T")
_loop = asyncio.new_event_loop()
# Faults reach callers through `run`. What is left is work that was given up, which asyncio would print.
_loop.set_exception_handler(lambda *_: None)
threading.Thread(target=_loop.run_forever, name="web", daemon=True).start()


def run(work: Coroutine[Any, Any, T], stage: str, seconds: float, check: Callable[[], None] = lambda: None) -> T:
    """`stage`, such as "Fetching example.com", is shown as progress and names what ran out of time.

    Clean-up gives none, since a report of progress is a point at which a cancelled call ends.
    """
    future, deadline = asyncio.run_coroutine_threadsafe(work, _loop), time.monotonic() + seconds
    try:
        while not wait([future], 0.05).done:
            check()
            if stage:
                progress.tell(stage, 0, 0)
            if time.monotonic() > deadline:
                raise TimedOut(f"{stage} took more than {seconds:g} s.", "Try again, or raise web_timeout.")
        return future.result()
    finally:
        future.cancel()
