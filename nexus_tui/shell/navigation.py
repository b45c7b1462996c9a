"""Where the user can go, and where they have been."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from nexus_tui.shell.actions import Action

if TYPE_CHECKING:
    from nexus_tui.shell.page import Page


class Destination(NamedTuple):
    """A screen. Its module is imported when it is first opened."""

    key: str
    """Empty for a screen that only `:` reaches."""
    title: str
    page: str
    """`module:Class`."""
    aliases: str = ""
    short: str = ""
    """For its tab in a narrow window."""

    @property
    def name(self) -> str:
        return self.title.lower()

    @property
    def action(self) -> Action:
        return Action(f"screen.{self.name}", tuple(self.key.split()), f"Go to {self.title}")

    def load(self) -> type["Page"]:
        module, _, name = self.page.partition(":")
        return getattr(import_module(module), name)


class Visit(NamedTuple):
    name: str
    filter: str


class History:
    """Back and forward, as in a browser."""

    def __init__(self) -> None:
        self._back: list[Visit] = []
        self._forward: list[Visit] = []

    def leave(self, here: Visit) -> None:
        self._back = [*self._back[-99:], here]
        self._forward.clear()

    def step(self, here: Visit, *, back: bool) -> Visit | None:
        source, other = (self._back, self._forward) if back else (self._forward, self._back)
        if not source:
            return None
        other.append(here)
        return source.pop()
