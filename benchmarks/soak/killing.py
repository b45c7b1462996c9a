"""SIGKILL at chosen moments. Left to chance nearly every kill would fall in start-up, so most wait for a write."""

import fcntl
import os
import random
import signal
import struct
import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import takewhile

import psutil

from benchmarks.harness import note
from benchmarks.soak.writers import Writer

_WRITE_LOCK = 120
"""The byte of the `-shm` file that a writer locks, as SQLite's "WAL-mode File Format" gives it."""
_FLOCK = struct.Struct("hhqqi4x")
_POLL = 0.001
_LAST = 8
"""With so few kills to go, a writer that has had its share is not started again."""
_AIMS = {"any time": 2, "lock taken": 4, "file touched": 4}


class Killer:
    """Shared by the writers' threads. `landed` counts kills by writer, and by whether it held the write lock."""

    def __init__(self, home: str, kills: int, writers: Sequence[Writer]) -> None:
        self._home, self._kills = home, kills
        # Each has its share, or those that start quickly would take nearly all.
        places = sorted((n / each.share, each.script.number) for each in writers for n in range(kills))
        self._due = Counter(number for _, number in places[:kills])
        self._abandoned = False
        self._counting = threading.Lock()
        self.landed: Counter[tuple[str, bool]] = Counter()

    def torment(self, writer: Writer, chance: random.Random) -> None:
        try:
            self._torment(writer, chance)
        except BaseException:
            self._abandoned = True
            raise

    def _torment(self, writer: Writer, chance: random.Random) -> None:
        """Have it write a few times in peace, then under fire until it dies, and so on until all kills are made."""
        with ThreadPoolExecutor(1) as pool:
            for _ in takewhile(lambda _: not self._abandoned, range(self._due[writer.script.number])):
                (aim,) = chance.choices(list(_AIMS), list(_AIMS.values()))
                for _ in range(0 if aim == "any time" else chance.randrange(6)):
                    writer.write()
                    time.sleep(chance.uniform(0, 0.05))
                while not self._abandoned:
                    over = threading.Event()
                    delay = chance.uniform(0, 0.5) if aim == "any time" else chance.expovariate(2_000)
                    shot = pool.submit(self._shoot, writer, aim, delay, over)
                    try:
                        writer.write()
                    finally:
                        over.set()
                    if shot.result():
                        writer.stop()
                        break
                    aim = "lock taken" if aim == "any time" else aim
        while self.landed.total() < self._kills and not self._abandoned:
            time.sleep(1)
            if self.landed.total() < self._kills - _LAST:
                writer.write()

    def _shoot(self, writer: Writer, aim: str, delay: float, over: threading.Event) -> bool:
        while aim != "any time" and not (writer.process and writer.process.pid == self._lock_holder()):
            if over.wait(_POLL):
                return False
        before = self._files()
        while aim == "file touched" and self._files() == before:
            if over.wait(_POLL):
                return False
        if over.wait(delay) or not (process := writer.process):
            return False
        # Stopped first, so that whether it holds the lock is known for the very moment at which it dies.
        process.send_signal(signal.SIGSTOP)
        with suppress(psutil.NoSuchProcess):
            while psutil.Process(process.pid).status() not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE):
                time.sleep(_POLL)
        writing = self._lock_holder() == process.pid
        process.kill()
        if process.wait() != -signal.SIGKILL:
            return False
        with self._counting:
            self.landed[writer.name, writing] += 1
            if self.landed.total() % 100 == 0:
                note(f"{self.landed.total():,} kills")
        return True

    def _lock_holder(self) -> int | None:
        with suppress(FileNotFoundError), open(os.path.join(self._home, "nexus.db-shm"), "rb", buffering=0) as file:
            asked = _FLOCK.pack(fcntl.F_RDLCK, os.SEEK_SET, _WRITE_LOCK, 1, 0)
            kind, *_, pid = _FLOCK.unpack(fcntl.fcntl(file, fcntl.F_GETLK, asked))
            return pid if kind == fcntl.F_WRLCK else None
        return None

    def _files(self) -> list[int]:
        """Differs once a commit has begun to reach the log, or the library's file is being replaced."""
        with suppress(FileNotFoundError):
            return [os.stat(os.path.join(self._home, name)).st_mtime_ns for name in ("", "nexus.db-wal")]
        return []
