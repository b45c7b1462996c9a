"""The limits on model use, beside what today has used of them."""

from functools import partial
from typing import Any

from nexus_core.agents import budgets, rights
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import one_line
from nexus_tui.shell.actions import action
from nexus_tui.shell.frame import Frame
from nexus_tui.widgets import cells
from nexus_tui.widgets.agents import words
from nexus_tui.widgets.agents.desk import announce, numbers
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.chart import meter
from nexus_tui.widgets.form import Field, Form, Values
from nexus_tui.widgets.rows import Rows, listed


def form(app: Frame, label: str, limits: Record, **whose: Any) -> Form:
    async def save(_: Values) -> None:
        typed = dict.fromkeys(limits, "") | dialog.changed
        if amounts := numbers(typed, requests=int, tokens=int, cost=float):
            await announce(app, await app.store.run(partial(rights.set_budget, **whose, **amounts)))

    fields = [
        Field("cost", "US dollars", f"{limits['cost']:g}"),
        Field("tokens", "Tokens", f"{limits['tokens']:,.0f}"),
        Field("requests", "Requests", f"{limits['requests']:,.0f}"),
    ]
    return (dialog := Form(f"Budget: {label}", fields, save))


class Budgets(Rows):
    def __init__(self) -> None:
        help = "Limits on model use in all projects. A bar is the share of whichever limit is nearest to being reached."
        super().__init__("Budgets", self._read, self._draw, lines=2, key="label", help=help, id="budgets")

    @staticmethod
    def _read(ctx: Context, limit: int, offset: int) -> Result:
        return listed(sorted(rights.show(ctx)["items"], key=lambda row: not row["used"]), limit, offset)

    @staticmethod
    def _draw(row: Record, width: int) -> list[Part]:
        limits, used = row["limits"], row["used"] and row["used"] | {"cost": row["used"]["charged_usd"]}
        cost, bar = budgets.amount("cost", limits["cost"]).removesuffix(".00"), cells.line()
        if used:
            share = max(100 * used[name] / limit if limit else 100 for name, limit in limits.items())
            style = "$error" if share >= 100 else "$warning" if share >= 80 else "$success"
            cost, bar = f"${used['cost']:,.2f}/{cost}", meter(share, max(4, min(width - 28, 12)), style)
        amounts = (
            (f"{words.short(used[name])}/" if used else "") + f"{words.short(limits[name])} {name}"
            for name in ("tokens", "requests")
        )
        return [
            cells.spread(one_line(row["label"]), cells.line(bar, f" {cost:>9}"), width),
            (" · ".join(amounts), MUTED),
        ]

    @action("budget.edit", "e enter", "Change the limits", footer="change", writes=True)
    async def edit(self) -> None:
        if row := self.selected:
            whose = {"period": row["period"], "agent": row["agent"], "project": self.app.project}
            await self.app.push_screen(form(self.app, one_line(row["label"]), row["limits"], **whose))
