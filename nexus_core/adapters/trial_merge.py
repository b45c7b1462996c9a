"""Finding out how a merge would go, without touching a worktree, an index or a branch. It needs git 2.38."""

from collections.abc import Mapping

from nexus_core.adapters import programs
from nexus_core.adapters.repository import GitFailed
from nexus_core.text import one_line


def attempt(folder: str, ours: str, theirs: str, env: Mapping[str, str]) -> tuple[str, list[str]]:
    """The merged tree, and the files that conflict."""
    command = ["git", "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs]
    done = programs.run(command, cwd=folder, env=env, timeout=300)
    tree, *files = done.stdout.split("\0")
    if done.exit_code not in (0, 1) or not tree:
        raise GitFailed(f"git merge-tree failed: {one_line(done.stderr, 400)}", "It needs git 2.38 or later.")
    # Some conflicts, such as a folder renamed two ways, belong to no one file.
    return tree, [name for name in dict.fromkeys(files) if name] or ["renamed folders"] * done.exit_code
