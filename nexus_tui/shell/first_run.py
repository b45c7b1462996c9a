"""Getting started from inside the cockpit: connecting a client, and importing another tool's records."""

from functools import partial

from nexus_core.runtime import catalog
from nexus_core.setup.clients import CLIENTS, setup_client
from nexus_tui.shell.actions import Unavailable
from nexus_tui.shell.frame import Frame
from nexus_tui.widgets import cells
from nexus_tui.widgets.dialogs import Confirm, Picker, Reader, labelled
from nexus_tui.widgets.form import Field, Form, Values
from nexus_tui.widgets.rows import listed


async def set_up(app: Frame) -> None:
    if app.demo:
        raise Unavailable("The demo is removed when you quit.", "Run `nexus` itself to set up a client.")

    async def preview(client: str) -> None:
        plan = await app.store.slow(partial(setup_client, client=client))
        if not plan["files"]:
            app.notify(setup_client.text(plan))
            return
        changes = cells.patch(setup_client.text(plan).splitlines())
        await app.push_screen(Confirm(f"Change the settings of {client}?", changes, "Set up", partial(apply, client)))

    async def apply(client: str) -> None:
        done = await app.store.slow(partial(setup_client, client=client, apply=True))
        app.notify(setup_client.text(done), timeout=10)

    rows = [{"label": client} for client in CLIENTS]
    await app.push_screen(
        Picker(
            "Set up which client?",
            lambda _, query, limit, offset: listed(rows, limit, offset, query),
            labelled,
            lambda row: preview(row["label"]),
            key="label",
        )
    )


async def bring_in(app: Frame) -> None:
    importer = catalog.load("nexus_import")

    async def preview(values: Values) -> Confirm:
        run = partial(importer, kind=values["kind"].strip().lower(), path=values["path"].strip())
        report = importer.text(await app.store.slow(partial(run, dry_run=True)))

        async def apply() -> None:
            app.notify("Importing…")
            done = await app.store.slow(run)
            await app.push_screen(Reader("Imported", cells.line(importer.text(done))))

        return Confirm(f"Import {values['path']}?", report, "Import", partial(app.page.spawn, apply))

    kinds = catalog.entry(importer.name)["input_schema"]["properties"]["kind"]["description"]
    fields = [Field("kind", "Kind", hint=kinds), Field("path", "File or folder", hint="It is only read")]
    await app.push_screen(Form("Import", fields, preview))
