"""Building the conditions of list operations."""

from typing import Any

from nexus_core.runtime.context import Context
from nexus_core.store.kinds import Kind
from nexus_core.work import projects


def matching(
    ctx: Context, kind: Kind, project: str | None, *, tag: str | None = None, **equal: Any
) -> tuple[str, dict[str, Any]]:
    """Records in a project that have the tag and whose fields equal the values. None matches anything."""
    where, params = projects.scope(ctx, project)
    for name, value in equal.items():
        if value is not None:
            where += f" AND r.{name} = :{name}"
            params[name] = kind.fields[name].clean(name, value)
    if tag:
        where += " AND EXISTS (SELECT 1 FROM json_each(r.tags) WHERE casefold(ltrim(value, '#')) = :tag)"
        params["tag"] = tag.strip().lstrip("#").casefold()
    return where, params
