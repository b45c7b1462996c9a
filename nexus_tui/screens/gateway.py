"""`:gateway`: search keys, access tokens, what they were used for, and the settings."""

from functools import partial

from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content

from nexus_core.gateway.search import sources
from nexus_core.store.kinds import Record
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.shell.jobs import Job
from nexus_tui.widgets import cells, states
from nexus_tui.widgets.dialogs import Reader
from nexus_tui.widgets.form import Field, Form, Values
from nexus_tui.widgets.gateway_views import Audit, Keys, Settings, Sheet, Tokens, Usage, outside_only
from nexus_tui.widgets.pane import Pane
from nexus_tui.widgets.views import Browser


class GatewayScreen(Browser):
    """The keys that agents search with, the tokens that open this machine's hub, their use, and the search settings.
    {tabs.next} changes view. Undo does not reach these changes; Audit lists them."""

    KINDS = ("link",)
    DEFAULT_CSS = """
    GatewayScreen #shelf { layout: horizontal; }
    GatewayScreen View { width: 2fr; }
    GatewayScreen #detail { width: 1fr; height: 1fr; }
    GatewayScreen.-narrow #shelf { layout: vertical; }
    GatewayScreen.-narrow View { width: 100%; }
    GatewayScreen.-narrow #detail { width: 100%; height: 8; max-height: 40%; }
    """
    view: Sheet

    def body(self) -> ComposeResult:
        self.set_views(*(sheet(self) for sheet in (Keys, Tokens, Usage, Settings, Audit)))
        self.detail = Pane("Detail", help="The selected row in full.", id="detail")
        yield self.tabs
        yield Container(*self.views, self.detail, id="shelf")

    def _in_full(self, row: Record) -> Content:
        return cells.stack(self.view.describe(row))

    async def describe(self) -> None:
        view, row = self.view, self.view.selected
        hints = view.HINTS if row and not self.app.store.readonly else ""
        view.border_subtitle = cells.line((states.with_keys(self.app, hints), cells.MUTED))
        if row:
            self.detail.show(self._in_full(row), subject=(view.tab, row[view.key]))
        else:
            self.detail.hint("The selected row appears here in full.")

    def selected(self) -> Record:
        if self.view.selected is None:
            raise Unavailable("Nothing is selected.", "Move to a row first.")
        return self.view.selected

    async def open(self) -> None:
        await self.app.push_screen(Reader(self.view.tab, self._in_full(self.selected())))

    async def _as_text(self, row: Record) -> str:
        return self._in_full(row).plain

    def copy(self) -> None:
        self.app.copy_to_clipboard(self._in_full(self.selected()).plain)
        self.app.notify("Copied the row, which holds no secret")

    @action("gateway.next-view", "l right", "Next view", palette=False)
    async def to_the_right(self) -> None:
        await self.next_view()

    @action("gateway.previous-view", "h left", "Previous view", palette=False)
    async def to_the_left(self) -> None:
        await self.previous_view()

    @action("gateway.search", "s", "Try a web search, as an agent would", writes=True)
    async def search(self) -> None:
        async def run(query: str) -> None:
            found = await Job(self.app, "Searching").run(partial(sources.web_search, query=query))
            title = f"From {'the cache' if found['cached'] else ' and '.join(found['providers'])}"
            await self.reload()
            await self.app.push_screen(Reader(title, cells.line(sources.listing(found))))

        async def start(values: Values) -> None:
            self.spawn(partial(run, values["query"]))

        outside_only(self.view)
        await self.app.push_screen(Form("Search the web", [Field("query", "For")], start))
