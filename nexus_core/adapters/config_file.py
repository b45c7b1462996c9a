"""Changing settings in `config.toml`, and leaving the rest of the file as the user wrote it."""

from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any

from nexus_core.adapters import files
from nexus_core.errors import Invalid


def save(config: str, changes: Mapping[str, Any]) -> None:
    """None removes a setting, and a mapping changes entries of a table."""
    import tomlkit
    from filelock import FileLock

    path = Path(config)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(path.parent / "locks" / "config.lock"):
            document = tomlkit.parse(path.read_bytes().decode("utf-8-sig") if path.exists() else "")
            _merge(document, changes)
            files.replace(path, tomlkit.dumps(document).encode())
    except (OSError, ValueError) as error:
        raise Invalid(f"{path} could not be changed: {error}.", "Correct that, and try again.") from error


def _merge(table: MutableMapping[str, Any], changes: Mapping[str, Any]) -> None:
    for name, value in changes.items():
        key = next((key for key in table if key.lower().replace("-", "_") == name.replace("-", "_")), name)
        if value is None:
            table.pop(key, None)
        elif isinstance(value, Mapping):
            if not isinstance(table.get(key), MutableMapping):
                table[key] = {}
            _merge(table[key], value)
        else:
            table[key] = value
