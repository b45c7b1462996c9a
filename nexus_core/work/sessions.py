"""Sessions, as agents report them. `capture` fills in the same records without the agent's help."""

from datetime import datetime, timedelta

from nexus_core import clock
from nexus_core.adapters import process
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import LIST_LIMIT, Text, Texts
from nexus_core.store.kinds import BLOCKER, SESSION, Record
from nexus_core.text import count, one_line
from nexus_core.work import projects, thoughts

LIVE = "r.status != 'stopped'"
HAS_CONTENT = (
    "(r.summary != '' OR r.prompts != '[]' OR r.files_touched != '[]' OR r.failed_commands != '[]'"
    " OR r.last_answer != '' OR r.compact_summary != '' OR r.stop_reason = 'hit a rate limit')"
)
RECENT_FIRST = "r.seen_at DESC, r.id DESC"
VANISHED = "ended without warning"
SILENCE_LIMIT = timedelta(hours=12)
"""After this long without a sign, a session whose process cannot be checked counts as gone."""

RELAY_OPENING = "Take over this work: "
"""How a relay's prompt begins, and so how the session that it started is known."""

_TRACES = ("files_touched", "failed_commands", "commits", "summary", "compact_summary")
_BRIDGE_WINDOW = timedelta(hours=24)


def of_agent(ctx: Context, agent: str) -> Record | None:
    return ctx.records.first(SESSION, "r.agent = :agent AND r.agent != ''", {"agent": agent})


def current_actor(ctx: Context) -> str:
    """The caller's live identity. A server outlasts `/clear`, which starts a new session in the same process."""
    successor = ctx.db.value(
        "SELECT r.agent FROM sessions old JOIN sessions r ON r.process = old.process AND r.project_id = old.project_id"
        f" WHERE old.agent = :agent AND old.agent != '' AND old.status = 'stopped' AND old.process != '' AND {LIVE}"
        " ORDER BY r.seen_at DESC LIMIT 1",
        {"agent": ctx.records.actor},
    )
    return successor or ctx.actor


def has_vanished(ctx: Context, session: Record) -> bool:
    """Whether a session that never said goodbye is gone all the same."""
    if session["status"] == "stopped":
        return False
    alive = process.is_alive(session["process"])
    return session["seen_at"] < clock.stamp(ctx.clock() - SILENCE_LIMIT) if alive is None else not alive


def as_seen(ctx: Context, session: Record) -> Record:
    """The session as it is now. Readers use this, since nothing records a kill until the next session starts."""
    if has_vanished(ctx, session):
        return session | {"status": "stopped", "stop_reason": session["stop_reason"] or VANISHED}
    return session


def was_relayed(session: Record) -> bool:
    return "".join(session["prompts"][:1]).startswith(RELAY_OPENING)


def that_worked(ctx: Context, recent: list[Record]) -> list[Record]:
    """Those that did the work, in the same order, so that a quick question does not hide them; or all, if none did.

    Talk alone counts from its second prompt, unless one of the sessions has left a task unfinished.
    """
    holds = "SELECT 1 FROM tasks WHERE claimed_by = :agent AND claimed_by != '' AND status = 'in_progress'"
    holders = [session for session in recent if ctx.db.value(holds, session)]

    def worked(session: Record) -> bool:
        talked = (len(session["prompts"]) > 1 and not holders) or (session["prompts"] and session["stop_reason"])
        return bool(talked) or session in holders or was_relayed(session) or any(session[name] for name in _TRACES)

    found = [session for session in recent if worked(session)] or recent
    # A bare summary says less than the captured session that it follows.
    if found[1:] and not (found[0]["agent"] or found[0]["files_touched"]) and found[1]["agent"]:
        apart = datetime.fromisoformat(found[0]["seen_at"]) - datetime.fromisoformat(found[1]["seen_at"])
        if apart < _BRIDGE_WINDOW:
            found[:2] = found[1], found[0]
    return found


@operation("nexus_log_session", "write", toolset="spine")
def log_session(
    ctx: Context,
    *,
    summary: str,
    project: str | None = None,
    decisions: list[str] | None = None,
    blockers: list[str] | None = None,
    tags: list[str] | None = None,
    files_touched: list[str] | None = None,
) -> Result:
    """Sum up this session for later ones.

    Args:
        decisions: Text only; see nexus_record_decision.
        blockers: In the brief until cleared.
    """
    Text(required=True).clean("summary", summary)
    found = projects.ensure(ctx, project)
    fields: Record = {
        "summary": summary,
        "decisions": decisions or [],
        "tags": tags or [],
        "seen_at": ctx.records.now(),
    }
    session = of_agent(ctx, ctx.records.actor)
    if session and not session["summary"] and session["project_id"] == found["id"]:
        files = [*session["files_touched"], *Texts().clean("files_touched", files_touched or [])]
        session = ctx.records.update(session, files_touched=files[-LIST_LIMIT:], **fields)
    else:
        place = projects.place_in(ctx, found, project)
        where = {"worktree": place.worktree, "branch": place.branch, "head": place.head()} if place else {}
        session = ctx.records.insert(SESSION, found, files_touched=files_touched, **fields, **where)
    for text in Texts().clean("blockers", blockers or []):
        ctx.records.insert(BLOCKER, found, text=text, session_id=session["id"])
    session = ctx.records.get(SESSION, session["id"])
    ctx.records.event.announce("Logged", session)
    return session


@operation("nexus_list_sessions", "read", toolset="spine")
def list_sessions(
    ctx: Context, *, project: str | None = None, live: bool = False, limit: int = 10, offset: int = 0
) -> Result:
    """List sessions, most recently active first.

    Args:
        live: Only agents that are working or waiting now.
    """
    where, params = projects.scope(ctx, project)
    if live:
        running = ctx.records.select(SESSION, f"{where} AND {LIVE}", params)
        where = f"r.id IN ({', '.join(str(each['id']) for each in running if not has_vanished(ctx, each))})"
    else:
        where += f" AND ({LIVE} OR {HAS_CONTENT})"
    page = ctx.records.page(SESSION, where, params, order=RECENT_FIRST, limit=limit, offset=offset)
    return page | {"items": [as_seen(ctx, session) for session in page["items"]]}


def _bridge_text(result: Result) -> str:
    saved = [f"Saved as {result[kind]['ref']}." for kind in ("session", "thought") if result[kind]]
    hint = [] if result["session"] else ["This is a draft. Pass commit_summary (--commit) to store it."]
    return "\n".join([f"{result['summary']} · project {result['project']}", *saved, *hint])


@operation("nexus_bridge_session", "write", toolset="spine", text=_bridge_text)
def bridge_session(
    ctx: Context,
    *,
    project: str | None = None,
    handoff_thought: str = "",
    handoff_context: str = "",
    commit_summary: bool = False,
) -> Result:
    """Wrap up: draft a summary of what was recorded since the last one, a day back at most. It needs no model.

    Args:
        handoff_thought: Push this thought for the next agent.
        commit_summary: Store the draft as a session.
    """
    summary = _draft_summary(ctx, project)
    result: Result = {"project": projects.name_of(ctx, project), "summary": summary, "session": None, "thought": None}
    if handoff_thought.strip():
        result["thought"] = thoughts.push_thought(ctx, text=handoff_thought, context=handoff_context, project=project)
    if commit_summary:
        result["session"] = log_session(ctx, summary=summary, project=project)
    return result


def _draft_summary(ctx: Context, project: str | None) -> str:
    where, params = projects.scope(ctx, project)
    last = ctx.db.value(
        f"SELECT max(at) FROM events r WHERE {where} AND type = 'session' AND undoable AND NOT undone", params
    )
    params["since"] = max(last or "", clock.stamp(ctx.clock() - _BRIDGE_WINDOW))
    sources = {
        "Completed": "title FROM tasks r WHERE completed_at > :since",
        "In progress": "title FROM tasks r WHERE status = 'in_progress'",
        "Decided": "decision FROM decisions r WHERE created_at > :since",
        "Added": "title FROM tasks r WHERE created_at > :since AND status = 'backlog'",
        "Changed": "DISTINCT value FROM sessions r, json_each(files_touched) WHERE seen_at > :since",
    }
    parts = []
    for heading, source in sources.items():
        if titles := ctx.db.column(f"SELECT {source} AND {where}", params):
            more = f" and {count(len(titles) - 5, 'other')}" if len(titles) > 5 else ""
            parts.append(f"{heading}: {'; '.join(one_line(title, 100) for title in titles[:5])}{more}.")
    return " ".join(parts) or "Nothing was recorded since the last summary."
