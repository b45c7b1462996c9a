"""Checking the installation and backing it up, from the palette."""

from nexus_core.runtime.operation import Result
from nexus_core.setup.doctor import doctor
from nexus_core.transfer.backups import backup
from nexus_tui.shell.frame import Frame
from nexus_tui.widgets import cells
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.dialogs import Reader
from nexus_tui.widgets.working import Working

_MARKS: dict[str, Part] = {
    "ok": ("✓ ok      ", "$success"),
    "warning": ("! warning ", "$warning"),
    "failed": ("✗ failed  ", "bold $error"),
}


async def check(app: Frame) -> None:
    async def show(result: Result) -> None:
        lines: list[Part] = []
        for item in result["items"]:
            lines.append(cells.line(_MARKS[item["status"]], (item["name"], "bold"), f" {item['detail']}"))
            lines += [cells.line(("          Fix: ", MUTED), item["fix"])] * bool(item["fix"])
        await app.push_screen(Reader("Doctor", cells.stack(lines)))

    await app.push_screen(Working("Checking the installation", doctor, show))


async def back_up(app: Frame) -> None:
    await app.push_screen(Working("Backing up", backup, lambda done: app.notify(done["receipt"], timeout=10)))
