"""The pickers that every screen has: commands, records, destinations, projects and thoughts."""

import re
from functools import partial

from nexus_core.adapters import config_file
from nexus_core.knowledge import search
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import KINDS, Record
from nexus_core.text import one_line
from nexus_core.work import projects, thoughts
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.shell.frame import Frame
from nexus_tui.shell.jobs import Job
from nexus_tui.shell.navigation import Destination
from nexus_tui.widgets import cells
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.dialogs import Picker, labelled
from nexus_tui.widgets.record import open_record
from nexus_tui.widgets.rows import listed


def commands(app: Frame) -> Picker:
    rows: list[Record] = []
    for bound in app.available():
        if bound.action.palette:
            note = "read-only" if bound.action.writes and app.store.readonly else bound.key
            rows.append({"label": bound.action.label, "note": note, "run": partial(app.perform, bound)})
    for name in app.theme_names:
        rows.append(
            {"label": f"Theme: {name}", "note": "in use" * (name == app.theme), "run": partial(_wear, app, name)}
        )

    def find(_: Context, query: str, limit: int, offset: int) -> Result:
        words = query.casefold().split()
        found = [row for row in rows if all(word in row["label"].casefold() for word in words)]
        found.sort(key=lambda row: not row["label"].casefold().startswith(query.casefold()))
        return listed(found, limit, offset) | {"unfiltered": len(rows)}

    return Picker("Commands", find, labelled, lambda row: row["run"](), key="label")


def _wear(app: Frame, name: str) -> None:
    app.theme = name
    if not app.store.readonly:
        config_file.save(app.settings.path, {"theme": name})


def records(app: Frame) -> Picker:
    def find(ctx: Context, query: str, limit: int, offset: int) -> Result:
        if not query.strip():
            return listed([], limit, offset)
        return search.search(ctx, query=query, project=app.project, limit=limit, offset=offset)

    def draw(hit: Record, width: int) -> list[Part]:
        title = cells.line((f"{hit['ref']} ", "$secondary"), one_line(KINDS[hit["kind"]].title(hit)))
        state = ("stale", "$warning") if hit.get("stale") else (render.state(hit).replace("_", " "), MUTED)
        return [cells.spread(title, state, width), (f"  {hit['snippet'] or render.byline(hit)}", MUTED)]

    return Picker(
        f"Search {app.project_name}",
        find,
        draw,
        lambda hit: open_record(app, hit["ref"]),
        prompt="Words from a task, decision, note, session or handover",
        lines=2,
        empty="Nothing found yet. Type a word or two.",
    )


def destinations(app: Frame) -> Picker:
    async def go(place: Destination, word: str, filter: str | None) -> None:
        await app.go(place.name, filter)
        aliases = [alias for alias in place.aliases.split() if alias.startswith(word)]
        if aliases and not place.name.startswith(word):
            await app.page.turn_to(aliases[0])

    def find(_: Context, query: str, limit: int, offset: int) -> Result:
        word, slash, filter = query.partition("/")
        word = word.strip().lower()
        rows: list[Record] = [
            {
                "label": place.title + f" /{filter}" * bool(slash),
                "note": f"{place.aliases}  {place.key}",
                "run": partial(go, place, word, filter if slash else None),
            }
            for place in sorted(app.DESTINATIONS, key=lambda place: not place.name.startswith(word))
            if any(name.startswith(word) for name in (place.name, place.key, *place.aliases.split()))
        ]
        if re.fullmatch(r"[a-z]+[:# ]+\d+", word):
            rows.append({"label": f"Open {word}", "run": partial(open_record, app, word)})
        if word and "quit".startswith(word):
            rows.append({"label": "Quit", "run": app.exit})
        return listed(rows, limit, offset) | {"unfiltered": len(app.DESTINATIONS)}

    prompt = "A screen, with a filter if you like (tasks /auth), or a record (task:12)"
    return Picker("Go to", find, labelled, lambda row: row["run"](), prompt=prompt, key="label")


def project_switcher(app: Frame) -> Picker:
    def find(ctx: Context, query: str, limit: int, offset: int) -> Result:
        known = projects.list_projects(ctx, limit=10_000)["items"]
        rows = [{"label": projects.name_of(ctx), "note": "this folder", "project": None}]
        rows += [{"label": p["name"], "note": p["root"][-40:], "project": p["name"]} for p in known if not p["current"]]
        return listed([*rows, {"label": "all projects", "project": projects.ALL}], limit, offset, query)

    async def switch(row: Record) -> None:
        app.project, app.project_name = row["project"], row["label"]
        await app.page.reload()

    return Picker("Projects", find, labelled, switch, key="label")


def jobs(running: list[Job]) -> Picker:
    rows = [{"label": job.status, "job": job} for job in reversed(running)]

    def find(_: Context, query: str, limit: int, offset: int) -> Result:
        return listed(rows, limit, offset, query)

    return Picker("Cancel which?", find, labelled, lambda row: row["job"].cancel(), key="job")


class Thoughts(Picker):
    """The stack. Typing and Enter push a thought; Enter alone opens the selected one."""

    def __init__(self, app: Frame) -> None:
        def draw(thought: Record, width: int) -> list[Part]:
            about = f"{cells.author(thought['author'])} {cells.age(thought['created_at'], app.store.clock())}"
            context = (f"  {one_line(thought['context'])}", MUTED)
            return [cells.spread(one_line(thought["text"]), (about, MUTED), width), context]

        super().__init__(
            "Thought stack",
            lambda ctx, _, limit, offset: thoughts.list_thoughts(ctx, project=app.project, limit=limit, offset=offset),
            draw,
            lambda thought: open_record(app, thought["ref"]),
            prompt="What were you about to do?",
            lines=2,
            empty="The stack is empty. Type a thought and press {picker.choose}; the next brief offers it.",
        )

    @action("picker.choose", "enter", "Choose", footer="push")
    async def choose(self) -> None:
        if not (text := self.field.value.strip()):
            await super().choose()
            return
        project = self.app.page.one_project
        await self.app.change(lambda ctx: thoughts.push_thought(ctx, text=text, project=project))
        self.field.value = ""
        await self.rows.reload()

    @action("thought.pop", "ctrl+r", "Pop the thought to resume it", footer="resume", writes=True)
    async def pop(self) -> None:
        await self.app.change(partial(thoughts.pop_thought, id=await self._chosen()))
        await self.rows.reload()

    @action("thought.abandon", "ctrl+x", "Abandon the thought", footer="abandon", writes=True)
    async def abandon(self) -> None:
        await self.app.change(partial(thoughts.abandon_thought, id=await self._chosen()))
        await self.rows.reload()

    async def _chosen(self) -> int:
        await self._follow()
        if self.rows.selected is None:
            raise Unavailable("The thought stack is empty.", "Type a thought to push it.")
        return self.rows.selected["id"]
