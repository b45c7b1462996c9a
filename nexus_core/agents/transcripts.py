"""Reading what the pool's agents were asked, did and said, and stopping a turn that is running."""

from nexus_core import clock
from nexus_core.agents import calls, locks, roster
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.kinds import Record
from nexus_core.store.kinds.agents import AGENT, TURN
from nexus_core.text import ends, one_line, who
from nexus_core.work import projects


def _described(ctx: Context, turn: Record, agent: Record) -> Record:
    made: list[Record] = []
    for step in turn["steps"]:
        made += [call | {"result": None, "failed": None} for call in step.get("calls", ())]
        if step["role"] == "tool" and (call := next((c for c in reversed(made) if c["id"] == step["id"]), None)):
            call |= {"result": step["text"], "failed": step["failed"]}
    last = turn["steps"][-1] if turn["steps"] else {"role": ""}
    abandoned = turn["status"] == "running" and not locks.is_held(ctx, roster.lock_name(agent))
    return turn | {
        "agent": agent["name"],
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
    """Read an agent's conversation, or the whole pool's: each turn's message, tool calls, answer, tokens and cost."""
    where, params = projects.scope(ctx, project)
    if agent:
        where, params = "r.agent_id = :agent", {"agent": roster.require(ctx, agent, project)["id"]}
    page = ctx.records.page(TURN, where, params, limit=limit, offset=offset)
    return page | {"items": [_described(ctx, turn, ctx.records.get(AGENT, turn["agent_id"])) for turn in page["items"]]}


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
