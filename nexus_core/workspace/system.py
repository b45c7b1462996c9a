"""The machine that Nexus runs on, and whether its tools can work there."""

import os
import platform
import shutil
from collections.abc import Callable

from nexus_core.adapters import machine
from nexus_core.adapters.repository import run_git
from nexus_core.clock import stamp
from nexus_core.errors import Cancelled, Forbidden, NexusError, NotFound, Unavailable
from nexus_core.runtime import policy
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import shown
from nexus_core.version import __version__
from nexus_core.workspace.files.places import byte_count

_PROGRAMS = "git python3 python uv node npm pnpm yarn bun deno cargo go java dotnet ruby php make docker bwrap pwsh"
_LEAST_DISK = 200_000_000
_LEAST_MEMORY = 100_000_000


def _info_text(result: Result) -> str:
    memory, disk, rules = result["memory"], result["disk"], result["policy"]
    others = "everything" if rules["allow_outside_workspace"] else ", ".join(rules["allowed_dirs"]) or "nothing"
    return "\n".join(
        [
            f"{result['os']} {result['release']} {result['architecture']} · {result['cores']} cores"
            f" · {byte_count(memory['used'])} of {byte_count(memory['total'])} memory used"
            f" · {byte_count(disk['free'])} of disk free",
            f"Nexus {result['nexus']} on Python {result['python']} · on PATH: {', '.join(result['programs'])}",
            f"Workspace: {result['workspace']}",
            f"Also in reach: {others} · shell mode {'on' if rules['allow_shell'] else 'off'}",
        ]
    )


@operation("sys_info", "read", "files", toolset="workspace", text=_info_text, atomic=False)
def info(ctx: Context) -> Result:
    """Show the operating system, processor, memory, disk, installed programs, and what the policy lets you reach."""
    rights = policy.rights(ctx)
    return {
        "os": platform.system(),
        "release": platform.release(),
        "architecture": platform.machine(),
        "cores": os.cpu_count(),
        "memory": machine.memory(),
        "disk": machine.disk(rights["workspace"]),
        "nexus": __version__,
        "python": platform.python_version(),
        "programs": [name for name in _PROGRAMS.split() if shutil.which(name)],
        "workspace": rights["workspace"],
        "policy": {name: value for name, value in rights.items() if name.startswith("allow")},
    }


def _env_text(result: Result) -> str:
    return "\n".join(f"{name}={value}" for name, value in result["variables"].items())


@operation("sys_env", "read", "files", toolset="workspace", text=_env_text, atomic=False)
def env(ctx: Context, *, name: str | None = None) -> Result:
    """Show the environment variables that the user allows, which are those that commands inherit, or one of them."""
    names = policy.variable_names(ctx)
    allowed = {key: value for key, value in sorted(policy.environment(ctx).items()) if key in names}
    if not name:
        return {"variables": allowed}
    name = name.strip().upper() if os.name == "nt" else name.strip()
    if name not in names:
        # The same answer whether or not it is set.
        raise Forbidden(f"{shown(name)} is not an allowed variable.", "The user can add it to NEXUS_ALLOWED_ENV.")
    if name not in allowed:
        raise NotFound(f"{name} is not set.", "Set it where Nexus is started.")
    return {"variables": {name: allowed[name]}}


def _health_text(result: Result) -> str:
    lines = [f"{'ok' if each['ok'] else 'FAILED'} {each['name']}: {each['detail']}" for each in result["checks"]]
    return "\n".join([result["status"], *lines])


@operation("sys_health", "read", "files", toolset="workspace", text=_health_text, atomic=False)
def health(ctx: Context) -> Result:
    """Check that the store answers, the workspace is in reach, git runs, and disk and memory are not used up."""
    probes: dict[str, Callable[[], str]] = {
        "store": lambda: f"format {ctx.db.value('PRAGMA user_version')}",
        "workspace": lambda: str(policy.folder(ctx)),
        "git": lambda: run_git(os.sep, "--version", timeout=10, check=ctx.check).stdout.strip(),
        "disk": lambda: _enough(machine.disk(ctx.home)["free"], _LEAST_DISK),
        "memory": lambda: _enough((ram := machine.memory())["total"] - ram["used"], _LEAST_MEMORY),
    }
    checks = []
    for name, probe in probes.items():
        try:
            checks.append({"name": name, "ok": True, "detail": probe()})
        except Cancelled:
            raise
        except NexusError as error:
            checks.append({"name": name, "ok": False, "detail": str(error)})
    return {"status": "healthy" if all(each["ok"] for each in checks) else "degraded", "checks": checks}


def _enough(free: int, least: int) -> str:
    if free < least:
        raise Unavailable(f"Only {byte_count(free)} is free.", "Make some room.")
    return f"{byte_count(free)} free"


@operation("sys_echo", "read", toolset="workspace", text=lambda result: result["message"], atomic=False)
def echo(ctx: Context, *, message: str = "pong") -> Result:
    """Send a message back unchanged, to test the connection and its encoding."""
    return {"message": message, "at": stamp(ctx.clock())}
