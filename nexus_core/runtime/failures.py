"""Faults that nobody is there to see, such as those in hooks, go to `errors.log` in the Nexus home."""

import os
import traceback
from contextlib import suppress

from nexus_core import clock
from nexus_core.errors import NexusError
from nexus_core.masking import mask
from nexus_core.runtime import settings
from nexus_core.text import one_line

LOG_LIMIT = 256 * 1024


def log_path() -> str:
    return os.path.join(settings.home(), "errors.log")


def append(path: str, text: str, limit: int) -> None:
    """Add to a log, which moves to `NAME.1` when it is full. It is never held open, so processes can share it."""
    with suppress(OSError):
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        if os.path.exists(path) and os.path.getsize(path) > limit:
            os.replace(path, path + ".1")
    with suppress(OSError), open(path, "a", encoding="utf-8", errors="replace") as log:
        log.write(text)


def record(where: str, error: BaseException) -> NexusError:
    """Log an error, and return it in the form that callers are shown. This itself never fails."""
    path = log_path()
    summary = one_line(mask(f"{type(error).__name__}: {error}"), 600)
    stack = "" if isinstance(error, NexusError) else mask("".join(traceback.format_tb(error.__traceback__)))
    append(path, f"{clock.stamp(clock.system_clock())} {one_line(where)}: {summary}\n{stack}", LOG_LIMIT)
    if isinstance(error, NexusError):
        return error
    return NexusError(f"Nexus hit a fault of its own ({summary}).", f"Please report it, with {path}.")
