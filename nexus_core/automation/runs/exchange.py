"""Code on its way between machines. It travels as refs under `refs/nexus/` of the remote, which start no CI."""

from contextlib import suppress

from nexus_core.adapters.repository import GitFailed
from nexus_core.automation.engine import crew, jobs
from nexus_core.automation.engine.site import Site, repository_place
from nexus_core.automation.runs.worktrees import Git
from nexus_core.errors import Unavailable
from nexus_core.runtime.context import Context


def has_other_machines(ctx: Context) -> bool:
    """Whether a worker of another home has a clone of this repository."""
    site = Site(ctx)
    if not (site.shared and ctx.place.remote):
        return False
    with jobs.opened(ctx) as db:
        place = repository_place(ctx.place.remote)
        return any(worker["site"] != site.id and place in worker["places"] for worker in crew.alive(db))


def send(git: Git, branch: str, commit: str) -> None:
    _through_remote(git, "push", f"{commit}:{_ref(branch, commit)}")


def receive(git: Git, branch: str, commit: str) -> None:
    if not git.commit_of(commit):
        _through_remote(git, "fetch", _ref(branch, commit), "--no-tags", "--no-write-fetch-head")


def withdraw(git: Git, branch: str) -> None:
    """Once the code is home, the remote need not keep it."""
    with suppress(GitFailed, Unavailable):
        for line in git("ls-remote", _remote(git), _ref(branch, "*")).splitlines():
            _through_remote(git, "push", f":{line.split()[1]}")


def _ref(branch: str, commit: str) -> str:
    """Named after its commit, so that a worker that was given up for dead cannot overwrite its successor's."""
    return f"refs/nexus/exchange/{branch.removeprefix('nexus/')}/{commit}"


def _remote(git: Git) -> str:
    remotes = git("remote").split()
    return "origin" if "origin" in remotes or not remotes else remotes[0]


def _through_remote(git: Git, verb: str, refspec: str, *options: str) -> None:
    only_this = ["--no-follow-tags"] if verb == "push" else []
    try:
        git(verb, "--quiet", "--recurse-submodules=no", *only_this, *options, _remote(git), refspec)
    except GitFailed as error:
        advice = "Each machine must be able to push to the remote and fetch from it. --local keeps a run here."
        raise Unavailable(error.message, advice) from error
