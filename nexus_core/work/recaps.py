"""A session record from a whole transcript, for conversations that no hook saw."""

import os
from datetime import UTC, datetime
from itertools import chain, islice
from typing import NamedTuple

from nexus_core import clock
from nexus_core.adapters.clients import gemini, transcripts
from nexus_core.adapters.git import Place
from nexus_core.runtime.context import Context
from nexus_core.store.kinds import SESSION, Record
from nexus_core.work import projects, sessions
from nexus_core.work.draft import Draft, locate

_CONTENT = ("prompts", "files_touched", "failed_commands", "last_answer", "compact_summary")


class Recap(NamedTuple):
    fields: Record
    """The session's own. Empty for a subagent's log, and for one that holds no conversation or names no folder."""
    skipped_lines: int


def read(path: str, client: str = "") -> Recap:
    """Summarise a log in constant memory, without touching the store. By default its name tells whose it is."""
    client = client or transcripts.client_of(path)
    reading = transcripts.Reading(client, path)
    observations = iter(reading)
    # By its first observation, a log has said where it ran.
    first = list(islice(observations, 1))
    cwd = locate(gemini.project_folder(path) if client == "gemini" else reading.log.cwd, "")
    if not cwd or not reading.log.session or reading.log.subagent:
        return Recap({}, reading.skipped)
    worktree = Place(cwd).worktree
    blank: Record = {name: field.default for name, field in SESSION.fields.items()} | {
        name: [] for name in _CONTENT[:3]
    }
    draft = Draft(blank | {"worktree": worktree}, cwd, None)
    draft.apply(chain(first, observations))
    if not any(draft.fields[name] for name in _CONTENT):
        return Recap({}, reading.skipped)
    agent = f"{client}:{reading.log.session[:200]}"
    fields = {name: draft.fields[name] for name in (*_CONTENT, "stop_reason")} | {
        "agent": agent,
        "author": agent,
        "worktree": worktree,
        "branch": reading.log.branch[:200],
        "created_at": _moment(reading.first_time, path),
        "seen_at": _moment(reading.last_time, path),
        "transcript": os.path.abspath(path),
        "transcript_offset": reading.offset,
    }
    return Recap(fields, reading.skipped)


def save(ctx: Context, fields: Record, project: str | None = None) -> tuple[Record, str]:
    """Store a recap, by default in its own folder's project. Returns the session, and created, updated or unchanged.

    A session that is still running is left to its hooks. Call this inside `ctx.records.change`.
    """
    known = sessions.of_agent(ctx, fields["agent"])
    if known is None:
        found = projects.ensure(ctx, project or fields["worktree"])
        return ctx.records.insert(SESSION, found, status="stopped", **fields), "created"
    if known["status"] != "stopped" or known["seen_at"] >= fields["seen_at"]:
        return known, "unchanged"
    later = {name: fields[name] for name in (*_CONTENT, "stop_reason", "seen_at", "transcript", "transcript_offset")}
    # Hooks also see files that were changed through the shell.
    later["files_touched"] = list(dict.fromkeys(known["files_touched"] + fields["files_touched"]))[-1_000:]
    return ctx.records.update(known, **later), "updated"


def _moment(written: str, path: str) -> str:
    try:
        return clock.stamp(datetime.fromisoformat(written))
    except (ValueError, OverflowError, OSError):
        return clock.stamp(datetime.fromtimestamp(os.path.getmtime(path), UTC))
