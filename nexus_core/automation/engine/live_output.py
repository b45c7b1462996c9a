"""A running job's output on its way into the engine: masked, in whole lines, and within a limit."""

import threading
from collections.abc import Callable

from nexus_core.masking import mask

LIMIT = 2_000_000
"""Characters that are passed on as they come. Of the rest, the last `TAIL` follow when the job ends."""
TAIL = 50_000
PIECE = 8_000


class LiveOutput:
    def __init__(self, write: Callable[[str], None]) -> None:
        self._write, self._lock = write, threading.Lock()
        self._pending: list[str] = []
        self._held, self._room, self._dropped, self._closed = "", LIMIT, 0, False

    def add(self, text: str) -> None:
        with self._lock:
            self._pending.append(text)

    def flush(self, *, last: bool = False) -> None:
        with self._lock:
            if self._closed:
                return
            text, self._pending, self._closed = self._held + "".join(self._pending), [], last
            ready = _whole(text[: self._room]) if self._room else 0
            if self._room and len(text) > self._room:
                self._send(text[:ready] + "[The output is too long to follow. Its end comes when the job ends.]\n")
                self._room = 0
            else:
                self._send(text[:ready])
                self._room -= ready
            self._held = text[ready:]
            if not self._room and len(self._held) > TAIL:
                tail = self._held[-TAIL:]
                tail = tail.partition("\n")[2] or tail
                self._dropped += len(self._held) - len(tail)
                self._held = tail
            if last:
                self._send(f"[{self._dropped:,} characters left out]\n" * bool(self._dropped) + self._held)

    def _send(self, text: str) -> None:
        text = mask(text).encode(errors="replace").decode()
        for start in range(0, len(text), PIECE):
            self._write(text[start : start + PIECE])


def _whole(text: str) -> int:
    """How much of it can be masked without seeing what follows: whole lines, short of an unfinished private key."""
    end = max(text.rfind("\n"), text.rfind("\r")) + 1
    key = text.rfind("-----BEGIN ", 0, end)
    if key >= 0 and "-----END " not in text[key:end] and len(text) - key < 2 * PIECE:
        return key
    return end if len(text) - end < 2 * PIECE else len(text) - PIECE
