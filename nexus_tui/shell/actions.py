"""The action table. One declaration feeds the keys, the footer, the help and the palette."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, TypeVar

from textual.keys import Keys
from textual.widget import Widget

from nexus_core.errors import NexusError

Method = TypeVar("Method", bound=Callable[..., Any])

ACTIONS: dict[str, "Action"] = {}
"""Those declared by the modules imported so far."""

_NAMED_KEYS = {key.value for key in Keys} | {"space", "enter", "tab", "backspace"}
_EDITING = {"space", "backspace", "delete", "left", "right", "home", "end"}
_MODIFIERS = {"ctrl", "alt", "shift", "super"}
_SHOWN = {"escape": "esc", "up": "↑", "down": "↓", "left": "←", "right": "→", "pageup": "pgup", "pagedown": "pgdn"}


class Unavailable(NexusError):
    """An action cannot be used now. The message says why."""

    code = "unavailable"


@dataclass(frozen=True)
class Action:
    id: str
    keys: tuple[str, ...]
    label: str
    footer: str = ""
    writes: bool = False
    palette: bool = True


class Bound(NamedTuple):
    """An action with the keys that it has now, ready to run."""

    action: Action
    keys: tuple[str, ...]
    run: Callable[[], Any]

    @property
    def key(self) -> str:
        return shown(self.keys[0]) if self.keys else ""


def action(
    id: str, keys: str, label: str, *, footer: str = "", writes: bool = False, palette: bool = True
) -> Callable[[Method], Method]:
    """Make a method of a screen or widget an action, available while the focus is inside it.

    Args:
        id: What users remap it by, such as `task.move-right`. It never changes.
        keys: Separated by spaces. A printable key is its character: `L`, `/`.
        footer: A word or two that puts it in the footer.
        writes: It is unavailable with --readonly.
        palette: Offer it in the command palette.
    """

    def declare(method: Method) -> Method:
        ACTIONS[id] = Action(id, tuple(keys.split()), label, footer, writes, palette)
        method.__dict__["action"] = ACTIONS[id]
        return method

    return declare


@cache
def _declared(owner: type) -> dict[str, Action]:
    """Actions by method name, the class's own first. Overriding a method keeps its action."""
    found: dict[str, Action] = {}
    for base in owner.__mro__:
        for name, member in vars(base).items():
            if callable(member) and isinstance(declared := getattr(member, "action", None), Action):
                found.setdefault(name, declared)
    return found


def is_typed(key: str, focused: Widget | None) -> bool:
    """Whether a text field has the focus and needs this key to write, erase or move its cursor."""
    return (len(key) == 1 or key in _EDITING) and focused is not None and focused.check_consume_key("a", "a")


def shown(key: str) -> str:
    held, plus, base = key.rpartition("+")
    return (held + plus + _SHOWN.get(base, base)).replace("ctrl+", "^")


class Keymap:
    """The default keys, with the user's `[keys]` table laid over them. `problems` says what was unusable."""

    def __init__(self, table: Any) -> None:
        self.remapped: dict[str, tuple[str, ...]] = {}
        self.problems: list[str] = []
        if isinstance(table, Mapping):
            self._read(table, "")
        else:
            self.problems.append('keys must be a table: a line [keys], then lines such as "task.new" = "a".')

    def _read(self, table: Mapping[str, Any], prefix: str) -> None:
        for name, value in table.items():
            id = (prefix + name).lower().replace("_", "-")
            # TOML reads an unquoted `task.new` as a table inside a table.
            if isinstance(value, Mapping):
                self._read(value, f"{id}.")
                continue
            words = " ".join(map(str, value if isinstance(value, list) else [value])).split()
            keys = tuple(_normal(word) for word in words)
            if unknown := [key for key in keys if not _is_key(key)]:
                self.problems.append(f"{id}: there is no key {unknown[0]!r}. Use one such as a, ctrl+a or f2.")
            else:
                self.remapped[id] = keys

    def bind(self, declared: Action, run: Callable[[], Any]) -> Bound:
        return Bound(declared, self.remapped.get(declared.id, declared.keys), run)

    def of(self, owner: object) -> list[Bound]:
        kind: type = type(owner)
        return [self.bind(declared, getattr(owner, name)) for name, declared in _declared(kind).items()]

    def find(self, key: str, available: Iterable[Bound]) -> Bound | None:
        """The user's own choice wins; after that, the action nearest to the focus."""
        matching = (bound for bound in available if key in bound.keys)
        return min(matching, key=lambda bound: bound.action.id not in self.remapped, default=None)

    def clashes(self, available: list[Bound]) -> Iterator[str]:
        for bound in available:
            for key in bound.keys:
                winner = self.find(key, available)
                if winner and winner.action.id != bound.action.id and winner.action.id in self.remapped:
                    yield f"{key} is the key of both {winner.action.id} and {bound.action.id}. The first one has it."


def _normal(key: str) -> str:
    key = key if len(key) == 1 else key.lower().removesuffix(",")
    if key.startswith("shift+") and len(key) == len("shift+a"):
        return key[-1].upper()
    return {"esc": "escape", "return": "enter"}.get(key, key)


def _is_key(key: str) -> bool:
    *modifiers, base = key.split("+")
    return len(key) == 1 or (set(modifiers) <= _MODIFIERS and (len(base) == 1 or base in _NAMED_KEYS))
