"""Telling whether a client's process is still there."""

import os


def describe(pid: str) -> str:
    """A process id with its machine, since a home can be shared with containers and other hosts."""
    return f"{pid}@{_host()}" if pid.isdecimal() and 0 < int(pid) < 2**31 else ""


def is_alive(process: str) -> bool | None:
    """None when this machine cannot tell."""
    pid, _, host = process.partition("@")
    if host != _host():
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


def _host() -> str:
    return os.uname().nodename if hasattr(os, "uname") else os.environ.get("COMPUTERNAME", "windows")
