"""Reading what the pool's agents and the personas were asked, did and said, and stopping a turn that is running."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from nexus_core import clock
from nexus_core.agents import budgets, calls, locks, roster
from nexus_core.errors import Cancelled, NexusError, NotFound
from nexus_core.knowledge import personas
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.kinds import Record
from nexus_core.store.kinds.agents import AGENT, TURN
from nexus_core.text import ends, one_line, who
from nexus_core.work import projects


@contextmanager
def keeping(ctx: Context, persona: str, project: str | None, message: str) -> Iterator[Callable[[calls.Reply], None]]:
    """Gives an `on_step` for `calls.ask`, and saves the persona's turn when it has ended, however that was."""
    seen: list[calls.Reply] = []
    outcome = {"status": "cancelled", "error": "Cancelled."}
    try:
        yield seen.append
        outcome = {"status": "done"}
    except Exception as error:
        if not isinstance(error, Cancelled):
            said = error.message if isinstance(error, NexusError) else f"Nexus failed with {type(error).__name__}."
            outcome = {"status": "failed", "error": said}
        raise
    finally:
        if seen:
            _save(ctx, persona, project, message, seen[-1], outcome)


def _save(ctx: Context, persona: str, project: str | None, message: str, reply: calls.Reply, outcome: Record) -> None:
    """The answer has been paid for, so a store that cannot take it must not lose it."""
    try:
        with budgets.WRITING, ctx.records.change("agent_delegate", undoable=False) as event:
            turn = ctx.records.insert(TURN, projects.ensure(ctx, project), persona=persona, message=message)
            ctx.records.update(turn, steps=reply.messages[1:], figures=reply.figures(), **outcome)
            event.describe(f"Asked {one_line(persona)}: {one_line(turn['message'], 100)}", turn)
    except NexusError as error:
        ctx.warnings.append(f"{one_line(persona)}'s turn is not in its transcript. {error.message}")


def by_persona(ctx: Context, project: str | None) -> dict[str, int]:
    """How many turns each has taken."""
    where, params = projects.scope(ctx, project)
    counts = f"SELECT persona, count(*) AS turns FROM turns r WHERE persona != '' AND {where} GROUP BY persona"
    return {row["persona"]: row["turns"] for row in ctx.db.rows(counts, params)}


def _described(ctx: Context, turn: Record, agent: Record | None) -> Record:
    made: list[Record] = []
    for step in turn["steps"]:
        made += [call | {"result": None, "failed": None} for call in step.get("calls", ())]
        if step["role"] == "tool" and (call := next((c for c in reversed(made) if c["id"] == step["id"]), None)):
            call |= {"result": step["text"], "failed": step["failed"]}
    last = turn["steps"][-1] if turn["steps"] else {"role": ""}
    abandoned = agent and turn["status"] == "running" and not locks.is_held(ctx, roster.lock_name(agent))
    return turn | {
        "agent": agent["name"] if agent else turn["persona"],
        "status": "interrupted" if abandoned else turn["status"],
        "response": last["text"] if last["role"] == "assistant" else "",
        "tool_calls": made,
    }


def latest(ctx: Context, agent: Record) -> Record | None:
    """Without its steps, which may be long."""
    turns = ctx.records.select(TURN, "r.agent_id = :agent", {"agent": agent["id"]}, limit=1)
    return _described(ctx, turns[0], agent) | {"steps": [], "tool_calls": []} if turns else None


def call_line(call: Record) -> str:
    arguments = one_line(" ".join(f"{name}={value}" for name, value in call["arguments"].items()), 120)
    outcome = "no result" if call["result"] is None else "failed: " * call["failed"] + one_line(call["result"], 160)
    return f"{one_line(call['name'], 60)}({arguments}) → {outcome}"


def turn_text(turn: Record, room: int) -> str:
    figures = f" ({calls.describe(turn['figures'])})" if "requests" in turn["figures"] else ""
    lines = [f"{turn['ref']} [{turn['status']}] {clock.local(turn['created_at'])}{figures}"]
    lines.append(f"{who(turn['author'])}: {ends(turn['message'], room // 4)}")
    lines += [f"  {call_line(call)}" for call in turn["tool_calls"]]
    lines += [f"{one_line(turn['agent'])}: {ends(turn['response'], room)}"] * bool(turn["response"])
    return "\n".join([*lines, *filter(None, [turn["error"]])])


def text(page: Result, room: int = 24_000) -> str:
    """Oldest first, as a conversation reads."""
    turns = [turn_text(turn, room // len(page["items"])) for turn in reversed(page["items"])]
    if page["total"] > len(turns):
        turns.append(f"Showing {len(turns):,} of {page['total']:,} turns. Use offset for earlier ones.")
    return "\n\n".join(turns) or "No turns yet."


@operation("nexus_agent_transcript", "read", toolset="agents", text=text)
def transcript(
    ctx: Context, *, agent: str | None = None, project: str | None = None, limit: int = 10, offset: int = 0
) -> Result:
    """Read the turns of an agent, a persona or all of them: each one's message, tool calls, answer, tokens and cost."""
    where, params = _turns_of(ctx, agent, project) if agent else projects.scope(ctx, project)
    page = ctx.records.page(TURN, where, params, limit=limit, offset=offset)
    owners = [turn["agent_id"] and ctx.records.get(AGENT, turn["agent_id"]) for turn in page["items"]]
    return page | {"items": [_described(ctx, *each) for each in zip(page["items"], owners, strict=True)]}


def _turns_of(ctx: Context, name: str, project: str | None) -> tuple[str, Record]:
    """An agent of the pool comes before a persona of its name."""
    try:
        return "r.agent_id = :agent", {"agent": roster.require(ctx, name, project)["id"]}
    except NotFound:
        where, params = projects.scope(ctx, project)
        with suppress(NotFound):
            persona = personas.require(ctx, name)["name"]
            return f"{where} AND r.persona != '' AND r.persona = :persona", {**params, "persona": persona}
        raise


@operation("nexus_stop_agent", "write", toolset="agents", atomic=False)
def stop(ctx: Context, *, agent: str, project: str | None = None) -> Result:
    """Cancel the turn that an agent of the pool is taking, whichever process asked it. What it did so far is kept."""
    found = roster.described(ctx, roster.require(ctx, agent, project))
    if stopped := found["status"] == "busy":
        ctx.db.rows(
            "UPDATE turns SET status = 'cancelled' WHERE agent_id = :id AND status = 'running'", {"id": found["id"]}
        )
    name = one_line(found["name"])
    return {"agent": found["name"], "stopped": stopped, "receipt": f"Stopped {name}" if stopped else f"{name} is idle"}
