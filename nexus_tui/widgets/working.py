"""A dialog that stays open while a job runs, and shows how far it has come."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from textual.app import ComposeResult
from textual.widgets import Static

from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_tui.shell.actions import action
from nexus_tui.shell.jobs import Job
from nexus_tui.widgets import cells
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.dialogs import Dialog

if TYPE_CHECKING:
    from nexus_tui.shell.frame import Frame

_BAR = 30


class Working(Dialog):
    """If the work finishes before a cancel reaches it, its result is shown all the same.

    Args:
        then: Called with the result, after the dialog has closed.
        failed: Called with an error instead, unless the user cancelled. By default the error becomes a toast.
        kept: As for `Job`.
    """

    DEFAULT_CSS = "Working #dialog { width: 64; } Working #progress { padding: 1 1; }"
    help = "This closes when the work has ended. {work.cancel} cancels it."

    def __init__(
        self,
        title: str,
        work: Callable[[Context], Result],
        then: Callable[[Result], Any],
        failed: Callable[[Exception], Any] | None = None,
        *,
        kept: str = "Nothing was changed.",
    ) -> None:
        super().__init__(title)
        self._work, self._then, self._failed = work, then, failed
        self._job = Job(self.app, title, kept=kept, on_progress=self._draw)
        self._progress = Static(cells.line(("… Working", f"italic {MUTED}")), id="progress")

    def body(self) -> ComposeResult:
        yield self._progress

    def on_mount(self) -> None:
        # The worker is the app's, since it outlives this dialog.
        self.app.run_worker(self._carry_out(self.app))

    async def _carry_out(self, app: "Frame") -> None:
        try:
            ending = partial(self._then, await self._job.run(self._work))
        except Exception as error:  # noqa: BLE001
            ending = partial(self._failed if self._failed and not self._job.cancelled else app.report, error)
        # Help may be open above it.
        while self in app.screen_stack:
            await app.pop_screen()
        await app.attempt(ending)

    def _draw(self) -> None:
        stage, done, total = self._job.reached
        lines: list[Part] = [stage]
        if total:
            full = _BAR * done // total
            lines.append(cells.line(("■" * full, "$primary"), ("·" * (_BAR - full), MUTED), f" {done:,} of {total:,}"))
        self._progress.update(cells.stack([("Cancelling…", "$warning")] if self._job.cancelled else lines))

    @action("work.cancel", "escape ctrl+x ctrl+c", "Cancel", footer="cancel")
    def close(self) -> None:
        self._job.cancel()
        self._draw()
