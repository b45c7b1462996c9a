"""How an agent reaches the operations that its client was not shown."""

import json
from typing import Any

from nexus_core.errors import Forbidden
from nexus_core.runtime import catalog, tool_ranking, toolsets
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.records import check_window
from nexus_core.text import one_line


def _found_text(result: Result) -> str:
    lines = [
        f"{item['name']}({', '.join(item['input_schema']['properties'])}): {one_line(item['description'], 160)}"
        + ("" if item["enabled"] else f" [needs the user to enable the toolset {item['toolset']}]")
        for item in result["items"]
    ]
    return "\n".join(lines) or "No tool matches. Try other words."


def may_run(ctx: Context, name: str) -> bool:
    found = catalog.entries().get(name)
    if found is None or (ctx.tools is not None and name not in ctx.tools):
        return False
    reachable = ctx.toolsets is None or not toolsets.is_guarded(found["effects"])
    return reachable or toolsets.is_listed(ctx.toolsets or (), name, found["toolset"])


def _entry(ctx: Context, found: catalog.Entry) -> catalog.Entry:
    return catalog.public(found) | {"enabled": may_run(ctx, found["name"])}


@operation("tool_search", "read", toolset="spine", text=_found_text, atomic=False)
def tool_search(ctx: Context, *, query: str, limit: int = 8, offset: int = 0) -> Result:
    """Find more tools by purpose: notes, undo, files, git, web, agents, jobs."""
    check_window(limit, offset)
    entries = [found for name, found in catalog.entries().items() if ctx.tools is None or name in ctx.tools]
    ranked = tool_ranking.rank(entries, query) if query.strip() else entries
    return {"items": [_entry(ctx, found) for found in ranked[offset : offset + limit]], "total": len(ranked)}


def _schemas_text(result: Result) -> str:
    return "\n\n".join(
        f"{item['name']}: {item['description']}\n"
        + json.dumps(item["input_schema"], ensure_ascii=False, separators=(",", ":"))
        + ("" if item["enabled"] else f"\nNeeds the user to enable the toolset {item['toolset']}.")
        for item in result["items"]
    )


@operation("tool_load", "read", toolset="spine", text=_schemas_text, atomic=False)
def tool_load(ctx: Context, *, names: list[str] | None = None, name: str = "") -> Result:
    """Get schemas of tools that tool_search found."""
    items = [
        _entry(ctx, catalog.entry(each)) for each in dict.fromkeys([*(names or ()), *filter(None, [name])] or [""])
    ]
    return {"items": items, "total": len(items)}


def _called_text(result: Result) -> str:
    return catalog.load(result["tool"]).text(result)


@operation("tool_call", "write", toolset="spine", text=_called_text, atomic=False)
def tool_call(ctx: Context, *, name: str, arguments: dict[str, Any] | None = None) -> Result:
    """Run a tool that tool_search found."""
    found = catalog.entry(name)
    if name == "tool_call":
        raise Forbidden("name cannot be tool_call.", "Name the tool itself.")
    # The client must see a guarded tool's own name, or the user's approval of this one would cover them all.
    if ctx.toolsets is not None and toolsets.is_guarded(found["effects"]):
        toolsets.require(ctx.toolsets, name, found["toolset"], found["effects"])
        if not toolsets.is_listed(["core"], name, ""):
            raise Forbidden(f"{name} needs the client's approval.", "Call it directly, by its own name.")
    # The dispatcher makes the call, so that it gets its own time limit and its own line in the history.
    return {"tool": name, "arguments": arguments}
