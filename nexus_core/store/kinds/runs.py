"""Runs of a task, and their attempts. The engine moves them on; these records are what everyone else reads."""

from nexus_core.store.fields import LINE_LIMIT, NAME_LIMIT, Choice, Data, Number, Pointer, Text, Time
from nexus_core.store.kinds.base import Kind

ACTIVE = ("queued", "running")

RUN = Kind(
    "run",
    36,
    table="runs",
    fields={
        "task_id": Pointer("task", owned=True),
        "title": Text(LINE_LIMIT),
        "status": Choice(*ACTIVE, "review", "failed", "cancelled", "merged", "discarded"),
        "name": Text(NAME_LIMIT),
        "root": Text(LINE_LIMIT),
        "terms": Data(),
        "builds_on": Data(),
        "job": Text(LINE_LIMIT),
        "board": Text(NAME_LIMIT),
        "winner": Text(LINE_LIMIT),
        "verdict": Text(),
        "ended_at": Time(),
    },
    remarks=lambda run: [f"task:{run['task_id']} {run['title']}", run["verdict"]],
    volatile=("job",),
)

ATTEMPT = Kind(
    "attempt",
    37,
    table="attempts",
    fields={
        "run_id": Pointer("run", owned=True),
        "number": Number(),
        "branch": Text(LINE_LIMIT),
        "status": Choice(*ACTIVE, "waiting", "checking", "passed", "unchecked", "failed", "cancelled"),
        "agent": Text(LINE_LIMIT),
        "worktree": Text(LINE_LIMIT),
        "base": Text(NAME_LIMIT),
        "head": Text(NAME_LIMIT),
        "job": Text(LINE_LIMIT),
        "resumes_at": Time(),
        "work": Data(),
    },
    remarks=lambda attempt: [f"of run:{attempt['run_id']}", attempt["agent"], attempt["branch"]],
    volatile=("status", "agent", "worktree", "base", "head", "job", "resumes_at", "work"),
)
