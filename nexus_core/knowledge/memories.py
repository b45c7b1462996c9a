"""Storing memories. Facts, episodes and keyed values all come in through `remember`."""

import re
from typing import Any

from nexus_core.errors import Invalid
from nexus_core.knowledge import anchors
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Time
from nexus_core.store.kinds import Record
from nexus_core.store.kinds.anchors import entry
from nexus_core.store.kinds.memory import MEMORY
from nexus_core.store.records import given
from nexus_core.work import projects

_EPISODE = ("situation", "action", "outcome")
_BRIEF = r"(?s)(?:<nexus-brief>\s*[\n#]|# Nexus brief: [^\n]{0,300}\s+This is reference data).*?(?:</nexus-brief>|$)"


def remember(ctx: Context, project: Record, /, **fields: Any) -> Record:
    """Store a memory from any of `MEMORY`'s fields, inside a write. Fields that are None take their defaults.

    A `key` that is in use gets the new value. Text that the project already holds is not stored twice: that memory
    is returned, with any new tags and files. A `thread` or `created_at` that differs makes it another memory.
    `files` are taken as typed, and anchored.
    """
    memory = _store(ctx, project, fields)
    return anchors.sync(ctx, memory) if fields.get("files") is not None else memory


def _store(ctx: Context, project: Record, fields: Record) -> Record:
    fields = given(**fields)
    fields |= {name: MEMORY.fields[name].clean(name, fields[name]) for name in fields.keys() & MEMORY.fields.keys()}
    episode = [fields[name] for name in _EPISODE if fields.get(name)]
    fields.setdefault("type", "keyed" if fields.get("key") else "episode" if episode else "fact")
    fields["content"] = without_briefs(fields.get("content") or next(iter(episode), ""))
    if fields.get("key"):
        if held := by_key(ctx, project["id"], fields["key"]):
            return _replace(ctx, held, fields)
    elif not fields["content"].strip():
        raise Invalid("content is empty.", "Give it some text.")
    elif twin := _twin(ctx, project, fields):
        return _repeat(ctx, twin, fields)
    # What the person types needs no review. What they import does.
    reviewed_at = ctx.records.now() if ctx.is_human and not fields.get("source") else None
    thread = "" if ctx.is_human else fields.get("author", ctx.records.actor)
    return ctx.records.insert(MEMORY, project, **{"thread": thread, "reviewed_at": reviewed_at} | fields)


def by_key(ctx: Context, project_id: int, key: str) -> Record | None:
    params = {"project": project_id, "key": MEMORY.fields["key"].clean("key", key)}
    return ctx.records.first(MEMORY, "r.project_id = :project AND r.key = :key AND r.key != ''", params)


def for_brief(ctx: Context, project_id: int, limit: int = 7) -> tuple[list[Record], int]:
    """The pinned and most important memories, and how many are active. The time does not grow with the store."""
    where, order = "r.project_id = :project AND r.status = 'active'", "r.pinned DESC, r.priority DESC, r.id DESC"
    return ctx.records.select(MEMORY, where, {"project": project_id}, order=order, limit=limit), active(ctx, project_id)


def active(ctx: Context, project_id: int | None) -> int:
    """How many active memories a project has, or all projects have."""
    sql = "SELECT total(active) FROM memory_totals WHERE :project IS NULL OR project_id = :project"
    return int(ctx.db.value(sql, {"project": project_id}))


def without_briefs(content: str) -> str:
    """A brief repeats what is stored, so storing one would copy every record in it."""
    if "nexus-brief" not in content and "Nexus brief" not in content:
        return content
    rest, briefs = re.subn(_BRIEF, "", content)
    if briefs and not any(character.isalnum() for character in rest):
        raise Invalid("content is a Nexus brief, and all of that is stored already.", "Store only what is new.")
    return rest.strip() if briefs else content


def _twin(ctx: Context, project: Record, fields: Record) -> Record | None:
    same = {"project_id": project["id"], "key": ""}
    same |= {name: fields.get(name, "") for name in ("content", "type", *_EPISODE)}
    same |= given(thread=fields.get("thread"), created_at=Time().clean("created_at", fields.get("created_at") or None))
    # The plus signs keep SQLite on the index of texts.
    where = "r.project_id = :project_id AND substr(r.content, 1, 200) = substr(:content, 1, 200)"
    where += "".join(f" AND +r.{name} = :{name}" for name in same)
    return ctx.records.first(MEMORY, where, same, order="+r.status, +r.id")


def _repeat(ctx: Context, twin: Record, fields: Record) -> Record:
    # Another spelling of a path that it has is no change, and must not make an old memory look fresh.
    files = [
        name for name in fields.get("files", ()) if entry(anchors.locate(ctx, ctx.place, name)) not in twin["files"]
    ]
    changes = {"tags": [*twin["tags"], *fields.get("tags", ())], "files": [*twin["files"], *files]}
    changes |= {name: max(twin[name], fields[name]) for name in ("priority", "pinned") if name in fields}
    return ctx.records.update(twin, **changes, data=twin["data"] | fields.get("data", {}))


def _replace(ctx: Context, held: Record, fields: Record) -> Record:
    changes = {name: value for name, value in fields.items() if name in MEMORY.fields}
    if fields["content"] != held["content"]:
        changes = {"reviewed_at": ctx.records.now() if ctx.is_human else None} | changes
    return ctx.records.update(held, **{"status": "active", "superseded_by": None} | changes)


@operation("nexus_store_memory", "write", toolset="memory")
def store_memory(
    ctx: Context,
    *,
    content: str,
    priority: float | None = None,
    tags: list[str] | None = None,
    files: list[str] | None = None,
    project: str | None = None,
    created_at: str | None = None,
    thread: str | None = None,
) -> Result:
    """Remember a fact for later sessions.

    Args:
        priority: 0 to 1.
        files: Paths that it is about.
        created_at: ISO time.
        thread: The conversation it came from.
    """
    memory = remember(
        ctx,
        projects.ensure(ctx, project),
        content=content,
        priority=None if priority is None else min(max(priority, 0), 1),
        tags=tags,
        files=files,
        created_at=created_at or None,
        thread=thread or None,
    )
    event = ctx.records.event
    is_new = any(record["ref"] == memory["ref"] and before is None for record, before, _ in event.edits)
    successor = f" by memory:{memory['superseded_by']}" if memory["superseded_by"] else ""
    remark = f"superseded{successor}, so recall leaves it out" if memory["status"] == "superseded" else ""
    event.announce("Remembered" if is_new else "Already remembered as", memory, remark)
    return memory
