"""Git's changes in a project's log. They cannot be undone from there."""

from nexus_core.runtime.context import Context
from nexus_core.store.kinds import ACTIVITY
from nexus_core.work import projects


def record(ctx: Context, folder: str, message: str, project: str = "") -> str:
    """Log it under the named project if there is one, or else the folder's, and return that project's name."""
    with ctx.records.change("git", undoable=False) as event:
        found = (project and projects.find(ctx, project)) or projects.ensure(ctx, folder)
        event.describe(message, ctx.records.insert(ACTIVITY, found, message=message, type="git"), type="git")
    return found["name"]
