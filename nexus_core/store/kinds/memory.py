"""Memories: facts, episodes and keyed values are one kind of record."""

from typing import Literal, get_args

from nexus_core.store.fields import LINE_LIMIT, Choice, Data, Flag, Number, Pointer, Tags, Text, Texts, Time
from nexus_core.store.kinds.base import Kind, Record

MemoryType = Literal["fact", "episode", "keyed"]
DEFAULT_PRIORITY = 0.7


def _remarks(memory: Record) -> list[str]:
    return [
        f"key {memory['key']}" if memory["key"] else "",
        "pinned" if memory["pinned"] else "",
        f"priority {memory['priority']:g}" if memory["priority"] != DEFAULT_PRIORITY else "",
        f"superseded by memory:{memory['superseded_by']}" if memory["superseded_by"] else "",
        f"duplicate of memory:{memory['duplicate_of']}" if memory.get("duplicate_of") else "",
        f"STALE: {memory['stale_reason']}" if memory.get("stale_reason") else "",
    ]


MEMORY = Kind(
    "memory",
    10,
    table="memories",
    fields={
        "content": Text(),
        "type": Choice(*get_args(MemoryType)),
        "key": Text(LINE_LIMIT),
        "situation": Text(),
        "action": Text(),
        "outcome": Text(),
        "tags": Tags(),
        "files": Texts(),
        "priority": Number(0, 1, default=DEFAULT_PRIORITY, whole=False),
        "thread": Text(LINE_LIMIT),
        "pinned": Flag(),
        "status": Choice("active", "superseded"),
        "superseded_by": Pointer("memory", owned=False),
        "reviewed_at": Time(),
        "source": Text(LINE_LIMIT),
        "data": Data(),
    },
    search=("content", "key", "situation", "action", "outcome", "tags", "files"),
    remarks=_remarks,
)
