"""Background jobs, and the workers that run them."""

from collections.abc import Sequence
from typing import Any, Literal

from nexus_core import clock
from nexus_core.automation import actions, assistant, following
from nexus_core.automation.engine import crew, jobs, orders
from nexus_core.automation.engine.orders import Where
from nexus_core.automation.engine.routines import Routine
from nexus_core.automation.engine.site import Site
from nexus_core.automation.engine.views import ENDED
from nexus_core.errors import Forbidden, Invalid
from nexus_core.runtime import catalog, policy, render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import BODY_LIMIT, Number, Text
from nexus_core.store.records import check_window
from nexus_core.text import count, one_line
from nexus_core.workspace.commands import LONGEST
from nexus_core.workspace.guardrails import own_tools

Status = Literal["active", "queued", "scheduled", "running", "done", "failed", "cancelled"]
Work = tuple[Routine, dict[str, Any], str]
"""A routine, its arguments and a title."""
TIMEOUT = Number(0.01, LONGEST, default=None, whole=False)


def command_work(ctx: Context, command: str, cwd: str = "", shell: bool = False) -> Work:
    actions.require(ctx, "bg_start")
    policy.command(ctx, command, shell=shell)
    orders.refuse_secrets("command", command)
    # Relative, the folder means the same in another machine's clone.
    folder, workspace = policy.folder(ctx, cwd), policy.workspace(ctx)
    own_tools.command(ctx, command, folder=folder)
    where = folder.relative_to(workspace) if folder.is_relative_to(workspace) else folder
    return actions.run_command, {"command": command, "cwd": where.as_posix(), "shell": shell}, command


def tool_work(ctx: Context, tool: str, arguments: dict[str, Any] | None) -> Work:
    from nexus_core.runtime.arguments import validate

    actions.require(ctx, tool)
    validate(catalog.load(tool), arguments or {})
    orders.refuse_secrets("arguments", arguments)
    return actions.call_operation, {"name": tool, "arguments": arguments or {}}, tool


def agent_work(ctx: Context, prompt: str, instructions: str = "", model: str = "", allow: Sequence[str] = ()) -> Work:
    prompt = Text(BODY_LIMIT, required=True).clean("prompt", prompt)
    assistant.check(ctx, model, allow)
    return (
        assistant.work,
        {"prompt": prompt, "instructions": Text().clean("instructions", instructions), "model": model, "allow": allow},
        prompt,
    )


def _start(ctx: Context, work: Work, name: str, timeout: float | None, wait: float, where: Where = "here") -> Result:
    routine, arguments, title = work
    Number(0, following.LONGEST_WAIT, whole=False).clean("wait", wait)
    arguments["timeout"] = timeout if timeout is None else TIMEOUT.clean("timeout", timeout)
    return following.status(ctx, jobs.start(ctx, routine, arguments, title=name or title, where=where), wait)


@operation("bg_start", "exec", toolset="automation", text=following.text, atomic=False, long=True)
def start(
    ctx: Context,
    *,
    command: str = "",
    cwd: str = "",
    shell: bool = False,
    tool: str = "",
    arguments: dict[str, Any] | None = None,
    name: str = "",
    timeout: float | None = None,
    where: Where | None = None,
    wait: float = 0,
) -> Result:
    """Run a command or a tool as a background job, which outlives this session and restarts after a crash.

    Args:
        command: A program and its arguments. Pipes, redirection and && need the user's allow_shell.
        tool: In place of a command, any operation that you may call, with its arguments.
        timeout: Seconds after which it is ended.
        where: With workers on other machines: here, any of those, or auto (any if one is up). Default: here.
        wait: Seconds to wait for it to end.
    """
    if bool(command.strip()) == bool(tool):
        raise Invalid("bg_start needs either command or tool.", "Pass one of them.")
    if (cwd or shell) if tool else arguments:
        raise Invalid("cwd and shell go with command, and arguments with tool.", "Leave out the others.")
    work = tool_work(ctx, tool, arguments) if tool else command_work(ctx, command, cwd, shell)
    return _start(ctx, work, name, timeout, wait, where or "here")


@operation("bg_agent", "network", "exec", toolset="automation", text=following.text, atomic=False, long=True)
def agent(
    ctx: Context,
    *,
    prompt: str,
    persona: str = "",
    instructions: str = "",
    model: str = "",
    allow: list[assistant.Allowance] | None = None,
    name: str = "",
    timeout: float | None = None,
    wait: float = 0,
) -> Result:
    """Give a model agent a task to do in the background. It has no more rights than you, and keeps to the budgets.

    Args:
        persona: A role from agent_catalog.
        instructions: Its role, or more for the persona.
        allow: What it may do besides reading.
        timeout: Seconds after which it is ended.
        wait: Seconds to wait for its answer.
    """
    role = assistant.role(ctx, persona, instructions, model)
    return _start(ctx, agent_work(ctx, prompt, allow=allow or (), **role), name, timeout, wait)


@operation("bg_status", "read", toolset="automation", text=following.text, atomic=False, long=True)
def status(ctx: Context, *, id: str, wait: float = 0) -> Result:
    """Show a background job's state, and its result or error once it has ended.

    Args:
        wait: Seconds to wait for it to end.
    """
    return following.status(ctx, following.visible(ctx, id), wait)


def _output_text(result: Result) -> str:
    more = "" if result["complete"] else f" For what follows, pass offset {result['next_offset']}."
    return f"{result['output'].rstrip() or '(no output)'}\n{result['ref']} is {result['status']}.{more}"


@operation("bg_output", "read", toolset="automation", text=_output_text, atomic=False)
def output(ctx: Context, *, id: str, offset: int | None = None, limit: int = 12_000) -> Result:
    """Read what a background job or a workflow's step has printed so far.

    Args:
        id: A job, or RUN.STEP.
        offset: 0 for the beginning, or the last call's next_offset. Default: the end of the output.
        limit: About how many characters.
    """
    job = following.visible(ctx, id)
    Number(1, 5_000_000).clean("limit", limit)
    Number(0, 2**31 - 1).clean("offset", offset or 0)
    text, next_offset = jobs.output(ctx, job["id"], offset, limit=limit)
    if not next_offset:
        text = (job["result"] or {}).get("text", "")
    if job["status"] not in ENDED:
        jobs.revive(ctx)
    complete = job["status"] in ENDED and not jobs.output(ctx, job["id"], next_offset, limit=1)[0]
    shown = {name: job[name] for name in ("id", "ref", "status")}
    return shown | {"output": text, "next_offset": next_offset, "complete": complete}


@operation("bg_list", "read", toolset="automation", text=following.listing, atomic=False)
def list_jobs(
    ctx: Context, *, status: Status | None = None, project: str | None = None, limit: int = 30, offset: int = 0
) -> Result:
    """List background jobs and runs of workflows, newest first.

    Args:
        project: Default: the current one. "*" means all.
    """
    jobs.revive(ctx)
    return jobs.page(ctx, status=status or "", project=project, limit=limit, offset=offset)


@operation("bg_stop", "exec", toolset="automation", atomic=False)
def stop(ctx: Context, *, id: str) -> Result:
    """Cancel a background job or a workflow's run, and end every process that it started."""
    before = following.visible(ctx, id)
    if before["status"] in ENDED:
        return before | {"receipt": f"{before['ref']} had already ended: it is {before['status']}"}
    job = jobs.cancel(ctx, before["id"])
    return job | {"receipt": f"{job['ref']} is {job['status']}: {job['title']}"}


@operation("nexus_clear_jobs", "destructive", toolset="admin", atomic=False)
def clear(ctx: Context, *, days: float = 0) -> Result:
    """Delete finished background jobs, with their results and output. This cannot be undone.

    Args:
        days: Keep those that ended more recently.
    """
    deleted = jobs.forget(ctx, Number(0, 36_500, whole=False).clean("days", days) or 0)
    return {"deleted": deleted, "receipt": f"Deleted {count(deleted, 'finished job')}"}


def _worker_line(worker: Result) -> str:
    how = "on demand" if worker["on_demand"] else one_line(", ".join(worker["repositories"]) or "its own home's jobs")
    where = f"{one_line(worker['host'], 60)}, pid {worker['pid']}, since {clock.local(worker['started_at'])}"
    return f"{worker['ref']} running {count(len(worker['jobs']), 'job')} ({where}; {how})"


def _workers_text(page: Result) -> str:
    return render.listing(page, _worker_line) if page["total"] else "No worker is up. One starts when a job is queued."


@operation("nexus_list_workers", "read", toolset="automation", text=_workers_text, atomic=False)
def list_workers(ctx: Context, *, limit: int = 50, offset: int = 0) -> Result:
    """List the workers that are up, each with the jobs that it is running."""
    check_window(limit, offset)
    if not (site := Site(ctx)).is_used:
        return {"items": [], "total": 0}
    with jobs.opened(ctx) as db:
        workers = sorted(crew.alive(db, site), key=lambda worker: worker["started_at"], reverse=True)
        running = db.workflows("status = 'PENDING' AND name = 'job'")
    items = [
        worker
        | {"kind": "worker", "ref": f"worker:{worker['id']}", "project": None, "local": worker["site"] == site.id}
        | {"jobs": [job.workflow_id for job in running if job.executor_id == worker["id"]]}
        for worker in workers[offset : offset + limit]
    ]
    return {"items": items, "total": len(workers)}


@operation("nexus_stop_workers", "exec", toolset="admin", atomic=False)
def stop_workers(ctx: Context) -> Result:
    """Stop this machine's workers. The jobs that they were running start again on the next worker."""
    if not ctx.is_person or ctx.readonly:
        raise Forbidden("Only the user stops workers.", "Run `nexus workers stop`.")
    stopped = crew.stop(Site(ctx))
    return {"stopped": stopped, "receipt": f"Stopped {count(stopped, 'worker')}"}
