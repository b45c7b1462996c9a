"""Scanning a project's folder, reviewing its changes, and restoring its files from the trash."""

from functools import partial
from typing import TYPE_CHECKING, Any

from nexus_core import clock
from nexus_core.agents.code_review import review_code
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Operation, Result
from nexus_core.store.kinds import Record
from nexus_core.text import one_line
from nexus_core.workspace.files import change
from nexus_core.workspace.files.places import byte_count
from nexus_core.workspace.scans import dependencies, injection, secrets
from nexus_tui.widgets import cells
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.dialogs import Picker, Preview, Reader, labelled
from nexus_tui.widgets.rows import listed
from nexus_tui.widgets.working import Working

if TYPE_CHECKING:
    from nexus_tui.shell.frame import Frame

_FINDINGS, _TRASHED = 500, 5_000
_SCANS = [
    {"label": "Secrets", "note": "keys and passwords", "operation": secrets.scan_secrets},
    {"label": "Injection", "note": "SQL, commands, code and HTML", "operation": injection.scan_injection},
    {"label": "Dependencies", "note": "sends names and versions to OSV", "operation": dependencies.scan_deps},
]
_STYLES = {
    **dict.fromkeys(("critical", "high", "FAIL:", "VULNERABLE:"), "$error"),
    **dict.fromkeys(("medium", "Unknown:", "UNKNOWN:"), "$warning"),
    **dict.fromkeys(("PASS:", "CLEAN:"), "$success"),
}


def _report(app: "Frame", title: str, root: str, operation: Operation[...], **arguments: Any) -> Working:
    def work(ctx: Context) -> Result:
        return operation(ctx.derive(cwd=root), limit=_FINDINGS, **arguments)

    async def show(result: Result) -> None:
        lines = (line.partition(" ") for line in operation.text(result, limit=1_000_000).splitlines())
        styled = [cells.line((first, _STYLES.get(first, "")), gap, rest) for first, gap, rest in lines]
        await app.push_screen(Reader(title, cells.stack(styled)))

    return Working(title, work, show)


def scans(app: "Frame", name: str, root: str) -> Picker:
    async def run(scan: Record) -> None:
        await app.push_screen(_report(app, f"{scan['label']} in {name}", root, scan["operation"], path=root))

    def find(_: Context, query: str, limit: int, offset: int) -> Result:
        return listed(_SCANS, limit, offset, query)

    return Picker(f"Scan {name}", find, labelled, run, key="label")


def review(app: "Frame", name: str, root: str) -> Working:
    return _report(app, f"Review of {name}", root, review_code, cwd=root)


def trash(app: "Frame", name: str, root: str) -> Picker:
    def find(ctx: Context, query: str, limit: int, offset: int) -> Result:
        entries = change.list_trash(ctx.derive(cwd=root), path=root, limit=_TRASHED)["items"]
        return listed(entries, limit, offset, query, by="path")

    async def restore(entry: Record) -> None:
        done = await app.store.slow(lambda ctx: change.restore(ctx.derive(cwd=root), id=entry["id"]))
        app.notify(f"Restored {one_line(done['path'])}" + ". What was there is in the trash" * bool(done["trash_id"]))
        await app.page.reload()

    async def offer(entry: Record) -> None:
        details = cells.stack([one_line(entry["path"], 500), _history(entry), "", "What is there goes to the trash."])
        await app.push_screen(Preview("Put this back?", details, "Restore", partial(restore, entry)))

    def draw(entry: Record, width: int) -> list[Part]:
        return [cells.spread(one_line(entry["path"], 300), _history(entry), width)]

    empty = "No file that Nexus's tools overwrote or deleted."
    return Picker(f"Trash of {name}", find, draw, offer, prompt="Type part of a path", key="id", empty=empty, slow=True)


def _history(entry: Record) -> Part:
    when = clock.local(entry["at"], "%b %d %H:%M")
    return f"{byte_count(entry['size'])}, {entry['reason']} by {cells.author(entry['actor'])}, {when}", MUTED
