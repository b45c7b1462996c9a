"""The things that a job, a workflow's step or a schedule can do: call an operation, or run a command."""

from typing import Any

from nexus_core.adapters import programs
from nexus_core.automation.engine import jobs, orders, routines
from nexus_core.automation.engine.views import Job
from nexus_core.errors import Forbidden, TimedOut
from nexus_core.runtime import catalog, policy, progress, toolsets
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result

DAY = 86_400
KEPT = 100_000
"""Characters of each of a command's streams that its result keeps."""


def require(ctx: Context, name: str) -> None:
    """Refuse now what the worker would refuse later: an operation that this caller may not run."""
    found = catalog.entry(name)
    toolsets.require(ctx.toolsets, name, found["toolset"], found["effects"])
    if ctx.tools is not None and name not in ctx.tools:
        raise Forbidden(f"{name} is not among the tools that this caller was granted.", "Only the user can grant it.")


def start_operation(
    ctx: Context, name: str, arguments: dict[str, Any], *, title: str = "", where: orders.Where = "here"
) -> Job:
    """Queue any operation with the caller's rights. The job's result is `{"value": its result, "text": ...}`."""
    require(ctx, name)
    return jobs.start(ctx, call_operation, {"name": name, "arguments": arguments}, title=title or name, where=where)


@routines.job("operation")
def call_operation(ctx: Context, *, name: str, arguments: dict[str, Any], timeout: float | None = None) -> Result:
    from nexus_core.runtime import dispatch

    value = dispatch.call(ctx.derive(timeout=timeout) if timeout else ctx, name, arguments)
    text = catalog.load(name).text(value)
    result = {"value": value, "text": text}
    if value.get("exit_code"):
        raise routines.Failed(f"{name} ended with exit code {value['exit_code']}.", "See its output.", result)
    return result


@routines.job("command")
def run_command(
    ctx: Context, *, command: str, shell: bool = False, cwd: str = "", stdin: str = "", timeout: float | None = None
) -> Result:
    outcome = programs.run(
        policy.command(ctx, command, shell=shell),
        timeout=timeout or float("inf"),
        cwd=str(policy.path(ctx, cwd) if cwd else folder(ctx)),
        env=policy.environment(ctx),
        stdin=stdin,
        check=ctx.check,
        on_output=progress.emit,
        limit=KEPT,
    )
    if outcome.exit_code is None:
        raise TimedOut(f"The command was ended after {timeout:g} s.", "Raise its timeout.")
    value = {"exit_code": outcome.exit_code, "stdout": outcome.stdout, "stderr": outcome.stderr}
    result = {"value": value, "text": outcome.stdout.rstrip("\r\n")}
    if outcome.exit_code:
        raise routines.Failed(f"The command ended with exit code {outcome.exit_code}.", "See its output.", result)
    return result


def folder(ctx: Context) -> str:
    """Where a command starts: the caller's own folder, if that is in the workspace."""
    try:
        return str(policy.path(ctx, ctx.cwd))
    except Forbidden:
        return str(policy.workspace(ctx))
