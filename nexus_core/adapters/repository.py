"""Any repository on this machine. GitPython opens it; git runs through `programs`, so that it can be cancelled.

Hooks use `git.py` instead, which is far quicker to import.
"""

import os
import shlex
from collections import Counter
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any

from nexus_core.adapters import programs
from nexus_core.clock import stamp
from nexus_core.errors import Cancelled, Conflict, NexusError, NotFound, TimedOut
from nexus_core.masking import mask
from nexus_core.text import clip, ends, one_line, size

READ_TIMEOUT = 10.0
LONGEST_LOG = 5_000
OUTPUT_LIMIT = 200_000_000
DIFF_LIMIT = 500_000
READING_DIFFS = ("--no-color", "--no-ext-diff", "--no-textconv")
_LOG = ("log", "--no-show-signature", f"--max-count={LONGEST_LOG}")
# Set when Nexus is itself run by a git hook, and they would send git to that repository.
_ELSEWHERE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
_QUIET = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_EDITOR": "true", "LANGUAGE": "C"}


class GitFailed(NexusError):
    """Git ran to its end and refused."""


class Repository:
    """A worktree. Every failure leaves as a `NexusError`; `NotFound` means that no repository is there.

    Args:
        check: Called while git runs. Raising from it ends git and its hooks.
        env: The variables of git and its hooks, in place of this process's own.
    """

    def __init__(
        self, folder: str, check: Callable[[], None] = lambda: None, env: Mapping[str, str] | None = None
    ) -> None:
        try:
            import git
        except ImportError as error:
            raise NexusError("git is not installed.", "Install it, and put it on PATH.") from error
        self.folder, self._check, self._env = folder, check, env
        self.commands: list[str] = []
        """What has been run, as the user would type it."""
        try:
            self._repo = git.Repo(folder, expand_vars=False)
        except git.NoSuchPathError:
            raise NotFound(f"{folder} is gone.", "If it moved, see `nexus projects --help` to merge it.") from None
        except (git.GitError, OSError, ValueError) as error:
            raise NotFound(f"{folder} is not a git repository.", "Run `git init` there.") from error

    def run(self, *arguments: str, timeout: float = READ_TIMEOUT) -> str:
        """What git prints, without its last line end."""
        return self.outcome(*arguments, timeout=timeout).stdout.removesuffix("\n")

    def outcome(self, *arguments: str, timeout: float = READ_TIMEOUT, **options: Any) -> programs.Outcome:
        """Both of git's streams. `options` are those of `programs.run`."""
        self.commands.append(mask(shlex.join(["git", *arguments])))
        return run_git(self.folder, *arguments, timeout=timeout, check=self._check, env=self._env, **options)

    def remotes(self) -> list[str]:
        return [remote.name for remote in self._repo.remotes]

    def changes(self, *pathspecs: str) -> dict[str, Any]:
        """`branch`, `upstream`, `ahead`, `behind`, and `files`: each one's two letters from `git status`."""
        found: dict[str, Any] = {"branch": "", "upstream": None, "ahead": None, "behind": None, "files": {}}
        options = ("--porcelain=v2", "--branch", "--no-renames", "--untracked-files=all", "-z")
        for entry in self.run("status", *options, "--", *pathspecs).split("\0"):
            match entry.split(" "):
                case ["#", "branch.head" | "branch.upstream" as fact, name]:
                    found["branch" if fact == "branch.head" else "upstream"] = name
                case ["#", "branch.ab", ahead, behind]:
                    found |= {"ahead": int(ahead), "behind": -int(behind)}
                case ["?", *_]:
                    found["files"].setdefault(entry[2:], "??")
                case ["1", letters, *_]:
                    found["files"][entry.split(" ", 8)[-1]] = letters
                case ["u", *_]:
                    found["files"][entry.split(" ", 10)[-1]] = "UU"
        return found

    def status(self) -> dict[str, Any]:
        """`branch`, `changed` and `untracked` paths, `conflicts`, and `ahead` and `behind` if there is an upstream."""
        found = self.changes()
        return {name: found[name] for name in ("branch", "ahead", "behind")} | {
            "changed": [path for path, letters in found["files"].items() if letters != "??"],
            "untracked": [path for path, letters in found["files"].items() if letters == "??"],
            "conflicts": list(found["files"].values()).count("UU"),
        }

    def diff(self, *arguments: str) -> dict[str, Any]:
        """`diff`, with secrets masked, and whether it is `truncated`."""
        text = self.outcome("diff", *READING_DIFFS, *arguments, timeout=60, limit=2 * DIFF_LIMIT + 20_000).stdout
        text = text.removesuffix("\n")
        return {"diff": clip(mask(text[: DIFF_LIMIT + 10_000]), DIFF_LIMIT), "truncated": size(text) > DIFF_LIMIT}

    def commit(self, message: str, *arguments: str, all: bool, timeout: float, **options: Any) -> dict[str, str]:
        """The new `commit`, git's `output`, and as `command` what has run since `commands` was cleared."""
        before, command = self._head(), ("commit", *["--all"] * all, f"--message={message}", *arguments)
        try:
            output = self.outcome(*command, timeout=timeout, **options).stdout
        except (Cancelled, TimedOut) as error:
            if self._head() == before:
                staged = " New files may have been staged." * (len(self.commands) > 1)
                raise type(error)(error.message, f"Nothing was committed.{staged}") from None
            output = "The commit was made, and then its hooks were stopped."
        return {"command": " && ".join(self.commands), "output": mask(output.strip()), "commit": self._head()}

    def _head(self) -> str:
        """It cannot be cancelled, since it tells what a cancelled commit has done."""
        try:
            return run_git(self.folder, "rev-parse", "--short", "HEAD", timeout=READ_TIMEOUT).stdout.strip()
        except GitFailed:
            return ""

    def require_resolved(self, status: Mapping[str, Any], name: str) -> None:
        """`commit --all` would take conflict markers for a resolution."""
        if status["conflicts"]:
            raise Conflict(f"{name} has unresolved merge conflicts.", "Resolve and add them, then commit.")

    def generated(self) -> set[str]:
        """The tracked files that .gitattributes marks as generated or vendored."""
        marks = [f":(attr:linguist-{mark}{value})" for mark in ("generated", "vendored") for value in ("", "=true")]
        return {path for mark in marks for path in self.run("ls-files", "-z", "--", mark).split("\0") if path}

    def has_commits(self) -> bool:
        try:
            return bool(self.run("rev-parse", "--verify", "--quiet", "HEAD"))
        except GitFailed:
            return False

    def commits(self, *, since: str = "", limit: int = LONGEST_LOG) -> list[dict[str, str]]:
        """Those on any local branch."""
        bounds = [f"--max-count={limit}", *([f"--since={since[:19]}Z"] if since else [])]
        return self.log(*bounds, "--ignore-missing", "--branches", "HEAD")

    def log(self, *arguments: str) -> list[dict[str, str]]:
        """Newest first, each with `hash`, `at`, `author` and `subject`."""
        output = self.run(*_LOG, "-z", "--format=%h%n%ct%n%an%n%s", *arguments)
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


def git_variables(env: Mapping[str, str] | None = None) -> dict[str, str]:
    """With these, git keeps to its folder, and can neither ask for a password nor, while reading, lock the index."""
    return {name: value for name, value in (env or os.environ).items() if name not in _ELSEWHERE} | _QUIET


def run_git(
    folder: str,
    *arguments: str,
    timeout: float,
    limit: int = OUTPUT_LIMIT,
    env: Mapping[str, str] | None = None,
    **options: Any,
) -> programs.Outcome:
    """Git in any folder."""
    command = ["git", "-c", "core.quotePath=false", *arguments]
    done = programs.run(command, cwd=folder, env=git_variables(env), timeout=timeout, limit=limit, **options)
    advice = f"Run it in {folder} to see more."
    if done.exit_code is None:
        raise TimedOut(f"git {arguments[0]} took more than {timeout:.0f} s, and was stopped.", advice)
    if done.exit_code:
        reason = ends(one_line(mask(f"{done.stderr[-2_000:]} {done.stdout[-2_000:]}"), 4_000), 900)
        raise GitFailed(f"git {arguments[0]} failed: {reason}", advice)
    return done


def per_day(times: list[str], days: list[str]) -> list[int]:
    """How many of the stored times fall on each of the local days."""
    counts = Counter(datetime.fromisoformat(each).astimezone().date().isoformat() for each in times)
    return [counts[day] for day in days]


def _time(seconds: str) -> str:
    """A commit can claim any date."""
    return stamp(datetime.fromtimestamp(min(int(seconds) if seconds.isdecimal() else 0, 2**34), UTC))
