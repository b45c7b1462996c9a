"""The file of the reference MCP memory server: one entity or relation on each line."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from nexus_core.errors import Invalid
from nexus_core.knowledge import entities
from nexus_core.store.fields import shown
from nexus_core.store.kinds.state import ENTITY
from nexus_core.transfer import sources
from nexus_core.transfer.job import ITEM_LIMIT, Item, Job, naming


def read(job: Job) -> None:
    path = sources.file_in(job.path, "memory.jsonl", "memory.json")
    found: dict[str, Item] = {}
    relations = []
    job.expect(sum(1 for _ in islice(_entries(path), ITEM_LIMIT + 1)))
    for place, value in _entries(path):
        where = f"{path.name}, {place}"
        with naming(where):
            row = sources.as_object(value)
            sort = sources.text(row, "type").strip().lower()
            if sort == "relation":
                relations.append((where, row))
            elif sort == "entity":
                name = sources.text(row, "name")
                folded, facts = entities.fold(name), sources.as_list(row.get("observations"), "observations")
                if twin := found.get(folded):
                    twin.fields["observations"] += facts
                    job.note(where, f"joined with {shown(twin.fields['name'])}, since names here ignore case")
                    continue
                fields = {"folded_name": folded, "type": sources.text(row, "entityType"), "observations": facts}
                item = Item(f"mcp-memory:{folded}", ENTITY, where, fields, per_project=True, same_by="folded_name")
                item.fields |= {"name": name, "created_at": sources.modified(path)}
                job.add(found.setdefault(folded, item))
            elif sort:
                job.skip(where, f"type {shown(sort)} is neither entity nor relation")
            else:
                raise Invalid("it has no type.", "Check that this is the memory server's file.")
    for item in found.values():
        item.initial["name"] = item.fields.pop("name")
    for where, row in relations:
        with naming(where):
            source, target = (found.get(entities.fold(sources.text(row, end), end)) for end in ("from", "to"))
            if not source or not target:
                job.skip(where, f"there is no entity {shown(row['to' if source else 'from'])}")
            elif source is target:
                job.skip(where, "it relates an entity to itself")
            else:
                rel = entities.relation_name(sources.text(row, "relationType"), "relationType")
                job.link(source, rel, target, where)


def _entries(path: Path) -> Iterator[tuple[str, Any]]:
    """The file's lines or, if someone saved them as one list or as `read_graph` returns them, the members of that."""
    text, whole = sources.read_text(path), None
    with suppress(Invalid):
        whole = sources.parse_json(text, path)
    if isinstance(whole, dict) and "entities" in whole:
        for name, sort in (("entities", "entity"), ("relations", "relation")):
            for number, row in enumerate(sources.as_list(whole.get(name), name), start=1):
                yield f"{sort} {number}", row | {"type": sort} if isinstance(row, dict) else row
        return
    if isinstance(whole, list):
        yield from ((f"item {number}", row) for number, row in enumerate(whole, start=1))
        return
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            yield f"line {number}", sources.parse_json(line, path, number)
