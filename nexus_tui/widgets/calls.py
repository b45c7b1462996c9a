"""The call history, as a list to pick a call from."""

import json
from collections.abc import Callable
from typing import Any

from nexus_core import clock
from nexus_core.runtime.context import Context
from nexus_core.runtime.middleware import history
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import printable
from nexus_core.workspace.call_history import EVERYONE, status_history
from nexus_tui.widgets import cells
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.dialogs import Dialog, Picker, Reader


def picker(show: Callable[[Dialog], Any]) -> Picker:
    async def read(call: Record) -> None:
        await show(Reader(call["tool"], cells.stack(_details(call))))

    return Picker("Tool calls", _find, _draw, read, prompt="Type part of a tool's name", key="id", empty="No calls.")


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
