"""Help for where the focus is, and one-key jumps between panels."""

import inspect

from textual import events
from textual.app import ComposeResult
from textual.screen import ModalScreen
from textual.widgets import Static

from nexus_tui.shell.actions import Bound, action, shown
from nexus_tui.shell.frame import Frame
from nexus_tui.shell.page import Page
from nexus_tui.widgets import cells, states
from nexus_tui.widgets.cells import HEADING, MUTED, Part
from nexus_tui.widgets.dialogs import Dialog, Reader


class Help(Reader):
    @action("app.help", "? f1", "Help")
    async def open_help(self) -> None:
        self.dismiss()


def help_for(app: Frame) -> Help:
    if isinstance(dialog := app.screen, Dialog):
        name, about = dialog.heading, [dialog.help]
    else:
        name, about = app.current_mode.capitalize(), [getattr(app.focused, "help", ""), inspect.getdoc(app.page) or ""]
    lines: list[Part] = [states.with_keys(app, " ".join(text.split())) + "\n" for text in about if text]
    groups: dict[str, list[Bound]] = {"Here": [], "Moving": [], "Everywhere": []}
    # A panel may take over an action of its screen's.
    for bound in {each.action.id: each for each in app.available()}.values():
        everywhere = bound.action.id.startswith(("app.", "screen.", "view."))
        groups["Everywhere" if everywhere else "Here" if bound.action.palette else "Moving"].append(bound)
    for heading, found in groups.items():
        if found:
            lines += [(heading, HEADING), *(_entry(bound, app.store.readonly) for bound in found), ""]
    lines.append(('To change a key, put its id under [keys] in config.toml: "task.new" = "a"', MUTED))
    return Help(f"Help · {name}", cells.stack(lines))


def _entry(bound: Bound, readonly: bool) -> Part:
    keys = cells.fit((" ".join(map(shown, bound.keys[:2])), "bold $secondary"), 11)
    label = bound.action.label + " (read-only)" * (readonly and bound.action.writes)
    return cells.line(keys, cells.fit(label, 39), " ", (bound.action.id, MUTED))


class Jump(ModalScreen[None]):
    """A letter on each panel. Any other key leaves the focus where it was."""

    DEFAULT_CSS = """
    Jump { background: $background 30%; }
    Jump Static { position: absolute; width: 3; color: $accent; text-style: bold reverse; }
    """

    def __init__(self, page: Page) -> None:
        super().__init__()
        self._page = page
        self._panels = dict(zip("asdfghjklqwertyuiop", page.panels, strict=False))

    def compose(self) -> ComposeResult:
        for letter, panel in self._panels.items():
            label = Static(f" {letter} ")
            label.styles.offset = panel.region.offset
            yield label

    def on_key(self, event: events.Key) -> None:
        event.stop()
        if event.key in self._panels:
            self._page.set_focus(self._panels[event.key])
        self.on_click()

    def on_click(self) -> None:
        if self.is_active:
            self.dismiss()
