"""One stint of an attempt, as a job: open the worktree, let the agent work, commit, and check."""

import contextvars
import json
import platform
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from nexus_core.adapters import files, programs
from nexus_core.automation.engine import routines
from nexus_core.automation.engine.site import Site
from nexus_core.automation.runs import exchange, performers, prompt, worktrees
from nexus_core.automation.runs.performers import Order
from nexus_core.automation.runs.worktrees import Git
from nexus_core.errors import Conflict, NexusError
from nexus_core.insight import overlap_scan, overlaps
from nexus_core.masking import mask_value
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds.runs import ATTEMPT
from nexus_core.text import ends, one_line


@routines.job("attempt")
def work(ctx: Context, *, order: Order) -> Result:
    """If its worker dies, the next goes on in the same worktree, and does not pay again for an agent that had ended."""
    repository, branch, at_home = Git(ctx, ctx.place.worktree), order["branch"], order["site"] == Site(ctx).id
    order = order | ({} if at_home else {"path": ""})
    with worktrees.held(ctx, worktrees.folder_for(ctx, branch).name, 120):
        performers.end_strays(branch)
        if not at_home:
            for commit in filter(None, (order["start"], order["update"])):
                exchange.receive(repository, branch, commit)
        git = worktrees.open_at(repository, branch, order["start"])
        inside = ctx.derive(cwd=git.folder)
        _show(ctx, order, at_home, status="running", worktree=git.folder)
        with _watching_overlaps(inside) if at_home else nullcontext():
            result = _work_once(inside, git, order)
        result |= git.changes(order["base"], result["head"])
        if not result["limited"] and (unresolved := git.unresolved(order["base"], result["head"])):
            left = f"left conflict markers in {one_line(', '.join(dict.fromkeys(unresolved)), 400)}"
            result["error"] = "; ".join(filter(None, (result["error"], left)))
        elif order["check"] and not result["limited"]:
            _show(ctx, order, at_home, status="checking")
            result |= _check(inside, git, order, result["head"])
        if at_home:
            return result
        exchange.send(git, branch, result["head"])
        with suppress(Conflict):
            worktrees.remove(repository, Path(git.folder), branch, save=False)
            repository("update-ref", "-d", f"refs/heads/{branch}", result["head"])
        return result | {"host": platform.node(), "findings": prompt.findings(ctx, order["tag"])}


def _show(ctx: Context, order: Order, at_home: bool, **fields: str) -> None:
    if at_home:
        with ctx.db.transaction():
            if (attempt := ctx.records.get(ATTEMPT, order["attempt"]))["status"] != "cancelled":
                ctx.records.update(attempt, **fields)


@contextmanager
def _watching_overlaps(ctx: Context) -> Iterator[None]:
    """Scan while the agent works, as it may have no hooks to ask for that, and put what is found in the live output."""
    over, said = threading.Event(), set[str]()

    def watch() -> None:
        with ctx.derive(cancelled=over.is_set, own_connection=True) as own:
            while (pause := overlaps.pause(own)) and not over.wait(pause / 2):
                with suppress(NexusError):
                    overlap_scan.refresh(own, own.place)
                    for line in sorted(set(map(overlaps.describe, overlaps.of_worktree(own, own.cwd))) - said):
                        said.add(line)
                        progress.emit(f"[Overlap: {line}]\n")

    watcher = threading.Thread(target=contextvars.copy_context().run, args=(watch,), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()


def _work_once(ctx: Context, git: Git, order: Order) -> Result:
    note = worktrees.private_folder(git) / "nexus-stint"
    before = json.loads(note.read_bytes()) if note.exists() else {}
    is_repeat = before.get("stint") == order["stint"]
    if is_repeat and "result" in before:
        _undo_check(git, before["result"]["head"])
        return before["result"]
    files.replace(note, json.dumps({"stint": order["stint"]}).encode())
    text = order["prompt"]
    if is_repeat:
        progress.emit("[The worker stopped. Going on from what is in the worktree.]\n")
        text += "\nAn earlier start on this was interrupted. See `git status` for what it left."
    if order["update"] and not git.contains(git.commit_of("HEAD"), order["update"]):
        if not is_repeat:
            worktrees.commit_all(git, order["branch"], "Save what was left in the worktree")
        git.succeeds(
            "-c", "user.name=Nexus", "-c", "user.email=nexus@localhost", "merge", "--no-commit", order["update"]
        )
        if conflicts := git.names("diff", "--name-only", "-z", "--diff-filter=U"):
            text += f"\nThe user's newer code is merged in. Resolve the conflict markers in: {', '.join(conflicts)}"
    began = time.monotonic()
    result = performers.perform(ctx, order | {"prompt": text}, ctx.check)
    result["seconds"] = round(time.monotonic() - began, 1)
    result["head"] = worktrees.commit_all(git, order["branch"], order["message"])
    result = {name: mask_value(name, value) if isinstance(value, str) else value for name, value in result.items()}
    files.replace(note, json.dumps({"stint": order["stint"], "result": result}).encode())
    return result


def _check(ctx: Context, git: Git, order: Order, head: str) -> Result:
    progress.emit(f"\n$ {order['check']}\n")
    try:
        done = programs.run(
            performers.words(ctx, order["check"]),
            timeout=order["minutes"] * 60,
            cwd=git.folder,
            env=performers.environment(ctx, order),
            check=ctx.check,
            on_output=progress.emit,
            limit=20_000,
        )
    finally:
        performers.end_strays(order["branch"])
    _undo_check(git, head)
    output = ends(f"{done.stdout.strip()}\n{done.stderr.strip()}".strip(), 4_000)
    return {"check_passed": done.exit_code == 0, "check_exit_code": done.exit_code, "check_output": output}


def _undo_check(git: Git, head: str) -> None:
    """What a check writes is no part of the attempt, and must not enter its next commit."""
    worktrees.set_aside(git, ignored=False)
    git("reset", "--hard", "--quiet", head)
