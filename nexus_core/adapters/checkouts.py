"""Cached copies of the git repositories that the user names in settings. `URL#NAME` picks a branch or tag."""

import hashlib
import os
import re
import shutil
import stat
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from nexus_core.adapters import files, programs
from nexus_core.adapters.repository import git_variables
from nexus_core.errors import Busy, Invalid, Unavailable
from nexus_core.masking import mask
from nexus_core.text import one_line

TIMEOUT = 120.0
_URL = r"(?i)(?:https?|ssh|git|file)://.+|\w[\w.-]*@\w[\w.-]*:.+"
# Links become plain files, so that a repository cannot point a reader at the user's own.
_CLONE = "git clone --quiet --depth 1 --no-tags --template= --config core.symlinks=false"


class Checkout(NamedTuple):
    folder: Path
    commit: str
    fetched_at: datetime


def is_url(source: str) -> bool:
    return bool(re.fullmatch(_URL, source))


def label(url: str) -> str:
    """The URL without a login, fit to show and to store."""
    return mask(re.sub(r"(?i)^(https?://)[^/]*@", r"\1", url))


def cached(home: str, url: str) -> Checkout | None:
    """The copy from the last fetch, if there was one. This starts no program."""
    pointer = _folder(home, url) / "current"
    try:
        commit, fetched_at = pointer.read_text(encoding="utf-8"), pointer.stat().st_mtime
    except FileNotFoundError:
        return None
    folder = pointer.with_name(commit)
    return Checkout(folder, commit, datetime.fromtimestamp(fetched_at, UTC)) if folder.is_dir() else None


def fetch(home: str, url: str, *, timeout: float = TIMEOUT, check: Callable[[], None] = lambda: None) -> Checkout:
    """Get the newest commit's files. If that fails, the earlier copy stays as it was."""
    from filelock import FileLock, Timeout

    if not is_url(url):
        raise Invalid(f"{one_line(label(url))} is not a git URL.", "Use https://, ssh://, file:// or user@host:path.")
    folder = _folder(home, url)
    os.makedirs(home, mode=0o700, exist_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / "lock", timeout=timeout):
            earlier, fresh = cached(home, url), folder / "partial"
            try:
                _remove(fresh)
                commit = _clone(url, fresh, timeout, check)
                if not (folder / commit).exists():
                    fresh.rename(folder / commit)
            finally:
                _remove(fresh)
            files.replace(folder / "current", commit.encode())
            # Someone may still be reading the copy before this one.
            for copy in folder.iterdir():
                if copy.is_dir() and copy.name not in (commit, earlier and earlier.commit):
                    _remove(copy)
    except Timeout:
        raise Busy(f"Another process is fetching {label(url)}.", "Try again in a moment.") from None
    return Checkout(folder / commit, commit, datetime.now(UTC))


def _folder(home: str, url: str) -> Path:
    return Path(home, "checkouts", hashlib.sha256(label(url).encode()).hexdigest()[:16])


def _clone(url: str, target: Path, timeout: float, check: Callable[[], None]) -> str:
    address, _, branch = url.partition("#")
    env = git_variables() | {"GIT_LFS_SKIP_SMUDGE": "1"}
    clone = [*_CLONE.split(), *[f"--branch={branch}"] * bool(branch), "--", address, str(target)]
    for command in (clone, ["git", "-C", str(target), "rev-parse", "--verify", "HEAD"]):
        done = programs.run(command, timeout=timeout, env=env, check=check)
        if done.exit_code != 0:
            said = mask(done.stderr.replace(address, label(address))) if command is clone else "it has no commits"
            reason = "git took too long" if done.exit_code is None else one_line(said, 300).rstrip(".")
            raise Unavailable(f"{label(url)} cannot be fetched: {reason}.", "Check that `git clone` of it works.")
    # Its settings hold the URL, with any login in it.
    _remove(target / ".git")
    return done.stdout.strip()


def _remove(folder: Path) -> None:
    if folder.exists():
        if os.name == "nt":  # Git's objects are read-only, and Windows does not delete such files.
            for file in folder.rglob("*"):
                file.chmod(stat.S_IWRITE)
        shutil.rmtree(folder)
