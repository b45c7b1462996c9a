"""Gemini CLI's token counts. A message is written again, under the same id, whenever it changes."""

import os
from collections.abc import Iterator
from typing import BinaryIO

from msgspec import Struct, field

from nexus_core.adapters.clients import gemini
from nexus_core.adapters.clients.usage import LINE_LIMIT, Call, Count, Name, Reader, seconds


class _Tokens(Struct):
    input: Count | None = 0
    output: Count | None = 0
    cached: Count | None = 0
    thoughts: Count | None = 0
    tool: Count | None = 0


class _Line(Struct, rename="camel"):
    """A header, a message, a patch, or in the older format a header with all of its messages."""

    type: str = ""
    session_id: Name | None = None
    id: Name | None = None
    timestamp: str = ""
    model: Name | None = None
    tokens: _Tokens | None = None
    messages: list["_Line"] = []
    patch: "_Line | None" = field(default=None, name="$set")


class Usage(Reader):
    line = _Line
    types = frozenset(("", "user", "gemini", "info", "warning", "error"))

    def read(self, file: BinaryIO) -> Iterator[Call]:
        if not self.path.endswith(".json"):
            yield from super().read(file)
            return
        try:
            yield from self.calls_in(self.decode_leniently(file.read(LINE_LIMIT)))
        except (ValueError, RecursionError):
            self.unfinished = True

    def calls_in(self, line: _Line) -> Iterator[Call]:
        if "session" not in self.state:
            # A subagent's log lies in a folder named after its parent's session.
            folder = os.path.dirname(self.path)
            parent = "" if os.path.basename(folder) == "chats" else os.path.basename(folder)
            self.state["session"] = parent or line.session_id or os.path.basename(self.path)
            self.state["cwd"] = gemini.project_folder(folder if parent else self.path)
        for message in (line, *line.messages, *(line.patch.messages if line.patch else ())):
            if message.type == "gemini" and (tokens := message.tokens):
                cached = tokens.cached or 0
                yield Call(
                    f"{self.state['session']} {message.id or message.timestamp}",
                    self.state["session"],
                    self.state["cwd"],
                    message.model or "",
                    seconds(message.timestamp),
                    max((tokens.input or 0) - cached, 0) + (tokens.tool or 0),
                    (tokens.output or 0) + (tokens.thoughts or 0),
                    cached,
                    0,
                )
