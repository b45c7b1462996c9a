"""What Nexus adds to Claude Code's settings."""

import os
from pathlib import Path

from nexus_core.adapters.clients.claude import EDIT_TOOLS, SHELL_TOOLS
from nexus_core.runtime import catalog, toolsets
from nexus_core.setup import launcher
from nexus_core.setup.settings_file import Json, SettingsFile, prune

HOOKS = {
    "SessionStart": "",
    "UserPromptSubmit": "",
    "PostToolUse": "|".join(EDIT_TOOLS + SHELL_TOOLS),
    "PostToolUseFailure": "|".join(SHELL_TOOLS),
    "Notification": "permission_prompt|elicitation_dialog",
    "PreCompact": "",
    "PostCompact": "",
    "Stop": "",
    "StopFailure": "",
    "SessionEnd": "",
}
"""Each event, with its matcher."""

_TIMEOUT_SECONDS = 10
_RULE = "mcp__nexus__"


def settings_files(home: str) -> list[SettingsFile]:
    custom = os.environ.get("CLAUDE_CONFIG_DIR")
    folder = Path(custom).expanduser() if custom else Path.home() / ".claude"
    return [
        SettingsFile(folder / "settings.json", home, _add_hooks, _strip_hooks),
        SettingsFile((folder if custom else Path.home()) / ".claude.json", home, _add_server, _strip_server),
    ]


def _allow_rules() -> list[str]:
    """Only the core tools that keep to Nexus's own records. Claude Code still asks about any other."""
    return [_RULE + entry["name"] for entry in catalog.listed(["core"]) if not toolsets.is_guarded(entry["effects"])]


def _without_ours(groups: list[Json]) -> list[Json]:
    kept = []
    for group in groups:
        handlers = [handler for handler in group.get("hooks", ()) if not launcher.is_ours(handler, "hook")]
        if handlers == group.get("hooks", []):
            kept.append(group)
        elif handlers:
            kept.append(group | {"hooks": handlers})
    return kept


def _add_hooks(settings: Json) -> None:
    hooks = settings.setdefault("hooks", {})
    for event, matcher in HOOKS.items():
        handler = launcher.handler("hook") | {"timeout": _TIMEOUT_SECONDS}
        ours = ({"matcher": matcher} if matcher else {}) | {"hooks": [handler]}
        groups = hooks.setdefault(event, [])
        if [group for group in groups if group != ours] != _without_ours(groups) or groups.count(ours) != 1:
            hooks[event] = [*_without_ours(groups), ours]
    allowed = settings.setdefault("permissions", {}).setdefault("allow", [])
    allowed.extend([rule for rule in _allow_rules() if rule not in allowed])


def _strip_hooks(settings: Json, original: Json) -> None:
    for event, groups in list(settings.get("hooks", {}).items()):
        if (kept := _without_ours(groups)) != groups:
            settings["hooks"][event] = kept
            prune(settings, original, "hooks", event)
    ours = set(_allow_rules()).difference(original.get("permissions", {}).get("allow", ()))
    if ours.intersection(allowed := settings.get("permissions", {}).get("allow", ())):
        settings["permissions"]["allow"] = [rule for rule in allowed if rule not in ours]
        prune(settings, original, "permissions", "allow")


def _add_server(settings: Json) -> None:
    servers = settings.setdefault("mcpServers", {})
    program, *arguments = launcher.command()
    # An earlier entry of ours may carry the user's own --toolsets and environment.
    ours = servers["nexus"] if launcher.is_ours(servers.get("nexus", {}), "mcp") else {"args": ["mcp"]}
    options = ours.get("args", [])
    options = options[options.index("mcp") :] if "mcp" in options else ["mcp"]
    servers["nexus"] = {"type": "stdio", "command": program} | ours | {"command": program, "args": arguments + options}


def _strip_server(settings: Json, original: Json) -> None:
    if launcher.is_ours(settings.get("mcpServers", {}).get("nexus", {}), "mcp"):
        del settings["mcpServers"]["nexus"]
        if displaced := original.get("mcpServers", {}).get("nexus"):
            settings["mcpServers"]["nexus"] = displaced
        prune(settings, original, "mcpServers")
