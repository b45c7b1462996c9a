"""A run as the engine carries it out. Each step may be repeated after a crash, so none does anything twice."""

from datetime import datetime
from typing import TYPE_CHECKING

from nexus_core.adapters.clients import launch
from nexus_core.automation.engine import routines
from nexus_core.automation.engine.site import Site
from nexus_core.automation.runs import attempt as stints
from nexus_core.automation.runs import choice, exchange, ledger, performers, prompt, ranking, worktrees
from nexus_core.automation.runs.worktrees import Git
from nexus_core.errors import NexusError
from nexus_core.insight import overlap_scan
from nexus_core.knowledge import memories
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.store.kinds.runs import ACTIVE, ATTEMPT, RUN
from nexus_core.text import count, one_line

if TYPE_CHECKING:
    from nexus_core.automation.engine.flow import Flow

STINTS = 700
"""Enough to try a client every 15 minutes for a week."""
_LOOK_AGAIN = 600
_OF_A_STINT = ("error", "limited", "check_passed", "check_exit_code", "check_output", "host", "refused")


@routines.flow("run")
def run_flow(flow: "Flow", *, run_id: int) -> Result:
    started = [
        flow.start(f"attempt-{id}", attempt_flow, {"attempt_id": id}, title=f"attempt:{id}")
        for id in flow.step(_begin, run_id=run_id)
    ]
    for id in started:
        flow.wait(id)
    return flow.step(judge, run_id=run_id)


@routines.flow("attempt-stints")
def attempt_flow(flow: "Flow", *, attempt_id: int) -> Result:
    """One agent after another in the same worktree, until one is not stopped by a usage limit."""
    stint = 0
    try:
        while stint < STINTS:
            job = f"{flow.id}.{stint}"
            plan = flow.step(_prepare, attempt_id=attempt_id, job=job)
            if "seconds" in plan:
                flow.sleep(plan["seconds"])
                continue
            title = f"{plan['order']['run']} #{plan['order']['number']}"
            flow.start(str(stint), stints.work, {"order": plan["order"]}, title=title, where=plan["where"])
            ended = flow.wait(job)
            if not flow.step(_record, attempt_id=attempt_id, job=job, ended=ended, shared=plan["where"] == "any"):
                return {}
            stint += 1
        problem = "no client came back from its limit"
    except NexusError as error:
        problem = str(error).strip()
    flow.step(_give_up, attempt_id=attempt_id, problem=problem)
    return {}


def _update(ctx: Context, attempt_id: int, work: Record | None = None, **fields: object) -> None:
    with ctx.db.transaction():
        attempt = ctx.records.get(ATTEMPT, attempt_id)
        if attempt["status"] in ledger.UNFINISHED:
            ctx.records.update(attempt, work=attempt["work"] | (work or {}), **fields)


def _begin(ctx: Context, *, run_id: int) -> list[int]:
    with ctx.records.change("nexus_run_task", undoable=False) as event:
        run = ctx.records.get(RUN, run_id)
        if run["status"] == "queued":
            event.describe(f"{run['ref']} is running", ctx.records.update(run, status="running"))
        return [each["id"] for each in ledger.attempts(ctx, run) if each["status"] in ledger.UNFINISHED]


def _prepare(ctx: Context, *, attempt_id: int, job: str) -> Result:
    """The order for the next stint, or the `seconds` to wait for a client."""
    attempt = ctx.records.get(ATTEMPT, attempt_id)
    run = ctx.records.get(RUN, attempt["run_id"])
    terms, work, branch = run["terms"], attempt["work"], attempt["branch"]
    if attempt["status"] not in ledger.UNFINISHED:
        raise NexusError("The attempt has ended.", "")
    spent = choice.spent(ctx, run=run["id"], board=run["board"])
    if reached := choice.exhausted(terms, spent):
        raise NexusError(reached, "")
    agent, back_at = choice.choose(ctx, terms, attempt["number"])
    if back_at:
        _update(ctx, attempt_id, status="waiting", agent=agent, resumes_at=back_at)
        return {"seconds": min(_LOOK_AGAIN, max(0.1, (datetime.fromisoformat(back_at) - ctx.clock()).total_seconds()))}
    git = Git(ctx, ctx.place.worktree)
    start, update = git.commit_of(f"refs/heads/{branch}") or attempt["head"], work.get("update", "")
    # An agent of the pool lives in this home's store, and a worktree here may hold files that git does not.
    can_travel = agent in (*launch.CLIENTS, performers.COMMAND) and not (terms["local"] or attempt["worktree"])
    if travels := can_travel and exchange.has_other_machines(ctx):
        for commit in filter(None, (start, update)):
            exchange.send(git, branch, commit)
    order = {name: terms[name] for name in ("command", "check", "minutes", "path")} | {
        "run": run["ref"],
        "attempt": attempt_id,
        "number": attempt["number"],
        "stint": job,
        "site": Site(ctx).id,
        "agent": agent,
        "branch": branch,
        "base": update or attempt["base"],
        "start": start,
        "update": update,
        "prompt": prompt.compose(ctx, run, attempt),
        "tag": prompt.tag(run),
        "message": one_line(run["title"], 200),
        "cost_left": terms["max_cost"] and terms["max_cost"] - spent["charged_usd"],
    }
    _update(ctx, attempt_id, status="running" if travels else "queued", agent=agent, job=job, resumes_at=None)
    return {"order": order, "where": "any" if travels else "here"}


def _record(ctx: Context, *, attempt_id: int, job: str, ended: Record, shared: bool) -> bool:
    """Take in what a stint returned. True if a limit stopped it, so that another has to follow."""
    attempt, result = ctx.records.get(ATTEMPT, attempt_id), dict(ended["result"] or {})
    if shared:
        _bring_home(ctx, attempt, result.get("head", ""))
    if ended["status"] != "done":
        error = ended["error"] or {"message": "Its job was cancelled.", "next_step": ""}
        raise NexusError(error["message"], error["next_step"])
    with ctx.records.change("nexus_run_task", undoable=False) as event:
        attempt = ctx.records.get(ATTEMPT, attempt_id)
        run, earlier = ctx.records.get(RUN, attempt["run_id"]), attempt["work"].get("stints", [])
        if any(stint["job"] == job for stint in earlier):
            return result["limited"]
        for text in result.pop("findings", ()):
            memories.remember(ctx, {"id": run["project_id"]}, content=text, tags=[prompt.tag(run)])
        stint = {name: result.pop(name) for name in ("tokens", "cost_usd", "seconds")}
        stint |= {"job": job, "agent": attempt["agent"], "limited": result["limited"]}
        if result["limited"]:
            choice.ran_dry(ctx, attempt["agent"], result["resets_at"])
            status, news = "queued", f"{attempt['agent']} hit a usage limit"
        else:
            unchecked = "failed" if result["error"] else "unchecked"
            status = news = {True: "passed", False: "failed", None: unchecked}[result.get("check_passed")]
        head, base = result.pop("head"), attempt["work"].get("update") or attempt["base"]
        work = dict.fromkeys(_OF_A_STINT) | result | {"stints": [*earlier, stint], "update": ""}
        _update(ctx, attempt_id, work, status=status, head=head, base=base)
        event.describe(f"{run['ref']} #{attempt['number']}: {news}", run)
        event.keep_if_empty = True
    return result["limited"]


def _bring_home(ctx: Context, attempt: Record, head: str) -> None:
    git, branch = Git(ctx, ctx.place.worktree), attempt["branch"]
    if head:
        exchange.receive(git, branch, head)
        before = git.commit_of(f"refs/heads/{branch}")
        if before != head:
            if before and not git.contains(head, before):
                raise NexusError(f"{branch} was changed here meanwhile.", f"The attempt's work is commit {head}.")
            git("branch", "--force", branch, head)
    exchange.withdraw(git, branch)


def _give_up(ctx: Context, *, attempt_id: int, problem: str) -> None:
    work = dict.fromkeys(_OF_A_STINT) | {"error": one_line(problem, 600)}
    _update(ctx, attempt_id, work, status="failed", resumes_at=None)


def judge(ctx: Context, *, run_id: int) -> Result:
    run = ctx.records.get(RUN, run_id)
    attempts, git = ledger.attempts(ctx, run), worktrees.Git(ctx, ctx.place.worktree)
    rivals = list(filter(ranking.is_candidate, attempts))
    patches = {each["number"]: git.patch(each["base"], each["head"]) if len(rivals) > 1 else "" for each in rivals}
    ranked = ranking.rank(attempts, patches)
    # The reviewer has chosen the attempt that they sent back.
    ranked.sort(key=lambda pair: not (pair[0]["work"].get("chosen") and ranking.is_candidate(pair[0])))
    if rivals:
        overlap_scan.refresh(ctx, ctx.place, now=True)
    with ctx.records.change("nexus_run_task", undoable=False):
        if (run := ctx.records.get(RUN, run_id))["status"] in ACTIVE:
            for place, (attempt, reasons) in enumerate(ranked, start=1):
                chosen = ["was chosen by the reviewer"] if attempt["work"].get("chosen") and len(ranked) > 1 else []
                ctx.records.update(attempt, work=attempt["work"] | {"rank": place, "reasons": reasons + chosen})
            best, reasons = ranked[0]
            if rivals:
                verdict = f"ready for review on {best['branch']}, which {'; '.join(reasons)}"
                run = ledger.close(ctx, run, "review", verdict, best["branch"])
            else:
                verdict = f"no winner among {count(len(ranked), 'attempt')}: #{best['number']} {'; '.join(reasons)}"
                run = ledger.close(ctx, run, "failed", verdict)
    return {"run": run["ref"], "status": run["status"], "text": f"{run['ref']}: {run['verdict']}"}
