"""Runs as the store knows them: opening one, closing one, and what that does to its card."""

import secrets
from datetime import timedelta

from nexus_core import clock
from nexus_core.automation.runs.worktrees import Git
from nexus_core.errors import Conflict
from nexus_core.runtime.context import PERSON, Context
from nexus_core.store.kinds import TASK, Record
from nexus_core.store.kinds.runs import ACTIVE, ATTEMPT, RUN
from nexus_core.text import count, one_line
from nexus_core.work import claims, notes

IS_ACTIVE = f"r.status IN {ACTIVE}"
UNFINISHED = (*ACTIVE, "waiting", "checking")
"""An attempt's statuses before it has an outcome."""


def attempts(ctx: Context, run: Record) -> list[Record]:
    return ctx.records.select(ATTEMPT, "r.run_id = :id", {"id": run["id"]}, order="r.number")


def result_of(ctx: Context, task_id: int) -> tuple[Record, Record] | None:
    """The run and attempt that hold a task's code."""
    run = ctx.records.first(RUN, "r.task_id = :id AND r.status IN ('review', 'merged')", {"id": task_id})
    winner = run and next((each for each in attempts(ctx, run) if each["branch"] == run["winner"]), None)
    return (run, winner) if run and winner else None


def waits_for(ctx: Context, task: Record) -> list[Record]:
    """Its prerequisites whose code is not to be had yet. One in review counts if a run made it."""
    earlier = ctx.records.load(TASK, task["blocked_by"])
    return [each for each in earlier if not (each["status"] == "review" and result_of(ctx, each["id"]))]


def starting_point(ctx: Context, git: Git, task: Record) -> tuple[str, dict[str, str]]:
    """What is checked out, with the code of the task's prerequisites; and the commit taken from each of their runs."""
    base, builds_on = git.commit_of("HEAD"), dict[str, str]()
    for earlier in ctx.records.load(TASK, task["depends_on"]):
        if not (found := result_of(ctx, earlier["id"])):
            continue
        run, winner = found
        commit = git.commit_of(f"refs/heads/{winner['branch']}") or git.commit_of(winner["head"])
        try:
            if not commit:
                raise Conflict("its commit is gone", "")
            before, base = base, git.merged(base, commit, f"Start from {earlier['ref']}")
        except Conflict as error:
            # A finished task's code may have come in another way, such as a squash, and moved on since.
            if earlier["status"] == "done":
                continue
            raise Conflict(
                f"{task['ref']} cannot start from the code of {earlier['ref']}: {error.message}.",
                f"Merge its other prerequisites, then `nexus runs send-back {run['id']} --update`.",
            ) from None
        if base != before:
            builds_on |= run["builds_on"] | {run["ref"]: commit}
    return base, builds_on


def require_free(ctx: Context, task: Record) -> None:
    if active := ctx.records.first(RUN, f"r.task_id = :id AND {IS_ACTIVE}", {"id": task["id"]}):
        raise Conflict(f"{task['ref']} is being run as {active['ref']}.", "Wait for that, or cancel it.")
    if task["status"] == "done":
        raise Conflict(f"{task['ref']} is done.", "Set its status to backlog to reopen it.")
    if claims.as_seen(ctx, task)["claimed"] and task["claimed_by"] != ctx.records.actor:
        raise Conflict(claims.taken(task).message, "Release it first.")
    if waiting := waits_for(ctx, task):
        names = ", ".join(each["ref"] for each in waiting[:8])
        raise Conflict(f"{task['ref']} waits for {names}.", "Run that first, or use `nexus run --board`.")


def open_run(ctx: Context, git: Git, task: Record, terms: Record, *, job: str, board: str = "") -> Record:
    """Claim the task, and record a queued run. A board's job is the start of each of its runs' jobs."""
    require_free(ctx, task)
    base, builds_on = starting_point(ctx, git, task)
    taken = git("for-each-ref", "--format=%(refname:strip=2)", "refs/heads/nexus", "refs/heads/nexus-*").split("\n")
    # Git cannot have a branch and a folder of branches by one name.
    prefix, name = "nexus-" if "nexus" in taken else "nexus/", ""
    while not name or any(name in branch for branch in taken):
        name = f"task-{task['id']}-{secrets.token_hex(3)}"
    with ctx.records.change("nexus_run_task", undoable=False) as event:
        require_free(ctx, task := ctx.records.get(TASK, task["id"]))
        project = {"id": task["project_id"]}
        fields = {"title": task["title"], "name": name, "root": ctx.place.root, "builds_on": builds_on, "board": board}
        run = ctx.records.insert(RUN, project, task_id=task["id"], terms=terms, **fields)
        run = ctx.records.update(run, job=f"{job}.run-{run['id']}" if board else job)
        for number in range(terms["workers"]):
            branch = f"{prefix}{name}-{number}"
            ctx.records.insert(ATTEMPT, project, run_id=run["id"], number=number, branch=branch, base=base, head=base)
        claim(ctx, run)
        what = f"{count(terms['workers'], 'attempt')} at {task['ref']} {one_line(task['title'], 100)}"
        event.describe(f"Started {run['ref']}: {what}", run)
    return run


def claim(ctx: Context, run: Record) -> None:
    """A run may wait days for a limit to reset, and gives its claim back itself."""
    task = ctx.records.get(TASK, run["task_id"])
    until = clock.stamp(ctx.clock() + timedelta(minutes=claims.LONGEST_LEASE))
    started = task["started_at"] or ctx.records.now()
    ctx.records.update(task, status="in_progress", started_at=started, claimed_by=run["ref"], lease_until=until)


def close(ctx: Context, run: Record, status: str, verdict: str, winner: str = "") -> Record:
    """End a run, inside a change. Its card goes to review if it has a winner, else back to the backlog."""
    for attempt in attempts(ctx, run):
        if attempt["status"] in UNFINISHED:
            ctx.records.update(attempt, status="cancelled" if status == "cancelled" else "failed", resumes_at=None)
    task, was_active = ctx.records.get(TASK, run["task_id"]), run["status"] in ACTIVE
    run = ctx.records.update(run, status=status, verdict=verdict, winner=winner, ended_at=ctx.records.now())
    if _is_ours(ctx, task, run) if was_active else task["status"] == "review":
        column = "review" if result_of(ctx, task["id"]) else "backlog"
        ctx.records.update(task, status=column, completed_at=None, **claims.RELEASED)
    notes.attach(ctx, task, f"{run['ref']}: {verdict}")
    ctx.records.event.describe(f"{run['ref']} of {task['ref']}: {one_line(verdict)}", run)
    return run


def _is_ours(ctx: Context, task: Record, run: Record) -> bool:
    """A card that the person has moved stays where it is. An attempt that completed it has not had the last word."""
    mover = ctx.db.value(
        "SELECT e.actor FROM edits d JOIN events e ON e.id = d.event_id"
        " WHERE d.ref = :ref AND json_extract(d.after, '$.status') IS NOT NULL ORDER BY e.id DESC LIMIT 1",
        {"ref": task["ref"]},
    )
    return task["claimed_by"] == run["ref"] or (not task["claimed"] and mover != PERSON)
