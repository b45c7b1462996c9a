"""Digests: what happened in the last day, week or month. Commits are counted in git itself."""

from collections import Counter
from datetime import timedelta
from typing import Literal

from nexus_core import clock
from nexus_core.insight import repositories
from nexus_core.insight.activity import events_by_day
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Choice
from nexus_core.store.kinds import DECISION, SESSION, TASK
from nexus_core.store.records import check_window
from nexus_core.text import count, one_line
from nexus_core.work import projects, sessions

Period = Literal["24h", "7d", "30d"]

_SPANS = {"24h": timedelta(hours=24), "7d": timedelta(days=7), "30d": timedelta(days=30)}
_NAMES = {"24h": "24 hours", "7d": "7 days", "30d": "30 days"}
_COUNTED = {
    "completed": (TASK, "r.status = 'done' AND r.completed_at >= :since", "completed task"),
    "created": (TASK, "r.created_at >= :since", "new task"),
    "decisions": (DECISION, "r.created_at >= :since", "decision"),
    "sessions": (SESSION, f"r.seen_at >= :since AND {sessions.HAS_CONTENT}", "session"),
}
_SHOWN = 10


def tally(counts: Result) -> str:
    nouns = {"commits": "commit"} | {name: noun for name, (_, _, noun) in _COUNTED.items()}
    return ", ".join(count(counts[name], noun) for name, noun in nouns.items() if counts[name]) or "nothing recorded"


def _digest_text(result: Result) -> str:
    lines = [result["summary"]]
    if result["total"] > 1:
        lines += [f"- {one_line(item['project'], 60)}: {tally(item)}" for item in result["items"]]
    sections = {
        "Completed": [f"{task['ref']} {task['title']}" for task in result["completed"]],
        "Decided": [f"{decision['ref']} {decision['decision']}" for decision in result["decisions"]],
        "Latest commits": [f"{commit['hash']} {commit['subject']}" for commit in result["commits"]],
        "Commits not counted": result["problems"],
    }
    for heading, entries in sections.items():
        lines += [f"{heading}:", *(f"- {one_line(entry, 160)}" for entry in entries)] if entries else []
    return "\n".join(lines)


@operation("nexus_get_digest", "read", toolset="insight", text=_digest_text, atomic=False)
def get_digest(
    ctx: Context, *, period: Period = "7d", project: str | None = None, limit: int = 20, offset: int = 0
) -> Result:
    """Sum up a period: commits, completed tasks, decisions and sessions, with the busiest project first.

    Args:
        project: Default: the current one. "*" means all.
    """
    check_window(limit, offset)
    chosen = Choice(*_SPANS).clean("period", period)
    since = clock.stamp(ctx.clock() - _SPANS[chosen])
    entries = repositories.survey(repositories.known(ctx, project), since, ctx.visitor)
    items, commits = [], []
    for entry in entries:
        made = entry["git"]["commits"] if entry["git"] else []
        commits += [commit | {"project": entry["project"]} for commit in made]
        counts = {
            name: ctx.records.count(kind, f"r.project_id = :id AND {condition}", {"id": entry["id"], "since": since})
            for name, (kind, condition, _) in _COUNTED.items()
        }
        if made or any(counts.values()):
            items.append({"project": entry["project"], "commits": len(made), **counts})
    names = ("commits", *_COUNTED)
    items.sort(key=lambda item: -sum(item[name] for name in names))
    totals = {name: sum(item[name] for item in items) for name in names}
    where, params = projects.scope(ctx, project)
    params["since"] = since
    days = Counter(clock.day(commit["at"]) for commit in commits)
    days.update(events_by_day(ctx, where, params, since))
    scope = entries[0]["project"] if len(entries) == 1 else "all projects"
    return {
        "items": items[offset : offset + limit],
        "total": len(items),
        "period": chosen,
        "since": since,
        "summary": f"The last {_NAMES[chosen]} in {one_line(scope, 60)}: {tally(totals)}.",
        "totals": totals,
        "days": dict(sorted(days.items())),
        "completed": ctx.records.select(
            TASK, f"{where} AND {_COUNTED['completed'][1]}", params, order="r.completed_at DESC", limit=_SHOWN
        ),
        "decisions": ctx.records.select(DECISION, f"{where} AND {_COUNTED['decisions'][1]}", params, limit=_SHOWN),
        "commits": sorted(commits, key=lambda commit: commit["at"], reverse=True)[:_SHOWN],
        "problems": [entry["problem"] for entry in entries if entry["problem"]],
    }
