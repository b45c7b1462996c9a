"""The risk scan and the digest that run by themselves while a worker or the cockpit is up.

They are not DBOS schedules: the cockpit launches no DBOS, and a worker that lives for a minute would never meet a tick.
Whoever is up asks what is overdue, and the store decides which process does it.
"""

from collections import Counter
from collections.abc import Callable
from datetime import timedelta

from nexus_core import clock
from nexus_core.automation.engine import jobs
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.kinds import PROJECT
from nexus_core.text import count

SETTLE = 20
"""Seconds after starting at which a process first asks, so that what it was started for comes first."""
INTERVAL = 300


def _risks(ctx: Context) -> dict[str | None, str]:
    from nexus_core.insight.risks import get_risks

    found: dict[str | None, Counter[str]] = {}
    for risk in get_risks(ctx, project="*", limit=1_000)["items"]:
        if risk["severity"] != "info":
            found.setdefault(risk["project"], Counter())[f"{risk['severity']} {risk['category']}"] += 1
    return {
        project: ", ".join(f"{kind} ({number})" for kind, number in kinds.items()) for project, kinds in found.items()
    }


def _digest(ctx: Context) -> dict[str | None, str]:
    from nexus_core.insight.digest import get_digest, tally

    return {item["project"]: tally(item) for item in get_digest(ctx, period="24h", project="*", limit=1_000)["items"]}


def _forget_jobs(ctx: Context) -> dict[str | None, str]:
    jobs.forget(ctx, ctx.settings.number("job_days", 30, 1, 36_500))
    return {}


_CHORES: dict[str, tuple[int, Callable[[Context], dict[str | None, str]]]] = {
    "Risk scan": (6, _risks),
    "Daily digest": (24, _digest),
    "Job clean-up": (24, _forget_jobs),
}
"""Each one's hours between runs, and a function that gives a line for each project."""


def run_due(ctx: Context) -> list[str]:
    """Do what is overdue and put it in the log. Returns a line for each chore that found something."""
    if ctx.readonly or not ctx.settings.flag("upkeep", True):
        return []
    said = []
    for name, (hours, chore) in _CHORES.items():
        times = {"now": ctx.records.now(), "due": clock.stamp(ctx.clock() - timedelta(hours=hours))}
        claim = """INSERT INTO upkeep VALUES (:name, :now, 'did not finish') ON CONFLICT DO UPDATE
            SET ran_at = :now, summary = excluded.summary WHERE ran_at <= :due OR ran_at > :now RETURNING 1"""
        with ctx.db.transaction():
            if not ctx.db.rows(claim, times | {"name": name}):
                continue
        found = chore(ctx)
        summary = _log(ctx, name, found)
        with ctx.db.transaction():
            ctx.db.rows("UPDATE upkeep SET summary = :summary WHERE name = :name", {"name": name, "summary": summary})
        said += [f"{name}: {summary}"] * bool(found)
    return said


def while_up(ctx: Context) -> list[str]:
    """The cockpit's share. It also brings back the worker that schedules need, after a restart of the machine."""
    jobs.revive(ctx)
    return run_due(ctx)


def _log(ctx: Context, name: str, found: dict[str | None, str]) -> str:
    with ctx.derive(actor="nexus", own_connection=True) as nexus:
        for project in nexus.records.select(PROJECT, "1", {}, limit=10_000):
            if project["name"] in found:
                with nexus.records.change("upkeep", undoable=False) as event:
                    subject = project | {"project": project["name"], "project_id": project["id"]}
                    event.describe(f"{name}: {found[project['name']]}", subject, type="upkeep")
                    event.keep_if_empty = True
    if len(found) == 1:
        return next(iter(found.values()))
    return f"see the log of {count(len(found.keys() - {None}), 'project')}" if found else "nothing to report"


def _text(page: Result) -> str:
    lines = [f"{item['name']}, {clock.local(item['ran_at'])}: {item['summary']}" for item in page["items"]]
    return "\n".join(lines) or "Nothing has run yet. These run while a worker or the cockpit is up."


@operation("nexus_upkeep_status", "read", toolset="automation", text=_text)
def status(ctx: Context) -> Result:
    """Show when the periodic risk scan and the daily digest last ran, and what they found."""
    items = [dict(row) for row in ctx.db.rows("SELECT name, ran_at, summary FROM upkeep ORDER BY ran_at DESC, name")]
    return {"items": items, "total": len(items)}
