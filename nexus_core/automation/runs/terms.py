"""A run's terms: who works, what checks the work, and the limits. Whatever is wrong with them is refused at once."""

import os
import shutil
from pathlib import Path

from nexus_core.adapters.clients import launch
from nexus_core.automation.engine import orders
from nexus_core.automation.engine.site import Site
from nexus_core.automation.runs import performers
from nexus_core.errors import Forbidden, Invalid, NotFound
from nexus_core.runtime import policy
from nexus_core.runtime.bounds import is_run_worktree
from nexus_core.runtime.context import Context
from nexus_core.store.fields import Number
from nexus_core.store.kinds import Record

MOST_WORKERS = 16


def is_attempt(ctx: Context) -> bool:
    """Codex passes few variables to its servers, so the folder counts as well."""
    return performers.MARK in os.environ or is_run_worktree(Path(ctx.place.worktree), ctx.home)


def refuse_attempts(ctx: Context) -> None:
    if is_attempt(ctx):
        raise Forbidden("An attempt cannot start, stop or review runs.", "Do that from the project's own folder.")


def agree(
    ctx: Context,
    *,
    agents: list[str] | None = None,
    command: str | None = None,
    check: str | None = None,
    workers: int = 1,
    minutes: float | None = None,
    max_tokens: int | None = None,
    max_cost: float | None = None,
    local: bool = False,
) -> Record:
    if command is not None and not command.strip():
        raise Invalid("command is empty.", "Give a command, or leave it out to use a coding client.")
    if command and agents:
        raise Invalid("Both agents and a command were given.", "Give one of the two.")
    if not (command or agents):
        agents = ctx.settings.words("run_agents")
        command = "" if agents else ctx.settings.text("run_command").strip()
    terms = {
        "workers": Number(1, MOST_WORKERS).clean("workers", workers),
        "minutes": _limit(ctx, "minutes", minutes, 60, 1_440),
        "max_tokens": int(_limit(ctx, "max_tokens", max_tokens, 0, 10**12)),
        "max_cost": _limit(ctx, "max_cost", max_cost, 0, 10**6),
        "agents": [performers.COMMAND] if command else _agents(ctx, agents or [], local=local),
        "named": bool(command or agents),
        "command": command or "",
        "check": _check(ctx) if check is None else check.strip(),
        "local": local,
        "path": os.environ.get("PATH", ""),
    }
    for name in ("command", "check"):
        if text := str(terms[name]):
            orders.refuse_secrets(name, text)
            performers.words(ctx, text)
    if not terms["check"]:
        ctx.warnings.append("There is no check command, so nothing will test the attempts. --check gives one.")
    return terms


def _limit(ctx: Context, name: str, given: float | None, default: float, high: float) -> float:
    """The user's setting is the default. An agent can only lower it."""
    usual = ctx.settings.number(f"run_{name}", default, 0.001 if default else 0, high)
    if given is None:
        return usual
    Number(0.001, high, whole=False).clean(name, given)
    return given if ctx.is_person or not usual else min(given, usual)


def _check(ctx: Context) -> str:
    from nexus_core.workspace.project import manifests

    return ctx.settings.text("run_check").strip() or manifests.check_command(ctx, policy.workspace(ctx)) or ""


def _agents(ctx: Context, names: list[str], *, local: bool) -> list[str]:
    if not names:
        if installed := [client for client in launch.CLIENTS if shutil.which(client)]:
            return installed
        advice = "Install one, name an agent of the pool with --agent, or give any program with --command."
        raise NotFound(f"None of {', '.join(launch.CLIENTS)} is on PATH.", advice)
    found = []
    for name in names[:MOST_WORKERS]:
        if (client := name.strip().lower()) not in launch.CLIENTS:
            found.append(_pool_agent(ctx, name))
        elif shutil.which(client) or (Site(ctx).shared and not local):
            found.append(client)
        else:
            raise NotFound(f"agents: {client} is not on PATH.", "Install it, or name another.")
    return found


def _pool_agent(ctx: Context, name: str) -> str:
    from nexus_core.agents import models, roster
    from nexus_core.automation import actions

    try:
        agent = roster.require(ctx, name, None)
    except NotFound as error:
        raise NotFound(error.message, f"The clients are {', '.join(launch.CLIENTS)}. {error.next_step}") from None
    if "write" not in roster.rights(ctx, agent)["grants"]:
        advice = f"The user can allow it with `nexus agent grant {agent['name']} write`."
        raise Forbidden(f"{agent['name']} may not write files.", advice)
    for needed in ("nero_ask", "fs_write"):
        actions.require(ctx, needed)
    models.resolve(ctx, agent["model"])
    return agent["ref"]
