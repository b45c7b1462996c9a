"""A program in a pseudo-terminal, with the time at which each of its frames arrived. Linux and macOS only."""

import fcntl
import os
import pty
import queue
import re
import struct
import subprocess
import termios
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import psutil
import pyte

from benchmarks.harness import Command

COLUMNS, LINES = 140, 40
# Told that the terminal has synchronised output, Textual marks the end of each frame.
_ASKS, _HAS_IT, _FRAME_END = b"\x1b[?2026$p", b"\x1b[?2026;2$y", b"\x1b[?2026l"
_LOADING = re.compile(r"… (Loading|asking|Reading|Adding)")
_ESCAPE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_STILL_SECONDS = 0.3
_PATIENCE = 60


class Ended(RuntimeError):
    """The program has gone. The argument is what it wrote after its last frame."""


class Terminal:
    """Frames are dated as they arrive and drawn later, so the time that drawing them here takes is not counted."""

    def __init__(self, command: Command, cwd: str | Path, env: Mapping[str, str]) -> None:
        self._ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", LINES, COLUMNS, 0, 0))
        self._screen = pyte.Screen(COLUMNS, LINES)
        self._stream = pyte.ByteStream(self._screen)
        self._frames: queue.Queue[tuple[float, bytes]] = queue.Queue()
        self._last_words = ""
        self.text = ""
        self.began = time.perf_counter()
        """When the program was started, or a key last sent."""
        env = {**env, "TERM": "xterm-256color", "COLORTERM": "truecolor"}
        self.process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, cwd=cwd, env=env)
        os.close(theirs)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self._reader.join()
        os.close(self._ours)

    def _read(self) -> None:
        pending = b""
        with suppress(OSError):
            while chunk := os.read(self._ours, 1 << 16):
                if _ASKS in chunk:
                    os.write(self._ours, _HAS_IT)
                *frames, pending = (pending + chunk).split(_FRAME_END)
                for frame in frames:
                    self._frames.put((time.perf_counter(), frame))
        self._last_words = pending.decode(errors="replace")
        self._frames.put((0, b""))

    def _draw(self, seconds: float) -> float | None:
        """Draw the next frame, if one comes in that time, and say when it came."""
        try:
            at, frame = self._frames.get(timeout=max(seconds, 0))
        except queue.Empty:
            return None
        if not at:
            raise Ended(self._last_words)
        self._stream.feed(frame)
        rows = (self._screen.buffer[y] for y in range(LINES))
        self.text = "\n".join("".join(row[x].data for x in range(COLUMNS)) for row in rows)
        return at

    def press(self, keys: str = "") -> "Terminal":
        while self._draw(0):
            pass
        self.began = time.perf_counter()
        with suppress(OSError):  # If the program has gone, the next wait says so.
            os.write(self._ours, keys.encode())
        return self

    def until(self, holds: Callable[[str], bool]) -> float:
        """Seconds until the first frame whose text passes a test."""
        while at := self._draw(self.began + _PATIENCE - time.perf_counter()):
            if holds(self.text):
                return at - self.began
        raise RuntimeError(f"The screen never showed what was expected:\n{self.text}")

    def until_sent(self, keys: str, pattern: str) -> re.Match[str]:
        """Press keys, and find a pattern in the text of a later frame. Nothing is drawn, so `text` goes stale."""
        pressed = time.perf_counter()
        with suppress(OSError):
            os.write(self._ours, keys.encode())
        seen = ""
        with suppress(queue.Empty):
            while (left := pressed + 5 * _PATIENCE - time.perf_counter()) > 0:
                at, frame = self._frames.get(timeout=left)
                if not at:
                    raise Ended(self._last_words)
                seen = _ESCAPE.sub("", frame.decode(errors="replace"))
                if at > pressed and (found := re.search(pattern, seen)):
                    return found
        raise RuntimeError(f"No frame had {pattern}. The last was:\n{seen}")

    def until_still(self) -> float:
        """Seconds until the last change of text, once nothing says that it is loading and no more frames come."""
        before = self.text
        taken = self.until(lambda text: text != before)
        while _LOADING.search(self.text) or not self._frames.empty() or self._more_comes():
            before = self.text
            if not (at := self._draw(self.began + _PATIENCE - time.perf_counter())):
                raise RuntimeError(f"The screen never finished loading:\n{self.text}")
            if self.text != before:
                taken = at - self.began
        return taken

    def _more_comes(self) -> bool:
        time.sleep(_STILL_SECONDS)
        return not self._frames.empty()

    def cpu_seconds(self) -> float:
        """With that of the programs that it ran, such as git."""
        return sum(psutil.Process(self.process.pid).cpu_times()[:4])

    def megabytes(self) -> float:
        return psutil.Process(self.process.pid).memory_info().rss / 1e6
