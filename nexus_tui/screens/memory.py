"""Screen 9: what is remembered, and the queues that keep it true."""

from collections.abc import Callable
from functools import partial

from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content

from nexus_core.knowledge import curation, embeddings, skills, why
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import count
from nexus_core.work import bulk, removal
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.shell.jobs import Job
from nexus_tui.widgets import cells, memory_views, states
from nexus_tui.widgets import knowledge_forms as forms
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.dialogs import Confirm, Preview, Reader
from nexus_tui.widgets.form import Field, Form, Values
from nexus_tui.widgets.memory_views import QUEUES, title
from nexus_tui.widgets.pane import Pane
from nexus_tui.widgets.views import Browser

_PREVIEW = 50
_HINTS = {
    "All": "{memory.supersede} supersede · {memory.forget-many} forget many · {memory.index} index",
    "Stale": "{memory.confirm} still true · {memory.supersede} supersede · {memory.forget} forget",
    "Duplicates": "{memory.merge} merge · {memory.keep-both} keep both · {memory.forget} forget · {list.mark} mark",
    "Unreviewed": "{memory.confirm} confirm · {memory.forget} forget · {list.mark} mark",
    "Superseded": "{memory.restore} bring back · {memory.forget} forget",
    "Skills": "",
}


class MemoryScreen(Browser):
    """What agents recall. {view.filter} searches as they do, and each hit says why it matched. {tabs.next} shows the
    queues that need you: stale, duplicate and unreviewed."""

    KINDS = ("memory", "link")
    DEFAULT_CSS = """
    MemoryScreen #shelf { layout: horizontal; }
    MemoryScreen View { width: 3fr; }
    MemoryScreen #detail { width: 2fr; height: 1fr; }
    MemoryScreen.-narrow #shelf { layout: vertical; }
    MemoryScreen.-narrow View { width: 100%; }
    MemoryScreen.-narrow #detail { width: 100%; height: 7; max-height: 35%; }
    """

    def body(self) -> ComposeResult:
        self.set_views(*memory_views.lists(self))
        self.detail = Pane("Detail", help="The selected memory in full, and why it is listed.", id="detail")
        self._indexing = False
        yield self.tabs
        yield Container(*self.views, self.detail, id="shelf")

    async def describe(self) -> None:
        item = self.view.selected
        hints = _HINTS.get(self.view.tab, _HINTS["All"]) if item and not self.app.store.readonly else ""
        self.view.border_subtitle = cells.line((states.with_keys(self.app, hints), MUTED))
        if item:
            self.detail.show(await self._in_full(item), title=item["ref"], subject=item["ref"])
        else:
            self.detail.hint("The selected row appears here in full. {memory.new} adds one.", title="Detail")

    async def _in_full(self, item: Record) -> Content:
        whole = await self.app.store.run(lambda ctx: memory_views.read(ctx, item))
        return memory_views.describe(item, whole, self.app.store.clock())

    def selected(self) -> Record:
        if self.view.selected is None:
            raise Unavailable("Nothing is selected.", f"{self.app.key_for('memory.new')} adds one.")
        return self.view.selected

    def _only(self, items: list[Record], done: str, *kinds: str) -> list[Record]:
        if other := next((item for item in items if item["kind"] not in ("memory", *kinds)), None):
            raise Unavailable(f"{other['ref']} is a {other['kind']}, which cannot be {done} here.", "Select a memory.")
        return items

    async def _each(self, verb: str, items: list[Record], apply: Callable[[Context, Record], Result]) -> None:
        await self.settle(items, lambda ctx: bulk.together(ctx, verb, items, apply))

    async def show_change(self, ref: str) -> None:
        await self.view.select(ref)

    async def open(self) -> None:
        item = self.selected()
        await self.app.push_screen(Reader(item["ref"], await self._in_full(item), ref=item["ref"]))

    def copy(self) -> None:
        item = self.selected()
        self.app.copy_to_clipboard(item.get("content") or item.get("decision") or title(item))
        self.app.notify(f"Copied {item['ref']}")

    @action("view.filter", "/", "Search as you type", footer="search")
    def start_filter(self) -> None:
        super().start_filter()

    @action("memory.next-view", "l right", "Next view", footer="view", palette=False)
    async def to_the_right(self) -> None:
        await self.next_view()

    @action("memory.previous-view", "h left", "Previous view", palette=False)
    async def to_the_left(self) -> None:
        await self.previous_view()

    @action("memory.new", "n", "New memory or skill", footer="new", writes=True)
    async def new(self) -> None:
        form = forms.new_skill if isinstance(self.view, memory_views.Skills) else forms.new_memory
        await self.app.push_screen(form(self, self.show_change))

    async def _edit_form(self) -> Form:
        item = self.selected()
        whole = await self.app.store.run(lambda ctx: memory_views.read(ctx, item))
        form = {"memory": forms.edit_memory, "decision": forms.edit_decision, "skill": forms.edit_skill}[item["kind"]]
        return form(self, whole)

    @action("memory.edit", "e", "Edit", footer="edit", writes=True)
    async def edit(self) -> None:
        await self.app.push_screen(await self._edit_form())

    @action("memory.edit-outside", "E", "Edit in your editor", writes=True)
    async def edit_outside(self) -> None:
        await self.app.push_screen(form := await self._edit_form())
        await form.through_editor()

    @action("memory.confirm", "c", "Confirm that it is still true", footer="confirm", writes=True)
    async def confirm(self) -> None:
        def one(ctx: Context, item: Record) -> Result:
            if item["kind"] == "decision":
                return why.confirm_decision(ctx, id=item["id"])
            return curation.confirm_memory(ctx, ids=[item["id"]])["items"][0]

        items = self._only(self.view.targets(), "confirmed", "decision")
        leaving = items if QUEUES.get(self.view.tab) == "stale" else []
        await self.settle(leaving, lambda ctx: bulk.together(ctx, "Confirmed", items, one))

    @action("memory.pin", "p", "Pin it to every brief, or unpin it", footer="pin", writes=True)
    async def pin(self) -> None:
        items = self._only(self.view.targets(), "pinned")
        pinned = not all(item["pinned"] for item in items)

        def one(ctx: Context, item: Record) -> Result:
            return curation.update_memory(ctx, id=item["id"], pinned=pinned)

        await self.settle([], lambda ctx: bulk.together(ctx, "Pinned" if pinned else "Unpinned", items, one))

    @action("memory.supersede", "s", "Supersede it with what is true now", writes=True)
    async def supersede(self) -> None:
        (memory,) = self._only([self.selected()], "superseded")
        await self.app.push_screen(forms.supersede(self, memory, self.show_change))

    @action("memory.restore", "r", "Bring a superseded memory back", writes=True)
    async def restore(self) -> None:
        items = self._only(self.view.targets(), "brought back")
        if all(item["status"] == "active" for item in items):
            raise Unavailable(f"{items[0]['ref']} is not superseded.", "Those that are have a view of their own.")
        await self._each("Restored", items, lambda ctx, item: curation.update_memory(ctx, id=item["id"], active=True))

    @action("memory.forget", "d", "Forget it, or the marked ones", footer="forget", writes=True)
    async def forget(self) -> None:
        def one(ctx: Context, item: Record) -> Result:
            if item["kind"] == "skill":
                return skills.delete_skill(ctx, name=item["name"])
            if item["kind"] == "decision":
                return removal.delete(ctx, ref=item["ref"])
            return curation.forget_memory(ctx, ids=[item["id"]])["items"][0]

        await self._each("Forgot", self.view.targets(), one)

    def _preview(self, items: list[Record], total: int, forget: Callable[[], object]) -> Preview:
        width = min(88, self.app.size.width * 94 // 100 - 6)
        lines: list[Part] = [(f"{self.app.key_for('app.undo')} brings them back.", MUTED), ""]
        lines += [
            cells.fit(cells.line((f"{each['ref']} ", "$secondary"), title(each)), width) for each in items[:_PREVIEW]
        ]
        lines += [(f"and {total - _PREVIEW:,} more", MUTED)] * (total > _PREVIEW)
        heading = f"Forget {'this one' if total == 1 else f'these {total:,}'}?"
        return Preview(heading, cells.stack(lines), "Forget", forget)

    @action("memory.forget-many", "D", "Forget by words, tags or date", writes=True)
    async def forget_many(self) -> None:
        if (queue := QUEUES.get(self.view.tab)) in (None, "pinned"):
            marking = f"Mark them with {self.app.key_for('list.mark')}, then press {self.app.key_for('memory.forget')}."
            raise Unavailable("Skills and pinned memories are never forgotten by a filter.", marking)

        async def preview(values: Values) -> Preview:
            wanted = partial(curation.forget_memory, queue=queue, project=self.project, **forms.arguments(values))
            found = await self.app.store.slow(wanted)
            if not found["total"]:
                raise Unavailable("No memory matches.", "Use fewer words. Pinned memories are never taken.")
            # Exactly those that were shown, even if an agent has stored another meanwhile.
            forget = partial(self.settle, found["items"], partial(curation.forget_memory, ids=found["ids"]))
            return self._preview(found["items"], found["total"], forget)

        fields = [
            Field("query", "With words", "" if self.filter.startswith("!") else self.filter, "All of them"),
            Field("tags", "With tags", hint="All of them, separated by commas"),
            Field("before", "Stored before", hint="A date such as 2026-03-09"),
        ]
        await self.app.push_screen(Form(f"Forget from {self.view.tab}: a preview comes first", fields, preview))

    @action("memory.purge", "X", "Purge it and its history for good", writes=True)
    async def purge(self) -> None:
        (item,) = self._only([self.selected()], "purged", "decision")

        async def erase() -> None:
            job = Job(self.app, f"Purging {item['ref']}")
            result = await job.run(partial(removal.purge, ref=item["ref"], confirm=True))
            await self.settle([item], lambda _: result)

        warning = ("It is erased with its history, and undo cannot bring it back. Backups keep it.", "$warning")
        details = cells.stack([title(item), "", warning])
        await self.app.push_screen(Confirm(f"Purge {item['ref']}?", details, "Purge", partial(self.spawn, erase)))

    @action("memory.index", "i", "Search by meaning: build the index", writes=True)
    async def index(self) -> None:
        if self._indexing:
            raise Unavailable("Indexing is under way.", f"{self.app.key_for('app.cancel')} cancels it.")
        state = await self.app.store.run(embeddings.status)
        now = f"{count(state['embedded'], 'record')} indexed, {state['pending']:,} waiting." if state["model"] else ""
        cost = "The first run downloads a 23 MB model. If NEXUS_EMBED_URL names an API, your records go there instead."
        details = cells.stack([now or "Search goes by keywords until the records are indexed.", "", (cost, MUTED)])
        await self.app.push_screen(Confirm("Index for search by meaning?", details, "Index", self._start_indexing))

    def _start_indexing(self) -> None:
        async def build() -> None:
            try:
                state = await Job(self.app, "Indexing", kept="The next run goes on from there.").run(embeddings.index)
            finally:
                self._indexing = False
            self.app.notify(embeddings.status_text(state), timeout=10)

        self._indexing = True
        self.spawn(build)
