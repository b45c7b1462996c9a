"""Theme files: those shipped, then the user's own in `NEXUS_HOME/themes`."""

import os
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from textual.color import Color, ColorParseError
from textual.theme import Theme

from nexus_core.adapters import toml_text

DEFAULT = "dark"
_TEXTUALS = ("background", "surface", "panel", "foreground", "primary", "secondary", "accent")
_STATES = ("success", "warning", "error")
_VARIABLES = {
    "muted": ("text-muted", "text-disabled", "scrollbar-hover"),
    "line": ("border-blurred", "scrollbar"),
    "selection": ("block-cursor-blurred-background", "input-selection-background"),
    "background": ("scrollbar-background", "scrollbar-background-hover", "scrollbar-background-active"),
}
_COLOURS = {*_TEXTUALS, *_STATES, *_VARIABLES}


def fingerprint(home: str) -> list[tuple[str, int]]:
    """Differs when one of the user's themes is saved, added or removed."""
    try:
        with os.scandir(os.path.join(home, "themes")) as entries:
            return sorted((entry.name, entry.stat().st_mtime_ns) for entry in entries)
    except OSError:
        return []


def load(home: str) -> tuple[list[Theme], list[str]]:
    """The themes that work, and a message for each that does not."""
    shipped = {_name(file): _read(file) for file in resources.files("nexus_themes").iterdir() if _is_theme(file)}
    themes = {name: _theme(name, values) for name, values in sorted(shipped.items())}
    problems = []
    for file in filter(_is_theme, sorted(Path(home, "themes").glob("*"))):
        try:
            values = _read(file)
            base = shipped.get(_name(file)) or shipped["dark" if values.get("dark", True) else "light"]
            themes[_name(file)] = _theme(_name(file), base | values)
        except (OSError, ValueError) as error:
            problems.append(f"The theme {file.name} is not usable: {error}. Correct it and save.")
    return list(themes.values()), problems


def _is_theme(file: Traversable) -> bool:
    return file.name.lower().endswith(".toml") and not file.name.startswith(".")


def _name(file: Traversable) -> str:
    """Textual makes a CSS class of the name."""
    return "".join(char if char.isascii() and char.isalnum() else "-" for char in file.name[: -len(".toml")].lower())


def _read(file: Traversable) -> dict[str, Any]:
    with resources.as_file(file) as path:
        return {key.lower(): value for key, value in toml_text.read(str(path)).items()}


def _theme(name: str, values: dict[str, Any]) -> Theme:
    if unknown := values.keys() - {"dark", *_COLOURS}:
        raise ValueError(f"{min(unknown)} is not one of dark, {', '.join(sorted(_COLOURS))}")
    if not isinstance(values["dark"], bool):
        raise ValueError("dark must be true or false")
    colours: dict[str, Any] = {}
    for token in _COLOURS:
        try:
            colours[token] = Color.parse(str(values[token]).strip().lower()).hex6
        except (ColorParseError, ValueError, OverflowError):
            raise ValueError(f'{token} cannot be {values[token]!r}; use a colour such as "#82aaff"') from None
    variables = {variable: colours[token] for token, names in _VARIABLES.items() for variable in names}
    own = {token: colours[token] for token in (*_TEXTUALS, *_STATES)}
    return Theme(name, dark=values["dark"], variables=variables, **own)
