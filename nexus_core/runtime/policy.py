"""The one policy for every caller: which files, commands, variables and addresses a tool may reach."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nexus_core.adapters import paths, programs
from nexus_core.errors import Forbidden, Invalid
from nexus_core.runtime import command_lines, inherited
from nexus_core.runtime.bounds import Bounds, is_run_worktree
from nexus_core.runtime.context import Context
from nexus_core.store.fields import shown

PATH_LIMIT = 4_096
COMMAND_LIMIT = 100_000

_SAFE_VARIABLES = """PATH HOME USER LOGNAME SHELL LANG LC_ALL LC_CTYPE TERM TZ TMPDIR TEMP TMP CI VIRTUAL_ENV
    CONDA_PREFIX JAVA_HOME GOPATH GOROOT CARGO_HOME RUSTUP_HOME SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS
    USERPROFILE USERNAME APPDATA LOCALAPPDATA PROGRAMFILES SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT
    DEFAULT_LLM_PROVIDER DEFAULT_LLM_MODEL"""
_MCP_COMMANDS = ("npx", "node", "bun", "bunx", "deno", "python", "python3", "uv", "uvx")
_SWITCHES = {
    "allow_shell": False,
    "allow_outside_workspace": False,
    "allow_private_addresses": False,
    "allow_public_addresses": True,
}
_NO_SHELL = "Run one program at a time, quote what is meant as text, or have the user set allow_shell."


def workspace(ctx: Context) -> Path:
    """The folder that relative paths start from."""
    return _workspace(ctx)[0]


def _workspace(ctx: Context) -> tuple[Path, bool]:
    """The workspace, and whether the user named it."""
    worktree = Path(ctx.place.worktree)
    if is_run_worktree(worktree, ctx.home):
        return worktree, False
    if ctx.ceiling is None:
        if named := os.environ.get("WORKSPACE_DIR", "").strip():
            return Path(paths.canonical(named)), True
    elif ctx.ceiling.get("worktree") == ctx.place.worktree or ctx.ceiling.get("workspace") == ctx.cwd:
        return Path(ctx.ceiling["workspace"]), ctx.ceiling["workspace_chosen"]
    # A home folder kept in git does not make every folder below it one workspace.
    return Path(ctx.cwd) if worktree == Path(paths.canonical("~")) else worktree, False


def roots(ctx: Context) -> list[Path]:
    return [workspace(ctx), *_allowed_folders(ctx)]


def _allowed_folders(ctx: Context) -> list[Path]:
    return [Path(paths.canonical(each, str(workspace(ctx)))) for each in listed(ctx, "allowed_dirs")]


def bounds(ctx: Context) -> Bounds:
    """For walking many files: `bounds(ctx).allows(resolved)` is the check of `path` without its cost."""
    folder, chosen = _workspace(ctx)
    anywhere = allows(ctx, "allow_outside_workspace")
    return Bounds(folder, _allowed_folders(ctx), ctx.home, chosen=chosen, anywhere=anywhere)


def path(ctx: Context, text: str, *, write: bool = False, follow: bool = True, within: Bounds | None = None) -> Path:
    """Where a caller's path leads once links are resolved, if the policy allows it.

    Args:
        follow: False means a link itself, where the path ends in one.
        within: `bounds(ctx)`, from a caller that asks about several paths.
    """
    if "\0" in text or len(text) > PATH_LIMIT:
        raise Invalid(f"{shown(text)} cannot be a path.", f"Use at most {PATH_LIMIT:,} characters, and no NUL.")
    allowed = within or bounds(ctx)
    base = str(allowed.workspace)
    found = Path(paths.canonical(text, base))
    # At a loop of links, resolving stops and leaves the rest of the path as it was written.
    looped = found != Path(paths.canonical(str(found)))
    folder, name = os.path.split(text.rstrip("/") or text)
    if not follow and os.path.islink(link := Path(paths.canonical(folder, base), name)):
        found, looped = link, Path(paths.canonical(str(link.parent))) != link.parent
    if looped:
        raise Invalid(f"{shown(text)} leads through a loop of links.", "Name the file itself.")
    refusal = allowed.refusal(found, write=write)
    if write and not refusal:
        refusal = allowed.protected(Path(os.path.normpath(os.path.join(base, text))))
    if refusal:
        raise Forbidden(f"{shown(text)} {refusal[0]}.", refusal[1])
    return found


def folder(ctx: Context, text: str | None = None) -> Path:
    """An existing folder to work in: by default the workspace."""
    found = path(ctx, text or ".")
    if not os.path.isdir(found):
        raise Invalid(f"{shown(text or str(found))} is not a folder.", "Name one that exists.")
    return found


def command(ctx: Context, text: str, *, shell: bool = False) -> list[str]:
    """A caller's command line as a program and its arguments. Where a shell is allowed, operators bring one in."""
    if "\0" in text or len(text) > COMMAND_LIMIT:
        raise Invalid("command cannot be run.", f"Use at most {COMMAND_LIMIT:,} characters, and no NUL.")
    allowed = allows(ctx, "allow_shell")
    if shell and not allowed:
        raise Forbidden("Shell mode is off.", _NO_SHELL)
    if shell and text.strip():
        return command_lines.through_shell(text)
    words, operator = command_lines.read(text)
    if operator and allowed:
        return command_lines.through_shell(text)
    if operator:
        raise Forbidden(f"command has {shown(operator)}, which needs a shell, and shell mode is off.", _NO_SHELL)
    return _without_shell(ctx, words)


def proxied(ctx: Context, program: str, arguments: Sequence[str] = ()) -> list[str]:
    """The command of an MCP server, if its program is on the allow-list. With no arguments it may be a whole line."""
    words = [program, *arguments]
    if not arguments and not shutil.which(program.replace("\0", "")):
        words, operator = command_lines.read(program[:COMMAND_LIMIT])
        if operator:
            raise Forbidden(f"command has {shown(operator)}, which needs a shell.", "Name one program.")
    names = [*_MCP_COMMANDS, *listed(ctx, "allowed_mcp_commands")]
    if words[0] not in names:
        known = {paths.canonical(shutil.which(os.path.expanduser(name)) or sys.executable) for name in names}
        # A path counts for what it leads to, so that ./node is not taken for node.
        if not os.path.isabs(words[0]) or paths.canonical(words[0]) not in {*known, paths.canonical(sys.executable)}:
            raise Forbidden(
                f"{shown(words[0])} is not an allowed MCP server command.",
                f"Use one of {', '.join(names)}, or have the user add it to NEXUS_ALLOWED_MCP_COMMANDS.",
            )
    return _without_shell(ctx, words)


def _without_shell(ctx: Context, words: list[str]) -> list[str]:
    if (hidden := command_lines.hidden_shell(words)) and not allows(ctx, "allow_shell"):
        raise Forbidden(f"command hands its text to a shell ({hidden}), and shell mode is off.", _NO_SHELL)
    return command_lines.runnable(words)


def variable_names(ctx: Context) -> set[str]:
    names = {*_SAFE_VARIABLES.split(), *listed(ctx, "allowed_env")}
    return {name.upper() for name in names} if command_lines.WINDOWS else names


def environment(ctx: Context) -> dict[str, str]:
    """The variables that a caller may read, and that its programs inherit."""
    more = variable_names(ctx).difference(_SAFE_VARIABLES.split())
    allowed = {name: value for name, value in os.environ.items() if name in more}
    return allowed | _safe_variables(ctx) | inherited.variables(rights(ctx))


def _safe_variables(ctx: Context) -> dict[str, str]:
    if granted := _exact(ctx):
        return granted["variables"]
    return {name: os.environ[name] for name in _SAFE_VARIABLES.split() if name in os.environ}


def git_environment(ctx: Context) -> dict[str, str]:
    """Hooks can be a caller's own code, so git gets only what it needs to find its settings, keys and proxy."""
    needed = r"(?i)(GIT|SSH|GPG|GCM|XDG|DBUS)_\w+|GNUPGHOME|DISPLAY|EMAIL|(HTTPS?|ALL|NO)_PROXY"
    return environment(ctx) | {name: value for name, value in os.environ.items() if re.fullmatch(needed, name)}


def output_limit(ctx: Context) -> int:
    """How many characters a result keeps of a file, or of each of a program's streams."""
    return int(ctx.settings.number("max_output", programs.OUTPUT_LIMIT, 1_000, 50_000_000))


def listed(ctx: Context, setting: str) -> list[str]:
    """An allow-list setting, less whatever the caller's ceiling lacks."""
    if granted := _exact(ctx):
        return list(granted.get(setting, ()))
    items = [item.strip() for word in ctx.settings.words(setting) for item in word.split(";") if item.strip()]
    return [item for item in items if ctx.ceiling is None or item in ctx.ceiling.get(setting, ())]


def _exact(ctx: Context) -> dict[str, Any] | None:
    """The ceiling, if it stands alone: a worker that one caller started also serves others, whose settings differ."""
    return ctx.ceiling if ctx.ceiling and ctx.ceiling.get("exact") else None


def allows(ctx: Context, setting: str) -> bool:
    if granted := _exact(ctx):
        return bool(granted.get(setting))
    return ctx.settings.flag(setting, _SWITCHES[setting]) and (ctx.ceiling is None or bool(ctx.ceiling.get(setting)))


def is_guarded(ctx: Context) -> bool:
    """Whether the guardrails check what Nexus runs and writes. Guarding any client turns it on, as `guard` does.

    Nexus's own model agents have no client to ask the user first, so for them it is on unless `guard` is off.
    """
    if ctx.ceiling and not ctx.ceiling.get("allow_unguarded", True):
        return True
    return ctx.settings.flag("guard", ctx.actor.startswith("agent:") or any(guarded_clients(ctx).glob("*")))


def guarded_clients(ctx: Context) -> Path:
    """A folder with an empty file for each client that has the guard's hook."""
    return Path(ctx.home, "guarded")


def rights(ctx: Context) -> dict[str, Any]:
    """What this caller may do, as JSON, to travel with work that runs later or elsewhere."""
    folder, chosen = _workspace(ctx)
    return {
        "actor": ctx.actor,
        "toolsets": None if ctx.toolsets is None else sorted(ctx.toolsets),
        "tools": None if ctx.tools is None else sorted(ctx.tools),
        "readonly": ctx.readonly,
        **({"sender": ctx.sender} if ctx.sender else {}),
        "worktree": ctx.place.worktree,
        "workspace": folder.as_posix(),
        "workspace_chosen": chosen,
        "variables": _safe_variables(ctx),
        "allow_unguarded": not is_guarded(ctx),
        **{name: allows(ctx, name) for name in _SWITCHES},
        **{
            name: listed(ctx, name)
            for name in ("allowed_dirs", "allowed_env", "allowed_mcp_commands", "allowed_addresses")
        },
    }


def resume(granted: dict[str, Any], *, cwd: str) -> Context:
    """A caller with those `rights`, or fewer where this process's settings allow less.

    It keeps its workspace if `cwd` is where it was. In another worktree, that one is its workspace.
    """
    toolsets, tools = (None if granted[name] is None else frozenset(granted[name]) for name in ("toolsets", "tools"))
    ctx = Context(
        actor=granted["actor"], cwd=cwd, toolsets=toolsets, tools=tools, readonly=granted["readonly"], ceiling=granted
    )
    ctx.sender = granted.get("sender")
    return ctx
