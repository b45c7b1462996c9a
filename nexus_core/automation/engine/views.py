"""A job as callers see it, made from what DBOS knows of its workflow."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from nexus_core import clock
from nexus_core.automation.engine.site import CALLERS

if TYPE_CHECKING:
    from dbos import WorkflowStatus

Job = dict[str, Any]
"""`id`, `routine`, `title`, `status`, times, `worker`; and, when it is fetched in full, `arguments`, `result` and
`error` (`code`, `message`, `next_step`)."""

STATUSES = {
    "ENQUEUED": "queued",
    "DELAYED": "scheduled",
    "PENDING": "running",
    "SUCCESS": "done",
    "ERROR": "failed",
    "MAX_RECOVERY_ATTEMPTS_EXCEEDED": "failed",
    "CANCELLED": "cancelled",
}
"""There is also `waiting`, for a caller's answer."""
ENDED = ("done", "failed", "cancelled")


def job(found: "WorkflowStatus", *, full: bool) -> Job:
    status = STATUSES.get(found.status, "queued")
    view = (found.attributes or {}) | {
        "id": found.workflow_id,
        "kind": "job",
        "ref": f"job:{found.workflow_id}",
        "status": "waiting" if status == "queued" and found.queue_name == CALLERS else status,
        "queue": found.queue_name,
        "worker": found.executor_id if found.dequeued_at else None,
        "created_at": _stamp(found.created_at),
        "due_at": _stamp(found.delay_until_epoch_ms),
        "started_at": _stamp(found.dequeued_at),
        "ended_at": _stamp(found.completed_at),
    }
    if not full:
        return view
    view |= {"arguments": found.input["args"][0]["arguments"] if found.input else {}}
    return view | outcome(found)


def outcome(found: "WorkflowStatus") -> dict[str, Any]:
    if found.status == "MAX_RECOVERY_ATTEMPTS_EXCEEDED":
        message, next_step = "Its worker died each time that it ran.", "Look for what uses up that machine's memory."
        return {"result": None, "error": {"code": "failed", "message": message, "next_step": next_step}}
    if found.error is None:
        return {"result": found.output, "error": None}
    data = getattr(found.error, "data", None) or {}
    error = {
        "code": getattr(found.error, "code", None) or "failed",
        "message": getattr(found.error, "message", None) or str(found.error),
    }
    return {"result": data.get("result"), "error": error | {"next_step": data.get("next_step", "")}}


def _stamp(milliseconds: int | None) -> str | None:
    return clock.stamp(datetime.fromtimestamp(milliseconds / 1000, UTC)) if milliseconds else None
