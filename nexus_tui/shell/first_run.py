"""Getting started from inside the cockpit: connecting clients, and importing another tool's records."""

from collections.abc import Callable
from functools import partial
from typing import Any

from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.setup.clients import setup_client
from nexus_core.setup.profiles import PROFILES
from nexus_core.store.kinds import Record
from nexus_core.transfer import imports
from nexus_tui.shell.actions import Unavailable
from nexus_tui.shell.frame import Frame
from nexus_tui.widgets import cells
from nexus_tui.widgets.dialogs import Confirm, Picker, Reader, labelled
from nexus_tui.widgets.form import Field, Form, Values
from nexus_tui.widgets.rows import listed
from nexus_tui.widgets.working import Working

_SOURCES = {
    # What each kind of import brings, and the path that it wants.
    "sessions": ("your clients' past conversations", "Leave empty for each client's own folder"),
    "claude-memory": ("Claude Code's memory files", "Leave empty for the usual places"),
    "adr": ("architecture decision records", "Their folder, such as docs/adr"),
    "backlog": ("Backlog.md tasks and decisions", "Its folder, or its repository"),
    "mcp-memory": ("the MCP memory server's graph", "Its memory.jsonl"),
    "cartographer": ("Cartographer's records", "Its nexus.json"),
    "prime": ("nexus-prime's memories", "Its memory.db"),
    "nexus": ("another Nexus", "A file from nexus export"),
}


def _picker(title: str, rows: list[Record], then: Callable[[Record], Any]) -> Picker:
    def find(_: Context, query: str, limit: int, offset: int) -> Result:
        named = sorted(rows, key=lambda row: row["label"] != query.strip().lower())
        return listed(named, limit, offset, query.strip())

    return Picker(title, find, labelled, then, key="label")


async def set_up(app: Frame) -> None:
    if app.demo:
        raise Unavailable("The demo is removed when you quit.", "Run `nexus` itself to set up a client.")

    async def preview(row: Record) -> None:
        plan = await app.store.slow(partial(setup_client, client=row["client"]))
        if not plan["files"]:
            app.notify(setup_client.text(plan))
            return
        title = f"Change the settings of {', '.join(item['client'] for item in plan['items'] if item['files'])}?"
        changes = cells.patch(setup_client.text(plan, limit=2**31).splitlines())
        await app.push_screen(Confirm(title, changes, "Set up", partial(apply, row["client"])))

    async def apply(client: str | None) -> None:
        done = await app.store.slow(partial(setup_client, client=client, apply=True))
        await app.push_screen(Reader("Set-up", cells.line(setup_client.text(done))))

    found = await app.store.slow(lambda _: [name for name, profile in PROFILES.items() if profile.is_installed()])
    rows: list[Record] = [{"label": "every one found", "note": ", ".join(found), "client": None}] * (len(found) > 1)
    for name in sorted(PROFILES, key=lambda name: name not in found):
        rows.append({"label": name, "note": "found" if name in found else "not found", "client": name})
    await app.push_screen(_picker("Set up which client?", rows, preview))


async def bring_in(app: Frame) -> None:
    kinds = await app.store.slow(lambda _: imports.kinds())
    rows = [{"label": kind, "note": _SOURCES.get(kind, ("",))[0]} for kind in dict.fromkeys([*_SOURCES, *kinds])]
    await app.push_screen(_picker("Import what?", rows, lambda row: _Import(app, row["label"]).ask()))


class _Import:
    """Ask for the path, show what would come in, and bring it in. A failure leads back to the path as it was typed."""

    def __init__(self, app: Frame, kind: str) -> None:
        self._app, self._kind, self._path = app, kind, ""

    async def ask(self, error: Exception | None = None) -> None:
        field = Field("path", "File or folder", self._path, _SOURCES.get(self._kind, ("", ""))[1])
        await self._app.push_screen(form := Form(f"Import {self._kind}: the source is only read", [field], self._check))
        if error:
            await form.failed(error)

    def _work(self, ctx: Context, *, dry_run: bool = False) -> Result:
        return imports.import_source(ctx, kind=self._kind, path=self._path, dry_run=dry_run)

    async def _check(self, values: Values) -> Working:
        self._path = values["path"].strip()
        return Working(f"Checking {self._path or self._kind}", partial(self._work, dry_run=True), self._offer, self.ask)

    async def _offer(self, report: Result) -> None:
        name = self._path or self._kind
        work = Working(f"Importing {name}", self._work, self._report, self.ask)
        start = partial(self._app.push_screen, work)
        await self._app.push_screen(Confirm(f"Import {name}?", imports.report_text(report), "Import", start))

    async def _report(self, report: Result) -> None:
        await self._app.push_screen(Reader("Imported", cells.line(imports.report_text(report))))
