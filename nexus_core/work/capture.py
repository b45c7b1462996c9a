"""Keeps each agent's session record up to date from its hooks and transcript, with no model and no help."""

import os
from datetime import datetime, timedelta

from nexus_core import clock
from nexus_core.adapters import process
from nexus_core.adapters.clients import payloads, transcripts
from nexus_core.adapters.clients.observations import Observation, Report
from nexus_core.adapters.git import Place
from nexus_core.runtime.context import Context
from nexus_core.store.kinds import SESSION, Record
from nexus_core.work import arrivals, claims, projects, sessions
from nexus_core.work.draft import KEPT, Draft

_TURN_ENDS = ("paused", "crashed", "compacting", "ended")
_CONTEXT_LOST = frozenset(("started", "compacting", "compacted"))
_CAUGHT_UP_AT_ONCE = 5
_ECHO_WITHIN = timedelta(seconds=5)


def record(ctx: Context, report: Report) -> Record:
    """Apply one hook call to the caller's session. Files and git are read first, outside the write lock.

    The result also has `echo`: whether this is a start that another copy of the hook has just reported; and
    `relayed`: whether the session has just taken over a relay's claim.
    """
    known = sessions.of_agent(ctx, ctx.records.actor)
    place = Place(known["worktree"], deadline=ctx.deadline) if known else ctx.place
    happened = {observation.what for observation in report.observations}
    facts: Record = {"seen_at": ctx.records.now(), "branch": place.branch}
    if known and known["status"] == "stopped" and happened == {"ended"}:
        # Closing the terminal hours after a limit stopped it must not make that stop look new.
        del facts["seen_at"]
    facts |= {"transcript": report.transcript} if report.transcript else {}
    if report.pid or "started" in happened:
        named = report.client in ("codex", "gemini")
        facts["process"] = process.of_client(report.client) if named else process.describe(report.pid)
    earlier: list[Observation] = []
    from_git: dict[str, list[str]] = {}
    if not happened.isdisjoint(_TURN_ENDS):
        # A resumed session may write to a new file.
        path = report.transcript or (known["transcript"] if known else "")
        offset = known["transcript_offset"] if known and known["transcript"] == path else 0
        earlier, facts["transcript_offset"] = transcripts.unread(report.client, path, offset)
    elif known and report.transcript not in ("", known["transcript"]):
        facts["transcript_offset"] = 0
    if known and (not happened.isdisjoint(_TURN_ENDS) or any(map(_may_commit, report.observations))):
        from_git = _ask_git(ctx, known, place, facts)
    elif not known or not happened.isdisjoint(("started", "asked")):
        # What others commit between this agent's turns is not its work.
        facts["head"] = place.head()

    with ctx.records.change("capture", undoable=False) as event:
        before = sessions.of_agent(ctx, ctx.records.actor)
        session = before or ctx.records.insert(
            SESSION, projects.ensure(ctx), agent=ctx.actor, worktree=place.worktree, status="waiting", **facts
        )
        draft = Draft(session, ctx.cwd, ctx.records.now())
        draft.apply(earlier)
        draft.apply(report.observations)
        draft.extend(from_git)
        session = ctx.records.update(session, **draft.fields | facts)
        if not _CONTEXT_LOST.isdisjoint([*happened, *(observation.what for observation in earlier)]):
            # Reading plans have to send these files again.
            ctx.db.rows("DELETE FROM files_sent WHERE agent = :agent", session)
        if draft.news:
            event.describe(draft.news, session, type="agent")
        if session["status"] == "stopped":
            claims.lapse(ctx, session["agent"])
        else:
            claims.renew(ctx)
        _queue_for_hub(ctx, session, event.message, place)
    relayed = before is None and session["status"] != "stopped" and arrivals.take_relayed(ctx)
    if Observation("started", "clear") in report.observations:
        _end_cleared(ctx, session)
    return session | {"echo": "started" in happened and _is_echo(ctx, report, before), "relayed": relayed}


def catch_up(ctx: Context, project_id: int) -> None:
    """Read what the project's other unfinished sessions did last, and close those whose client is gone."""
    where = f"r.project_id = :project AND r.agent != :me AND {sessions.LIVE}"
    params = {"project": project_id, "me": ctx.records.actor}
    for other in ctx.records.select(SESSION, where, params, order=sessions.RECENT_FIRST, limit=_CAUGHT_UP_AT_ONCE):
        _update_other(ctx, other, sessions.VANISHED if sessions.has_vanished(ctx, other) else None)


def end(ctx: Context, session: Record) -> None:
    """Stop a session whose client is known to be gone, though it never said so."""
    _update_other(ctx, session, "")


def _end_cleared(ctx: Context, session: Record) -> None:
    """Codex says nothing about the conversation that /clear has replaced."""
    where = "r.project_id = :project_id AND r.process = :process AND r.process != '' AND r.id != :id"
    previous = ctx.records.first(SESSION, f"{where} AND r.worktree = :worktree", session, order=sessions.RECENT_FIRST)
    if previous and previous["status"] != "stopped":
        end(ctx, previous)


def _update_other(ctx: Context, other: Record, stop_reason: str | None) -> None:
    """Apply the unread end of another session's transcript, and stop that session if a reason is given."""
    client = other["agent"].partition(":")[0]
    observations, offset = transcripts.unread(client, other["transcript"], other["transcript_offset"])
    if stop_reason is None and not observations:
        return
    ctx = ctx.derive(actor=other["agent"])
    with ctx.records.change("capture", undoable=False) as event:
        if ctx.records.find(other["ref"]) != other:
            return
        draft = Draft(other, other["worktree"], other["turn_started_at"])
        draft.apply(observations)
        if draft.fields["status"] != "stopped" and stop_reason is not None:
            draft.stop(stop_reason)
        elif draft.fields["status"] != "stopped":
            # A transcript does not show the end of a turn. The session's own hooks know better.
            draft.fields |= {name: other[name] for name in ("status", "stop_reason")}
        other = ctx.records.update(other, **draft.fields, transcript_offset=offset)
        event.describe(draft.news or "Caught up from the transcript", other, type="agent")
        if other["status"] == "stopped":
            claims.lapse(ctx, other["agent"])
        _queue_for_hub(ctx, other, event.message)


def _queue_for_hub(ctx: Context, session: Record, news: str, place: Place | None = None) -> None:
    if ctx.hub:
        from nexus_core.runtime.hub import outbox

        outbox.add(ctx, session, news, place or Place(session["worktree"], deadline=ctx.deadline))


def _is_echo(ctx: Context, report: Report, before: Record | None) -> bool:
    """Editors can run the hook twice: from their own settings, and from Claude Code's."""
    if report.client not in payloads.EDITORS or before is None:
        return False
    return before["turn_started_at"] is None and before["created_at"] > clock.stamp(ctx.clock() - _ECHO_WITHIN)


def _may_commit(observation: Observation) -> bool:
    return observation.what in ("ran", "tried", "failed") and "commit" in observation.text


def _ask_git(ctx: Context, session: Record, place: Place, facts: Record) -> dict[str, list[str]]:
    """Commits and files that the agent made through the shell during this turn. Sets the new `head` in `facts`."""
    status = place.status()
    if status is None:
        return {}
    facts["head"], dirty = status
    if session["status"] != "working" or not session["turn_started_at"]:
        return {}
    found: dict[str, list[str]] = {}
    if facts["head"] != session["head"]:
        made = place.commits(after=session["head"], since=session["turn_started_at"], limit=KEPT["commits"], new=True)
        found["commits"] = made[::-1]
    # With two agents at work in one worktree, there is no telling whose a change is.
    others = f"r.project_id = :project_id AND r.worktree = :worktree AND r.id != :id AND {sessions.LIVE}"
    if not ctx.records.count(SESSION, f"{others} AND r.status = 'working' AND r.seen_at >= :turn_started_at", session):
        since = datetime.fromisoformat(session["turn_started_at"]).timestamp()
        found["files_touched"] = [
            name for name in dirty[: KEPT["files_touched"]] if _changed_since(os.path.join(place.worktree, name), since)
        ]
    return found


def _changed_since(path: str, moment: float) -> bool:
    try:
        return os.lstat(path).st_mtime >= moment
    except OSError:
        return False
