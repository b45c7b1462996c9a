"""Opening a repository under the policy, and checking what a caller hands to git."""

import os
import re
from pathlib import Path

from nexus_core.adapters.git import Place
from nexus_core.adapters.repository import GitFailed, Repository
from nexus_core.errors import Forbidden, Invalid, NotFound
from nexus_core.runtime import policy
from nexus_core.runtime.context import Context
from nexus_core.store.fields import LIST_LIMIT, shown

SLOW = 1_140.0
"""Seconds for hooks, or for a remote."""
NO_PATTERNS = "files takes the names of files and folders, not patterns."


class Checkout(Repository):
    """The repository around `cwd`. If the workspace is only a part of it, that part alone can be seen.

    Args:
        whole: The work can change any of its files, so all of it must be within reach.
    """

    def __init__(self, ctx: Context, cwd: str | None, *, whole: bool = False) -> None:
        self._ctx, self.start = ctx, policy.folder(ctx, cwd)
        place, allowed = Place(self.start.as_posix()), policy.bounds(ctx)
        if not place.in_git:
            raise NotFound(f"{self.start} is not in a git repository.", "Pass cwd, or run `git init` there.")
        self.root = Path(place.worktree)
        reachable = allowed.allows(self.root)
        if whole and not reachable:
            raise Forbidden(
                f"The repository {self.root} reaches beyond the workspace.", "The user can add it to allowed_dirs."
            )
        # Asking about a file in it, since the folder itself may hold Nexus's home.
        if whole and (refusal := allowed.refusal(self.root / "file", write=True)):
            raise Forbidden(f"{self.root} {refusal[0]}.", refusal[1])
        super().__init__(place.worktree, ctx.check, policy.git_environment(ctx))
        # Git may refuse the whole repository, as it does another user's. Later commands would take it for empty.
        self.run("rev-parse", "--git-dir")
        self.commands.clear()
        self._visible = self.root if reachable else self.start
        private = allowed.home.is_relative_to(self.root)
        self._hidden = [f":(exclude,literal){allowed.home.relative_to(self.root).as_posix()}"] if private else []

    def place(self, name: str, *, write: bool = False) -> Path:
        """A caller's path, which starts from `cwd`."""
        refuse_option("files", name)
        whole = name if os.path.isabs(name) else os.path.join(self.start, name)
        found = policy.path(self._ctx, whole, follow=False)
        if not found.is_relative_to(self.root):
            raise Invalid(f"{shown(name)} is not in the repository {self.root}.", "Pass its repository as cwd.")
        return policy.path(self._ctx, whole, write=True, follow=False) if write else found

    def pathspecs(self, files: list[str] | None = None) -> list[str]:
        """For after `--`: these files, or all that is visible. No name is read as a pattern."""
        if len(files or ()) > LIST_LIMIT:
            raise Invalid(f"files has more than {LIST_LIMIT:,} items.", "Name their folders.")
        places = [self.place(name) for name in files] if files else [self._visible]
        if any("*" in place.name and not os.path.lexists(place) for place in places):
            self._ctx.warnings.append(NO_PATTERNS)
        return [*(f":(literal){place.relative_to(self.root).as_posix()}" for place in places), *self._hidden]

    def revisions(self, field: str, text: str) -> str:
        """A commit, or a range of them with two or three dots."""
        refuse_option(field, text)
        for end in filter(None, re.split(r"\.{2,3}", text, maxsplit=1)):
            # `HEAD:path` would name a file, wherever it lies.
            if ":" in end or end.startswith("-") or not self.resolves(f"{end}^{{commit}}"):
                advice = "See git_branches and git_log. A file or folder goes in files."
                raise NotFound(f"{field}: there is no commit {shown(end)}.", advice)
        return text

    def resolves(self, name: str) -> bool:
        try:
            return bool(self.run("rev-parse", "--verify", "--quiet", name))
        except GitFailed:
            return False

    def branch_name(self, name: str) -> str:
        """A name that cannot be taken for an option, or for a refspec that forces or deletes."""
        refuse_option("branch", name)
        try:
            if not name.startswith("+") and name not in ("HEAD", "@"):
                self.run("check-ref-format", f"refs/heads/{name}")
                return name
        except GitFailed:
            pass
        raise Invalid(f"branch cannot be {shown(name)}.", "Use a plain name such as fix/login.")

    def current_branch(self) -> str:
        if name := self.run("branch", "--show-current"):
            return name
        raise Invalid("No branch is checked out.", "Make one with git_checkout and create.")

    def setting(self, name: str) -> str:
        return self.run("config", "--default=", "--get", name)

    def remote(self, name: str | None, branch: str) -> str:
        """Only one that the user has configured, never an address."""
        known = self.remotes()
        if not known:
            raise NotFound("The repository has no remote.", "The user can add one with `git remote add`.")
        refuse_option("remote", name or "")
        tracked = self.setting(f"branch.{branch}.remote")
        name = name or (tracked if tracked in known else known[0] if len(known) == 1 else "origin")
        if name not in known:
            raise NotFound(f"remote: there is no {shown(name)}.", f"Use one of: {', '.join(known)}.")
        return name


def refuse_option(field: str, value: str) -> None:
    if value.lstrip().startswith("-"):
        advice = "Write a file's name as ./-name." if field == "files" else "Give a name, with no dash before it."
        raise Invalid(f"{field} cannot be {shown(value)}: git would read it as an option.", advice)
