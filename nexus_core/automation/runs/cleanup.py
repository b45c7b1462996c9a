"""Removing the worktrees and branches of runs that are over. No file is deleted that git could not bring back."""

from pathlib import Path

from nexus_core.adapters.repository import GitFailed
from nexus_core.automation.runs import ledger, terms, views, worktrees
from nexus_core.automation.runs.worktrees import Git
from nexus_core.errors import Busy, Conflict
from nexus_core.runtime import progress
from nexus_core.runtime.bounds import is_run_worktree
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.kinds import Record
from nexus_core.store.kinds.runs import ACTIVE, ATTEMPT, RUN
from nexus_core.text import count
from nexus_core.work import projects

_OURS = ("nexus/task-", "nexus-task-")


def tidy(ctx: Context, run: Record, *, save: bool = False, archive: bool = False) -> list[Record]:
    """What became of each attempt's `worktree` and `branch`, and any `reason` why one was kept."""
    git, items = Git(ctx, run["root"]), []
    for attempt in ledger.attempts(ctx, run):
        if item := _tidy_branch(git, attempt["branch"], save=save, archive=archive):
            items.append(item | {"run": run["ref"]})
        if not worktrees.folder_for(ctx, attempt["branch"]).exists():
            with ctx.db.transaction():
                ctx.records.update(ctx.records.get(ATTEMPT, attempt["id"]), worktree="")
    return items


def _tidy_branch(git: Git, branch: str, *, save: bool, archive: bool) -> Record | None:
    folder, ref = worktrees.folder_for(git.ctx, branch), f"refs/heads/{branch}"
    # A record can come from an import, and must not be able to name one of the user's branches.
    if not branch.startswith(_OURS) or not git.commit_of(ref):
        return None
    item = {"name": branch, "folder": str(folder), "worktree": None, "branch": "kept", "reason": "", "leftovers": ""}
    try:
        with worktrees.held(git.ctx, folder.name, 5):
            existed = folder.exists()
            item["leftovers"] = worktrees.remove(git, folder, branch, save=save)
            item["worktree"] = "removed" if existed else None
    except (Busy, Conflict, GitFailed) as error:
        return item | {"worktree": "kept", "reason": str(error).strip()}
    tip = git.commit_of(ref)
    holders = git("for-each-ref", "--format=%(refname:strip=2)", f"--contains={tip}", "refs/heads").split("\n")
    is_merged = any(name and not name.startswith(_OURS) for name in holders)
    if branch in git.checked_out().values():
        return item | {"reason": "It is checked out."}
    if not (is_merged or archive):
        return item | {"reason": "It has unmerged commits."}
    if not is_merged:
        git("update-ref", f"refs/nexus/archive/{folder.name}", tip)
    git("update-ref", "-d", ref, tip)
    return item | {"branch": "deleted" if is_merged else "archived"}


def lines(items: list[Record]) -> list[str]:
    said = [f"Kept {each['folder']}: {each['reason']}" for each in items if each["worktree"] == "kept"]
    said += [f"Moved ignored files to {each['leftovers']}" for each in items if each["leftovers"]]
    if kept := [each["name"] for each in items if each["branch"] == "kept" and each["worktree"] != "kept"]:
        said.append(f"Kept {count(len(kept), 'unmerged branch', 'unmerged branches')}: {', '.join(kept[:6])}")
    return said


def _text(result: Result) -> str:
    return "\n".join([result["receipt"], *lines(result["items"])])


@operation("nexus_clean_runs", "write", "files", toolset="automation", text=_text, atomic=False, long=True)
def clean_runs(ctx: Context, *, id: int | None = None, save: bool = False, archive: bool = False) -> Result:
    """Remove the worktrees and merged branches of this project's finished runs. Uncommitted and unmerged work stays.

    Args:
        id: Only this run, which may be in review. Its branches are all that a review needs.
        save: Commit a worktree's uncommitted files to its branch, and then remove it.
        archive: Move unmerged branches to refs/nexus/archive/, out of the list of branches.
    """
    terms.refuse_attempts(ctx)
    views.settle(ctx, thorough=True)
    where, params = projects.scope(ctx, None)
    runs = ctx.records.select(RUN, f"{where} AND NOT {ledger.IS_ACTIVE} AND r.status != 'review'", params)
    if id is not None:
        runs = [ctx.records.get(RUN, id)]
        if runs[0]["status"] in ACTIVE:
            raise Conflict(f"run:{id} is still at work.", "Cancel it first.")
    runs = [run for run in runs if id is not None or Path(run["root"]).is_dir()]
    items = [item for run in progress.track("Cleaning", runs) for item in tidy(ctx, run, save=save, archive=archive)]
    if id is None and ctx.place.in_git:
        items += _of_deleted_tasks(ctx, save=save, archive=archive)
    removed = count(sum(item["worktree"] == "removed" for item in items), "worktree")
    gone = count(sum(item["branch"] != "kept" for item in items), "branch", "branches")
    where_to = " (the unmerged ones are under refs/nexus/archive/)" * any(it["branch"] == "archived" for it in items)
    return {"items": items, "total": len(items), "receipt": f"Removed {removed} and {gone}{where_to}"}


def _of_deleted_tasks(ctx: Context, *, save: bool, archive: bool) -> list[Record]:
    git, known = Git(ctx, ctx.place.root), set(ctx.db.column("SELECT branch FROM attempts"))
    lost = [name for folder, name in git.checked_out().items() if is_run_worktree(Path(folder), ctx.home)]
    found = (_tidy_branch(git, branch, save=save, archive=archive) for branch in lost if branch not in known)
    return [item | {"run": None} for item in found if item]
