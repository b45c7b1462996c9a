"""Which agent works next, given the clients' fuel, and whether the budget allows it."""

import json
from datetime import UTC, datetime, timedelta

from nexus_core import clock
from nexus_core.adapters.clients import launch
from nexus_core.insight import relay_choice
from nexus_core.runtime.context import Context
from nexus_core.store.kinds import Record

UNPRICED = 10 / 1_000_000
"""Dollars that a token counts for against max_cost, where the client reports no cost."""


def choose(ctx: Context, terms: Record, number: int) -> tuple[str, str | None]:
    """The agent for an attempt; and if all are dry, when that one is expected back."""
    agents = terms["agents"]
    tanks = relay_choice.outlook(ctx, [agent for agent in agents if agent in launch.CLIENTS])
    stopped = dict(map(tuple, ctx.db.rows("SELECT client, until FROM dry_clients")))
    back = {agent: max(tanks.get(agent) or "", stopped.get(agent, "")) for agent in agents}
    ready = [agent for agent in (agents if terms["named"] else tanks) if back[agent] <= ctx.records.now()]
    if not ready:
        first = min(agents, key=back.__getitem__)
        return first, back[first]
    own = agents[number % len(agents)]
    return own if terms["named"] and own in ready else ready[number % len(ready)], None


def ran_dry(ctx: Context, client: str, resets_at: float | None) -> None:
    """Many limits come with no reset time, and those are tried again after a while."""
    until = ctx.clock() + timedelta(minutes=ctx.settings.number("run_retry_minutes", 15, 0.001, 10_080))
    # The reset may have come while the client was ending, or by a clock that is a little ahead of the provider's.
    if resets_at and -120 < resets_at - ctx.clock().timestamp() < 8 * 86_400:
        until = max(datetime.fromtimestamp(resets_at, UTC), ctx.clock() + timedelta(seconds=2))
    ctx.db.rows(
        "INSERT OR REPLACE INTO dry_clients VALUES (:client, :until)", {"client": client, "until": clock.stamp(until)}
    )


def used(attempts: list[Record]) -> Record:
    """`cost_usd` is None unless every client gave its own."""
    stints = [stint for attempt in attempts for stint in attempt.get("stints", ())]
    cost = sum(stint["cost_usd"] or 0 for stint in stints)
    unpriced = sum(stint["tokens"] for stint in stints if stint["cost_usd"] is None)
    return {
        "tokens": sum(stint["tokens"] for stint in stints),
        "cost_usd": None if unpriced else round(cost, 4),
        "charged_usd": round(cost + unpriced * UNPRICED, 4),
    }


def spent(ctx: Context, *, run: int = 0, board: str = "") -> Record:
    """A board's runs share one budget."""
    where = "r.board = :board" if board else "r.id = :run"
    sql = f"SELECT a.work FROM runs r JOIN attempts a ON a.run_id = r.id WHERE {where}"
    return used([json.loads(work) for work in ctx.db.column(sql, {"run": run, "board": board})])


def exhausted(terms: Record, so_far: Record) -> str:
    """Which limit is reached, if any."""
    if terms["max_tokens"] and so_far["tokens"] >= terms["max_tokens"]:
        return f"the budget of {terms['max_tokens']:,} tokens is used up"
    if terms["max_cost"] and so_far["charged_usd"] >= terms["max_cost"]:
        return f"the budget of ${terms['max_cost']:,.2f} is used up"
    return ""
