"""Screen 7: everything that happened, as it happens."""

from collections.abc import Callable
from functools import partial
from typing import Any

from textual.app import ComposeResult

from nexus_core import clock
from nexus_core.errors import NotFound
from nexus_core.insight import activity
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import one_line
from nexus_core.work import log, undo
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.shell.page import Page
from nexus_tui.widgets import cells, record, states
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.dialogs import Picker, Reader, labelled
from nexus_tui.widgets.heat import HeatStrip
from nexus_tui.widgets.rows import Rows, listed
from nexus_tui.widgets.table import Column, Table

_TYPE_STYLES = {"task": "$primary", "decision": "$accent", "handover": "$success", "blocker": "$error", "agent": MUTED}
_TYPE_STYLES |= {"overlap": "$warning"}


class Events(Table):
    def __init__(self, filters: Callable[[], dict[str, Any]], *arguments: Any, **options: Any) -> None:
        super().__init__("Events", *arguments, **options)
        self._filters, self.follows = filters, True

    def locate(self, ctx: Context, key: Any) -> int | None:
        return log.newer(ctx, int(key.partition(":")[2]), **self._filters())


class LogScreen(Page):
    """Every change, by you or an agent, newest first. The list follows while the cursor is on the top row."""

    def __init__(self) -> None:
        super().__init__()
        self._type = ""
        self._hour: Record | None = None
        self._in_context = False
        self._seen = self._matching = 0
        self._seen_with: dict[str, Any] = {}

    def body(self) -> ComposeResult:
        self._columns = columns = [
            Column("When", self._when, 12),
            Column("Project", lambda event: (one_line(event["project"] or ""), MUTED), 12),
            Column("Who", lambda event: (cells.author(event["actor"]), "$secondary"), 12),
            Column("Type", lambda event: (one_line(event["type"]), _TYPE_STYLES.get(event["type"], "")), 9, needs=90),
            Column("What", self._what),
        ]
        empty = "Nothing has happened yet. Press {app.setup} to connect a client."
        self.events = Events(lambda: self._filters, self._read, columns, empty=empty)
        self.heat = HeatStrip(self._choose_hour)
        yield self.events
        yield self.heat

    @property
    def _filters(self) -> dict[str, Any]:
        hour = self._hour or {}
        times = {"since": hour.get("since"), "until": hour.get("until")}
        return {"project": self.project, "text": "" if self._in_context else self.filter, "type": self._type, **times}

    def _read(self, ctx: Context, limit: int, offset: int) -> Result:
        page = log.list_events(ctx, **self._filters, limit=limit, offset=offset)
        if self._filters["text"] or self._type or self._hour:
            page["unfiltered"] = log.list_events(ctx, project=self.project, limit=0)["total"]
        return page

    def _when(self, event: Record) -> Part:
        today = clock.day(event["at"]) == clock.day(clock.stamp(self.app.store.clock()))
        return (clock.local(event["at"], "%H:%M:%S" if today else "%b %d %H:%M"), MUTED)

    @staticmethod
    def _what(event: Record) -> Part:
        text = one_line(event["message"], 500)
        if event["undone"]:
            return cells.line(("undone ", "$warning"), (text, f"strike {MUTED}"))
        trouble = event["type"] == "agent" and text.startswith(("Failed:", "Stopped:", "Needs you:"))
        return (text, "$warning" if trouble else "")

    def matches(self) -> tuple[int, int]:
        return (self._matching, self.events.total) if self._in_context else super().matches()

    async def load(self) -> None:
        self._in_context &= bool(self.filter)
        if self._in_context:
            counting: dict[str, Any] = self._filters | {"text": self.filter, "limit": 0}
            found = await self.app.store.run(partial(log.list_events, **counting))
            self._matching = found["total"]
        if self._seen_with != self._filters:
            one = self.project == self.one_project
            self.events.columns = [column for column in self._columns if not (one and column.title == "Project")]
            self.events.refresh()
            self._seen_with, self.events.cursor = self._filters, 0
        hour = (
            f"{clock.local(self._hour['since'], '%H:%M')}–{clock.local(self._hour['until'], '%H:%M')}"
            if self._hour
            else ""
        )
        self.events.title = " · ".join(
            filter(None, ["Events", one_line(self._type, 30), hour, "in context" * self._in_context])
        )
        await self.events.reload()
        self.highlighted(self.events)
        self.spawn(self._load_heat, "heat")

    async def _load_heat(self) -> None:
        hours = await self.app.store.run(partial(activity.activity_by_hour, project=self.project))
        self.heat.show(hours["items"], self._hour)

    def highlighted(self, rows: Rows) -> None:
        if rows.cursor == 0:
            self._seen = rows.total
            state: list[Part] = [("● following", "$success")]
        else:
            new = f"{rows.total - self._seen:,} new" * (rows.total > self._seen)
            resume = (f"{self.app.key_for('list.first')} follows", MUTED)
            state = [("paused", "$warning"), (new, "bold $warning"), resume]
        keys = (
            "{log.next-match} next match · {log.context} only matches"
            if self._in_context
            else "{log.context} in context"
        )
        rows.border_subtitle = cells.joined([(states.with_keys(self.app, keys) * bool(self.filter), MUTED), *state])

    async def _choose_hour(self, hour: Record | None) -> None:
        self._hour = hour
        await self.reload()

    @action("log.earlier", "h left", "Select an earlier hour", footer="earlier")
    async def earlier(self) -> None:
        before = [hour for hour in await self._busy_hours() if not self._hour or hour["since"] < self._hour["since"]]
        await self._choose_hour(before[-1] if before else self._hour)

    @action("log.later", "l right", "Select a later hour", footer="later")
    async def later(self) -> None:
        after = (hour for hour in await self._busy_hours() if self._hour and hour["since"] > self._hour["since"])
        await self._choose_hour(next(after, None))

    async def _busy_hours(self) -> list[Record]:
        if not self.heat.hours:
            await self._load_heat()
        return [hour for hour in self.heat.hours if hour["count"]]

    def _need_filter(self) -> None:
        if not self.filter:
            raise Unavailable("There is no filter.", f"{self.app.key_for('view.filter')} sets one.")

    @action("log.context", "c", "Show matches among their neighbours")
    async def toggle_context(self) -> None:
        self._need_filter()
        event = self.events.selected
        self._in_context = not self._in_context
        self._seen_with = self._filters
        await self.events.reload(event and event["ref"])
        self._seen = self.events.total
        await self.events.centre()
        await self.reload()

    @action("log.next-match", "m", "Next match, further back")
    async def next_match(self) -> None:
        await self._to_match(older=True)

    @action("log.previous-match", "M", "Previous match")
    async def previous_match(self) -> None:
        await self._to_match(older=False)

    async def _to_match(self, *, older: bool) -> None:
        self._need_filter()
        id, filters = self.selected()["id"], self._filters | {"text": self.filter}

        def find(ctx: Context) -> list[Record]:
            place = log.newer(ctx, id - 1, **filters) if older else log.newer(ctx, id, **filters) - 1
            return log.list_events(ctx, **filters, limit=1, offset=place)["items"] if place >= 0 else []

        if not (found := await self.app.store.run(find)):
            raise Unavailable(f"There is no {'earlier' if older else 'later'} match.", "Go the other way.")
        await self.events.select(found[0]["ref"])
        await self.events.centre()

    @action("log.type", "f", "Show one type of event", footer="type")
    async def choose_type(self) -> None:
        found = await self.app.store.run(partial(activity.event_types, project=self.project))
        rows = [{"label": "every type", "type": ""}]
        rows += [{"label": one_line(each["type"]), "note": f"{each['count']:,}", **each} for each in found["items"]]

        async def choose(row: Record) -> None:
            self._type = row["type"]
            await self.reload()

        def find(_: Context, query: str, limit: int, offset: int) -> Result:
            return listed(rows, limit, offset, query)

        await self.app.push_screen(Picker("Type of event", find, labelled, choose, key="type"))

    @action("log.jump", "t", "Jump to a time", footer="time")
    async def jump(self) -> None:
        from nexus_tui.widgets.form import Field, Form, Values

        async def go(values: Values) -> None:
            moment = partial(activity.log_position, time=values["time"], **self._filters)
            await self.events.move_to((await self.app.store.run(moment))["index"])
            self.set_focus(self.events)

        hint = "14:30, 2h or 3d ago, yesterday, 2026-03-09 or 2026-03-09 14:30"
        await self.app.push_screen(Form("Jump to a time", [Field("time", "Time", hint=hint)], go))

    @action("log.calls", "C", "List agents' tool calls, reads included")
    async def show_calls(self) -> None:
        from nexus_tui.widgets.calls import picker

        await self.app.push_screen(picker(self.app.push_screen))

    @action("log.export", "X", "Export what is listed", footer="export")
    async def export(self) -> None:
        await self._ask_path(f"nexus-log-{self.app.store.clock().astimezone():%Y%m%d-%H%M%S}.csv")

    async def _ask_path(self, path: str, error: Exception | None = None) -> None:
        """A failed export leads back here, with the path as it was typed."""
        from nexus_core.insight.log_export import export_log
        from nexus_tui.widgets.form import Field, Form, Values
        from nexus_tui.widgets.working import Working

        async def save(values: Values) -> Working:
            return Working(
                "Exporting the log",
                partial(export_log, path=values["path"], **self._filters),
                lambda done: self.app.notify(done["receipt"], timeout=10),
                partial(self._ask_path, values["path"]),
                kept="No file was left.",
            )

        title = f"Export {self.events.total:,} listed: end the name in .csv, .json or .md"
        await self.app.push_screen(form := Form(title, [Field("path", "File", path)], save))
        if error:
            await form.failed(error)

    @action("log.undo", "u", "Undo the selected event", writes=True)
    async def undo_event(self) -> None:
        await self.app.change(partial(undo.undo, event_id=self.selected()["id"]))

    async def open(self) -> None:
        event = self.selected()
        about = (
            f"{clock.local(event['at'], '%Y-%m-%d %H:%M:%S')} · {cells.author(event['actor'])} · {event['operation']}"
        )
        lines: list[Part] = [event["message"], (about, MUTED), ""]
        try:
            subject = await self.app.store.run(lambda ctx: record.read(ctx, event["subject"]))
            lines += [
                (f"{subject['ref']}, as it is now", cells.HEADING),
                record.describe(subject, self.app.store.clock()),
            ]
        except NotFound as error:
            lines.append((str(error).removeprefix("ref: "), "$warning"))
        await self.app.push_screen(Reader(event["ref"], cells.stack(lines)))

    async def back_out(self) -> None:
        if self._hour:
            self._hour = None
        else:
            self._type = ""
        await self.reload()
