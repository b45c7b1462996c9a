"""The board, decisions, and the records of sessions."""

from typing import Literal, get_args

from nexus_core.store.fields import LINE_LIMIT, NAME_LIMIT, Choice, Number, Pointer, Tags, Text, Texts, Time
from nexus_core.store.kinds.base import Kind, Record, refs
from nexus_core.text import count, who

Status = Literal["backlog", "in_progress", "review", "done"]
Lifecycle = Literal["active", "proposed", "validated", "deprecated", "reference"]
Relation = Literal["related", "led_to", "depends_on", "contradicts", "replaced", "informs", "experimental"]
ThoughtStatus = Literal["active", "resolved", "abandoned"]
STATUSES: tuple[Status, ...] = get_args(Status)
RELATIONS: tuple[Relation, ...] = get_args(Relation)
LIFECYCLES: tuple[Lifecycle, ...] = get_args(Lifecycle)
PRIORITIES = {"0": 0, "1": 1, "2": 2, "low": 0, "normal": 1, "medium": 1, "high": 2}
"""As people type them."""


def urgency(priority: int) -> str:
    """In words, since to many readers a priority of 2 is a low one."""
    return f"{('low', 'normal', 'high')[priority]} priority"


def _task_remarks(task: Record) -> list[str]:
    holder = who(task["claimed_by"])
    return [
        urgency(task["priority"]) if task["priority"] else "",
        f"claimed by {holder}" if task["claimed"] else f"left by {holder}, free to claim" if holder else "",
        f"waits for {refs('task', task['blocked_by'])}" if task["blocked_by"] else "",
    ]


def _session_remarks(session: Record) -> list[str]:
    return [
        session["stop_reason"],
        count(len(session["files_touched"]), "file") if session["files_touched"] else "",
        count(len(session["blockers"]), "blocker") if session["blockers"] else "",
    ]


def _linked_ids(kind: str, rel: str, condition: str = "1") -> str:
    return f"""SELECT json_group_array(t.id) FROM links l CROSS JOIN {kind}s t
        ON t.id = CAST(substr(l."to", {len(kind) + 2}) AS INTEGER)
        WHERE l."from" = 'task:' || r.id AND l.rel = '{rel}' AND {condition}"""


PROJECT = Kind(
    "project",
    0,
    table="projects",
    fields={
        "name": Text(NAME_LIMIT, required=True),
        "folded_name": Text(LINE_LIMIT),
        "root": Text(LINE_LIMIT),
        "identities": Texts(),
    },
    search=("name",),
    remarks=lambda project: [project["root"]],
)

TASK = Kind(
    "task",
    1,
    table="tasks",
    fields={
        "title": Text(LINE_LIMIT, required=True),
        "description": Text(),
        "status": Choice(*STATUSES),
        "priority": Number(0, 2),
        "position": Number(-(2**53), whole=False),
        "tags": Tags(),
        "claimed_by": Text(LINE_LIMIT),
        "lease_until": Time(),
        "started_at": Time(),
        "completed_at": Time(),
    },
    search=("title", "description", "tags"),
    remarks=_task_remarks,
    derived={
        "claimed": "CASE WHEN r.lease_until > :now THEN 'true' ELSE 'false' END",
        "depends_on": _linked_ids("task", "depends_on"),
        "blocked_by": _linked_ids("task", "depends_on", "t.status != 'done'"),
        "decision_ids": _linked_ids("decision", "implements"),
    },
    volatile=("lease_until",),
)

NOTE = Kind(
    "note",
    2,
    table="notes",
    fields={"text": Text(required=True), "task_id": Pointer("task", owned=True)},
    search=("text",),
    remarks=lambda note: [f"on task:{note['task_id']}" if note["task_id"] else ""],
)

DECISION = Kind(
    "decision",
    3,
    table="decisions",
    fields={
        "decision": Text(required=True),
        "rationale": Text(),
        "alternatives": Texts(),
        "tags": Tags(),
        "files": Texts(),
        "lifecycle": Choice(*LIFECYCLES),
        "confidence": Number(0, 1, default=None, whole=False),
    },
    search=("decision", "rationale", "alternatives", "tags", "files"),
)

LINK = Kind(
    "link",
    4,
    table="links",
    fields={
        "from": Pointer(owned=True),
        "to": Pointer(owned=True),
        "rel": Text(NAME_LIMIT, required=True),
        "note": Text(),
    },
    search=("note",),
    remarks=lambda link: [f"{link['from']} {link['rel']} {link['to']}"],
)

THOUGHT = Kind(
    "thought",
    5,
    table="thoughts",
    fields={
        "text": Text(required=True),
        "context": Text(),
        "status": Choice(*get_args(ThoughtStatus)),
        "related_task_id": Pointer("task", owned=False),
        "outcome": Text(),
    },
    search=("text", "context", "outcome"),
    remarks=lambda thought: [f"for task:{thought['related_task_id']}" if thought["related_task_id"] else ""],
)

SESSION = Kind(
    "session",
    6,
    table="sessions",
    fields={
        "summary": Text(),
        "decisions": Texts(),
        "tags": Tags(),
        "files_touched": Texts(),
        "agent": Text(LINE_LIMIT),
        "status": Choice("stopped", "working", "waiting"),
        "stop_reason": Text(NAME_LIMIT),
        "worktree": Text(LINE_LIMIT),
        "branch": Text(LINE_LIMIT),
        "head": Text(NAME_LIMIT),
        "prompts": Texts(),
        "failed_commands": Texts(),
        "commits": Texts(),
        "last_answer": Text(),
        "compact_summary": Text(),
        "seen_at": Time(),
        "turn_started_at": Time(),
        "process": Text(LINE_LIMIT),
        "transcript": Text(LINE_LIMIT),
        "transcript_offset": Number(),
    },
    search=(
        *("summary", "prompts", "last_answer", "compact_summary", "decisions"),
        *("files_touched", "failed_commands", "commits", "tags"),
    ),
    derived={"blockers": "SELECT json_group_array(text) FROM blockers WHERE session_id = r.id"},
    remarks=_session_remarks,
    volatile=("seen_at", "turn_started_at", "process", "transcript", "transcript_offset", "head", "branch"),
)

BLOCKER = Kind(
    "blocker",
    7,
    table="blockers",
    fields={
        "text": Text(LINE_LIMIT, required=True),
        "status": Choice("open", "cleared"),
        "session_id": Pointer("session", owned=True),
    },
    search=("text",),
)

HANDOVER = Kind(
    "handover",
    8,
    table="handovers",
    fields={
        "content": Text(required=True),
        "worktree": Text(LINE_LIMIT),
        "branch": Text(LINE_LIMIT),
        "head": Text(NAME_LIMIT),
        "updated_by": Text(LINE_LIMIT),
        "version": Number(1, default=1),
    },
    search=("content",),
    remarks=lambda handover: [handover["worktree"]],
)

ACTIVITY = Kind(
    "activity",
    9,
    table="activities",
    fields={"message": Text(required=True), "type": Text(NAME_LIMIT, required=True)},
    search=("message",),
)
