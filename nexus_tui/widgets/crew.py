"""The panels beside the board: agents, what blocks them, and what was decided."""

from functools import partial

from nexus_core.insight import activity
from nexus_core.knowledge import decisions
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import one_line
from nexus_core.work import blockers
from nexus_tui.shell.actions import action
from nexus_tui.shell.page import Page
from nexus_tui.widgets import cells
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.rows import Rows

_STATES: dict[str, Part] = {
    "working": ("● working", "$success"),
    "waiting": ("◆ waiting for you", "bold $warning"),
    "stopped": ("■ stopped", MUTED),
}


class _Watched(Rows):
    """Shows the newest rows as they arrive, except while keys act on it: then the cursor stays on its row."""

    def on_mount(self) -> None:
        self.follows = True

    def on_focus(self) -> None:
        self.follows = False

    def on_blur(self) -> None:
        self.follows = True


class Agents(_Watched):
    def __init__(self, page: Page) -> None:
        super().__init__(
            "Agents",
            lambda ctx, limit, offset: activity.agent_activity(ctx, project=page.project, limit=limit, offset=offset),
            self._agent,
            lines=3,
            gap=1,
            empty="No agent has worked here yet. Press {app.setup} to connect a client.",
            help="Each agent's state, what it did last, and the files that it changed. Those that need you come first.",
            id="agents",
        )

    def _agent(self, session: Record, width: int) -> list[Part]:
        name = (cells.author(session["agent"] or session["author"]), "bold")
        seen = (f" {cells.age(session['seen_at'], self.app.store.clock()):>3}", MUTED)
        did = session["last_action"].removeprefix("Needs you: ")
        if session["status"] == "stopped":
            said = session["summary"] or session["last_answer"] or "".join(session["prompts"][-1:])
            did = cells.joined([session["stop_reason"].capitalize(), one_line(said)], ". ").plain or did
        held = " ".join(f"#{id}" for id in session["task_ids"][: width >= 37])
        return [
            cells.spread(cells.joined([name, (held, MUTED)], " "), cells.line(_STATES[session["status"]], seen), width),
            one_line(did),
            _files(session["files_touched"], width) or _commit(session["commits"]),
        ]


def _commit(commits: list[str]) -> Part:
    """What an agent changed through the shell and committed at once is known only by its commit."""
    return cells.line(("± ", MUTED), (one_line(commits[-1]), "$secondary")) if commits else ("no files changed", MUTED)


def _files(paths: list[str], width: int) -> Part:
    """The latest first, by whole path if all fit and otherwise by name."""
    if not paths:
        return ""
    names = [one_line(path) for path in reversed(paths[-20:])]
    if len(" ".join(names)) + 2 > width:
        names = [name.rpartition("/")[2] for name in names]
    while len(names) > 1 and len(" ".join(names)) + 2 + 4 * (len(names) < len(paths)) > width:
        names.pop()
    more = f" +{len(paths) - len(names)}" * (len(names) < len(paths))
    return cells.line(("± ", MUTED), (" ".join(names), "$secondary"), (more, MUTED))


class Blockers(Rows):
    def __init__(self, page: Page) -> None:
        super().__init__(
            "Blockers",
            lambda ctx, limit, offset: blockers.list_blockers(ctx, project=page.project, limit=limit, offset=offset),
            lambda blocker, _: [cells.line(("⊘ ", "$error"), one_line(blocker["text"]))],
            help="What stops the work. Every brief repeats these until they are cleared.",
            id="blockers",
        )
        self._page = page

    @action("blocker.clear", "x", "Clear the blocker", footer="clear", writes=True)
    async def clear(self) -> None:
        await self.app.change(partial(blockers.clear_blocker, id=self._page.selected()["id"]))


class Decisions(_Watched):
    def __init__(self, page: Page) -> None:
        empty = "None yet. Agents record them; press {decision.new} here to add your own."
        explanation = "The latest decisions. Agents are told those that are not deprecated."
        super().__init__(
            "Decisions", self._read, self._decision, lines=2, empty=empty, help=explanation, id="decisions"
        )
        self._page = page

    def _read(self, ctx: Context, limit: int, offset: int) -> Result:
        return decisions.list_decisions(ctx, project=self._page.project, limit=limit, offset=offset)

    def _decision(self, decision: Record, width: int) -> list[Part]:
        sign, style = {"deprecated": ("×", f"strike {MUTED}"), "proposed": ("?", "")}.get(
            decision["lifecycle"], ("◇", "")
        )
        first, *rest = cells.wrap(decision["decision"], width - 2, 2)
        about = f"{cells.author(decision['author'])} {cells.age(decision['created_at'], self.app.store.clock())}"
        second = cells.line("  ", *((part, style) for part in rest))
        if second.cell_length + len(about) < width:
            second = cells.spread(second, (about, MUTED), width)
        return [cells.line((f"{sign} ", "$accent"), (first, style)), second]

    @action("decision.new", "n", "Record a decision", footer="new", writes=True)
    async def new(self) -> None:
        from nexus_tui.widgets import knowledge_forms

        await self.app.push_screen(knowledge_forms.new_decision(self._page, self.select))

    @action("decision.edit", "e", "Edit the decision", footer="edit", writes=True)
    async def edit(self) -> None:
        from nexus_tui.widgets import knowledge_forms

        await self.app.push_screen(knowledge_forms.edit_decision(self._page, self._page.selected()))

    @action("decision.delete", "d", "Delete the decision", footer="delete", writes=True)
    async def delete(self) -> None:
        from nexus_core.work import removal

        await self.app.change(partial(removal.delete, ref=self._page.selected()["ref"]))
