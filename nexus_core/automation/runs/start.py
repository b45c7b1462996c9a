"""Starting a run of one task."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from nexus_core.automation.engine import crew, jobs
from nexus_core.automation.engine.site import Site
from nexus_core.automation.runs import flows, ledger, terms, views, worktrees
from nexus_core.automation.runs.worktrees import Git
from nexus_core.errors import Invalid
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Effect, Result, operation
from nexus_core.store.fields import LINE_LIMIT, Text, Texts
from nexus_core.store.kinds import TASK, Record
from nexus_core.store.kinds.runs import RUN
from nexus_core.text import one_line
from nexus_core.work import projects, tasks

EFFECTS: tuple[Effect, ...] = ("write", "files", "exec", "network")
_OF_THE_SHELL = ("_", "PWD", "OLDPWD", "SHLVL", "WORKSPACE_DIR", "NEXUS_HOME")


def repository(ctx: Context) -> Git:
    """The caller's, once it is clear that a run may start from it."""
    terms.refuse_attempts(ctx)
    git = Git(ctx, ctx.place.worktree)
    worktrees.require_git(git)
    views.settle(ctx, thorough=True)
    if git("status", "--porcelain", "--untracked-files=no"):
        ctx.warnings.append("Attempts start from the last commit, without your uncommitted changes.")
    return git


def require_here(ctx: Context, record: Record) -> None:
    if (projects.find(ctx) or {}).get("id") != record["project_id"]:
        raise Invalid(f"{record['ref']} is in project {record['project']}.", "Do this in that project's folder.")


def renew_idle_worker(ctx: Context) -> None:
    """The person expects their commands to see their shell's variables, and those are never stored."""
    if ctx.is_person and ctx.ceiling is None and crew.living(site := Site(ctx)):
        with jobs.opened(ctx) as db:
            worker, missing, is_busy = crew.lacking(db, site, os.environ.keys() - _OF_THE_SHELL)
        if missing and not is_busy:
            crew.stop(site, worker)


@contextmanager
def _closing_on_failure(ctx: Context, run: Record) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # In a context of its own, as the caller's may be the one that was cancelled.
        with Context(actor=ctx.actor, cwd=ctx.cwd, home=ctx.home) as own, own.records.change("run", undoable=False):
            ledger.close(own, own.records.get(RUN, run["id"]), "failed", f"it could not be queued. {error}")
        raise


def queue(ctx: Context, run: Record, wait: float) -> Result:
    with _closing_on_failure(ctx, run):
        renew_idle_worker(ctx)
        title = f"{run['ref']} task:{run['task_id']} {run['title']}"
        jobs.start(ctx, flows.run_flow, {"run_id": run["id"]}, title=title, id=run["job"])
    return views.follow(ctx, run["id"], wait)


@operation("nexus_run_task", *EFFECTS, toolset="automation", text=views.text, atomic=False, long=True)
def run_task(
    ctx: Context,
    *,
    task_id: int,
    agents: list[str] | None = None,
    command: str | None = None,
    check: str | None = None,
    workers: int = 1,
    minutes: float | None = None,
    max_tokens: int | None = None,
    max_cost: float | None = None,
    local: bool = False,
    wait: float = 0,
) -> Result:
    """Have agents attempt a task unattended, each in its own git worktree; check and rank the branches for review.

    Args:
        agents: claude, codex, gemini or agents of the pool, which take turns. Default: the installed clients.
        command: A program to run in place of an agent, with the prompt on standard input.
        check: Decides which attempts pass. Default: the project's own. Empty for none.
        workers: Attempts, up to 16.
        minutes: For each agent, and for each check. Default: 60.
        max_cost: US dollars. Once this or max_tokens is reached, no further agent starts.
        local: Use no other machine.
        wait: Seconds to wait for it to end.
    """
    views.check_wait(wait)
    terms.refuse_attempts(ctx)
    require_here(ctx, task := ctx.records.get(TASK, task_id, "task_id"))
    git = repository(ctx)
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
    return queue(ctx, ledger.open_run(ctx, git, ctx.records.get(TASK, task["id"]), agreed, job=jobs.new_id()), wait)


@operation("nexus_spawn_workers", *EFFECTS, toolset="automation", text=views.text, atomic=False, long=True)
def spawn_workers(
    ctx: Context, *, goal: str, files: list[str], workers: int = 3, agents: list[str] | None = None, wait: float = 0
) -> Result:
    """Have several agents try a goal in parallel git worktrees. It adds a task and runs it, as nexus_run_task does.

    Args:
        files: Where the work is expected to be.
        wait: Seconds to wait for the ranked result.
    """
    views.check_wait(wait)
    goal, files = Text(required=True).clean("goal", goal).strip(), Texts().clean("files", files)
    git, agreed = repository(ctx), terms.agree(ctx, agents=agents, workers=workers)
    title = one_line(goal, min(LINE_LIMIT, 200))
    about = [goal * (title != goal), f"Start with these files: {', '.join(files)}" * bool(files)]
    task = tasks.create_task(ctx, title=title, description="\n\n".join(filter(None, about)))
    return queue(ctx, ledger.open_run(ctx, git, task, agreed, job=jobs.new_id()), wait)
