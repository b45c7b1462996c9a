"""The one policy for every caller: which files, commands and variables a tool may reach."""

import os
import re
import shlex
import shutil
from pathlib import Path
from typing import Any

from nexus_core.adapters import paths
from nexus_core.errors import Forbidden, Invalid
from nexus_core.runtime.context import Context
from nexus_core.store.fields import shown

_SAFE_VARIABLES = """PATH HOME USER LOGNAME SHELL LANG LC_ALL LC_CTYPE TERM TZ TMPDIR TEMP TMP CI VIRTUAL_ENV
    USERPROFILE USERNAME APPDATA LOCALAPPDATA SYSTEMROOT COMSPEC PATHEXT"""


def workspace(ctx: Context) -> Path:
    """The folder that relative paths start from."""
    return Path(paths.canonical(os.environ.get("WORKSPACE_DIR") or ctx.place.worktree))


def roots(ctx: Context) -> list[Path]:
    return [workspace(ctx), *(Path(paths.canonical(each)) for each in listed(ctx, "allowed_dirs"))]


def path(ctx: Context, text: str, *, write: bool = False) -> Path:
    """Where a caller's path leads once links are resolved, if the policy allows it."""
    found = Path(paths.canonical(text, str(workspace(ctx))))
    if not _allows(ctx, "allow_outside_workspace") and not any(found.is_relative_to(root) for root in roots(ctx)):
        raise Forbidden(f"{shown(text)} is outside the workspace.", "The user can add its folder to allowed_dirs.")
    home = Path(paths.canonical(ctx.home))
    if write and (found.is_relative_to(home) or home.is_relative_to(found)):
        raise Forbidden(f"{shown(text)} holds Nexus's own data and settings.", "Only the user changes those.")
    return found


def command(ctx: Context, text: str, *, shell: bool = False) -> list[str]:
    """A caller's command line as a program and its arguments."""
    if shell:
        if not _allows(ctx, "allow_shell"):
            raise Forbidden("Shell mode is off.", "Run one program at a time, or have the user set allow_shell.")
        return [shutil.which("sh") or "/bin/sh", "-c", text]
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise Invalid(f"command cannot be read: {error}.", "Close its quotes.") from None
    if not words:
        raise Invalid("command is empty.", "Name a program and its arguments.")
    return words


def environment(ctx: Context) -> dict[str, str]:
    """The variables that a caller may read, and that its programs inherit."""
    names = {*_SAFE_VARIABLES.split(), *listed(ctx, "allowed_env")}
    return {name: value for name, value in os.environ.items() if name in names}


def listed(ctx: Context, setting: str) -> list[str]:
    """An allow-list setting, less whatever the caller's ceiling lacks."""
    items = [item.strip() for word in ctx.settings.words(setting) for item in re.split(";", word) if item.strip()]
    return [item for item in items if ctx.ceiling is None or item in ctx.ceiling.get(setting, ())]


def _allows(ctx: Context, setting: str) -> bool:
    return ctx.settings.flag(setting, False) and (ctx.ceiling is None or bool(ctx.ceiling.get(setting)))


def rights(ctx: Context) -> dict[str, Any]:
    """What this caller may do, as JSON, to travel with work that runs later or elsewhere."""
    return {
        "actor": ctx.actor,
        "toolsets": None if ctx.toolsets is None else sorted(ctx.toolsets),
        "tools": None if ctx.tools is None else sorted(ctx.tools),
        "readonly": ctx.readonly,
        **{name: _allows(ctx, name) for name in ("allow_shell", "allow_outside_workspace")},
        **{name: listed(ctx, name) for name in ("allowed_dirs", "allowed_env", "allowed_mcp_commands")},
    }


def resume(granted: dict[str, Any], *, cwd: str) -> Context:
    """A caller with those `rights`, or fewer where this process's settings allow less."""
    toolsets, tools = (None if granted[name] is None else frozenset(granted[name]) for name in ("toolsets", "tools"))
    return Context(
        actor=granted["actor"], cwd=cwd, toolsets=toolsets, tools=tools, readonly=granted["readonly"], ceiling=granted
    )
