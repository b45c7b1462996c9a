"""Editing a client's settings so that the edit can be shown first and taken back exactly."""

import codecs
import copy
import difflib
import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from nexus_core.adapters import files
from nexus_core.errors import Conflict, Invalid
from nexus_core.masking import mask
from nexus_core.setup import differences, jsonc

Json = dict[str, Any]
SIZE_LIMIT = 64 * 2**20

_START_NEXUS = ("hooks", "statusLine", "mcpServers", "mcp_servers", "servers")
_REQUIRED = ("version",)
"""A client may refuse a file without these, so they stay unless Nexus is known to have added them."""


class Entry(Protocol):
    """One thing that Nexus puts in a file. Both methods work in place, and a second run changes nothing more."""

    def add(self, settings: Json) -> None: ...

    def strip(self, settings: Json, original: Json) -> None:
        """`original` holds the settings as they were before Nexus touched them."""


class SettingsFile:
    """One JSON or TOML file, and what Nexus puts in it. `before` and `after` are None where there is no file."""

    def __init__(self, path: Path, home: str, entries: Sequence[Entry], *, trailing_commas: bool = False) -> None:
        self.path, self.entries, self._trailing_commas = path, entries, trailing_commas
        key = hashlib.sha256(str(path).encode(errors="replace")).hexdigest()[:8]
        self.backup = Path(home, "backups", "clients", f"{path.name.lstrip('.')}.{key}")
        # Exists from set-up until removal, and lists the file and folders that set-up had to create.
        self._created = self.backup.with_name(f"{self.backup.name}.created")
        self._new_paths = [str(each) for each in (path, *path.parents) if not each.exists()]
        self.before = self.after = self._read(path)
        self.settings = self._parse(self.before)

    def plan(self, *, remove: bool) -> None:
        wanted = self._stripped() if remove else self._changed(self.settings, "add")
        if wanted == self.settings:
            return
        self.after = self._edit(self.before, wanted)
        original = self._read(self.backup)
        if not remove or original is None or wanted != self._parse(original):
            return
        # Someone who has only added a comment since must keep it. Otherwise the old bytes come back.
        if self._comments(self.after) == self._comments(original):
            self.after = None if str(self.path) in self._created_paths() else original

    def diff(self) -> str:
        old, new = ((content or b"").decode("utf-8-sig").splitlines() for content in (self.before, self.after))
        return mask("\n".join(difflib.unified_diff(old, new, str(self.path), str(self.path), lineterm="", n=1)))

    def apply(self, *, remove: bool) -> None:
        if self._read(self.path) != self.before:
            raise Conflict(f"{self.path} changed while Nexus was editing it.", "Run the command again.")
        try:
            # Over an earlier set-up, the backup from before that one is the one to keep.
            if not remove and not (self._created.exists() and self._stripped() != self.settings):
                self.backup.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                files.replace(self._created, json.dumps(self._new_paths).encode())
                files.replace(self.backup, self.before or b"")
            if self.after is not None:
                files.replace(self.path, self.after)
            else:
                self.path.resolve().unlink()
        except OSError as error:
            raise Invalid(f"{self.path} cannot be written: {error.strerror}.", "Check its permissions.") from error
        if remove:
            for folder in self._created_paths()[1:]:
                with suppress(OSError):
                    Path(folder).rmdir()
            self._created.unlink(missing_ok=True)

    def _created_paths(self) -> list[str]:
        return json.loads(self._read(self._created) or b"[]")

    def _stripped(self) -> Json:
        """With no record of a set-up, what starts Nexus is the evidence that the other entries are ours too."""
        if self._created.exists():
            return self._changed(self.settings, "strip", self._parse(self._read(self.backup)))
        theirs = {name: value for name, value in self.settings.items() if name not in _START_NEXUS}
        if self._changed(self.settings, "strip", theirs) == self.settings:
            return self.settings
        return self._changed(self.settings, "strip", {name: theirs[name] for name in _REQUIRED if name in theirs})

    def _changed(self, settings: Json, method: str, *arguments: Json) -> Json:
        if (changed := self._attempt(settings, method, *arguments)) is not None:
            return changed
        at_fault = [name for name in settings if self._attempt({name: settings[name]}, method, *arguments) is None]
        section = f'its section "{at_fault[0]}"' if at_fault else "one of its sections"
        raise self._unusable(f"{section} does not hold the objects and lists that the client expects")

    def _attempt(self, settings: Json, method: str, *arguments: Json) -> Json | None:
        """A copy with each entry added or stripped, or None if the settings have the wrong shape for that."""
        try:
            settings = copy.deepcopy(settings)
            for entry in self.entries:
                getattr(entry, method)(settings, *arguments)
        except (AttributeError, TypeError, RecursionError):
            return None
        return settings

    def _read(self, path: Path) -> bytes | None:
        try:
            if not path.exists():
                return None
            if path.stat().st_size > SIZE_LIMIT:
                raise self._unusable(f"it is larger than {SIZE_LIMIT // 2**20} MB")
            return path.read_bytes()
        except OSError as error:
            raise self._unusable(str(error.strerror)) from error

    @property
    def _format(self) -> Any:
        if self.path.suffix != ".toml":
            return jsonc
        from nexus_core.setup import toml

        return toml

    def _parse(self, content: bytes | None) -> Json:
        options = {"trailing_commas": self._trailing_commas} if self._format is jsonc else {}
        try:
            settings = self._format.parse((content or b"").decode("utf-8-sig"), **options)
        except (ValueError, RecursionError) as error:
            raise self._unusable(f"it is not valid {self.path.suffix[1:].upper()} in UTF-8 ({error})") from error
        if not isinstance(settings, dict):
            raise self._unusable("it does not hold a JSON object")
        return settings

    def _comments(self, content: bytes) -> list[str]:
        return self._format.comments(content.decode("utf-8-sig").replace("\r\n", "\n"))

    def _edit(self, content: bytes | None, wanted: Json) -> bytes:
        """With the file's own byte-order mark and line ends. The result is read back before it is trusted."""
        content = content or b""
        text = content.decode("utf-8-sig")
        windows = 0 < text.count("\n") == text.count("\r\n")
        text = text.replace("\r\n", "\n") if windows else text
        with suppress(ValueError, LookupError):
            for step in differences.between(self._parse(content), wanted):
                text = self._format.edit(text, step)
            if self._format.parse(text) == wanted:
                mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
                return mark + (text.replace("\n", "\r\n") if windows else text).encode()
        raise self._unusable("it repeats a key, or writes a section inline that Nexus has to extend")

    def _unusable(self, why: str) -> Invalid:
        return Invalid(f"{self.path} cannot be edited: {why}.", "Nothing was changed. Correct it and run this again.")
