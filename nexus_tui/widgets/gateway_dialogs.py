"""The Gateway screen's forms, and the dialog that shows a secret."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from textual.app import ComposeResult

from nexus_core.errors import Invalid
from nexus_core.gateway.access import tokens
from nexus_core.gateway.keys import config, exchange, manage
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Operation, Result
from nexus_core.store.fields import shown
from nexus_core.store.kinds import Record
from nexus_tui.shell.actions import action
from nexus_tui.widgets import cells
from nexus_tui.widgets.cells import MUTED
from nexus_tui.widgets.dialogs import Dialog, Picker, Reader, labelled
from nexus_tui.widgets.form import Field, Form, Values
from nexus_tui.widgets.pane import Pane
from nexus_tui.widgets.rows import listed

if TYPE_CHECKING:
    from nexus_tui.shell.frame import Frame

Then = Callable[[int], Awaitable[None]]
"""Gets the id of what was made."""


class Secret(Dialog):
    """Enter does not close it, so a key held down a moment too long cannot lose what is shown once."""

    help = "Copying needs a terminal that supports OSC 52. In others, select the text with the mouse."

    def __init__(self, title: str, secret: str, note: str) -> None:
        super().__init__(title)
        self._secret, self._note = secret, note

    def body(self) -> ComposeResult:
        pane = Pane()
        pane.text.update(cells.stack(["", (self._secret, "bold"), "", (self._note, MUTED), ""]))
        yield pane

    @action("secret.copy", "y", "Copy the secret", footer="copy")
    def copy(self) -> None:
        self.app.copy_to_clipboard(self._secret)
        self.app.notify("Copied")


async def done(app: "Frame", work: Callable[[Context], Result], receipt: Callable[[Result], str]) -> Result:
    """Like `app.change`, for work that may wait on the keyring and has no receipt of its own."""
    result = await app.store.slow(work)
    await app.change(lambda _: {"receipt": receipt(result)})
    return result


def _typed(operation: Operation[...], values: Values) -> Result:
    from nexus_core.runtime.arguments import validate

    return validate(operation, values)


def new_key(app: "Frame", then: Then) -> Form:
    async def save(values: Values) -> None:
        guess = "brave" if values["secret"].strip().startswith("BSA") else "tavily"
        if not values["provider"].strip() and guess == "tavily" and "tvly-" not in values["secret"]:
            raise Invalid("That does not look like a Tavily or a Brave key.", "Check it, or name its provider.")
        values["provider"] = values["provider"].strip() or guess
        add = partial(manage.add_key, **values)
        await then((await done(app, add, lambda key: f"Added {key['provider']} key {key['label']}"))["id"])

    fields = [
        Field("secret", "Key", hint="Paste it. It is stored encrypted", secret=True),
        Field("label", "Label", hint="A name to know it by"),
        Field("provider", "Provider", hint="tavily or brave. Default: by how the key starts"),
    ]
    return Form("New search key", fields, save)


def import_keys(app: "Frame") -> Form:
    async def save(values: Values) -> Dialog:
        path = values["path"].strip()
        result = await done(app, partial(exchange.import_keys, path=path), lambda _: "Read the key file")
        return Reader("Import", cells.line(exchange.import_keys.text(result)))

    return Form("Import keys", [Field("path", "File", hint="An export of mcp-nexus or Nexus")], save)


def export_keys(app: "Frame") -> Form:
    async def save(values: Values) -> None:
        if not (path := values["path"].strip()):
            raise Invalid("File is empty.", "Name a new file, outside any repository.")
        await done(app, partial(exchange.export_keys, path=path), exchange.export_keys.text)

    return Form("Export keys, in clear", [Field("path", "File", "~/nexus-keys.json")], save)


def new_token(app: "Frame", then: Then) -> Form:
    async def save(values: Values) -> Dialog:
        days = values.pop("days").strip()
        try:
            life = {"expires_in_seconds": float(days) * 86_400} if days else {}
        except ValueError:
            raise Invalid(f"Days cannot be {shown(days)}.", "Use a number, or leave it empty.") from None

        def create(ctx: Context) -> Result:
            return tokens.create_token(ctx, **_typed(tokens.create_token, values | life))

        token = await done(app, create, lambda made: f"Created a token for {made['name']}")
        await then(token["id"])
        return Secret(f"Token for {token['name']}", token["token"], "Copy it now. It is not kept, so it is shown once.")

    fields = [
        Field("name", "Name", hint="Whose it is. Their writes carry this name"),
        Field("tools", "Only tools", hint="Tools or toolsets, by commas. Default: all served"),
        Field("days", "Days", hint="Until it expires. Default: never"),
        Field("rate_limit", "Calls a minute", hint="Default: the hub's limit"),
        Field("description", "Description"),
    ]
    return Form("New access token", fields, save)


def spelt(value: object) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


async def set_setting(app: "Frame", name: str, value: str) -> None:
    def receipt(result: Result) -> str:
        return result.get("warning") or f"{name} is {spelt(result['values'][name]) or 'not set'}"

    await done(app, partial(config.change, settings={name: value}), receipt)


def edit_setting(app: "Frame", setting: Record) -> Dialog:
    name, now = setting["name"], spelt(setting["value"])
    if choices := setting["choices"] or ["true", "false"] * isinstance(setting["default"], bool):
        rows = [{"label": each, "note": "now" * (each == now)} for each in choices]
        return Picker(
            setting["about"],
            lambda _, query, limit, offset: listed(rows, limit, offset, query),
            labelled,
            lambda row: set_setting(app, name, row["label"]),
            key="label",
        )
    field = Field("value", "Value", now, f"Default: {spelt(setting['default']) or 'not set'}")
    return Form(f"{name}: {setting['about']}", [field], lambda values: set_setting(app, name, values["value"].strip()))
