"""Editing a client's JSON settings so that the edit can be shown first and taken back exactly."""

import copy
import difflib
import hashlib
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nexus_core.adapters import files
from nexus_core.errors import Conflict, Invalid
from nexus_core.masking import mask

Json = dict[str, Any]


class SettingsFile:
    """One file, and what Nexus puts in it.

    Args:
        add: Puts Nexus's entries into the settings, in place. Running it twice changes nothing more.
        strip: Takes them out again, given the settings as they were before Nexus first touched them.
    """

    def __init__(self, path: Path, home: str, add: Callable[[Json], None], strip: Callable[[Json, Json], None]) -> None:
        self.path, self._add, self._strip = path, add, strip
        key = hashlib.sha256(str(path).encode(errors="replace")).hexdigest()[:8]
        self.backup = Path(home, "backups", "clients", f"{path.name.lstrip('.')}.{key}")
        self.before = self._read(path)
        self.after = self.before

    def plan(self, *, remove: bool) -> None:
        """Work out the new content, which is empty if the file is to go."""
        settings = self._parse(self.before)
        changed = copy.deepcopy(settings)
        original = self._read(self.backup)
        try:
            self._strip(changed, self._parse(original)) if remove else self._add(changed)
        except (AttributeError, TypeError) as error:
            raise self._unusable("one of its sections is not the object or list that the client expects") from error
        if changed == settings:
            return
        self.after = original if remove and changed == self._parse(original) else self._format(changed)

    def diff(self) -> str:
        old, new = (content.decode("utf-8-sig").splitlines() for content in (self.before, self.after))
        return mask("\n".join(difflib.unified_diff(old, new, str(self.path), str(self.path), lineterm="", n=1)))

    def apply(self, *, remove: bool) -> None:
        if self._read(self.path) != self.before:
            raise Conflict(f"{self.path} changed while Nexus was editing it.", "Run the command again.")
        try:
            if not remove and not self._is_installed():
                files.replace(self.backup, self.before)
            if self.after:
                files.replace(self.path, self.after)
            else:
                self.path.unlink()
        except OSError as error:
            raise Invalid(f"{self.path} cannot be written: {error.strerror}.", "Check its permissions.") from error

    def _is_installed(self) -> bool:
        """Whether an earlier set-up is in the file. The backup from before that one is then the one to keep."""
        settings = self._parse(self.before)
        stripped = copy.deepcopy(settings)
        self._strip(stripped, self._parse(self._read(self.backup)))
        return self.backup.exists() and stripped != settings

    def _read(self, path: Path) -> bytes:
        try:
            return path.read_bytes() if path.exists() else b""
        except OSError as error:
            raise self._unusable(str(error.strerror)) from error

    def _parse(self, content: bytes) -> Json:
        try:
            settings = json.loads(content.decode("utf-8-sig").strip() or "{}")
        except (ValueError, RecursionError) as error:
            raise self._unusable(f"it is not valid JSON in UTF-8 ({error})") from error
        if not isinstance(settings, dict):
            raise self._unusable("it does not hold a JSON object")
        return settings

    def _format(self, settings: Json) -> bytes:
        """With the file's own indent and line ends."""
        indent = re.search(rb"\n([ \t]+)\S", self.before)
        text = json.dumps(settings, indent=indent[1].decode() if indent else 2, ensure_ascii=False) + "\n"
        return text.replace("\n", "\r\n" if b"\r\n" in self.before else "\n").encode(errors="backslashreplace")

    def _unusable(self, why: str) -> Invalid:
        return Invalid(f"{self.path} cannot be edited: {why}.", "Nothing was changed. Correct it and run this again.")


def prune(settings: Json, original: Json, *path: str) -> None:
    """Remove the sections along a path that are now empty, unless the user had them before."""
    name, *rest = path
    if rest and isinstance(settings.get(name), dict):
        prune(settings[name], original.get(name) or {}, *rest)
    if name in settings and not settings[name] and name not in original:
        del settings[name]
