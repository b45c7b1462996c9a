"""The relay: handing unfinished work to another client, in the same worktree."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from nexus_core.adapters import process
from nexus_core.adapters.clients import launch
from nexus_core.errors import Conflict, Invalid, NexusError, NotFound
from nexus_core.insight import relay_choice, relay_prompt, relay_work
from nexus_core.masking import mask
from nexus_core.runtime.context import PERSON, Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Number, shown
from nexus_core.store.kinds import SESSION, TASK
from nexus_core.text import who
from nexus_core.work import arrivals, capture, claims, handovers, projects, sessions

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
    named = [] if task_id is None else [relay_work.named_task(ctx, project, task_id)]
    trail = relay_work.trail(ctx, project) if project else []
    tasks = named or (relay_work.unfinished(ctx, project, trail) if project else [])
    card = handovers.current(ctx, None)
    if project is None or not (tasks or trail or card):
        raise NotFound(
            f"No agent's work is recorded in {ctx.place.worktree}.",
            "Run this where the agent worked, or name a task with --task. `nexus setup` turns capture on.",
        )
    if not tasks:
        relay_work.refuse_if_finished(ctx, project, card)
    if named and trail and named[0]["claimed_by"] not in (each["agent"] for each in trail):
        # The task's own holder knows more about it, unless that one never got as far as a prompt.
        holder = sessions.of_agent(ctx, named[0]["claimed_by"])
        trail = [holder] if holder and (holder["prompts"] or holder["files_touched"] or holder["summary"]) else trail
    last = trail[0]["agent"] if trail else ""
    client, reason = (client, "") if client else relay_choice.fullest(ctx, last.partition(":")[0])
    return {
        "project": project["name"],
        "worktree": ctx.place.worktree,
        "client": client,
        "reason": reason,
        "from": last,
        "age": relay_prompt.age(ctx, tasks, trail, card),
        "still_working": bool(trail) and trail[0]["status"] == "working",
        "holders": {str(task["id"]): task["claimed_by"] for task in tasks},
        "tasks": [task["ref"] for task in tasks],
        "command": [client, *launch.headless(client)],
        "prompt": launch.literal(client, relay_prompt.compose(ctx, project, tasks, trail, card)),
    }


def _relay_text(result: Result) -> str:
    return f"{result['client']} ended with exit code {result['exit_code']}.\n{result['output']}"


@operation(
    "nexus_relay", "write", "files", "exec", "network", toolset="relay", text=_relay_text, atomic=False, long=True
)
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
    program: str | None = shutil.which(client)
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
                child = subprocess.Popen(
                    [os.path.abspath(program), *arguments],
                    cwd=plan["worktree"],
                    env=launch.environment(),
                    stdin=None if interactive else typed,
                    stdout=output if quiet else None,
                    stderr=subprocess.STDOUT if quiet else None,
                )
            except OSError as error:
                raise NexusError(f"{program} cannot be started: {error.strerror}.", "Reinstall it.") from error
            code = _wait(child, seconds, interactive=interactive)
        output.seek(max(output.seek(0, os.SEEK_END) - _OUTPUT_KEPT, 0))
        return plan | {"exit_code": code, "output": mask(output.read().decode(errors="replace"))}


def _wait(child: "subprocess.Popen[bytes]", seconds: float | None, *, interactive: bool) -> int:
    import psutil

    while True:
        try:
            return child.wait(seconds)
        except (KeyboardInterrupt, subprocess.TimeoutExpired):
            # In its own screen, Ctrl+C is the client's to handle.
            if interactive:
                continue
        family = []
        with suppress(psutil.Error):
            family = [psutil.Process(child.pid), *psutil.Process(child.pid).children(recursive=True)]
        # One that has gone with its parent must not spare the rest.
        for member in family:
            with suppress(psutil.Error):
                member.terminate()
        for member in psutil.wait_procs(family, timeout=3)[1]:
            with suppress(psutil.Error):
                member.kill()
        child.kill()
        return child.wait() or 1


@contextmanager
def _claims_moved(ctx: Context, plan: Result) -> Iterator[None]:
    holder = arrivals.relay_holder(plan["client"], plan["worktree"])
    with ctx.records.change("nexus_relay", undoable=False) as event:
        newest = ctx.db.value("SELECT coalesce(max(id), 0) FROM sessions")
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
        _end_started(ctx, plan, newest)


def _end_started(ctx: Context, plan: Result, newest: int) -> None:
    """The client has exited, so its session is over even if no hook said so. `newest` is the last one before it."""
    project = projects.require(ctx)
    capture.catch_up(ctx.derive(actor=PERSON), project["id"])
    where = "r.id > :newest AND r.worktree = :worktree AND r.agent GLOB :client || ':*'"
    started = ctx.records.first(SESSION, where, plan | {"newest": newest}, order="r.id")
    # One whose process still runs was opened by someone else.
    if started and started["status"] != "stopped" and not process.is_alive(started["process"]):
        capture.end(ctx, started)
