"""Who does an attempt's work: a coding client, an agent of the pool, or any command."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from nexus_core.adapters import programs
from nexus_core.adapters.clients import launch, streams
from nexus_core.errors import Cancelled, NexusError, NotFound
from nexus_core.runtime import command_lines, inherited, policy, progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.text import ends, one_line
from nexus_core.workspace.guardrails import own_tools

COMMAND = "command"
MARK = "NEXUS_ATTEMPT"
Order = dict[str, Any]
"""All that an attempt's job knows. It may run where the store has never heard of the run."""

_UNTRUSTED = 55


def words(ctx: Context, command: str) -> list[str]:
    """What the person types is for their shell. An agent's command is held to the workspace policy and the guard."""
    if ctx.is_person:
        return command_lines.through_shell(command)
    found = policy.command(ctx, command)
    own_tools.command(ctx, command)
    return found


def environment(ctx: Context, order: Order, *, for_client: bool = False) -> dict[str, str]:
    """A Nexus below an attempt has the core tools only, so it can neither start workers nor merge."""
    env = launch.environment() if ctx.is_person or for_client else policy.environment(ctx)
    env = {name: value for name, value in env.items() if name not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")}
    rights = policy.rights(ctx) | {"actor": order["run"], "toolsets": ["core"]}
    own = {"NEXUS_WORKER_INDEX": str(order["number"]), MARK: order["branch"], "NEXUS_HOME": ctx.home, "PWD": ctx.cwd}
    return env | inherited.variables(rights) | own | ({"PATH": order["path"]} if order.get("path") else {})


def perform(ctx: Context, order: Order, check: Callable[[], None]) -> Result:
    """Work in `ctx.cwd`. `error` says why it did not finish, and `limited` that a usage limit was the reason."""
    blank = {"error": "", "limited": False, "answer": "", "tokens": 0, "cost_usd": None, "exit_code": None}
    if order["agent"] == COMMAND:
        done = _run(ctx, order, words(ctx, order["command"]), environment(ctx, order), check, progress.emit)
        return blank | _ending(order, done) | {"answer": ends(done.stdout.strip(), 2_000)}
    return blank | (_client(ctx, order, check) if order["agent"] in launch.CLIENTS else _pool_agent(ctx, order))


def _run(
    ctx: Context,
    order: Order,
    command: list[str],
    env: dict[str, str],
    check: Callable[[], None],
    on_output: Callable[[str], None],
    on_errors: Callable[[str], None] | None = None,
) -> programs.Outcome:
    try:
        return programs.run(
            command,
            timeout=order["minutes"] * 60,
            cwd=ctx.cwd,
            env=env,
            stdin=order["prompt"],
            check=check,
            on_output=on_output,
            on_errors=on_errors,
            limit=20_000,
        )
    finally:
        end_strays(order["branch"])


def _ending(order: Order, done: programs.Outcome, said: str = "") -> Result:
    if done.exit_code is None:
        return {"error": f"stopped after {order['minutes']:g} minutes"}
    said = one_line(said or done.stderr.strip().rpartition("\n")[2], 400)
    error = f"exit code {done.exit_code}{f': {said}' if said else ''}" if done.exit_code else ""
    return {"exit_code": done.exit_code, "error": error}


def _client(ctx: Context, order: Order, check: Callable[[], None]) -> Result:
    client, env = order["agent"], environment(ctx, order, for_client=True)
    program: str | None = shutil.which(client, path=env.get("PATH"))
    if not program:
        raise NotFound(f"{client} is not on the worker's PATH.", "Install it there, or name another agent.")
    stream, options = streams.Stream(client), list(streams.OPTIONS[client])
    if extra := ctx.settings.value(f"run_{client}_options"):
        options += map(str, extra) if isinstance(extra, list) else command_lines.read(str(extra)).words
    if client == "claude" and order["cost_left"]:
        options += ["--max-budget-usd", f"{max(order['cost_left'], 0.01):.2f}"]
    literal = order | {"prompt": launch.literal(client, order["prompt"])}
    command = [program, *launch.headless(client, options)]
    done = _run(ctx, literal, command, env, check, lambda text: progress.emit(stream.feed(text)), lambda _: None)
    progress.emit(stream.feed("\n"))
    if done.exit_code and not stream.error:
        progress.emit(done.stderr)
    result = _ending(order, done, stream.error)
    if client == "gemini" and done.exit_code == _UNTRUSTED:
        result["error"] = f"Gemini CLI does not trust the folder. Start it in {os.path.dirname(ctx.cwd)} and trust that"
    return result | {
        "limited": bool(done.exit_code) and stream.is_limited,
        "resets_at": stream.resets_at,
        "answer": ends(stream.answer, 2_000),
        "tokens": stream.tokens,
        "cost_usd": stream.cost,
        "refused": stream.refused[:10],
    }


def _pool_agent(ctx: Context, order: Order) -> Result:
    from nexus_core.agents import budgets, roster, turns

    agent = roster.require(ctx, order["agent"], None)
    own = ctx.derive(timeout=order["minutes"] * 60)
    with budgets.scope(own, cost=order["cost_left"] or None) as scope:
        try:
            result = {"answer": ends(turns.take(own, agent, order["prompt"], include_memory=True)["response"], 2_000)}
        except Cancelled:
            raise
        except NexusError as error:
            result = {"error": one_line(str(error), 400)}
        used = scope.used(ctx)
    return result | {"tokens": used["tokens"], "cost_usd": used["cost_usd"]}


def end_strays(branch: str) -> None:
    """End what the attempt started and then cut loose, such as a server. Each such process carries the mark."""
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get(MARK) == branch:
                process.kill()
