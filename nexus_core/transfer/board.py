"""Other boards' statuses, priorities and order, in the terms of this one."""

import re

from nexus_core.store.fields import shown
from nexus_core.store.kinds import Record
from nexus_core.transfer import sources
from nexus_core.transfer.job import Item, Job

_STATUSES = {
    **dict.fromkeys(("", "backlog", "todo", "open", "new", "ready", "draft", "planned"), "backlog"),
    **dict.fromkeys(("inprogress", "doing", "started", "active", "wip"), "in_progress"),
    **dict.fromkeys(("review", "inreview", "codereview", "testing", "qa"), "review"),
    **dict.fromkeys(("done", "complete", "completed", "closed", "finished", "shipped"), "done"),
}
_PRIORITIES = {"": 0, "low": 0, "normal": 1, "medium": 1, "high": 2, "urgent": 2, "critical": 2}


def status(job: Job, where: str, row: Record) -> str:
    word = sources.text(row, "status")
    if found := _STATUSES.get(re.sub(r"[\W_]", "", word.lower())):
        return found
    job.note(where, f"status {shown(word)} is not a column here, so it is in the backlog")
    return "backlog"


def priority(job: Job, where: str, row: Record) -> int:
    word = sources.text(row, "priority").strip().lower()
    if word in _PRIORITIES:
        return _PRIORITIES[word]
    given = float(word) if re.fullmatch(r"-?\d{1,15}(\.\d+)?", word) else None
    level = round(min(max(given or 0, 0), 2))
    if level != given:
        job.note(where, f"priority {shown(word)} is not 0, 1 or 2, so it is {level}")
    return level


def line_up(job: Job, tasks: list[Item]) -> None:
    """Keep the source's order, after the tasks that are here already and before those that will be added."""
    last = job.ctx.db.last_id("tasks")
    places = [task.fields.pop("position") for task in tasks]
    ordered = sorted(range(len(tasks)), key=lambda index: (places[index] is None, places[index] or 0))
    for rank, index in enumerate(ordered, start=1):
        tasks[index].initial["position"] = last + rank / len(tasks)
