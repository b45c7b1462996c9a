"""Running a caller's command under the policy."""

import os
import shlex
import shutil
import subprocess

from nexus_core.adapters import programs
from nexus_core.errors import Forbidden, NotFound
from nexus_core.masking import mask
from nexus_core.runtime import policy, progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Number, shown
from nexus_core.text import ends, size
from nexus_core.workspace.guardrails import own_tools

LONGEST = 86_400
_SHOWN = 30_000
"""Bytes of output in the text form."""


def joined(words: list[str]) -> str:
    """A command line that this system splits into these words again."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def outcome_text(result: Result) -> str:
    state = "Stopped at its time limit" if result["timed_out"] else f"Exit {result['exit_code']}"
    output, errors = result["stdout"].rstrip(), result["stderr"].rstrip()
    shown_errors = ends(errors, max(_SHOWN // 3, _SHOWN - size(output)))
    shown_output = ends(output, _SHOWN - size(shown_errors))
    cut = "; the middle of its output is left out" if (shown_output, shown_errors) != (output, errors) else ""
    parts = [f"{state} after {result['seconds']} s{cut}", shown_output, shown_errors and f"stderr:\n{shown_errors}"]
    return "\n".join(filter(None, parts))


@operation("cmd_execute", "exec", toolset="workspace", text=outcome_text, atomic=False)
def execute(
    ctx: Context, *, command: str, cwd: str | None = None, timeout: float = 100, stdin: str = "", shell: bool = False
) -> Result:
    """Run one program in the workspace, and return its exit code and output. Whatever it starts ends with it.

    Args:
        command: A program and its arguments. Pipes, redirection and && need the user's allow_shell.
        timeout: Seconds.
        shell: Have a shell read the command, for variables and wildcards too.
    """
    return _run(ctx, command, cwd, timeout, stdin, shell)


@operation("cmd_spawn", "exec", toolset="workspace", text=outcome_text, atomic=False, long=True)
def spawn(
    ctx: Context,
    *,
    command: str,
    args: list[str] | None = None,
    cwd: str | None = None,
    timeout: float = 1_140,
    stdin: str = "",
    shell: bool = False,
) -> Result:
    """Run a long command, such as a build, streaming its output as progress until it ends. bg_start does not wait.

    Args:
        args: More arguments, passed exactly as given.
        timeout: Seconds.
    """
    return _run(ctx, command, cwd, timeout, stdin, shell, args or [])


def _run(
    ctx: Context, command: str, cwd: str | None, timeout: float, stdin: str, shell: bool, more: list[str] | None = None
) -> Result:
    if ctx.readonly:
        raise Forbidden("Nexus was opened read-only.", "Open it without --readonly to run commands.")
    Number(0.01, LONGEST, whole=False).clean("timeout", timeout)
    if more:
        command += " " + joined(more)
    words, folder, env = policy.command(ctx, command, shell=shell), policy.folder(ctx, cwd), policy.environment(ctx)
    own_tools.command(ctx, command, folder=folder, stdin=stdin)
    # A misspelt program is the caller's mistake, and must not count against the tool.
    program = os.path.join(folder, words[0]) if os.path.dirname(words[0]) else words[0]
    if not shutil.which(program, path=env.get("PATH")):
        raise NotFound(
            f"{shown(words[0])} is not a program that can be run.",
            "Check its name and PATH. For cd, pass cwd; a script needs its interpreter or execute permission.",
        )
    done = programs.run(
        words,
        timeout=timeout,
        cwd=str(folder),
        env=env,
        stdin=stdin,
        check=ctx.check,
        on_output=progress.emit,
        limit=policy.output_limit(ctx),
    )
    return {
        "command": mask(command),
        "cwd": str(folder),
        "exit_code": done.exit_code,
        "timed_out": done.exit_code is None,
        "stdout": done.stdout,
        "stderr": done.stderr,
        "truncated": done.truncated,
        "seconds": round(done.seconds, 2),
    }
