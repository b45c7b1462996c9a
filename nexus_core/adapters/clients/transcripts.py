"""Walking through a client's log, which is JSON Lines and may still be growing."""

import importlib
import json
import os
from collections.abc import Iterator

from nexus_core.adapters.clients.observations import Observation, Transcript, text_at

CLIENTS = ("claude", "codex", "gemini")
TAIL_LIMIT = 16 * 2**20
"""How much of a log's unread end one hook call looks at."""
LINE_LIMIT = 16 * 2**20


class Reading:
    """One pass over a log. Iterate over it for the observations; its attributes are complete afterwards.

    Args:
        offset: Where an earlier pass stopped.
        tail: Read no more than this many bytes, from the end.
    """

    def __init__(self, client: str, path: str, offset: int = 0, *, tail: int | None = None) -> None:
        self.log: Transcript = importlib.import_module(f"{__package__}.{client}").Log()
        self.first_time = self.last_time = ""
        self.skipped = 0
        self._path, self._position, self._tail = path, offset, tail

    @property
    def offset(self) -> int:
        """Where to go on from: before a half-written last line, and before any call that waits for its result."""
        return min([self._position, *(start for start, _ in self.log.pending.values())])

    def __iter__(self) -> Iterator[Observation]:
        with open(self._path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            start = self._position if self._position <= size else 0
            self._position = file.seek(max(start, size - self._tail) if self._tail else start)
            while raw := file.readline(LINE_LIMIT):
                start, self._position = self._position, self._position + len(raw)
                try:
                    line = json.loads(raw.decode("utf-8-sig", errors="replace"))
                except (ValueError, RecursionError):
                    line = None
                if isinstance(line, dict):
                    self.last_time = text_at(line, "timestamp") or self.last_time
                    self.first_time = self.first_time or self.last_time
                    yield from self.log.observe(line, start)
                    continue
                self.skipped += bool(raw.strip())
                if not raw.endswith(b"\n") and len(raw) < LINE_LIMIT:
                    self._position = start
                    return


def unread(client: str, path: str, offset: int) -> tuple[list[Observation], int]:
    """What happened after an offset, and the next offset. A log that is missing or unreadable has nothing new."""
    if client not in CLIENTS or not os.path.isfile(path):
        return [], offset
    reading = Reading(client, path, offset, tail=TAIL_LIMIT)
    try:
        return list(reading), reading.offset
    except OSError:
        return [], offset


def client_of(path: str) -> str:
    """Whose log a file is, by its name."""
    name = os.path.basename(path)
    return "codex" if name.startswith("rollout-") else "gemini" if name.startswith("session-") else "claude"
