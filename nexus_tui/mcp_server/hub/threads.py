"""Work for the hub's own routes, off the event loop, with one connection to the store for each thread."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from starlette.concurrency import run_in_threadpool

from nexus_core.errors import NexusError
from nexus_core.runtime import failures
from nexus_core.runtime.context import Context

T = TypeVar("T")

_kept = threading.local()


async def run(where: str, work: Callable[[Context], T], **caller: Any) -> T:
    """As the hub's owner, unless `caller` says otherwise. Whatever goes wrong leaves as a `NexusError`."""

    def act() -> T:
        try:
            ctx = Context(**caller, db=getattr(_kept, "db", None))
            ctx.hub, _kept.db = None, ctx.db
            return work(ctx)
        except NexusError:
            raise
        except Exception as error:
            raise failures.record(where, error) from error

    return await run_in_threadpool(act)
