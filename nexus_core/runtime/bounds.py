"""Which places a caller may read and write. `policy` builds these bounds, and is the way to use them."""

import os
from collections.abc import Sequence
from pathlib import Path

from nexus_core.adapters import paths

Refusal = tuple[str, str]
"""What is wrong with a place, to follow its name, and the next step."""

# These name hooks and servers, Nexus's own toolsets among them, so a write there would become a command or a grant.
_SETTINGS_FILES = {".mcp.json", ".claude.json", "claude_desktop_config.json", ".gitconfig", ".nexus-guardrails.toml"}
_SETTINGS_IN = {
    ".claude": {"settings.json", "settings.local.json"},
    ".codex": {"config.toml", "hooks.json"},
    ".gemini": {"settings.json"},
    ".cursor": {"mcp.json", "hooks.json"},
    ".vscode": {"mcp.json"},
}
_USERS_ALONE = "Only the user changes that, in their own editor."


class Bounds:
    """Made once, and then quick to ask about any number of places whose links are already resolved.

    Args:
        chosen: Whether the user named the workspace. One that is merely where a client started does not open
            the whole disk, nor the user's home.
    """

    def __init__(self, workspace: Path, extra: Sequence[Path], home: str, *, chosen: bool, anywhere: bool) -> None:
        self.workspace, self._anywhere = workspace, anywhere
        self._user = paths.canonical("~")
        self._home = paths.canonical(home)
        self._settings = [paths.canonical(name, home) for name in ("config.toml", "library.json")]
        self._worktrees = paths.canonical("worktrees", home)
        self._own = workspace.as_posix() if is_run_worktree(workspace, home) else ""
        self._too_wide = not chosen and _within(self._user, workspace.as_posix())
        self._extra = [each.as_posix() for each in extra]

    @property
    def home(self) -> Path:
        return Path(self._home)

    def allows(self, place: str | Path) -> bool:
        """Whether it may be read."""
        return self.refusal(place) is None

    def refusal(self, place: str | Path, *, write: bool = False) -> Refusal | None:
        text = os.fspath(place).replace(os.sep, "/")
        return self._outside(text) or self._private(text, write) or (self.protected(Path(text)) if write else None)

    def _outside(self, place: str) -> Refusal | None:
        if (self._anywhere and os.path.isabs(place)) or any(_within(place, root) for root in self._extra):
            return None
        if not _within(place, self.workspace.as_posix()):
            return f"is outside the workspace, {self.workspace}", "The user can add its folder to allowed_dirs."
        if self._too_wide and (self.workspace == self.workspace.parent or _within(place, self._user)):
            return (
                f"is out of reach: Nexus was started in {self.workspace}, which is too wide to be a workspace",
                "Start it in a project's folder, or have the user set WORKSPACE_DIR or allowed_dirs.",
            )
        return None

    def _private(self, place: str, write: bool) -> Refusal | None:
        if (self._own and _within(place, self._own)) or (not write and _within(place, self._worktrees)):
            return None
        # Letter case is ignored for every refusal, since the file system may ignore it.
        folded, private = place.casefold(), [each.casefold() for each in (self._home, *self._settings)]
        if any(_within(folded, each) or (write and _within(each, folded)) for each in private):
            return "holds Nexus's own data and settings", "Use Nexus's tools for its records. The rest is the user's."
        return None

    def protected(self, place: Path) -> Refusal | None:
        """Why a write there would amount to running a command or changing one's own rights."""
        # Windows ignores a name's last dots and spaces, and what follows a colon names a stream of the same file.
        *folders, name = ["", *(part.casefold().partition(":")[0].rstrip(". ") for part in place.parts)]
        if {".git", "git~1"} & {*folders, name} or any(map(_is_git_directory, (place, *place.parents))):
            return "is among git's own files", "Use the git tools. Hooks and git's settings are the user's to change."
        if name in _SETTINGS_FILES or name in _SETTINGS_IN or name in _SETTINGS_IN.get(folders[-1], ()):
            return "holds settings that name hooks, servers, toolsets or rules", _USERS_ALONE
        return None


def is_run_worktree(folder: Path, home: str) -> bool:
    return Path(paths.canonical("worktrees", home)) in folder.parents


def _within(place: str, root: str) -> bool:
    return paths.identity(f"{place}/").startswith(paths.identity(f"{root.rstrip('/')}/"))


def _is_git_directory(folder: Path) -> bool:
    return all(os.path.exists(folder / name) for name in ("HEAD", "objects", "refs"))
