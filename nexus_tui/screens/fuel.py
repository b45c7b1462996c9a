"""Screen 4: how much of each client's limits is left, how long it will last, and where the tokens went."""

from datetime import timedelta
from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal

from nexus_core import clock
from nexus_core.insight import fuel, fuel_forecast, fuel_readings, spend
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import count, one_line
from nexus_tui.shell.actions import action
from nexus_tui.shell.probes import Probe, ProbedPage
from nexus_tui.widgets import cells, gauges, states
from nexus_tui.widgets.cells import HEADING, MUTED, Part
from nexus_tui.widgets.chart import Chart, daily_bars, meter
from nexus_tui.widgets.dialogs import Reader
from nexus_tui.widgets.rows import Rows, listed
from nexus_tui.widgets.table import Column, Table

_GROUPINGS: tuple[spend.By, ...] = ("model", "project", "task", "session", "client")
_PERIODS = (7, 30, 90)
_MOST = 500


def _spending(ctx: Context, *, by: spend.By, days: int) -> Result:
    daily = spend.spend(ctx, by="day", since=f"{days}d", limit=_MOST)
    return spend.spend(ctx, by=by, since=f"{days}d", limit=_MOST) | {"daily": daily["items"], "days": days}


def _tokens(row: Record) -> str:
    number = sum(row[name] for name in spend.TOKENS)
    units = ((10**9, "B"), (10**6, "M"), (10**3, "k"))
    return next((f"{number / size:.1f}{unit}" for size, unit in units if number >= size), str(number))


class FuelScreen(ProbedPage):
    """Usage limits and spend, for all your projects. A ~ marks a level that is estimated from a client's log."""

    DEFAULT_CSS = """
    FuelScreen #gauges { height: 7; max-height: 50%; }
    FuelScreen #burn { height: 8fr; }
    FuelScreen #spending { height: 7fr; }
    FuelScreen #daily { width: 1fr; }
    FuelScreen #spend { width: 1fr; }
    """

    def body(self) -> ComposeResult:
        self._by, self._days = _GROUPINGS[0], _PERIODS[0]
        self.gauges = Table("Fuel", self._read_gauges, [], key="name", id="gauges", help="What is left of each limit.")
        self.burn = Chart("Burn-down", help="The selected limit until its reset. The forecast is dotted.", id="burn")
        self.daily = Chart("Spend per day", help="An estimate at API list prices, not your bill.", id="daily")
        columns = [
            Column("Name", lambda row: one_line(row["label"])),
            Column("Share", lambda row: meter(row["share"], 10, "$accent"), 10, needs=60),
            Column(" Tokens", lambda row: (f"{_tokens(row):>7}", MUTED), 7, needs=46),
            Column("     Cost", lambda row: f"{spend.cost_text(row).replace(' + unknown', '+?'):>9}", 9),
        ]
        empty = "No model calls in the logs of Claude Code, Codex or Gemini CLI. {spend.period} looks further back."
        self.spend = Table("Spend", self._read_spend, columns, key="key", empty=empty, id="spend")
        self._fuel = Probe(self, fuel.fuel, self._show_gauges, every=30)
        self._spend = Probe(
            self, _spending, self._show_spend, lambda: {"by": self._by, "days": self._days}, follows_writes=False
        )
        yield self.gauges
        yield self.burn
        yield Horizontal(self.daily, self.spend, id="spending")

    def filtered(self) -> list[Rows]:
        return [self.spend]

    def resized(self) -> None:
        now, wide = self.app.store.clock, self.app.size.width >= 120
        bar = max(self.app.size.width - (97 if wide else 48), 10)

        def read(gauge: Record) -> Part:
            if not gauge["read_at"]:
                return ("–", MUTED)
            return (fuel_readings.origin(gauge, now()) if wide else clock.ago(gauge["read_at"], now()), MUTED)

        self.gauges.columns = [
            Column("Limit", lambda gauge: gauge["name"], 15),
            Column("Left", lambda gauge: gauges.level(gauge, bar), bar),
            Column("Resets in", lambda gauge: gauges.resets(gauge, now()), 11),
            *[Column("Forecast (estimate)", lambda gauge: gauges.outlook(gauge, now()), 24)] * wide,
            Column("Read", read),
        ]

    def _read_gauges(self, _: Context, limit: int, offset: int) -> Result:
        return listed(gauges.rows(self._fuel.result()), limit, offset)

    async def _show_gauges(self) -> None:
        await self.gauges.reload()
        self.gauges.styles.height = max(self.gauges.total, 4) + 3
        await self._show_burn()

    def highlighted(self, rows: Rows) -> None:
        if rows is self.gauges:
            self.spawn(self._show_burn, "burn")

    async def _show_burn(self) -> None:
        if (gauge := self.gauges.selected) is None:
            if self._fuel.problem:
                self.burn.fail(self._fuel.problem)
            return
        now = self.app.store.clock()
        self.burn.border_title = cells.line("Burn-down ", (gauge["name"], MUTED))
        forecast = fuel_forecast.describe(gauge["forecast"], now)
        self.burn.border_subtitle = cells.line((f"··· {forecast}" * bool(forecast), gauges.style(gauge)))
        if gauge["left_percent"] is None:
            hint = f"No reading for this {gauge['window']} yet. Press {{fuel.reading}} to type one in"
            how = ", or {app.setup} to connect the client." if gauge["client"] in ("claude", "codex") else "."
            self.burn.say(states.with_keys(self.app, hint + how))
            return
        hours = fuel_readings.LENGTHS[gauge["window"]] / timedelta(hours=1)
        history = partial(fuel.fuel_history, client=gauge["client"], window=gauge["window"], hours=hours)
        readings = await self.app.store.slow(history)
        if gauge == self.gauges.selected:
            await self.burn.show(gauges.burn_down(gauge, readings["items"], now))

    def _read_spend(self, _: Context, limit: int, offset: int) -> Result:
        report = self._spend.result()
        whole = report["priced_usd"] or 1
        rows = [
            row | {"key": (report["by"], row[report["by"]], row["label"]), "share": 100 * row["priced_usd"] / whole}
            for row in report["items"]
        ]
        return listed(rows, limit, offset, self.filter)

    async def _show_spend(self) -> None:
        report = self._spend.value
        self.spend.title = f"Spend by {report['by'] if report else self._by}"
        await self.spend.reload()
        if self._spend.problem or not report:
            self.daily.fail(self._spend.problem or Exception())
            return
        total = (spend.cost_text(report) * bool(report["calls"]), "bold")
        self.daily.border_title = cells.joined([f"Spend in {report['days']} days", total], " ")
        self.daily.border_subtitle = cells.line("estimate at list prices" * bool(report["calls"]))
        today, spent = self.app.store.clock().astimezone().date(), {row["day"]: row for row in report["daily"]}
        dates = [today - timedelta(days=back) for back in reversed(range(report["days"]))]
        days = {day: spent.get(day.isoformat(), {}).get("priced_usd", 0) for day in dates}
        if any(days.values()):
            await self.daily.show(daily_bars(days, lambda dollars: f"${dollars:,g}", "$accent"))
        else:
            why = "These models have no price yet." if report["unpriced_models"] else "Nothing spent in this time."
            self.daily.say(f"{why} {self.app.key_for('spend.period')} changes the period.")

    def ticked(self) -> None:
        if self._spend.progress and (self._spend.problem or not self._spend.value):
            self.daily.say(f"… {self._spend.progress}. {self.app.key_for('app.cancel')} cancels.", f"italic {MUTED}")

    @action("fuel.reading", "n e", "Type in a reading", footer="reading", writes=True)
    async def new_reading(self) -> None:
        from nexus_tui.widgets import fuel_dialogs

        await self.app.push_screen(fuel_dialogs.reading(self, (self.gauges.selected or {}).get("client", "claude")))

    @action("fuel.relay", "R", "Relay the work to another client", footer="relay", writes=True)
    async def relay(self) -> None:
        from nexus_tui.widgets import fuel_dialogs

        await self.app.push_screen(fuel_dialogs.relay_picker(self, (self._fuel.value or {}).get("items", [])))

    @action("spend.group", "b", "Spend by model, project, task, session or client", footer="spend by")
    def regroup(self) -> None:
        self._by = _GROUPINGS[(_GROUPINGS.index(self._by) + 1) % len(_GROUPINGS)]
        self._spend.tick()

    @action("spend.period", "p", "Spend in 7, 30 or 90 days", footer="period")
    def next_period(self) -> None:
        self._days = _PERIODS[(_PERIODS.index(self._days) + 1) % len(_PERIODS)]
        self._spend.tick()

    async def open(self) -> None:
        lines: list[Part]
        if self.focused in (self.spend, self.daily):
            report = self._spend.result()
            row = self.selected() if self.focused is self.spend else report | report["totals"] | {"label": "Total"}
            title, lines = row["label"], [(f"{spend.cost_text(row)} for {count(row['calls'], 'call')}", HEADING)]
            lines += [f"{row[name]:>15,} {name.replace('_', ' ')} tokens" for name in spend.TOKENS]
            lines += ["", *((remark, MUTED) for remark in spend.remarks(report))]
        else:
            found = self._fuel.result()
            title, lines = "Fuel", [row["label"] for row in gauges.rows(found)]
            lines += [(hint, MUTED) for hint in fuel.hints(found)]
        await self.app.push_screen(Reader(title, cells.stack(lines)))
