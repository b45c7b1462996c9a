import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from nexus_core import clock
from nexus_core.errors import Invalid
from nexus_core.insight import calendar, fuel_entry, fuel_forecast, fuel_readings
from nexus_core.insight import fuel as tank
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.fields import shown
from nexus_tui.commands import options as opt
from nexus_tui.commands.output import run, show
from nexus_tui.commands.registry import command

if TYPE_CHECKING:
    from rich.text import Text

Client = Annotated[str | None, typer.Option("--client", "-c", help="claude, codex, gemini or an editor.")]
_BAR = 20
_AS_TYPED = {
    "session_percent": "The session's percentage",
    "weekly_percent": "The week's percentage",
    "reset_in_minutes": "--reset",
    "weekly_reset_at": "--week-reset",
    "events.start": "--at",
    "buffer_minutes": "--buffer",
}


@contextmanager
def _in_the_commands_words() -> Iterator[None]:
    """An operation's error begins with the name of its argument, which the person never typed."""
    try:
        yield
    except Invalid as error:
        field, _, problem = error.message.partition(" ")
        raise Invalid(f"{_AS_TYPED.get(field, field)} {problem}", error.next_step) from error


def _percent(value: str) -> float:
    try:
        number = float(value.strip().removesuffix("%").replace(",", "."))
    except ValueError:
        raise typer.BadParameter(f"{shown(value)} is not a percentage. Use a number from 0 to 100.") from None
    return int(number) if number.is_integer() else number


@command("Fuel")
def fuel(
    client: Client = None,
    history: Annotated[bool, typer.Option("--history", help="List past readings.")] = False,
    hours: Annotated[float, typer.Option("--hours", help="How far back --history looks.")] = 168,
    as_json: opt.Json = False,
) -> None:
    """Show what is left of each client's usage limits.

    Example: `nexus fuel -c codex`
    """
    if history:
        run(tank.fuel_history, as_json)(client=client, hours=hours)
        return
    with Context() as ctx:
        result = tank.fuel(ctx, client=client)
    if as_json or not sys.stdout.isatty():
        show(tank.fuel, result, as_json)
    else:
        _print_gauges(result)


@command("Fuel")
def usage(
    session: Annotated[
        float | None, typer.Argument(parser=_percent, metavar="[SESSION]", help="Percent of the session LEFT.")
    ] = None,
    week: Annotated[
        float | None, typer.Argument(parser=_percent, metavar="[WEEK]", help="Percent of the week LEFT.")
    ] = None,
    note: Annotated[list[str] | None, typer.Argument(help="A note to keep with it.")] = None,
    week_only: Annotated[
        float | None, typer.Option("--week", "-w", parser=_percent, metavar="PERCENT", help="The week alone.")
    ] = None,
    used: Annotated[bool, typer.Option("--used", help="The figures are percent used, not left.")] = False,
    reset: Annotated[float | None, typer.Option("--reset", "-r", help="Minutes until the session resets.")] = None,
    week_reset: Annotated[str | None, typer.Option("--week-reset", help="Such as 2026-03-14T10:00.")] = None,
    timezone: Annotated[str | None, typer.Option("--timezone", help="The zone of --week-reset.")] = None,
    client: Client = None,
    as_json: opt.Json = False,
) -> None:
    """Type a fuel reading in, where the client reports none.

    Example: `nexus usage 60 35 --reset 90`
    """
    week = week_only if week is None else week
    if (session, week, reset, week_reset, timezone) == (None,) * 5:
        fuel(client, as_json=as_json)
        return
    if used:
        session, week = (each if each is None or not 0 <= each <= 100 else 100 - each for each in (session, week))
    with _in_the_commands_words():
        run(fuel_entry.log_usage, as_json)(
            session_percent=session,
            weekly_percent=week,
            reset_in_minutes=reset,
            weekly_reset_at=week_reset,
            timezone=timezone,
            note=" ".join(note or ()),
            client=client,
        )


@command("Fuel")
def runway(
    file: Annotated[str | None, typer.Argument(help="An .ics file. Default: the calendar setting.")] = None,
    at: Annotated[list[str] | None, typer.Option("--at", help="An event's start: 15:30, 3pm or ISO 8601.")] = None,
    buffer: Annotated[float, typer.Option("--buffer", help="Minutes to keep for wrapping up.")] = 15,
    hours: Annotated[float, typer.Option("--hours", help="How far to look ahead.")] = 24,
    client: Client = None,
    as_json: opt.Json = False,
) -> None:
    """Show how long you can work before your next event.

    Example: `nexus runway work.ics`, or `nexus runway --at 15:30`
    """
    if file and at:
        raise typer.BadParameter("Give either a file or --at.")
    events = [calendar.CalendarEvent(start=start, title="Your event") for start in at] if at else None
    with _in_the_commands_words():
        if file:
            run(calendar.calendar_file_runway, as_json)(path=file, buffer_minutes=buffer, hours=hours, client=client)
        else:
            run(calendar.calendar_runway, as_json)(events=events, buffer_minutes=buffer, hours=hours, client=client)


@command("Scripts")
def statusline(
    chain: Annotated[str, typer.Option("--chain", help="Your own status line command, to run and show first.")] = "",
) -> None:
    """Be Claude Code's status line; `setup` registers it.

    Example: `echo '{"cwd": "."}' | nexus statusline --chain 'date +%H:%M'`
    """


def _print_gauges(result: Result) -> None:
    from rich.console import Console
    from rich.text import Text

    console, now = Console(), datetime.fromisoformat(result["at"])
    width = max(len(item["client"]) for item in result["items"])
    for item in result["items"]:
        line = Text(f"{item['client']:{width}} {item['window']:7} ", "bold")
        remarks = [(tank.limit_remark(item, now), "red")]
        if item["left_percent"] is None:
            line.append("unknown", "not bold dim")
        else:
            line.append(_level(item, now))
            remarks += [
                (fuel_readings.origin(item, now), "dim"),
                (fuel_forecast.describe(item["forecast"], now), "dim"),
            ]
        console.print(line)
        for remark, style in remarks:
            if remark:
                console.print(Text(" " * (width + 9) + remark, style))
    for hint in tank.hints(result):
        console.print(Text(hint, "dim"))


def _level(gauge: fuel_readings.Gauge, now: datetime) -> "Text":
    from rich.text import Text

    left = gauge["left_percent"]
    filled = round(left / 100 * _BAR)
    colour = "red" if gauge["low"] else "yellow" if left <= 40 else "green"
    line = Text().append("█" * filled, colour).append("░" * (_BAR - filled), "not bold dim")
    line.append(f" {fuel_readings.percent(left):>4} left", colour)
    if gauge["resets_at"]:
        wait = fuel_readings.duration(fuel_readings.minutes_until(gauge["resets_at"], now))
        line.append(f"  resets {clock.local(gauge['resets_at'], '%a %H:%M')}, in {wait}", "not bold")
    return line
