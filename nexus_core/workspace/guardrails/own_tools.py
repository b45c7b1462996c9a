"""The guardrails, applied to what Nexus's own tools run and write, once the user has turned them on."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

from nexus_core.adapters.clients.intentions import Intention
from nexus_core.errors import Forbidden, NexusError
from nexus_core.runtime import policy
from nexus_core.runtime.context import Context

_STDIN_READ = 100_000


def command(ctx: Context, text: str, *, folder: Path | None = None, stdin: str = "") -> None:
    """Its input counts too, since a database client or an interpreter takes its orders from there."""
    if stdin:
        text = f"echo {shlex.quote(stdin[:_STDIN_READ])} | {text.lstrip()}"
    _require(ctx, Intention(text, [], os.name == "nt"), folder)


def change(ctx: Context, file: Path) -> None:
    _require(ctx, Intention("", [file.as_posix()]), None)


def _require(ctx: Context, intention: Intention, folder: Path | None) -> None:
    if not policy.is_guarded(ctx):
        return
    from nexus_core.workspace.guardrails import gate

    root = policy.workspace(ctx)
    passed, text = gate.judge(ctx.derive(cwd=root.as_posix()), intention, (folder or root).as_posix())
    if passed:
        ctx.warnings += [" ".join(text.splitlines())] * bool(text)
        return
    with suppress(NexusError):
        gate.log_refusal(ctx, text)
    raise Forbidden(" ".join(text.splitlines()), "Only the user can allow it, in guardrails.toml in the Nexus home.")
