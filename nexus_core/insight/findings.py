"""The one shape of a risk, a gap, a criticism or a hot spot: what was found, and the task that would deal with it."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.runtime.render import remainder
from nexus_core.store.records import check_window
from nexus_core.text import one_line

Finding = dict[str, Any]
"""`category`, `severity`, `title`, `detail`, `project`, `refs`, `task` and `task_ref`.

`task` holds the arguments for `nexus_create_task`. `task_ref` is the open task that was already made from them.
"""
Severity = Literal["critical", "warning", "info"]

_PRIORITIES = {"critical": 2, "warning": 1, "info": 0}


def finding(
    category: str,
    severity: Severity,
    title: str,
    *,
    todo: str,
    project: str | None,
    detail: str = "",
    refs: Sequence[str] = (),
) -> Finding:
    """`todo` is the task's title. It holds no count or age, so that the task is recognised again later."""
    title, detail = one_line(title, 300), one_line(detail, 600)
    task = {
        "title": one_line(todo, 200),
        "description": "\n".join(filter(None, [title, detail, f"See {', '.join(refs)}." if refs else ""])),
        "priority": _PRIORITIES[severity],
        "tags": [category],
    }
    found = {"category": category, "severity": severity, "title": title, "detail": detail, "project": project}
    return found | {"refs": list(refs), "task": task | ({"project": project} if project else {}), "task_ref": None}


def ranked(ctx: Context, findings: Iterable[Finding]) -> list[Finding]:
    """Most severe first, each marked with the open task that already covers it."""
    items = sorted(findings, key=lambda item: -_PRIORITIES[item["severity"]])
    rows = ctx.db.rows(
        "SELECT t.title, p.name, t.id FROM tasks t JOIN projects p ON p.id = t.project_id"
        " WHERE t.status != 'done' AND t.title IN (SELECT value FROM json_each(:titles))",
        {"titles": json.dumps([item["task"]["title"] for item in items])},
    )
    tasks = {(title, name): f"task:{id}" for title, project, id in rows for name in (project, None)}
    return [item | {"task_ref": tasks.get((item["task"]["title"], item["project"]))} for item in items]


def page(items: Sequence[Finding], limit: int, offset: int) -> Result:
    check_window(limit, offset)
    return {"items": list(items[offset : offset + limit]), "total": len(items)}


def text(result: Result, empty: str) -> str:
    several = len({item["project"] for item in result["items"]} - {None}) > 1
    lines = []
    for item in result["items"]:
        project = f"{one_line(item['project'], 60)}: " if several and item["project"] else ""
        covered = f" (see {item['task_ref']})" if item["task_ref"] else ""
        lines.append(f"[{item['severity']}] {item['category']}: {project}{item['title']}{covered}")
        if item["detail"]:
            lines.append(f"  {item['detail']}")
    lines += remainder(result)
    return "\n".join(lines) or empty
