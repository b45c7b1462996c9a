"""One run's folder, its limits, and the watch that holds it to them."""

import os
import re
import shutil
import stat
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from nexus_core.adapters import programs
from nexus_core.errors import Invalid
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.fields import shown

MEGABYTE = 2**20
INPUT_LIMIT = 10_000_000
OUTPUT_KEPT = 14_000
OUTPUT_LIMIT = 10_000_000
DISK_LIMIT = 256 * MEGABYTE
FILE_LIMIT = 10_000
PROCESS_LIMIT = 128

_RETURNED_FILES, _RETURNED_SIZE = 20, 2_000
_STALE = 24 * 3600
_MODULE_SYNTAX = r"(?m)^(?:import[ {*\"'](?! *\()|export |(?:(?:const|let|var) [^=\n]{1,200}= *)?await )"


class Job(NamedTuple):
    language: str
    folder: Path
    """Holds `work`, where the code runs, and `tmp`."""
    script: str
    stdin: str
    timeout: float
    memory_mb: int


def script_name(language: str, code: str) -> str:
    if language == "node":
        return "main.mjs" if re.search(_MODULE_SYNTAX, code) else "main.cjs"
    return "main.py" if language == "python" else "main.sh"


def variables(work: str, temporary: str) -> dict[str, str]:
    """All that the code is told. Python's output is unbuffered, so that what it printed survives a kill."""
    python = dict.fromkeys(("PYTHONUTF8", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE"), "1")
    return python | {"HOME": work, "LANG": "C.UTF-8"} | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), temporary)


@contextmanager
def folder_with(home: str, files: Mapping[str, str]) -> Iterator[Path]:
    """It lies in Nexus's home, because Docker's virtual machines share the user's folder and often no other."""
    if len(files) > 1_000 or sum(map(len, files.values())) > INPUT_LIMIT:
        raise Invalid(f"code and files exceed {INPUT_LIMIT:,} characters or 1,000 files.", "Pass less.")
    parent = Path(home, "sandbox")
    for each in (Path(home), parent):
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
    for left_by_a_crash in parent.iterdir():
        with suppress(OSError):
            if time.time() - left_by_a_crash.stat().st_mtime > _STALE:
                shutil.rmtree(left_by_a_crash)
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        for part in ("work", "tmp"):
            (folder / part).mkdir()
        for path, text in files.items():
            _write(folder / "work", path, text)
        yield folder


def _write(work: Path, path: str, text: str) -> None:
    try:
        target = (work / path).resolve()
        if work not in target.parents:
            raise Invalid(f"files: {shown(path)} is outside the sandbox.", "Use a relative name without `..`.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(target, "xb") as file:
            file.write(text.encode(errors="replace"))
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise Invalid(f"files: {shown(path)} cannot be made: {cause}.", "Choose another name.") from None


def _files(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Everything below it. Links are never followed: the code chose where they lead."""
    for parent, folders, names in os.walk(folder):
        for name in sorted(names + folders):
            with suppress(OSError):
                yield Path(parent, name), os.lstat(os.path.join(parent, name))


def made(job: Job, given: Mapping[str, str]) -> list[Result]:
    """The files that the code wrote or changed, with the text of the small ones."""
    work, items = job.folder / "work", list[Result]()
    for path, facts in _files(work):
        if not stat.S_ISREG(facts.st_mode):
            continue
        name, text = path.relative_to(work).as_posix(), None
        with suppress(OSError, UnicodeError):
            if facts.st_size <= _RETURNED_SIZE or (name in given and facts.st_size <= 4 * len(given[name])):
                text = path.read_bytes().decode()
        if text is None or text != given.get(name):
            small = facts.st_size <= _RETURNED_SIZE
            items.append({"path": name, "bytes": facts.st_size, "text": text if small else None})
        if len(items) == _RETURNED_FILES:
            break
    return items


class _Watch:
    """Ends the run at the first limit that it passes, and remembers which."""

    def __init__(self, ctx: Context, job: Job, *, processes: bool) -> None:
        self._ctx, self._job, self._processes = ctx, job, processes
        self._printed, self._due = 0, 0.0
        self._child: subprocess.Popen[bytes] | None = None
        self.stopped = ""

    def started(self, child: "subprocess.Popen[bytes]") -> None:
        self._child = child

    def output(self, text: str) -> None:
        if self._printed < OUTPUT_KEPT:
            progress.emit(text[:OUTPUT_KEPT])
        self._printed += len(text)

    def check(self) -> None:
        self._ctx.check()
        if self._child and not self.stopped and time.monotonic() >= self._due and self._child.poll() is None:
            self.stopped = self._passed(self._child.pid)
            self._due = time.monotonic() + 0.04
            if self.stopped:
                programs.end(self._child)

    def _passed(self, pid: int) -> str:
        import psutil

        if self._printed > OUTPUT_LIMIT:
            return "output"
        family, memory = [], 0
        with suppress(psutil.Error):
            family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)] if self._processes else []
        if len(family) > PROCESS_LIMIT:
            return "processes"
        for process in family:
            with suppress(psutil.Error):
                memory += process.memory_info().rss
        if memory > self._job.memory_mb * MEGABYTE:
            return "memory"
        return "disk" if self.disk_is_full() else ""

    def disk_is_full(self) -> bool:
        used = 0
        for number, (_, facts) in enumerate(_files(self._job.folder)):
            if number > FILE_LIMIT or (used := used + facts.st_size) >= DISK_LIMIT:
                return True
        return False


def execute(ctx: Context, job: Job, command: Sequence[str], env: Mapping[str, str], *, contained: bool) -> Result:
    """`contained` says that the command limits the code's memory and processes itself."""
    watch = _Watch(ctx, job, processes=not contained)
    if not contained and os.name != "nt":
        # The watch only samples, so the kernel stops what could run away between two looks. It counts memory that is
        # merely reserved, of which Node has much, hence the margin. Data is in KB, and file size in 512-byte blocks.
        limits = f"ulimit -c 0; ulimit -f {DISK_LIMIT // 512}; ulimit -d {(job.memory_mb + 1024) * 1024}"
        command = ["/bin/sh", "-c", f'{{ {limits}; }} 2>/dev/null; exec "$@"', "sandbox", *command]
    done = programs.run(
        command,
        timeout=job.timeout,
        cwd=str(job.folder / "work"),
        env=env,
        stdin=job.stdin,
        check=watch.check,
        on_start=watch.started,
        on_output=watch.output,
        limit=OUTPUT_KEPT,
    )
    stopped = watch.stopped or ("time" if done.exit_code is None else "")
    if not stopped and done.exit_code and watch.disk_is_full():
        stopped = "disk"
    return {
        "exit_code": None if stopped else done.exit_code,
        "stopped": stopped or None,
        "stdout": done.stdout,
        "stderr": done.stderr,
        "truncated": done.truncated,
        "seconds": round(done.seconds, 3),
    }
