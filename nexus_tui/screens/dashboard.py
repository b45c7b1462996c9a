"""Screen 2: risks, fuel, the machine, the calendar and recent work, at a glance."""

from datetime import date, timedelta
from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from nexus_core import clock
from nexus_core.adapters import config_file
from nexus_core.insight import calendar, digest, fuel, fuel_readings, pulse, risks
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import one_line
from nexus_tui.shell.actions import action
from nexus_tui.shell.probes import Probe, ProbedPage
from nexus_tui.widgets import cells, gauges
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.chart import Chart, daily_bars, meter
from nexus_tui.widgets.dialogs import Reader
from nexus_tui.widgets.findings import Findings, Summed
from nexus_tui.widgets.rows import Rows, listed

_PERIODS = ("7d", "30d", "24h")
_VERDICTS = {"wrap_now": "bold $error", "unreachable": "$warning", "tight": "$warning"}


class Tile(Rows):
    """Its rows are fixed, so the title does not count them."""

    def retitle(self) -> None:
        self.border_title = cells.line(self.title, (" ! stale" * bool(self._problem and self.total), "$warning"))


def _loads(found: Result) -> list[Record]:
    memory, disk = found["memory"], found["disk"]
    loads = [
        ("CPU", found["cpu"]["percent"], f"{found['cpu']['cores']} cores"),
        ("Memory", memory["percent"], f"of {memory['total'] / 2**30:,.0f} GiB"),
        ("Disk", disk["percent"], f"{disk['free'] / 2**30:,.0f} GiB free"),
        *(("GPU", card["load_percent"], one_line(card["name"]).removeprefix("NVIDIA ")) for card in found["gpus"]),
        *[("GPU", None, found["gpu_status"])] * (not found["gpus"]),
    ]
    return [
        {"key": place, "name": name, "percent": percent, "note": note, "label": f"{name} {_share(percent)}{note}"}
        for place, (name, percent, note) in enumerate(loads)
    ]


def _share(percent: float | None) -> str:
    return "" if percent is None else f"{percent:4.0f}% "


def _draw_load(load: Record, width: int) -> list[Part]:
    name, percent = cells.fit(load["name"], 7), load["percent"]
    if percent is None:
        return [cells.line(name, (load["note"] if width > 46 else load["note"].partition(":")[0], MUTED))]
    style = "$error" if percent >= 95 else "$warning" if percent >= 85 else "$primary"
    return [cells.line(name, meter(percent, width - 26, style), (_share(percent), "bold"), " ", (load["note"], MUTED))]


def _happenings(found: Result) -> list[Record]:
    rows = [
        *({"ref": t["ref"], "at": t["completed_at"], "verb": "done", "label": t["title"]} for t in found["completed"]),
        *(
            {"ref": each["ref"], "at": each["created_at"], "verb": "decided", "label": each["decision"]}
            for each in found["decisions"]
        ),
        *(
            each | {"ref": f"{each['project']} {each['hash']}", "verb": "commit", "label": each["subject"]}
            for each in found["commits"]
        ),
    ]
    return sorted(rows, key=lambda row: row["at"], reverse=True)


class DashboardScreen(ProbedPage):
    """The state of things at a glance. Enter on a tile opens its source."""

    DEFAULT_CSS = """
    DashboardScreen #work { width: 1fr; }
    DashboardScreen #side { width: 42%; }
    DashboardScreen #risks { max-height: 50%; }
    DashboardScreen #fuel, DashboardScreen #machine { height: 6; max-height: 36%; }
    DashboardScreen.-narrow #side { width: 50%; }
    DashboardScreen.-low #activity { display: none; }
    """

    def body(self) -> ComposeResult:
        self._period = _PERIODS[0]
        self.risks = Findings(
            self,
            "Risks",
            risks.get_risks,
            empty="No risks. {view.refresh} looks again.",
            help="What could stop work soon.",
        )
        self.digest = Summed(
            "Digest", self._read_digest, self._draw_happening, empty="{digest.period} changes the period."
        )
        self.fuel = Tile("Fuel", self._read_fuel, self._draw_gauge, key="name", id="fuel")
        self.machine = Tile("Machine", self._read_pulse, _draw_load, key="key", id="machine")
        self.calendar = Summed("Calendar", self._read_calendar, self._draw_event, key="label")
        self.activity = Chart("Activity", help="Events and commits on each day of the digest.", id="activity")
        self._digest = Probe(
            self, digest.get_digest, self._show_digest, lambda: {"project": self.project, "period": self._period}
        )
        self._fuel = Probe(self, fuel.fuel, self.fuel.reload)
        self._pulse = Probe(self, pulse.system_pulse, self.machine.reload, every=15, follows_writes=False)
        self._calendar = Probe(self, calendar.calendar_runway, self._show_calendar, follows_writes=False)
        with Horizontal():
            yield Vertical(self.risks, self.digest, id="work")
            yield Vertical(self.fuel, self.machine, self.calendar, self.activity, id="side")

    def filtered(self) -> list[Rows]:
        return [self.risks, self.digest]

    def resized(self) -> None:
        low = self.app.size.height < 32
        self.set_class(low, "-low")
        self.risks.pitch = 1 if low else 2
        self.risks.styles.height = max(self.risks.total * self.risks.pitch, 4) + 2
        self.calendar.styles.height = "1fr" if low else min(max(self.calendar.lines_wanted, 4), 11)

    def _read_fuel(self, _: Context, limit: int, offset: int) -> Result:
        return listed(gauges.rows(self._fuel.result()), limit, offset)

    def _draw_gauge(self, gauge: Record, width: int) -> list[Part]:
        known = gauge["resets_at"] and width > 50
        reset = cells.fit(
            (f" ↻ {gauges.resets(gauge, self.app.store.clock())}" if known else "", MUTED), 14 * (width > 50)
        )
        return [cells.line(cells.fit(gauge["name"], 15), gauges.level(gauge, width - 15 - reset.cell_length), reset)]

    def _read_pulse(self, _: Context, limit: int, offset: int) -> Result:
        return listed(_loads(self._pulse.result()), limit, offset)

    def _read_calendar(self, _: Context, limit: int, offset: int) -> Result:
        events = self._calendar.result()["items"]
        return listed([e | {"label": f"{clock.local(e['start'])} {e['title']}"} for e in events], limit, offset)

    def _draw_event(self, event: Record, width: int) -> list[Part]:
        minutes = fuel_readings.minutes_until(event["start"], self.app.store.clock())
        when = clock.local(event["start"], "%a      " if event["all_day"] else "%a %H:%M")
        ahead = "all day" if event["all_day"] else f"in {fuel_readings.duration(minutes)}" if minutes > 0 else "now"
        title = cells.line((f"{when} ", "$secondary"), event["title"])
        return [cells.spread(title, (ahead * (width > 44), MUTED), width)]

    async def _show_calendar(self) -> None:
        found = self._calendar.value or {}
        source = found.get("source")
        self.calendar.empty = (
            "No events. {calendar.choose} names another file."
            if source
            else "No calendar is set. Press {calendar.choose} to name an .ics file."
        )
        await self.calendar.reload()
        self.calendar.sum_up(found["summary"] if source else "", _VERDICTS.get(found.get("verdict", ""), MUTED))
        skipped = len(found.get("skipped", ()))
        self.calendar.border_subtitle = cells.line((f"! {skipped} unreadable" * bool(skipped), "$warning"))
        self.resized()

    def _read_digest(self, _: Context, limit: int, offset: int) -> Result:
        return listed(_happenings(self._digest.result()), limit, offset, self.filter)

    def _draw_happening(self, row: Record, width: int) -> list[Part]:
        style = {"done": "$success", "decided": "$accent", "commit": "$secondary"}[row["verb"]]
        left = cells.line(cells.fit((row["verb"], style), 8), one_line(row["label"]))
        return [cells.spread(left, (cells.age(row["at"], self.app.store.clock()), MUTED), width)]

    async def _show_digest(self) -> None:
        await self.digest.reload()
        if self._digest.problem:
            self.activity.fail(self._digest.problem)
            return
        found = self._digest.result()
        self.digest.sum_up(" ".join([found["summary"], *(f"Not counted: {why}." for why in found["problems"])]))
        first, today = date.fromisoformat(clock.day(found["since"])), self.app.store.clock().astimezone().date()
        dates = [first + timedelta(days=ahead) for ahead in range((today - first).days + 1)]
        days = {day: found["days"].get(day.isoformat(), 0) for day in dates}
        self.activity.border_title = cells.line("Activity ", ("events and commits", MUTED))
        if any(days.values()):
            await self.activity.show(daily_bars(days, lambda number: f"{number:,g}" * (number % 1 == 0), "$primary"))
        else:
            self.activity.say(f"Nothing happened in this time. {self.app.key_for('digest.period')} changes the period.")

    @action("digest.period", "p", "Digest of 7 days, 30 days or 24 hours", footer="period")
    def next_period(self) -> None:
        self._period = _PERIODS[(_PERIODS.index(self._period) + 1) % len(_PERIODS)]
        self._digest.tick()

    @action("calendar.choose", "c", "Choose the calendar file", footer="calendar", writes=True)
    async def choose_calendar(self) -> None:
        from nexus_tui.widgets.form import Field, Form, Values

        async def save(values: Values) -> None:
            path = values["path"].strip().strip("\"'")
            if path:
                path = (await self.app.store.slow(partial(calendar.calendar_file_runway, path=path)))["source"]
            config_file.save(self.app.settings.path, {"calendar": path})
            self._calendar.again()

        current = (self._calendar.value or {}).get("source") or ""
        field = Field("path", "File", current, "An .ics file. Leave it empty for no calendar")
        await self.app.push_screen(Form("Calendar", [field], save))

    async def open(self) -> None:
        if self.focused is self.risks:
            await self.risks.open_source()
        elif self.focused is self.fuel:
            await self.app.go("fuel")
        elif self.focused is self.activity:
            await self.app.go("log")
        elif self.focused is self.machine:
            await self.app.push_screen(Reader("Machine", cells.line(pulse.system_pulse.text(self._pulse.result()))))
        elif self.focused is self.calendar:
            await self._open_calendar()
        elif self.selected()["verb"] == "commit":
            await self.app.go("fleet")
        else:
            await super().open()

    async def _open_calendar(self) -> None:
        if (found := self._calendar.value) and found["source"]:
            lines: list[Part] = [calendar.calendar_runway.text(found), "", (found["source"], MUTED)]
            await self.app.push_screen(Reader("Calendar", cells.stack(lines)))
        else:
            self.app.trigger("calendar.choose")
