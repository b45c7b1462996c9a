"""Where each client keeps its settings, and what Nexus adds to them."""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from nexus_core.adapters import installation
from nexus_core.adapters.clients import claude, codex, gemini
from nexus_core.errors import Invalid
from nexus_core.runtime import catalog, toolsets
from nexus_core.setup import launcher
from nexus_core.setup.entries import Default, Guard, Hooks, Permissions, Server, StatusLine
from nexus_core.setup.settings_file import Entry, Json, SettingsFile
from nexus_core.store.fields import shown

_TIMEOUT_SECONDS = 10
CLAUDE_HOOKS = {
    "SessionStart": "",
    "UserPromptSubmit": "",
    "PostToolUse": "|".join(("Read", *claude.EDIT_TOOLS, *claude.SHELL_TOOLS)),
    "PostToolUseFailure": "|".join(claude.SHELL_TOOLS),
    "Notification": "permission_prompt|elicitation_dialog",
    **dict.fromkeys(("PreCompact", "PostCompact", "Stop", "StopFailure", "SessionEnd"), ""),
}
_CODEX_VARIABLES = [
    *("NEXUS_HOME", "NEXUS_DATA_DIR", "NEXUS_TOOLSETS", "NEXUS_LEASE_MINUTES"),
    *("CODEX_HOME", "CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME"),
]
CODEX_TRUST = "Codex runs no hook until you trust it: start `codex` and accept when it asks, or use /hooks there."


class Profile(NamedTuple):
    folder: Callable[[], str]
    programs: tuple[str, ...]
    files: Callable[[Path, str], list[SettingsFile]]
    """From the client's folder and the Nexus home."""
    next_step: str

    def is_installed(self) -> bool:
        return os.path.isdir(self.folder()) or any(map(shutil.which, self.programs))

    def settings_files(self, home: str) -> list[SettingsFile]:
        return self.files(Path(self.folder()).absolute(), home)


def _handler(*options: str, timeout: int = _TIMEOUT_SECONDS) -> Json:
    return {"type": "command", "command": launcher.shell_line("hook", *options, powershell=True), "timeout": timeout}


def _claude_handler(*options: str) -> Json:
    handler = _handler(*options)
    if handler["command"].startswith("&"):
        # No quoting suits both Git Bash and PowerShell, so no shell is involved.
        program, *arguments = installation.command()
        handler |= {"command": program, "args": [*arguments, "hook", *options]}
    return handler


def _claude(folder: Path, home: str) -> list[SettingsFile]:
    guard = Guard("PreToolUse", "|".join((*claude.SHELL_TOOLS, *claude.EDIT_TOOLS)), _claude_handler("--guard"))
    # Only the core tools that keep to Nexus's own records. Claude Code still asks about any other.
    safe = [entry["name"] for entry in catalog.listed(["core"]) if not toolsets.is_guarded(entry["effects"])]
    rules = Permissions([f"mcp__nexus__{name}" for name in safe])
    state = (folder if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
    return [
        SettingsFile(
            folder / "settings.json", home, [Hooks(CLAUDE_HOOKS, _claude_handler()), guard, StatusLine(), rules]
        ),
        SettingsFile(state, home, [Server("mcpServers", {"type": "stdio"})]),
    ]


def _codex(folder: Path, home: str) -> list[SettingsFile]:
    """Codex passes a server few variables and waits a second for it. It approves tools by their annotations."""
    events = {"SessionStart": "", "UserPromptSubmit": "", "PostToolUse": "Bash|apply_patch", "PostCompact": ""}
    hooks: list[Entry] = [
        Hooks(events | {"PreCompact": "", "Stop": ""}, _handler()),
        Hooks({"SessionEnd": ""}, _handler(timeout=3)),
        Guard("PreToolUse", "Bash|apply_patch", _handler("--guard")),
    ]
    server: list[Entry] = [
        Server("mcp_servers", {"env_vars": _CODEX_VARIABLES, "startup_timeout_sec": 30}),
        Default("mcp_optional_startup_grace_ms", 10_000),
    ]
    return [SettingsFile(folder / "config.toml", home, server), SettingsFile(folder / "hooks.json", home, hooks)]


def _gemini(folder: Path, home: str) -> list[SettingsFile]:
    tools = f"^({'|'.join((gemini.READ_TOOL, *gemini.EDIT_TOOLS, gemini.SHELL_TOOL))})$"
    events = {"SessionStart": "", "BeforeAgent": "", "AfterTool": tools, "Notification": "", "AfterAgent": ""}
    hooks = Hooks(events | {"SessionEnd": ""}, {"name": "nexus"} | _handler(timeout=_TIMEOUT_SECONDS * 1_000))
    handler = {"name": "nexus-guard"} | _handler("--guard", timeout=_TIMEOUT_SECONDS * 1_000)
    guard = Guard("BeforeTool", f"^({'|'.join((*gemini.EDIT_TOOLS, gemini.SHELL_TOOL))})$", handler)
    return [SettingsFile(folder / "settings.json", home, [Server("mcpServers"), hooks, guard])]


def _cursor(folder: Path, home: str) -> list[SettingsFile]:
    events = {"sessionStart": "", "beforeSubmitPrompt": "", "postToolUse": "Shell|Read|Write|Delete"}
    events |= {"postToolUseFailure": "Shell", "afterAgentResponse": "", "stop": "", "sessionEnd": ""}
    hooks = Hooks(events, _handler(), flat=True)
    guard = Guard("preToolUse", "Shell|Write|Delete", _handler("--guard"), flat=True)
    return [
        SettingsFile(folder / "mcp.json", home, [Server("mcpServers", _environment(home))], trailing_commas=True),
        SettingsFile(folder / "hooks.json", home, [hooks, guard, _VERSION], trailing_commas=True),
    ]


def _vscode(folder: Path, home: str) -> list[SettingsFile]:
    hooks = Hooks(dict.fromkeys(("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop"), ""), _handler(), flat=True)
    entries: list[Entry] = [hooks, Guard("PreToolUse", "", _handler("--guard"), flat=True), _VERSION]
    server = Server("servers", {"type": "stdio"} | _environment(home))
    return [
        SettingsFile(folder / "User" / "mcp.json", home, [server], trailing_commas=True),
        SettingsFile(Path.home() / ".copilot" / "hooks" / "nexus.json", home, entries, trailing_commas=True),
    ]


def _claude_desktop(folder: Path, home: str) -> list[SettingsFile]:
    return [SettingsFile(folder / "claude_desktop_config.json", home, [Server("mcpServers", _environment(home))])]


def _environment(home: str) -> Json:
    """A program that is started from the desktop has none of the shell's variables."""
    return {} if Path(home) == Path.home() / ".nexus" else {"env": {"NEXUS_HOME": home}}


def _application_folder(name: str) -> Callable[[], str]:
    def folder() -> str:
        if sys.platform == "darwin":
            return str(Path.home() / "Library" / "Application Support" / name)
        variable, default = ("APPDATA", "AppData/Roaming") if os.name == "nt" else ("XDG_CONFIG_HOME", ".config")
        return os.path.join(os.environ.get(variable) or Path.home() / default, name)

    return folder


_VERSION = Default("version", 1, needed_by="hooks")
PROFILES = {
    "claude": Profile(claude.folder, ("claude",), _claude, "Its next session starts briefed."),
    "codex": Profile(codex.folder, ("codex",), _codex, CODEX_TRUST),
    "gemini": Profile(gemini.folder, ("gemini",), _gemini, "Its next session in a trusted folder starts briefed."),
    "cursor": Profile(
        lambda: str(Path.home() / ".cursor"), ("cursor", "cursor-agent"), _cursor, "Its next chat starts briefed."
    ),
    "vscode": Profile(
        _application_folder("Code"), ("code",), _vscode, "Reload its window, and trust the server when it asks."
    ),
    "claude-desktop": Profile(
        _application_folder("Claude"),
        ("claude-desktop",),
        _claude_desktop,
        "Quit and restart it. It has no hooks and no folder, so ask it for the Nexus brief of a project by name.",
    ),
}


def named(client: str) -> str:
    name = client.strip().lower().replace("_", "-").replace(" ", "-")
    if name not in PROFILES:
        raise Invalid(f"client cannot be {shown(client)}.", f"Use one of: {', '.join(PROFILES)}.")
    return name
