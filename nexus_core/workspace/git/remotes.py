"""Cloning, pulling and pushing. Nothing here forces, or deletes on a remote."""

import os
import re
from typing import Literal

from nexus_core.adapters import checkouts
from nexus_core.adapters.repository import GitFailed, run_git
from nexus_core.errors import Conflict, Invalid, NotFound, Unavailable
from nexus_core.runtime import policy, progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Number, shown
from nexus_core.text import count, one_line
from nexus_core.workspace.files.places import name_of, reaching
from nexus_core.workspace.git.access import SLOW, Checkout, refuse_option
from nexus_core.workspace.git.change import logged
from nexus_core.workspace.git.look import status_of
from nexus_core.workspace.guardrails import own_tools

_REACH = "Check the address and the network. Git cannot ask for a password here: use a key or a credential helper."


@operation("git_clone", "write", "files", "network", toolset="workspace", atomic=False, long=True)
def clone(
    ctx: Context, *, url: str, path: str | None = None, branch: str | None = None, depth: int | None = None
) -> Result:
    """Clone a git repository into a new folder of the workspace, without its submodules.

    Args:
        url: https, ssh or git, or a folder that the policy allows.
        depth: Fetch only this many commits.
    """
    url = url.strip()
    refuse_option("url", url)
    refuse_option("branch", branch or "")
    Number(1, 10**9, default=None).clean("depth", depth)
    source = _source(ctx, url)
    name = path or re.split(r"[/:\\]", source.rstrip("/").removesuffix("/.git"))[-1].removesuffix(".git")
    target = policy.path(ctx, name, write=True)
    own_tools.git(ctx, policy.workspace(ctx), "clone", source, target.as_posix())
    own_tools.change(ctx, target)
    with reaching(name):
        if target.exists() and (not target.is_dir() or os.listdir(target)):
            raise Conflict(f"{shown(name)} exists already.", "Pass a new folder as path.")
        target.parent.mkdir(parents=True, exist_ok=True)
    options = [*[f"--branch={branch}"] * bool(branch), *[f"--depth={depth}"] * bool(depth)]
    try:
        run_git(
            str(target.parent),
            *("clone", "--progress", "--no-local", "--no-recurse-submodules", *options, "--", source, str(target)),
            env=policy.git_environment(ctx),
            timeout=SLOW,
            check=ctx.check,
            on_output=progress.emit,
        )
    except GitFailed as error:
        raise _remote_failure(error) from error
    folder = name_of(ctx, target)
    return {"path": folder, "receipt": f"Cloned {one_line(checkouts.label(url))} into {one_line(folder)}"}


def _source(ctx: Context, url: str) -> str:
    if checkouts.is_url(url) and not url.lower().startswith("file:"):
        return url
    if not url or "::" in url or ("://" in url and not url.startswith("file:")):
        raise Invalid(f"url cannot be {shown(url)}.", "Use https://, ssh://, git://, user@host:path or a folder.")
    folder = policy.folder(ctx, url)
    # Git would go on to try the same path with .git added, which may lie outside.
    if not (folder / ".git").exists() and not all((folder / name).exists() for name in ("HEAD", "objects", "refs")):
        raise NotFound(f"url: {shown(url)} is not a git repository.", "Name its top folder.")
    return folder.as_posix()


def _remote_failure(error: GitFailed) -> Exception:
    if re.search(r"not found|does not exist|couldn't find remote ref|does not appear to be a git", error.message):
        return NotFound(error.message, "Check the address and the branch, and that you have access.")
    return Unavailable(error.message, _REACH)


@operation("git_pull", "write", "files", "exec", "network", toolset="workspace", atomic=False, long=True)
def pull(
    ctx: Context,
    *,
    remote: str | None = None,
    branch: str | None = None,
    strategy: Literal["fast_forward", "merge"] = "fast_forward",
    cwd: str | None = None,
) -> Result:
    """Fetch a branch from a git remote, by default the upstream, and bring the current branch up to it.

    Args:
        strategy: merge joins branches that have diverged, and leaves any conflicts for you to resolve.
    """
    checkout = Checkout(ctx, cwd, whole=True)
    current = checkout.current_branch()
    remote = checkout.remote(remote, current)
    branch = checkout.branch_name(branch or _upstream(checkout, current, remote) or current)
    own_tools.git(ctx, checkout.start, "pull", remote, branch)
    try:
        checkout.outcome("fetch", "--progress", remote, f"refs/heads/{branch}", timeout=SLOW, on_output=progress.emit)
    except GitFailed as error:
        raise _remote_failure(error) from error
    new = int(checkout.run("rev-list", "--count", "HEAD..FETCH_HEAD" if checkout.has_commits() else "FETCH_HEAD"))
    options = ("--ff" if strategy == "merge" else "--ff-only", "--no-edit", "--no-overwrite-ignore", "--no-autostash")
    try:
        checkout.outcome("merge", *options, "FETCH_HEAD", timeout=SLOW, on_output=progress.emit)
    except GitFailed as error:
        if conflicts := status_of(checkout)["conflicts"]:
            names = one_line(", ".join(conflicts), 1_000)
            raise Conflict(f"The merge has conflicts in {names}.", "Edit them, then git_add and git_commit.") from error
        if "fast-forward" in error.message:
            raise Conflict(f"{current} and {remote}/{branch} have diverged.", "Pull with strategy merge.") from error
        raise Conflict(error.message, "Commit or move what is in the way, then pull again.") from error
    result = {"remote": remote, "branch": branch, "commits": new}
    if not new:
        return result | {"receipt": f"{current} is up to date with {remote}/{branch}"}
    return result | logged(ctx, checkout, f"Pulled {count(new, 'commit')} from {remote}/{branch}")


def _upstream(checkout: Checkout, branch: str, remote: str) -> str:
    tracks = checkout.setting(f"branch.{branch}.remote") == remote
    return checkout.setting(f"branch.{branch}.merge").removeprefix("refs/heads/") if tracks else ""


@operation("git_push", "write", "exec", "network", toolset="workspace", atomic=False, long=True)
def push(ctx: Context, *, remote: str | None = None, branch: str | None = None, cwd: str | None = None) -> Result:
    """Push a git branch, by default the current one, to the same name on a configured remote. It never forces."""
    checkout = Checkout(ctx, cwd, whole=True)
    branch = checkout.branch_name(branch or checkout.current_branch())
    remote, ref = checkout.remote(remote, branch), f"refs/heads/{branch}"
    if not checkout.resolves(ref):
        raise NotFound(f"branch: there is no {shown(branch)} with a commit.", "See git_branches.")
    own_tools.git(ctx, checkout.start, "push", remote, branch)
    options = [] if checkout.setting(f"branch.{branch}.remote") else ["--set-upstream"]
    try:
        done = checkout.outcome(
            "push", "--porcelain", "--progress", *options, remote, f"{ref}:{ref}", timeout=SLOW, on_output=progress.emit
        )
    except GitFailed as error:
        if "[rejected]" in error.message:
            raise Conflict(f"{remote}/{branch} has commits that yours lacks.", "Use git_pull, then push.") from error
        if "failed to push some refs" in error.message:
            raise
        raise _remote_failure(error) from error
    result = {"remote": remote, "branch": branch, "pushed": not re.search(r"(?m)^=\t", done.stdout)}
    if not result["pushed"]:
        return result | {"receipt": f"{remote}/{branch} is up to date"}
    return result | logged(ctx, checkout, f"Pushed {branch} to {remote}")
