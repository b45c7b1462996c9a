"""What the person allows agents: writing, commands and budgets. No agent can change these."""

import json
import os
from collections.abc import Callable
from typing import Any, Literal, get_args

from nexus_core.adapters import config_file
from nexus_core.agents import budgets, roster
from nexus_core.agents.toolbox import Grant
from nexus_core.errors import Forbidden, Invalid
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.runtime.settings import Settings
from nexus_core.store.fields import Choice
from nexus_core.store.kinds import Record
from nexus_core.store.records import given
from nexus_core.text import one_line

Period = Literal["call", "agent", "day"]


def require_person(ctx: Context, what: str, command: str) -> None:
    if not ctx.is_person:
        raise Forbidden(f"Only the user can {what}.", f"Ask them to run `nexus agent {command}`.")


def _change(ctx: Context, agent: Record, column: str, change: Callable[[Any], Any]) -> Record:
    ctx.db.rows("INSERT OR IGNORE INTO agent_rights (agent_uuid) VALUES (:uuid)", {"uuid": agent["uuid"]})
    values = {"uuid": agent["uuid"], "value": json.dumps(change(roster.rights(ctx, agent)[column]))}
    ctx.db.rows(f"UPDATE agent_rights SET {column} = :value WHERE agent_uuid = :uuid", values)
    return agent | roster.rights(ctx, agent)


@operation("nexus_grant_agent", "write", toolset="admin", atomic=False)
def grant(ctx: Context, *, agent: str, grants: list[Grant], revoke: bool = False, project: str | None = None) -> Result:
    """Let an agent of the pool write files or run commands, or take that back. Only the user can."""
    require_person(ctx, "change what an agent may do", "grant")
    named = {Choice(*get_args(Grant)).clean("grants", each) for each in grants}
    with ctx.records.change("nexus_grant_agent", undoable=False) as event:
        found = roster.require(ctx, agent, project)
        found = _change(ctx, found, "grants", lambda had: sorted(set(had) - named if revoke else {*had, *named}))
        event.describe(receipt := f"{found['name']} may {roster.abilities(found)}", found)
        event.keep_if_empty = True
    return found | {"receipt": receipt}


def _line(row: Record) -> str:
    used = row["used"] and row["used"] | {"cost": row["used"]["charged_usd"]}
    amounts = (
        (f"{budgets.amount(name, used[name]).split()[0]} of " if used else "") + budgets.amount(name, limit)
        for name, limit in row["limits"].items()
    )
    return f"{one_line(row['label'])}: {', '.join(amounts)}"


def _text(result: Result) -> str:
    lines = [result["receipt"]] if "receipt" in result else []
    lines += map(_line, result["items"])
    today = result["items"][0]["used"]
    if today["cost_usd"] is None and today["charged_usd"]:
        lines.append("Hosted models without a price count at a high stand-in rate. Add theirs to prices.toml.")
    return "\n".join(lines)


@operation("nexus_budgets", "read", toolset="agents", text=_text)
def show(ctx: Context) -> Result:
    """Show the limits on model requests, tokens and cost for a call, an agent and the day, and today's use."""
    today = {"day": budgets.today(ctx)}
    usual = budgets.limits(ctx, "agent")

    def row(period: Period, label: str, limits: budgets.Amounts, used: Record | None = None, **more: Any) -> Record:
        return {"period": period, "agent": None, "label": label, "limits": limits, "used": used} | more

    items = [
        row("day", "Today", budgets.limits(ctx, "day"), budgets.used(ctx, "day = :day", today)),
        row("call", "Each call", budgets.limits(ctx, "call")),
        row("agent", "Each agent's day", usual),
    ]
    accounts = ctx.db.rows(
        "SELECT account, max(name) AS name FROM (SELECT account, agent AS name FROM model_requests WHERE day = :day"
        " UNION SELECT uuid, name FROM agents JOIN agent_rights ON agent_uuid = uuid WHERE budget != '{}')"
        " GROUP BY 1 ORDER BY 2",
        today,
    )
    for account, name in accounts:
        used = budgets.used(ctx, "day = :day AND account = :account", today | {"account": account})
        own = roster.rights(ctx, {"uuid": account})["budget"]
        items.append(row("agent", f"{name} today", usual | own, used, agent=name))
    return {"items": items, "total": len(items)}


@operation("nexus_set_budget", "write", toolset="admin", text=_text, atomic=False)
def set_budget(
    ctx: Context,
    *,
    period: Period,
    requests: int | None = None,
    tokens: int | None = None,
    cost: float | None = None,
    agent: str | None = None,
    reset: bool = False,
    project: str | None = None,
) -> Result:
    """Change the limits on model use for a call, an agent's day or the whole day. Only the user can.

    Args:
        cost: US dollars. Any limit of 0 allows nothing.
        agent: Set one agent's own limits, with the period agent.
        reset: Go back to the defaults first.
    """
    require_person(ctx, "change a budget", "budget")
    span = Choice(*get_args(Period)).clean("period", period)
    amounts = given(requests=requests, tokens=tokens, cost=cost)
    amounts = {name: budgets.checked(name, value) for name, value in amounts.items()}
    if not amounts and not reset:
        raise Invalid("No limit was given.", "Give requests, tokens or cost, or reset.")
    if agent and span != "agent":
        raise Invalid(f"One agent cannot have its own budget for a {span}.", "Use the period agent.")
    if agent:
        with ctx.db.transaction():
            _change(ctx, roster.require(ctx, agent, project), "budget", lambda had: amounts if reset else had | amounts)
    else:
        changes = dict.fromkeys(budgets.MEASURES if reset else ()) | amounts
        save_settings(ctx, {f"budget_{span}_{name}": value for name, value in changes.items()})
    return show(ctx) | {"receipt": f"Set the budget of {one_line(agent) if agent else f'each {span}'}"}


def save_settings(ctx: Context, changes: Record) -> None:
    config_file.save(ctx.settings.path, changes)
    ctx.settings = Settings(ctx.home)
    for variable in (f"NEXUS_{name.upper()}" for name in changes):
        if os.environ.get(variable):
            ctx.warnings.append(f"{variable} is set, and wins over what was saved.")
