"""Telling whether a client's process is still there."""

import os
from collections.abc import Iterator
from contextlib import suppress

_GENERATIONS = 4


def describe(pid: str) -> str:
    """A process id with its machine, since a home can be shared with containers and other hosts."""
    return f"{pid}@{host()}" if pid.isdecimal() and 0 < int(pid) < 2**31 else ""


def of_client(client: str) -> str:
    """The nearest process above this one that is the named client, described; or nothing if there is none."""
    for pid, arguments in _ancestors():
        program, *rest = [os.path.basename(word).lower() for word in arguments if not word.startswith("-")] or [""]
        name = rest[0] if program.startswith("node") and rest else program
        if name.partition(".")[0] == client:
            return describe(str(pid))
    return ""


def _ancestors() -> Iterator[tuple[int, list[str]]]:
    if not os.path.exists("/proc/self/stat"):
        import psutil

        with suppress(psutil.Error):
            yield from ((parent.pid, parent.cmdline()) for parent in psutil.Process().parents()[:_GENERATIONS])
        return
    pid = os.getppid()
    with suppress(OSError):
        for _ in range(_GENERATIONS):
            with open(f"/proc/{pid}/cmdline", "rb") as file:
                yield pid, os.fsdecode(file.read(4_096)).split("\0")
            with open(f"/proc/{pid}/stat", "rb") as file:
                pid = int(file.read().rpartition(b")")[2].split()[1])


def is_alive(process: str) -> bool | None:
    """None when this machine cannot tell."""
    pid, _, machine = process.partition("@")
    if machine != host():
        return None
    if os.name == "nt":
        import psutil

        return psutil.pid_exists(int(pid))
    # psutil does the same, but takes a third of a hook's time to import.
    try:
        os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def host() -> str:
    return os.uname().nodename if hasattr(os, "uname") else os.environ.get("COMPUTERNAME", "windows")
