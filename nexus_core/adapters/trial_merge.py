"""Finding out how a merge would go, without touching a worktree, an index or a branch. It needs git 2.38."""

import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Mapping, Sequence

from nexus_core.adapters import programs
from nexus_core.adapters.repository import OUTPUT_LIMIT, GitFailed, git_variables
from nexus_core.text import one_line

LARGEST_FILE = 2_000_000
MOST_FILES = 5_000
"""Of a worktree's uncommitted files."""

_NAMES_ONLY = ("--write-tree", "--name-only", "--no-messages", "-z")
_SETTINGS = ("-c", "core.splitIndex=false", "-c", f"core.hooksPath={os.devnull}")
_IDENTITY = {f"GIT_{role}_{part}": "nexus" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


def attempt(folder: str, ours: str, theirs: str, env: Mapping[str, str]) -> tuple[str, list[str]]:
    """The merged tree, and the files that conflict."""
    command = ["git", "merge-tree", *_NAMES_ONLY, ours, theirs]
    done = programs.run(command, cwd=folder, env=env, timeout=300)
    tree, *files = done.stdout.split("\0")
    if done.exit_code not in (0, 1) or not tree:
        raise GitFailed(f"git merge-tree failed: {one_line(done.stderr, 400)}", "It needs git 2.38 or later.")
    return tree, _named(files, is_clean=not done.exit_code)


def _named(files: list[str], *, is_clean: bool) -> list[str]:
    """Some conflicts, such as a folder renamed two ways, belong to no one file."""
    return [] if is_clean else [name for name in dict.fromkeys(files) if name] or ["renamed folders"]


class Trial:
    """Merges of uncommitted work. Its objects go to a temporary folder, so the repository never holds any of them."""

    def __init__(self, folder: str, env: Mapping[str, str], check: Callable[[], None]) -> None:
        self._folder, self._check = folder, check
        self._env = git_variables(env) | _IDENTITY

    def __enter__(self) -> "Trial":
        objects = self._git(self._folder, "rev-parse", "--path-format=absolute", "--git-path", "objects")
        self._scratch = tempfile.TemporaryDirectory(prefix="nexus-trial-", ignore_cleanup_errors=True)
        os.makedirs(info := os.path.join(self._scratch.name, "objects", "info"))
        with open(os.path.join(info, "alternates"), "wb") as file:
            file.write(os.fsencode(objects) + b"\n")
        self._env["GIT_OBJECT_DIRECTORY"] = os.path.dirname(info)
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()

    def snapshot(self, worktree: str) -> str:
        """A commit of the worktree as it stands, with the untracked files that are not ignored."""
        asked = ("rev-parse", "--path-format=absolute", "HEAD", "HEAD^{tree}", "--git-path", "index")
        head, committed, index = self._git(worktree, *asked).split("\n", 2)
        # With its time, by which git tells the files that it has to read again.
        copy = shutil.copy2(index, os.path.join(self._scratch.name, "index"))
        listed = self._git(worktree, "ls-files", "-z", "-m", "-o", "--exclude-standard", index=copy).split("\0")
        if names := [name for name in listed if name and _is_small(os.path.join(worktree, name))][:MOST_FILES]:
            update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            self._git(worktree, *update, index=copy, stdin="\0".join(names) + "\0")
        tree, parents = self._git(worktree, "write-tree", index=copy), ["-p", head]
        if os.path.exists(os.path.join(os.path.dirname(index), "MERGE_HEAD")):
            parents += ["-p", "MERGE_HEAD"]
        elif tree == committed:
            return head
        return self._git(worktree, "commit-tree", "--no-gpg-sign", *parents, "-m", "Trial", tree)

    def conflicts(self, pairs: Sequence[tuple[str, str]]) -> list[list[str]]:
        """The files that conflict, for each pair of commits."""
        asked = "".join(f"{ours} {theirs}\n" for ours, theirs in pairs)
        try:
            said = self._git(self._folder, "merge-tree", "--stdin", *_NAMES_ONLY, stdin=asked)
        except GitFailed:
            # Git 2.38 has no --stdin, and one pair that cannot be merged at all ends the batch.
            return [self._conflicts(*pair) for pair in pairs]
        merges = (each.split("\0") for each in said.split("\0\0")[: len(pairs)])
        return [_named(files, is_clean=status == "1") for status, _, *files in merges]

    def changed(self, base: str, commit: str) -> set[str]:
        """The files that a commit has changed since it parted from the base."""
        return set(
            self._git(self._folder, "diff", "--name-only", "--no-renames", "-z", f"{base}...{commit}").split("\0")
        )

    def _conflicts(self, ours: str, theirs: str) -> list[str]:
        self._check()
        try:
            return attempt(self._folder, ours, theirs, self._env)[1]
        except GitFailed as error:
            # Branches with no history in common, such as a website's, are never merged.
            if "unrelated histories" in error.message:
                return []
            raise

    def _git(self, folder: str, *arguments: str, index: str = "", stdin: str = "") -> str:
        env = self._env | ({"GIT_INDEX_FILE": index} if index else {})
        command = ["git", *_SETTINGS, *arguments]
        done = programs.run(
            command, cwd=folder, env=env, stdin=stdin, check=self._check, timeout=60, limit=OUTPUT_LIMIT
        )
        if done.exit_code != 0:
            raise GitFailed(f"git {arguments[0]} failed: {one_line(done.stderr, 400)}", f"Run it in {folder}.")
        return done.stdout.removesuffix("\n")


def _is_small(path: str) -> bool:
    """A deleted file is. A folder here is a repository of its own."""
    try:
        found = os.lstat(path)
    except OSError:
        return True
    return not stat.S_ISDIR(found.st_mode) and found.st_size <= LARGEST_FILE
