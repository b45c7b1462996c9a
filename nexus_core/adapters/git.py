"""The little that Nexus needs from git on every call.

Finding the repository reads its files and starts no process. GitPython takes longer to import than a hook may run.
"""

import os
import re
import time

from nexus_core.adapters import paths, spawn

TIMEOUT = 2.0


class Place:
    """Where a folder is: its worktree, and the repository that all of its worktrees share."""

    is_here = True
    project = known_as = ""
    """Only a folder that is not here, but with a hub's visitor, has these."""

    def __init__(self, folder: str, *, deadline: float | None = None) -> None:
        self._deadline = deadline
        self.folder = self.worktree = self.root = folder
        self.remote = self._git_dir = self._common = ""
        current = folder
        while os.path.isabs(current):
            if git_dir := _git_dir(current):
                common = paths.canonical(_read(os.path.join(git_dir, "commondir")) or ".", git_dir)
                self.worktree, self._git_dir, self._common = current, git_dir, common
                self.root = current if common == git_dir else common.removesuffix("/.git")
                self.remote = _remote(_read(os.path.join(common, "config")))
                break
            current, name = os.path.split(current)
            if not name:
                break

    @property
    def in_git(self) -> bool:
        return bool(self._git_dir)

    @property
    def has_linked_worktrees(self) -> bool:
        return self.in_git and os.path.isdir(os.path.join(self._common, "worktrees"))

    @property
    def branch(self) -> str:
        head = _read(os.path.join(self._git_dir, "HEAD")) if self.in_git else ""
        return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else ""

    def run(self, *arguments: str, timeout: float = TIMEOUT) -> str | None:
        """What git prints, or None if it is missing, fails or is too slow. It never takes the index lock."""
        if not self.in_git:
            return None
        if self._deadline is not None:
            timeout = min(timeout, max(self._deadline - time.monotonic(), 0.2))
        command = ["git", "--no-optional-locks", "-c", "core.quotePath=false", "-C", self.worktree, *arguments]
        output = spawn.output(command, timeout)
        return None if output is None else output.decode(errors="replace")

    def head(self) -> str:
        """The commit that is checked out. Git itself is asked only when the branch has no file of its own."""
        loose = _read(os.path.join(self._common, "refs", "heads", self.branch)) if self.branch else ""
        return loose if loose.isalnum() else (self.run("rev-parse", "--verify", "--quiet", "HEAD") or "").strip()

    def status(self) -> tuple[str, list[str]] | None:
        """The commit that is checked out, and the files that differ from it, untracked ones included."""
        output = self.run("status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "-z")
        if output is None:
            return None
        head, files = "", []
        for entry in output.split("\0"):
            if entry.startswith("# branch.oid ") and not entry.endswith("(initial)"):
                head = entry.split()[-1]
            elif fields := {"1": 8, "u": 10, "?": 1}.get(entry[:1]):
                files.append(entry.split(" ", fields)[-1])
        return head, files

    def commits(self, *, after: str, since: str, limit: int, new: bool = False) -> list[str]:
        """`hash subject`, newest first, after a commit; or since a time, where that commit is unknown or gone.

        With `new` both must hold, which leaves out older commits that a pull or a checkout brought in.
        """
        log = ("log", "--no-show-signature", "--format=%h %s", f"--max-count={limit}")
        recent = f"--since={since[:19]}Z"
        output = self.run(*log, *[recent] * new, f"{after}..HEAD", "--") if re.fullmatch("[0-9a-f]+", after) else None
        if output is None:
            output = self.run(*log, recent) or ""
        return [line for line in output.split("\n") if line]


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read().strip()
    except (OSError, ValueError):
        return ""


def _git_dir(folder: str) -> str:
    """`.git` is the git directory, or in a linked worktree or a submodule a file that names it."""
    marker = os.path.join(folder, ".git")
    if os.path.isfile(marker):
        marker = os.path.join(folder, _read(marker).removeprefix("gitdir: "))
    return paths.canonical(marker) if os.path.exists(os.path.join(marker, "HEAD")) else ""


def _remote(config: str) -> str:
    """`host/owner/name` of origin, else of the first remote: the same over SSH and HTTPS, and without credentials."""
    urls: dict[str, str] = {}
    section = ""
    for line in config.splitlines():
        key, _, value = line.strip().partition("=")
        if key.startswith("["):
            section = key
        elif section.startswith("[remote ") and key.strip().lower() == "url":
            urls.setdefault(section, value.strip().strip('"'))
    url = urls.get('[remote "origin"]') or next(iter(urls.values()), "")
    if not url or paths.looks_like_path(url):
        # A relative remote names a different place from each clone.
        return "" if url.startswith(".") or not url else paths.identity(paths.canonical(url)).removesuffix(".git")
    _, has_scheme, rest = url.rpartition("://")
    host, _, path = rest.partition("/" if has_scheme else ":")
    return f"{host.rpartition('@')[2].partition(':')[0]}/{path.strip('/').removesuffix('.git')}".lower()
