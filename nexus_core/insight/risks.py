"""Risks: what could lose or stop work soon, in the repositories, on the board, in the tank and on the machine."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

from nexus_core import clock
from nexus_core.adapters import machine
from nexus_core.adapters.git import Place
from nexus_core.insight import critique, findings, fuel, fuel_forecast, fuel_readings, repositories
from nexus_core.insight.findings import Finding, Severity, finding
from nexus_core.knowledge import standing
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.kinds import BLOCKER, DECISION, SESSION
from nexus_core.text import count, one_line, who
from nexus_core.work import projects, sessions

_QUIET_REPOSITORY = timedelta(days=14)
_MOST = 50


@operation(
    "nexus_get_risks", "read", toolset="insight", text=lambda result: findings.text(result, "No risks."), atomic=False
)
def get_risks(ctx: Context, *, project: str | None = None, limit: int = 30, offset: int = 0) -> Result:
    """List risks, worst first: low fuel, blockers, colliding agents, uncommitted work, stuck tasks, a full machine.

    Args:
        project: Default: the current one. "*" means all.
    """
    surveyed = repositories.survey(repositories.known(ctx, project), ctx.records.now(), ctx.visitor)
    items = [
        *_fuel(ctx),
        *_collisions(ctx, project),
        *(item for entry in surveyed for item in _overlaps(ctx, entry)),
        *blockers(ctx, project),
        *(item for entry in surveyed for item in of_repository(ctx, entry)),
        *_contradictions(ctx, project),
        *critique.stalled(ctx, project),
        *(() if ctx.visitor else _machine(ctx)),
    ]
    return findings.page(findings.ranked(ctx, items), limit, offset)


def of_repository(ctx: Context, entry: Result) -> Iterator[Finding]:
    """The risks of one entry from `repositories.survey`."""
    git = entry["git"]

    def risk(category: str, severity: Severity, title: str, todo: str, detail: str = "") -> Finding:
        return finding(category, severity, title, todo=todo, project=entry["project"], detail=detail)

    if entry["problem"]:
        category = "missing" if entry["problem"].endswith(" is gone") else "git"
        yield risk(category, "warning", entry["problem"], "Restore the repository, or merge its project")
    if not git:
        return
    if git["conflicts"]:
        title = f"{count(git['conflicts'], 'file')} with merge conflicts"
        yield risk("conflict", "critical", title, "Resolve the merge conflicts")
    if len(files := repositories.uncommitted(git)) > 5:
        severity: Severity = "critical" if len(files) > 20 else "warning"
        title = count(len(files), "uncommitted file")
        yield risk("drift", severity, title, "Commit or discard the uncommitted changes", ", ".join(files[:5]) + ", …")
    if git["ahead"]:
        title = f"{count(git['ahead'], 'commit')} on {git['branch']} not pushed"
        yield risk("unpushed", "warning" if git["ahead"] > 10 else "info", title, f"Push {git['branch']}")
    # A finished project is meant to be quiet.
    last = git["last_commit"]
    started = "SELECT 1 FROM tasks WHERE project_id = :id AND status = 'in_progress' AND started_at < :day_ago"
    day_ago = clock.stamp(ctx.clock() - timedelta(days=1))
    quiet = last and last["at"] < clock.stamp(ctx.clock() - _QUIET_REPOSITORY)
    if quiet and ctx.db.value(started, {"id": entry["id"], "day_ago": day_ago}):
        title = f"Work is in progress, but the last commit was {clock.ago(last['at'], ctx.clock())}"
        yield risk("quiet", "warning", title, "Commit or park the work in progress")


def blockers(ctx: Context, project: str | None) -> Iterator[Finding]:
    """Each open blocker once, however many sessions reported it."""
    where, params = projects.scope(ctx, project)
    first = f"r.id IN (SELECT min(id) FROM blockers r WHERE {where} AND status = 'open' GROUP BY project_id, text)"
    for blocker in ctx.records.select(BLOCKER, first, params, limit=_MOST):
        title = f"{blocker['ref']} {one_line(blocker['text'])}"
        todo = f"Unblock: {blocker['text']}"
        yield finding("blocker", "warning", title, todo=todo, project=blocker["project"], refs=[blocker["ref"]])


def _fuel(ctx: Context) -> Iterator[Finding]:
    now = ctx.clock()
    for gauge in fuel.fuel(ctx)["items"]:
        if stop := fuel.limit_remark(gauge, now):
            todo = f"Continue the work that {gauge['client']}'s limit stopped"
            detail = "`nexus relay` continues in another client."
            yield finding("rate_limit", "warning", f"{gauge['client']} {stop}", todo=todo, project=None, detail=detail)
        forecast = gauge["forecast"]
        if gauge["low"] or forecast["outlook"] == "runs_out":
            title = f"{gauge['client']} {fuel_readings.describe(gauge, now)}"
            todo = f"Write the handover before {gauge['client']} runs out"
            severity: Severity = "critical" if gauge["low"] else "warning"
            detail = fuel_forecast.describe(forecast, now)
            yield finding("fuel", severity, title, todo=todo, project=None, detail=detail)


def _collisions(ctx: Context, project: str | None) -> Iterator[Finding]:
    where, params = projects.scope(ctx, project)
    editors = defaultdict(list)
    for session in ctx.records.select(SESSION, f"{where} AND {sessions.LIVE}", params, order="r.id", limit=_MOST):
        if not sessions.has_vanished(ctx, session):
            for path in session["files_touched"]:
                editors[session["project"], path].append((session["ref"], who(session["author"])))
    shared = defaultdict(list)
    for (name, path), agents in editors.items():
        if len(agents) > 1:
            shared[name, tuple(agents)].append(path)
    for (name, pairs), files in shared.items():
        refs, authors = zip(*pairs, strict=True)
        title = f"{' and '.join(authors)} are live and have edited the same {'file' if len(files) == 1 else 'files'}"
        todo = f"Reconcile the edits to {files[0]}"
        yield finding("collision", "warning", title, todo=todo, project=name, detail=", ".join(files[:8]), refs=refs)


def _overlaps(ctx: Context, entry: Result) -> Iterator[Finding]:
    if ctx.visitor or not entry["git"] or not (place := Place(entry["root"])).has_linked_worktrees:
        return
    from nexus_core.insight import overlap_scan, overlaps

    overlap_scan.refresh(ctx, place)
    for overlap in overlaps.of_repository(ctx, place.root)[:_MOST]:
        todo = f"Reconcile {overlap['label']} with {overlap['other_label']}"
        yield finding("overlap", "warning", overlaps.describe(overlap), todo=todo, project=entry["project"])


def _contradictions(ctx: Context, project: str | None) -> Iterator[Finding]:
    for pair in list(standing.contradictions(ctx, project))[:_MOST]:
        sides = ctx.records.load(DECISION, pair)
        title = " contradicts ".join(f"{side['ref']} {one_line(side['decision'], 100)}" for side in sides)
        refs = [side["ref"] for side in sides]
        todo = f"Settle {' against '.join(refs)}"
        yield finding("contradiction", "warning", title, todo=todo, project=sides[0]["project"], refs=refs)


def _machine(ctx: Context) -> Iterator[Finding]:
    loads = {"memory": machine.memory()["percent"]}
    # A large disk is fine at 90%. What matters to the store is the room that is left.
    if (disk := machine.disk(ctx.home))["free"] < 5 * 2**30:
        loads["the disk"] = disk["percent"]
    for card in machine.gpus()[0]:
        if card["memory_used_mb"] and card["memory_total_mb"]:
            loads[f"the memory of {card['name']}"] = 100 * card["memory_used_mb"] / card["memory_total_mb"]
    for what, percent in loads.items():
        if percent >= 85:
            title = f"{percent:.0f}% of {what} is in use"
            yield finding(
                "machine", "critical" if percent >= 95 else "warning", title, todo=f"Free {what}", project=None
            )
