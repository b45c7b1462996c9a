"""Running the real `nexus` under caps on memory and CPU time, and measuring it. Linux only."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from tests.support import NEXUS

MEGABYTES, SECONDS = 2_048, 60
# A process starts with its parent's peak, so a small parent stands in between.
_PARENT = f"""import os, resource, sys
resource.setrlimit(resource.RLIMIT_AS, ({MEGABYTES} << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, ({SECONDS},) * 2)
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\n", os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"""


class Input(NamedTuple):
    """`files` maps paths, from the repository or `~`, to a text or to a size in zero bytes."""

    arguments: tuple
    stdin: str = ""
    files: dict = {}  # noqa: RUF012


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
    for name, content in given.files.items():
        path = Path(env["HOME"], name[2:]) if name.startswith("~/") else repo / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else "", encoding="utf-8")
        if isinstance(content, int):
            os.truncate(path, content)
    done = subprocess.run(
        [sys.executable, "-S", "-c", _PARENT, *NEXUS, *given.arguments],
        input=given.stdin.encode(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=repo,
        # Each of numpy's threads reserves address space, and there is one for each core.
        env={**env, "OPENBLAS_NUM_THREADS": "1"},
        check=True,
    )
    output, _, used = done.stdout.decode(errors="replace").rstrip().rpartition("\n")
    code, seconds, megabytes = used.split()
    return Outcome(int(code), output, float(seconds), float(megabytes))
