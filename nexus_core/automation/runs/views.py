"""Looking at runs. Lists and details come from the store alone, so they are cheap to ask for again and again."""

from datetime import timedelta
from typing import Literal

from nexus_core import clock
from nexus_core.adapters.repository import Repository
from nexus_core.automation.engine import crew, jobs
from nexus_core.automation.engine.site import Site
from nexus_core.automation.engine.views import ENDED
from nexus_core.automation.following import LONGEST_WAIT
from nexus_core.automation.runs import choice, ledger, terms
from nexus_core.automation.runs.worktrees import Git
from nexus_core.errors import Invalid, NotFound
from nexus_core.insight import overlaps
from nexus_core.runtime import policy, progress, render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Number
from nexus_core.store.kinds import Record
from nexus_core.store.kinds.runs import ACTIVE, RUN
from nexus_core.text import count, ends, one_line
from nexus_core.work import projects

Status = Literal["active", "queued", "running", "review", "failed", "cancelled", "merged", "discarded"]
_STINT = 1_000_000
"""An offset into an attempt's output is its stint times this, plus the place in that stint's job."""
_BLANK: Record = {
    **dict.fromkeys(("check_passed", "check_exit_code", "check_output", "exit_code", "rank", "host", "error")),
    **dict.fromkeys(("files_changed", "added", "removed"), 0),
    "files": [],
    "reasons": [],
    "stints": [],
    "refused": [],
    "answer": "",
    "comment": "",
}


def check_wait(seconds: float) -> None:
    Number(0, LONGEST_WAIT, whole=False).clean("wait", seconds)


def described(ctx: Context, run: Record) -> Record:
    """With its `attempts`, best first once they are ranked."""
    attempts = []
    for attempt in ledger.attempts(ctx, run):
        work = attempt.pop("work")
        facts = {name: blank if work.get(name) is None else work[name] for name, blank in _BLANK.items()}
        attempts.append(attempt | facts | choice.used([work]) | {"commit": attempt["head"]})
    attempts.sort(key=lambda attempt: attempt["rank"] or terms.MOST_WORKERS + 1)
    agreed = {name: value for name, value in run["terms"].items() if name != "path"}
    open_ones = [each for each in attempts if run["status"] in ACTIVE or each["branch"] == run["winner"]]
    clashes = [
        {name: overlap[name] for name in ("worktree", "label", "other", "other_label", "files")}
        for each in open_ones
        for overlap in overlaps.of_worktree(ctx, each["worktree"])
    ]
    facts = {"terms": agreed, "winner": run["winner"] or None, "attempts": attempts, "overlaps": clashes}
    return run | choice.used(attempts) | facts


def pick(ctx: Context, run: Record, number: int | None) -> Record:
    """The attempt with that number; by default the winner, else the best."""
    attempts = sorted(ledger.attempts(ctx, run), key=lambda each: each["work"].get("rank") or terms.MOST_WORKERS + 1)
    attempts.sort(key=lambda each: each["branch"] != run["winner"])
    if found := [each for each in attempts if number in (None, each["number"])]:
        return found[0]
    raise NotFound(f"attempt: {run['ref']} has no attempt {number}.", f"Use 0 to {len(attempts) - 1}.")


def settle(ctx: Context, *, thorough: bool = False) -> None:
    """Start a worker for runs that lost theirs, and close those whose job ended without a word, as by bg_stop."""
    if ctx.readonly or not (active := ctx.records.select(RUN, ledger.IS_ACTIVE)) or terms.is_attempt(ctx):
        return
    if not thorough and crew.living(Site(ctx)):
        return
    for run in active:
        try:
            job = jobs.get(ctx, run["job"])
        except NotFound:
            # It is recorded a moment before it is queued, and by a board some time before.
            job = {"status": "queued" if _is_new(ctx, run) else "failed", "error": {"message": "Its job is gone."}}
        if job["status"] in ENDED:
            with ctx.records.change("nexus_run_task", undoable=False):
                if (now := ctx.records.find(run["ref"])) and now["status"] in ACTIVE and now["job"] == run["job"]:
                    status = "cancelled" if job["status"] == "cancelled" else "failed"
                    ledger.close(ctx, now, status, (job["error"] or {}).get("message", status))
    jobs.revive(ctx)


def _is_new(ctx: Context, run: Record) -> bool:
    try:
        if run["board"] and run["job"].startswith(run["board"]):
            return jobs.get(ctx, run["board"])["status"] not in ENDED
    except NotFound:
        return False
    return run["updated_at"] > clock.stamp(ctx.clock() - timedelta(minutes=2))


def _state(attempt: Record) -> str:
    is_empty = attempt["status"] in ("passed", "unchecked") and not attempt["files_changed"]
    return "changed nothing" if is_empty else attempt["status"]


def line(run: Record) -> str:
    states = ", ".join(f"#{each['number']} {_state(each)}" for each in run["attempts"])
    clash = f"; {count(len(run['overlaps']), 'overlap')}" * bool(run["overlaps"])
    return f"{run['ref']} [{run['status']}] task:{run['task_id']} {one_line(run['title'], 100)} ({states}{clash})"


def use(figures: Record) -> str:
    cost = f", about ${figures['cost_usd']:,.2f}" if figures["cost_usd"] else ""
    return f"{count(figures['tokens'], 'token')}{cost}" if figures["tokens"] else ""


def text(run: Record) -> str:
    lines = [line(run)]
    for each in run["attempts"]:
        agents = " then ".join(dict.fromkeys([*(stint["agent"] for stint in each["stints"]), each["agent"]]))
        until = each["resumes_at"] and f"waits for its limit until {clock.local(each['resumes_at'])}"
        facts = ", ".join(filter(None, [agents, each["host"] and f"on {each['host']}", use(each), until]))
        mark = " WINNER" * (each["branch"] == run["winner"])
        lines.append(f"#{each['number']} [{_state(each)}]{mark} {each['branch']}" + f" ({facts})" * bool(facts))
        lines += [f"   {'; '.join(each['reasons'])}"] * bool(each["reasons"])
        lines += [f"   Said: {one_line(each['answer'], 300)}"] * bool(each["answer"])
        if each["check_passed"] is False and each["check_output"]:
            lines.append(f"   Check: {ends(one_line(each['check_output'], 4_000), 300)}")
    lines += [f"Builds on {', '.join(run['builds_on'])}."] * bool(run["builds_on"])
    lines += [f"Overlap: {overlaps.describe(overlap)}" for overlap in run["overlaps"][:8]]
    if run["status"] in ACTIVE:
        lines.append(f"It runs in the background: `nexus runs show {run['id']} --wait` or nexus_get_run follows it.")
    elif run["status"] == "review":
        lines.append(f"Nothing is merged. Next: `nexus runs diff {run['id']}`, then merge, send-back or discard.")
    elif run["status"] == "failed" and any(each["reasons"] for each in run["attempts"]):
        lines.append(f"No winner. Next: `nexus runs output {run['id']}`, then send-back or discard.")
    else:
        lines.append(one_line(run["verdict"], 600))
    return "\n".join(lines)


@operation("nexus_list_runs", "read", toolset="automation", text=lambda page: render.listing(page, line), atomic=False)
def list_runs(
    ctx: Context,
    *,
    project: str | None = None,
    status: Status | None = None,
    task_id: int | None = None,
    board: str | None = None,
    limit: int = 30,
    offset: int = 0,
) -> Result:
    """List the runs of tasks with their attempts: those at work, then those in review, then the newest.

    Args:
        board: Only the runs that this job of nexus_run_board started.
    """
    settle(ctx)
    where, params = projects.scope(ctx, project)
    filters = {"status": status != "active" and status, "task_id": task_id, "board": (board or "").removeprefix("job:")}
    where += "".join(f" AND r.{name} = :{name}" for name, value in filters.items() if value)
    where += f" AND {ledger.IS_ACTIVE}" * (status == "active")
    order = f"{ledger.IS_ACTIVE} DESC, r.status = 'review' DESC, r.id DESC"
    with ctx.db.transaction(write=False):
        page = ctx.records.page(RUN, where, params | filters, order=order, limit=limit, offset=offset)
        return page | {"items": [described(ctx, run) for run in page["items"]]}


@operation("nexus_get_run", "read", toolset="automation", text=text, atomic=False, long=True)
def get_run(ctx: Context, *, id: int, wait: float = 0) -> Result:
    """Show a run's attempts side by side: branch, check, size of the change, and the reasons for each one's rank.

    Args:
        wait: Seconds to wait for it to end.
    """
    check_wait(wait)
    settle(ctx)
    return follow(ctx, id, wait)


def follow(ctx: Context, id: int, seconds: float | None) -> Result:
    """Wait for a run, passing on its attempts' output. Giving up leaves it running."""
    run = ctx.records.get(RUN, id)
    if seconds != 0 and run["status"] in ACTIVE:
        offsets: dict[int, int] = {}

        def relay(_: object = None) -> bool:
            attempts = ledger.attempts(ctx, run)
            for each in attempts if ctx.is_person or run["author"] == ctx.actor else ():
                # What was said before the run was sent back is not said again.
                if not each["job"].startswith(run["job"]):
                    continue
                earlier = sum(not stint["job"].startswith(run["job"]) for stint in each["work"].get("stints", ()))
                said, offsets[each["id"]] = _read(ctx, each, offsets.get(each["id"], earlier * _STINT))
                label = f"#{each['number']} " * (len(attempts) > 1)
                progress.emit("".join(f"{label}{line}\n" for line in said.splitlines()))
            return ctx.records.get(RUN, id)["status"] not in ACTIVE

        try:
            jobs.wait(ctx, run["job"], seconds, until=relay)
        except NotFound:
            ctx.records.get(RUN, id)
        relay()
        settle(ctx, thorough=True)
    with ctx.db.transaction(write=False):
        return described(ctx, ctx.records.get(RUN, id))


def _read(ctx: Context, attempt: Record, offset: int) -> tuple[str, int]:
    ids = list(
        dict.fromkeys(filter(None, [*(each["job"] for each in attempt["work"].get("stints", ())), attempt["job"]]))
    )
    said, (stint, place) = "", divmod(offset, _STINT)
    while stint < len(ids) and len(said) < 15_000:
        piece, after = jobs.output(ctx, ids[stint], place, limit=15_000)
        said += piece
        if after == place and stint == len(ids) - 1:
            break
        stint, place = (stint, after) if after > place else (stint + 1, 0)
    return said, stint * _STINT + place


def _output_text(result: Result) -> str:
    return f"{result['output'] or '(no new output)'}\n[{result['status']}; next offset {result['offset']}]"


@operation("nexus_run_output", "read", "files", toolset="automation", text=_output_text, atomic=False)
def run_output(ctx: Context, *, id: int, attempt: int | None = None, offset: int = 0) -> Result:
    """Read an attempt's live output: what its agent says and does, then its check.

    Args:
        attempt: Its number, from 0. Default: the best.
        offset: The one that the last call returned.
    """
    Number().clean("offset", offset)
    found = pick(ctx, ctx.records.get(RUN, id), attempt)
    said, offset = _read(ctx, found, offset)
    return {"run": f"run:{id}", "attempt": found["number"], "status": found["status"], "output": said, "offset": offset}


def _diff_text(result: Result) -> str:
    return result["diff"] or f"{result['branch']} has no changes."


@operation("nexus_run_diff", "read", "files", toolset="automation", text=_diff_text, atomic=False)
def run_diff(
    ctx: Context, *, id: int, attempt: int | None = None, against: int | None = None, stat: bool = False
) -> Result:
    """Show what an attempt changed, without its prerequisites' changes. For one at work, its tracked files so far.

    Args:
        attempt: Its number, from 0. Default: the best.
        against: Another attempt's number, to compare the two.
        stat: Only the files and their counts.
    """
    run = ctx.records.get(RUN, id)
    found, root = pick(ctx, run, attempt), run["root"]
    if not ctx.is_person and ctx.place.root != root:
        policy.path(ctx, root)
    git = Git(ctx, root)

    def tip(each: Record) -> str:
        if commit := git.commit_of(f"refs/heads/{each['branch']}") or git.commit_of(each["head"]):
            return commit
        raise Invalid(f"The commits of {each['branch']} are not in {root}.", "They were deleted, or made elsewhere.")

    sides = [git.commit_of(found["base"]) if against is None else tip(pick(ctx, run, against)), tip(found)]
    if found["status"] in (*ledger.UNFINISHED, "cancelled") and found["worktree"] in git.checked_out():
        root, sides = found["worktree"], sides[:1]
    shown = Repository(root, ctx.check).diff(*["--stat"] * stat, *sides, "--")
    return {"run": run["ref"], "attempt": found["number"], "branch": found["branch"], **shown}
