"""Usage limits as clients report them: in Claude Code's status line payload, and in Codex's session logs.

Both formats are the clients' own and may change, so whatever does not fit is passed over.
"""

import json
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from nexus_core.adapters.clients.observations import Json, object_at
from nexus_core.clock import stamp

Reading = dict[str, Any]
"""`client`, `window`, `left_percent`, `resets_at`, `source` and `read_at`."""

_CLAUDE_WINDOWS = {"five_hour": "session", "seven_day": "week"}
_DAY_MINUTES = 24 * 60
_LAST_EPOCH = 2**33
_TAILS = (256 * 2**10, 8 * 2**20)
"""Bytes read from the end of a log: the second size only if one long tool result fills the first."""


def from_status_line(payload: dict[str, Any], now: str) -> list[Reading]:
    limits = object_at(payload, "rate_limits")
    found = [
        _reading("claude", window, object_at(limits, key), "used_percentage", "statusline", now)
        for key, window in _CLAUDE_WINDOWS.items()
    ]
    return [reading for reading in found if reading]


def codex_logs(*, days: int, files: int) -> list[str]:
    """The logs written to most recently. A resumed session stays in the folder of the day on which it began."""
    from nexus_core.adapters.clients import usage_logs

    sessions, archived = usage_logs.folders("codex")
    folders = [*islice(_day_folders(sessions), days), archived]
    logs = []
    for folder in folders:
        for path in [path for path in _newest_first(folder) if path.endswith(".jsonl")][:500]:
            try:
                logs.append((os.path.getmtime(path), path))
            except OSError:
                continue
    return [path for _, path in sorted(logs, reverse=True)[:files]]


def from_codex_log(path: str) -> tuple[list[Reading], int]:
    """The readings near the end of a log, oldest first, and how many lines about limits could not be read."""
    readings: list[Reading] = []
    skipped = 0
    for size in _TAILS:
        lines, whole = _tail(path, size)
        lines = [line for line in lines if b'"rate_limits"' in line]
        skipped = 0
        for line in lines:
            try:
                readings += _from_codex_line(json.loads(line))
            except (KeyError, TypeError, ValueError, OverflowError, RecursionError):
                skipped += 1
        if readings or whole or len(lines) > 1:
            break
    return readings, skipped


def _from_codex_line(line: Any) -> Iterator[Reading]:
    payload = object_at(line, "payload")
    limits = object_at(payload, "rate_limits")
    # Some models have an allowance of their own, under another id. It says nothing about the main one.
    if not limits or payload.get("type") != "token_count" or limits.get("limit_id") not in (None, "codex"):
        return
    read_at = stamp(datetime.fromisoformat(line["timestamp"]))
    for slot in (object_at(limits, "primary"), object_at(limits, "secondary")):
        # Some plans put the week in the primary slot, so only its length tells which window this is.
        days = (_number(slot.get("window_minutes")) or 0) / _DAY_MINUTES
        window = "session" if 0 < days <= 1 else "week" if 6 <= days <= 8 else ""
        if window and (reading := _reading("codex", window, slot, "used_percent", "log", read_at)):
            yield reading


def _reading(client: str, window: str, limit: Json, key: str, source: str, read_at: str) -> Reading | None:
    used, reset = _number(limit.get(key)), _number(limit.get("resets_at"))
    # Use can run a little past the limit. A figure far past it is not a percentage.
    if used is None or used > 200:
        return None
    return {
        "client": client,
        "window": window,
        "left_percent": round(max(100.0 - used, 0.0), 2),
        "resets_at": stamp(datetime.fromtimestamp(reset, UTC)) if reset else None,
        "source": source,
        "read_at": read_at,
    }


def _number(value: Any) -> float | None:
    return value if type(value) in (int, float) and 0 <= value < _LAST_EPOCH else None


def _tail(path: str, size: int) -> tuple[list[bytes], bool]:
    """The complete lines in a file's last bytes, and whether they are all that it has."""
    try:
        with open(path, "rb") as file:
            start = file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
            return file.read(size).splitlines()[1 if start else 0 :], not start
    except (OSError, ValueError):
        return [], True


def _day_folders(sessions: str) -> Iterator[str]:
    for year in _newest_first(sessions):
        for month in _newest_first(year):
            yield from _newest_first(month)


def _newest_first(folder: str) -> list[str]:
    """Codex names both folders and logs by date."""
    try:
        return [os.path.join(folder, name) for name in sorted(os.listdir(folder), reverse=True)]
    except OSError:
        return []
