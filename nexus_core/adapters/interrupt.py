"""Ending a call that blocks, such as a long query or a read from a pipe, when its caller gives up."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from nexus_core.errors import NexusError

_POLL = 0.05


@contextmanager
def interrupting(check: Callable[[], None], stop: Callable[[], None]) -> Iterator[None]:
    """Once `check` raises, another thread calls `stop` until the block ends. The block then ends with that error."""
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(_POLL):
            try:
                check()
            except NexusError:
                stop()

    check()
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()
        check()
