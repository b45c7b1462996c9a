"""Finding the pool's agents, and what is known about each."""

import json
from collections.abc import Sequence

from nexus_core.agents import budgets, locks
from nexus_core.errors import Invalid, NotFound
from nexus_core.runtime.context import Context
from nexus_core.store.fields import shown
from nexus_core.store.kinds import Record
from nexus_core.store.kinds.agents import AGENT
from nexus_core.text import one_line
from nexus_core.work import projects

SIZE_LIMIT = 200
"""Agents in one project."""


def members(ctx: Context, project: str | None, tags: Sequence[str] | None = None) -> list[Record]:
    """A project's agents, oldest first. With tags, those that have any of them."""
    wanted = {_fold_tag(tag) for tag in tags or ()}
    found = ctx.records.select(AGENT, *projects.scope(ctx, project), order="r.id")
    return [agent for agent in found if not wanted or wanted & set(map(_fold_tag, agent["tags"]))]


def _fold_tag(tag: str) -> str:
    return projects.fold(tag).removeprefix("#")


def require(ctx: Context, name: str, project: str | None) -> Record:
    """By name in any letter case, or by ref."""
    pool, wanted = members(ctx, project), projects.fold(name)
    found = [agent for agent in pool if wanted in (projects.fold(agent["name"]), agent["ref"])]
    if len(found) > 1:
        raise Invalid(f"Several agents are called {shown(name)}.", f"Use {' or '.join(a['ref'] for a in found)}.")
    if not found:
        names = one_line(", ".join(agent["name"] for agent in pool), 300)
        advice = f"There are: {names}." if pool else "Create one with nero_spawn, or `nexus agent spawn NAME ROLE`."
        raise NotFound(f"agent: this project has no agent {shown(name)}.", advice)
    return found[0]


def rights(ctx: Context, agent: Record) -> Record:
    """`grants`, and the limits of its own `budget`."""
    rows = ctx.db.rows("SELECT grants, budget FROM agent_rights WHERE agent_uuid = :uuid", {"uuid": agent["uuid"]})
    grants, budget = map(json.loads, rows[0] if rows else ("[]", "{}"))
    return {"grants": grants, "budget": budget}


def abilities(agent: Record) -> str:
    granted = [{"write": "write files", "commands": "run commands"}[grant] for grant in agent["grants"]]
    return " and ".join(["read", *granted]).replace(" and ", ", ", len(granted) - 1) if granted else "only read"


def lock_name(agent: Record) -> str:
    return f"agent-{agent['id']}"


def described(ctx: Context, agent: Record) -> Record:
    """With its rights, its `status`, the size of its history, and today's use beside its `limits`."""
    ((turns, last_at, running),) = ctx.db.rows(
        "SELECT count(*), max(created_at), total(status = 'running') FROM turns WHERE agent_id = :id",
        {"id": agent["id"]},
    )
    allowed = rights(ctx, agent)
    today = {"day": budgets.today(ctx), "account": agent["uuid"]}
    return {
        **agent,
        **allowed,
        "status": "busy" if running and locks.is_held(ctx, lock_name(agent)) else "idle",
        "turns": turns,
        "last_at": last_at,
        "limits": budgets.limits(ctx, "agent") | allowed["budget"],
        "today": budgets.used(ctx, "day = :day AND account = :account", today),
    }
