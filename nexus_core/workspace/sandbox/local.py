"""This machine's interpreters, and running one with limits but no isolation."""

import os
import shutil
import sys
from pathlib import Path

from nexus_core.adapters import installation, programs
from nexus_core.errors import Forbidden, Unavailable
from nexus_core.runtime import inherited, policy
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.workspace.sandbox import job as jobs

NAME = "none"
MEANING = "a limited local process, which can reach the user's files and the network"
_OWN_PATH = {
    "node": ("node", "-p", "process.execPath"),
    "python": ("python" if os.name == "nt" else "python3", "-I", "-c", "import sys; print(sys._base_executable)"),
}


def interpreter(ctx: Context, language: str) -> str:
    """The real program behind any link, virtual environment or version manager's shim."""
    if language == "python" and not installation.FROZEN:
        return os.path.realpath(getattr(sys, "_base_executable", sys.executable))
    name, *question = _OWN_PATH.get(language, ("sh",))
    found = shutil.which(name)
    if found and question:
        asked = programs.run([found, *question], timeout=30, check=ctx.check)
        found = os.path.realpath(asked.stdout.strip()) if asked.exit_code == 0 else None
    if not found:
        raise Unavailable(f"There is no working {name} on PATH.", "Install it, or start Docker.")
    return found


def probe(ctx: Context) -> str:
    if not ctx.settings.flag("sandbox_allow_local", True):
        raise Unavailable("sandbox_allow_local is off.", "Start Docker, or install bubblewrap.")
    return "allowed"


def prepare(ctx: Context, language: str) -> str:
    probe(ctx)
    if language == "shell" and not policy.rights(ctx)["allow_shell"]:
        raise Forbidden(
            "Shell mode is off, and neither Docker nor bubblewrap is here to contain a shell.",
            "Use python or node, or have the user set allow_shell.",
        )
    return interpreter(ctx, language)


def run(ctx: Context, job: jobs.Job, program: str) -> Result:
    work = str(job.folder / "work")
    env = {name: os.environ[name] for name in ("SYSTEMROOT", "PATHEXT") if name in os.environ}
    env |= jobs.variables(work, str(job.folder / "tmp")) | inherited.variables(policy.rights(ctx))
    env |= {"USERPROFILE": work, "PATH": os.pathsep.join([str(Path(program).parent), os.environ.get("PATH", "")])}
    return jobs.execute(ctx, job, [program, job.script], env, contained=False)
