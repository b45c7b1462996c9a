"""Entities of the knowledge graph, saved working state, and the history of the library."""

from nexus_core.store.fields import LINE_LIMIT, NAME_LIMIT, Data, Flag, Pointer, Text, Texts
from nexus_core.store.kinds.base import Kind, Record
from nexus_core.text import count

OBSERVATION_LIMIT = 100_000


def _counts(record: Record, *nouns: str) -> list[str]:
    return [count(len(record[f"{noun}s"]), noun) for noun in nouns if record[f"{noun}s"]]


ENTITY = Kind(
    "entity",
    11,
    table="entities",
    fields={
        "name": Text(LINE_LIMIT, required=True),
        "folded_name": Text(4 * LINE_LIMIT),
        "type": Text(NAME_LIMIT),
        "observations": Texts(OBSERVATION_LIMIT),
        "properties": Data(),
    },
    search=("name", "type", "observations"),
    remarks=lambda entity: [entity["type"], *_counts(entity, "observation")],
)

CHECKPOINT = Kind(
    "checkpoint",
    12,
    table="checkpoints",
    fields={
        "name": Text(NAME_LIMIT, required=True),
        "task_id": Pointer("task", owned=True),
        "summary": Text(),
        "next_steps": Texts(),
        "state": Data(),
        "branch": Text(LINE_LIMIT),
        "head": Text(NAME_LIMIT),
    },
    search=("name", "summary", "next_steps"),
    remarks=lambda checkpoint: [f"of task:{checkpoint['task_id']}", checkpoint["summary"]],
)

SNAPSHOT = Kind(
    "snapshot",
    13,
    table="snapshots",
    fields={
        "name": Text(NAME_LIMIT, required=True),
        "summary": Text(),
        "state": Data(),
        "automatic": Flag(),
        "branch": Text(LINE_LIMIT),
        "head": Text(NAME_LIMIT),
        # These hold UUIDs, which survive an export, and no text, which would survive a purge.
        "claims": Texts(),
        "thoughts": Texts(),
        "notes_seen": Texts(),
    },
    search=("name", "summary"),
    remarks=lambda snapshot: [*_counts(snapshot, "claim", "thought"), snapshot["summary"]],
)

REVISION = Kind(
    "revision",
    20,
    table="revisions",
    # An entry that did not exist before, or does not after, is an empty object.
    fields={"shelf": Text(NAME_LIMIT), "name": Text(NAME_LIMIT), "before": Data(), "after": Data()},
    remarks=lambda revision: [f"{revision['shelf']}/{revision['name']}"],
)
