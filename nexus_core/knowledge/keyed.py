"""The `mem_*` operations: memories that have a key, read by that key or by its start."""

import json
from typing import Any

from nexus_core.errors import Invalid, NotFound
from nexus_core.knowledge import memories
from nexus_core.masking import mask_value
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import LINE_LIMIT, Text, shown
from nexus_core.store.kinds import Record
from nexus_core.store.kinds.memory import MEMORY
from nexus_core.text import one_line
from nexus_core.work import filters, projects

_KEY = Text(LINE_LIMIT, required=True)
_KEYED = "r.key != '' AND +r.status = 'active'"


def _with_value(memory: Record) -> Record:
    return memory | {"value": memory["content"]}


def _require(ctx: Context, key: str, project: str | None) -> Record:
    if (project or "").strip() == projects.ALL:
        raise Invalid('project cannot be "*" with a key, as each project has its own.', "Name one, or use prefix.")
    found = projects.find(ctx, project)
    if memory := memories.by_key(ctx, found["id"] if found else 0, _KEY.clean("key", key)):
        return _with_value(memory)
    raise NotFound(f"key: nothing is stored under {shown(key)}.", "List the keys with mem_list; letter case counts.")


def _origin(memory: Record) -> str:
    remarks = [remark for remark in render.remarks(memory) if not remark.startswith("key ")]
    return "; ".join([memory["ref"], *remarks, render.byline(memory)])


def _text(result: Result) -> str:
    if "items" in result:
        return render.listing(result, lambda m: f"{one_line(m['key'])} = {one_line(m['value'], 400)} ({_origin(m)})")
    return f"{one_line(result['key'])} ({_origin(result)}):\n{result['value']}"


@operation("mem_store", "write", toolset="memory")
def store(ctx: Context, *, key: str, value: Any, tags: list[str] | None = None, project: str | None = None) -> Result:
    """Store a value under a key, such as deploy/region. A key that is in use gets the new value; undo restores it."""
    key = _KEY.clean("key", key)
    value = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    found = projects.ensure(ctx, project)
    verb = "Replaced" if memories.by_key(ctx, found["id"], key) else "Stored"
    memory = memories.remember(ctx, found, key=key, content=mask_value(key, value), tags=tags)
    if ctx.records.event.edits:
        ctx.records.event.describe(f"{verb} {memory['ref']} under {one_line(key)}", memory)
    return _with_value(memory)


@operation("mem_recall", "read", toolset="memory", text=_text)
def read(
    ctx: Context, *, key: str = "", prefix: str = "", project: str | None = None, limit: int = 50, offset: int = 0
) -> Result:
    """Read the value under a key, or the values of all keys that start with a prefix."""
    if bool(key) == bool(prefix):
        raise Invalid("Give either key or prefix.", "To search by meaning, use nexus_recall_memory.")
    if key:
        return _require(ctx, key, project)
    return list_keys(ctx, prefix=prefix, project=project, limit=limit, offset=offset)


@operation("mem_list", "read", toolset="memory", text=_text)
def list_keys(
    ctx: Context,
    *,
    prefix: str = "",
    tag: str | None = None,
    project: str | None = None,
    limit: int = 50,
    offset: int = 0,
) -> Result:
    """List keys and their values, newest first."""
    where, params = filters.matching(ctx, MEMORY, project, tag=tag)
    params["prefix"] = Text(LINE_LIMIT).clean("prefix", prefix)
    where += f" AND {_KEYED} AND r.key >= :prefix AND substr(r.key, 1, length(:prefix)) = :prefix"
    page = ctx.records.page(MEMORY, where, params, order="r.updated_at DESC, r.id DESC", limit=limit, offset=offset)
    return page | {"items": [_with_value(memory) for memory in page["items"]]}


@operation("mem_delete", "write", toolset="memory")
def delete(ctx: Context, *, key: str, project: str | None = None) -> Result:
    """Delete a key and its value. nexus_undo brings them back."""
    memory = _require(ctx, key, project)
    ctx.records.delete(memory)
    ctx.records.event.describe(f"Deleted {memory['ref']} under {one_line(memory['key'])}", memory)
    return memory


def summary(ctx: Context, where: str, params: dict[str, Any]) -> Result:
    """The number, dates and commonest tags of some memories."""
    (row,) = ctx.db.rows(f"SELECT count(*), min(created_at), max(created_at) FROM memories r WHERE {where}", params)
    tags = ctx.db.rows(
        f"SELECT casefold(t.value), count(*) FROM memories r, json_each(r.tags) t WHERE {where}"
        " GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10",
        params,
    )
    return {"total": row[0], "oldest": row[1], "newest": row[2], "tags": dict(map(tuple, tags))}


@operation("mem_stats", "read", toolset="memory")
def stats(ctx: Context, *, project: str | None = None) -> Result:
    """Count the keys, and give their values' size, their dates and their commonest tags."""
    where, params = projects.scope(ctx, project)
    where += f" AND {_KEYED}"
    size = ctx.db.value(f"SELECT total(length(CAST(content AS BLOB))) FROM memories r WHERE {where}", params)
    return summary(ctx, where, params) | {"bytes": int(size)}
