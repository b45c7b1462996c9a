"""The Gateway screen's lists, each with its own keys."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from typing import Any, ClassVar, cast

from nexus_core import clock
from nexus_core.gateway.access import audit, tokens
from nexus_core.gateway.keys import config, credits, manage, usage
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Operation, Result
from nexus_core.store.kinds import Record
from nexus_core.text import count, one_line
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.shell.jobs import Job
from nexus_tui.widgets import cells
from nexus_tui.widgets import gateway_dialogs as dialogs
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.dialogs import Confirm, Reader
from nexus_tui.widgets.gateway_dialogs import done, spelt
from nexus_tui.widgets.rows import Draw, listed
from nexus_tui.widgets.table import Column, Table
from nexus_tui.widgets.views import MOST, Browser, View

_STATES = {
    "active": ("● active", "$success"),
    "success": ("✓ ok", "$success"),
    "cooldown": ("◐ resting", "$warning"),
    "disabled": ("○ disabled", MUTED),
    "expired": ("○ expired", MUTED),
}
_PERIODS = (7, 30, 1)


def _state(word: str) -> Part:
    return _STATES.get(word, (f"✗ {word}", "$error"))


def _when(stamp: str | None, otherwise: str = "") -> str:
    return clock.local(stamp, "%b %d %H:%M") if stamp else otherwise


def _facts(*, error: str | None = None, **facts: Part | None) -> list[Part]:
    """Those that have a value, each on a line, below what went wrong."""
    lines: list[Part] = [cells.line((f"{name:<10}", MUTED), fact) for name, fact in facts.items() if fact]
    return [(f"✗ {error}", "$error"), *lines] if error else lines


def outside_only(view: View) -> None:
    if view.app.demo:
        raise Unavailable("The demo takes no real key and asks no provider.", "Quit it, and run `nexus`.")


class Sheet(View, Table):
    """A tab whose rows are a table. `HINTS` go in its border."""

    HINTS: ClassVar[str] = ""

    def __init__(
        self, page: Browser, tab: str, columns: Sequence[Column], *, empty: str, help: str, key: str = "id"
    ) -> None:
        super().__init__(tab, self.read, cast("Draw", columns), empty=empty, help=help, key=key)
        self.page = page

    def read(self, ctx: Context, limit: int, offset: int) -> Result:
        """The filter reads what the columns show."""
        rows, sought = self.everything(ctx), self.page.filter
        for row in rows if sought else ():
            row["words"] = cells.joined((column.cell(row) for column in self.columns), " ").plain
        return listed(rows, limit, offset, sought, by="words")

    def everything(self, ctx: Context) -> list[Record]:
        raise NotImplementedError

    def describe(self, row: Record) -> list[Part]:
        raise NotImplementedError

    async def survey(self, version: object) -> None:
        """These rows are no records, so no version tells whether they have changed."""
        await super().survey(object())

    def ago(self, stamp: str | None) -> Part:
        return (cells.age(stamp, self.app.store.clock()) if stamp else "never", MUTED)

    async def to_each(self, verb: str, rows: list[Record], operation: Operation[...], **arguments: Any) -> None:
        def work(ctx: Context) -> Result:
            with ctx.db.transaction():
                return {"items": [operation(ctx, id=str(row["id"]), **arguments) for row in rows]}

        await done(self.app, work, lambda _: f"{verb} {self._named(rows)}")
        self.unmark()

    async def confirm(self, verb: str, past: str, warning: str, operation: Operation[...]) -> None:
        rows = self.targets()
        then = partial(self.to_each, past, rows, operation)
        await self.app.push_screen(Confirm(f"{verb} {self._named(rows)}?", (warning, "$warning"), verb, then))

    def _named(self, rows: list[Record]) -> str:
        noun = rows[0]["kind"]
        return count(len(rows), noun) if rows[1:] else f"{noun} {one_line(rows[0].get('name') or rows[0]['label'], 40)}"


def _left(key: Record) -> Part:
    left, total = key["remaining_credits"], key["total_credits"]
    return (
        ("unknown", MUTED) if left is None else cells.line(f"{left:,.0f}", (f"/{total:,.0f}" if total else "", MUTED))
    )


class Keys(Sheet):
    HINTS = "{key.reveal} reveal · {key.import} import · {key.export} export · {gateway.search} try a search"

    def __init__(self, page: Browser) -> None:
        columns = [
            Column("Provider", lambda key: (key["provider"], "$secondary"), 8),
            Column("Label", lambda key: key["label"]),
            Column("Key", lambda key: (key["masked"], MUTED), 10, needs=66),
            Column("Status", lambda key: _state(key["status"]), 10),
            Column("Left", _left, 13),
            Column("Used", lambda key: self.ago(key["last_used_at"]), 5),
        ]
        empty = "No keys, so search uses DuckDuckGo. {key.new} adds a Tavily or Brave key; {key.import} imports some."
        super().__init__(page, "Keys", columns, empty=empty, help="The keys that agents search with and never see.")

    def everything(self, ctx: Context) -> list[Record]:
        return manage.list_keys(ctx)["items"]

    def describe(self, row: Record) -> list[Part]:
        resting = row["cooldown_until"] and f"{_when(row['cooldown_until'])}, {manage.reason(row)}"
        return _facts(
            key=f"{row['label']} · {row['masked']}" + " · from the environment" * row["from_environment"],
            status=_state(row["status"]),
            until=resting,
            error=row["last_error"],
            left=cells.line(_left(row), (" credits" if row["provider"] == "tavily" else " requests", MUTED)),
            checked=_when(row["credits_checked_at"]),
            answered=count(row["successes"], "request"),
            added=_when(row["created_at"]),
        )

    @action("key.new", "n", "Add a search key", footer="new", writes=True)
    async def new(self) -> None:
        outside_only(self)
        await self.app.push_screen(dialogs.new_key(self.app, self.select))

    @action("key.toggle", "x", "Disable the key, or use it again", footer="on/off", writes=True)
    async def toggle(self) -> None:
        keys = self.targets()
        off = all(key["status"] == "active" for key in keys)
        await self.to_each(
            "Disabled" if off else "Enabled", keys, manage.update_key, status="disabled" if off else "active"
        )

    @action("key.credits", "r", "Ask Tavily for the keys' credits", footer="credits", writes=True)
    def refresh_credits(self) -> None:
        async def check() -> None:
            result = await Job(self.app, "Checking credits").run(credits.refresh_credits)
            failed = [f"Key {each['id']}: {each['error']}" for each in result["errors"][:3]]
            receipt = " ".join([f"Checked {result['success']:,} of {count(result['total'], 'Tavily key')}.", *failed])
            await self.app.change(lambda _: {"receipt": receipt})

        outside_only(self)
        self.page.spawn(check)

    @action("key.delete", "d", "Remove the key", footer="remove", writes=True)
    async def delete(self) -> None:
        await self.confirm("Remove", "Removed", "Undo cannot bring a key back.", manage.remove_key)

    @action("key.reveal", "R", "Show the key in clear", writes=True)
    async def reveal(self) -> None:
        async def show() -> None:
            secret = (await self.app.store.slow(partial(manage.reveal_key, id=str(key["id"]))))["secret"]
            await self.app.push_screen(dialogs.Secret(f"Key {name}", secret, "The audit log has recorded this."))

        key = self.page.selected()
        name, warning = one_line(key["label"], 40), "Whoever sees this screen can then use the key."
        await self.app.push_screen(Confirm(f"Reveal key {name}?", (warning, "$warning"), "Reveal", show))

    @action("key.import", "i", "Import keys from a file", writes=True)
    async def import_(self) -> None:
        outside_only(self)
        await self.app.push_screen(dialogs.import_keys(self.app))

    @action("key.export", "X", "Export the keys, in clear", writes=True)
    async def export(self) -> None:
        outside_only(self)
        await self.app.push_screen(dialogs.export_keys(self.app))


class Tokens(Sheet):
    def __init__(self, page: Browser) -> None:
        columns = [
            Column("Name", lambda token: token["name"]),
            Column("Token", lambda token: (f"{token['prefix']}…", MUTED), 17),
            Column("Status", lambda token: _state(token["status"]), 10),
            Column("Tools", lambda token: ", ".join(token["tools"]) or ("all served", MUTED), needs=66),
            Column("Used", lambda token: self.ago(token["last_used_at"]), 5),
        ]
        empty = "No tokens. {token.new} makes one, with which a teammate or client joins `nexus serve`."
        super().__init__(page, "Tokens", columns, empty=empty, help="Who may call this machine's `nexus serve`.")

    def everything(self, ctx: Context) -> list[Record]:
        return tokens.list_tokens(ctx, limit=MOST)["items"]

    def describe(self, row: Record) -> list[Part]:
        return _facts(
            token=f"{row['name']} · {row['prefix']}…",
            status=cells.joined([_state(row["status"]), _when(row["revoked_at"])]),
            purpose=row["description"],
            tools=", ".join(row["tools"]) or "all that the hub serves",
            expires=clock.local(row["expires_at"]) if row["expires_at"] else "never",
            limit=f"{row['rate_limit']:,} a minute" if row["rate_limit"] else "the hub's",
            used=_when(row["last_used_at"], "never"),
            made=_when(row["created_at"]),
        )

    @action("token.new", "n", "Make an access token", footer="new", writes=True)
    async def new(self) -> None:
        await self.app.push_screen(dialogs.new_token(self.app, self.select))

    @action("token.revoke", "x", "Revoke the token", footer="revoke", writes=True)
    async def revoke(self) -> None:
        await self.confirm("Revoke", "Revoked", "It stops working at once, and for good.", tokens.revoke_token)

    @action("token.delete", "d", "Revoke the token and drop it from the list", footer="delete", writes=True)
    async def delete(self) -> None:
        await self.confirm("Delete", "Deleted", "It stops working at once, and for good.", tokens.delete_token)


def _query(row: Record) -> Part:
    return one_line(row["query_preview"]) if row["query_preview"] else (f"#{row['query_hash'][:12]}", MUTED)


def _cost(row: Record) -> str:
    spent = [
        row["tavily_credits"] and f"{row['tavily_credits']:g} credit{'s' * (row['tavily_credits'] != 1)}",
        row["brave_requests"] and f"{row['brave_requests']:,} Brave",
    ]
    return ", ".join(filter(None, spent))


class Usage(Sheet):
    HINTS = "{usage.totals} totals and top queries · {usage.erase} erase the log"

    def __init__(self, page: Browser) -> None:
        columns = [
            Column("When", lambda row: self.ago(row["at"]), 4),
            Column("Tool", lambda row: (row["tool"], "$secondary"), 16),
            Column("Query", _query),
            Column("Who", lambda row: (cells.author(row["actor"]), MUTED), 14, needs=90),
            Column("Result", lambda row: _state(row["outcome"]), 7),
            Column("Cost", lambda row: ("cached", MUTED) if row["cached"] else _cost(row), 10),
        ]
        empty = "Nothing is logged for this period. {gateway.search} tries a search; {usage.period} changes the period."
        super().__init__(page, "Usage", columns, empty=empty, help="Each call of a search tool, newest first.")
        self._days, self._failures = _PERIODS[0], False
        self._name_period()

    def _name_period(self) -> None:
        self.title = f"{'Failures' if self._failures else 'Usage'} in {count(self._days, 'day')}"

    def _since(self, ctx: Context) -> str:
        return clock.stamp(ctx.clock() - timedelta(days=self._days))

    def read(self, ctx: Context, limit: int, offset: int) -> Result:
        rows = partial(usage.list_usage, ctx, since=self._since(ctx), outcome="error" if self._failures else None)
        found = rows(containing=self.page.filter, limit=max(limit, 1), offset=offset)
        return found | ({"unfiltered": rows(limit=1)["total"]} if self.page.filter else {})

    def totals(self, ctx: Context) -> str:
        return usage.summarize.text(usage.summarize(ctx, since=self._since(ctx)))

    def describe(self, row: Record) -> list[Part]:
        source = "the cache" if row["cached"] else row["provider"] + f", key {row['key_id']}" * bool(row["key_id"])
        return _facts(
            query=row["query_preview"] or _query(row),
            error=row["error"],
            asked=" · ".join(filter(None, [_when(row["at"]), cells.author(row["actor"]), row["token_prefix"]])),
            answered=None if row["error"] else f"by {source}, in {row['latency_ms']:,} ms",
            cost=_cost(row),
            arguments=" ".join(f"{name}={spelt(value)}" for name, value in row["arguments"].items()),
        )

    async def _narrow(self) -> None:
        self._name_period()
        await self.page.reload()

    @action("usage.period", "p", "Show 7 days, 30 days or 1 day", footer="period")
    async def period(self) -> None:
        self._days = _PERIODS[(_PERIODS.index(self._days) + 1) % len(_PERIODS)]
        await self._narrow()

    @action("usage.failures", "f", "Show only the failures, or all", footer="failures")
    async def failures(self) -> None:
        self._failures = not self._failures
        await self._narrow()

    @action("usage.totals", "t", "Totals, cost and top queries", footer="totals")
    async def show_totals(self) -> None:
        totals = cells.line(await self.app.store.slow(self.totals))
        await self.app.push_screen(Reader(f"Totals of {count(self._days, 'day')}", totals))

    @action("usage.erase", "X", "Erase the usage log", writes=True)
    async def erase(self) -> None:
        erase = partial(done, self.app, partial(usage.clear, confirm=True), lambda result: result["receipt"])
        warning = ("Every period goes, and undo cannot bring it back. Backups keep it.", "$warning")
        await self.app.push_screen(Confirm("Erase the usage log?", warning, "Erase", partial(self.page.spawn, erase)))


def _details(entry: Record) -> str:
    return " ".join(f"{name}={spelt(value)}" for name, value in entry["details"].items() if value != [])


class Audit(Sheet):
    def __init__(self, page: Browser) -> None:
        columns = [
            Column("When", lambda entry: (_when(entry["at"]), MUTED), 12),
            Column("Event", lambda entry: (entry["event"], "$secondary"), 19),
            Column("Details", lambda entry: one_line(_details(entry))),
            Column("Result", lambda entry: _state(entry["outcome"]), 9),
        ]
        empty = "Changes to keys, tokens and settings are listed here. {tabs.next} leads to them."
        super().__init__(page, "Audit", columns, empty=empty, help="Who changed or revealed what: the newest 1,000.")

    def everything(self, ctx: Context) -> list[Record]:
        return audit.list_audit(ctx, limit=MOST)["items"]

    def describe(self, row: Record) -> list[Part]:
        return _facts(
            event=f"{row['event']} {row['resource_id']}",
            by=f"{cells.author(row['actor'])} {row['address']}",
            at=clock.local(row["at"]),
            result=_state(row["outcome"]),
            details=_details(row),
        )


def _value(setting: Record) -> Part:
    if setting["problem"]:
        return ("✗ unusable", "$error")
    if setting["value"] == "":
        return ("not set", MUTED)
    return (spelt(setting["value"]), "" if setting["source"] == "default" else "bold $accent")


class Settings(Sheet):
    def __init__(self, page: Browser) -> None:
        columns = [
            Column("Setting", lambda setting: setting["name"], 33),
            Column("Value", _value),
            Column("From", lambda it: ("variable" if it["source"].isupper() else it["source"], MUTED), 11, needs=76),
        ]
        help = "The settings of search, its keys, fetching and the hub. All but the hub's apply at once."
        super().__init__(page, "Settings", columns, empty="{view.filter} filters them.", help=help, key="name")

    def everything(self, ctx: Context) -> list[Record]:
        return config.show(ctx)["items"]

    def describe(self, row: Record) -> list[Part]:
        facts = _facts(
            error=row["problem"],
            value=_value(row),
            source=row["source"],
            default=spelt(row["default"]),
            choices=", ".join(row["choices"]),
            variable=row["variable"],
        )
        return [(row["about"], "bold"), *facts]

    @action("setting.edit", "e", "Change the setting", footer="edit", writes=True)
    async def edit(self) -> None:
        await self.app.push_screen(dialogs.edit_setting(self.app, self.page.selected()))

    @action("setting.reset", "d", "Go back to the default", footer="default", writes=True)
    async def reset(self) -> None:
        for setting in self.targets():
            await dialogs.set_setting(self.app, setting["name"], "")
        self.unmark()
