"""Looking at, committing and fetching a project's repository. Each result names the git command that ran."""

from nexus_core.adapters.repository import Repository
from nexus_core.errors import Cancelled, Conflict, Invalid, NotFound, TimedOut
from nexus_core.insight import repositories
from nexus_core.masking import mask
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Text
from nexus_core.store.kinds import ACTIVITY
from nexus_core.text import clip, count, one_line, size
from nexus_core.work import projects

DIFF_LIMIT = 500_000
_SLOW = 120.0
"""Seconds for a commit's hooks, or for a remote."""


def _diff_text(result: Result) -> str:
    untracked = [f"Untracked: {', '.join(result['untracked'][:50])}"] if result["untracked"] else []
    parts = [f"$ {result['command']} · project {result['project']}", *untracked]
    return "\n".join([*parts, result["diff"] or "No tracked file has changed."])


@operation("nexus_project_diff", "read", "files", toolset="admin", text=_diff_text, atomic=False)
def project_diff(ctx: Context, *, project: str | None = None) -> Result:
    """Show a project's uncommitted changes, staged or not, with secrets masked, and list its untracked files."""
    entry, repository = _open(ctx, project)
    status = repository.status()
    against = "HEAD" if repository.has_commits() else "--cached"
    diff = repository.run("diff", "--no-color", "--no-ext-diff", against, "--")
    changes = {"diff": clip(mask(diff[: DIFF_LIMIT + 10_000]), DIFF_LIMIT), "truncated": size(diff) > DIFF_LIMIT}
    files = {name: status[name] for name in ("branch", "changed", "untracked")}
    return entry | {"command": repository.commands[-1]} | files | changes


@operation("nexus_project_commit", "write", "exec", toolset="admin", atomic=False, long=True)
def project_commit(ctx: Context, *, message: str, project: str | None = None, untracked: bool = False) -> Result:
    """Commit every change to a project's tracked files. Its git hooks run. nexus_undo does not take it back.

    Args:
        untracked: Add the files that git does not track yet, too.
    """
    message = Text(10_000, required=True).clean("message", message)
    entry, repository = _open(ctx, project)
    status = repository.status()
    if status["conflicts"]:
        # `commit --all` would take the conflict markers for a resolution.
        raise Conflict(f"{entry['project']} has unresolved merge conflicts.", "Resolve them, then commit.")
    if not status["changed"] and not (untracked and status["untracked"]):
        hint = "Pass untracked to add the new files." if status["untracked"] else "Change something first."
        raise Invalid(f"{entry['project']} has no change to a tracked file.", hint)
    before = _head(entry)
    repository.commands.clear()
    try:
        if untracked:
            repository.run("add", "--all", timeout=_SLOW)
        output = repository.run("commit", "--all", f"--message={message}", timeout=_SLOW)
    except (Cancelled, TimedOut) as error:
        if _head(entry) == before:
            staged = " New files may have been staged." * untracked
            raise type(error)(error.message, f"Nothing was committed.{staged}") from None
        output = "The commit was made, and then its hooks were stopped."
    command, commit = " && ".join(repository.commands), _head(entry)
    receipt = f"Committed {commit} {one_line(message, 120)}"
    if status["untracked"] and not untracked:
        receipt += f" (left {count(len(status['untracked']), 'untracked file')})"
    return _logged(ctx, entry, receipt, command) | {"commit": commit, "output": mask(output)}


@operation("nexus_project_fetch", "write", "network", toolset="admin", atomic=False, long=True)
def project_fetch(ctx: Context, *, project: str | None = None) -> Result:
    """Fetch a project's remotes, and say how far its branch is ahead and behind. No file or local branch changes."""
    entry, repository = _open(ctx, project)
    if not repository.run("remote"):
        raise NotFound(f"{entry['project']} has no remote.", "Add one with `git remote add`.")
    repository.run("fetch", "--all", timeout=_SLOW)
    command = repository.commands[-1]
    status = repository.status()
    state = "has no upstream" if status["ahead"] is None else f"is {status['ahead']} ahead, {status['behind']} behind"
    result = _logged(ctx, entry, f"Fetched; {status['branch']} {state}", command)
    return result | {name: status[name] for name in ("branch", "ahead", "behind")}


def _open(ctx: Context, project: str | None) -> tuple[Result, Repository]:
    if (project or "").strip() == projects.ALL:
        raise Invalid('project cannot be "*" here.', "Name one project.")
    (entry,) = repositories.known(ctx, project)
    if not entry["root"]:
        raise NotFound(f"{entry['project']} has no folder yet.", "Record something from inside its repository.")
    return {"project": entry["project"], "root": entry["root"]}, Repository(entry["root"], ctx.check)


def _head(entry: Result) -> str:
    """It cannot be cancelled, since it tells what a cancelled commit has done."""
    repository = Repository(entry["root"])
    return repository.run("rev-parse", "--short", "HEAD") if repository.has_commits() else ""


def _logged(ctx: Context, entry: Result, message: str, command: str) -> Result:
    with ctx.records.change("git", undoable=False) as event:
        found = projects.find(ctx, entry["project"]) or projects.ensure(ctx, entry["root"])
        event.describe(message, ctx.records.insert(ACTIVITY, found, message=message, type="git"), type="git")
    return entry | {"command": command, "receipt": f"{message} · project {entry['project']}\n$ {command}"}
