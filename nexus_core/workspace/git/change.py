"""Staging, committing and checking out."""

import os
import re

from nexus_core.adapters.repository import GitFailed
from nexus_core.errors import Conflict, Invalid, NotFound
from nexus_core.insight import git_activity
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Text, shown
from nexus_core.text import count, one_line
from nexus_core.workspace.files.places import reaching
from nexus_core.workspace.files.trash import Trash
from nexus_core.workspace.git.access import NO_PATTERNS, SLOW, Checkout
from nexus_core.workspace.git.look import status_of
from nexus_core.workspace.guardrails import own_tools


def logged(ctx: Context, checkout: Checkout, message: str) -> Result:
    """Put it in the project's log, where the person sees it."""
    return {"project": git_activity.record(ctx, checkout.folder, message), "receipt": message}


@operation("git_add", "write", "files", toolset="workspace", atomic=False)
def add(ctx: Context, *, files: list[str], unstage: bool = False, cwd: str | None = None) -> Result:
    """Stage files or folders for the next git commit. "." stages everything that is not ignored.

    Args:
        unstage: Take them out of the next commit instead. The files stay as they are.
    """
    if not files:
        raise Invalid("files is empty.", 'Name files, or "." for all.')
    checkout = Checkout(ctx, cwd, whole=True)
    own_tools.git(ctx, checkout.start, *(("restore", "--staged") if unstage else ("add",)), *files)
    verb = ("reset", "--quiet") if unstage else ("add", "--all")
    try:
        checkout.run(*verb, "--", *checkout.pathspecs(files), timeout=SLOW)
    except GitFailed as error:
        if not (missing := re.search(r"pathspec ':\(literal\)(.*)' did not match", error.message)):
            raise
        raise NotFound(f"There is no {shown(missing[1])} to stage.", f"See git_status. {NO_PATTERNS}") from error
    staged = [each["path"] for each in status_of(checkout)["staged"]]
    return {"staged": staged, "receipt": one_line(f"{count(len(staged), 'file')} staged. {', '.join(staged)}", 1_000)}


@operation("git_commit", "write", "exec", toolset="workspace", atomic=False, long=True)
def commit(
    ctx: Context, *, message: str, files: list[str] | None = None, all: bool = False, cwd: str | None = None
) -> Result:
    """Make a git commit of what is staged. The repository's hooks run.

    Args:
        files: Commit just these, staged or not, and leave the rest as it is.
        all: Stage every change to a tracked file first.
    """
    message = Text(10_000, required=True).clean("message", message)
    if files and all:
        raise Invalid("files and all exclude each other.", "Pass one of them.")
    checkout = Checkout(ctx, cwd, whole=True)
    own_tools.git(ctx, checkout.start, "commit", *["-a", "--all"] * all, *files or ())
    status = status_of(checkout)
    checkout.require_resolved(status, checkout.folder)
    only = ["--", *checkout.pathspecs(files)] if files else []
    chosen = checkout.changes(*only[1:])["files"] if files else {}
    pending = chosen if files else status["staged"] or (all and status["unstaged"])
    if not pending and not checkout.resolves("MERGE_HEAD"):
        raise Invalid("There is nothing to commit.", "Stage changes with git_add, or pass files or all.")
    checkout.commands.clear()
    if new := [f":(literal){path}" for path, letters in chosen.items() if letters == "??"]:
        checkout.outcome("add", "--pathspec-from-file=-", "--pathspec-file-nul", stdin="\0".join(new), timeout=SLOW)
    done = checkout.commit(message, *only, all=all, timeout=SLOW, on_output=progress.emit)
    subject = one_line(message.partition("\n")[0], 120)
    return done | logged(ctx, checkout, f"Committed {done['commit']} {subject}")


@operation("git_checkout", "write", "files", "exec", toolset="workspace", atomic=False, long=True)
def checkout_(
    ctx: Context,
    *,
    branch: str | None = None,
    create: bool = False,
    start: str | None = None,
    files: list[str] | None = None,
    cwd: str | None = None,
) -> Result:
    """Switch to a git branch or commit, make a branch, or put files back as git has them. No change is ever lost.

    Args:
        start: Where a new branch begins, if not here.
        files: Restore these from branch, or else from the index. What they held goes to Nexus's trash.
    """
    if (start and not create) or (files and create) or not (branch or files):
        raise Invalid("These arguments do not fit together.", "Pass branch, branch with create and start, or files.")
    checkout = Checkout(ctx, cwd, whole=True)
    if files or not branch:
        return _restore(ctx, checkout, files or [], branch)
    if create:
        if checkout.resolves(f"refs/heads/{checkout.branch_name(branch)}"):
            raise Conflict(f"The branch {branch} exists already.", "Leave out create, or choose another name.")
        target = ["--create", branch, *([checkout.revisions("start", start)] if start else [])]
    else:
        target = _target(checkout, branch)
    own_tools.git(ctx, checkout.start, "switch", *target)
    own_tools.git(ctx, checkout.start, "checkout", *["-b"] * create, branch)
    try:
        checkout.outcome("switch", "--no-overwrite-ignore", *target, timeout=SLOW, on_output=progress.emit)
    except GitFailed as error:
        if "would be overwritten" not in error.message:
            raise
        raise Conflict(error.message, "Commit those files first, or restore them.") from error
    detached = "--detach" in target
    message = f"Switched to {'new branch ' * create}{one_line(branch)}{', on no branch' * detached}"
    return {"branch": None if detached else branch} | logged(ctx, checkout, message)


def _target(checkout: Checkout, name: str) -> list[str]:
    homes = ("heads", *(f"remotes/{remote}" for remote in checkout.remotes()))
    if name != "HEAD" and any(checkout.resolves(f"refs/{home}/{name}") for home in homes) and not {*name} & {*"~^@:"}:
        return [checkout.branch_name(name)]
    return ["--detach", checkout.revisions("branch", name)]


def _restore(ctx: Context, checkout: Checkout, files: list[str], source: str | None) -> Result:
    against = [checkout.revisions("branch", source)] if source else []
    pathspecs = checkout.pathspecs(files)
    # Files that the source lacks are left alone, and so are submodules.
    listing = ("diff", "--name-only", "--no-renames", "--diff-filter=DMT", "--ignore-submodules", "-z")
    names = list(filter(None, checkout.run(*listing, *against, "--", *pathspecs, timeout=60).split("\0")))
    if not names:
        raise NotFound("None of those files differs from what git has.", "git_status lists the changed ones.")
    places = [checkout.place(str(checkout.root / name), write=True) for name in names]
    for name, place in zip(names, places, strict=True):
        # Git would clear away whatever stands where one of the file's folders belongs.
        if place != checkout.root / name or any(os.path.isfile(folder) for folder in place.parents):
            raise Conflict(f"A file or link stands in the way of {one_line(name)}.", "Delete it with fs_delete first.")
    # As a command this would be refused, but here what it discards goes to the trash.
    own_tools.change(ctx, *places)
    trash = Trash(ctx)
    with reaching(files[0]), trash.locked():
        kept = [trash.set_aside(place, "checked out over") for place in places if os.path.lexists(place)]
        checkout.outcome(
            "restore",
            *(f"--source={each}" for each in against),
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
            stdin="\0".join(f":(literal){name}" for name in names),
            timeout=SLOW,
        )
    undo = f" · undo: fs_restore {kept[0]}" if len(kept) == 1 else " · fs_trash lists what they held" * bool(kept)
    result = logged(ctx, checkout, f"Restored {count(len(names), 'file')} from {source or 'the index'}")
    return result | {"files": names, "trash_ids": kept, "receipt": result["receipt"] + undo}
