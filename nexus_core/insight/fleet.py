"""The fleet: every known project with its health and activity, and the tasks that most need attention."""

from datetime import datetime, time, timedelta

from nexus_core import clock
from nexus_core.adapters.repository import per_day
from nexus_core.insight import repositories, risks
from nexus_core.insight.activity import events_by_day
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.runtime.render import remainder
from nexus_core.store.kinds import TASK, Record
from nexus_core.store.records import check_window
from nexus_core.text import count, one_line
from nexus_core.work import claims, projects

DAYS = 7
TOP_TASKS = 15
_SPARKS = "▁▂▃▄▅▆▇█"
_COUNTS = {
    "open_tasks": "count(*) FROM tasks r WHERE status != 'done' AND",
    "in_progress": "count(*) FROM tasks r WHERE status = 'in_progress' AND",
    "blockers": "count(DISTINCT text) FROM blockers r WHERE status = 'open' AND",
    "decisions": "count(*) FROM decisions r WHERE lifecycle != 'deprecated' AND",
    "sessions": "count(*) FROM sessions r WHERE",
    "last_session_at": "max(seen_at) FROM sessions r WHERE",
}
_GIT_FIELDS = ("branch", "uncommitted", "ahead", "behind", "last_commit", "commits")
# Priority counts most. Age can triple a score over two weeks, and two weeks without a session double it.
_SCORE = """(r.priority + 1) * min(3, 1 + max(julianday(:now) - julianday(r.created_at), 0) / 7)
    * min(2, 1 + max(julianday(:now) - julianday(coalesce(
        (SELECT max(seen_at) FROM sessions WHERE project_id = r.project_id), r.created_at)), 0) / 14)"""


def sparkline(counts: list[int]) -> str:
    return "".join(_SPARKS[(len(_SPARKS) * each - 1) // max(counts)] if each else "·" for each in counts)


def _fleet_text(result: Result) -> str:
    now, lines = datetime.fromisoformat(result["at"]), []
    width = max((len(one_line(item["project"], 30)) for item in result["items"]), default=0)
    for item in result["items"]:
        facts = [
            item["branch"],
            count(item["open_tasks"], "open task"),
            f"{item['uncommitted']} uncommitted" if item["uncommitted"] else "",
            f"committed {clock.ago(item['last_commit']['at'], now)}" if item["last_commit"] else "",
            f"session {clock.ago(item['last_session_at'], now)}" if item["last_session_at"] else "no session",
        ]
        head = f"{one_line(item['project'], 30):{width}} {sparkline(item['activity'])} {item['health'] or '':9}"
        lines += [f"{head} {', '.join(filter(None, facts))}", *(f"  ! {reason}" for reason in item["reasons"])]
    lines += remainder(result)
    if result["top_tasks"]:
        lines.append("Most in need of attention:")
    for task in result["top_tasks"]:
        lines.append(f"- {one_line(task['project'], 30)}: {task['ref']} {one_line(task['title'], 100)}")
    return "\n".join(lines) or "No projects yet. Record something in a repository, or set NEXUS_PROJECTS_DIR."


@operation("nexus_fleet_overview", "read", toolset="insight", text=_fleet_text, atomic=False)
def fleet_overview(
    ctx: Context, *, project: str | None = None, git: bool = True, limit: int = 100, offset: int = 0
) -> Result:
    """Show every project's health and last seven days, and the open tasks that most need attention.

    Args:
        project: Only this one. Default: all.
        git: Turn it off for a quick list from the store alone, in which health is unknown.
    """
    check_window(limit, offset)
    now = ctx.clock()
    dates = [now.astimezone().date() - timedelta(days=back) for back in reversed(range(DAYS))]
    days, since = [each.isoformat() for each in dates], clock.stamp(datetime.combine(dates[0], time()))
    entries = [entry | _counts(ctx, entry) for entry in repositories.known(ctx, project or projects.ALL)]
    entries.sort(key=lambda entry: entry["last_event_at"] or "", reverse=True)
    shown = entries[offset : offset + limit]
    items = [
        _card(ctx, entry, days, since) for entry in (repositories.survey(shown, since, ctx.visitor) if git else shown)
    ]
    top = _top_tasks(ctx, project or projects.ALL)
    return {"items": items, "total": len(entries), "days": days, "at": clock.stamp(now), "top_tasks": top}


def _counts(ctx: Context, entry: Result) -> Result:
    columns = ", ".join(f"(SELECT {sql} r.project_id = :id) AS {name}" for name, sql in _COUNTS.items())
    last_event = "(SELECT at FROM events WHERE project_id = :id ORDER BY id DESC LIMIT 1) AS last_event_at"
    return dict(ctx.db.rows(f"SELECT {columns}, {last_event}", entry)[0])


def _card(ctx: Context, entry: Result, days: list[str], since: str) -> Result:
    git = entry.get("git")
    by_day = events_by_day(ctx, "r.project_id = :id", {"id": entry["id"]}, since)
    events = [by_day.get(day, 0) for day in days]
    card = {name: value for name, value in entry.items() if name != "git"} | dict.fromkeys(_GIT_FIELDS)
    if git:
        card |= {name: git[name] for name in ("branch", "ahead", "behind", "last_commit")}
        card["uncommitted"] = len(repositories.uncommitted(git))
        card["commits"] = per_day([commit["at"] for commit in git["commits"]], days)
    activity = [sum(pair) for pair in zip(events, card["commits"] or [0] * DAYS, strict=True)]
    last = max(card["last_event_at"] or "", card["last_commit"]["at"] if card["last_commit"] else "")
    month_ago = clock.stamp(ctx.clock() - timedelta(days=30))
    state = "active" if any(activity) else "recent" if last >= month_ago else "dormant"
    return card | {"events": events, "activity": activity, "state": state} | _health(ctx, entry)


def _health(ctx: Context, entry: Result) -> Result:
    """`healthy`, `attention`, `critical` or `missing`, by the same rules as the risks. None until git was asked."""
    if "git" not in entry:
        return {"health": None, "reasons": [], "problem": None}
    found = [item for item in risks.of_repository(ctx, entry) if item["severity"] != "info"]
    reasons = [item["title"] for item in found]
    if entry["blockers"]:
        reasons.append(count(entry["blockers"], "open blocker"))
    if any(item["category"] == "missing" for item in found):
        health = "missing"
    elif any(item["severity"] == "critical" for item in found):
        health = "critical"
    else:
        health = "attention" if reasons else "healthy"
    return {"health": health, "reasons": reasons}


def _top_tasks(ctx: Context, project: str) -> list[Record]:
    where, params = projects.scope(ctx, project)
    rows = ctx.db.rows(
        f"SELECT r.id, {_SCORE} AS score FROM tasks r WHERE {where} AND r.status != 'done' AND {claims.UNBLOCKED}"
        f" ORDER BY score DESC, r.id LIMIT {TOP_TASKS}",
        params | {"now": ctx.records.now()},
    )
    scores = {id: round(score, 2) for id, score in rows}
    return [task | {"score": scores[task["id"]]} for task in ctx.records.load(TASK, list(scores))]
