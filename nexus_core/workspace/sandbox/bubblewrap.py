"""Linux namespaces through bubblewrap: the system's programs read-only, one folder, and no network."""

import os
import shutil
import sys
from pathlib import Path

from nexus_core.adapters import programs
from nexus_core.errors import Unavailable
from nexus_core.runtime import policy
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.text import one_line
from nexus_core.workspace.sandbox import job as jobs
from nexus_core.workspace.sandbox import local

NAME = "bubblewrap"
MEANING = "no network, and none of the user's files"

_SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /etc/alternatives /etc/ld.so.cache /etc/localtime"
_FLAGS = "--unshare-all --die-with-parent --new-session --cap-drop ALL --proc /proc --dev /dev"


def _base(ctx: Context, *mounts: str) -> list[str]:
    program = shutil.which(ctx.settings.text("sandbox_bwrap", "bwrap")) if sys.platform == "linux" else None
    if not program:
        raise Unavailable("bwrap is not on PATH.", "On Linux, install the package bubblewrap.")
    return [program, *_FLAGS.split(), *mounts, *_readable(*_SYSTEM.split())]


def _readable(*paths: str | Path) -> list[str]:
    return [word for path in paths for word in ("--ro-bind-try", str(path), str(path))]


def probe(ctx: Context) -> str:
    """Having the program is not enough: many systems deny namespaces to ordinary users."""
    done = programs.run([*_base(ctx), "/bin/sh", "-c", ":"], timeout=30, env={}, check=ctx.check)
    if done.exit_code != 0:
        reason = one_line(done.stderr).rstrip(".") or "it did not answer"
        raise Unavailable(f"bwrap cannot make a sandbox here: {reason}.", "Allow it unprivileged user namespaces.")
    return "works"


def prepare(ctx: Context, language: str) -> str:
    probe(ctx)
    return local.interpreter(ctx, language)


def run(ctx: Context, job: jobs.Job, program: str) -> Result:
    work, temporary = str(job.folder / "work"), str(job.folder / "tmp")
    command = _base(ctx, "--bind", work, "/work", "--bind", temporary, "/tmp", "--bind", temporary, "/dev/shm")
    system = [Path(path) for path in _SYSTEM.split()]
    # A project in a place such as /usr/src/app would come along with the system's programs.
    private = {path.resolve() for path in (Path(ctx.home), Path.home(), *policy.roots(ctx))}
    hidden = [path for path in private if path.is_dir() and not set(path.parents).isdisjoint(system)]
    hidden = [path for path in hidden if set(path.parents).isdisjoint(hidden)]
    for path in hidden:
        command += ["--tmpfs", str(path)]
    if (above := set(Path(program).parents)).isdisjoint(system) or not above.isdisjoint(hidden):
        prefix = Path(program).parent.parent
        command += _readable(program, *(prefix / name for name in ("lib", "lib64") if prefix not in private))
    # Each of these is held in memory, where no limit would count what is written.
    for path in (*hidden, Path("/dev"), Path("/")):
        command += ["--remount-ro", str(path)]
    env = jobs.variables("/work", "/tmp") | {"PATH": f"{os.path.dirname(program)}:/usr/local/bin:/usr/bin:/bin"}
    return jobs.execute(ctx, job, [*command, "--chdir", "/work", program, job.script], env, contained=False)
