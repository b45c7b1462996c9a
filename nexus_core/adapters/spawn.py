"""Reading a short program's output. Importing `subprocess` alone would take an eighth of the start hook's time."""

import os
import sys
import time

if sys.platform == "win32":

    def output(command: list[str], timeout: float) -> bytes | None:
        import subprocess

        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout, check=True)
        except (OSError, ValueError, subprocess.SubprocessError):
            return None
        return done.stdout

else:

    def output(command: list[str], timeout: float) -> bytes | None:
        """What it prints, or None if it cannot start, fails, or has to be killed for taking too long."""
        import select

        deadline = time.monotonic() + timeout
        reading, writing = os.pipe()
        streams = [
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_DUP2, writing, 1),
            (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
        ]
        with open(reading, "rb", buffering=0) as pipe:
            try:
                pid = os.posix_spawnp(command[0], command, os.environ, file_actions=streams)
            except (OSError, ValueError):
                return None
            finally:
                os.close(writing)
            poller, chunks, ended = select.poll(), [], False
            poller.register(pipe)
            try:
                while not ended and (left := deadline - time.monotonic()) > 0 and poller.poll(left * 1000):
                    chunks.append(pipe.read(2**16))
                    ended = not chunks[-1]
            finally:
                if not ended:
                    os.kill(pid, 9)
                failed = os.waitpid(pid, 0)[1]
        return b"".join(chunks) if ended and not failed else None
