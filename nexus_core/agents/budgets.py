"""Limits on requests, tokens and cost: for a call with all that it starts, for an agent's day, and for the whole day.

Each request first reserves the most that it could use, in the store, so that no threads or processes can pass a limit
together. It then settles for what it did use.
"""

import os
import shlex
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from nexus_core.adapters import process
from nexus_core.errors import OverLimit
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.store.fields import Number
from nexus_core.text import count

Amounts = dict[str, float]
"""`requests`, `tokens` and `cost` in US dollars."""

MEASURES = {"requests": Number(0, 10**9), "tokens": Number(0, 10**12), "cost": Number(0, 10**9, whole=False)}
DEFAULTS: dict[str, Amounts] = {
    "call": {"requests": 300, "tokens": 3_000_000, "cost": 10},
    "agent": {"requests": 500, "tokens": 5_000_000, "cost": 10},
    "day": {"requests": 2_000, "tokens": 20_000_000, "cost": 25},
}
SHORTEST_REPLY = 256
"""Tokens. A request is not made if the budget leaves its reply less room."""

WRITING = threading.RLock()
"""Threads that queue here, and not in SQLite, are spared its ever longer sleeps."""

_LONGEST_HOLD = 3_600
_scopes: ContextVar[tuple["Scope", ...]] = ContextVar("budget_scopes", default=())


class Account(NamedTuple):
    """Whose day a request counts towards. `limits` replace the default ones for an agent."""

    name: str
    key: str = ""
    limits: Mapping[str, float] = {}


class Scope(NamedTuple):
    path: str
    limits: Amounts

    def used(self, ctx: Context) -> dict[str, Any]:
        """`requests`, `tokens` and `cost_usd` so far. The cost is None if any price is unknown."""
        return used(ctx, _IN_SCOPE, {"path": self.path})


_IN_SCOPE = "scope >= :path AND scope < :path || '~'"


def limits(ctx: Context, period: str) -> Amounts:
    """The user's limits for a `call`, an `agent` or the `day`."""
    return {
        name: checked(name, ctx.settings.number(f"budget_{period}_{name}", default, 0, MEASURES[name].high))
        for name, default in DEFAULTS[period].items()
    }


def checked(measure: str, value: float, name: str = "") -> float:
    return MEASURES[measure].clean(name or measure, value) or 0


@contextmanager
def scope(
    ctx: Context, *, requests: int | None = None, tokens: int | None = None, cost: float | None = None, key: str = ""
) -> Iterator[Scope]:
    """One budget for every model call inside the block, on this thread or under `together.run`.

    The arguments can only lower the user's limits for a call, and those of any scope around this one.

    Args:
        key: Names the scope, so that a job that resumes, or runs in several processes, goes on with one budget.
    """
    outer = _scopes.get()
    allowed = dict(outer[-1].limits) if outer else limits(ctx, "call")
    for name, value in {"requests": requests, "tokens": tokens, "cost": cost}.items():
        if value is not None:
            allowed[name] = min(allowed[name], checked(name, value, f"The budget of {name}"))
    opened = Scope(f"{outer[-1].path if outer else ''}{key.encode().hex() or os.urandom(8).hex()}/", allowed)
    token = _scopes.set((*outer, opened))
    try:
        yield opened
    finally:
        _scopes.reset(token)


def today(ctx: Context) -> str:
    return ctx.clock().astimezone().date().isoformat()


def used(ctx: Context, where: str, params: Mapping[str, Any]) -> dict[str, Any]:
    """What settled requests came to. `charged_usd` is what counts against the limit on cost."""
    ((requests, tokens, charged, unpriced),) = ctx.db.rows(
        "SELECT count(*), total(tokens), total(cost), total(NOT priced) FROM model_requests"
        f" WHERE {where} AND holder IS NULL",
        params,
    )
    charged = round(charged, 6)
    return {
        "requests": requests,
        "tokens": int(tokens),
        "cost_usd": None if unpriced else charged,
        "charged_usd": charged,
    }


def reserve(
    ctx: Context, account: Account, model: str, *, prompt: int, reply: int, rates: tuple[float, float]
) -> tuple[int, int]:
    """Set aside one request, inside a `scope`. Returns the reservation, and the most tokens that its reply may have.

    It waits while only other reservations stand in the way, as these seldom use all that they hold.

    Args:
        rates: The most dollars that one token of the prompt, and one of the reply, can cost.
    """
    scopes, mine = _scopes.get(), {"day": today(ctx), "account": account.key or account.name}
    me = process.describe(str(os.getpid()))
    agent_limits = limits(ctx, "agent") | dict(account.limits)
    budgets = [
        *(("call", "This call's", each.limits, _IN_SCOPE, {"path": each.path}) for each in scopes),
        ("agent", f"{account.name}'s daily", agent_limits, "day = :day AND account = :account", mine),
        ("day", "Today's", limits(ctx, "day"), "day = :day", mine),
    ]
    while True:
        ctx.check()
        with WRITING, ctx.db.transaction():
            ctx.db.rows("DELETE FROM model_requests WHERE day < date(:day, '-90 days')", mine)
            _close_abandoned(ctx)
            room, must_wait = reply, False
            for period, whose, allowed, where, params in budgets:
                spent, held = _sums(ctx, where, params)
                measure, alone = _room(allowed, spent, prompt, rates)
                if alone < min(reply, SHORTEST_REPLY):
                    raise _refusal(ctx, period, whose, measure, allowed[measure], spent[measure], account)
                room = min(room, alone)
                must_wait |= _room(allowed, held, prompt, rates)[1] < min(reply, alone)
            if not must_wait:
                row = mine | {"scope": scopes[-1].path, "agent": account.name, "model": model, "at": int(time.time())}
                row |= {"tokens": prompt + room, "cost": prompt * rates[0] + room * rates[1], "holder": me}
                return ctx.db.insert("model_requests", row), room
        progress.tell("Waiting for other requests on the same budget", 0, 0)
        time.sleep(0.05)


def settle(ctx: Context, reservation: int, *, tokens: int, cost: float, priced: bool) -> None:
    ctx.db.rows(
        "UPDATE model_requests SET tokens = :tokens, cost = :cost, priced = :priced, holder = NULL WHERE id = :id",
        {"id": reservation, "tokens": tokens, "cost": cost, "priced": priced},
    )


def release(ctx: Context, reservation: int) -> None:
    """For a request that the server refused or never got."""
    with WRITING:
        ctx.db.rows("DELETE FROM model_requests WHERE id = :id", {"id": reservation})


def _sums(ctx: Context, where: str, params: Mapping[str, Any]) -> tuple[Amounts, Amounts]:
    """What is spent, and that together with what is reserved."""
    spent, held = dict.fromkeys(MEASURES, 0.0), dict.fromkeys(MEASURES, 0.0)
    sql = f"SELECT holder IS NULL, count(*), total(tokens), total(cost) FROM model_requests WHERE {where} GROUP BY 1"
    for settled, *amounts in ctx.db.rows(sql, params):
        for name, amount in zip(MEASURES, amounts, strict=True):
            held[name] += amount
            spent[name] += amount * settled
    return spent, held


def _room(allowed: Amounts, taken: Amounts, prompt: int, rates: tuple[float, float]) -> tuple[str, int]:
    """The measure that leaves one more request the fewest tokens for its reply, and how many."""
    left = {name: allowed[name] - taken[name] for name in MEASURES}
    rooms = {"requests": 10**12 if left["requests"] >= 1 else 0, "tokens": left["tokens"] - prompt}
    if any(rates):
        rooms["cost"] = (left["cost"] - prompt * rates[0]) / (rates[1] or 1e-12)
    measure = min(rooms, key=rooms.__getitem__)
    return measure, int(rooms[measure])


def _close_abandoned(ctx: Context) -> None:
    """What a process that died had reserved counts as spent, since nobody knows how much of it was."""
    for id, holder, at in ctx.db.rows("SELECT id, holder, at FROM model_requests WHERE holder IS NOT NULL"):
        if time.time() - at > _LONGEST_HOLD or process.is_alive(holder) is False:
            ctx.db.rows("UPDATE model_requests SET holder = NULL WHERE id = :id", {"id": id})


def amount(measure: str, value: float) -> str:
    if measure == "cost":
        return f"${value:,.2f}" if value >= 0.1 or not value else f"${value:.4f}"
    return count(int(value), measure.removesuffix("s"))


def _refusal(
    ctx: Context, period: str, whose: str, measure: str, limit: float, spent: float, account: Account
) -> OverLimit:
    which = f"--agent {shlex.quote(account.name)}" if period == "agent" and account.key else period
    advice = f"The user can raise it with `nexus agent budget {which} --max-{measure} N`."
    if period == "call" and limit < limits(ctx, "call")[measure]:
        advice = "That limit came with the call, so ask again with a higher one."
    return OverLimit(
        f"{whose} budget of {amount(measure, limit)} has no room for another request: {amount(measure, spent)} used.",
        advice,
    )
