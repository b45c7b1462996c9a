"""Gaps: work that the records call for and that no task covers yet."""

from collections.abc import Iterator
from typing import Literal, get_args

from nexus_core.insight import findings, repositories, risks
from nexus_core.insight.findings import Finding, finding
from nexus_core.knowledge import anchors, graph
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.events import label
from nexus_core.store.fields import Choice
from nexus_core.store.kinds import DECISION, SESSION, Record
from nexus_core.text import count, one_line
from nexus_core.work import projects, sessions, tasks
from nexus_core.work.draft import BEFORE_OUTPUT

Category = Literal["blocker", "failing", "drift", "stale", "blind_spot", "unvalidated", "orphan"]

_CENTRAL = 3
"""Links that someone made, rather than Nexus, from which a decision counts as holding up others."""
_ORPHANS_FROM = 5
"""With fewer decisions than this, there is little to link one to."""
_MOST = 50


def _gaps_text(result: Result) -> str:
    return findings.text(result, "No gaps: whatever needs doing has a task.")


@operation("nexus_predict_gaps", "read", toolset="insight", text=_gaps_text, atomic=False)
def predict_gaps(
    ctx: Context, *, project: str | None = None, category: Category | None = None, limit: int = 30, offset: int = 0
) -> Result:
    """Suggest tasks that are missing: for blockers, failing commands, uncommitted work, and stale or loose decisions.

    Args:
        project: Default: the current one. "*" means all.
    """
    wanted = category and Choice(*get_args(Category)).clean("category", category)
    surveyed = repositories.survey(repositories.known(ctx, project), ctx.records.now(), ctx.visitor)
    found = [
        *risks.blockers(ctx, project),
        *(item for entry in surveyed for item in _of_project(ctx, entry)),
        *map(stale, anchors.stale_records(ctx, project)[:_MOST]),
    ]
    items = [item for item in findings.ranked(ctx, found) if not item["task_ref"]]
    return findings.page([item for item in items if wanted in (None, item["category"])], limit, offset)


@operation("nexus_fill_gaps", "write", toolset="insight", atomic=False)
def fill_gaps(ctx: Context, *, project: str | None = None, category: Category | None = None, limit: int = 30) -> Result:
    """Create a task for each gap that nexus_predict_gaps finds. One undo removes them all."""
    gaps = predict_gaps(ctx, project=project, category=category, limit=limit)["items"]
    created = []
    with ctx.records.change("nexus_fill_gaps") as event:
        # Git was asked outside the lock, so another caller may have filled some by now.
        for gap in findings.ranked(ctx, gaps):
            if not gap["task_ref"]:
                created.append(tasks.create_task(ctx, **gap["task"]))
                del created[-1]["receipt"]
        if created:
            event.describe(f"Created {count(len(created), 'task')} from gaps", created[0])
    lines = [event.receipt({}), *(f"- {label(task)}" for task in created)] if created else ["No gaps to fill."]
    return {"receipt": "\n".join(lines), "items": created, "total": len(created)}


def stale(record: Record) -> Finding:
    title, todo = f"{label(record)}: its code has changed", f"Confirm or retire {label(record)}"
    facts = {"project": record["project"], "detail": record["stale_reason"]}
    return finding("stale", "warning", title, todo=todo, refs=[record["ref"]], **facts)


def _of_project(ctx: Context, entry: Result) -> Iterator[Finding]:
    name = entry["project"]
    yield from (item for item in risks.of_repository(ctx, entry) if item["category"] == "drift")
    decisions = ctx.records.count(DECISION, "r.project_id = :id AND r.lifecycle != 'reference'", entry)
    if not decisions and entry["git"] and entry["git"]["last_commit"]:
        todo = f"Record the main decisions behind {name}"
        yield finding("blind_spot", "info", "The repository has no recorded decision", todo=todo, project=name)
    if entry["id"]:
        yield from _failing(ctx, name)
    if decisions:
        yield from _loose_decisions(ctx, name, decisions)


def _failing(ctx: Context, project: str) -> Iterator[Finding]:
    """Only the latest session counts, since a later one may have fixed what an earlier one left."""
    where, params = projects.scope(ctx, project)
    last = ctx.records.first(SESSION, f"{where} AND {sessions.HAS_CONTENT}", params, order=sessions.RECENT_FIRST)
    if last and sessions.as_seen(ctx, last)["status"] == "stopped":
        for entry in last["failed_commands"][-3:]:
            command, output = failure(entry)
            title, todo = f"`{command}` was still failing when {last['ref']} stopped", f"Make `{command}` pass"
            yield finding("failing", "warning", title, todo=todo, project=project, detail=output, refs=[last["ref"]])


def failure(entry: str) -> tuple[str, str]:
    """The command and the output in one of a session's `failed_commands`."""
    command, _, output = entry.partition(BEFORE_OUTPUT)
    return one_line(command, 120), output


def _loose_decisions(ctx: Context, project: str, total: int) -> Iterator[Finding]:
    for each in graph.centrality(ctx, project=project, limit=5)["items"]:
        links = each["degree"] - each["automatic"]
        if links >= _CENTRAL and each.get("lifecycle") in ("active", "proposed"):
            title = f"{label(each)}: {count(links, 'link')} rest on it, and it was never validated"
            todo = f"Validate {label(each)}"
            yield finding("unvalidated", "info", title, todo=todo, project=project, refs=[each["ref"]])
    orphans = graph.orphans(ctx, project=project, limit=_MOST)["items"] if total >= _ORPHANS_FROM else []
    for each in [orphan for orphan in orphans if not orphan["files"]][:3]:
        title, todo = f"{label(each)}: linked to no decision, task or file", f"Link or retire {label(each)}"
        yield finding("orphan", "info", title, todo=todo, project=project, refs=[each["ref"]])
