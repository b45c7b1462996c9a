"""The pool's agents, and the turns that they and personas take."""

from typing import Any

from nexus_core.errors import Invalid
from nexus_core.store.fields import LINE_LIMIT, NAME_LIMIT, Choice, Data, Field, Number, Pointer, Tags, Text
from nexus_core.store.kinds.base import Kind

_SHAPES: dict[str, dict[str, type]] = {
    "user": {"text": str},
    "assistant": {"text": str},
    "tool": {"id": str, "name": str, "text": str, "failed": bool},
}
_CALL: dict[str, type] = {"id": str, "name": str, "arguments": dict}


def _has(value: Any, shape: dict[str, type]) -> bool:
    return isinstance(value, dict) and all(isinstance(value.get(name), kind) for name, kind in shape.items())


def _is_message(value: Any) -> bool:
    if not (_has(value, {"role": str}) and value["role"] in _SHAPES and _has(value, _SHAPES[value["role"]])):
        return False
    calls = value.get("calls", [])
    return isinstance(calls, list) and all(_has(call, _CALL) for call in calls)


class Messages(Field):
    """In the form of `Message` in adapters/model_types.py."""

    default = ()
    is_json = True

    def clean(self, name: str, value: Any) -> list[dict[str, Any]]:
        if not isinstance(value, list | tuple) or not all(map(_is_message, value)):
            raise Invalid(f"{name} is not a list of messages.", "Use an export that Nexus wrote.")
        return [Data().clean(name, message) for message in value]


AGENT = Kind(
    "agent",
    27,
    table="agents",
    fields={
        "name": Text(NAME_LIMIT, required=True),
        "role": Text(LINE_LIMIT, required=True),
        "system_prompt": Text(100_000),
        "model": Text(NAME_LIMIT, required=True),
        "tags": Tags(),
        "max_history": Number(4, 200, default=50),
        "max_tokens": Number(256, 32_768, default=8_192),
    },
    search=("name", "role"),
    remarks=lambda agent: [agent["role"], agent["model"]],
)

# Turns stay out of search: what an agent wants remembered, it writes to the shared memory.
TURN = Kind(
    "turn",
    28,
    table="turns",
    fields={
        "agent_id": Pointer("agent", owned=True),
        "persona": Text(NAME_LIMIT),
        "message": Text(required=True),
        "status": Choice("running", "done", "failed", "cancelled", "interrupted"),
        "error": Text(),
        "figures": Data(),
        "steps": Messages(),
    },
    derived={
        "replies": "SELECT json_group_array(json_extract(value, '$.text')) FROM json_each(r.steps)"
        " WHERE json_extract(value, '$.role') = 'assistant' AND json_extract(value, '$.text') != ''"
    },
    remarks=lambda turn: [f"with {turn['persona'] or 'agent:' + str(turn['agent_id'])}", turn["message"]],
    volatile=("status", "error", "figures", "steps"),
)
