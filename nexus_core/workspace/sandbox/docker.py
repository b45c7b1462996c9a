"""A throwaway container, through the `docker` program."""

import math
import os
import secrets
import shutil
import sys
from contextlib import suppress

from nexus_core.adapters import programs
from nexus_core.errors import Unavailable
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.text import one_line
from nexus_core.workspace.sandbox import job as jobs

NAME = "docker"
MEANING = "a container with no network, and none of the user's files"

_IMAGES = {"python": "python:3.12-alpine", "node": "node:22-alpine", "shell": "python:3.12-alpine"}
_FLAGS = (
    "--rm --interactive --init --pull never --network none --read-only --cap-drop ALL --cpus 1"
    f" --security-opt no-new-privileges --pids-limit {jobs.PROCESS_LIMIT} --log-driver none --workdir /work"
)
_DOCKER_FAILED, _KILLED = 125, 137


def _program(ctx: Context) -> str:
    if found := shutil.which(ctx.settings.text("sandbox_docker", "docker")):
        return found
    raise Unavailable("docker is not on PATH.", "Install Docker.")


def _reason(done: programs.Outcome) -> str:
    return "it took too long" if done.exit_code is None else one_line(done.stderr, 300).rstrip(".")


def image(ctx: Context, language: str) -> str:
    return ctx.settings.text(f"sandbox_{language}_image", _IMAGES[language])


def probe(ctx: Context) -> str:
    command = [_program(ctx), "version", "--format", "{{.Server.Os}} {{.Server.Version}}"]
    done = programs.run(command, timeout=10, check=ctx.check)
    if done.exit_code != 0:
        raise Unavailable(f"Docker does not answer: {_reason(done)}.", "Start its engine.")
    system, _, version = done.stdout.strip().partition(" ")
    if system != "linux":
        raise Unavailable("Docker is not set to run Linux containers.", "Switch it to them.")
    return f"engine {one_line(version, 40)}"


def prepare(ctx: Context, language: str) -> str:
    """The image, fetched if need be, so that a download does not use up the code's time."""
    probe(ctx)
    name = image(ctx, language)
    if programs.run([_program(ctx), "image", "inspect", name], timeout=30, check=ctx.check).exit_code != 0:

        def waiting() -> None:
            ctx.check()
            progress.tell(f"Pulling {name}", 0, 0)

        done = programs.run([_program(ctx), "pull", "--quiet", name], timeout=600, check=waiting)
        if done.exit_code != 0:
            raise Unavailable(f"Docker cannot pull {name}: {_reason(done)}.", f"Check `docker pull {name}`.")
    return name


def run(ctx: Context, job: jobs.Job, image: str) -> Result:
    docker, name, memory = _program(ctx), f"nexus-sandbox-{secrets.token_hex(6)}", f"{job.memory_mb}m"
    command = [docker, "run", *_FLAGS.split(), "--name", name, "--memory", memory, "--memory-swap", memory]
    if sys.platform != "win32":
        command += ["--user", f"{os.getuid()}:{os.getgid()}"]
        # A rootless engine maps that user to another. The folder above these stays private.
        for path in job.folder.rglob("*"):
            path.chmod(0o777 if path.is_dir() else 0o666)
    for part in ("work", "tmp"):
        command += ["--volume", f"{job.folder / part}:/{part}"]
    for variable, value in jobs.variables("/work", "/tmp").items():
        command += ["--env", f"{variable}={value}"]
    # A container outlives its client, so it carries a time limit of its own for when Nexus is killed.
    command += [image, "timeout", "-s", "KILL", str(math.ceil(job.timeout) + 5)]
    command += ["sh" if job.language == "shell" else job.language, job.script]
    result: Result = {}
    try:
        result = jobs.execute(ctx, job, command, os.environ, contained=True)
    finally:
        if result.get("exit_code") is None:
            with suppress(Unavailable):
                programs.run([docker, "rm", "--force", name], timeout=20)
    if result["exit_code"] == _DOCKER_FAILED and "docker: " in result["stderr"]:
        reason = one_line(result["stderr"], 400)
        raise Unavailable(f"Docker could not start the container: {reason}", "Repair it, or set use_docker to off.")
    if result["exit_code"] == _KILLED:
        ctx.warnings.append(f"The code was killed, which in Docker usually means that it passed {job.memory_mb} MB.")
    return result | {"image": image}
