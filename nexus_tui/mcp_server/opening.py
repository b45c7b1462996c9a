"""The SDK's answers to a client's opening requests, kept so that the next start need not wait for the SDK to load.

Nothing here knows what a request means or how to answer it. An answer is repeated only to the very same request,
after the very same handshake, by a server with the same code and tools. The SDK still gets every request, so its
session is as it would have been, and its own answer replaces a kept one that differs.
"""

import hashlib
import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from nexus_core.version import __version__

_LISTS = ("tools/list", "prompts/list", "resources/list", "resources/templates/list")
"""These change nothing, so their order does not matter."""
_KEPT = ("initialize", "server/discover", *_LISTS)
_MESSAGES, _ANSWERS, _FILES = 16, 32, 8
"""The most messages in an opening, answers in a file, and files. Each set of tools has a file."""


class Opening:
    """Sits between the pipes and the SDK until the first tool call, which may change what is listed."""

    def __init__(self, home: str, tools: object, write: Callable[[str], None]) -> None:
        self._home, self._write = home, write
        self._path = os.path.join(home, "mcp-openings", f"{_digest([tools, _code()])}.json")
        self._kept = self._load()
        self._said = ""
        """Stands for the messages so far, lists apart."""
        self._asked: set[str] = set()
        self._left = _MESSAGES
        self._in_step = True
        """All requests so far were answered from here. Past the first that was not, answers would overtake it."""
        self._awaited: dict[str, tuple[str, bool]] = {}
        """By the id that the SDK saw: the request's key, and whether the client has had its answer."""

    def inward(self, line: str) -> str:
        """What the SDK is to get for a line from the client, which may be answered meanwhile."""
        if not self._left:
            return line
        self._left -= 1
        message = _parsed(line)
        method, id = message.get("method"), message.get("id")
        if method in (None, "tools/call"):
            self._left = 0
            return line
        try:
            key = _digest([self._said, message | {"id": None}])
        except RecursionError:
            self._left = 0
            return line
        if method not in _LISTS:
            self._said = key
        if method not in _KEPT or type(id) not in (int, str) or key in self._asked:
            return line
        self._asked.add(key)
        self._in_step &= key in self._kept
        if self._in_step:
            self._write(_line({"jsonrpc": "2.0", "id": id, "result": self._kept[key]}))
            # The client is free to use its id again, so the SDK gets another.
            id = f"answered-{key}"
            line = _line(message | {"id": id})
        self._awaited[json.dumps(id)] = key, self._in_step
        return line

    def outward(self, line: str) -> None:
        """Pass on a line from the SDK, unless the client has that answer already."""
        message = _parsed(line) if self._awaited else {}
        key, answered = "", False
        if "result" in message or "error" in message:
            key, answered = self._awaited.pop(json.dumps(message.get("id")), (key, answered))
        if not answered:
            self._write(line)
        if key and message.get("result") != self._kept.get(key):
            self._keep(key, message.get("result"))

    def _load(self) -> dict[str, Any]:
        with suppress(OSError), open(self._path, encoding="utf-8", errors="replace") as file:
            return {key: result for key, result in _parsed(file.read()).items() if isinstance(result, dict)}
        return {}

    def _keep(self, key: str, result: Any) -> None:
        """If another server saves at the same moment, or the disk is full, the next start is merely slower."""
        from pathlib import Path

        from nexus_core.adapters import files

        others = [(name, kept) for name, kept in self._load().items() if name != key]
        self._kept = dict([*others, *[(key, result)] * (result is not None)][-_ANSWERS:])
        path = Path(self._path)
        with suppress(OSError):
            os.makedirs(self._home, mode=0o700, exist_ok=True)
            files.replace(path, json.dumps(self._kept).encode())
            for old in sorted(path.parent.iterdir(), key=os.path.getmtime)[:-_FILES]:
                old.unlink()


def _code() -> list[object]:
    """Changes when Nexus or the SDK is installed again or edited. An executable holds both in one file."""
    sdk, here = find_spec("mcp"), os.path.dirname(__file__)
    paths = [sys.executable, str(sdk and sdk.origin)]
    paths += [os.path.join(here, f"{name}.py") for name in ("server", "session", "tools", "prompts", "resources")]
    return [__version__, *(os.path.getmtime(path) for path in paths if os.path.exists(path))]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def _parsed(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _line(message: dict[str, Any]) -> str:
    return json.dumps(message, separators=(",", ":")) + "\n"
