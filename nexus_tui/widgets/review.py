"""The links and contradictions that a model proposed, for the person to accept or reject."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from textual.app import ComposeResult

from nexus_core.agents.overseer import comparing, cost, proposals
from nexus_core.errors import Cancelled, NexusError
from nexus_core.knowledge import decisions, search
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import clip, count, one_line
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.shell.jobs import Job
from nexus_tui.shell.page import Page
from nexus_tui.widgets import cells, record, transcript
from nexus_tui.widgets.cells import HEADING, MUTED, Part
from nexus_tui.widgets.dialogs import Picker, labelled
from nexus_tui.widgets.pane import Pane
from nexus_tui.widgets.rows import MarkableRows, Rows, listed
from nexus_tui.widgets.views import MOST, Sheet

_HOW = "Press {proposal.scan} to have a model look for contradictions, or {proposal.links} for one decision's links."


class Review(Sheet):
    DEFAULT_CSS = "Review Pane { height: 1fr; }"

    def __init__(self, page: Page) -> None:
        super().__init__("Review", urgent=True)
        self._page = page
        self.rows = MarkableRows(
            "Proposals",
            self._read,
            self._draw,
            lines=2,
            empty=f"Nothing waits for review. {_HOW}",
            help="A model's guesses. The graph changes only when you accept one.",
        )
        self.detail = Pane("Detail", help="The two decisions, and the model's reason.")
        self._is_comparing = False
        self._problem: NexusError | None = None

    def compose(self) -> ComposeResult:
        yield self.rows
        yield self.detail

    def _read(self, ctx: Context, limit: int, offset: int) -> Result:
        found = proposals.list_proposals(ctx, project=self._page.project, limit=MOST)["items"]
        return listed([item | {"label": proposals.text(item)} for item in found], limit, offset, self._page.filter)

    @staticmethod
    def _draw(item: Record, width: int) -> list[Part]:
        sure = "" if item["confidence"] is None else f"{item['confidence']:.0%}"
        rel = (f"  {item['rel'].replace('_', ' ')} ", "bold $warning" if item["rel"] in proposals.EFFECTS else HEADING)
        first, second = (
            cells.line((item[end]["ref"], "$secondary"), " ", one_line(item[end]["decision"])) for end in ("from", "to")
        )
        return [cells.spread(first, (sure, MUTED), width), cells.line(rel, second)]

    async def recount(self) -> None:
        found = await self.app.store.run(partial(proposals.list_proposals, project=self._page.project, limit=0))
        self.count = found["total"]

    async def load(self) -> None:
        await self.rows.reload()
        self._describe()

    def highlighted(self, rows: Rows) -> None:
        self._problem = None
        self._describe()

    def _describe(self) -> None:
        if self._problem:
            self.detail.show(cells.stack(transcript.failure(self._problem)))
        elif item := self.rows.selected:
            lines: list[Part] = [cells.line((f"{item['model'] or 'A model'}: ", MUTED), item["reason"])]
            lines += [(effect, "$warning")] if (effect := proposals.EFFECTS.get(item["rel"])) else []
            for end in (item["from"], item["to"]):
                lines += [
                    "",
                    cells.line((f"{end['ref']} [{end['lifecycle']}] ", HEADING), clip(end["decision"], 2_000)),
                ]
                lines += [(clip(end["rationale"], 2_000), MUTED)] * bool(end["rationale"])
            self.detail.show(cells.stack(lines), subject=item["ref"])
        else:
            self.detail.hint("The selected proposal appears here, with the model's reason.")

    async def _settle(self, verdict: Literal["accept", "reject"]) -> None:
        await self.app.change(
            partial(proposals.review, ids=[each["id"] for each in self.rows.targets()], verdict=verdict)
        )
        self.rows.unmark()

    @action("proposal.accept", "Y", "Accept the proposal", footer="accept", writes=True)
    async def accept(self) -> None:
        await self._settle("accept")

    @action("proposal.reject", "N d", "Reject the proposal", footer="reject", writes=True)
    async def reject(self) -> None:
        await self._settle("reject")

    @action("proposal.scan", "s", "Have a model look for contradictions", footer="scan", writes=True)
    def scan(self) -> None:
        self._compare("Looking for contradictions", partial(comparing.find_contradictions, project=self._page.project))

    @action("proposal.links", "L", "Have a model propose links for a decision", footer="links", writes=True)
    async def propose_links(self) -> None:
        def find(ctx: Context, query: str, limit: int, offset: int) -> Result:
            window = partial(search.search, query=query, kinds=["decision"]) if query else decisions.list_decisions
            page = window(ctx, project=self._page.project, limit=limit, offset=offset)
            return page | {
                "items": [each | {"label": one_line(each["decision"]), "note": each["ref"]} for each in page["items"]]
            }

        def chosen(decision: Record) -> None:
            from nexus_core.automation.overseer import propose_edges

            self._compare(f"Finding links for {decision['ref']}", partial(propose_edges, decision_id=decision["id"]))

        await self.app.push_screen(Picker("Propose links for", find, labelled, chosen, empty="No decision matches."))

    @action("record.open", "enter", "Open the selected record")
    async def open(self) -> None:
        await record.open_record(self.app, self.rows.targets()[0]["to"]["ref"])

    def _compare(self, title: str, work: Callable[[Context], Result]) -> None:
        async def run() -> None:
            try:
                result = await Job(self.app, title, kept="What it had found is kept.").run(work)
                self.app.notify(_outcome(result), timeout=10)
            except Cancelled:
                raise
            except NexusError as error:
                self._problem = error
                if not (self.display and self.app.page is self._page):
                    raise
            finally:
                self._is_comparing = False
            await self._page.reload()

        if self._is_comparing:
            raise Unavailable("A model is still comparing.", f"{self.app.key_for('app.cancel')} cancels that.")
        self._is_comparing, self._problem = True, None
        self._page.spawn(run)


def _outcome(result: Result) -> str:
    if not result["compared"]:
        return comparing.text(result)
    left = f", {result['remaining']:,} left" * bool(result["remaining"])
    found = f"{count(result['total'], 'proposal')} from {count(result['compared'], 'pair')}{left}"
    return f"{found} ({cost.describe(result['figures'])}). {result.get('warning', '')}".strip()
