"""Where Nexus keeps its files, and `config.toml`. Each setting `name` can be overridden by `NEXUS_NAME`."""

import os
from functools import cached_property
from typing import Any

from nexus_core.errors import Invalid
from nexus_core.store.fields import Choice, Number, shown


def home() -> str:
    folder = os.environ.get("NEXUS_HOME") or os.environ.get("NEXUS_DATA_DIR") or os.path.join("~", ".nexus")
    return os.path.abspath(os.path.expanduser(folder))


def described() -> dict[str, dict[str, str]]:
    """Every setting with its meaning, by topic."""
    from nexus_core.adapters import toml_text

    return toml_text.read(os.path.join(os.path.dirname(__file__), "settings.toml"))


class Settings:
    def __init__(self, folder: str) -> None:
        self.path = os.path.join(folder, "config.toml")

    @cached_property
    def _file(self) -> dict[str, Any]:
        if not os.path.exists(self.path):
            return {}
        from nexus_core.adapters import toml_text

        try:
            return {name.lower().replace("-", "_"): value for name, value in toml_text.read(self.path).items()}
        except (OSError, ValueError) as error:
            raise Invalid(f"{self.path} cannot be read: {error}.", "Correct it, and save it as UTF-8.") from error

    def unknown(self) -> dict[str, str]:
        """The names in the file that nothing reads, each with the setting that may have been meant."""
        from difflib import get_close_matches

        known = [name for topic in described().values() for name in topic]
        return {name: "".join(get_close_matches(name, known, 1)) for name in self._file if name not in known}

    def value(self, name: str, default: Any = None) -> Any:
        return os.environ.get(f"NEXUS_{name.upper()}") or self._file.get(name, default)

    def text(self, name: str, default: str = "") -> str:
        return str(self.value(name, default))

    def words(self, name: str, default: str = "") -> list[str]:
        """A list, or one string with commas in it."""
        value = self.value(name, default)
        items = value if isinstance(value, list) else str(value).split(",")
        return [word for item in items if (word := str(item).strip())]

    def flag(self, name: str, default: bool) -> bool:
        spellings = Choice("true", "yes", "on", "1", "false", "no", "off", "0")
        return spellings.options.index(spellings.clean(f"The setting {name}", self.value(name, default))) < 4

    def number(self, name: str, default: float, low: float, high: float) -> float:
        value = self.value(name, default)
        try:
            value = float(value)
        except (TypeError, ValueError, OverflowError):
            raise Invalid(f"The setting {name} cannot be {shown(value)}.", "Use a number.") from None
        Number(low, high, whole=False).clean(f"The setting {name}", value)
        return value
