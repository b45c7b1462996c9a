"""The agents' memory bus, which is the project's shared memory read and written by key."""

import json
from typing import Any

from nexus_core.knowledge import keyed
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.text import count, one_line
from nexus_core.workspace.files import change


@operation("nero_memory_write", "write", toolset="agents")
def write(ctx: Context, *, key: str, value: Any, tags: list[str] | None = None, project: str | None = None) -> Result:
    """Share a value with every agent, under a key such as findings.auth."""
    return keyed.store.function(ctx, key=key, value=value, tags=tags, project=project)


@operation("nero_memory_read", "read", toolset="agents", text=keyed.read.text)
def read(
    ctx: Context, *, key: str = "", prefix: str = "", project: str | None = None, limit: int = 50, offset: int = 0
) -> Result:
    """Read the agents' shared memory: one key, the keys that start with a prefix, or all of them."""
    if key:
        return keyed.read(ctx, key=key, project=project)
    return keyed.list_keys(ctx, prefix=prefix, project=project, limit=limit, offset=offset)


@operation("nero_memory_dump", "write", "files", toolset="agents", atomic=False)
def dump(ctx: Context, *, output_path: str, prefix: str = "", project: str | None = None) -> Result:
    """Save the agents' shared memory, or the keys that start with a prefix, as a JSON file in the workspace."""
    found = keyed.list_keys(ctx, prefix=prefix, project=project, limit=10**9)
    fields = ("key", "value", "tags", "author", "updated_at", "ref", "project")
    page = {"items": [{name: item[name] for name in fields} for item in found["items"]], "total": found["total"]}
    written = change.write.function(ctx, path=output_path, content=json.dumps(page, ensure_ascii=False, indent=2))
    entries = count(found["total"], "entry", "entries")
    return written | {"entries": found["total"], "receipt": f"Saved {entries}. {one_line(written['receipt'], 600)}"}
