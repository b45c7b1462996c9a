"""What the cockpit does by itself while it is up: periodic upkeep, and watching for worktrees that will conflict."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from nexus_core.errors import Busy, Cancelled
from nexus_core.runtime.context import Context

if TYPE_CHECKING:
    from nexus_tui.shell.frame import Frame

OVERLAP_SECONDS = 5.0
UPKEEP_SECONDS = (20.0, 300.0)
"""Before the first look at what is overdue, and between later ones."""


def start(app: "Frame") -> None:
    app.run_worker(_keep_up(app), group="watch")
    app.run_worker(_warn_of_overlaps(app), group="watch")


async def _keep_up(app: "Frame") -> None:
    def overdue(ctx: Context) -> list[str]:
        from nexus_core.automation import upkeep

        return upkeep.while_up(ctx)

    await asyncio.sleep(UPKEEP_SECONDS[0])
    while True:
        await _quietly(app, overdue)
        await asyncio.sleep(UPKEEP_SECONDS[1])


async def _warn_of_overlaps(app: "Frame") -> None:
    def look(ctx: Context) -> list[str]:
        if not ctx.place.has_linked_worktrees:
            return []
        from nexus_core.insight import overlap_scan, overlaps

        overlap_scan.refresh(ctx, ctx.place)
        return list(map(overlaps.describe, overlaps.of_repository(ctx, ctx.place.root)))

    told: set[str] = set()
    while True:
        await asyncio.sleep(OVERLAP_SECONDS)
        news = [line for line in await _quietly(app, look) if line not in told]
        told.update(news)
        if news:
            more = [f"`nexus runs overlaps` lists {len(news) - 2} more."] * (len(news) > 2)
            app.notify("\n".join(news[:2] + more), title="Overlap", severity="warning", timeout=15)


async def _quietly(app: "Frame", work: Callable[[Context], list[str]]) -> list[str]:
    try:
        return await app.store.slow(work)
    except (Busy, Cancelled):
        return []
    except Exception as error:  # noqa: BLE001
        from nexus_core.runtime import failures

        failures.record("cockpit chores", error)
        return []
