"""Any repository on this machine, through GitPython. Hooks use `git.py` instead, which is far quicker to import."""

import os
import shlex
from collections import Counter
from datetime import UTC, datetime
from typing import Any

from nexus_core.clock import stamp
from nexus_core.errors import NexusError, NotFound
from nexus_core.masking import mask
from nexus_core.text import one_line

READ_TIMEOUT = 10.0
LONGEST_LOG = 5_000
_LOG = ("log", "--no-show-signature", f"--max-count={LONGEST_LOG}")


class Repository:
    """A worktree. Every failure leaves as a `NexusError`; `NotFound` means that no repository is there."""

    def __init__(self, folder: str) -> None:
        try:
            import git
        except ImportError as error:
            raise NexusError("git is not installed.", "Install it, and put it on PATH.") from error
        self.folder = folder
        self.commands: list[str] = []
        """What has been run, as the user would type it."""
        try:
            self._repo = git.Repo(folder, expand_vars=False)
        except git.NoSuchPathError:
            raise NotFound(f"{folder} is gone.", "If it moved, see `nexus projects --help` to merge it.") from None
        except (git.GitError, OSError, ValueError) as error:
            raise NotFound(f"{folder} is not a git repository.", "Run `git init` there.") from error

    def run(self, *arguments: str, timeout: float = READ_TIMEOUT) -> str:
        """What git prints. It can neither ask for a password nor, while reading, take the index lock."""
        import git

        self.commands.append(shlex.join(["git", *arguments]))
        options: dict[str, Any] = {
            "env": {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"},
            "stdout_as_string": False,
            "with_extended_output": True,
            "with_exceptions": False,
        }
        if os.name != "nt":
            # Without a terminal of its own, ssh fails instead of drawing a prompt over the cockpit.
            options |= {"kill_after_timeout": timeout, "start_new_session": True}
        try:
            code, output, errors = self._repo.git.execute(["git", "-c", "core.quotePath=false", *arguments], **options)
        except (git.GitError, ValueError) as error:
            code, output, errors = 1, b"", str(error)
        text = output.decode(errors="replace")
        if code:
            reason = one_line(mask(f"{errors} {text}"[-2_000:]), 600)
            raise NexusError(f"git {arguments[0]} failed: {reason}", f"Run it in {self.folder} to see more.")
        return text

    def status(self) -> dict[str, Any]:
        """`branch`, `changed` and `untracked` paths, `conflicts`, and `ahead` and `behind` if there is an upstream."""
        found: dict[str, Any] = {"branch": "", "changed": [], "untracked": [], "conflicts": 0}
        found |= {"ahead": None, "behind": None}
        options = ("--porcelain=v2", "--branch", "--no-renames", "--untracked-files=all", "-z")
        for entry in self.run("status", *options).split("\0"):
            match entry.split(" "):
                case ["#", "branch.head", name]:
                    found["branch"] = name
                case ["#", "branch.ab", ahead, behind]:
                    found |= {"ahead": int(ahead), "behind": -int(behind)}
                case ["?", *_]:
                    found["untracked"].append(entry[2:])
                case ["1" | "u" as sort, *_]:
                    found["changed"].append(entry.split(" ", 8 if sort == "1" else 10)[-1])
                    found["conflicts"] += sort == "u"
        return found

    def generated(self) -> set[str]:
        """The tracked files that .gitattributes marks as generated or vendored."""
        marks = [f":(attr:linguist-{mark}{value})" for mark in ("generated", "vendored") for value in ("", "=true")]
        return {path for mark in marks for path in self.run("ls-files", "-z", "--", mark).split("\0") if path}

    def has_commits(self) -> bool:
        try:
            return bool(self.run("rev-parse", "--verify", "--quiet", "HEAD"))
        except NexusError:
            return False

    def commits(self, *, since: str = "", limit: int = LONGEST_LOG) -> list[dict[str, str]]:
        """Those on any local branch, newest first, each with `hash`, `at`, `author` and `subject`."""
        bounds = [f"--max-count={limit}", *([f"--since={since[:19]}Z"] if since else [])]
        output = self.run(*_LOG, *bounds, "-z", "--format=%h%n%ct%n%an%n%s", "--ignore-missing", "--branches", "HEAD")
        entries = [entry.split("\n", 3) for entry in output.split("\0") if entry]
        return [
            {"hash": short, "at": _time(seconds), "author": one_line(author), "subject": one_line(mask(subject))}
            for short, seconds, author, subject in entries
        ]

    def churn(self, since: str) -> list[tuple[str, list[str]]]:
        """The subject and the files of each commit on this branch since a time."""
        arguments = ("--no-merges", "--no-renames", "--name-only", "-z", "--format=%x01%s", f"--since={since[:19]}Z")
        found = []
        for entry in self.run(*_LOG, *arguments, "--ignore-missing", "HEAD").split("\x01")[1:]:
            subject, *names = entry.split("\0")
            found.append((subject, [name for name in (each.removeprefix("\n") for each in names) if name]))
        return found


def per_day(times: list[str], days: list[str]) -> list[int]:
    """How many of the stored times fall on each of the local days."""
    counts = Counter(datetime.fromisoformat(each).astimezone().date().isoformat() for each in times)
    return [counts[day] for day in days]


def _time(seconds: str) -> str:
    """A commit can claim any date."""
    return stamp(datetime.fromtimestamp(min(int(seconds) if seconds.isdecimal() else 0, 2**34), UTC))
