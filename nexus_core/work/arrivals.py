"""Matching an agent that has just arrived with what was kept for it: its session, and a relayed claim."""

import zlib

from nexus_core.adapters import process
from nexus_core.runtime.context import Context
from nexus_core.store.kinds import SESSION
from nexus_core.work import claims, sessions


def relay_holder(client: str, worktree: str) -> str:
    """Who holds a relayed claim until the new agent has a session id: the next of that client in that worktree."""
    return f"{client}:relay-{zlib.crc32(worktree.encode(errors='replace')) % 16**6:06x}"


def take_relayed(ctx: Context) -> bool:
    """Whether a relay had kept any claim for the caller."""
    holder = relay_holder(ctx.actor.partition(":")[0], ctx.place.worktree)
    if not any(task["claimed"] for task in claims.held_by(ctx, holder)):
        return False
    with ctx.records.change("relay", undoable=False) as event:
        for task in claims.held_by(ctx, holder):
            event.announce("Took over", ctx.records.update(task, **claims.lease(ctx)))
    return True


def identify(ctx: Context) -> Context:
    """An MCP caller as its hooks know it, so that they can renew and lapse its claims.

    Gemini CLI and the editors tell a server no session id. An agent whose hooks do not run has no session at all,
    and takes a relayed claim here instead.
    """
    client = ctx.actor.partition(":")[0]
    if sessions.of_agent(ctx, ctx.records.actor):
        actor = sessions.current_actor(ctx)
        return ctx if actor == ctx.actor else ctx.derive(actor=actor)
    if client in ("gemini", "cursor", "vscode"):
        where = f"{sessions.LIVE} AND r.agent LIKE :client AND r.worktree = :worktree AND r.process = :process"
        owner = process.of_client(client) if client == "gemini" else ""
        params = {"client": f"{client}:%", "worktree": ctx.place.worktree, "process": owner}
        if session := ctx.records.first(SESSION, where, params, order=sessions.RECENT_FIRST):
            return ctx.derive(actor=session["agent"])
    take_relayed(ctx)
    return ctx
