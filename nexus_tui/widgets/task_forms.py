"""The forms for writing a task and its notes."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from nexus_core.errors import Invalid
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.fields import shown
from nexus_core.store.kinds import Record
from nexus_core.store.kinds.work import PRIORITIES
from nexus_core.work import board, bulk, notes, tasks
from nexus_tui.shell.page import Page
from nexus_tui.widgets.form import Field, Form, Values
from nexus_tui.widgets.lanes import TITLES

_PRIORITIES = PRIORITIES | {"": 0, "!": 1, "!!": 2}


def _fields(task: Record) -> list[Field]:
    return [
        Field("title", "Title", task.get("title", "")),
        Field("description", "Description", task.get("description", ""), lines=5),
        Field("priority", "Priority", str(task.get("priority") or ""), "0, 1 or 2 (highest)"),
        Field("tags", "Tags", ", ".join(task.get("tags", ())), "Separated by commas"),
        Field("depends_on", "Waits for", ", ".join(map(str, task.get("depends_on", ()))), "Task ids, such as 3, 12"),
    ]


def _arguments(values: Values) -> dict[str, Any]:
    arguments: dict[str, Any] = dict(values)
    if (priority := values.get("priority")) is not None:
        if priority.strip().lower() not in _PRIORITIES:
            raise Invalid(f"Priority cannot be {shown(priority)}.", "Use 0, 1 or 2, or low, normal or high.")
        arguments["priority"] = _PRIORITIES[priority.strip().lower()]
    if (tags := values.get("tags")) is not None:
        arguments["tags"] = [tag.strip() for tag in tags.split(",") if tag.strip()]
    if (waits := values.get("depends_on")) is not None:
        ids = re.sub(r"task:|[#,]", " ", waits.lower()).split()
        if not all(id.isdecimal() and len(id) < 16 for id in ids):
            raise Invalid(f"Waits for cannot be {shown(waits)}.", "Use task ids, such as 3, 12.")
        arguments["depends_on"] = [int(id) for id in ids]
    return arguments


def new(page: Page, lane: board.Lane, then: Callable[[str], Awaitable[None]]) -> Form:
    async def save(values: Values) -> None:
        def create(ctx: Context, _: Record) -> Result:
            task = tasks.create_task(ctx, project=page.one_project, **_arguments(values))
            if lane not in ("backlog", "later"):
                board.move_task(ctx, id=task["id"], lane=lane)
                ctx.records.event.announce("Created", task)
            return task

        await then((await page.app.change(lambda ctx: bulk.together(ctx, "Created", [{}], create)))["ref"])

    return Form(f"New task in {TITLES[lane]}", _fields({}), save)


def edit(page: Page, task: Record) -> Form:
    async def save(_: Values) -> None:
        if form.changed:
            await page.app.change(partial(tasks.update_task, id=task["id"], **_arguments(form.changed)))

    form = Form(f"Edit {task['ref']}", _fields(task), save)
    return form


def note(page: Page, task: Record) -> Form:
    async def save(values: Values) -> None:
        await page.app.change(partial(notes.add_note, text=values["text"], task_id=task["id"]))

    return Form(f"Note on {task['ref']}", [Field("text", "Note", hint="Whoever takes the task reads this")], save)
