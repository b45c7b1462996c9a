"""Running the real `nexus` under caps on memory and CPU time, and measuring it. Linux only."""

import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tests.limits import remote
from tests.support import NEXUS

MEGABYTES, SECONDS = 2_048, 60
# A process starts with its parent's peak, so a small parent stands in between.
_PARENT = f"""import os, resource, signal, sys
resource.setrlimit(resource.RLIMIT_AS, ({MEGABYTES} << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, ({SECONDS},) * 2)
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)
signal.signal(signal.SIGTERM, lambda *_: os.kill(child, signal.SIGTERM))
_, status, used = os.wait4(child, 0)
print("\\n", os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"""


class Input(NamedTuple):
    """`files` maps paths, from the repository or `~`, to a text or to a size in zero bytes."""

    arguments: tuple
    stdin: str = ""
    files: dict = {}  # noqa: RUF012
    env: dict = {}  # noqa: RUF012
    visit: Callable[[str], str] | None = None
    """For a server: what to do at its address. What it returns starts the output."""
    before: "Input | None" = None
    after: "Input | None" = None
    """These two are run, but not measured."""


class Outcome(NamedTuple):
    code: int
    output: str
    seconds: float
    megabytes: float


BATCH = ("call", "--batch")


def tool(name, files=None, /, **arguments):
    return Input(BATCH, json.dumps({"tool": name, "args": arguments}) + "\n", files or {})


def is_fault(output):
    return "Traceback" in output or "fault of its own" in output


def run(given, repo, env):
    try:
        if given.before:
            _run(given.before, repo, env)
        return _run(given, repo, env)
    finally:
        if given.after:
            _run(given.after, repo, env)


def _run(given, repo, env):
    for name, content in given.files.items():
        path = Path(env["HOME"], name[2:]) if name.startswith("~/") else repo / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else "", encoding="utf-8")
        if isinstance(content, int):
            os.truncate(path, content)
    command, pipe = [sys.executable, "-S", "-c", _PARENT, *NEXUS, *given.arguments], subprocess.PIPE
    with remote.serving() as address:
        # Each of numpy's threads reserves address space, and there is one for each core.
        env = {**env, "OPENBLAS_NUM_THREADS": "1"}
        env |= {name: value.replace(remote.ADDRESS, address) for name, value in given.env.items()}
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, cwd=repo, env=env) as parent:
            answer = _visit(parent, given.visit) if given.visit else ""
            printed = parent.communicate(given.stdin.replace(remote.ADDRESS, address).encode())[0]
    output, _, used = (answer + printed.decode(errors="replace")).rstrip().rpartition("\n")
    code, seconds, megabytes = used.split()
    ended_by_us = given.visit and int(code) == -signal.SIGTERM
    return Outcome(0 if ended_by_us else int(code), output, float(seconds), float(megabytes))


def _visit(parent, visit):
    try:
        return visit(
            next(found[1].decode() for line in parent.stdout if (found := re.search(rb"http://([\d.:]+)", line)))
        )
    finally:
        parent.terminate()
