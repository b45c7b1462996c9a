"""Running steps as a graph, and showing how far one has come. Each try of each step is a job of its own."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from nexus_core.automation import actions, assistant, placeholders, steps
from nexus_core.automation.engine import jobs, routines
from nexus_core.automation.engine.views import ENDED, Job
from nexus_core.automation.steps import Step
from nexus_core.errors import Forbidden, Invalid, NexusError, NotFound
from nexus_core.runtime import command_lines
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.workspace.commands import joined

if TYPE_CHECKING:
    from nexus_core.automation.engine.flow import Flow

PLAN = "_plan"
"""The key of a child whose result holds the steps, in a run that was not given them."""
RETRY_SECONDS = 1
_FINAL = (Invalid.code, Forbidden.code, NotFound.code)
"""Errors that another try would only repeat."""


def run(flow: "Flow", *, graph: list[Step], inputs: Mapping[str, Any], earlier: Mapping[str, str]) -> Result:
    """A failed step stops those that need it, and the others go on.

    Args:
        earlier: The jobs of steps that an earlier run finished, which are not run again.
    """
    done: dict[str, Result] = {placeholders.INPUT: {"value": inputs, "text": placeholders.as_text(inputs)}}
    done |= {id: flow.wait(job)["result"] for id, job in earlier.items()}
    left = [step for step in graph if step["id"] not in done]
    running: dict[str, tuple[Step, int]] = {}
    failed: dict[str, str] = {}
    while True:
        for step in [step for step in left if all(need in done for need in step["needs"])]:
            left.remove(step)
            try:
                running[_start(flow, step, 1, done)] = step, 1
            except Invalid as error:
                failed[step["id"]] = str(error)
        if not running:
            break
        ended = flow.first(list(running))
        assert ended
        step, tries = running.pop(ended["id"])
        if ended["status"] == "done":
            done[step["id"]] = ended["result"]
        elif ended["error"] and ended["error"]["code"] not in _FINAL and tries <= step.get("retries", 0):
            running[_start(flow, step, tries + 1, done)] = step, tries + 1
        else:
            failed[step["id"]] = ended["error"]["message"] if ended["error"] else "It was cancelled."
    if first := next((step["id"] for step in graph if step["id"] in failed), None):
        message = f"Step {first} failed. {failed[first].rstrip('.')}."
        raise routines.Failed(message, "Resume the run to try again from there.", {"failed": failed})
    needed = {need for step in graph for need in step["needs"]}
    outputs = {step["id"]: done[step["id"]]["text"][: actions.KEPT] for step in graph if step["id"] not in needed}
    text = "\n".join(f"{id}: " * (len(outputs) > 1) + output for id, output in outputs.items())
    return {"text": text[: actions.KEPT]}


workflow = routines.flow("workflow")(run)
chain = routines.flow("chain")(run)


def _start(flow: "Flow", step: Step, attempt: int, done: Mapping[str, Result]) -> str:
    def filled(name: str) -> str:
        return placeholders.fill_text(step.get(name, ""), done)

    if "ask" in step:
        return flow.ask(step["id"], {"ask": filled("ask")}, title=step.get("description") or filled("ask"))
    title = step.get("description") or step[steps.kind(step)]
    if "tool" in step:
        routine = actions.call_operation
        arguments = {"name": step["tool"], "arguments": placeholders.fill(step.get("arguments", {}), done)}
    elif "command" in step:
        routine = actions.run_command
        arguments = {"command": _command(step["command"], done), "cwd": filled("cwd"), "stdin": filled("stdin")}
    else:
        routine = assistant.work
        arguments = {"prompt": filled("prompt")} | {name: step[name] for name in _FOR_AGENTS if name in step}
    pause = step.get("retry_seconds", RETRY_SECONDS) * 2 ** (attempt - 2) if attempt > 1 else 0
    key = step["id"] if attempt == 1 else f"{step['id']}.{attempt}"
    arguments["timeout"] = step.get("timeout")
    return flow.start(key, routine, arguments, title=title, where=step.get("where", "here"), delay=pause)


_FOR_AGENTS = ("instructions", "model", "allow", "may_give_up")


def _command(written: str, done: Mapping[str, Result]) -> str:
    """The line is split before it is filled, so that data is always one argument, whatever it holds."""
    if not any(placeholders.paths(written)):
        return placeholders.fill_text(written, done)
    words = [placeholders.fill_text(word, done) for word in command_lines.read(placeholders.tightened(written))[0]]
    return joined(words)


def view(ctx: Context, job: Job, *, results: bool = True) -> Job:
    """The run with its `steps`: each one's `id`, `kind`, `needs`, `status`, `tries`, `job`, `output` and `error`.

    Without `results`, no step's output or error is loaded.
    """
    tries: dict[str, list[Job]] = {}
    for child in jobs.children(ctx, job["id"], full=results):
        tries.setdefault(child["id"].removeprefix(f"{job['id']}.").partition(".")[0], []).append(child)
    for id, earlier in job["arguments"].get("earlier", {}).items():
        try:
            tries[id] = [jobs.get(ctx, earlier)]
        except NexusError:
            continue
    planned = (jobs.get(ctx, tries[PLAN][0]["id"])["result"] or {}) if PLAN in tries else {}
    graph = job["arguments"].get("graph") or planned.get("graph", [])
    shown = [_step_view(job, step, tries.get(step["id"], [])) for step in graph]
    statuses = {step["status"] for step in shown}
    is_waiting = job["status"] not in ENDED and "waiting" in statuses
    is_waiting &= statuses.isdisjoint(("running", "queued", "scheduled"))
    return job | {"steps": shown, "graph": graph, "status": "waiting" if is_waiting else job["status"]}


def _step_view(run: Job, step: Step, tries: list[Job]) -> Result:
    kind = steps.kind(step)
    shown = {"id": step["id"], "kind": kind, "title": step.get("description") or step[kind], "needs": step["needs"]}
    if not tries:
        refusal = (run["result"] or {}).get("failed", {}).get(step["id"])
        status = "failed" if refusal else "skipped" if run["status"] in ENDED else "pending"
        return shown | {"status": status, "tries": 0, "job": None, "output": "", "error": refusal}
    last = max(tries, key=lambda job: (len(job["id"]), job["id"]))
    return shown | {
        "status": last["status"],
        "tries": len(tries),
        "job": last["id"],
        "output": (last.get("result") or {}).get("text", ""),
        "error": last.get("error") and f"{last['error']['message']} {last['error']['next_step']}".strip(),
        **{name: last[name] for name in ("worker", "started_at", "ended_at")},
        **({"ask": last["arguments"]["ask"]} if kind == "ask" and "arguments" in last else {}),
    }
