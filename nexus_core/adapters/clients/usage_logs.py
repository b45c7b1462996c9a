"""Where each client keeps its session logs."""

import os
import re
from collections.abc import Iterator

from nexus_core.adapters.clients import claude, codex, gemini


def folders(client: str) -> list[str]:
    if client == "claude":
        return [os.path.join(claude.folder(), "projects")]
    if client == "codex":
        return [os.path.join(codex.folder(), name) for name in ("sessions", "archived_sessions")]
    return [os.path.join(gemini.folder(), "tmp")]


def of_client(client: str) -> Iterator[str]:
    """Every log in the client's own folders, subagents' included."""
    for folder in folders(client):
        if client != "gemini":
            yield from under(folder)
            continue
        for project in sorted(next(os.walk(folder), ("", [], []))[1]):
            # Older versions wrote each chat as one JSON document.
            yield from under(os.path.join(folder, project, "chats"), (".jsonl", ".json"))


def misshapen(path: str) -> str:
    """How a log was saved, if that is why its lines cannot be read. No client writes one so."""
    try:
        with open(path, "rb") as file:
            start = file.read(2**20).removeprefix(b"\xef\xbb\xbf")
    except OSError:
        return ""
    if re.match(rb"\s*\[\s*\{", start):
        return "it is one JSON array; save it with one object on each line, as `jq -c '.[]'` does"
    if b"}\r" in start and b"\n" not in start.strip():
        return "its lines end in CR alone; save it with LF or CRLF line ends"
    return ""


def under(folder: str, endings: tuple[str, ...] = (".jsonl",)) -> Iterator[str]:
    """In order of name. Links to folders are followed, once each."""
    seen = set()
    for parent, children, files in os.walk(folder, followlinks=True):
        identity = os.stat(parent)
        if (identity.st_dev, identity.st_ino) in seen:
            children.clear()
            continue
        seen.add((identity.st_dev, identity.st_ino))
        children.sort()
        yield from (os.path.join(parent, name) for name in sorted(files) if name.endswith(endings))
