"""The relay: handing unfinished work to another client, in the same worktree."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from nexus_core.adapters.clients import launch
from nexus_core.errors import Conflict, Invalid, NexusError, NotFound
from nexus_core.insight import fuel, fuel_readings, relay_prompt
from nexus_core.masking import mask
from nexus_core.runtime.context import PERSON, Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Number, shown
from nexus_core.store.kinds import SESSION, TASK, Record
from nexus_core.text import who
from nexus_core.work import arrivals, capture, claims, handovers, projects, sessions

_UNKNOWN_FUEL = 50
"""Where a client without a reading ranks: behind one with half a tank or more, ahead of one with less."""
_OUTPUT_KEPT = 8_000


def _plan_text(plan: Result) -> str:
    return (
        f"# In {plan['worktree']}, with this prompt on standard input: {shlex.join(plan['command'])}\n{plan['prompt']}"
    )


@operation("nexus_plan_relay", "write", "files", toolset="relay", text=_plan_text, atomic=False)
def plan_relay(ctx: Context, *, client: str | None = None, task_id: int | None = None) -> Result:
    """Show the client, command and prompt that nexus_relay would use. It starts nothing and moves no claim.

    Args:
        client: claude, codex or gemini. Default: the installed one with most fuel.
        task_id: Default: what the last agent in this worktree had claimed.
    """
    if client and (client := client.strip().lower()) not in launch.CLIENTS:
        raise Invalid(f"client cannot be {shown(client)}.", f"A relay can start: {', '.join(launch.CLIENTS)}.")
    project = projects.find(ctx)
    if project:
        # A client that hit a limit or was killed has said so only in its transcript.
        capture.catch_up(ctx.derive(actor=PERSON), project["id"])
    trail = _trail(ctx, project) if project else []
    tasks = _tasks(ctx, project, trail, task_id)
    if project is None or not (tasks or trail or handovers.current(ctx, None)):
        raise NotFound(
            f"No agent's work is recorded in {ctx.place.worktree}.",
            "Run this where the agent worked, or name a task with --task. `nexus setup` turns capture on.",
        )
    if task_id is not None and trail and tasks[0]["claimed_by"] not in ("", *(each["agent"] for each in trail)):
        trail = [each for each in [sessions.of_agent(ctx, tasks[0]["claimed_by"])] if each] or trail
    client, reason = (client, "") if client else _fullest(ctx, trail[0] if trail else None)
    return {
        "project": project["name"],
        "worktree": ctx.place.worktree,
        "client": client,
        "reason": reason,
        "from": trail[0]["agent"] if trail else "",
        "still_working": bool(trail) and trail[0]["status"] == "working",
        "holders": {str(task["id"]): task["claimed_by"] for task in tasks},
        "tasks": [task["ref"] for task in tasks],
        "command": [client, *launch.headless(client)],
        "prompt": launch.literal(client, relay_prompt.compose(ctx, project, tasks, trail)),
    }


def _relay_text(result: Result) -> str:
    return f"{result['client']} ended with exit code {result['exit_code']}.\n{result['output']}"


@operation("nexus_relay", "write", "files", "exec", "network", toolset="relay", text=_relay_text, atomic=False)
def relay(ctx: Context, *, client: str | None = None, task_id: int | None = None, minutes: float = 30) -> Result:
    """Hand this worktree's unfinished work and its claim to another client, run that one unattended, and wait.

    Args:
        client: claude, codex or gemini. Default: the installed one with most fuel.
        task_id: Default: what the last agent in this worktree had claimed.
        minutes: Stop it after this long.
    """
    Number(0.01, 24 * 60, whole=False).clean("minutes", minutes)
    return carry_out(ctx, plan_relay(ctx, client=client, task_id=task_id), quiet=True, seconds=minutes * 60)


def carry_out(
    ctx: Context,
    plan: Result,
    options: Sequence[str] = (),
    *,
    interactive: bool = False,
    quiet: bool = False,
    seconds: float | None = None,
) -> Result:
    """Move the claims and run the client to its end.

    Args:
        options: For the client. Only the person gives these, so no operation takes them.
        quiet: Return the end of what it prints, and keep it off this process's output.
    """
    client = plan["client"]
    program = shutil.which(client)
    if not program:
        raise NotFound(f"{client} is not on PATH.", "Install it, name another client, or use --print.")
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "output"), "w+b") as output:
        saved = Path(folder, "relay.md")
        saved.write_text(plan["prompt"], encoding="utf-8", newline="\n")
        # Windows runs npm's launchers through cmd.exe, which would obey the prompt's punctuation.
        prompt = f"Read {saved} and take over that work." if Path(program).suffix.lower() in (".cmd", ".bat") else ""
        arguments = launch.headless(client, options)
        if interactive:
            arguments = launch.interactive(client, prompt or plan["prompt"], options)
        with _claims_moved(ctx, plan), open(saved, "rb") as typed:
            try:
                process = subprocess.Popen(
                    [os.path.abspath(program), *arguments],
                    cwd=plan["worktree"],
                    env=launch.environment(),
                    stdin=None if interactive else typed,
                    stdout=output if quiet else None,
                    stderr=subprocess.STDOUT if quiet else None,
                )
            except OSError as error:
                raise NexusError(f"{program} cannot be started: {error.strerror}.", "Reinstall it.") from error
            code = _wait(process, seconds, interactive=interactive)
        output.seek(max(output.seek(0, os.SEEK_END) - _OUTPUT_KEPT, 0))
        return plan | {"exit_code": code, "output": mask(output.read().decode(errors="replace"))}


def _wait(process: "subprocess.Popen[bytes]", seconds: float | None, *, interactive: bool) -> int:
    import psutil

    while True:
        try:
            return process.wait(seconds)
        except (KeyboardInterrupt, subprocess.TimeoutExpired):
            # In its own screen, Ctrl+C is the client's to handle.
            if interactive:
                continue
        try:
            family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
            for member in family:
                member.terminate()
            for member in psutil.wait_procs(family, timeout=3)[1]:
                member.kill()
        except psutil.Error:
            process.kill()
        return process.wait() or 1


@contextmanager
def _claims_moved(ctx: Context, plan: Result) -> Iterator[None]:
    holder = arrivals.relay_holder(plan["client"], plan["worktree"])
    with ctx.records.change("nexus_relay", undoable=False) as event:
        for id, expected in plan["holders"].items():
            task = ctx.records.get(TASK, int(id))
            if task["claimed_by"] != expected or task["status"] == "done":
                raise Conflict(f"{task['ref']} has just changed hands.", "Look at the board, then relay again.")
            started = task["started_at"] or ctx.records.now()
            claim = claims.lease(ctx) | {"claimed_by": holder}
            task = ctx.records.update(task, status="in_progress", started_at=started, **claim)
            event.announce("Relayed", task, f"from {who(expected) or 'the backlog'} to {plan['client']}")
    try:
        yield
    finally:
        # If the new agent never showed itself, the work is free again.
        with ctx.records.change("nexus_relay", undoable=False):
            claims.lapse(ctx, holder)
        capture.catch_up(ctx.derive(actor=PERSON), projects.require(ctx)["id"])


def _trail(ctx: Context, project: Record) -> list[Record]:
    """The session to take over from, and those that handed over to it."""
    where = f"r.project_id = :project AND r.worktree = :worktree AND {sessions.HAS_CONTENT}"
    params = {"project": project["id"], "worktree": ctx.place.worktree}
    recent = ctx.records.select(SESSION, where, params, order=sessions.RECENT_FIRST, limit=8)
    # One quick question must not hide the session that did the work.
    traces = ("files_touched", "failed_commands", "summary", "stop_reason")
    worked = [each for each in recent if any(map(each.get, traces)) or _was_relayed(each) or _held(ctx, each["agent"])]
    trail = []
    for session in worked or recent:
        trail.append(sessions.as_seen(ctx, session))
        if not _was_relayed(session):
            break
    return trail


def _was_relayed(session: Record) -> bool:
    return "".join(session["prompts"][:1]).startswith(relay_prompt.OPENING)


def _held(ctx: Context, agent: str) -> list[Record]:
    return [task for task in claims.held_by(ctx, agent) if task["status"] == "in_progress"]


def _tasks(ctx: Context, project: Record | None, trail: list[Record], task_id: int | None) -> list[Record]:
    if task_id is not None:
        task = ctx.records.get(TASK, task_id, "task_id")
        if not project or task["project_id"] != project["id"]:
            raise Invalid(f"task_id: {task['ref']} is in project {task['project']}.", "Run this in that project.")
        if task["status"] == "done":
            raise Conflict(f"{task['ref']} is done.", "Set its status to backlog to reopen it.")
        return [task]
    if project is None:
        return []
    waiting = [arrivals.relay_holder(client, ctx.place.worktree) for client in launch.CLIENTS]
    if tasks := [task for agent in [*(each["agent"] for each in trail), *waiting] for task in _held(ctx, agent)]:
        return [task for task in tasks if task["project_id"] == project["id"]]
    # An agent without hooks has no session. If just one started task has no session behind it, that is the work.
    unseen = "r.claimed_by = '' OR NOT EXISTS (SELECT 1 FROM sessions s WHERE s.agent = r.claimed_by AND s.agent != '')"
    where = f"r.project_id = :id AND r.status = 'in_progress' AND ({unseen})"
    started = ctx.records.select(TASK, where, project, limit=2)
    if len(started) != 1:
        return []
    # A live claim by another client's agent is for other work than the stopped session's.
    holder = started[0]["claimed_by"].partition(":")[0]
    foreign = trail and started[0]["claimed"] and holder not in (PERSON, trail[0]["agent"].partition(":")[0])
    return [] if foreign else started


def _fullest(ctx: Context, stopped: Record | None) -> tuple[str, str]:
    """The client to start, and why. One that a limit has just stopped comes last, whatever its gauge last said."""
    installed = [client for client in launch.CLIENTS if shutil.which(client)]
    if not installed:
        raise NotFound(f"None of {', '.join(launch.CLIENTS)} is on PATH.", "Install one, or name one with --print.")
    items = fuel.fuel(ctx)["items"]
    gauges = {client: fuel_readings.tightest(items, client) for client in installed}
    last = stopped["agent"].partition(":")[0] if stopped else ""
    limited = last if stopped and "rate limit" in stopped["stop_reason"] else ""

    def rank(client: str) -> tuple[bool, float, bool, bool]:
        gauge = gauges[client]
        return client != limited, gauge["left_percent"] if gauge else _UNKNOWN_FUEL, bool(gauge), client != last

    best = max(installed, key=rank)
    gauge = gauges[best]
    return best, fuel_readings.describe(gauge, ctx.clock()) if gauge else "its fuel is unknown"
