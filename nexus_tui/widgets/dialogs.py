"""Small windows over a screen: something to read, something to confirm, something to pick."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Button, Input

from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_tui.shell.actions import action
from nexus_tui.widgets import cells
from nexus_tui.widgets.bars import KeyBar
from nexus_tui.widgets.pane import Pane
from nexus_tui.widgets.rows import Draw, Rows

if TYPE_CHECKING:
    from nexus_tui.shell.frame import Frame


class Dialog(ModalScreen[None]):
    """Override `body`. The first thing in it that can take the focus has it."""

    app: "Frame"
    AUTO_FOCUS = ""
    help = ""
    SCOPED_CSS = False
    DEFAULT_CSS = """
    Dialog { align: center middle; background: $background 60%; }
    Dialog #dialog {
        width: 92; max-width: 94%; height: auto; max-height: 92%;
        border: round $primary; border-title-style: bold; background: $surface;
    }
    Dialog #dialog Pane { height: auto; max-height: 76vh; }
    Dialog #dialog KeyBar { background: $panel; }
    """

    def __init__(self, title: str) -> None:
        super().__init__()
        self.heading = title

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog") as box:
            box.border_title = cells.line(self.heading)
            yield from self.body()
            yield KeyBar()

    def first_focus(self) -> Widget | None:
        return next(iter(self.focus_chain), None)

    def on_mount(self) -> None:
        self.set_focus(self.first_focus())

    def on_descendant_focus(self) -> None:
        self.query_one(KeyBar).refresh()

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.app.trigger("dialog.close")

    @action("dialog.close", "escape", "Close", footer="close")
    def close(self) -> None:
        self.dismiss()

    @action("app.help", "? f1", "Help", footer="help")
    async def open_help(self) -> None:
        from nexus_tui.shell import guidance

        await self.app.push_screen(guidance.help_for(self.app))


class Reader(Dialog):
    """Something to read. `ref` names the record that it shows, if any."""

    def __init__(self, title: str, content: Content, *, ref: str = "") -> None:
        super().__init__(title)
        self._content, self._ref = content, ref

    def body(self) -> ComposeResult:
        pane = Pane()
        pane.text.update(self._content)
        yield pane

    @action("reader.copy", "y", "Copy the text", footer="copy")
    def copy(self) -> None:
        self.app.copy_to_clipboard(self._content.plain)
        self.app.notify("Copied")

    @action("record.edit-outside", "E", "Open it in your editor", footer="editor")
    async def edit_outside(self) -> None:
        from nexus_tui.widgets import outside

        if outside.can_edit(self.app, self._ref):
            await self.dismiss()
            await outside.edit(self.app, self._ref)
        else:
            outside.view(self.app, self._content.plain)

    @action("reader.close", "q enter", "Close")
    def done(self) -> None:
        self.dismiss()


class Confirm(Dialog):
    """For what undo cannot take back. The title names the target, and Cancel has the focus."""

    DEFAULT_CSS = """
    Confirm #dialog Pane { max-height: 60vh; }
    Confirm #buttons { height: 3; padding: 1 1; align-horizontal: right; }
    Confirm #buttons Button { margin-left: 2; background: $panel; }
    Confirm #buttons Button:focus { text-style: bold reverse; }
    """

    def __init__(self, title: str, details: cells.Part, verb: str, then: Callable[[], Any]) -> None:
        super().__init__(title)
        self._details, self._verb, self._then = cells.line(details), verb, then

    def body(self) -> ComposeResult:
        pane = Pane()
        pane.can_focus = False
        pane.text.update(self._details)
        yield pane
        with Horizontal(id="buttons"):
            yield Button("Cancel", id="cancel", compact=True)
            yield Button(cells.line(self._verb), id="confirm", compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.set_focus(event.button)
        self.app.trigger("confirm.choose")

    @action("confirm.choose", "enter", "Choose", footer="choose")
    async def choose(self) -> None:
        confirmed = self.focused is not None and self.focused.id == "confirm"
        self.dismiss()
        if confirmed:
            await self.app.attempt(self._then)

    @action("confirm.switch", "tab shift+tab left right h l", "The other button", footer="switch")
    def switch(self) -> None:
        self.focus_next()

    @action("confirm.down", "j down", "Scroll down", footer="scroll")
    def down(self) -> None:
        self.query_one(Pane).down()

    @action("confirm.up", "k up", "Scroll up")
    def up(self) -> None:
        self.query_one(Pane).up()


class Preview(Confirm):
    """Shows what an action would take, where undo can bring it back. So the action has the focus, not Cancel."""

    def first_focus(self) -> Widget | None:
        return self.query_one("#confirm")


class Picker(Dialog):
    """A line to type in, over a list that follows it.

    Args:
        find: `(ctx, query, limit, offset)`, otherwise like the source of `Rows`.
        then: Called with the chosen row, after the picker has closed.
    """

    DEFAULT_CSS = """
    Picker #dialog { height: 22; }
    Picker #dialog Input { margin: 0 1 1 1; background: $panel; }
    Picker #dialog Rows { background: $surface; }
    """
    help = "The list follows what you type."

    def __init__(
        self,
        title: str,
        find: Callable[[Context, str, int, int], Result],
        draw: Draw,
        then: Callable[[Record], Any],
        *,
        prompt: str = "Type to filter",
        **options: Any,
    ) -> None:
        super().__init__(title)
        self._then, self._query = then, ""
        self.field = Input(placeholder=prompt, compact=True)
        self.rows = Rows("", lambda ctx, limit, offset: find(ctx, self._query, limit, offset), draw, **options)
        self.rows.can_focus = False
        self._answered: str | None = None

    def body(self) -> ComposeResult:
        yield self.field
        yield self.rows

    def on_mount(self) -> None:
        self.on_input_changed()

    def on_input_changed(self) -> None:
        self.run_worker(self._follow, group="find", exclusive=True)  # type: ignore[arg-type]

    async def _follow(self) -> None:
        if self._answered != (query := self.field.value):
            self._query, self.rows.cursor, self.rows.follows = query, 0, True
            await self.rows.reload()
            self._answered = query

    @action("picker.choose", "enter", "Choose", footer="choose")
    async def choose(self) -> None:
        await self._follow()
        if chosen := self.rows.selected:
            self.dismiss()
            await self.app.attempt(partial(self._then, chosen))

    @action("picker.down", "down ctrl+n tab", "Next", footer="next")
    async def down(self) -> None:
        await self._follow()
        await self.rows.down()

    @action("picker.up", "up ctrl+p shift+tab", "Previous", footer="previous")
    async def up(self) -> None:
        await self.rows.up()

    @action("picker.page-down", "pagedown", "Down a page")
    async def page_down(self) -> None:
        await self.rows.page_down()

    @action("picker.page-up", "pageup", "Up a page")
    async def page_up(self) -> None:
        await self.rows.page_up()


def labelled(row: Record, width: int) -> list[cells.Part]:
    """Draws a picker's row from its `label`, with its `note` at the right."""
    return [cells.spread(row["label"], (row.get("note", ""), cells.MUTED), width)]
