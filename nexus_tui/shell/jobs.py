"""Long work. It says how far it has come, hands over its output as that arrives, and can be cancelled."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from nexus_core.errors import Cancelled
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context

if TYPE_CHECKING:
    from nexus_tui.shell.frame import Frame

T = TypeVar("T")

_TICK = 0.1


class Job:
    """One run of some work, which ends at its next `ctx.check()`, `progress.tell` or `progress.emit` once cancelled.

    While it runs, the footer of every screen names it, and `app.cancel` cancels it.

    Args:
        title: What is being done, such as "Fetching orchard".
        kept: What the user is told remains after cancelling. By default the work itself says.
        on_progress: Called on the drawing thread when `reached` has changed.
        on_output: Called there with what the work has emitted since the last call, up to ten times a second.
        routine: The user did not ask for it, so the footer names it only once it reports progress.
    """

    def __init__(
        self,
        app: "Frame",
        title: str,
        *,
        kept: str = "",
        on_progress: Callable[[], object] = bool,
        on_output: Callable[[str], object] = bool,
        routine: bool = False,
    ) -> None:
        self._app, self.title, self._kept, self._routine = app, title, kept, routine
        self._on_progress, self._on_output = on_progress, on_output
        self.reached = ("", 0, 0)
        """The stage, how many items are done, and of how many."""
        self.cancelled = False
        self._pieces: deque[str] = deque()
        self._shown = self.reached

    @property
    def status(self) -> str:
        stage, done, total = self.reached
        return (self.title or stage) + (f" {100 * done // total}%" if total else "")

    def cancel(self) -> None:
        self.cancelled = True
        self._app.show_jobs()

    async def run(self, work: Callable[[Context], T]) -> T:
        """Returns or raises only when the work has really ended. Work that finishes in spite of a cancel returns."""
        with progress.watching(self._advance), progress.streaming(self._receive):
            running = asyncio.ensure_future(self._app.store.slow(work, lambda: self.cancelled))
        try:
            self._deliver()
            while not running.done():
                await asyncio.wait([running], timeout=_TICK)
                self._deliver()
            return running.result()
        except Cancelled as error:
            name = self.title or self.reached[0] or "The work"
            raise Cancelled(f"{name} was cancelled.", self._kept or error.next_step) from None
        finally:
            # If whoever waited has gone, the work must not go on unseen.
            self.cancelled |= running.cancel()
            if self in self._app.jobs:
                self._app.jobs.remove(self)
                self._app.show_jobs()

    def _deliver(self) -> None:
        if self not in self._app.jobs and (self.reached[0] or not self._routine):
            self._app.jobs.append(self)
            self._app.show_jobs()
        if text := "".join(self._pieces.popleft() for _ in range(len(self._pieces))):
            self._on_output(text)
        if self._shown != self.reached:
            self._shown = self.reached
            self._on_progress()
            self._app.show_jobs()

    def _check(self) -> None:
        if self.cancelled:
            raise Cancelled("Cancelled.", "What had finished before is kept.")

    def _advance(self, stage: str, done: int, total: int) -> None:
        self._check()
        self.reached = (stage, done, total)

    def _receive(self, text: str) -> None:
        self._check()
        self._pieces.append(text)
