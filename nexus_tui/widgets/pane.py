"""A scrolling panel for text that is read rather than selected from."""

from typing import TYPE_CHECKING

from textual.containers import VerticalScroll
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from nexus_tui.shell.actions import action
from nexus_tui.widgets import cells, states

if TYPE_CHECKING:
    from nexus_tui.shell.frame import Frame


class Pane(VerticalScroll, inherit_bindings=False):
    app: "Frame"
    ALLOW_MAXIMIZE = True
    DEFAULT_CSS = "Pane { padding: 0 1; }"
    sought = ""
    """The screen's filter, to highlight."""

    def __init__(self, title: str = "", *more: Widget, help: str = "", id: str | None = None) -> None:
        self.text = Static(markup=False)
        super().__init__(self.text, *more, id=id, classes="panel" if title else "")
        self.border_title, self.help = cells.line(title), help
        self.subject: object = None
        self._title: cells.Part = title

    def show(self, content: Content, *, title: cells.Part = "", subject: object = None) -> None:
        """Replace the text. The scroll position is kept while the subject stays the same."""
        content = cells.highlight(content, self.sought)
        if not (isinstance(self.text.content, Content) and self.text.content.is_same(content)):
            self.text.update(content)
        if title and title != self._title:
            self._title, self.border_title = title, cells.line(title)
        if subject != self.subject:
            self.subject = subject
            self.scroll_home(animate=False)

    def hint(self, text: str, *, title: str = "") -> None:
        """Say what would fill the pane. `{task.new}` stands for that action's key."""
        self.show(cells.line((states.with_keys(self.app, text), cells.MUTED)), title=title)

    @action("text.down", "j down", "Scroll down", palette=False)
    def down(self) -> None:
        self.scroll_down(animate=False)

    @action("text.up", "k up", "Scroll up", palette=False)
    def up(self) -> None:
        self.scroll_up(animate=False)

    @action("text.page-down", "pagedown ctrl+d space", "Down a page", palette=False)
    def page_down(self) -> None:
        self.scroll_page_down(animate=False)

    @action("text.page-up", "pageup ctrl+u", "Up a page", palette=False)
    def page_up(self) -> None:
        self.scroll_page_up(animate=False)

    @action("text.top", "g home", "To the top", palette=False)
    def top(self) -> None:
        self.scroll_home(animate=False)

    @action("text.bottom", "G end", "To the bottom", palette=False)
    def bottom(self) -> None:
        self.scroll_end(animate=False)
