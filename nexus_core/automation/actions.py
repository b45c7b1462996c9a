"""The things that a job, a workflow's step or a schedule can do: call an operation, or run a command."""

from typing import Any

from nexus_core.automation.engine import jobs, orders, routines
from nexus_core.automation.engine.views import Job
from nexus_core.errors import Forbidden, TimedOut
from nexus_core.runtime import catalog, toolsets
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.text import ends, one_line
from nexus_core.workspace import commands

KEPT = 500_000
"""Bytes of each of a command's streams that its result keeps."""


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

    value, text, _ = dispatch.answer(ctx.derive(timeout=timeout) if timeout else ctx, name, arguments)
    return _judged(name, {"value": value, "text": text})


@routines.job("command")
def run_command(
    ctx: Context,
    *,
    command: str,
    args: list[str] | None = None,
    shell: bool = False,
    cwd: str = "",
    stdin: str = "",
    timeout: float | None = None,
) -> Result:
    # The right to run it came with bg_start, so the workspace toolset is not asked for as well.
    done = commands.spawn.function(
        ctx, command=command, args=args, shell=shell, cwd=cwd, stdin=stdin, timeout=timeout or commands.LONGEST
    )
    value = done | {stream: ends(done[stream], KEPT) for stream in ("stdout", "stderr")}
    return _judged("The command", {"value": value, "text": value["stdout"].rstrip("\r\n")})


def _judged(what: str, result: Result) -> Result:
    """A program's exit code is only a fact to cmd_execute's caller. Here it decides whether later steps run."""
    if result["value"].get("timed_out"):
        failed = routines.Failed(f"{what} ran out of time, and was ended.", "Raise its timeout.", result)
        failed.code = TimedOut.code
        raise failed
    if code := result["value"].get("exit_code"):
        last = one_line(str(result["value"].get("stderr", "")).strip().rpartition("\n")[2])
        raise routines.Failed(f"{what} ended with exit code {code}{f' ({last})' if last else ''}.", "", result)
    return result
