"""The pool's named agents: creating, inspecting, changing and removing them. None of this calls a model."""

from nexus_core.agents import calls, models, roster, transcripts
from nexus_core.errors import Conflict, Invalid, OverLimit
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import shown
from nexus_core.store.kinds import Record
from nexus_core.store.kinds.agents import AGENT, TURN
from nexus_core.store.records import check_window, given
from nexus_core.text import clip, count, one_line
from nexus_core.work import projects


def _warn_without_model(ctx: Context, agent: Record) -> None:
    if models.lacks_key(ctx, agent["model"]):
        lack = models.with_extra(f"{agent['name']} cannot answer yet: {agent['model']} has no key.")
        ctx.warnings.append(f"{lack} {models.HOW_TO_GET_ONE}")
    elif lack := models.with_extra():
        ctx.warnings.append(f"{agent['name']} cannot answer yet. {lack}")
    if meant := models.misspelt(ctx, agent["model"]):
        ctx.warnings.append(f"The model {shown(agent['model'])} is no alias. Did you mean {meant}?")


def _persona(ctx: Context, role: str | None) -> Record:
    """For a role `persona:NAME`. The agent gets a copy, so no later change to the library can steer its grants."""
    if not role or not role.strip().startswith("persona:"):
        return {}
    from nexus_core.knowledge import personas

    return personas.require(ctx, role.strip())


def _playing(persona: Record, system_prompt: str | None) -> tuple[str, str]:
    return persona["description"] or persona["name"], f"{persona['instructions']}\n\n{system_prompt or ''}".strip()


@operation("nero_spawn", "write", toolset="agents")
def spawn(
    ctx: Context,
    *,
    name: str,
    role: str,
    system_prompt: str | None = None,
    model: str | None = None,
    tags: list[str] | None = None,
    max_history: int | None = None,
    max_tokens: int | None = None,
    project: str | None = None,
) -> Result:
    """Create a named agent that keeps its history across restarts. It can read the project and share memory.

    Args:
        role: What it is for, or persona:NAME to take a persona's role and prompt.
        model: opus, sonnet, local, a model's name, or provider:name. Default: NEXUS_LLM_MODEL, else sonnet.
        max_history: Earlier messages that it is sent, 4 to 200. Default: 50.
        max_tokens: For each reply, 256 to 32,768. Default: 8,192.
    """
    name = AGENT.fields["name"].clean("name", name)
    if ":" in name or not name.isprintable():
        raise Invalid(f"name cannot be {shown(name)}.", "Use one line without a colon, such as architect.")
    home = projects.ensure(ctx, project)
    pool = roster.members(ctx, home["name"])
    if any(projects.fold(agent["name"]) == projects.fold(name) for agent in pool):
        raise Conflict(f"There is already an agent {shown(name)}.", "Ask it, configure it, or choose another name.")
    if len(pool) >= roster.SIZE_LIMIT:
        raise OverLimit(f"A project can have {roster.SIZE_LIMIT} agents.", "Kill one that is no longer needed.")
    if persona := _persona(ctx, role):
        role, system_prompt = _playing(persona, system_prompt)
        model = model or persona["model"]
    model = (model or "").strip() or ctx.settings.text("llm_model").strip() or "sonnet"
    limits = {"max_history": max_history, "max_tokens": max_tokens}
    agent = ctx.records.insert(
        AGENT, home, name=name, role=role, system_prompt=system_prompt, model=model, tags=tags, **limits
    )
    ctx.records.event.describe(f"Spawned {agent['ref']} {one_line(name)} on {one_line(agent['model'])}", agent)
    _warn_without_model(ctx, agent)
    return roster.described(ctx, agent)


@operation("nero_configure", "write", toolset="agents")
def configure(
    ctx: Context,
    *,
    agent: str,
    model: str | None = None,
    role: str | None = None,
    system_prompt: str | None = None,
    tags: list[str] | None = None,
    max_history: int | None = None,
    max_tokens: int | None = None,
    project: str | None = None,
) -> Result:
    """Change an agent's model, role, prompt, tags or limits. It keeps its history, even with another provider."""
    if persona := _persona(ctx, role):
        role, system_prompt = _playing(persona, system_prompt)
    changes = given(model=model, role=role, system_prompt=system_prompt, tags=tags)
    changes |= given(max_history=max_history, max_tokens=max_tokens)
    found = roster.require(ctx, agent, project)
    if not changes:
        raise Invalid("Nothing to change was given.", "Give model, role, system_prompt, tags or a limit.")
    found = ctx.records.update(found, **changes)
    _warn_without_model(ctx, found)
    return roster.described(ctx, found)


@operation("nero_reset", "write", toolset="agents")
def reset(ctx: Context, *, agent: str, project: str | None = None) -> Result:
    """Clear an agent's history and keep the agent. nexus_undo brings the history back."""
    found = roster.require(ctx, agent, project)
    turns = ctx.records.select(TURN, "r.agent_id = :agent", {"agent": found["id"]})
    for turn in turns:
        ctx.records.delete(turn)
    ctx.records.event.describe(f"Cleared {count(len(turns), 'turn')} of {one_line(found['name'])}", found)
    return roster.described(ctx, found)


@operation("nero_kill", "write", toolset="agents")
def kill(ctx: Context, *, agent: str, project: str | None = None) -> Result:
    """Stop an agent and remove it with its history. What it shared stays. nexus_undo brings it back without grants."""
    found = roster.require(ctx, agent, project)
    ctx.records.delete(found)
    ctx.db.rows("UPDATE agent_rights SET grants = '[]' WHERE agent_uuid = :uuid", {"uuid": found["uuid"]})
    ctx.records.event.describe(f"Killed {found['ref']} {one_line(found['name'])}", found)
    return found


def _line(agent: Record) -> str:
    facts = [one_line(agent["model"]), f"may {roster.abilities(agent)}", count(agent["turns"], "turn")]
    facts += [f"today {calls.describe(agent['today'])}"] * bool(agent["today"]["requests"])
    facts += [f"#{one_line(tag.removeprefix('#'))}" for tag in agent["tags"]]
    return f"{one_line(agent['name'])} [{agent['status']}] {one_line(agent['role'])} ({'; '.join(facts)})"


def _status_text(result: Result) -> str:
    if "items" in result:
        return render.listing(result, _line) if result["total"] else "No agents found. nero_spawn creates one."
    limits = f"{result['ref']}: up to {result['max_history']} earlier messages, {result['max_tokens']:,} tokens a reply"
    prompt = result["system_prompt"] and f"system_prompt: {clip(result['system_prompt'], 4_000)}"
    latest = result.get("last_turn") and f"Latest: {transcripts.turn_text(result['last_turn'], 4_000)}"
    return "\n".join(filter(None, [_line(result), limits, prompt, latest]))


@operation("nero_status", "read", toolset="agents", text=_status_text)
def status(
    ctx: Context,
    *,
    agent: str | None = None,
    tags: list[str] | None = None,
    project: str | None = None,
    limit: int = 200,
    offset: int = 0,
) -> Result:
    """List the pool's agents with their state, rights and today's use, or show one with its latest turn."""
    check_window(limit, offset)
    if agent:
        found = roster.require(ctx, agent, project)
        return roster.described(ctx, found) | {"last_turn": transcripts.latest(ctx, found)}
    pool = roster.members(ctx, project, tags)
    return {"items": [roster.described(ctx, each) for each in pool[offset : offset + limit]], "total": len(pool)}
