"""Claude Code's token counts. A reply is logged once for each of its blocks, and again in every fork."""

import os
from collections.abc import Iterable

from msgspec import Struct

from nexus_core.adapters.clients.usage import Call, Count, Name, Reader, seconds

_TYPES = """user assistant system attachment summary progress api-request api-request-blob api-request-shape
    api-request-route call-started tools-used queue-operation last-prompt mode permission-mode atis-latch
    file-history-snapshot cost-state"""


class _Writes(Struct):
    ephemeral_1h_input_tokens: Count | None = 0


class _Usage(Struct):
    input_tokens: Count | None = 0
    output_tokens: Count | None = 0
    cache_read_input_tokens: Count | None = 0
    cache_creation_input_tokens: Count | None = 0
    cache_creation: _Writes | None = None
    speed: Name | None = None


class _Message(Struct):
    id: Name | None = None
    model: Name | None = None
    usage: _Usage | None = None


class _Line(Struct, rename="camel"):
    type: str = ""
    message: _Message | str | None = None
    timestamp: str | float | None = None
    session_id: Name | None = None
    request_id: Name | None = None
    uuid: Name | None = None
    cwd: Name | None = None


class Usage(Reader):
    line = _Line
    types = frozenset(_TYPES.split())

    def calls_in(self, line: _Line) -> Iterable[Call]:
        # Later lines follow the agent's `cd`. The first one names the project.
        if line.cwd and "cwd" not in self.state:
            self.state["cwd"] = line.cwd
        # Other types hold copies of messages.
        if line.type != "assistant" or not isinstance(message := line.message, _Message):
            return ()
        if not (usage := message.usage) or message.model == "<synthetic>":
            return ()
        written = usage.cache_creation_input_tokens or 0
        for_an_hour = usage.cache_creation.ephemeral_1h_input_tokens if usage.cache_creation else 0
        call = Call(
            # A copy may lack the request's id, so the message's comes first.
            message.id or line.request_id or line.uuid or f"{self.path} {self.offset}",
            line.session_id or os.path.basename(self.path).removesuffix(".jsonl"),
            self.state.get("cwd", ""),
            (message.model or "") + ("-fast" if usage.speed == "fast" else ""),
            seconds(str(line.timestamp)),
            usage.input_tokens or 0,
            usage.output_tokens or 0,
            usage.cache_read_input_tokens or 0,
            written,
            min(for_an_hour or 0, written),
        )
        return (call,)
