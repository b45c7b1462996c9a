"""Indexing the folders and git URLs in the setting `catalog_sources`."""

import json
import os
from pathlib import Path

from nexus_core import clock
from nexus_core.adapters import checkouts
from nexus_core.errors import Busy, Forbidden, Invalid, Unavailable
from nexus_core.gateway.catalog import reader
from nexus_core.knowledge import skills
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.terms import index_terms
from nexus_core.text import count, one_line

HOW_TO_ADD = "The user lists folders or git URLs under catalog_sources in config.toml."
_INDEXED = 20_000


def configured(ctx: Context) -> dict[str, str]:
    """Each source by its label, which holds no login. A relative folder starts from Nexus's home."""
    found = {}
    for source in ctx.settings.words("catalog_sources"):
        if not checkouts.is_url(source):
            source = os.path.normpath(os.path.join(ctx.home, os.path.expanduser(source)))
        found[checkouts.label(source)] = source
    return found


def _index(ctx: Context, label: str, source: str) -> None:
    folder, revision = Path(source), ""
    if checkouts.is_url(source):
        folder, revision, _ = checkouts.fetch(ctx.home, source, check=ctx.check)
    entries, skipped = reader.read(folder, ctx.check)
    terms = [
        (each["name"], f"{each['description']} {each['domain']} {each.pop('tags')}", each["text"][:_INDEXED])
        for each in entries
    ]
    rows = [tuple(map(index_terms, texts)) for texts in progress.track("Indexing", terms)]
    state = {
        "source": label,
        "revision": revision,
        "fetched_at": clock.stamp(ctx.clock()),
        "skipped": json.dumps(skipped),
    }
    with ctx.db.transaction():
        ctx.db.rows("DELETE FROM catalog_sources WHERE source = :source", state)
        ctx.db.insert("catalog_sources", state)
        ids = [ctx.db.insert("catalog_entries", entry | {"source": label}) for entry in entries]
        ctx.db.many(
            "INSERT INTO catalog_index (rowid, name, summary, body) VALUES (?, ?, ?, ?)",
            [(id, *row) for id, row in zip(ids, rows, strict=True)],
        )


def _state(ctx: Context, label: str) -> Result:
    this = {"source": label}
    rows = ctx.db.rows("SELECT * FROM catalog_sources WHERE source = :source", this)
    state: Result = this | {"revision": "", "skipped": "[]", "error": ""}
    state |= dict(rows[0]) if rows else {"fetched_at": None}
    kinds = ctx.db.column("SELECT kind FROM catalog_entries WHERE source = :source", this)
    return state | {
        "skipped": json.loads(state["skipped"]),
        "skills": kinds.count("skill"),
        "personas": kinds.count("persona"),
    }


def _sources_text(result: Result) -> str:
    lines = []
    for item in result["items"]:
        held = "never fetched"
        if item["fetched_at"]:
            held = f"{count(item['skills'], 'skill')}, {count(item['personas'], 'persona')}"
            held += f", fetched {clock.local(item['fetched_at'])}" + f" at {item['revision'][:8]}" * bool(
                item["revision"]
            )
        lines += [f"{item['source']}: {held}", *[f"  The last fetch failed: {item['error']}"] * bool(item["error"])]
        lines += [f"  skipped {each['path']}: {each['reason']}" for each in item["skipped"][:5]]
        lines += [f"  and {len(item['skipped']) - 5:,} more"] * (len(item["skipped"]) > 5)
    return "\n".join(lines) or f"The catalog has no sources. {HOW_TO_ADD}"


@operation(
    "catalog_fetch", "write", "files", "network", toolset="workspace", text=_sources_text, atomic=False, long=True
)
def fetch(ctx: Context, *, source: str = "") -> Result:
    """Refresh the catalog of personas and skills from the folders and git URLs that the user configured.

    Args:
        source: One of those, or a part of its name. Default: all.
    """
    sources = configured(ctx)
    if not sources:
        raise Invalid("The catalog has no sources.", HOW_TO_ADD)
    wanted = checkouts.label(source)
    chosen = [wanted] if wanted in sources else [label for label in sources if wanted.lower() in label.lower()]
    if not chosen:
        raise Forbidden(f"{one_line(wanted)} is not one of the catalog's sources.", HOW_TO_ADD)
    failures = []
    for done, label in enumerate(chosen):
        progress.tell(f"Fetching {label}", done, len(chosen))
        try:
            _index(ctx, label, sources[label])
        except (Invalid, Unavailable, Busy) as error:
            failures.append(error)
            ctx.db.rows(
                "INSERT INTO catalog_sources (source, error) VALUES (:source, :error)"
                " ON CONFLICT (source) DO UPDATE SET error = :error",
                {"source": label, "error": error.message},
            )
    kept = {"kept": json.dumps(list(sources))}
    ctx.db.rows("DELETE FROM catalog_sources WHERE source NOT IN (SELECT value FROM json_each(:kept))", kept)
    if len(failures) == len(chosen):
        raise failures[0]
    return {"items": [_state(ctx, label) for label in chosen], "total": len(chosen)}


def _status_text(result: Result) -> str:
    names = one_line(", ".join(result["library_skills"]), 500)
    return f"{_sources_text(result)}\nSkills in the library: {names or 'none'}"


@operation("catalog_status", "read", toolset="workspace", text=_status_text, atomic=False)
def status(ctx: Context) -> Result:
    """The catalog's sources, with their counts and age, and the skills that the library holds already."""
    items = [_state(ctx, label) for label in configured(ctx)]
    with skills.opened(ctx) as library:
        names = [skill["name"] for skill in library.all(skills.SHELF)]
    return {"items": items, "total": len(items), "library_skills": names}
