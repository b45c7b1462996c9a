"""Finding the memories that answer a question."""

from collections.abc import Sequence

from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store import text_index
from nexus_core.store.kinds.memory import MEMORY
from nexus_core.store.records import check_window
from nexus_core.work import projects


def recall(
    ctx: Context,
    query: str,
    *,
    project: str | None = None,
    type: str | None = None,
    tags: Sequence[str] | None = None,
    superseded: bool = False,
    limit: int = 5,
    offset: int = 0,
) -> Result:
    """A page of memories, best first, each with its `score` and `why` it matched. A hit has all of `tags`."""
    check_window(limit, offset)
    _, params = projects.scope(ctx, project)
    matches, _ = text_index.search(ctx.db, query, project_id=params.get("project"), kinds=[MEMORY], limit=1_000)
    wanted = {tag.lstrip("#").casefold() for tag in tags or ()}
    hits = [
        memory | {"score": 1 / place, "why": "words"}
        for place, memory in enumerate(ctx.records.load(MEMORY, [id for _, id, _ in matches]), start=1)
        if type in (None, memory["type"])
        and (superseded or memory["status"] == "active")
        and wanted <= {tag.lstrip("#").casefold() for tag in memory["tags"]}
    ]
    return {"items": hits[offset : offset + limit], "total": len(hits)}
