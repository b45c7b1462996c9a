"""Where each client keeps its session logs."""

import os
from collections.abc import Iterator

from nexus_core.adapters.clients import claude, codex, gemini


def of_client(client: str) -> Iterator[str]:
    """Every log in the client's own folder, subagents' included."""
    if client == "claude":
        yield from under(os.path.join(claude.folder(), "projects"))
    elif client == "codex":
        for name in ("sessions", "archived_sessions"):
            yield from under(os.path.join(codex.folder(), name))
    else:
        projects = os.path.join(gemini.folder(), "tmp")
        for name in sorted(next(os.walk(projects), ("", [], []))[1]):
            # Older versions wrote each chat as one JSON document.
            yield from under(os.path.join(projects, name, "chats"), (".jsonl", ".json"))


def under(folder: str, endings: tuple[str, ...] = (".jsonl",)) -> Iterator[str]:
    """In order of name. Links to folders are followed, once each."""
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        identity = os.stat(parent)
        if (identity.st_dev, identity.st_ino) in seen:
            folders.clear()
            continue
        seen.add((identity.st_dev, identity.st_ino))
        folders.sort()
        yield from (os.path.join(parent, name) for name in sorted(files) if name.endswith(endings))
