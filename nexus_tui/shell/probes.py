"""Readings that cost something (git, logs, sensors), taken in the background and only while their screen shows."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from nexus_core.errors import NexusError
from nexus_core.runtime.operation import Result
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.shell.jobs import Job
from nexus_tui.shell.page import Page

_REST_AFTER_WRITE = 4
_REST_WHEN_IDLE = 150
"""Times as long as the last reading took, so that a costly one is taken less often."""
_LONGEST_REST = 300


class Probe:
    """One operation's latest result. At most one call of it runs at a time.

    Args:
        show: Draws `value`, or `problem`.
        arguments: For the operation. When they change, it runs again at once.
        every: Seconds between readings, at the least, while nothing is written.
        follows_writes: A write to the store outdates the result.
    """

    def __init__(
        self,
        page: "ProbedPage",
        operation: Callable[..., Result],
        show: Callable[[], Awaitable[None]],
        arguments: Callable[[], dict[str, Any]] = dict,
        *,
        every: float = 60,
        follows_writes: bool = True,
    ) -> None:
        self.page, self.operation, self.show, self.arguments = page, operation, show, arguments
        self._every, self._follows_writes = every, follows_writes
        self.value: Result | None = None
        self.problem: NexusError | None = None
        self._job: Job | None = None
        self.running = False
        self._asked: dict[str, Any] | None = None
        self._written = False
        self._ended = self._complete_at = self._took = 0.0
        page.probes.append(self)

    @property
    def answered(self) -> bool:
        return self.value is not None or self.problem is not None

    def result(self) -> Result:
        """For the source of a list, which shows the failure in its own way."""
        if self.problem or self.value is None:
            raise self.problem or Unavailable("This is still loading.", "Try again in a moment.")
        return self.value

    def note_write(self) -> None:
        self._written = self._follows_writes

    def again(self) -> None:
        self._asked = None
        self.tick()

    @property
    def progress(self) -> str:
        """How far the reading has come, if it says."""
        return self._job.status if self._job else ""

    def tick(self) -> None:
        if self.running:
            return
        now = time.monotonic()
        rest = min(max(self._every, self._took * _REST_WHEN_IDLE), _LONGEST_REST)
        complete = self._asked != self.arguments() or now - self._complete_at > rest
        if complete or (self._written and now - self._ended > self._took * _REST_AFTER_WRITE):
            self.running, self._written, self._asked = True, False, self.arguments()
            self.page.spawn(partial(self._take, self._asked, complete))

    async def read(self, arguments: dict[str, Any], complete: bool) -> Result:
        """`complete` is False when only a write prompted this, which may let a subclass do less."""
        app = self.page.app
        self._job = Job(app, "", kept=f"{app.key_for('view.refresh')} carries on.", routine=True)
        return await self._job.run(partial(self.operation, **arguments))

    async def _take(self, arguments: dict[str, Any], complete: bool) -> None:
        began = time.monotonic()
        try:
            self.value, self.problem = await self.read(arguments, complete), None
        except Exception as error:  # noqa: BLE001
            self.problem = self.page.app.explain(error)
        self._ended, self.running, self._job = time.monotonic(), False, None
        self._took = self._ended - began
        if complete:
            self._complete_at = self._ended
        if self._asked == self.arguments():
            await self.show()
        else:
            self.tick()


class ProbedPage(Page):
    """A screen that is filled by probes."""

    def __init__(self) -> None:
        super().__init__()
        self.probes: list[Probe] = []
        self._revision: object = None

    async def load(self) -> None:
        revision = await self.app.store.revision()
        written, self._revision = revision != self._revision, revision
        for probe in self.probes:
            if written:
                probe.note_write()
            probe.tick()
            if probe.answered:
                await probe.show()

    async def keep_current(self) -> None:
        if self.is_mounted:
            await super().keep_current()
            for probe in self.probes:
                probe.tick()
            self.ticked()

    def ticked(self) -> None:
        """Called a few times a second while the screen shows, such as to say how far a probe has come."""

    async def show_change(self, ref: str) -> None:
        self.read_again()

    def copy(self) -> None:
        """These rows are readings, so each carries its own words in `label`."""
        self.app.copy_to_clipboard(self.selected()["label"].strip())
        self.app.notify("Copied")

    @action("view.left", "h left", "Panel to the left", palette=False)
    def to_the_left(self) -> None:
        self._step(-1)

    @action("view.right", "l right", "Panel to the right", palette=False)
    def to_the_right(self) -> None:
        self._step(1)

    def _step(self, way: int) -> None:
        """To the nearest panel on that side or, with none there, the previous or next one."""
        here = (self.focused or self).region
        if beside := [panel for panel in self.panels if (panel.region.x - here.x) * way > 0]:
            self.set_focus(min(beside, key=lambda panel: abs(panel.region.y - here.y)))
        elif way > 0:
            self.focus_next()
        else:
            self.focus_previous()

    @action("view.refresh", "r", "Read everything on this screen again")
    def read_again(self) -> None:
        for probe in self.probes:
            probe.again()
