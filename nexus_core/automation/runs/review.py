"""Deciding about a run: merge it, send it back, discard it, or cancel it."""

from contextlib import suppress

from nexus_core.adapters.repository import GitFailed
from nexus_core.automation.engine import jobs
from nexus_core.automation.engine.site import Site
from nexus_core.automation.engine.views import ENDED
from nexus_core.automation.runs import board as boards
from nexus_core.automation.runs import cleanup, exchange, ledger, performers, start, terms, views, worktrees
from nexus_core.automation.runs.worktrees import Git
from nexus_core.errors import Busy, Conflict, Forbidden, Invalid, NotFound
from nexus_core.insight import overlap_scan
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Text
from nexus_core.store.kinds import TASK, Record
from nexus_core.store.kinds.runs import ACTIVE, ATTEMPT, RUN
from nexus_core.text import count, one_line
from nexus_core.work import notes, tasks


def _ended(ctx: Context, id: int, *, also: tuple[str, ...] = ()) -> Record:
    terms.refuse_attempts(ctx)
    views.settle(ctx)
    run = ctx.records.get(RUN, id)
    if run["status"] in ACTIVE:
        raise Conflict(f"{run['ref']} is still at work.", "Wait for it, or cancel it.")
    if run["status"] not in ("review", "failed", "cancelled", *also):
        raise Conflict(f"{run['ref']} has been {run['status']}.", "Run its task again for more work.")
    return run


def _require_owner(ctx: Context, author: str, what: str) -> None:
    if not ctx.is_person and author != ctx.actor:
        raise Forbidden(f"{what} was started by someone else.", "Only they or the user can do this.")


def _text(result: Result) -> str:
    return "\n".join([result["receipt"], *cleanup.lines(result["cleaned"])])


@operation("nexus_merge_run", "write", "files", "exec", toolset="automation", text=_text, atomic=False, long=True)
def merge_run(ctx: Context, *, id: int, attempt: int | None = None, with_prerequisites: bool = False) -> Result:
    """Merge a run's winner into the branch that is checked out, and complete its task. Only the user can.

    Args:
        attempt: Another attempt's number.
        with_prerequisites: Also take the code of earlier runs that it builds on, though they are not merged.
    """
    if not ctx.is_person:
        raise Forbidden("Only the user can merge a run.", f"Ask them to run `nexus runs merge {id}`.")
    start.require_here(ctx, run := _ended(ctx, id, also=("discarded",)))
    if attempt is None and not run["winner"]:
        raise Conflict(f"{run['ref']} has no winner.", "Name one with --attempt to merge it all the same.")
    chosen, git = views.pick(ctx, run, attempt), Git(ctx, ctx.place.worktree)
    tip = git.commit_of(f"refs/heads/{chosen['branch']}") or git.commit_of(chosen["head"])
    head, target = worktrees.require_git(git), ctx.place.branch
    if not target:
        raise Conflict("No branch is checked out.", "Switch to the one to merge into.")
    if not tip or tip == chosen["base"]:
        raise Conflict(f"{chosen['branch']} has no commits to merge.", "Send it back, or discard it.")
    missing = {ref: commit for ref, commit in run["builds_on"].items() if not git.contains(head, commit)}
    if missing and not with_prerequisites:
        advice = "Merge that first, or take its code too with --with-prerequisites."
        raise Conflict(f"{run['ref']} builds on {', '.join(missing)}, which {target} does not have.", advice)
    try:
        merged = git.merged(head, tip, f"Merge {chosen['branch']}: {one_line(run['title'])}", sign=True)
    except Conflict as error:
        advice = f"Nothing was changed. `nexus runs send-back {id} --update` has the agent resolve it."
        raise Conflict(f"Merging {chosen['branch']} into {target} would {error.message}.", advice) from None
    try:
        # Not to be cancelled half way through the user's files.
        with Context(cwd=ctx.cwd, home=ctx.home) as steady:
            options = ("--ff-only", "--quiet", "--no-autostash", "--no-overwrite-ignore")
            Git(steady, git.folder)("merge", *options, merged, hooks=True)
    except GitFailed as error:
        raise Conflict(error.message, "Nothing was changed. Commit or move those files, then merge again.") from None
    if tip != chosen["head"]:
        ctx.warnings.append(f"{chosen['branch']} has commits that were made after its check.")
    taken = []
    with ctx.records.change("nexus_merge_run", undoable=False) as event:
        for ref, commit in missing.items():
            earlier = ctx.records.find(ref)
            if earlier and earlier["status"] == "review" and (best := views.pick(ctx, earlier, None))["head"] == commit:
                taken.append(_record_merge(ctx, earlier, best, target, merged))
        run = _record_merge(ctx, ctx.records.get(RUN, id), chosen, target, merged)
        event.describe(receipt := f"Merged {run['ref']} into {target}, and completed task:{run['task_id']}", run)
    cleaned = [item for each in (*taken, run) for item in cleanup.tidy(ctx, each)]
    overlap_scan.refresh(ctx, ctx.place, now=True)
    return views.described(ctx, ctx.records.get(RUN, id)) | {"receipt": receipt, "commit": merged, "cleaned": cleaned}


def _record_merge(ctx: Context, run: Record, attempt: Record, target: str, commit: str) -> Record:
    verdict = f"merged {attempt['branch']} into {target} as {commit[:10]}"
    tasks.complete_task(ctx, id=run["task_id"], note=f"{run['ref']}: {verdict}")
    return ctx.records.update(run, status="merged", winner=attempt["branch"], verdict=verdict)


@operation("nexus_send_back_run", *start.EFFECTS, toolset="automation", text=views.text, atomic=False, long=True)
def send_back_run(
    ctx: Context, *, id: int, comment: str = "", attempt: int | None = None, update: bool = False, wait: float = 0
) -> Result:
    """Send an attempt back with a comment. An agent goes on in the same worktree, and the check runs again.

    Args:
        attempt: Its number, from 0. Default: the best.
        update: First merge in what is checked out now, and have the agent resolve any conflicts.
        wait: Seconds to wait for it to end.
    """
    views.check_wait(wait)
    comment = Text(20_000).clean("comment", comment).strip()
    start.require_here(ctx, run := _ended(ctx, id))
    _require_owner(ctx, run["author"], run["ref"])
    if not (comment or update or run["status"] != "review"):
        raise Invalid("comment is empty.", "Say what should change.")
    chosen, git = views.pick(ctx, run, attempt), Git(ctx, ctx.place.worktree)
    task = ctx.records.get(TASK, run["task_id"])
    base, builds_on = ledger.starting_point(ctx, git, task) if update else ("", {})
    with ctx.records.change("nexus_send_back_run", undoable=False) as event:
        ledger.require_free(ctx, ctx.records.get(TASK, task["id"]))
        for each in ledger.attempts(ctx, run):
            ctx.records.update(each, work=each["work"] | {"chosen": each["id"] == chosen["id"]})
        chosen = ctx.records.get(ATTEMPT, chosen["id"])
        work = chosen["work"] | {"comment": comment, "update": base, "rank": None, "reasons": []}
        ctx.records.update(chosen, status="queued", work=work)
        again = {"status": "queued", "winner": "", "verdict": "", "ended_at": None, "job": jobs.new_id(), "board": ""}
        run = ctx.records.update(ctx.records.get(RUN, id), builds_on=run["builds_on"] | builds_on, **again)
        ledger.claim(ctx, run)
        if comment:
            notes.attach(ctx, task, f"{run['ref']} was sent back: {comment}")
        event.describe(f"Sent back {run['ref']} #{chosen['number']} {one_line(comment, 120)}".strip(), run)
    _warn_of_dependants(ctx, run)
    return start.queue(ctx, run, wait)


def _warn_of_dependants(ctx: Context, run: Record) -> None:
    builds = "EXISTS (SELECT 1 FROM json_each(r.builds_on) WHERE key = :ref)"
    if later := ctx.records.select(
        RUN, f"({ledger.IS_ACTIVE} OR r.status = 'review') AND {builds}", {"ref": run["ref"]}
    ):
        ctx.warnings.append(f"Its present code is also in {', '.join(each['ref'] for each in later[:8])}.")


@operation("nexus_discard_run", "write", "files", toolset="automation", text=_text, atomic=False, long=True)
def discard_run(ctx: Context, *, id: int, reason: str = "") -> Result:
    """Reject a run: its task returns to the backlog, and its worktrees go. Its commits stay on their branches.

    Args:
        reason: Kept as a note on the task, which the next run's agents read.
    """
    run = _ended(ctx, id)
    _require_owner(ctx, run["author"], run["ref"])
    with ctx.records.change("nexus_discard_run", undoable=False):
        run = ledger.close(ctx, ctx.records.get(RUN, id), "discarded", f"discarded. {reason.strip()}".strip(". "))
    _warn_of_dependants(ctx, run)
    cleaned = cleanup.tidy(ctx, run, save=True)
    return views.described(ctx, ctx.records.get(RUN, id)) | {"receipt": f"Discarded {run['ref']}", "cleaned": cleaned}


@operation("nexus_cancel_run", "write", "exec", toolset="automation", atomic=False)
def cancel_run(ctx: Context, *, id: int | None = None, board: bool = False) -> Result:
    """Stop a run, or the board with all of its runs, and end their processes. The worktrees stay as they are.

    Args:
        board: Stop the board, in place of one run.
    """
    terms.refuse_attempts(ctx)
    if (id is None) != board:
        raise Invalid("Give either id or board.", "nexus_list_runs shows what is at work.")
    if id is not None:
        runs = [ctx.records.get(RUN, id)]
        _require_owner(ctx, runs[0]["author"], runs[0]["ref"])
        if runs[0]["status"] not in ACTIVE:
            raise Conflict(f"run:{id} has already ended.", "Discard it if it is not wanted.")
        with suppress(NotFound):
            jobs.cancel(ctx, runs[0]["job"])
    else:
        if not (job := boards.latest(ctx)) or job["status"] in ENDED:
            raise Conflict("The board is not being run.", "To stop one run, give its id.")
        _require_owner(ctx, job["author"], job["ref"])
        jobs.cancel(ctx, job["id"])
        runs = ctx.records.select(RUN, f"r.board = :board AND {ledger.IS_ACTIVE}", {"board": job["id"]})
    for run in runs:
        with ctx.records.change("nexus_cancel_run", undoable=False):
            if (run := ctx.records.get(RUN, run["id"]))["status"] in ACTIVE:
                ledger.close(ctx, run, "cancelled", "cancelled")
    for run in runs:
        _await_end(ctx, run)
    items = [views.described(ctx, ctx.records.get(RUN, run["id"])) for run in runs]
    receipt = f"Cancelled the board and {count(len(runs), 'run')}" if board else f"Cancelled run:{id}"
    return {"items": items, "total": len(items), "receipt": receipt}


def _await_end(ctx: Context, run: Record) -> None:
    """A job holds its worktree until its processes have gone. One whose worker has died may have left some."""
    for attempt in ledger.attempts(ctx, run):
        with suppress(Busy), worktrees.held(ctx, worktrees.folder_for(ctx, attempt["branch"]).name, 20):
            pass
        performers.end_strays(attempt["branch"])
        if attempt["job"] and not attempt["worktree"] and not run["terms"]["local"] and Site(ctx).shared:
            exchange.withdraw(Git(ctx, run["root"]), attempt["branch"])
