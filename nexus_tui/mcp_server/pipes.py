"""The process's real stdin and stdout, kept for the protocol. It needs no SDK, so it works while that loads."""

import json
import os
import re
import sys
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import NamedTuple

FRAME_LIMIT = 2**20
"""Bytes in one message from a client."""

_ID = rb'"id"\s*:\s*(-?(?:0|[1-9]\d{0,17})(?!\d)|"[ !#-\[\]-~]{0,100}")'
_PLAIN = rb'"\w+"\s*:\s*"[^"\\]*"'
_ID_FIRST = rb"^\s*\{\s*(?:" + _PLAIN + rb"\s*,\s*)*" + _ID
_ID_LAST = _ID + rb"(?:\s*,\s*" + _PLAIN + rb")*\s*\}\s*$"


class TooLarge(NamedTuple):
    """A message past the limit, which was never held."""

    id: int | str | None


Frame = str | TooLarge
"""A line from the client. The empty one is the end of its input."""


class Pipes:
    """Programs that we start cannot read this input. If `guarded`, whatever else is printed goes to stderr."""

    def __init__(self, *, guarded: bool) -> None:
        sys.stdout.flush()
        self._input, self._output = open(os.dup(0), "rb"), open(os.dup(1), "wb", buffering=2**20)  # noqa: SIM115
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        if guarded:
            os.dup2(2, 1)
        self._frames: SimpleQueue[Frame] = SimpleQueue()
        self.on_frame: Callable[[], object] = bool
        """Called on the reading thread, once `read` has something to give."""
        threading.Thread(target=self._take_in, name="stdin", daemon=True).start()

    def read(self, wait: float = 0) -> Frame | None:
        try:
            return self._frames.get(timeout=wait)
        except Empty:
            return None

    def write(self, line: str) -> None:
        """Blocks while the client is not reading. Its requests are still taken in, so neither waits for the other."""
        self._output.write(line.encode())
        self._output.flush()

    def _take_in(self) -> None:
        try:
            while line := self._input.readline(FRAME_LIMIT + 2):
                fits = len(line.removesuffix(b"\n").removesuffix(b"\r")) <= FRAME_LIMIT
                self._frames.put(line.decode(errors="replace") if fits else self._skip(line))
                self.on_frame()
        finally:
            self._frames.put("")
            self.on_frame()

    def _skip(self, start: bytes) -> TooLarge:
        """Clients put the id before or after the parameters, so both ends are searched."""
        end = start[-300:]
        while not end.endswith(b"\n") and (more := self._input.readline(FRAME_LIMIT)):
            end = (end + more)[-300:]
        found = re.search(_ID_FIRST, start[:300]) or re.search(_ID_LAST, end)
        return TooLarge(json.loads(found[1]) if found else None)
