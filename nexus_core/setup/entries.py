"""The things that Nexus adds to clients' settings, and how each is taken out again."""

from collections.abc import Mapping, Sequence
from typing import Any

from nexus_core.adapters import installation
from nexus_core.setup import launcher
from nexus_core.setup.settings_file import Json


class Hooks:
    """One handler for each event.

    Args:
        matchers: Each event, with the tools or types that it is wanted for.
        flat: Handlers stand directly under their event, and not in groups.
    """

    def __init__(self, matchers: Mapping[str, str], handler: Json, *, flat: bool = False) -> None:
        self._matchers, self._handler, self._flat = matchers, handler, flat
        self._options = launcher.arguments(handler, "hook") or []

    def _is_ours(self, handler: Json) -> bool:
        return launcher.is_our_hook(handler, *self._options)

    def found(self, settings: Json) -> list[Json]:
        groups = [group for groups in _events(settings).values() for group in groups]
        return [each for group in groups for each in group.get("hooks", [group]) if self._is_ours(each)]

    def add(self, settings: Json) -> None:
        hooks = settings.setdefault("hooks", {})
        for event, matcher in self._matchers.items():
            ours: Json = {"matcher": matcher} if matcher else {}
            ours |= self._handler if self._flat else {"hooks": [self._handler]}
            groups = hooks.setdefault(event, [])
            if not isinstance(groups, list):
                raise TypeError(event)
            # In its old place, because Codex keeps the user's trust by position.
            at = next((index for index, group in enumerate(groups) if not self._without_ours([group])), len(groups))
            hooks[event] = [*self._without_ours(groups[:at]), ours, *self._without_ours(groups[at:])]

    def strip(self, settings: Json, original: Json) -> None:
        for event, groups in _events(settings).items():
            if (kept := self._without_ours(groups)) != groups:
                settings["hooks"][event] = kept
                _prune(settings, original, "hooks", event)

    def _without_ours(self, groups: list[Json]) -> list[Json]:
        kept = []
        for group in groups:
            handlers = group.get("hooks", [group])
            theirs = [handler for handler in handlers if not self._is_ours(handler)]
            if theirs == handlers:
                kept.append(group)
            elif theirs:
                kept.append(group | {"hooks": theirs})
        return kept


class Guard:
    """The opt-in hook that applies the guardrails. Unless `wanted` says otherwise, the user's last choice stands."""

    def __init__(self, event: str, tools: str, handler: Json, *, flat: bool = False) -> None:
        self._hooks = Hooks({event: tools}, handler, flat=flat)
        self.wanted: bool | None = None
        self.is_on = False
        """Whether `add` left the hook in the settings."""

    def add(self, settings: Json) -> None:
        if self.wanted is False:
            self._hooks.strip(settings, {})
        elif self.wanted or self._hooks.found(settings):
            self._hooks.add(settings)
            self.is_on = True

    def strip(self, settings: Json, original: Json) -> None:
        self._hooks.strip(settings, original)


class Server:
    """The MCP server. An earlier entry of ours keeps the user's own options, and another of that name comes back."""

    def __init__(self, section: str, defaults: Json | None = None) -> None:
        self._section, self._defaults = section, defaults or {}

    def found(self, settings: Json) -> Json:
        entry = settings.get(self._section, {}).get("nexus", {})
        return entry if "args" in entry and launcher.arguments(entry, "mcp") is not None else {}

    def add(self, settings: Json) -> None:
        program, *arguments = installation.command()
        old = self.found(settings)
        start = {"command": program, "args": [*arguments, "mcp", *(launcher.arguments(old, "mcp") or ())]}
        entry: Json = start | self._defaults | old | start
        if "env_vars" in self._defaults:
            missing = [name for name in self._defaults["env_vars"] if name not in entry["env_vars"]]
            entry["env_vars"] = entry["env_vars"] + missing
        settings.setdefault(self._section, {})["nexus"] = entry

    def strip(self, settings: Json, original: Json) -> None:
        if not self.found(settings):
            return
        if displaced := original.get(self._section, {}).get("nexus"):
            settings[self._section]["nexus"] = displaced
        else:
            del settings[self._section]["nexus"]
            _prune(settings, original, self._section)


class StatusLine:
    """Claude Code has one slot, so the user's own command moves behind --chain."""

    def add(self, settings: Json) -> None:
        line = settings["statusLine"] = settings.get("statusLine") or {"type": "command"}
        if line.get("type") == "command":
            theirs = self._theirs(line)
            line["command"] = launcher.shell_line("statusline", *(("--chain", theirs) if theirs else ()))

    def strip(self, settings: Json, original: Json) -> None:
        line = settings.get("statusLine") or {}
        if self._theirs(line) == line.get("command", ""):
            return
        if theirs := self._theirs(line):
            line["command"] = theirs
        elif "statusLine" in original and not self._theirs(original["statusLine"] or {}):
            settings["statusLine"] = original["statusLine"]
        else:
            del settings["statusLine"]

    @staticmethod
    def _theirs(line: Json) -> str:
        match launcher.arguments(line, "statusline"):
            case []:
                return ""
            case ["--chain", command]:
                return command
        return str(line.get("command", ""))


class Permissions:
    """Claude Code's rules for tools that it may call without asking."""

    def __init__(self, rules: Sequence[str]) -> None:
        self._rules = rules

    def add(self, settings: Json) -> None:
        allowed = settings.setdefault("permissions", {}).setdefault("allow", [])
        allowed.extend([rule for rule in self._rules if rule not in allowed])

    def strip(self, settings: Json, original: Json) -> None:
        ours = set(self._rules).difference(original.get("permissions", {}).get("allow", ()))
        if ours.intersection(allowed := settings.get("permissions", {}).get("allow", ())):
            settings["permissions"]["allow"] = [rule for rule in allowed if rule not in ours]
            _prune(settings, original, "permissions", "allow")


class Default:
    """A top-level setting, unless the user has chosen a value. It stays while any of `needed_by` is there."""

    def __init__(self, name: str, value: Any, *, needed_by: str = "") -> None:
        self._name, self._value, self._needed_by = name, value, needed_by

    def add(self, settings: Json) -> None:
        settings.setdefault(self._name, self._value)

    def strip(self, settings: Json, original: Json) -> None:
        needed = settings.get(self._needed_by) not in (None, original.get(self._needed_by))
        if settings.get(self._name) == self._value and self._name not in original and not needed:
            del settings[self._name]


def _events(settings: Json) -> dict[str, list[Json]]:
    """Gemini CLI has kept switches and lists of names among the events."""
    hooks = settings.get("hooks", {})
    return {
        event: groups
        for event, groups in hooks.items()
        if isinstance(groups, list) and all(isinstance(group, dict) for group in groups)
    }


def _prune(settings: Json, original: Json, *path: str) -> None:
    """Remove the sections along a path that are now empty, unless the user had them before."""
    name, *rest = path
    if rest:
        _prune(settings[name], original.get(name) or {}, *rest)
    if not settings[name] and name not in original:
        del settings[name]
