"""Keeping up with work that goes on in the background, without holding up the keys."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from nexus_core.errors import NotFound
from nexus_core.runtime.context import Context
from nexus_tui.shell.page import Page

if TYPE_CHECKING:
    from nexus_core.automation.engine.changes import Watch


class Refresh:
    """Call it to have something read again. Calls that arrive during a reading earn one more, and never a second."""

    def __init__(self, page: Page, read: Callable[[], Awaitable[object]]) -> None:
        self._page, self._read = page, read
        self._wanted = self._running = False

    def __call__(self) -> None:
        self._wanted = True
        if not self._running:
            self._running = True
            self._page.spawn(self._run)

    async def _run(self) -> None:
        try:
            while self._wanted:
                self._wanted = False
                try:
                    await self._read()
                except NotFound:
                    # What was deleted a moment ago leaves at the next refresh.
                    continue
                except Exception as error:  # noqa: BLE001
                    self._page.app.warn_once(str(self._page.app.explain(error)))
        finally:
            self._running = False


class JobWatch:
    """Jobs are kept apart from the store, so its revision says nothing of them. Call `tick` as the screen is polled."""

    def __init__(self, page: Page, changed: Callable[[], object]) -> None:
        self._page, self._changed = page, changed
        self._watch: Watch | None = None
        self._revision: object = None
        self._look = Refresh(page, self._compare)

    def tick(self) -> None:
        if self._watch is None or self._watch.is_worth_asking():
            self._look()

    async def _compare(self) -> None:
        if self._watch is None:
            self._watch = await self._page.app.store.run(_watch)
        elif self._revision != (revision := await asyncio.to_thread(self._watch.revision)):
            self._revision = revision
            self._changed()


def _watch(ctx: Context) -> "Watch":
    from nexus_core.automation.engine.changes import Watch
    from nexus_core.automation.engine.site import Site

    return Watch(Site(ctx))
