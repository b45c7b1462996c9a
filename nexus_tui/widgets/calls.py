"""The call history, as a live list to pick a call from."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from nexus_core import clock
from nexus_core.errors import StoreError
from nexus_core.runtime.context import Context
from nexus_core.runtime.middleware import history
from nexus_core.runtime.operation import Result
from nexus_core.store import calls
from nexus_core.store.kinds import Record
from nexus_core.text import printable
from nexus_core.workspace.call_history import EVERYONE, status_history
from nexus_tui.shell.frame import POLL_SECONDS
from nexus_tui.widgets import cells
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.dialogs import Dialog, Picker, Reader


class Calls(Picker):
    """Calls are kept apart from the store, so the cockpit's own watch does not notice them."""

    help = "New calls appear as they end. Below the top row, the cursor stays on its call."
    _latest: int | None = None

    def on_mount(self) -> None:
        self.set_interval(POLL_SECONDS, self._keep_current)

    async def _keep_current(self) -> None:
        with suppress(StoreError):
            latest = await self.app.store.run(lambda ctx: calls.latest(ctx.home))
            if latest != self._latest:
                self._latest = latest
                await self.rows.reload()


def picker(show: Callable[[Dialog], Any]) -> Picker:
    async def read(call: Record) -> None:
        await show(Reader(call["tool"], cells.stack(_details(call))))

    return Calls("Tool calls", _find, _draw, read, prompt="Type part of a tool's name", key="id", empty="No calls.")


def _find(ctx: Context, query: str, limit: int, offset: int) -> Result:
    return status_history(ctx, tool=query, actor=EVERYONE, limit=limit, offset=offset)


def _ending(call: Record) -> Part:
    return (f"{call['ms']:,.0f} ms", MUTED) if call["ok"] else (call["outcome"], "$warning")


def _draw(call: Record, width: int) -> list[Part]:
    when, who = clock.local(call["at"], "%b %d %H:%M:%S "), f"{cells.author(call['actor'])} "
    return [cells.spread(cells.line((when, MUTED), (who, "$secondary"), history.line(call)), _ending(call), width)]


def _details(call: Record) -> list[Part]:
    about = f"{clock.local(call['at'], '%Y-%m-%d %H:%M:%S')} · {cells.author(call['actor'])} · {call['folder']}"
    return [
        (printable(about), MUTED),
        cells.line(_ending(call), f" {call['error']}" if call["error"] else f" · about {call['tokens']:,} tokens"),
        "",
        printable(json.dumps(call["arguments"], ensure_ascii=False, indent=2)),
    ]
