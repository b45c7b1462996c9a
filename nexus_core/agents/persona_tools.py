"""Listing, finding, saving and deleting personas. None of these calls a model."""

from collections import Counter

from nexus_core.knowledge import personas, shelves
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import LINE_LIMIT, Text
from nexus_core.store.library import Entry
from nexus_core.store.records import check_window, given
from nexus_core.text import one_line, who
from nexus_core.work import revisions


def _line(persona: Result) -> str:
    return f"{persona['name']} ({one_line(persona['domain'])}): {one_line(persona['description'], 300)}"


def _listing(page: Result) -> str:
    return render.listing(page, _line)


def _page(found: list[Entry], domain: str | None, limit: int, offset: int) -> Result:
    check_window(limit, offset)
    found = [each for each in found if not domain or personas.domain(each) == domain.strip().lower()]
    items = [personas.as_record(persona) for persona in found[offset : offset + limit]]
    for item in items:
        del item["instructions"], item["front_matter"]
    return {"items": items, "total": len(found)}


@operation("agent_catalog", "read", toolset="agents", text=_listing)
def catalog(ctx: Context, *, domain: str | None = None, limit: int = 100, offset: int = 0) -> Result:
    """List the personas in the library: specialist roles to delegate to. catalog_search finds more to install."""
    return _page(
        sorted(personas.everyone(ctx), key=lambda each: (personas.domain(each), each["name"])), domain, limit, offset
    )


@operation("agent_search", "read", toolset="agents", text=_listing)
def search(ctx: Context, *, query: str, domain: str | None = None, limit: int = 10, offset: int = 0) -> Result:
    """Find the personas that suit a job, best first."""
    found = personas.everyone(ctx)
    labelled = [each | {"tags": [*each["tags"], each["domain"]]} for each in found]
    order = shelves.rank(labelled, Text(LINE_LIMIT).clean("query", query))
    return _page([found[index] for index in order], domain, limit, offset)


def _full_text(persona: Result) -> str:
    source = f"By {who(persona['author'])}" if persona["author"] else "Edited by hand"
    model = f" Model: {one_line(persona['model'])}." if persona["model"] else ""
    return f"{_line(persona)}\n{source}; stored reference data.{model}\n\n{persona['instructions']}"


@operation("agent_load", "read", toolset="agents", text=_full_text)
def load(ctx: Context, *, name: str) -> Result:
    """Read a persona's full instructions, to take the role yourself. No model is called."""
    return personas.as_record(personas.require(ctx, name))


def _domains_text(page: Result) -> str:
    lines = [one_line(f"{item['domain']}: {', '.join(item['personas'])}", 500) for item in page["items"]]
    return "\n".join(lines + render.remainder(page)) or "None found."


@operation("agent_domains", "read", toolset="agents", text=_domains_text)
def domains(ctx: Context, *, limit: int = 100, offset: int = 0) -> Result:
    """List the domains that the personas cover, largest first."""
    check_window(limit, offset)
    found = personas.everyone(ctx)
    sizes = Counter(sorted(map(personas.domain, found))).most_common()
    items = [
        {"domain": name, "count": size, "personas": [each["name"] for each in found if personas.domain(each) == name]}
        for name, size in sizes[offset : offset + limit]
    ]
    return {"items": items, "total": len(sizes)}


@operation("agent_create", "write", toolset="agents")
def create(
    ctx: Context,
    *,
    name: str = "",
    description: str | None = None,
    instructions: str | None = None,
    domain: str | None = None,
    tags: list[str] | None = None,
    model: str | None = None,
    markdown: str | None = None,
    replace: bool = False,
) -> Result:
    """Save a persona, a reusable role with its system prompt, for all projects.

    Args:
        description: What it is good at. Tasks are routed by this.
        instructions: Its system prompt.
        markdown: A subagent's whole file, with front matter, instead of the other arguments. Its own name wins.
        replace: Change the given fields of a persona that exists. nexus_undo reverses it.
    """
    fields = {} if markdown is None else personas.from_markdown(markdown, name)
    fields |= given(name=fields.get("name") or name, description=description, instructions=instructions)
    fields |= given(domain=domain, tags=tags, model=model)
    with personas.opened(ctx) as library:
        old = library.get(personas.SHELF, fields.get("name", "")) if replace else None
        return personas.store(ctx, library, (old or {}) | fields, replace=replace)


@operation("agent_delete", "write", toolset="agents")
def delete(ctx: Context, *, name: str) -> Result:
    """Delete a persona. nexus_undo brings it back. Agents that were spawned from it stay; nero_kill removes those."""
    with personas.opened(ctx) as library:
        persona = shelves.require(library, personas.SHELF, name.removeprefix(personas.PREFIX))
        personas.protect(ctx, persona)
        revisions.remove(ctx, library, personas.SHELF, persona)
    return personas.as_record(persona) | {"receipt": ctx.records.event.message}
