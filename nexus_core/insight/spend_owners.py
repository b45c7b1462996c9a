"""Whose tokens they were: the project of each session, and the task that it held at each moment."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise

from nexus_core.adapters import paths
from nexus_core.adapters.git import Place
from nexus_core.runtime.context import Context
from nexus_core.work import projects

_FOREVER = 2**62
Span = tuple[int, int, int]
"""A task's id, or 0 for none; then the second at which the span starts, and the one before which it ends."""


def project(ctx: Context, location: str | None) -> tuple[str, str]:
    """What tells a project from all others, and its name. A repository that Nexus has no records of has both too."""
    name = projects.name_of(ctx, location)
    if found := projects.find(ctx, location):
        return found["ref"], name
    if location and not paths.looks_like_path(location):
        return "", name
    place = Place(paths.canonical(location, ctx.cwd)) if location else ctx.place
    return place.remote or paths.identity(place.root), name


def session_projects(ctx: Context) -> dict[int, tuple[str, str]]:
    """A captured session knows its project even after its worktree is gone. For the rest, the folder decides."""
    rows = ctx.db.rows(
        "SELECT s.id, s.cwd, p.id AS project, p.name FROM spend_sessions s"
        " LEFT JOIN sessions r ON r.agent = s.agent AND r.agent != '' LEFT JOIN projects p ON p.id = r.project_id"
    )
    folders = {
        cwd: project(ctx, cwd) if paths.looks_like_path(cwd) else ("?", "(unknown)")
        for cwd in {row["cwd"] for row in rows if not row["project"]}
    }
    return {
        row["id"]: (f"project:{row['project']}", row["name"]) if row["project"] else folders[row["cwd"]] for row in rows
    }


def task_spans(ctx: Context) -> dict[str, list[Span]]:
    """For each agent that ever claimed a task, all of time in spans. With two claims at once, the later one counts."""
    held: dict[str, list[Span]] = defaultdict(list)
    for agent, span in _claims(ctx):
        held[agent].append(span)
    spans = {}
    for agent, claims in held.items():
        claims.sort(key=lambda claim: claim[1], reverse=True)
        moments = sorted({0, _FOREVER, *(moment for claim in claims for moment in claim[1:])})
        spans[agent] = [
            (next((task for task, since, until in claims if since <= start < until), 0), start, end)
            for start, end in pairwise(moments)
        ]
    return spans


def _claims(ctx: Context) -> Iterator[tuple[str, Span]]:
    """From the journal, which has every change of holder."""
    rows = ctx.db.rows(
        "SELECT d.ref, d.after, e.at FROM edits d JOIN events e ON e.id = d.event_id"
        """ WHERE d.ref GLOB 'task:*' AND (d.after IS NULL OR d.after LIKE '%"claimed_by":%') ORDER BY d.id"""
    )
    open_claims: dict[int, tuple[str, int]] = {}
    for row in rows:
        task, at = int(row["ref"].partition(":")[2]), int(datetime.fromisoformat(row["at"]).timestamp())
        after = json.loads(row["after"] or '{"claimed_by": ""}')
        if "claimed_by" not in after:
            continue
        if claim := open_claims.pop(task, None):
            # The call that ended the claim was still work on the task.
            yield claim[0], (task, claim[1], at + 1)
        if after["claimed_by"]:
            open_claims[task] = after["claimed_by"], at
    for task, (agent, since) in open_claims.items():
        yield agent, (task, since, _FOREVER)
