"""A dialog of fields. What was typed stays until it is saved or deliberately discarded."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Input, Static, TextArea

from nexus_tui.shell import editor
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.widgets import cells
from nexus_tui.widgets.dialogs import Dialog

Values = dict[str, Any]
"""The text of each field, by name, ready to pass to an operation."""


class Field(NamedTuple):
    name: str
    label: str
    value: str = ""
    hint: str = ""
    lines: int = 1
    secret: bool = False
    """It shows as dots."""


class Line(Input):
    @action("form.submit", "enter", "Save", footer="save")
    async def save(self) -> None:
        assert isinstance(self.screen, Form)
        await self.screen.submit()


class Form(Dialog):
    """`save` gets the text of every field. If it raises, the form stays and says why. It may return the next dialog."""

    DEFAULT_CSS = """
    Form #fields { height: auto; max-height: 76vh; padding: 1 1 0 1; }
    Form .field { height: auto; margin-bottom: 1; }
    Form .label { width: 16; color: $text-muted; }
    Form .field:focus-within .label { color: $primary; text-style: bold reverse; }
    Form #fields Input, Form #fields TextArea { width: 1fr; background: $panel; }
    Form #fields .text-area--placeholder { color: $text-muted; }
    Form #notice { display: none; height: auto; max-height: 40vh; padding: 0 1; }
    Form.-noticed #notice { display: block; }
    """
    help = "If saving fails, the form says why and keeps what you typed."
    verb = "save"
    """What the footer calls saving, such as `start`."""

    def __init__(self, title: str, fields: Sequence[Field], save: Callable[[Values], Awaitable[Any]]) -> None:
        super().__init__(title)
        self._fields, self._save = fields, save
        self._inputs = {field.name: self._input(field) for field in fields}
        self._initial = self.values
        self._warned: Values | None = None

    @staticmethod
    def _input(field: Field) -> Input | TextArea:
        if field.lines == 1:
            value = cells.line(field.value).plain
            return Line(value, field.hint, password=field.secret, compact=True, select_on_focus=False)
        text = "\t".join(cells.line(part).plain for part in field.value.split("\t"))
        return TextArea(text, compact=True, placeholder=cells.line(field.hint), highlight_cursor_line=False)

    def on_resize(self) -> None:
        """Long fields give way to a small window, and to a notice."""
        height = self.app.size.height
        room = height * 3 // 10 if self.has_class("-explaining") else height * 3 // 4 - 4
        for field in self._fields:
            self._inputs[field.name].styles.height = min(field.lines, max(room, 2))

    def body(self) -> ComposeResult:
        with VerticalScroll(id="fields", can_focus=False):
            for field in self._fields:
                with Horizontal(classes="field"):
                    if field.label:
                        yield Static(cells.line(field.label), classes="label")
                    yield self._inputs[field.name]
        with VerticalScroll(id="notice"):
            yield Static()

    @property
    def values(self) -> Values:
        return {
            name: field.text if isinstance(field, TextArea) else field.value for name, field in self._inputs.items()
        }

    @property
    def changed(self) -> Values:
        """The fields that the user edited. Saving only these spares what others changed meanwhile."""
        return {name: value for name, value in self.values.items() if value != self._initial[name]}

    def say(self, message: cells.Part, details: cells.Part = "") -> None:
        self.query_one("#notice Static", Static).update(cells.joined([message, details], "\n"))
        self.update_classes({"-noticed": True, "-explaining": bool(details)})
        self.on_resize()

    async def failed(self, error: Exception) -> None:
        self.say((f"✗ {self.app.explain(error)}", "$error"))

    @action("form.save", "ctrl+s", "Save", footer="save")
    async def submit(self) -> None:
        try:
            then = await self._save(self.values)
        except Exception as error:  # noqa: BLE001
            await self.failed(error)
            return
        self.dismiss()
        if isinstance(then, Dialog):
            await self.app.push_screen(then)

    @action("form.next", "tab", "Next field", footer="next field")
    def next_field(self) -> None:
        self.focus_next()

    @action("form.previous", "shift+tab", "Previous field")
    def previous_field(self) -> None:
        self.focus_previous()

    @action("form.editor", "ctrl+g E", "Edit the long field in your editor", footer="editor")
    def edit_outside(self) -> None:
        areas = [field for field in self._inputs.values() if isinstance(field, TextArea)]
        if not areas:
            raise Unavailable("This form has no long text.", "Type in the field itself.")
        area = self.focused if isinstance(self.focused, TextArea) else areas[0]
        area.text = editor.edit(self.app, area.text)

    async def through_editor(self) -> None:
        """Edit the open form's long field outside, and save. The form stays only if that fails."""
        try:
            self.edit_outside()
        except Exception as error:  # noqa: BLE001
            await self.failed(error)
            return
        if self.changed:
            await self.submit()
        else:
            self.dismiss()

    def close(self) -> None:
        if self.changed and self._warned != self.values:
            self._warned = self.values
            self.say((f"Not saved. Press {self.app.key_for('dialog.close')} again to discard it.", "$warning"))
        else:
            self.dismiss()
