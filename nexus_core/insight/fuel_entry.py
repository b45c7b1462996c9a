"""Readings that are typed in, for clients and plans that do not report their limits."""

from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo

from nexus_core import clock
from nexus_core.errors import Invalid
from nexus_core.insight import fuel, fuel_readings
from nexus_core.insight.fuel_readings import CLIENTS
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Choice, Number, shown
from nexus_core.store.records import given

Plan = Literal["free", "pro", "max5", "max20", "team", "team_premium", "enterprise", "api"]

_PERCENT = Number(0, 100, default=None, whole=False)
_WEEK = timedelta(days=7)


@operation("nexus_log_usage", "write", toolset="insight")
def log_usage(
    ctx: Context,
    *,
    session_percent: float | None = None,
    weekly_percent: float | None = None,
    sonnet_weekly_percent: float | None = None,
    extra_usage: bool | None = None,
    reset_in_minutes: float | None = None,
    weekly_reset_in_hours: float | None = None,
    weekly_reset_at: str | None = None,
    note: str = "",
    plan: Plan | None = None,
    timezone: str | None = None,
    client: str | None = None,
) -> Result:
    """Enter a fuel reading by hand, as percentages LEFT. To correct one, enter another.

    Args:
        reset_in_minutes: Until the session window resets.
        weekly_reset_at: ISO 8601. It is remembered, and repeats each week.
        timezone: Such as Europe/Prague, for the weekly reset. Default: this machine's.
        client: Default: the caller's own, else claude.
    """
    caller = ctx.actor.partition(":")[0]
    client = Choice(*CLIENTS).clean("client", client or (caller if caller in CLIENTS else "claude"))
    left = {
        "session": _PERCENT.clean("session_percent", session_percent),
        "week": _PERCENT.clean("weekly_percent", weekly_percent),
        "sonnet_week": _PERCENT.clean("sonnet_weekly_percent", sonnet_weekly_percent),
    }
    now = ctx.clock()
    account: Result = dict(*ctx.db.rows("SELECT * FROM fuel_accounts WHERE client = :client", {"client": client}))
    zone = time_zone(timezone or account.get("timezone"))
    weekly_reset = _after(now, "weekly_reset_in_hours", weekly_reset_in_hours, timedelta(hours=1), 8 * 24)
    if weekly_reset_at:
        weekly_reset = _next_weekly(moment(weekly_reset_at, "weekly_reset_at", zone), now, zone)
    resets = {"session": _after(now, "reset_in_minutes", reset_in_minutes, timedelta(minutes=1), 24 * 60)}
    resets["week"] = weekly_reset
    facts = given(plan=plan, timezone=timezone or None, extra_usage=extra_usage, weekly_reset_at=weekly_reset)
    if not facts and not given(**left) and not resets["session"]:
        raise Invalid("There is no reading to log.", "Give session_percent or weekly_percent: the percentage left.")

    account |= facts | {"client": client}
    ctx.db.rows("DELETE FROM fuel_accounts WHERE client = :client", account)
    ctx.db.insert("fuel_accounts", account)
    current = {gauge["window"]: gauge for gauge in fuel.fuel(ctx, client=client)["items"]}
    usual = {window: gauge["resets_at"] for window, gauge in current.items()}
    if not usual["week"] and account.get("weekly_reset_at"):
        usual["week"] = _next_weekly(datetime.fromisoformat(account["weekly_reset_at"]), now, zone)
    for window, percent in left.items():
        like = "session" if window == "session" else "week"
        reading = {"client": client, "window": window, "resets_at": resets[like] or usual[like], "note": note}
        if percent is not None:
            fuel_readings.add(ctx, left_percent=percent, **reading)
        elif resets.get(window):
            # A reset time alone says nothing new about the level, so the level keeps its own date.
            known = current[window]
            fuel_readings.add(ctx, left_percent=known["left_percent"], read_at=known["read_at"], **reading)

    result = fuel.fuel(ctx, client=client)
    low = ["Fuel is low: write the handover now."] if any(item["low"] for item in result["items"]) else []
    return result | {"receipt": "\n".join(["Logged.", *fuel.gauge_lines(result["items"], now), *low])}


def time_zone(name: str | None) -> tzinfo | None:
    """None stands for this machine's zone."""
    try:
        return ZoneInfo(name.strip()) if name else None
    except (KeyError, OSError, ValueError):
        raise Invalid(f"timezone cannot be {shown(name)}.", "Use a name such as Europe/Prague.") from None


def moment(text: str, field: str, zone: tzinfo | None = None, *, forms: str = "ISO 8601") -> datetime:
    """An ISO 8601 time. One with no offset is read in the zone. `forms` is what an error says would do."""
    try:
        parsed = datetime.fromisoformat(text.strip().upper())
        return (parsed if parsed.tzinfo or not zone else parsed.replace(tzinfo=zone)).astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        raise Invalid(f"{field} cannot be {shown(text)}.", f"Use {forms}, such as 2026-03-14T09:30:00Z.") from None


def _after(now: datetime, field: str, amount: float | None, unit: timedelta, most: int) -> str | None:
    Number(0, most, default=None, whole=False).clean(field, amount)
    return clock.stamp(now + amount * unit) if amount else None


def _next_weekly(reset: datetime, now: datetime, zone: tzinfo | None) -> str:
    """The same weekday and hour on the user's clock, which is not always a multiple of 168 hours later."""
    if not -520 * _WEEK < reset - now <= _WEEK + timedelta(days=1):
        raise Invalid(f"weekly_reset_at cannot be {reset:%Y-%m-%d}.", "Give the next reset, within a week from now.")
    wall = reset.astimezone(zone).replace(tzinfo=zone)
    while wall.astimezone(UTC) <= now:
        wall += _WEEK
    return clock.stamp(wall)
