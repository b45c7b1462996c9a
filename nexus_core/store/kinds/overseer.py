"""The Overseer's advice, and the links that it proposes."""

from nexus_core.store.fields import LINE_LIMIT, NAME_LIMIT, Choice, Data, Number, Pointer, Text, Texts
from nexus_core.store.kinds.base import Kind
from nexus_core.store.kinds.work import RELATIONS

ADVICE = Kind(
    "advice",
    33,
    table="advice",
    fields={
        "question": Text(required=True),
        "answer": Text(),
        "mode": Choice("ask", "plan"),
        "thread": Text(NAME_LIMIT),
        "ending": Choice("complete", "cancelled", "failed"),
        "cited": Texts(),
        "removed": Texts(),
        "figures": Data(),
        "verdict": Choice("unjudged", "accepted", "worked", "partial", "wrong", "rejected"),
        "note": Text(),
    },
    search=("question", "answer", "note"),
    derived={
        "task_ids": """SELECT json_group_array(CAST(substr("to", 6) AS INTEGER)) FROM links
            WHERE "from" = 'advice:' || r.id AND "to" GLOB 'task:*'"""
    },
    remarks=lambda advice: [f"a model's advice, {advice['verdict']}"],
)

# Proposals stay out of search: until one is accepted it is a guess, and then it is a link.
PROPOSAL = Kind(
    "proposal",
    34,
    table="proposals",
    fields={
        "from_id": Pointer("decision", owned=True),
        "to_id": Pointer("decision", owned=True),
        "rel": Choice(*RELATIONS),
        "confidence": Number(0, 1, default=None, whole=False),
        "reason": Text(LINE_LIMIT),
        "model": Text(NAME_LIMIT),
        "status": Choice("pending", "accepted", "rejected"),
    },
    remarks=lambda each: [f"decision:{each['from_id']} {each['rel']} decision:{each['to_id']}"],
)
