"""A dialog that stays open while long work runs, shows how far it has come, and lets the user cancel it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from textual.app import ComposeResult
from textual.widgets import Static

from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.widgets import cells
from nexus_tui.widgets.cells import MUTED
from nexus_tui.widgets.dialogs import Dialog

_BAR = 30


class Working(Dialog):
    """Work stops at its next report of progress. If it ends before that, its result is shown all the same.

    Args:
        then: Called with the result, after the dialog has closed.
        failed: Called with an error instead. By default the error becomes a toast.
    """

    DEFAULT_CSS = "Working #dialog { width: 64; } Working #progress { padding: 1 1; }"

    def __init__(
        self,
        title: str,
        work: Callable[[Context], Result],
        then: Callable[[Result], Any],
        failed: Callable[[Exception], Any] | None = None,
    ) -> None:
        super().__init__(title)
        self._work, self._then, self._failed = work, then, failed
        self._reached = ("", 0, 0)
        self._cancelled = False

    def body(self) -> ComposeResult:
        yield Static(cells.line(("… Working", f"italic {MUTED}")), id="progress")

    def on_mount(self) -> None:
        self.set_interval(0.1, self._draw)
        # The worker is the app's, since it outlives this dialog.
        self.app.run_worker(self._carry_out())

    def on_unmount(self) -> None:
        self._cancelled = True

    async def _carry_out(self) -> None:
        app = self.app
        try:
            with progress.watching(self._advance):
                ending = partial(self._then, await app.store.slow(self._work))
        except Exception as error:  # noqa: BLE001
            ending = partial(self._failed if self._failed and not self._cancelled else app.report, error)
        if self.is_active:
            await self.dismiss()
        await app.attempt(ending)

    def _advance(self, stage: str, done: int, total: int) -> None:
        if self._cancelled:
            raise Unavailable("Cancelled.", "Nothing was changed.")
        self._reached = (stage, done, total)

    def _draw(self) -> None:
        stage, done, total = self._reached
        if self._cancelled:
            self.query_one("#progress", Static).update(cells.line(("Cancelling…", "$warning")))
        elif total:
            full = _BAR * done // total
            bar = cells.line(("■" * full, "$primary"), ("·" * (_BAR - full), MUTED), f" {done:,} of {total:,}")
            self.query_one("#progress", Static).update(cells.stack([stage, bar]))

    @action("work.cancel", "escape ctrl+c", "Cancel", footer="cancel")
    def close(self) -> None:
        self._cancelled = True


class Waiting(Working):
    """For work that reports no progress, and so has no point at which to stop."""

    def body(self) -> ComposeResult:
        yield Static(cells.line(("… Working. This runs to its end.", f"italic {MUTED}")), id="progress")

    @action("work.wait", "escape ctrl+c", "This cannot be cancelled")
    def close(self) -> None:
        raise Unavailable("This cannot be cancelled.", "The dialog closes when it is done.")
