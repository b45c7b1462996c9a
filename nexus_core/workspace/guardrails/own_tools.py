"""The guardrails, applied to what Nexus's own tools run and write, once the user has turned them on."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from nexus_core.adapters.clients.intentions import Intention
from nexus_core.errors import Forbidden, NexusError
from nexus_core.runtime import policy
from nexus_core.runtime.context import Context

_STDIN_READ = 100_000
_COMMANDS, _STATEMENTS = ("command", "cmd", "commandline"), ("sql", "query", "statement", "statements")
_PATHS = ("path", "paths", "file", "files", "filepath", "filename", "source", "destination")
_CHANGES = r"(?i)write|edit|create|append|patch|replace|update|save|move|rename|delete|remove"


def command(ctx: Context, text: str, *, folder: Path | None = None, stdin: str = "") -> None:
    """Its input counts too, since a database client or an interpreter takes its orders from there."""
    if stdin:
        text = f"echo {shlex.quote(stdin[:_STDIN_READ])} | {text.lstrip()}"
    _require(ctx, Intention(text, [], os.name == "nt"), folder)


def change(ctx: Context, *files: Path) -> None:
    _require(ctx, Intention("", [file.as_posix() for file in files]), None)


def git(ctx: Context, folder: Path, *arguments: str) -> None:
    """A git tool, as the command that a person would type for it, which is what their rules name."""
    _require(ctx, Intention(shlex.join(["git", *arguments]), []), folder)


def proxied(ctx: Context, tool: Mapping[str, Any], arguments: Mapping[str, Any]) -> None:
    """Another server's tool. Its name counts as a program's, and what its arguments mean is judged by their names."""

    def texts(*names: str) -> list[str]:
        values = (value for name, value in arguments.items() if re.sub("[-_]", "", name.lower()) in names)
        items = (item for value in values for item in (value if isinstance(value, list) else [value]))
        return [item for item in items if isinstance(item, str)]

    words = shlex.join(texts("args", "arguments"))
    # A command may be a line, or a list of words.
    line = " ".join(texts(*_COMMANDS)) if len(texts(*_COMMANDS)) < 2 else shlex.join(texts(*_COMMANDS))
    lines = [shlex.quote(tool["name"]), *[f"{line} {words}"] * bool(line)]
    files = texts(*_PATHS) if re.search(_CHANGES, tool["tool"]) else []
    statements = [] if "search" in tool["tool"].lower() else texts(*_STATEMENTS)
    _require(ctx, Intention("\n".join(lines), files), None, statements)


def _require(ctx: Context, intention: Intention, folder: Path | None, statements: Sequence[str] = ()) -> None:
    if not policy.is_guarded(ctx):
        return
    from nexus_core.workspace.guardrails import gate

    root = policy.workspace(ctx)
    passed, text = gate.judge(ctx.derive(cwd=root.as_posix()), intention, (folder or root).as_posix(), statements)
    if passed:
        ctx.warnings += [" ".join(text.splitlines())] * bool(text)
        return
    with suppress(NexusError):
        gate.log_refusal(ctx, text)
    raise Forbidden(" ".join(text.splitlines()), "Only the user can allow it, in guardrails.toml in the Nexus home.")
