"""`nexus agent`: the pool, its rights and its models."""

import sys
from typing import Annotated, Any

import typer

from nexus_core.agents import model_choice, pool, rights, transcripts, turns
from nexus_core.automation import broadcast as broadcasting
from nexus_core.errors import NexusError
from nexus_core.runtime.context import Context
from nexus_core.text import printable
from nexus_tui.commands import agent_personas, agent_teams, output
from nexus_tui.commands import options as opt
from nexus_tui.commands.model_options import Cost, Model, Prompt, PromptFile, Requests, Tokens, Words, message_of
from nexus_tui.commands.output import run
from nexus_tui.commands.registry import group

app = group("agent", "Agents")
app.add_typer(agent_personas.app, name="personas", rich_help_panel=agent_teams.TEAMS)
app.add_typer(agent_teams.app)
Name = Annotated[str, typer.Argument(help="The agent's name.")]
History = Annotated[int | None, typer.Option("--max-history", help="Earlier messages that it is sent, 4 to 200.")]
ReplyTokens = Annotated[int | None, typer.Option("--reply-tokens", help="For each reply, 256 to 32,768.")]
Memory = Annotated[bool, typer.Option("--memory", help="Show it the shared memory at the start.")]
Grants = Annotated[list[str], typer.Argument(help="write, commands, or both.")]


@app.callback(invoke_without_command=True)
def agent(ctx: typer.Context, project: opt.Project = None, as_json: opt.Json = False) -> None:
    """Keep a standing team of named agents that remember.

    Example: `nexus agent spawn architect reviews designs`, then `nexus agent ask architect what is fragile here?`
    """
    if ctx.invoked_subcommand is None:
        status(project=project, as_json=as_json)


@app.command("list", hidden=True)
@app.command()
def status(
    name: Annotated[str | None, typer.Argument(help="One agent. Default: all of them.")] = None,
    tags: opt.Tags = None,
    project: opt.Project = None,
    as_json: opt.Json = False,
) -> None:
    """Show the agents: their state, rights and today's use.

    Example: `nexus agent status architect`
    """
    with Context() as ctx:
        result = pool.status(ctx, agent=name, tags=opt.split(tags), project=project)
    if not as_json and not tags and result.get("total") == 0:
        print(result.get("warning") or "No agents yet. Create one: nexus agent spawn NAME ROLE", file=sys.stderr)
    else:
        output.show(pool.status, result, as_json)


@app.command()
def spawn(
    name: Name,
    role: Annotated[list[str], typer.Argument(help="What it is for, or persona:NAME.")],
    model: Model = None,
    prompt: Prompt = None,
    prompt_file: PromptFile = None,
    tags: opt.Tags = None,
    max_history: History = None,
    max_tokens: ReplyTokens = None,
    project: opt.Project = None,
    as_json: opt.Json = False,
) -> None:
    """Create an agent. It can read the project until you grant it more.

    Example: `nexus agent spawn architect reviews designs --model opus --tag review`
    """
    run(pool.spawn, as_json)(
        name=name,
        role=" ".join(role),
        system_prompt=opt.read_text(prompt_file) if prompt_file else prompt,
        model=model,
        tags=opt.split(tags),
        max_history=max_history,
        max_tokens=max_tokens,
        project=project,
    )


@app.command()
def configure(
    name: Name,
    model: Model = None,
    role: Annotated[str | None, typer.Option(help="What it is for.")] = None,
    prompt: Prompt = None,
    prompt_file: PromptFile = None,
    tags: opt.Tags = None,
    max_history: History = None,
    max_tokens: ReplyTokens = None,
    project: opt.Project = None,
    as_json: opt.Json = False,
) -> None:
    """Change an agent. It keeps its history, even with another provider.

    Example: `nexus agent configure architect --model local`
    """
    run(pool.configure, as_json)(
        agent=name,
        model=model,
        role=role,
        system_prompt=opt.read_text(prompt_file) if prompt_file else prompt,
        tags=opt.split(tags),
        max_history=max_history,
        max_tokens=max_tokens,
        project=project,
    )


def _stream(**arguments: Any) -> None:
    with Context() as ctx, output.showing_answer():
        answer = turns.ask(ctx, **arguments)
    typer.secho(printable(f"{answer.get('warning', '')} {turns.footer(answer)}".strip()), dim=True, err=True)


@app.command()
def ask(
    name: Name,
    message: Words,
    memory: Memory = False,
    requests: Requests = None,
    tokens: Tokens = None,
    cost: Cost = None,
    project: opt.Project = None,
    as_json: opt.Json = False,
) -> None:
    """Ask an agent, and see its answer as it arrives. Ctrl+C stops the request.

    Example: `nexus agent ask architect what does src/auth do?`
    """
    (run(turns.ask, True) if as_json else _stream)(
        agent=name,
        message=message_of(message),
        include_memory=memory,
        max_requests=requests,
        max_total_tokens=tokens,
        max_cost=cost,
        project=project,
    )


@app.command()
def chat(name: Name, memory: Memory = False, project: opt.Project = None) -> None:
    """Talk to an agent, a line at a time. Ctrl+C stops an answer, and Ctrl+D leaves.

    Example: `nexus agent chat architect`
    """
    run(pool.status, False)(agent=name, project=project)
    while True:
        print("> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            print(file=sys.stderr)
            return
        try:
            if line.strip():
                _stream(agent=name, message=line.strip(), include_memory=memory, project=project)
        except KeyboardInterrupt:
            print("Stopped.", file=sys.stderr)
        except NexusError as error:
            print(printable(f"Error: {error}"), file=sys.stderr)


@app.command()
def broadcast(
    message: Words,
    tags: opt.Tags = None,
    background: Annotated[bool, typer.Option("--background", help="Return at once, and ask them in a job.")] = False,
    memory: Memory = False,
    requests: Requests = None,
    tokens: Tokens = None,
    cost: Cost = None,
    project: opt.Project = None,
    as_json: opt.Json = False,
) -> None:
    """Ask every agent, or those with a tag, at once and on one budget. Exits 1 if any gave no answer.

    Example: `nexus agent broadcast --tag review --max-cost 0.50 sum up your findings`
    """
    result = run(broadcasting.broadcast, as_json)(
        message=message_of(message),
        tags=opt.split(tags),
        collect_responses=not background,
        include_memory=memory,
        max_requests=requests,
        max_total_tokens=tokens,
        max_cost=cost,
        project=project,
    )
    raise typer.Exit(int(not background and result["answered"] < result["total"]))


@app.command()
def transcript(
    name: Annotated[str | None, typer.Argument(help="One agent. Default: all of them.")] = None,
    limit: opt.Limit = 10,
    offset: opt.Offset = 0,
    project: opt.Project = None,
    as_json: opt.Json = False,
) -> None:
    """Show the latest turns, with their tool calls, tokens and cost.

    Example: `nexus agent transcript architect -n 3`
    """
    with Context() as ctx:
        page = transcripts.transcript(ctx, agent=name, project=project, limit=limit, offset=offset)
    if as_json:
        output.print_json(page)
    else:
        print(printable(transcripts.text(page, room=2**40)))


@app.command()
def stop(name: Name, project: opt.Project = None, as_json: opt.Json = False) -> None:
    """Cancel the turn that an agent is taking, whoever asked it.

    Example: `nexus agent stop architect`
    """
    run(transcripts.stop, as_json)(agent=name, project=project)


@app.command()
def reset(name: Name, project: opt.Project = None, as_json: opt.Json = False) -> None:
    """Clear an agent's history. `nexus undo` brings it back.

    Example: `nexus agent reset architect`
    """
    run(pool.reset, as_json)(agent=name, project=project)


@app.command()
def kill(name: Name, project: opt.Project = None, as_json: opt.Json = False) -> None:
    """Remove an agent with its history. `nexus undo` brings it back.

    Example: `nexus agent kill architect`
    """
    run(pool.kill, as_json)(agent=name, project=project)


@app.command()
def grant(name: Name, grants: Grants, project: opt.Project = None, as_json: opt.Json = False) -> None:
    """Let an agent write files or run commands, within the workspace policy.

    Example: `nexus agent grant architect write commands`
    """
    named: Any = opt.split(grants)
    run(rights.grant, as_json)(agent=name, grants=named, project=project)


@app.command()
def revoke(name: Name, grants: Grants, project: opt.Project = None, as_json: opt.Json = False) -> None:
    """Take a grant back, even in the middle of a turn.

    Example: `nexus agent revoke architect commands`
    """
    named: Any = opt.split(grants)
    run(rights.grant, as_json)(agent=name, grants=named, revoke=True, project=project)


@app.command()
def budget(
    period: Annotated[rights.Period | None, typer.Argument(case_sensitive=False, help="Which to change.")] = None,
    requests: Requests = None,
    tokens: Tokens = None,
    cost: Cost = None,
    name: Annotated[str | None, typer.Option("--agent", "-a", help="Give one agent limits of its own.")] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Go back to the defaults.")] = False,
    project: opt.Project = None,
    as_json: opt.Json = False,
) -> None:
    """Show the budgets and today's use, or change the one for a call, an agent's day or the whole day.

    Example: `nexus agent budget day --max-cost 5`
    """
    if not reset and (requests, tokens, cost) == (None, None, None):
        run(rights.show, as_json)()
    elif not period and not name:
        raise typer.BadParameter("Say which budget: call, agent or day.")
    else:
        run(rights.set_budget, as_json)(
            period=period or "agent",
            requests=requests,
            tokens=tokens,
            cost=cost,
            agent=name,
            reset=reset,
            project=project,
        )


@app.command()
def models(as_json: opt.Json = False) -> None:
    """Show the providers, what LM Studio and Ollama have loaded, and the aliases.

    Example: `nexus agent models`
    """
    run(model_choice.list_models, as_json)()


@app.command()
def alias(
    alias: Annotated[str, typer.Argument(help="sonnet, opus, or a word of your own.")],
    model: Annotated[str | None, typer.Argument(help="Leave it out to remove the alias.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Choose the model that an alias stands for.

    Example: `nexus agent alias sonnet ollama:qwen3:8b`
    """
    run(model_choice.set_alias, as_json)(alias=alias, model=model)
