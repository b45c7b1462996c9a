"""Screen 8: handover cards, their history, and what the next agent will be told."""

import os
from functools import partial
from typing import Literal

from markdown_it import MarkdownIt
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Markdown

from nexus_core import clock
from nexus_core.insight import brief
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import clip, count, one_line, printable
from nexus_core.work import handovers, removal
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.shell.page import Page
from nexus_tui.widgets import cells, states
from nexus_tui.widgets.cells import HEADING, MUTED, Part
from nexus_tui.widgets.pane import Pane
from nexus_tui.widgets.rows import Rows, listed

View = Literal["card", "diff", "brief"]

_MOST = 200
"""Cards, and versions of one card, that are listed."""
_RENDERED_BYTES = 16_000
"""A longer card is shown as plain text, since Markdown takes a widget for each block."""
_NONE_YET = "No handover yet. Press {handover.new} to write one, or {handover.brief} to see what agents are told."


class HandoverScreen(Page):
    """The handover that each worktree's next agent reads first. Every version is kept."""

    DEFAULT_CSS = """
    HandoverScreen #lists { width: 36; }
    HandoverScreen #reading { width: 1fr; }
    HandoverScreen #cards { height: 2fr; }
    HandoverScreen #versions { height: 3fr; }
    HandoverScreen Markdown { padding: 0; max-width: 100; }
    HandoverScreen Markdown MarkdownHeader { margin: 1 0 0 0; content-align: left middle; }
    HandoverScreen Markdown MarkdownH1, HandoverScreen Markdown MarkdownH2 { color: $primary; text-style: bold; }
    HandoverScreen.-narrow #split { layout: vertical; }
    HandoverScreen.-narrow #lists { layout: horizontal; width: 1fr; height: 6; }
    HandoverScreen.-narrow #lists Rows { width: 1fr; height: 1fr; }
    """

    def __init__(self) -> None:
        super().__init__()
        self._view: View = "card"

    def body(self) -> ComposeResult:
        self.cards = Rows(
            "Handovers", self._cards, self._card, lines=2, empty="Press {handover.new} to write one.", id="cards"
        )
        self.versions = Rows(
            "History",
            self._versions,
            self._version,
            lines=2,
            empty="Each save adds a version. {handover.new} writes the first.",
            key="key",
            id="versions",
        )
        self.cards.help = "One handover for each worktree, newest first."
        self.versions.help = "The selected handover's versions. {handover.diff} shows what each one changed."
        self.versions.follows = True
        self._markdown = Markdown(open_links=False, parser_factory=lambda: MarkdownIt("js-default"))
        self.reading = Pane("Handover", self._markdown, id="reading")
        self._history_of: str | None = None
        with Horizontal(id="split"):
            yield Vertical(self.cards.add_class("-current"), self.versions.add_class("-current"), id="lists")
            yield self.reading

    def filtered(self) -> list[Rows]:
        return [self.cards]

    def _cards(self, ctx: Context, limit: int, offset: int) -> Result:
        found = handovers.list_handovers(ctx, project=self.project, limit=_MOST)["items"]
        texts = [card | {"label": f"{card['project']} {card['branch']} {card['content']}"} for card in found]
        return listed(texts, limit, offset, self.filter)

    def _versions(self, ctx: Context, limit: int, offset: int) -> Result:
        if not (card := self.cards.selected):
            return listed([], limit, offset)
        found = handovers.handover_history(ctx, id=card["id"], limit=_MOST + 1)["items"]
        earlier = [*(version["content"] for version in found[1:]), ""]
        rows = [
            version | {"key": f"{card['ref']}@{version['version']}@{version['updated_at']}", "earlier": before}
            for version, before in zip(found, earlier, strict=True)
        ]
        return listed(rows[:_MOST], limit, offset)

    def _card(self, card: Record, width: int) -> list[Part]:
        name = cells.joined([(one_line(card["project"]), "bold"), (one_line(card["branch"]), "$accent")], " ")
        return [name, self._byline(card, f"v{card['version']}", width)]

    def _version(self, version: Record, width: int) -> list[Part]:
        now, before = set(version["content"].splitlines()), set(version["earlier"].splitlines())
        changes = cells.line((f"+{len(now - before)}", "$success"), (f" -{len(before - now)}", "$error"))
        head = cells.line((f"v{version['version']} ", "bold"), clock.local(version["updated_at"], "%b %d %H:%M"))
        return [cells.spread(head, changes, width), self._byline(version, "", width)]

    def _byline(self, card: Record, note: str, width: int) -> Part:
        age = clock.ago(card["updated_at"], self.app.store.clock())
        return cells.spread((f"{cells.author(card['updated_by'])}, {age}", MUTED), (note, MUTED), width)

    async def load(self) -> None:
        await self.cards.reload()
        await self._follow_card(force=True)

    def highlighted(self, rows: Rows) -> None:
        self.spawn(self._follow_card)

    async def _follow_card(self, *, force: bool = False) -> None:
        ref = self.cards.selected["ref"] if self.cards.selected else None
        if ref != self._history_of:
            self._history_of, self.versions.cursor, force = ref, 0, True
        if force:
            await self.versions.reload()
        if self._view == "brief":
            self.spawn(self._show_brief, "brief")
        else:
            await self._show_version()

    async def _show_version(self) -> None:
        if (version := self.versions.selected) is None:
            await self._show("Handover", cells.line((states.with_keys(self.app, _NONE_YET), MUTED)), None)
            return
        age = clock.ago(version["updated_at"], self.app.store.clock())
        about = f"v{version['version']} by {cells.author(version['updated_by'])}, {age}"
        about += " (not the latest)" * bool(self.versions.cursor)
        if self._view == "diff":
            await self._show(f"Changes in {about}", cells.diff(version["earlier"], version["content"]), version["key"])
        elif self._is_plain(version["content"]):
            await self._show(f"Handover {about}", version["content"], version["key"])
        else:
            await self._show(f"Handover {about}", "", version["key"], markdown=printable(version["content"]))

    def _is_plain(self, content: str) -> bool:
        """Matches can be highlighted only in the text as it was written."""
        sought = self.filter.strip().casefold()
        return bool(sought and sought in content.casefold()) or clip(content, _RENDERED_BYTES) != content

    async def _show_brief(self) -> None:
        card, project = self.cards.selected, self.one_project

        def read(ctx: Context) -> Result:
            where = (card["worktree"] if os.path.isdir(card["worktree"]) else card["project"]) if card else project
            return brief.brief(ctx.derive(actor="next:agent"), project=where)

        told = await self.app.store.slow(read)
        lines = [(line, HEADING if line.startswith("#") else "") for line in told["text"].splitlines()]
        if self._view == "brief":
            size = f"{told['bytes']:,} of {count(brief.LIMIT, 'byte')}"
            await self._show(f"What the next agent will be told · {size}", cells.stack(lines), self._history_of)

    async def _show(self, title: str, text: Part, subject: object, *, markdown: str = "") -> None:
        self.reading.show(cells.line(text), title=title, subject=(self._view, subject))
        self.reading.text.display, self._markdown.display = not markdown, bool(markdown)
        if markdown and markdown != self._markdown.source:
            await self._markdown.update(markdown)

    def _chosen(self) -> Record:
        if self.cards.selected is None:
            raise Unavailable("There is no handover here.", f"{self.app.key_for('handover.new')} writes one.")
        return self.cards.selected

    @action("handover.edit", "e", "Edit the handover", footer="edit", writes=True)
    async def edit(self) -> None:
        await self._write(self.cards.selected)

    @action("handover.edit-outside", "E", "Edit the handover in your editor", footer="editor", writes=True)
    async def edit_outside(self) -> None:
        await self._write(self.cards.selected, outside=True)

    @action("handover.new", "n", "Write this worktree's handover", writes=True)
    async def new(self) -> None:
        await self._write(None)

    async def _write(self, card: Record | None, *, outside: bool = False) -> None:
        from nexus_tui.widgets.handover_form import HandoverForm

        if card is None:
            own = await self.app.store.run(partial(handovers.read_handover, project=self.one_project))
            card = own if own["version"] and not own["inherited"] else None
        await self.app.push_screen(form := HandoverForm(self, card))
        if outside:
            await form.through_editor()

    @action("handover.diff", "c", "Show what this version changed", footer="changes")
    async def toggle_diff(self) -> None:
        self._view = "card" if self._view == "diff" else "diff"
        await self._follow_card()

    @action("handover.brief", "b", "Preview the next agent's brief", footer="brief")
    async def toggle_brief(self) -> None:
        self._view = "card" if self._view == "brief" else "brief"
        await self._follow_card()

    @action("handover.restore", "r", "Restore the selected version", footer="restore", writes=True)
    async def restore(self) -> None:
        card, version = self._chosen(), self.versions.selected
        if version is None or not self.versions.cursor:
            raise Unavailable("This is the latest version.", "Select an earlier one in History.")
        save = partial(handovers.update_handover, id=card["id"], base_version=card["version"])
        await self.app.change(partial(save, content=version["content"]))
        await self.versions.first()

    @action("handover.delete", "d", "Delete the handover", writes=True)
    async def delete(self) -> None:
        await self.app.change(partial(removal.delete, ref=self._chosen()["ref"]))

    @action("handover.left", "h left", "Panel to the left", palette=False)
    def left(self) -> None:
        self.focus_previous()

    @action("handover.right", "l right", "Panel to the right", palette=False)
    def right(self) -> None:
        self.focus_next()

    async def open(self) -> None:
        self.set_focus(self.reading)

    def copy(self) -> None:
        shown = self._markdown.source if self._markdown.display else str(self.reading.text.content)
        self.app.copy_to_clipboard(shown)
        self.app.notify("Copied what is on show")

    async def back_out(self) -> None:
        if self._view == "card":
            self.set_focus(self.cards)
        self._view = "card"
        await self._follow_card()
