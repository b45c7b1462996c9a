"""Looking at, committing and fetching a project's repository. Each result names the git command that ran."""

from nexus_core.adapters.repository import Repository
from nexus_core.errors import Invalid, NotFound
from nexus_core.insight import git_activity, repositories
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Text
from nexus_core.text import count, one_line
from nexus_core.work import projects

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
    changes = repository.diff(against, "--")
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
    repository.require_resolved(status, entry["project"])
    if not status["changed"] and not (untracked and status["untracked"]):
        hint = "Pass untracked to add the new files." if status["untracked"] else "Change something first."
        raise Invalid(f"{entry['project']} has no change to a tracked file.", hint)
    repository.commands.clear()
    if untracked:
        repository.run("add", "--all", timeout=_SLOW)
    done = repository.commit(message, all=True, timeout=_SLOW)
    receipt = f"Committed {done['commit']} {one_line(message, 120)}"
    if status["untracked"] and not untracked:
        receipt += f" (left {count(len(status['untracked']), 'untracked file')})"
    return _logged(ctx, entry, receipt, done["command"]) | done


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


def _logged(ctx: Context, entry: Result, message: str, command: str) -> Result:
    git_activity.record(ctx, entry["root"], message, entry["project"])
    return entry | {"command": command, "receipt": f"{message} · project {entry['project']}\n$ {command}"}
