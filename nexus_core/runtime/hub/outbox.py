"""Captures on their way to a hub.

Hooks keep each session in this machine's own store, where the transcript and git are at hand. What travels is the
session as it stands, and a line for each thing that happened to it.
"""

import json
import time
from typing import Any

from nexus_core.adapters.git import Place
from nexus_core.runtime.context import Context
from nexus_core.runtime.hub import visitor
from nexus_core.store.kinds import SESSION, Record

FIELDS = (
    *("status", "stop_reason", "branch", "head", "prompts", "files_touched", "failed_commands", "commits"),
    *("last_answer", "compact_summary", "seen_at", "turn_started_at"),
)
KEPT = 10_000
"""Beyond this, the oldest lines for the log are dropped. Each session's last stays, and with it the session."""

_LINES, _SESSIONS = 100, 4


def add(ctx: Context, session: Record, news: str, place: Place) -> None:
    """Call it in the transaction that saves the session."""
    assert ctx.hub
    ctx.db.rows(
        "INSERT INTO hub_outbox VALUES"
        " (max(:now, (SELECT coalesce(max(id), 0) + 1 FROM hub_outbox)), :hub, :session, :news, :place)",
        {
            "now": time.time_ns() // 1_000,
            "hub": ctx.hub.name,
            "session": session["id"],
            "news": news,
            "place": json.dumps(visitor.describe(place)),
        },
    )
    if oldest := ctx.db.value("SELECT id FROM hub_outbox ORDER BY id DESC LIMIT 1 OFFSET :kept", {"kept": KEPT}):
        last = "SELECT max(id) FROM hub_outbox GROUP BY session_id"
        ctx.db.rows(f"DELETE FROM hub_outbox WHERE id <= :oldest AND id NOT IN ({last})", {"oldest": oldest})


def size(ctx: Context) -> int:
    return ctx.db.value("SELECT count(*) FROM hub_outbox WHERE hub = :hub", {"hub": ctx.hub and ctx.hub.name})


def waiting(ctx: Context) -> list[dict[str, Any]]:
    """The oldest, as many as one request holds."""
    assert ctx.hub
    sessions: dict[int, dict[str, Any]] = {}
    oldest = "SELECT * FROM hub_outbox WHERE hub = :hub ORDER BY id LIMIT :limit"
    with ctx.db.transaction(write=False):
        for row in ctx.db.rows(oldest, {"hub": ctx.hub.name, "limit": _LINES}):
            if row["session_id"] not in sessions:
                if len(sessions) == _SESSIONS:
                    break
                session = ctx.records.get(SESSION, row["session_id"])
                fields = {name: session[name] for name in FIELDS}
                about = {"agent": session["agent"], "uuid": session["uuid"], "place": json.loads(row["place"])}
                sessions[row["session_id"]] = about | {"fields": fields, "lines": []}
            sessions[row["session_id"]]["lines"].append([row["id"], row["news"]])
    return list(sessions.values())


def confirm(ctx: Context, batch: list[dict[str, Any]]) -> None:
    ids = json.dumps([id for session in batch for id, _ in session["lines"]])
    ctx.db.rows("DELETE FROM hub_outbox WHERE id IN (SELECT value FROM json_each(:ids))", {"ids": ids})
