"""Whether Gemini CLI trusts a folder. It runs no hook or server in one that it does not."""

import os
from pathlib import Path

from nexus_core.adapters.clients import gemini
from nexus_core.setup.settings_file import Json, SettingsFile


def trusts(folder: str, settings: Json, home: str) -> bool:
    """An editor that is connected to Gemini CLI can overrule this, which cannot be seen from here."""
    forced = os.environ.get("GEMINI_CLI_TRUST_WORKSPACE")
    if forced == "false" or os.environ.get("GEMINI_RESTRICTED_MODE") == "true":
        return False
    match forced, settings:
        case ("true", _) | (_, {"security": {"folderTrust": {"enabled": False}}}):
            return True
    path = os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or os.path.join(gemini.folder(), "trustedFolders.json")
    rules = SettingsFile(Path(path), home, []).settings
    here = Path(os.path.realpath(folder))
    covering = [name for name, level in rules.items() if here.is_relative_to(_reach(name, level))]
    return bool(covering) and rules[max(covering, key=len)] in ("TRUST_FOLDER", "TRUST_PARENT")


def _reach(name: str, level: object) -> str:
    return os.path.realpath(Path(name).parent if level == "TRUST_PARENT" else name)
