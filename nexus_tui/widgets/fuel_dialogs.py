"""Typing in a fuel reading, and relaying the work to another client."""

import re
import signal
from contextlib import nullcontext
from functools import partial

from nexus_core.adapters.clients import launch
from nexus_core.errors import Invalid
from nexus_core.insight import fuel_entry, fuel_readings, relay
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.fields import shown
from nexus_core.store.kinds import Record
from nexus_core.text import who
from nexus_core.work import projects
from nexus_tui.shell.actions import Unavailable
from nexus_tui.shell.probes import ProbedPage
from nexus_tui.widgets import cells
from nexus_tui.widgets.cells import HEADING, MUTED, Part
from nexus_tui.widgets.dialogs import Confirm, Picker, labelled
from nexus_tui.widgets.form import Field, Form, Values
from nexus_tui.widgets.rows import listed

_NUMBER = r"\d{1,5}(?:[.,]\d{1,2})?"
_SPAN = re.compile(rf"({_NUMBER})\s*(days?|d|hours?|hrs?|h|minutes?|mins?|m)\s*")
_MINUTES = {"d": 24 * 60, "h": 60, "m": 1}


def _percent(label: str, text: str) -> float | None:
    if not (text := text.strip()):
        return None
    found = re.fullmatch(rf"({_NUMBER})\s*%?", text)
    if not found or (left := float(found[1].replace(",", "."))) > 100:
        raise Invalid(f"{label} cannot be {shown(text)}.", "Give the percentage that is left, from 0 to 100.")
    return left


def _minutes(label: str, text: str) -> float | None:
    """A bare number is refused, since it could be minutes, hours or days."""
    text = text.strip().lower()
    if _SPAN.sub("", text):
        raise Invalid(f"{label} cannot be {shown(text)}.", "Give the time until then, such as 2h 10m or 3d 4h.")
    return sum(float(number.replace(",", ".")) * _MINUTES[unit[0]] for number, unit in _SPAN.findall(text)) or None


def reading(page: ProbedPage, client: str) -> Form:
    async def save(values: Values) -> None:
        session, week = _percent("Session left", values["session"]), _percent("Week left", values["week"])
        soon, later = _minutes("Session resets", values["soon"]), _minutes("Week resets", values["later"])
        if session is None and week is None and not (soon or later):
            raise Invalid("There is no reading to save.", "Fill in Session left or Week left.")
        entry = partial(
            fuel_entry.log_usage,
            client=values["client"].strip(),
            session_percent=session,
            weekly_percent=week,
            reset_in_minutes=soon,
            weekly_reset_in_hours=later and later / 60,
        )
        await page.app.change(entry)
        page.read_again()

    fields = [
        Field("session", "Session left", hint="Percent left, not used"),
        Field("week", "Week left", hint="Percent left, not used"),
        Field("soon", "Session resets", hint="In how long, such as 2h 10m. Empty keeps it"),
        Field("later", "Week resets", hint="In how long, such as 3d 4h. Empty keeps it"),
        Field("client", "Client", client, ", ".join(fuel_readings.CLIENTS)),
    ]
    return Form(f"New reading for {client}", fields, save)


def relay_picker(page: ProbedPage, gauges: list[Record]) -> Picker:
    rows: list[Record] = [{"label": "the client with most fuel", "client": None}]
    for client in launch.CLIENTS:
        gauge = fuel_readings.tightest(gauges, client)
        note = fuel_readings.describe(gauge, page.app.store.clock()) if gauge else "fuel unknown"
        rows.append({"label": client, "note": note, "client": client})

    def find(_: Context, query: str, limit: int, offset: int) -> Result:
        return listed(rows, limit, offset, query)

    def choose(row: Record) -> None:
        page.spawn(partial(_confirm_relay, page, row["client"]), "relay")

    return Picker("Relay the unfinished work to", find, labelled, choose, key="label")


async def _confirm_relay(page: ProbedPage, client: str | None) -> None:
    project = page.one_project

    def prepare(ctx: Context) -> Result:
        folder = projects.require(ctx, project)["root"] if project else ctx.cwd
        if not folder:
            raise Unavailable(f"{project} has no folder yet.", "Open Nexus in its repository.")
        with Context(cwd=folder, home=ctx.home, clock=ctx.clock) as there:
            return relay.plan_relay(there, client=client)

    plan = await page.app.store.slow(prepare)
    lines: list[Part] = [f"{plan['client']} takes over this terminal, in {plan['worktree']}, until you leave it."]
    lines += [(plan["reason"], MUTED)] * bool(plan["reason"])
    if plan["still_working"]:
        lines.append((f"! {who(plan['from'])} may still be at work there. If so, stop it first.", "$warning"))
    details = cells.stack([*lines, "", ("It will be told", HEADING), plan["prompt"]])
    title = f"Relay {', '.join(plan['tasks']) or 'the work'} to {plan['client']}?"
    await page.app.push_screen(Confirm(title, details, "Relay", partial(_run_relay, page, plan)))


def _run_relay(page: ProbedPage, plan: Result) -> None:
    app = page.app
    if app.demo:
        raise Unavailable("The demo starts no real client.", "Run nexus in your own project to relay.")
    outcome: Result | Exception
    # Ctrl+C belongs to the client. A handler is used because the client would inherit an ignored signal.
    before = signal.signal(signal.SIGINT, lambda *_: None)
    with nullcontext() if app.is_headless else app.suspend():
        # An exception inside `suspend` would leave the terminal suspended.
        try:
            with Context(cwd=plan["worktree"], home=app.store.home, clock=app.store.clock) as ctx:
                outcome = relay.carry_out(ctx, plan, interactive=True)
        except Exception as error:  # noqa: BLE001
            outcome = error
    signal.signal(signal.SIGINT, before)
    page.read_again()
    if isinstance(outcome, Exception):
        raise outcome
    if code := outcome["exit_code"]:
        app.notify(f"{plan['client']} ended with exit code {code}. You can relay again.", severity="warning")
    else:
        app.notify(f"{plan['client']} has ended.")
