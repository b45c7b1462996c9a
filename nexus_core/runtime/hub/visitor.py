"""A caller on another machine, as a hub sees it.

The hub has none of its files. What an operation needs of them is a `Question`: the call is rolled back, the caller's
Nexus answers, and the call is made again. A plain MCP client cannot answer, and gets each question's default.
"""

import json
import posixpath
import re
from typing import Any, TypeVar

from nexus_core.adapters import process
from nexus_core.adapters.git import Place
from nexus_core.errors import Invalid
from nexus_core.store.fields import shown

T = TypeVar("T")

_FIELDS = ("machine", "folder", "worktree", "root", "remote", "branch", "head")


class Question(BaseException):
    """Not an `Exception`, so that nothing between the operation and the hub's door takes it for a failure."""

    def __init__(self, key: str, kind: str, arguments: list[Any]) -> None:
        self.asked = {"key": key, "kind": kind, "arguments": arguments}


def key_of(kind: str, *arguments: Any) -> str:
    return json.dumps([kind, *arguments], sort_keys=True)


def describe(place: Place) -> dict[str, Any]:
    """What a hub is told of a folder."""
    facts = {name: getattr(place, name) for name in ("folder", "worktree", "root", "remote", "branch", "in_git")}
    return facts | {"machine": process.host(), "head": place.head()}


class Visitor:
    """
    Args:
        places: Descriptions: under "", of the caller's folder, and of each path that its arguments name as a project.
        answers: By their keys. None means that the caller cannot be asked.
    """

    def __init__(self, token: dict[str, Any], places: dict[str, Any], answers: dict[str, Any] | None = None) -> None:
        self.name, self.token_id, self.token_prefix = token["name"], token["id"], token["prefix"]
        self._places, self._answers = places, answers
        self.place = self.place_at("")
        self.search_defaults = ""
        """Its `default_parameters` header: JSON that fills in what a search leaves out."""

    def as_json(self) -> dict[str, Any]:
        """The arguments that make it again, for work that goes on when it can no longer be asked."""
        token = {"name": self.name, "id": self.token_id, "prefix": self.token_prefix}
        return {"token": token, "places": {"": self._places[""]}}

    def place_at(self, path: str) -> "Afar":
        if path not in self._places:
            raise Invalid(f"project: a hub cannot look at the path {shown(path)}.", "Give the project's name.")
        return Afar(self._places[path], self, path)

    def ask(self, kind: str, *arguments: Any, default: T, since: str | list[str] = "") -> T:
        """`since` is passed too, but is no part of the question: a time differs at each attempt."""
        if self._answers is None:
            return default
        if (key := key_of(kind, *arguments)) not in self._answers:
            raise Question(key, kind, [*arguments, *filter(None, [since])])
        return default if self._answers[key] is None else self._answers[key]


class Afar(Place):
    """A folder on the visitor's machine. Its paths are `machine:/path`, which lead nowhere on this one."""

    is_here = False

    def __init__(self, described: Any, visitor: Visitor, key: str) -> None:
        facts = {name: described.get(name, "") if isinstance(described, dict) else None for name in _FIELDS}
        if not all(isinstance(value, str) and len(value) < 4_096 for value in facts.values()):
            raise Invalid("The caller's folder is not described as a hub expects.", "Upgrade Nexus on both sides.")
        text = {name: str(value).replace("\0", "").encode(errors="replace").decode() for name, value in facts.items()}
        machine = re.sub(r"[^\w.-]", "-", text["machine"])[:64].ljust(2, "-")
        self.folder, self.worktree, self.root = (
            f"{machine}:{posixpath.normpath('/' + text[name].replace(chr(92), '/').lstrip('/'))}" if text[name] else ""
            for name in ("folder", "worktree", "root")
        )
        self.remote, self._branch, self._head = text["remote"], text["branch"], text["head"]
        self._in_git, self._visitor, self._key = bool(described.get("in_git")), visitor, key
        self.project = str(described.get("project", ""))
        """For a caller that has no folder, the project that it named in its address."""
        self.known_as = text["root"] if text["machine"] == process.host() else self.root
        """A folder on the hub's own machine is the project that the hub's owner knows it as."""

    @property
    def in_git(self) -> bool:
        return self._in_git

    @property
    def branch(self) -> str:
        return self._branch

    def run(self, *arguments: str, timeout: float = 0) -> str | None:
        return None

    def head(self) -> str:
        return self._head

    def status(self) -> tuple[str, list[str]] | None:
        return self._visitor.ask("status", self._key, default=None) if self._in_git else None

    def commits(self, *, after: str, since: str, limit: int, new: bool = False) -> list[str]:
        return self._visitor.ask("commits", self._key, after, since, limit, default=[])
