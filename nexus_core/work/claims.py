"""Claims: one holder for a task at a time, under a lease that lapses when the holder goes quiet.

A lapsed claim keeps its holder's name. The next agent can see who left the task, and a holder that comes back
before anyone else takes it has it again.
"""

from datetime import timedelta

from nexus_core import clock
from nexus_core.errors import Conflict, NotFound
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store import events
from nexus_core.store.fields import Number
from nexus_core.store.kinds import DECISION, TASK, Record, refs
from nexus_core.text import one_line, who
from nexus_core.work import notes, projects, sessions

LONGEST_LEASE = 7 * 24 * 60
_RENEW_WITHIN = timedelta(minutes=30)
BEST_FIRST = "r.priority DESC, r.position"
UNBLOCKED = """NOT EXISTS (SELECT 1 FROM links l CROSS JOIN tasks t ON t.id = CAST(substr(l."to", 6) AS INTEGER)
    WHERE l."from" = 'task:' || r.id AND l.rel = 'depends_on' AND t.status != 'done')"""
LAPSED = f"r.status = 'in_progress' AND r.lease_until <= :now AND {UNBLOCKED}"
WAITING = f"r.status = 'backlog' AND {UNBLOCKED}"
_HELD = "r.status = 'in_progress' AND r.lease_until > :now"
_HOLDERS_CHECKED = 20
RELEASED = {"claimed_by": "", "lease_until": None}


def lease(ctx: Context, minutes: float | None = None) -> Record:
    """The fields of a claim by the caller."""
    if minutes is None:
        minutes = ctx.settings.number("lease_minutes", 60, 0.001, LONGEST_LEASE)
    Number(0.001, LONGEST_LEASE, whole=False).clean("lease_minutes", minutes)
    return {"claimed_by": ctx.records.actor, "lease_until": clock.stamp(ctx.clock() + timedelta(minutes=minutes))}


def taken(task: Record) -> Conflict:
    holder = f"{who(task['claimed_by'])} until {clock.local(task['lease_until'])}"
    return Conflict(f"{task['ref']} is claimed by {holder}.", "Claim without an id to get the best ready task.")


def held_by(ctx: Context, agent: str) -> list[Record]:
    return ctx.records.select(TASK, "r.claimed_by = :agent AND r.claimed_by != ''", {"agent": agent})


def renew(ctx: Context) -> None:
    """The caller has shown a sign of life."""
    for task in held_by(ctx, ctx.records.actor):
        ctx.records.update(task, lease_until=max(task["lease_until"] or "", lease(ctx)["lease_until"]))


def keep_alive(ctx: Context) -> None:
    """Renew for a caller that has no hooks to do it. Most calls find nothing near its end, and write nothing."""
    ending = "r.claimed_by = :agent AND r.claimed_by != '' AND r.lease_until > :now AND r.lease_until < :soon"
    soon = clock.stamp(ctx.clock() + _RENEW_WITHIN)
    if ctx.records.count(TASK, ending, {"agent": ctx.records.actor, "soon": soon}):
        with ctx.records.change("renew", undoable=False):
            renew(ctx)


def lapse(ctx: Context, agent: str) -> None:
    """An agent has stopped, so the next one need not wait for its leases."""
    for task in held_by(ctx, agent):
        ctx.records.update(task, lease_until=ctx.records.now())


def as_seen(ctx: Context, task: Record) -> Record:
    """The task as it is now. A killed holder sends no word, and its lease would keep the others out for an hour."""
    holder = task["claimed"] and task["claimed_by"] != ctx.records.actor and sessions.of_agent(ctx, task["claimed_by"])
    return task | {"claimed": False} if holder and sessions.has_vanished(ctx, holder) else task


def _claim_text(task: Result) -> str:
    lines = [render.receipt_and_detail(task | {"decision_ids": [], "depends_on": []})]
    if decisions := task.get("decisions"):
        lines += ["carries out:", *(f"- {render.line(each, 400)}" for each in decisions)]
    if left := task.get("taken_from"):
        lines.append(f"Taken over from {who(left['agent'])} ({left['ref']}, {left['stop_reason'] or left['status']}).")
        where = "in this worktree"
        if left["elsewhere"]:
            branch = f" on {one_line(left['branch'], 100)}" if left["branch"] else ""
            where = f"in another worktree, {one_line(left['worktree'], 200)}{branch}, so you may not have that work"
        if work := [*left["files_touched"][-12:], *left["commits"][-3:]]:
            lines.append(f"It worked {where}. Look before you redo it: {one_line(', '.join(work), 800)}")
    for done in task.get("done_elsewhere", ()):
        where = f"on {one_line(done['branch'], 100)}" if done["branch"] else f"in {one_line(done['worktree'], 200)}"
        lines.append(f"{done['ref']}, which this needs, was done {where}. Check that you have its code.")
    return "\n".join(lines)


@operation("nexus_claim_task", "write", toolset="spine", text=_claim_text)
def claim_task(
    ctx: Context, *, id: int | None = None, project: str | None = None, lease_minutes: float | None = None
) -> Result:
    """Take a task before you start, so no other agent does.

    Args:
        id: Default: the best ready task.
        lease_minutes: Default: 60, renewed while you work.
    """
    claim = lease(ctx, lease_minutes)
    task = _best_ready(ctx, project) if id is None else as_seen(ctx, ctx.records.get(TASK, id))
    # Every script and terminal acts as the person, so the person's own claim has to keep them out too.
    # The same goes for a hub's clients that name no session.
    if task["claimed"] and (":" not in ctx.actor or task["claimed_by"] != ctx.records.actor):
        raise taken(task)
    if task["status"] == "done":
        raise Conflict(f"{task['ref']} is done.", "Set its status to backlog to reopen it.")
    if task["blocked_by"]:
        waits = refs("task", task["blocked_by"])
        raise Conflict(f"{task['ref']} waits for {waits}.", "Finish that first, or change its depends_on.")
    taken_from = _left_by(ctx, task)
    task = ctx.records.update(task, status="in_progress", started_at=task["started_at"] or ctx.records.now(), **claim)
    ctx.records.event.announce("Claimed", task)
    decisions = ctx.records.load(DECISION, task["decision_ids"][:10])
    facts = {"decisions": decisions, "taken_from": taken_from, "done_elsewhere": _done_elsewhere(ctx, task)}
    return task | {"notes": notes.on_task(ctx, task)} | facts


def _done_elsewhere(ctx: Context, task: Record) -> list[Record]:
    """The prerequisites that an agent finished in another worktree. Done does not mean merged."""
    found = []
    for id in task["depends_on"][:10]:
        finishing = "d.ref = :ref AND json_extract(d.after, '$.status') = 'done'"
        for edit in events.edits(ctx.db, finishing, {"ref": f"task:{id}"}, limit=1):
            session = sessions.of_agent(ctx, edit["actor"])
            if session and session["worktree"] != ctx.place.worktree and session["branch"] != ctx.place.branch:
                found.append({"ref": edit["ref"], "worktree": session["worktree"], "branch": session["branch"]})
    return found


def _left_by(ctx: Context, task: Record) -> Record | None:
    """The session that left the task half done, and where its work is."""
    session = sessions.of_agent(ctx, task["claimed_by"]) if task["claimed_by"] != ctx.records.actor else None
    if not session:
        return None
    session = sessions.as_seen(ctx, session)
    facts = ("ref", "agent", "status", "stop_reason", "worktree", "branch", "files_touched", "commits")
    return {name: session[name] for name in facts} | {"elsewhere": session["worktree"] != ctx.place.worktree}


def _best_ready(ctx: Context, project: str | None) -> Record:
    """Work that someone left half done comes before new work of the same priority."""
    where, params = projects.scope(ctx, project)
    for task in ctx.records.select(TASK, f"{where} AND {_HELD}", params, order=BEST_FIRST, limit=_HOLDERS_CHECKED):
        if not as_seen(ctx, task)["claimed"]:
            lapse(ctx, task["claimed_by"])
    found = [ctx.records.first(TASK, f"{where} AND {ready}", params, order=BEST_FIRST) for ready in (LAPSED, WAITING)]
    if best := max(filter(None, found), key=lambda task: task["priority"], default=None):
        return best
    raise NotFound("No task is ready to claim.", "List the tasks to see what is claimed or waiting, or create one.")


@operation("nexus_release_task", "write", toolset="spine")
def release_task(ctx: Context, *, id: int, note: str = "") -> Result:
    """Give up your claim on a task and put it back in the backlog. The user can release anyone's claim.

    Args:
        note: Where you got to, for whoever takes it next.
    """
    task = as_seen(ctx, ctx.records.get(TASK, id))
    if not task["claimed_by"]:
        raise Conflict(f"{task['ref']} is not claimed.", "Update its status instead.")
    if task["claimed"] and not ctx.is_human and task["claimed_by"] != ctx.records.actor:
        raise Conflict(
            f"{task['ref']} is claimed by {who(task['claimed_by'])}.", "Only they or the user can release it."
        )
    if note.strip():
        notes.attach(ctx, task, note)
    task = ctx.records.update(task, status="backlog", **RELEASED)
    ctx.records.event.announce("Released", task)
    return task
