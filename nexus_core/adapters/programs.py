"""Running another program so that it, and all that it starts, ends when we say so or when we die."""

import codecs
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple

from nexus_core.errors import Invalid, Unavailable

OUTPUT_LIMIT = 1_000_000
"""Characters kept of each stream: its beginning and its end."""

_POLL = 0.05
_GRACE = 1.0
# Our end of this pipe closes however we die, even by SIGKILL, and the shell then ends the group.
_WATCHER = 'read _; kill -s TERM -- "-$0" && sleep 1; kill -s KILL -- "-$0"'


class Outcome(NamedTuple):
    exit_code: int | None
    """None when it was ended for taking too long."""
    stdout: str
    stderr: str
    truncated: bool
    seconds: float


@contextmanager
def started(command: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """A program in a process group of its own, which ends with the block. `options` are those of `Popen`."""
    try:
        child = subprocess.Popen(_as_passed(command), start_new_session=True, **options)
    except OSError as error:
        raise Unavailable(f"{command[0]} cannot be run: {error}.", "Check its name, and that it is on PATH.") from error
    except ValueError as error:
        raise Invalid(f"The command cannot be run: {error}.", "Remove that character.") from error
    watcher = None
    try:
        if sys.platform != "win32":
            quiet = subprocess.DEVNULL
            watch = ["/bin/sh", "-c", _WATCHER, str(child.pid)]
            watcher = subprocess.Popen(watch, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True)
        yield child
    finally:
        end(child)
        if watcher:
            with watcher:
                watcher.kill()


def _as_passed(command: Sequence[str]) -> Sequence[str]:
    """`cmd /s /c` takes its text between two quotes, and does not understand the escapes that `Popen` would add."""
    if sys.platform == "win32" and list(command[1:-1]) == ["/d", "/s", "/c"]:
        return f'{subprocess.list2cmdline(command[:-1])} "{command[-1]}"'
    return command


def end(child: "subprocess.Popen[bytes]") -> None:
    """End its group, and those of its descendants that have left the group. It gets a second to drop its locks."""
    if child.poll() is None:
        import psutil

        descendants = []
        with suppress(psutil.Error):
            descendants = psutil.Process(child.pid).children(recursive=True)
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                os.killpg(child.pid, signal.SIGTERM)
                child.wait(_GRACE)
        with suppress(psutil.Error):
            descendants += psutil.Process(child.pid).children(recursive=True) if child.poll() is None else []
        for descendant in descendants:
            with suppress(psutil.Error):
                descendant.kill()
        child.kill()
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
    child.wait()


def run(
    command: Sequence[str],
    *,
    timeout: float,
    cwd: str | None = None,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    check: Callable[[], None] = lambda: None,
    on_output: Callable[[str], None] = lambda _: None,
    on_errors: Callable[[str], None] | None = None,
    on_start: Callable[["subprocess.Popen[bytes]"], None] = lambda _: None,
    limit: int = OUTPUT_LIMIT,
) -> Outcome:
    """Run it to its end. `check` and `on_output` are called on this thread, and raising from either ends it.

    `on_output` gets both streams, unless `on_errors` takes the second.
    """
    began, pipe = time.monotonic(), subprocess.PIPE
    kept = _Ends(limit), _Ends(limit)
    pieces: queue.Queue[tuple[int, str | None]] = queue.Queue(64)
    abandoned = threading.Event()
    with started(command, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0) as child:
        on_start(child)
        threading.Thread(target=_feed, args=(child.stdin, stdin), daemon=True).start()
        for index, stream in enumerate((child.stdout, child.stderr)):
            threading.Thread(target=_drain, args=(stream, index, pieces, abandoned), daemon=True).start()
        open_streams, idle = 2, 0.0
        try:
            while time.monotonic() - began < timeout and (open_streams or child.poll() is None):
                check()
                if not open_streams:
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(_POLL)
                    continue
                finished = child.poll() is not None
                try:
                    index, text = pieces.get(timeout=_POLL)
                except queue.Empty:
                    if finished:  # Something that it left behind holds the pipes open.
                        end(child)
                        if (idle := idle + _POLL) > _GRACE:
                            break
                    continue
                if text is None:
                    open_streams -= 1
                else:
                    kept[index].add(text)
                    (on_errors if index and on_errors else on_output)(text)
            code = child.poll()
        finally:
            abandoned.set()
    return Outcome(code, str(kept[0]), str(kept[1]), any(each.dropped for each in kept), time.monotonic() - began)


def _feed(stream: IO[bytes], text: str) -> None:
    with suppress(OSError), stream:
        rest = memoryview(text.encode(errors="replace"))
        while rest:
            rest = rest[stream.write(rest) :]


def _drain(
    stream: IO[bytes], index: int, pieces: "queue.Queue[tuple[int, str | None]]", abandoned: threading.Event
) -> None:
    def hand_over(text: str | None) -> None:
        while not abandoned.is_set():
            with suppress(queue.Full):
                return pieces.put((index, text), timeout=_POLL)
        return None

    with stream:
        for text in codecs.iterdecode(iter(lambda: stream.read(2**16), b""), "utf-8", "replace"):
            hand_over(text)
    hand_over(None)


class _Ends:
    """The first and last parts of a text of any length."""

    def __init__(self, limit: int) -> None:
        self._half = self._room = limit // 2
        self._head: list[str] = []
        self._tail: deque[str] = deque()
        self._after_head = self._in_tail = 0

    @property
    def dropped(self) -> int:
        return max(0, self._after_head - self._half)

    def add(self, text: str) -> None:
        head, rest = text[: self._room], text[self._room :]
        if head:
            self._head.append(head)
            self._room -= len(head)
        if rest:
            self._tail.append(rest)
            self._after_head += len(rest)
            self._in_tail += len(rest)
        while self._tail and self._in_tail - len(self._tail[0]) >= self._half:
            self._in_tail -= len(self._tail.popleft())

    def __str__(self) -> str:
        gap = f"\n[{self.dropped:,} characters left out]\n" if self.dropped else ""
        return "".join(self._head) + gap + "".join(self._tail)[max(0, self._in_tail - self._half) :]
