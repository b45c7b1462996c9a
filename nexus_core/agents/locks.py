"""Taking turns across threads and processes. The system frees a lock when its holder dies."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from nexus_core.runtime import progress
from nexus_core.runtime.context import Context

if TYPE_CHECKING:
    from filelock import BaseFileLock


@contextmanager
def one_of(ctx: Context, names: Sequence[str], waiting: str) -> Iterator[None]:
    """Hold whichever of the locks is free first. The wait shows as progress, and can be cancelled."""
    while not (lock := next(filter(None, (_take(ctx, name) for name in names)), None)):
        ctx.check()
        progress.tell(waiting, 0, 0)
        time.sleep(0.05)
    try:
        yield
    finally:
        lock.release()


def is_held(ctx: Context, name: str) -> bool:
    if lock := _take(ctx, name):
        lock.release()
    return not lock


def _take(ctx: Context, name: str) -> "BaseFileLock | None":
    from filelock import FileLock, Timeout

    os.makedirs(ctx.home, mode=0o700, exist_ok=True)
    lock = FileLock(os.path.join(ctx.home, "locks", f"{name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock
