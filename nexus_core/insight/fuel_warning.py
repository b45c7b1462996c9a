"""Telling an agent, once for each window, that its client is about to run dry."""

from nexus_core import clock
from nexus_core.adapters.clients import limits
from nexus_core.errors import Busy
from nexus_core.insight import fuel_readings
from nexus_core.runtime.context import Context
from nexus_core.store.kinds import Record

_ADVICE = (
    "Call nexus_update_handover now with the goal, what is done, what failed and the next step, then carry on."
    " If the limit stops you, the user can continue in another client with `nexus relay`."
)


def advise(ctx: Context, session: Record) -> str:
    """What to tell the session's agent, or "". Call it only where the text will reach the model: it counts as told."""
    agent = session["agent"]
    client = agent.partition(":")[0]
    reported = limits.from_codex_log(session["transcript"])[0] if client == "codex" else []
    low = [gauge for gauge in fuel_readings.gauges(ctx, client, reported, save=True) if gauge["low"]]
    if not low or not _untold(ctx, agent, low):
        return ""
    try:
        with ctx.db.transaction():
            # Hooks of parallel tool calls run at once, so the answer is checked again under the lock.
            low = _untold(ctx, agent, low)
            ctx.db.rows("DELETE FROM fuel_warnings WHERE until <= :now", {"now": clock.stamp(ctx.clock())})
            for gauge in low:
                told = {"agent": agent, "window": gauge["window"], "until": fuel_readings.ends_at(gauge)}
                ctx.db.insert("fuel_warnings", told)
    except Busy:
        return ""
    state = "; ".join(fuel_readings.describe(gauge, ctx.clock()) for gauge in low)
    return f"Nexus: {client} is low on fuel: {state}. {_ADVICE}" if low else ""


def _untold(ctx: Context, agent: str, low: list[fuel_readings.Gauge]) -> list[fuel_readings.Gauge]:
    told = ctx.db.column(
        'SELECT "window" FROM fuel_warnings WHERE agent = :agent AND until > :now',
        {"agent": agent, "now": clock.stamp(ctx.clock())},
    )
    return [gauge for gauge in low if gauge["window"] not in told]
