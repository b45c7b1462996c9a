"""A hub's side of the calls that joined machines make: operations, and what their hooks have seen."""

from typing import Any

from nexus_core.errors import Busy, Forbidden, Invalid, NexusError, StoreError
from nexus_core.knowledge import first_touch
from nexus_core.runtime import catalog, dispatch
from nexus_core.runtime.context import Context
from nexus_core.runtime.hub import outbox
from nexus_core.runtime.hub.visitor import Question, Visitor
from nexus_core.runtime.operation import Result
from nexus_core.store.fields import LINE_LIMIT, LIST_LIMIT, Text, Texts
from nexus_core.store.kinds import SESSION
from nexus_core.version import __version__
from nexus_core.work import claims, projects, sessions

_NEEDS = {"hook:capture": "nexus_log_session", "hook:touch": "nexus_why"}
"""The tool that a token must be allowed, for each thing that hooks do."""


def author(actor: Any, token: Result) -> str:
    """Whoever the caller says it is, the token says whose it is."""
    return f"{Text(LINE_LIMIT, required=True).clean('actor', actor)[:300].replace('@', '-')}@{token['name']}"


def receive(ctx: Context, token: Result, request: Any) -> Result:
    """`ctx` has the token's rights. The reply has a `result`, or `questions` to answer before calling again."""
    match request:
        case {"tool": str(tool), **rest} if all(isinstance(rest.get(n, {}), dict) for n in ("places", "answers")):
            pass
        case _:
            raise Invalid("The request is not a call.", 'Send {"tool": NAME, "args": {...}}.')
    ctx = ctx.derive(actor=author(request.get("actor", "user"), token))
    if request.get("places"):
        ctx.receive(Visitor(token, request["places"], request.get("answers")))
    if tool in _NEEDS and _NEEDS[tool] not in (ctx.tools or ()):
        raise Forbidden(f"Hooks need a token that allows {_NEEDS[tool]}.", "Ask the hub's owner for one.")
    try:
        match tool, request.get("args"):
            case "hook:capture", {"sessions": list(captured)}:
                return {"result": _capture(ctx, token, captured)}
            case "hub:hello", _:
                return {"result": {"actor": ctx.actor, "project": projects.name_of(ctx), "version": __version__}}
            case "hook:touch", dict(arguments):
                return {"result": _touch(ctx, arguments)}
        claims.keep_alive(ctx)
        return {"result": dispatch.answer(ctx, tool, request.get("args")).result}
    except Question as question:
        return {"questions": [question.asked]}
    except Forbidden:
        if tool in catalog.entries() and ctx.tools is not None and tool not in ctx.tools:
            raise _not_granted(tool, token) from None
        raise


def _not_granted(tool: str, token: Result) -> Forbidden:
    how = "make a token whose --tools names it" if token.get("tools") else "add it to `nexus serve --toolsets`"
    return Forbidden(
        f"The hub does not grant {tool} to the token {token['name']}.",
        f"Its owner can {how}. With NEXUS_URL=off it runs on this machine instead.",
    )


def _capture(ctx: Context, token: Result, captured: list[Any]) -> Result:
    """One that can never be taken is refused for good, or it would hold up all that wait behind it."""
    refused = []
    for each in captured:
        try:
            match each:
                case {"agent": agent, "uuid": str(uuid), "place": place, "fields": dict(fields), "lines": list(lines)}:
                    visit = ctx.derive(actor=author(agent, token))
                    visit.receive(Visitor(token, {"": place}))
                    with dispatch.WRITING, visit.db.transaction():
                        _take(visit, f"{visit.records.actor} {uuid[:40]}", fields, lines)
                case _:
                    raise Invalid("It is not a session.", "")
        except (Busy, StoreError):
            raise
        except NexusError as error:
            refused.append(error.message)
    return {"refused": refused}


def _take(ctx: Context, source: str, sent: Result, lines: list[Any]) -> None:
    if not all(isinstance(line, list) and list(map(type, line)) == [int, str] and line[0] < 2**63 for line in lines):
        raise Invalid("Its lines are not numbered text.", "")
    last = ctx.db.value("SELECT last FROM hub_received WHERE source = :source", {"source": source}) or 0
    fields = {name: SESSION.fields[name].clean(name, sent[name]) for name in outbox.FIELDS if name in sent}
    for id, news in (line for line in lines if line[0] > last):
        with ctx.records.change("capture", undoable=False) as event:
            session = sessions.of_agent(ctx, ctx.records.actor) or ctx.records.insert(
                SESSION, projects.ensure(ctx), agent=ctx.actor, worktree=ctx.place.worktree, seen_at=ctx.records.now()
            )
            # The agent may have named more files itself, in its summary.
            files = list(dict.fromkeys([*session["files_touched"], *fields.get("files_touched", ())]))
            session = ctx.records.update(session, **fields | {"files_touched": files[-LIST_LIMIT:]})
            if news:
                event.keep_if_empty = True
                event.describe(news, session, type="agent")
            if session["status"] == "stopped":
                claims.lapse(ctx, session["agent"])
            else:
                claims.renew(ctx)
        ctx.db.rows("REPLACE INTO hub_received VALUES (:source, :id)", {"source": source, "id": id})


def _touch(ctx: Context, arguments: Result) -> Result:
    session = {"agent": ctx.records.actor, "project_id": (projects.find(ctx) or {"id": 0})["id"]}
    if arguments.get("forget"):
        first_touch.forget(ctx, session)
    return {"text": first_touch.advise(ctx, session, Texts().clean("paths", arguments.get("paths") or []))}
