"""A small file system that can really be filled and made read-only: a tmpfs, in a mount namespace of our own."""

import errno
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_UNSHARE = ("unshare", "--map-root-user", "--mount")
_INSIDE = "SOAK_HAS_OWN_MOUNTS"


def can_mount() -> bool:
    """Some systems, and most containers, allow no such namespace."""
    try:
        trial = [*_UNSHARE, "mount", "-t", "tmpfs", "tmpfs", str(Path(__file__).parent)]
        return subprocess.run(trial, capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def enter_namespace() -> bool:
    """Start this program again where its mounts are seen by nobody else, and end with it. False if that cannot be."""
    if _INSIDE not in os.environ and can_mount():
        os.execvpe(_UNSHARE[0], [*_UNSHARE, sys.executable, *sys.orig_argv[1:]], os.environ | {_INSIDE: "1"})
    return _INSIDE in os.environ


class Disk:
    def __init__(self, folder: Path, size: int) -> None:
        self.folder = folder
        folder.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder], check=True)

    def close(self) -> None:
        subprocess.run(["umount", "--lazy", self.folder], check=True)

    @contextmanager
    def full(self, *, spare: int) -> Iterator[None]:
        """With a few bytes to spare, the disk runs out in the middle of a write."""
        ballast = self.folder / "ballast"
        with ballast.open("wb", buffering=0) as file:
            try:
                while file.write(bytes(2**20)):
                    pass
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
            file.truncate(file.tell() - spare)
        try:
            yield
        finally:
            ballast.unlink()

    @contextmanager
    def read_only(self) -> Iterator[None]:
        """Linux refuses this while a file is open for writing, so the writers must have been stopped."""
        self._remount("ro")
        try:
            yield
        finally:
            self._remount("rw")

    def _remount(self, mode: str) -> None:
        subprocess.run(["mount", "-o", f"remount,bind,{mode}", self.folder], check=True)
