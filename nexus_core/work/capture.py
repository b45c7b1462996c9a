"""Keeps each agent's session record up to date from its hooks and transcript, with no model and no help.

The two sources overlap, and either can be late or missing. So applying an observation twice changes nothing.
"""

import os
import re
from collections.abc import Iterable
from datetime import datetime

from nexus_core.adapters import paths, process
from nexus_core.adapters.clients import claude
from nexus_core.adapters.clients.observations import Observation, Report
from nexus_core.adapters.git import Place
from nexus_core.masking import mask
from nexus_core.runtime.context import Context
from nexus_core.store.kinds import SESSION, Record
from nexus_core.text import clip, one_line
from nexus_core.work import claims, projects, sessions

BRIEF_OPEN, BRIEF_CLOSE = "<nexus-brief>", "</nexus-brief>"
KEPT = {"prompts": 8, "files_touched": 300, "failed_commands": 10, "commits": 50}
"""How many of the latest entries a session keeps. Its first prompt, usually the goal, is always one of them."""

TRANSCRIPT_READERS = {"claude": claude.read_transcript}
_TURN_ENDS = ("paused", "crashed", "compacting", "ended")
_RESULT = "  →  "
_CAUGHT_UP_PER_START = 5


def record(ctx: Context, report: Report) -> Record:
    """Apply one hook call to the caller's session. Files and git are read first, outside the write lock."""
    known = sessions.of_agent(ctx, ctx.records.actor)
    place = Place(known["worktree"], deadline=ctx.deadline) if known else ctx.place
    happened = {observation.what for observation in report.observations}
    facts: Record = {"seen_at": ctx.records.now(), "branch": place.branch}
    facts |= {"transcript": report.transcript} if report.transcript else {}
    facts |= {"process": process.describe(report.pid)} if report.pid or "started" in happened else {}
    earlier: list[Observation] = []
    from_git: dict[str, list[str]] = {}
    if not happened.isdisjoint(_TURN_ENDS):
        earlier, facts["transcript_offset"] = _unread(report.client, report.transcript, known)
    if known and (not happened.isdisjoint(_TURN_ENDS) or any(map(_may_commit, report.observations))):
        from_git = _ask_git(ctx, known, place, facts)
    elif not known or not happened.isdisjoint(("started", "asked")):
        # What others commit between this agent's turns is not its work.
        facts["head"] = place.head()

    with ctx.records.change("capture", undoable=False) as event:
        session = sessions.of_agent(ctx, ctx.records.actor) or ctx.records.insert(
            SESSION, projects.ensure(ctx), agent=ctx.actor, worktree=place.worktree, status="waiting", **facts
        )
        draft = _Draft(session, ctx.cwd, ctx.records.now())
        draft.apply(earlier)
        draft.apply(report.observations)
        draft.extend(from_git)
        session = ctx.records.update(session, **draft.fields | facts)
        if draft.news:
            event.describe(draft.news, session, type="agent")
        if session["status"] == "stopped":
            claims.lapse(ctx, session["agent"])
        else:
            claims.renew(ctx)
    return session


def catch_up(ctx: Context, session: Record) -> None:
    """Read what the project's other unfinished sessions did last, and close those whose client is gone."""
    where = f"r.project_id = :project_id AND r.id != :id AND {sessions.LIVE}"
    for other in ctx.records.select(SESSION, where, session, order=sessions.RECENT_FIRST, limit=_CAUGHT_UP_PER_START):
        vanished = sessions.has_vanished(ctx, other)
        observations, offset = _unread(other["agent"].partition(":")[0], other["transcript"], other)
        if not vanished and not observations:
            continue
        as_other = ctx.derive(actor=other["agent"])
        with as_other.records.change("capture", undoable=False) as event:
            if as_other.records.find(other["ref"]) != other:
                continue
            draft = _Draft(other, other["worktree"], other["turn_started_at"])
            draft.apply(observations)
            if vanished:
                draft.stop(draft.fields["stop_reason"] or sessions.VANISHED)
            elif draft.fields["status"] != "stopped":
                # A transcript does not show the end of a turn. The session's own hooks know better.
                draft.fields |= {name: other[name] for name in ("status", "stop_reason")}
            other = as_other.records.update(other, **draft.fields, transcript_offset=offset)
            event.describe(draft.news or "Caught up from the transcript", other, type="agent")
            if other["status"] == "stopped":
                claims.lapse(as_other, other["agent"])


class _Draft:
    """A session's captured fields while observations are applied, and the latest thing worth a line in the log."""

    def __init__(self, session: Record, cwd: str, now: str) -> None:
        names = (*KEPT, "status", "stop_reason", "last_answer", "compact_summary", "turn_started_at")
        self.fields = {name: session[name] for name in names}
        self.news = ""
        self._worktree, self._cwd, self._now = session["worktree"], cwd, now

    def apply(self, observations: Iterable[Observation]) -> None:
        for what, text, detail in observations:
            match what:
                case "started" if text != "compact":
                    self._set("waiting", "Resumed" if text == "resume" else "Started")
                case "asked" if prompt := _excerpt(text, 2_000):
                    self._add("prompts", prompt)
                    self.fields["turn_started_at"] = self._now
                    self._set("working", f"Asked: {prompt}")
                case "edited" if text and "\0" not in text:
                    path = one_line(paths.relative(paths.canonical(text, self._cwd), self._worktree), 1_000)
                    self._add("files_touched", path)
                    self._set("working", f"Edited {path}")
                case "ran" | "failed":
                    self._ran(one_line(_excerpt(text, 300), 300), detail if what == "failed" else None)
                case "said" if answer := _excerpt(text, 4_000):
                    self.fields["last_answer"] = answer
                case "compacted" if summary := _excerpt(text, 6_000):
                    self.fields["compact_summary"] = summary
                    self.news = "Compacted its context"
                case "blocked":
                    self._set("waiting", f"Needs you: {text}")
                    self.fields["stop_reason"] = "needs your answer"
                case "paused":
                    answer = self.fields["last_answer"]
                    self._set("waiting", f"Answered: {answer}" if answer else "Finished its turn")
                case "crashed":
                    self.stop("hit a rate limit" if text == "rate_limit" else f"API error {one_line(text, 60)}".strip())
                case "ended" if self.fields["status"] != "stopped":
                    self.stop("")

    def extend(self, entries: dict[str, list[str]]) -> None:
        for name, found in entries.items():
            for entry in (one_line(mask(entry), 300) for entry in found):
                if entry not in self.fields[name]:
                    self._add(name, entry)
                    if name == "commits" and self.fields["status"] == "working":
                        self.news = f"Committed {entry}"

    def stop(self, reason: str) -> None:
        self.fields |= {"status": "stopped", "stop_reason": reason}
        self.news = f"Stopped: {reason}" if reason else "Stopped"

    def _set(self, status: str, news: str) -> None:
        self.fields |= {"status": status, "stop_reason": ""}
        self.news = news

    def _add(self, name: str, entry: str) -> None:
        first = self.fields[name][:1] if name == "prompts" else []
        rest = [kept for kept in self.fields[name] if kept != entry and kept not in first]
        self.fields[name] = first + [*rest, *[entry] * (entry not in first)][len(first) - KEPT[name] :]

    def _ran(self, command: str, output: str | None) -> None:
        """A command stays among the failures until the same command passes."""
        failures = self.fields["failed_commands"]
        others = [entry for entry in failures if entry.partition(_RESULT)[0] != command]
        self.fields["failed_commands"] = others
        if output is None:
            self._set("working", f"{'Now passes' if others != failures else 'Ran'}: {command}")
            return
        # The first line has the exit code, and the last ones usually have the cause.
        lines = [one_line(line, 160) for line in mask(output[-20_000:]).splitlines() if line.strip()]
        self._add("failed_commands", command + _RESULT + (" | ".join(lines[:1] + lines[1:][-2:]) or "failed"))
        self._set("working", f"Failed: {command}")


def _excerpt(text: str, limit: int) -> str:
    """Without any brief that was quoted back, and masked before it is cut, since half a secret is not recognised."""
    text = text[: limit + 40_000]
    if BRIEF_OPEN in text:
        text = re.sub(f"(?s){BRIEF_OPEN}.*?(?:{BRIEF_CLOSE}|$)", "", text)
    return clip(mask(text.strip()[: limit + 4_000]), limit)


def _may_commit(observation: Observation) -> bool:
    return observation.what in ("ran", "failed") and "commit" in observation.text


def _unread(client: str, transcript: str, session: Record | None) -> tuple[list[Observation], int]:
    offset = session["transcript_offset"] if session and session["transcript"] == transcript else 0
    try:
        return TRANSCRIPT_READERS[client](transcript, offset)
    except OSError:
        return [], offset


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
