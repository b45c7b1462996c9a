"""Which work a relay takes over: the sessions that did it, and the tasks that they hold."""

import json

from nexus_core.adapters.clients import launch
from nexus_core.errors import Conflict, Invalid, NotFound
from nexus_core.runtime.context import PERSON, Context
from nexus_core.store.kinds import SESSION, TASK, Record
from nexus_core.work import arrivals, claims, sessions

_HERE = "r.project_id = :project AND r.worktree = :worktree"


def trail(ctx: Context, project: Record) -> list[Record]:
    """The session to take over from, and those that handed over to it."""
    where = f"{_HERE} AND {sessions.HAS_CONTENT}"
    recent = ctx.records.select(SESSION, where, _here(ctx, project), order=sessions.RECENT_FIRST, limit=8)
    found = []
    for session in sessions.that_worked(ctx, recent):
        found.append(sessions.as_seen(ctx, session))
        if not sessions.was_relayed(session):
            break
    return found


def named_task(ctx: Context, project: Record | None, task_id: int) -> Record:
    task = ctx.records.get(TASK, task_id, "task_id")
    if not project or task["project_id"] != project["id"]:
        raise Invalid(f"task_id: {task['ref']} is in project {task['project']}.", "Run this in that project.")
    if task["status"] == "done":
        raise Conflict(f"{task['ref']} is done.", "Set its status to backlog to reopen it.")
    return task


def unfinished(ctx: Context, project: Record, trail: list[Record]) -> list[Record]:
    """The tasks that the trail holds, or that an earlier relay left with a client that did nothing."""
    since = {"since": trail[-1]["created_at"] if trail else ""}
    idle = ctx.db.column(
        f"SELECT agent FROM sessions r WHERE {_HERE} AND seen_at >= :since AND NOT {sessions.HAS_CONTENT}",
        _here(ctx, project) | since,
    )
    holders = [*(session["agent"] for session in trail), *idle, *_relay_holders(ctx)]
    if held := [task for agent in holders for task in claims.held_by(ctx, agent) if task["status"] == "in_progress"]:
        return [task for task in held if task["project_id"] == project["id"]]
    # An agent without hooks has no session. If just one started task has no session behind it, that is the work.
    unseen = "r.claimed_by = '' OR NOT EXISTS (SELECT 1 FROM sessions s WHERE s.agent = r.claimed_by AND s.agent != '')"
    where = f"r.project_id = :id AND r.status = 'in_progress' AND ({unseen})"
    started = ctx.records.select(TASK, where, project, limit=2)
    if len(started) != 1:
        return []
    # A live claim by another client's agent is for other work than the stopped session's.
    holder = started[0]["claimed_by"].partition(":")[0]
    foreign = trail and started[0]["claimed"] and holder not in (PERSON, trail[0]["agent"].partition(":")[0])
    return [] if foreign else started


def refuse_if_finished(ctx: Context, project: Record, card: Record | None) -> None:
    """Once the task of this worktree's last relay is done, it takes something new to start another agent."""
    relays = ctx.db.rows(
        "SELECT d.ref, e.at FROM events e JOIN edits d ON d.event_id = e.id WHERE e.project_id = :id"
        " AND e.operation = 'nexus_relay'"
        " AND json_extract(d.after, '$.claimed_by') IN (SELECT value FROM json_each(:holders))"
        " ORDER BY e.id DESC LIMIT 1",
        {"id": project["id"], "holders": json.dumps(_relay_holders(ctx))},
    )
    task = ctx.records.find(relays[0]["ref"]) if relays else None
    if not task or task["status"] != "done":
        return
    relayed_at, done_at = relays[0]["at"], task["completed_at"] or task["updated_at"]

    def moved_on(session: Record) -> bool:
        # The agent that completes the task still ends its turn afterwards, which is nothing new.
        asked_at = session["turn_started_at"] or session["created_at"]
        asked_more = len(session["prompts"]) > 1 or not sessions.was_relayed(session)
        cut_off = bool(session["stop_reason"]) and session["seen_at"] > done_at
        return cut_off or (asked_more and asked_at > relayed_at)

    where = f"{_HERE} AND r.seen_at > :since AND {sessions.HAS_CONTENT}"
    since = ctx.records.select(SESSION, where, _here(ctx, project) | {"since": relayed_at})
    if not any(map(moved_on, since)) and not (card and card["updated_at"] > done_at):
        raise NotFound(
            f"Nothing is unfinished here: {task['ref']} was relayed and is done, and nothing has happened since.",
            "Name another task with --task.",
        )


def _here(ctx: Context, project: Record) -> Record:
    return {"project": project["id"], "worktree": ctx.place.worktree}


def _relay_holders(ctx: Context) -> list[str]:
    return [arrivals.relay_holder(client, ctx.place.worktree) for client in launch.CLIENTS]
