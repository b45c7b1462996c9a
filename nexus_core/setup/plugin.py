"""Keeping Claude Code's plugin and `nexus setup claude` from doing the same work twice."""

import os

from nexus_core.adapters.clients import claude


def is_redundant(event: str) -> bool:
    """Whether the user's settings run a working Nexus hook for this event, so that the plugin's copy need not."""
    try:
        with open(os.path.join(claude.folder(), "settings.json"), encoding="utf-8-sig") as file:
            text = file.read()
        if "nexus" not in text:
            return False
        from shutil import which

        from nexus_core.setup import jsonc, launcher

        handlers = [handler for group in jsonc.parse(text)["hooks"][event] for handler in group["hooks"]]
        return any(launcher.is_our_hook(handler) and which(launcher.words(handler)[0]) for handler in handlers)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return False
