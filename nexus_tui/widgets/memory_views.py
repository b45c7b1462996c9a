"""The Memory screen's lists, and the words for a memory and a skill."""

from datetime import datetime
from functools import partial

from textual.content import Content

from nexus_core.knowledge import browsing, curation, skills, why
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import KINDS, Record
from nexus_core.text import clip, one_line
from nexus_core.work import bulk
from nexus_tui.shell.actions import action
from nexus_tui.widgets import cells, record
from nexus_tui.widgets.cells import HEADING, MUTED, Part
from nexus_tui.widgets.rows import listed
from nexus_tui.widgets.views import MOST, Analysis, Browser, View

QUEUES: dict[str, curation.Queue] = {
    "All": "active",
    "Stale": "stale",
    "Duplicates": "duplicate",
    "Unreviewed": "unreviewed",
    "Pinned": "pinned",
    "Superseded": "superseded",
}
_EMPTY = {
    "All": "Nothing is remembered yet. Press {memory.new} to add a memory; agents add theirs as they work.",
    "Unreviewed": "Nothing to review. What agents remember waits here until you press {memory.confirm}.",
    "Pinned": "Nothing is pinned. {memory.pin} keeps a memory in every brief.",
    "Superseded": "Nothing is superseded. {memory.supersede} replaces a memory that is no longer true.",
}


def title(item: Record) -> str:
    return one_line(item["name"] if item["kind"] == "skill" else KINDS[item["kind"]].title(item), 400)


def _row(page: Browser, item: Record, width: int) -> list[Part]:
    """The second line says why the row is listed or, failing that, what is known about it."""
    flags: list[Part] = [
        ("! stale" * bool(item.get("stale")), "bold $warning"),
        ("★ pinned" * bool(item.get("pinned")), "$accent"),
        (f"= repeats memory:{item['duplicate_of']}" if item.get("duplicate_of") else "", "$warning"),
        (f"→ memory:{item['superseded_by']}" if item.get("superseded_by") else "", "$secondary"),
    ]
    if item.get("why"):
        flags.append((one_line(item["why"]), "$success"))
    elif item.get("stale"):
        flags.append((one_line(item["stale_reason"]), MUTED))
    else:
        flags.append(("○ unreviewed" * (item.get("reviewed_at", "") is None), "$secondary"))
        flags.append((one_line(" ".join(f"#{tag.removeprefix('#')}" for tag in item["tags"])), MUTED))
    made = f"{cells.author(item['author'])} {cells.age(item['created_at'], page.app.store.clock()):>3}"
    name = f"{one_line(item['project'], 20)} " * (page.project != page.one_project) + item["ref"]
    return [title(item), cells.spread(cells.joined([(name, MUTED), *flags]), (made, MUTED), width)]


def _labelled(items: list[Record], total: int) -> Result:
    labelled = [item | {"label": " ".join([item["ref"], title(item), *item["tags"], *item["files"]])} for item in items]
    return {"items": labelled, "total": total}


def lists(page: Browser) -> list[View]:
    row = partial(_row, page)

    def queue(tab: str) -> View:
        def read(ctx: Context, limit: int, offset: int) -> Result:
            if tab == "All" and limit:
                return browsing.search(ctx, page.project, page.filter, limit, offset)
            return browsing.memories(ctx, QUEUES[tab], page.project, page.filter * bool(limit), limit, offset)

        return View(tab, read, row, lines=2, slow=True, urgent=tab == "Unreviewed", empty=_EMPTY[tab])

    def stale(ctx: Context) -> Result:
        memories = curation.list_memories(ctx, queue="stale", project=page.project, limit=MOST // 2)
        decisions = why.list_stale_decisions(ctx, project=page.project, limit=MOST // 2)
        return _labelled(memories["items"] + decisions["items"], memories["total"] + decisions["total"])

    empty = (
        "Nothing is stale: the code that memories and decisions name is as it was. {tabs.next} shows the next queue."
    )
    about = "The code that these are about has changed. {memory.confirm} says that one still holds."
    stale_view = Analysis("Stale", stale, row, lines=2, volatile=True, urgent=True, empty=empty, help=about)
    return [queue("All"), stale_view, Duplicates(page), *map(queue, list(_EMPTY)[1:]), Skills(page)]


class Duplicates(Analysis):
    def __init__(self, page: Browser) -> None:
        about = "Each repeats another. {memory.merge} supersedes it with that one; {memory.keep-both} keeps both."
        empty = "No duplicates: no memory repeats another. {tabs.next} shows the next queue."
        super().__init__("Duplicates", self._find, partial(_row, page), lines=2, urgent=True, empty=empty, help=about)
        self._page = page

    def _find(self, ctx: Context) -> Result:
        return _labelled(**curation.list_memories(ctx, queue="duplicate", project=self._page.project, limit=MOST))

    @action("memory.merge", "m", "Merge into the memory that it repeats", footer="merge", writes=True)
    async def merge(self) -> None:
        chosen = self.targets()

        def one(ctx: Context, memory: Record) -> Result:
            return curation.supersede_memory(ctx, id=memory["id"], by=memory["duplicate_of"])

        await self._page.settle(chosen, lambda ctx: bulk.together(ctx, "Merged", chosen, one))

    @action("memory.keep-both", "=", "Keep both: it is no duplicate", footer="keep both", writes=True)
    async def keep_both(self) -> None:
        chosen = self.targets()

        def one(ctx: Context, memory: Record) -> Result:
            return curation.dismiss_duplicate(ctx, id=memory["id"], of=memory["duplicate_of"])

        await self._page.settle(chosen, lambda ctx: bulk.together(ctx, "Kept", chosen, one))


class Skills(View):
    def __init__(self, page: Browser) -> None:
        empty, about = "No skills. Press {memory.new} to write one.", "Instructions that every project shares."
        super().__init__("Skills", self._read, self._row, lines=2, empty=empty, help=about)
        self._page = page

    def _read(self, ctx: Context, limit: int, offset: int) -> Result:
        found = skills.list_skills(ctx, limit=10**6)["items"]
        rows = [skill | {"label": " ".join([skill["name"], skill["description"], *skill["tags"]])} for skill in found]
        return listed(rows, limit, offset, self._page.filter)

    @staticmethod
    def _row(skill: Record, width: int) -> list[Part]:
        tags = one_line(" ".join(f"#{tag.removeprefix('#')}" for tag in skill["tags"]), width // 2)
        return [cells.spread(skill["name"], (tags, MUTED), width), (one_line(skill["description"], 400), MUTED)]


def read(ctx: Context, item: Record) -> Record:
    """A row's record in full, with the `other` memory that it repeats or that superseded it."""
    if item["kind"] == "skill":
        return skills.load_skill(ctx, name=item["name"])
    other = item.get("duplicate_of") or item.get("superseded_by")
    return record.read(ctx, item["ref"]) | {"other": other and record.read(ctx, f"memory:{other}")}


def describe(item: Record, whole: Record, now: datetime) -> Content:
    if item["kind"] == "skill":
        takes = [(f"Takes {', '.join(whole['parameters'])}", "$secondary")] * bool(whole["parameters"])
        return cells.stack([(whole["description"], "bold"), *takes, "", clip(whole["instructions"], 20_000)])
    other = whole["other"]
    remarks: dict[str, Part] = {
        "Matched": (item.get("why", ""), "$success"),
        "Note": (item.get("notice") or "", MUTED),
        "Stale": (item.get("stale_reason") or whole.get("stale_reason", ""), "$warning"),
        "Repeats" if item.get("duplicate_of") else "Superseded by": f"{other['ref']} {title(other)}" if other else "",
    }
    lines = [cells.line((f"{name} ", HEADING), text) for name, text in remarks.items() if cells.line(text).plain]
    return cells.stack([*lines, *[""] * bool(lines), record.describe(whole | {"stale_reason": ""}, now)])
