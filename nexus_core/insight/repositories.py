"""Which repositories Nexus knows of, and the state that git gives for each."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from nexus_core.adapters import paths
from nexus_core.adapters.git import Place
from nexus_core.adapters.repository import Repository
from nexus_core.errors import NexusError, NotFound
from nexus_core.runtime.context import Context
from nexus_core.runtime.hub.visitor import Visitor
from nexus_core.runtime.operation import Result
from nexus_core.store.fields import shown
from nexus_core.store.kinds import PROJECT
from nexus_core.work import projects

FOLDER_LIMIT = 1_000
_AT_ONCE = 4


def known(ctx: Context, project: str | None) -> list[Result]:
    """One project, or with "*" all of them and the repositories in `projects_dir`, each as `id`, `project`, `root`.

    A repository that nothing was recorded in yet has the id 0.
    """
    wanted = (project or "").strip()
    if ctx.visitor:
        return _of_visitor(ctx, project)
    if wanted == projects.ALL:
        stored = ctx.records.select(PROJECT, order="r.folded_name")
        return [*(_entry(each) for each in stored), *_unrecorded(ctx)]
    if found := projects.find(ctx, project):
        # A project shared by several clones has the root of the first, which may be gone by now.
        place = projects.place_in(ctx, found) if not wanted or not os.path.isdir(found["root"]) else None
        return [_entry(found) | ({"root": place.worktree} if place else {})]
    path = paths.canonical(wanted.replace("\0", ""), ctx.cwd) if paths.looks_like_path(wanted) else ""
    if not wanted or path == ctx.place.worktree or wanted == projects.name_of(ctx):
        return [{"id": 0, "project": projects.name_of(ctx), "root": ctx.place.worktree}]
    for each in _unrecorded(ctx):
        if each["root"] == path or each["project"].casefold() == wanted.casefold():
            return [each]
    raise NotFound(f"project: there is no project {shown(project)}.", "List them: `nexus fleet`.")


def _of_visitor(ctx: Context, project: str | None) -> list[Result]:
    """Only the project that a hub's visitor is in has a root, and that is on the visitor's machine."""
    here = projects.find(ctx)
    if (project or "").strip() == projects.ALL:
        found = ctx.records.select(PROJECT, order="r.folded_name")
    elif not project and not here:
        return [{"id": 0, "project": projects.name_of(ctx), "root": ctx.place.worktree}]
    else:
        found = [projects.require(ctx, project)]
    return [_entry(each) | {"root": ctx.place.worktree if each == here else ""} for each in found]


def survey(entries: Sequence[Result], since: str, visitor: Visitor | None = None) -> list[Result]:
    """Each entry with `git`: its status, `last_commit` and `commits` since a time; or with a `problem`."""
    if visitor:
        unknown = _ask_git("", since)
        return [
            each | (visitor.ask("survey", since=since, default=unknown) if each["root"] else unknown)
            for each in entries
        ]
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(lambda entry: entry | _ask_git(entry["root"], since), entries))


def _ask_git(root: str, since: str) -> Result:
    if not paths.looks_like_path(root):  # It has no folder, or one on a machine that visits this hub.
        return {"git": None, "problem": None}
    if not os.path.isdir(root):
        return {"git": None, "problem": f"{root} is gone"}
    try:
        repository = Repository(root)
        commits = repository.commits(since=since)
        last = next(iter(commits or repository.commits(limit=1)), None)
        return {"git": repository.status() | {"commits": commits, "last_commit": last}, "problem": None}
    except NotFound:
        # A project may be a plain folder.
        return {"git": None, "problem": None}
    except NexusError as error:
        return {"git": None, "problem": error.message}


def uncommitted(git: Result) -> list[str]:
    return [*git["changed"], *git["untracked"]]


def _entry(project: Result) -> Result:
    return {"id": project["id"], "project": project["name"], "root": project["root"]}


def _unrecorded(ctx: Context) -> list[Result]:
    setting = ctx.settings.value("projects_dir") or []
    found: dict[str, Result] = {}
    for folder in setting if isinstance(setting, list) else str(setting).split(os.pathsep):
        folder = paths.canonical(str(folder), ctx.home)
        try:
            names = sorted(os.listdir(folder))[:FOLDER_LIMIT]
        except OSError:
            # Such as a drive that is not mounted today. The projects that are known must still show.
            continue
        for path in (os.path.join(folder, name) for name in names):
            if os.path.exists(os.path.join(path, ".git")) and not projects.find(ctx, path):
                root = Place(paths.canonical(path)).root
                found.setdefault(root, {"id": 0, "project": projects.name_of(ctx, root), "root": root})
    return list(found.values())
