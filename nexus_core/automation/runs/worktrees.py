"""The git side of runs: attempts' worktrees, and merges that are worked out before any file changes."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from nexus_core.adapters import paths
from nexus_core.adapters.git import Place
from nexus_core.adapters.repository import READING_DIFFS, GitFailed, run_git
from nexus_core.errors import Busy, Conflict, Invalid, NotFound, Unavailable
from nexus_core.runtime import policy
from nexus_core.runtime.context import Context
from nexus_core.text import one_line

_TIMEOUT = 900.0
_MARKER = "^>>>>>>> ([0-9a-f]{40})"
_QUIET = ("-c", f"core.hooksPath={os.devnull}", "-c", "gc.auto=0", "-c", "maintenance.auto=false")


class Git:
    """Git in one folder. The user's hooks are for the user's own commits, so they run only where `hooks` is set."""

    def __init__(self, ctx: Context, folder: str | Path) -> None:
        if not os.path.isdir(folder):
            raise NotFound(f"{folder} is gone.", "The run's branches are in that repository.")
        self.ctx, self.folder = ctx, str(folder)

    def __call__(self, *arguments: str, hooks: bool = False, identity: bool = False) -> str:
        env = policy.git_environment(self.ctx)
        if identity:
            for role in ("AUTHOR", "COMMITTER"):
                if not self.succeeds("var", f"GIT_{role}_IDENT"):
                    env |= {f"GIT_{role}_NAME": "Nexus", f"GIT_{role}_EMAIL": "nexus@localhost"}
        try:
            done = run_git(
                self.folder, *(() if hooks else _QUIET), *arguments, timeout=_TIMEOUT, env=env, check=self.ctx.check
            )
        except GitFailed as error:
            raise GitFailed(error.message.replace("git -c", f"git {arguments[0]}", 1), error.next_step) from None
        return done.stdout.removesuffix("\n")

    def succeeds(self, *arguments: str) -> bool:
        try:
            self(*arguments)
        except GitFailed:
            return False
        return True

    def names(self, *arguments: str) -> list[str]:
        return [name for name in self(*arguments).split("\0") if name]

    def commit_of(self, name: str) -> str:
        """Empty if there is none."""
        try:
            return self("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        except GitFailed:
            return ""

    def contains(self, commit: str, ancestor: str) -> bool:
        return commit == ancestor or self.succeeds("merge-base", "--is-ancestor", "--", ancestor, commit)

    def checked_out(self) -> dict[str, str]:
        """Each worktree's folder, with its branch."""
        found: dict[str, str] = {}
        for line in self.names("worktree", "list", "--porcelain", "-z"):
            if line.startswith("worktree "):
                found[folder := paths.canonical(line.removeprefix("worktree "))] = ""
            elif line.startswith("branch refs/heads/"):
                found[folder] = line.removeprefix("branch refs/heads/")
        return found

    def changes(self, base: str, head: str) -> dict[str, int | list[str]]:
        rows = [row.split("\t", 2) for row in self.names("diff", "--numstat", "--no-renames", "-z", base, head, "--")]
        added, removed = (sum(int(row[side]) for row in rows if row[side] != "-") for side in (0, 1))
        return {"files": [row[2] for row in rows[:200]], "files_changed": len(rows), "added": added, "removed": removed}

    def unresolved(self, base: str, head: str) -> list[str]:
        """The changed files that still have the conflict markers from merging in a commit by its hash."""
        options = ("--name-only", "-z", "--no-renames", "--no-textconv", "--diff-filter=AM", f"-G{_MARKER}")
        return [
            name
            for name in self.names("diff", *options, base, head, "--")
            for commit in set(re.findall(_MARKER, self("cat-file", "blob", f"{head}:{name}"), re.MULTILINE))
            if self.contains(head, commit)
        ]

    def patch(self, base: str, head: str) -> str:
        return self("diff", *READING_DIFFS, "--unified=0", "--no-renames", "--full-index", base, head, "--")

    def merged(self, ours: str, theirs: str, message: str, *, sign: bool = False) -> str:
        """A commit that has both. Only objects are written, so a conflict leaves nothing to undo."""
        if self.contains(ours, theirs):
            return ours
        if self.contains(theirs, ours):
            return theirs
        from nexus_core.adapters import trial_merge

        tree, conflicts = trial_merge.attempt(self.folder, ours, theirs, policy.git_environment(self.ctx))
        if conflicts:
            raise Conflict(f"conflict in {one_line(', '.join(conflicts), 400)}", "")
        signing = ["-S"] if sign and self("config", "--bool", "--default=false", "commit.gpgSign") == "true" else []
        return self("commit-tree", *signing, "-p", ours, "-p", theirs, "-m", message, tree, identity=True)


def require_git(git: Git) -> str:
    """The commit that is checked out, in a repository where runs can work."""
    if not Place(git.folder).in_git:
        raise Invalid(f"{git.folder} is not in a git repository.", "Runs work in worktrees: `git init`, and commit.")
    version = re.search(r"(\d+)\.(\d+)", git("version"))
    if version and (int(version[1]), int(version[2])) < (2, 38):
        raise Unavailable(f"Runs need git 2.38 or later, and this is {version[0]}.", "Upgrade git.")
    if not (head := git.commit_of("HEAD")):
        raise Invalid("This repository has no commit to start from.", "Make one.")
    return head


def folder_for(ctx: Context, branch: str) -> Path:
    return Path(paths.canonical("worktrees", ctx.home), re.sub(r"[^\w-]", "-", branch.removeprefix("nexus/")))


@contextmanager
def held(ctx: Context, name: str, seconds: float) -> Iterator[None]:
    """Whoever works in a worktree, or removes it, holds its name."""
    folder = Path(ctx.home, "locks")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / f"worktree-{name}.lock").acquire(timeout=seconds)
    except Timeout:
        raise Busy("Something is still at work in the worktree.", "Try again in a moment.") from None
    with lock:
        yield


def open_at(repository: Git, branch: str, start: str) -> Git:
    """The branch's worktree, with at least `start` in it. A worker that died half way leaves nothing in the way."""
    ctx, folder = repository.ctx, folder_for(repository.ctx, branch)
    # Git reads every worktree's files while it adds one, and fails on any that is half written.
    with held(ctx, "list", _TIMEOUT):
        if not (folder / ".git").exists():
            for other, name in repository.checked_out().items():
                if name == branch and Path(other) != folder:
                    raise Conflict(f"{branch} is checked out in {other}.", "Switch to another branch there.")
            folder.parent.mkdir(parents=True, exist_ok=True)
            exists = repository.commit_of(f"refs/heads/{branch}")
            where = [str(folder), branch] if exists else ["-b", branch, str(folder), start]
            repository("worktree", "add", "--force", "--force", "--no-checkout", *where)
    git = Git(ctx, folder)
    private = private_folder(git)
    (private / "index.lock").unlink(missing_ok=True)
    if not (private / "index").exists():
        git("reset", "--hard", "--quiet")
    if not git.contains(git.commit_of("HEAD"), start):
        git("merge", "--ff-only", "--quiet", start)
    return git


def private_folder(git: Git) -> Path:
    """Git's own folder for this worktree, which goes when the worktree does."""
    return Path(git.folder, Path(git.folder, ".git").read_text(encoding="utf-8").removeprefix("gitdir: ").strip())


def commit_all(git: Git, branch: str, message: str) -> str:
    """Commit whatever is there to the attempt's branch, even if the agent has moved to another."""
    place = Place(git.folder)
    # Without its .git file, git would find whatever repository lies above the folder.
    if Path(place.worktree) != Path(git.folder) or not place.in_git:
        raise Conflict(f"{git.folder} is no longer a worktree.", "Its files are still there.")
    if place.branch != branch:
        git("checkout", "--quiet", "-B", branch)
    git("add", "--all")
    if not git.succeeds("diff", "--cached", "--quiet") or (private_folder(git) / "MERGE_HEAD").exists():
        git("commit", "--quiet", "--no-gpg-sign", f"--message={message}", identity=True)
    return git.commit_of("HEAD")


def set_aside(git: Git, *, ignored: bool) -> str:
    """Move the files that git does not track to a new folder in `leftovers`, and return it if there were any."""
    options = () if ignored else ("--exclude-standard",)
    names = git.names("ls-files", "-z", "--others", *options, *["--directory", "--no-empty-directory"] * ignored)
    if not names:
        return ""
    (leftovers := Path(git.ctx.home, "leftovers")).mkdir(exist_ok=True)
    kept = tempfile.mkdtemp(prefix=f"{Path(git.folder).name}-", dir=leftovers)
    for name in names:
        Path(kept, name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(Path(git.folder, name), Path(kept, name))
    return kept


def remove(repository: Git, folder: Path, branch: str, *, save: bool) -> str:
    """Remove a worktree and lose nothing. Returns where its ignored files went; a `Conflict` says why it stays."""
    kept = ""
    if folder.exists():
        git = Git(repository.ctx, folder)
        if Place(git.folder).branch != branch:
            raise Conflict(f"It is no longer on {branch}.", "")
        if save:
            commit_all(git, branch, "Save what was left in the worktree")
        status = git.names("status", "--porcelain", "-z", "--untracked-files=normal", "--ignore-submodules=none")
        if status:
            files = one_line(", ".join(entry[3:] for entry in status))
            raise Conflict(f"It has uncommitted work: {files}.", "--save commits that to its branch first.")
        kept = set_aside(git, ignored=True)
    with held(repository.ctx, "list", _TIMEOUT):
        if paths.canonical(str(folder)) in repository.checked_out():
            repository("worktree", "remove", str(folder))
    return kept
