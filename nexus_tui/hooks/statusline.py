"""`nexus statusline [--chain COMMAND]`: one payload in, a line or two out, and always exit 0.

Claude Code has one slot for a status line, so the user's own command runs from here, with the same input.
"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

TIMEOUT = 0.1
"""Seconds to wait for a locked store. A reading that is missed comes again with the next update."""
CHAIN_TIMEOUT = 10.0
PAYLOAD_LIMIT = 8 * 2**20


def main() -> None:
    raw, ours = b"", ""
    with _logged("statusline"):
        raw = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(PAYLOAD_LIMIT)
    with _logged("statusline"):
        ours = _line(raw)
    theirs = b""
    if command := _chained(sys.argv[2:]):
        with _logged("statusline --chain"):
            theirs = _run(command, raw)
    with suppress(OSError):
        sys.stdout.buffer.write(b"".join(part + b"\n" for part in (theirs.rstrip(b"\r\n"), ours.encode()) if part))
        sys.stdout.buffer.flush()


def _chained(arguments: list[str]) -> str:
    """Other arguments are ignored: a setting written by a newer Nexus must not blank the line."""
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        if argument == "--chain" or argument.startswith("--chain="):
            return argument.partition("=")[2] or following
    return ""


def _line(raw: bytes) -> str:
    from nexus_core.insight import status_line
    from nexus_core.runtime.context import Context

    payload: Any = None
    with suppress(ValueError, RecursionError):
        payload = json.loads(raw.decode("utf-8-sig", errors="replace"))
    payload = payload if isinstance(payload, dict) else {}
    session, cwd = (value if isinstance(value := payload.get(key), str) else "" for key in ("session_id", "cwd"))
    with Context(actor=f"claude:{session}", cwd=cwd or None, timeout=TIMEOUT) as ctx:
        # The payload alone is enough to show fuel, if the store turns out to be unusable.
        gauges, task = status_line.reported_gauges(ctx, payload), None
        with _logged("statusline"):
            gauges, task = status_line.read(ctx, payload)
        columns = os.environ.get("COLUMNS", "")
        width = int(columns) if columns.isdecimal() else 120
        return status_line.render(gauges, task, ctx.clock(), width=width, colour=not os.environ.get("NO_COLOR"))


def _run(command: str, raw: bytes) -> bytes:
    import subprocess

    # On Windows the client runs such commands in Git Bash, which leaves its path in SHELL.
    bash = os.environ.get("SHELL") if os.name == "nt" else None
    program: str | list[str] = [bash, "-c", command] if bash else command
    try:
        return subprocess.run(program, shell=not bash, input=raw, stdout=subprocess.PIPE, timeout=CHAIN_TIMEOUT).stdout
    except subprocess.TimeoutExpired as late:
        return late.stdout or b""


@contextmanager
def _logged(where: str) -> Iterator[None]:
    """Nobody sees a status line's stderr, so a failure is kept for `nexus doctor`."""
    try:
        yield
    except Exception as error:  # noqa: BLE001
        from nexus_core.runtime import failures

        failures.record(where, error)
