"""The log of calls that `log_file` asks for, and the rate monitor, which warns and never refuses."""

import os
import sys
import threading
from collections import deque
from contextlib import suppress
from functools import lru_cache

from nexus_core import clock
from nexus_core.masking import mask
from nexus_core.runtime import failures
from nexus_core.runtime.context import Context
from nexus_core.text import one_line

LOG_LIMIT = 5 * 2**20
RATE_LIMIT, RATE_SECONDS = 120, 60

_lock = threading.Lock()


def log(ctx: Context, message: str, level: str = "INFO") -> None:
    if path := ctx.settings.text("log_file"):
        line = one_line(mask(f"{ctx.actor} {message[:2_000]}"), 600)
        target = os.path.join(ctx.home, os.path.expanduser(path))
        with _lock:
            failures.append(target, f"{clock.stamp(ctx.clock())} {level} {line}\n", LOG_LIMIT)


def warn(ctx: Context, message: str) -> None:
    """A server's stderr is its client's log. The person's is their screen, and a script is no runaway."""
    log(ctx, message, "WARNING")
    if not ctx.is_human:
        with suppress(OSError, ValueError):
            print(f"nexus: {one_line(mask(message), 600)}", file=sys.stderr, flush=True)


class _Rate:
    def __init__(self) -> None:
        self.times: deque[float] = deque(maxlen=RATE_LIMIT)
        self.warned = 0.0


@lru_cache(maxsize=1_000)
def _rate(home: str, tool: str) -> _Rate:
    return _Rate()


def count(ctx: Context, tool: str) -> None:
    """Warn, once a minute, while this process runs a tool too often."""
    now, rate = ctx.clock().timestamp(), _rate(ctx.home, tool)
    rate.times.append(now)
    if len(rate.times) == RATE_LIMIT and now - rate.times[0] < RATE_SECONDS <= now - rate.warned:
        rate.warned = now
        warn(ctx, f"{tool} has reached {RATE_LIMIT} calls a minute.")
