"""Critique: how long tasks take, and where the board is stuck."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from nexus_core import clock
from nexus_core.insight import findings
from nexus_core.insight.findings import Finding, finding
from nexus_core.insight.fuel_readings import duration
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.kinds import TASK, Record
from nexus_core.text import count, one_line, who
from nexus_core.work import projects

_SAMPLE = 500
_STUCK = timedelta(hours=24)
_REVIEW = timedelta(days=2)
_MOST = 50
_LAST_SIGN = "max(r.updated_at, coalesce((SELECT max(created_at) FROM notes WHERE task_id = r.id), ''))"


def _critique_text(result: Result) -> str:
    lines = [result["summary"]]
    if slowest := result["slowest"]:
        times = (f"{task['ref']} {one_line(task['title'], 60)} ({duration(task['minutes'])})" for task in slowest)
        lines.append(f"Slowest: {'; '.join(times)}")
    return "\n".join([*lines, findings.text(result, "Nothing is stuck.")])


@operation("nexus_get_critique", "read", toolset="insight", text=_critique_text)
def get_critique(ctx: Context, *, project: str | None = None, limit: int = 20, offset: int = 0) -> Result:
    """Review how the work goes: time from start to done, unusually slow tasks, and stuck or abandoned ones."""
    spans = dict(working_minutes(ctx, project))
    timed = [task | {"minutes": round(spans[task["id"]], 1)} for task in ctx.records.load(TASK, list(spans))]
    timed.sort(key=lambda task: -task["minutes"])
    median = round(statistics.median(spans.values()), 1) if spans else None
    mean = round(statistics.fmean(spans.values()), 1) if spans else None
    items = [*stalled(ctx, project), *(_slow(timed, median) if median and len(timed) >= 3 else ())]
    if median is None or mean is None:
        summary = "No task has gone from in progress to done yet, so there are no times."
    else:
        summary = f"{count(len(timed), 'task')} timed: median {duration(median)}, mean {duration(mean)}."
    facts = {"summary": summary, "timed": len(timed), "median_minutes": median, "mean_minutes": mean}
    extremes = {"slowest": timed[:5], "fastest": timed[::-1][:5]}
    return findings.page(findings.ranked(ctx, items), limit, offset) | facts | extremes


def working_minutes(ctx: Context, project: str | None) -> list[tuple[int, float]]:
    """The latest finished tasks, with their minutes from start to done. Time in the backlog is not work."""
    where, params = projects.scope(ctx, project)
    rows = ctx.db.rows(
        f"SELECT id, started_at, completed_at FROM tasks r WHERE {where} AND status = 'done'"
        f" AND completed_at >= started_at ORDER BY completed_at DESC LIMIT {_SAMPLE}",
        params,
    )
    return [
        (id, (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds() / 60)
        for id, start, end in rows
    ]


def stalled(ctx: Context, project: str | None) -> Iterator[Finding]:
    """Tasks that were begun and have gone quiet. A live claim, an edit and a note all count as signs of life."""
    where, params = projects.scope(ctx, project)
    now = ctx.clock()

    def quiet(status: str, span: timedelta, condition: str = "1") -> list[Record]:
        silent = f"r.status = :status AND coalesce(r.lease_until, '') <= :now AND {_LAST_SIGN} <= :before"
        values = params | {"status": status, "before": clock.stamp(now - span)}
        return ctx.records.select(TASK, f"{where} AND {silent} AND {condition}", values, order="r.id", limit=_MOST)

    stuck = quiet("in_progress", _STUCK)
    for task in stuck:
        since = clock.ago(task["started_at"] or task["created_at"], now)
        yield _about(task, "stuck", "warning", f"was started {since} and has gone quiet", "Unstick or split")
    for task in quiet("in_progress", timedelta(0), "r.claimed_by != ''"):
        if task not in stuck:
            yield _about(task, "abandoned", "info", f"was left unfinished by {who(task['claimed_by'])}", "Pick up")
    for task in quiet("review", _REVIEW):
        yield _about(task, "review", "info", f"has waited for review since {clock.day(task['updated_at'])}", "Review")


def _slow(timed: list[Record], median: float) -> Iterator[Finding]:
    def stands_out(minutes: float) -> bool:
        return minutes > max(2 * median, median + 15)

    for task in timed[:3]:
        if stands_out(task["minutes"]):
            took = f"took {duration(task['minutes'])}, against a median of {duration(median)}"
            yield _about(task, "slow", "info", took, "Find out what slowed")
    by_tag = defaultdict(list)
    for task in timed:
        for tag in task["tags"]:
            by_tag[tag.removeprefix("#").casefold(), task["project"]].append(task["minutes"])
    for (tag, project), spans in by_tag.items():
        if len(spans) >= 2 and stands_out(typical := statistics.median(spans)):
            title = f"Tasks tagged #{tag} take {duration(typical)}, against a median of {duration(median)}"
            yield finding("slow", "info", title, todo=f"Make #{tag} work quicker", project=project)


def _about(task: Record, category: str, severity: findings.Severity, what: str, verb: str) -> Finding:
    name = f"{task['ref']} {one_line(task['title'], 100)}"
    return finding(
        category, severity, f"{name}: {what}", todo=f"{verb} {name}", project=task["project"], refs=[task["ref"]]
    )
