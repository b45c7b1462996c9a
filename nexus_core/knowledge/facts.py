"""The `memory_semantic_*` operations: the memories that are plain facts."""

from typing import Any

from nexus_core.knowledge import memories
from nexus_core.knowledge.recall import recall
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.kinds import Record
from nexus_core.store.kinds.memory import MEMORY
from nexus_core.text import one_line
from nexus_core.work import filters, projects


def _with_metadata(memory: Record) -> Record:
    return memory | {"metadata": memory["data"]}


def _text(page: Result) -> str:
    def line(fact: Record) -> str:
        return render.line(fact, 1_000) + (f"\n  why: {one_line(fact['why'])}" if fact.get("why") else "")

    return render.listing(page, line)


@operation("memory_semantic_store", "write", toolset="memory")
def store(
    ctx: Context,
    *,
    content: str,
    tags: list[str] | None = None,
    metadata: dict[str, Any] | None = None,
    files: list[str] | None = None,
    project: str | None = None,
) -> Result:
    """Remember a fact, as nexus_store_memory does.

    Args:
        metadata: Any JSON to keep with it.
        files: Paths that it is about.
    """
    found = projects.ensure(ctx, project)
    return _with_metadata(memories.remember(ctx, found, content=content, tags=tags, data=metadata, files=files))


@operation("memory_semantic_search", "read", toolset="memory", text=_text, atomic=False)
def search(
    ctx: Context,
    *,
    query: str,
    tags: list[str] | None = None,
    project: str | None = None,
    limit: int = 5,
    offset: int = 0,
) -> Result:
    """Find facts, best first: by keywords, and by meaning too once the user has run `nexus index`."""
    page = recall(ctx, query, project=project, type="fact", tags=tags, limit=limit, offset=offset)
    return page | {"items": [_with_metadata(memory) for memory in page["items"]]}


@operation("memory_semantic_list", "read", toolset="memory", text=_text)
def list_facts(
    ctx: Context, *, tag: str | None = None, project: str | None = None, limit: int = 30, offset: int = 0
) -> Result:
    """List the facts that are not superseded, newest first."""
    where, params = filters.matching(ctx, MEMORY, project, tag=tag, type="fact", status="active")
    page = ctx.records.page(MEMORY, where, params, order="r.created_at DESC, r.id DESC", limit=limit, offset=offset)
    return page | {"items": [_with_metadata(memory) for memory in page["items"]]}
