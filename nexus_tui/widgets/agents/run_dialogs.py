"""Starting runs and deciding about them. Each dialog names what it is about to do."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from nexus_core.automation.runs import board, cleanup, review, start
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import count, one_line
from nexus_core.work import board as lanes
from nexus_tui.shell.frame import Frame
from nexus_tui.widgets import cells
from nexus_tui.widgets.agents import attempts
from nexus_tui.widgets.agents.desk import Work, announce, is_yes, names, numbers, refuse_in_demo, slow_form, slowly
from nexus_tui.widgets.cells import MUTED, Part
from nexus_tui.widgets.dialogs import Confirm, Picker, labelled
from nexus_tui.widgets.form import Field, Form, Values

Then = Callable[[str], Awaitable[object]]
"""Gets the ref of the run."""

_TERMS = [
    Field("workers", "Attempts", hint="1. More are ranked against each other"),
    Field("agents", "Agents", hint="The installed clients; or claude, codex, a pool agent"),
    Field("command", "Or a command", hint="Any program, with the prompt on its input"),
    Field("check", "Check", hint="The project's own, such as pytest; none for no check"),
    Field("max_cost", "Cost limit", hint="US dollars, after which no further agent starts"),
]


def _terms(values: Values) -> dict[str, Any]:
    check = values["check"].strip()
    return numbers(values, workers=int, max_cost=float) | {
        "agents": names(values["agents"]) or None,
        "command": values["command"].strip() or None,
        "check": "" if check.lower() == "none" else check or None,
    }


def choose_task(app: Frame, then: Then) -> Picker:
    refuse_in_demo(app)

    def find(ctx: Context, query: str, limit: int, offset: int) -> Result:
        page = lanes.list_lane(ctx, lane="backlog", project=app.project, text=query, limit=limit, offset=offset)
        rows = [
            task
            | {"label": f"{task['ref']} {one_line(task['title'])}"}
            | {"note": " ".join(["waits for", *(f"#{id}" for id in task["blocked_by"][:3])]) * bool(task["blocked_by"])}
            for task in page["items"]
        ]
        return page | {"items": rows}

    empty = "The backlog is empty. Add a task on the Command screen."
    return Picker(
        "Run which task?", find, labelled, lambda task: app.push_screen(run_task(app, task, then)), empty=empty
    )


def run_task(app: Frame, task: Record, then: Then | None = None) -> Form:
    refuse_in_demo(app)

    def work(values: Values) -> Work:
        return partial(start.run_task, task_id=task["id"], **_terms(values))

    async def started(run: Result) -> None:
        await announce(app, run, f"Started {run['ref']}: {count(len(run['attempts']), 'attempt')} at {task['ref']}")
        if then:
            await then(run["ref"])

    return slow_form(app, f"Run {task['ref']} {one_line(task['title'], 60)}", _TERMS, "Starting the run", work, started)


def run_board(app: Frame) -> Form:
    refuse_in_demo(app)
    limits = [
        Field("concurrency", "At a time", hint="2 tasks"),
        Field("max_tasks", "At most", hint="20 tasks"),
        Field("tag", "Only the tag"),
    ]

    def work(values: Values) -> Work:
        bounds = numbers(values, concurrency=int, max_tasks=int)
        return partial(board.run_board, tag=values["tag"].strip() or None, **_terms(values), **bounds)

    then = partial(announce, app, said="The board is being run")
    return slow_form(app, "Run every ready task", [*_TERMS, *limits], "Starting the board", work, then)


async def _tidied(app: Frame, result: Result) -> None:
    await announce(
        app,
        result,
        "\n".join([result["receipt"], *cleanup.lines(result["cleaned" if "cleaned" in result else "items"])]),
    )


def merge(app: Frame, run: Record, attempt: Record, target: str) -> Confirm:
    changed = f"+{attempt['added']:,} −{attempt['removed']:,} in {count(attempt['files_changed'], 'file')}"
    lines: list[Part] = [(f"task:{run['task_id']} {one_line(run['title'])}", "bold")]
    lines += [cells.joined([attempts.agents(attempt), changed, (attempt["branch"], MUTED)]), ""]
    if not attempt["check_passed"]:
        fate = "was not checked" if attempt["check_passed"] is None else "failed its check"
        lines.append((f"! This attempt {fate}.", "bold $warning"))
    if run["builds_on"]:
        earlier = ", ".join(run["builds_on"])
        lines.append((f"! It builds on {earlier}. Whatever of that is not merged yet comes with it.", "$warning"))
    lines.append(("The task is completed. A conflict changes nothing, and undo does not take a merge back.", MUTED))
    work = partial(review.merge_run, id=run["id"], attempt=attempt["number"], with_prerequisites=True)
    title = f"Merge #{attempt['number']} of {run['ref']} into {target or 'HEAD'}?"
    return Confirm(title, cells.stack(lines), "Merge", slowly(app, "Merging", work, partial(_tidied, app)))


def send_back(app: Frame, run: Record, attempt: Record) -> Form:
    refuse_in_demo(app)
    fields = [
        Field("comment", "Comment", hint="What should change", lines=6),
        Field("update", "Update first", hint="yes: merge your branch in, and have it resolve conflicts"),
    ]

    def work(values: Values) -> Work:
        wishes = {"comment": values["comment"], "update": is_yes(values["update"])}
        return partial(review.send_back_run, id=run["id"], attempt=attempt["number"], **wishes)

    what = f"#{attempt['number']} of {run['ref']}"
    return slow_form(
        app, f"Send back {what}", fields, "Sending back", work, partial(announce, app, said=f"Sent back {what}"), "send"
    )


def discard(app: Frame, run: Record) -> Form:
    title = f"Discard {run['ref']}? task:{run['task_id']} returns to the backlog, and the branches stay"

    def work(values: Values) -> Work:
        return partial(review.discard_run, id=run["id"], reason=values["reason"])

    fields = [Field("reason", "Why", hint="The next run's agents read this")]
    return slow_form(app, title, fields, "Discarding", work, partial(_tidied, app), "discard")


def cancel(app: Frame, run: Record | None) -> Confirm:
    """Without a run, the board."""
    title = f"Stop {run['ref']} {one_line(run['title'], 50)}?" if run else "Stop the board and all of its runs?"
    work = partial(review.cancel_run, id=run["id"] if run else None, board=not run)
    details = "The agents' processes are ended. Their worktrees stay as they are, and a send-back goes on from there."
    return Confirm(title, details, "Stop", slowly(app, "Stopping", work))


def clean(app: Frame) -> Confirm:
    details = "The worktrees and merged branches of finished runs are removed. Uncommitted and unmerged work stays."
    work = slowly(app, "Cleaning", cleanup.clean_runs, partial(_tidied, app))
    return Confirm("Clean up after finished runs?", details, "Clean up", work)
