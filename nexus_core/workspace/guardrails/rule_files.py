"""The user's own rules, in TOML. Patterns are globs and not regular expressions, so that none can hang a check."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, cast

from nexus_core.errors import Invalid
from nexus_core.runtime.context import Context
from nexus_core.store.fields import Choice, Text, Texts, shown
from nexus_core.workspace.guardrails import calls
from nexus_core.workspace.guardrails.calls import Call
from nexus_core.workspace.guardrails.harm import DESTRUCTIVE, SYSTEM, Level

NAME = "guardrails.toml"
BUILT_IN: dict[str, tuple[Level, str]] = {
    "TOKEN_BUDGET": ("block", "The context is over 100,000 tokens."),
    "TOKEN_WARN": ("warn", "The context is over 70,000 tokens."),
    DESTRUCTIVE: ("block", "The action destroys something for good."),
    "BULK_FILE_GUARD": ("warn", "More than 10 files change at once."),
    SYSTEM: ("block", "The action changes a system folder, such as /etc, /usr or /bin."),
    "MEMORY_FIRST": ("info", "The action is research, which Nexus may already remember."),
}
_KEYS = ("id", "level", "message", "commands", "paths", "phrases")


class Rule(NamedTuple):
    id: str
    level: Level
    message: str
    commands: list[str]
    paths: list[str]
    phrases: list[str]
    source: str


class Rules:
    """Every rule file that applies here. One that cannot be read is in `faults`, and the others still count."""

    def __init__(self, ctx: Context) -> None:
        self.custom: list[Rule] = []
        self.allowed: list[str] = []
        self.levels: dict[str, str] = {}
        self.faults: list[Invalid] = []
        self.unfetched: list[str] = []
        own = os.path.join(ctx.home, NAME)
        files = [path for path in (own, os.path.join(ctx.place.worktree, f".nexus-{NAME}")) if os.path.exists(path)]
        try:
            sources = ctx.settings.words("guard_rules")
        except Invalid as fault:
            sources, self.faults = [], [fault]
        urls: dict[str, str] = {}
        for source in sources:
            from nexus_core.adapters import checkouts

            if not checkouts.is_url(source):
                files += files_in(os.path.join(ctx.home, os.path.expanduser(source)))
            elif os.path.isdir(copy := copy_of(ctx, checkouts.label(source))):
                files += (fetched := files_in(copy))
                urls |= dict.fromkeys(fetched, checkouts.label(source))
            else:
                self.unfetched.append(checkouts.label(source))
        for path in dict.fromkeys(files):
            try:
                self._add(path, urls.get(path, path), may_relax=path == own)
            except Invalid as fault:
                self.faults.append(fault)

    def _add(self, path: str, source: str, *, may_relax: bool) -> None:
        custom, allowed, levels = read(path, may_relax=may_relax)
        self.custom += (rule._replace(source=source) for rule in custom)
        self.allowed += allowed
        self.levels |= levels


def copy_of(ctx: Context, url: str) -> str:
    """Where the last rules from this URL that could all be read are kept."""
    import hashlib

    return os.path.join(ctx.home, "guardrails", hashlib.sha256(url.encode(errors="replace")).hexdigest()[:16])


def files_in(path: str) -> list[str]:
    """A file itself or, of a folder, its `guardrails.toml` and `guardrails/*.toml`."""
    if not os.path.isdir(path):
        return [path]
    folder, main = os.path.join(path, "guardrails"), os.path.join(path, NAME)
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    more = [os.path.join(folder, name) for name in names if name.lower().endswith(".toml")]
    return [main, *more] if os.path.exists(main) or not more else more


def read(path: str, *, may_relax: bool = False) -> tuple[list[Rule], list[str], dict[str, str]]:
    """Its rules, allowed commands and levels. An agent can write to a project, so only the user's file may relax."""
    from nexus_core.adapters import toml_text

    try:
        if os.path.exists(path) and not os.path.isfile(path):
            raise ValueError("it is not a regular file")
        content = _table("The file", toml_text.read(path), ("rule", "rules", "allow", "levels"))
        if not may_relax and ("allow" in content or "levels" in content):
            raise Invalid("allow and levels count only in your own file.", f"Move them to {NAME} in the Nexus home.")
        groups = [content.get(name, []) for name in ("rule", "rules")]
        entries = [entry for group in groups for entry in (group if isinstance(group, list) else [group])]
        rules = [_rule(f"Rule {number}", entry, path) for number, entry in enumerate(entries, 1)]
        levels = _table("levels", content.get("levels", {}), None)
        choice = Choice("block", "warn", "info", "off")
        cleaned = {name.upper(): choice.clean(f"The level of {name}", level) for name, level in levels.items()}
        return rules, _patterns("allow", content.get("allow", [])), cleaned
    except Invalid as error:
        raise Invalid(f"{path}: {error.message}", error.next_step) from None
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise Invalid(f"The rule file {path} cannot be read: {reason}.", "Correct it: it is TOML, in UTF-8.") from None


def _table(name: str, value: Any, keys: tuple[str, ...] | None) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Invalid(f"{name} must be a table, not {shown(value)}.", "Start each rule with [[rule]].")
    table = {key.strip().lower(): item for key, item in value.items()}
    if unknown := [key for key in table if keys and key not in keys]:
        raise Invalid(f"{name} has the unknown key {shown(unknown[0])}.", f"Use: {', '.join(keys or ())}.")
    return table


def _patterns(name: str, value: Any) -> list[str]:
    return [" ".join(each.split()) for each in Texts().clean(name, [value] if isinstance(value, str) else value)]


def _rule(name: str, entry: Any, source: str) -> Rule:
    table = _table(name, entry, _KEYS)
    id = Text(100, required=True).clean(f"{name}'s id", table.get("id", "")).strip().upper()
    level = Choice("block", "warn", "info").clean(f"The level of {id}", table.get("level", "block"))
    message = Text(1_000).clean(f"The message of {id}", table.get("message", "")).strip() or "A rule forbids this."
    commands, paths, phrases = (_patterns(f"{key} of {id}", table.get(key, [])) for key in _KEYS[3:])
    if not (commands or paths or phrases):
        raise Invalid(f"{id} can never match.", "Give it commands, paths or phrases.")
    return Rule(id, cast(Level, level), message, commands, paths, phrases, source)


def matches(pattern: str, call: Call) -> bool:
    """The program is the same, and each further word of the pattern is among its arguments."""
    name, *words = pattern.split()
    given = [*call.args, *call.options]
    return fnmatchcase(call.program, calls.program(name)) and all(
        any(fnmatchcase(each, word) for each in given) for word in words
    )


def allows(pattern: str, call: Call) -> bool:
    """Word for word, so that allowing `rm -rf data` does not allow `rm -rf data ~`."""
    words = pattern.split()
    if len(words) != len(call.words) or call.command.outputs:
        return False
    return all(
        fnmatchcase(each, word) and (".." not in each or each == word)
        for each, word in zip(call.words, words, strict=True)
    )


def covered(rule: Rule, paths: list[str]) -> Iterator[str]:
    """As in .gitignore, a pattern covers what is below it, and one without a slash matches at any depth."""
    for pattern in (os.path.expanduser(each).replace("\\", "/").removeprefix("./").rstrip("/") for each in rule.paths):
        forms = [pattern.removeprefix("**/"), pattern] + [f"*/{pattern}"] * ("/" not in pattern)
        yield from (path for path in paths if any(fnmatchcase(f"{path}/", f"{form}/*") for form in forms))
