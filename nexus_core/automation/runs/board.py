"""Working through the board: each ready task gets a run, and a task that reaches review frees those that need it."""

from typing import TYPE_CHECKING

from nexus_core.automation.engine import jobs, routines
from nexus_core.automation.engine.site import Site
from nexus_core.automation.engine.views import ENDED
from nexus_core.automation.runs import choice, flows, ledger, start, terms, views
from nexus_core.automation.runs.worktrees import Git
from nexus_core.errors import Conflict, NotFound
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Number
from nexus_core.store.kinds import TASK, Record
from nexus_core.store.kinds.runs import ACTIVE, RUN
from nexus_core.text import count, one_line
from nexus_core.work import claims, filters

if TYPE_CHECKING:
    from nexus_core.automation.engine.flow import Flow

_LOOK_AGAIN = 60
_FREE = "(r.status = 'backlog' OR (r.status = 'in_progress' AND r.lease_until <= :now))"


@routines.flow("board")
def board_flow(flow: "Flow", *, agreed: Record, limits: Record) -> Result:
    running: dict[str, int] = {}
    while True:
        plan = flow.step(_advance, board=flow.id, agreed=agreed, limits=limits, running=list(running.values()))
        for run in plan["start"]:
            running[flow.start(f"run-{run['id']}", flows.run_flow, {"run_id": run["id"]}, title=run["title"])] = run[
                "id"
            ]
        if not running:
            return {"left": plan["left"], "text": plan["text"]}
        if ended := flow.first(list(running), _LOOK_AGAIN):
            flow.step(_close, run_id=running.pop(ended["id"]), ended=ended)


def _candidates(ctx: Context, tag: str | None) -> list[Record]:
    where, params = filters.matching(ctx, TASK, None, tag=tag)
    return ctx.records.select(TASK, f"{where} AND {_FREE}", params, order=claims.BEST_FIRST)


def _advance(ctx: Context, *, board: str, agreed: Record, limits: Record, running: list[int]) -> Result:
    """Open runs while there is room. `left` says why each other task has not started."""
    runs = ctx.records.select(RUN, "r.board = :board", {"board": board}, order="r.id")
    tried, left = {run["task_id"] for run in runs}, []
    # A step that was interrupted may have opened some already.
    opened = [run for run in runs if run["status"] in ACTIVE and run["job"].startswith(board)]
    opened = [run for run in opened if run["id"] not in running]
    reached = choice.exhausted(agreed, choice.spent(ctx, board=board))
    for task in (task for task in _candidates(ctx, limits["tag"]) if task["id"] not in tried):
        if len(running) + len(opened) >= limits["concurrency"]:
            break
        why = reached or f"the limit of {count(limits['max_tasks'], 'task')} is reached" * (
            len(tried) >= limits["max_tasks"]
        )
        try:
            if not why:
                opened.append(ledger.open_run(ctx, Git(ctx, ctx.place.worktree), task, agreed, job=board, board=board))
                tried.add(task["id"])
                continue
        except Conflict as error:
            why = error.message.removeprefix(f"{task['ref']} ").rstrip(".")
        left.append({"task": task["ref"], "title": one_line(task["title"], 100), "why": why})
    reviewed = sum(run["status"] in ("review", "merged") for run in runs)
    return {
        "start": [{"id": run["id"], "title": f"{run['ref']} {run['title']}"} for run in opened],
        "left": left[:100],
        "text": f"{reviewed} of {count(len(runs), 'task')} reached review; {len(left)} did not start.",
    }


def _close(ctx: Context, *, run_id: int, ended: Record) -> None:
    """A run's job that failed or was stopped has not closed its run."""
    with ctx.records.change("nexus_run_board", undoable=False):
        run = ctx.records.find(f"run:{run_id}")
        if run and run["status"] in ACTIVE and run["job"] == ended["id"]:
            status = "cancelled" if ended["status"] == "cancelled" else "failed"
            ledger.close(ctx, run, status, (ended["error"] or {}).get("message", status))


def text(board: Result) -> str:
    limits, agreed = board["limits"], board["terms"]
    bounds = [f"{limits['concurrency']} at a time", f"at most {count(limits['max_tasks'], 'task')}"]
    bounds += [f"{agreed['max_tokens']:,} tokens"] * bool(agreed["max_tokens"])
    bounds += [f"${agreed['max_cost']:,.2f}"] * bool(agreed["max_cost"])
    spent = f"; used {views.use(board)}" * bool(board["tokens"])
    lines = [f"The board [{board['status']}] ({board['ref']}; {', '.join(bounds)}{spent})"]
    lines += map(views.line, board["runs"])
    lines += [f"Not started: {each['task']} {each['title']} ({each['why']})" for each in board["left"]]
    following = "It runs in the background: `nexus runs board --wait` or nexus_board_status follows it."
    return "\n".join([*lines, board["summary"] if board["status"] in ENDED else following]).rstrip()


def latest(ctx: Context) -> Record | None:
    """Other homes on the same engine have boards of their own."""
    boards = jobs.page(ctx, routines=["board"], limit=200)["items"]
    return next((board for board in boards if board["site"] == Site(ctx).id), None)


def follow(ctx: Context, id: str, seconds: float | None) -> Result:
    told: dict[int, str] = {}

    def runs() -> list[Record]:
        found = ctx.records.select(RUN, "r.board = :board", {"board": id}, order="r.id")
        return [views.described(ctx, run) for run in found]

    def report(_: Record) -> bool:
        for run in runs():
            if told.get(run["id"]) != (now := views.line(run)):
                told[run["id"]] = now
                progress.emit(f"{now}\n")
        return False

    job = jobs.wait(ctx, id, seconds, until=report)
    views.settle(ctx, thorough=True)
    result, agreed = job["result"] or {}, job["arguments"]["agreed"]
    return choice.spent(ctx, board=id) | {
        **{name: job[name] for name in ("id", "ref", "status", "created_at", "ended_at")},
        "limits": job["arguments"]["limits"],
        "terms": {name: value for name, value in agreed.items() if name != "path"},
        "runs": runs(),
        "left": result.get("left", []),
        "summary": result.get("text") or (job["error"] or {}).get("message", ""),
    }


@operation("nexus_run_board", *start.EFFECTS, toolset="automation", text=text, atomic=False, long=True)
def run_board(
    ctx: Context,
    *,
    agents: list[str] | None = None,
    command: str | None = None,
    check: str | None = None,
    workers: int = 1,
    concurrency: int = 2,
    max_tasks: int = 20,
    tag: str | None = None,
    minutes: float | None = None,
    max_tokens: int | None = None,
    max_cost: float | None = None,
    local: bool = False,
    wait: float = 0,
) -> Result:
    """Work through the board's ready tasks unattended, in dependency order, each as nexus_run_task would.

    Args:
        workers: Attempts for each task.
        concurrency: Tasks at a time.
        tag: Only tasks with this tag.
        max_cost: US dollars for the whole board. Once this or max_tokens is reached, no further agent starts.
        wait: Seconds to wait for it to end.
    """
    views.check_wait(wait)
    limits = {
        "concurrency": Number(1, 64).clean("concurrency", concurrency),
        "max_tasks": Number(1, 1_000).clean("max_tasks", max_tasks),
        "tag": tag,
    }
    start.repository(ctx)
    agreed = terms.agree(
        ctx,
        agents=agents,
        command=command,
        check=check,
        workers=workers,
        minutes=minutes,
        max_tokens=max_tokens,
        max_cost=max_cost,
        local=local,
    )
    if (other := latest(ctx)) and other["status"] not in ENDED:
        jobs.revive(ctx)
        raise Conflict(f"The board is being run as {other['ref']}.", "`nexus runs cancel --board` stops that.")
    if all(ledger.waits_for(ctx, task) for task in _candidates(ctx, tag)):
        raise NotFound("No task is ready to run.", "`nexus tasks` shows what is claimed or waiting.")
    start.renew_idle_worker(ctx)
    job = jobs.start(ctx, board_flow, {"agreed": agreed, "limits": limits}, title="Run the board")
    return follow(ctx, job["id"], wait)


@operation("nexus_board_status", "read", toolset="automation", text=text, atomic=False, long=True)
def board_status(ctx: Context, *, wait: float = 0) -> Result:
    """Show the latest unattended run of the board: its runs, what it has used, and why tasks did not start.

    Args:
        wait: Seconds to wait for it to end.
    """
    views.check_wait(wait)
    if not (found := latest(ctx)):
        raise NotFound("This project's board has not been run.", "Start it with `nexus run --board`.")
    return follow(ctx, found["id"], wait)
