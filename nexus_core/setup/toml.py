"""Editing TOML in place, with tomlkit."""

import re
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from nexus_core.adapters import toml_text
from nexus_core.setup.differences import Keys, Step


def parse(text: str) -> Any:
    return toml_text.parse(text)


def comments(text: str) -> list[str]:
    """Enough to tell whether any have changed: a `#` inside a string counts too."""
    return re.findall("#.*", text)


def edit(text: str, step: Step) -> str:
    if step.action == "add" and isinstance(step.value, dict):
        # At the end of the file, a new table comes between no comment and what it describes.
        table = step.value
        for name in reversed(step.keys):
            table = {name: table}
        with suppress(ValueError):
            parse(extended := text + "\n" * bool(text) + tomlkit.dumps(table))
            return extended
    document = tomlkit.parse(text)
    parent: Any = document
    for key in step.keys[:-1]:
        parent = parent[key]
    key = step.keys[-1]
    if step.action == "delete":
        _delete(parent, key)
        return _without_headers(document.as_string(), step.keys)
    if step.action == "add" and isinstance(key, int):
        parent.append(step.value)
    else:
        parent[key] = step.value
    return document.as_string()


def _delete(parent: Any, key: str | int) -> None:
    """tomlkit counts the comments above the next table as part of this one, so a table is emptied, not removed."""
    value = parent[key]
    if isinstance(value, dict) and not isinstance(value, InlineTable):
        for name in list(value):
            _delete(value, name)
    else:
        del parent[key]


def _without_headers(text: str, keys: Keys) -> str:
    name = r"[ \t]*\.[ \t]*".join(f"[\"']?{re.escape(str(key))}[\"']?" for key in keys)
    return re.sub(rf"(?m)(?:^\n)?^[ \t]*\[[ \t]*{name}[ \t]*(?:\.[^\]\n]+)?\][ \t]*(?:\n|\Z|(?=#))", "", text)
