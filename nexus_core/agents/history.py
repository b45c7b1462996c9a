"""Fitting a conversation into a model's context, without ever parting a tool call from its result."""

import json
from collections.abc import Sequence
from typing import Any

from nexus_core.adapters.model_types import Message, Request
from nexus_core.text import ends, size

TOKEN_LIMIT = 100_000
"""For earlier turns, however large the context."""

_IMAGE_TOKENS = 2_000
_TOOL_PREAMBLE_TOKENS = 400
_SHORT_RESULT = 400


def tokens(value: Any) -> int:
    """An estimate that errs on the high side for prose and code: a token for every three bytes."""
    return size(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)) // 3


def message_tokens(messages: Sequence[Message]) -> int:
    return tokens(stored(messages)) + _IMAGE_TOKENS * sum(len(message.get("_images", ())) for message in messages)


def request_tokens(request: Request) -> int:
    tools = tokens(request.tools) + _TOOL_PREAMBLE_TOKENS if request.tools else 0
    return tokens(request.instructions) + message_tokens(request.messages) + tools


def stored(messages: Sequence[Message]) -> list[Message]:
    """The messages as plain JSON."""
    return [{name: value for name, value in message.items() if not name.startswith("_")} for message in messages]


def turns(messages: Sequence[Message]) -> list[list[Message]]:
    """Each turn starts with something that the user said. Whatever comes before the first is dropped."""
    found: list[list[Message]] = []
    for message in messages:
        if message["role"] == "user":
            found.append([])
        if found:
            found[-1].append(message)
    return found


def closed(turn: Sequence[Message]) -> list[Message]:
    """A turn that any provider accepts, wherever it was cut off: every call has a result, and a reply comes last."""
    whole: list[Message] = []
    unanswered: dict[str, str] = {}

    def give_up() -> None:
        note = "No result: the turn ended first. The call may or may not have taken effect."
        whole.extend(
            {"role": "tool", "id": id, "name": n, "text": note, "failed": True} for id, n in unanswered.items()
        )
        unanswered.clear()

    for message in turn:
        if message["role"] != "tool":
            give_up()
            unanswered.update({call["id"]: call["name"] for call in message.get("calls", ())})
        elif unanswered.pop(message["id"], None) is None:
            continue
        whole.append(message)
    give_up()
    if whole and whole[-1]["role"] != "assistant":
        whole.append({"role": "assistant", "text": "(This turn ended before I answered.)"})
    return whole


def shortened(turn: Sequence[Message], limit: int = _SHORT_RESULT) -> list[Message]:
    """With long tool results cut down to `limit` bytes. The model can call the tool again."""
    return [m | {"text": ends(m["text"], limit)} if m["role"] == "tool" else m for m in turn]


def fit(messages: Sequence[Message], room: int) -> list[Message]:
    """The latest whole turns that have `room` tokens or fewer."""
    kept: list[list[Message]] = []
    room = min(room, TOKEN_LIMIT)
    for turn in map(closed, reversed(turns(messages))):
        if message_tokens(turn) > room:
            turn = shortened(turn)
        if (room := room - message_tokens(turn)) < 0:
            break
        kept.append(turn)
    return [message for turn in reversed(kept) for message in turn]
