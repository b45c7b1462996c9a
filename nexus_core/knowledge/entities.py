"""Entities: named things with observations. Their relations are links, so they share one graph with decisions."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from nexus_core.errors import Invalid
from nexus_core.runtime.context import Context
from nexus_core.store.fields import LINE_LIMIT, NAME_LIMIT, Text, shown
from nexus_core.store.kinds import KINDS, LINK, RELATIONS, Record, parse_ref
from nexus_core.store.kinds.state import ENTITY
from nexus_core.work import links


def fold(name: str, field: str = "name") -> str:
    """A name without the differences that people do not see: case, spacing and Unicode form."""
    cleaned = Text(LINE_LIMIT, required=True).clean(field, name)
    return ENTITY.fields["folded_name"].clean(field, unicodedata.normalize("NFC", " ".join(cleaned.casefold().split())))


def is_ref(text: str) -> bool:
    """Only the exact form counts, so `task 12` and `redis:6379` are names."""
    found = re.fullmatch(r"([a-z]+):\d{1,15}", text.strip())
    return bool(found and found[1] in KINDS)


def named(ctx: Context, project: Record, name: str, field: str = "name") -> list[Record]:
    """The entity with this name. There are several, oldest first, only after projects or stores were merged."""
    params = {"project": project["id"], "name": fold(name, field)}
    return ctx.records.select(ENTITY, "r.project_id = :project AND r.folded_name = :name", params, order="r.id")


def upsert(
    ctx: Context,
    project: Record,
    name: str,
    *,
    type: str = "",
    observations: Sequence[str] = (),
    properties: dict[str, Any] | None = None,
) -> Record:
    """Create an entity, or add to the one with that name. A property set to None is removed."""
    found = named(ctx, project, name)
    known: Record = {"type": "", "observations": [], "properties": {}}
    for source in (*found, {"type": type.strip(), "observations": observations, "properties": properties or {}}):
        known["type"] = source["type"] or known["type"]
        known["observations"] += ENTITY.fields["observations"].clean("observations", source["observations"])
        known["properties"] |= ENTITY.fields["properties"].clean("properties", source["properties"])
    known["observations"] = list(dict.fromkeys(known["observations"]))
    known["properties"] = {key: value for key, value in known["properties"].items() if value is not None}
    if not found:
        return ctx.records.insert(ENTITY, project, name=name, folded_name=fold(name), **known)
    entity = ctx.records.update(found[0], **known)
    for twin in found[1:]:
        _absorb(ctx, entity, twin)
    return entity


def end(ctx: Context, project: Record, name_or_ref: str, field: str) -> Record:
    """The record at one end of a relation: the one with that ref, or the entity with that name, created if new."""
    if is_ref(name_or_ref):
        return ctx.records.get(*parse_ref(name_or_ref, field), field)
    if not named(ctx, project, name_or_ref, field):
        ctx.records.event.notices.append(f"new entity {shown(name_or_ref)}")
    return upsert(ctx, project, name_or_ref)


def relation_name(rel: str, field: str = "relation") -> str:
    """`Depends on`, `depends-on` and `depends_on` are one relation."""
    return re.sub(r"[\s_-]+", "_", Text(NAME_LIMIT, required=True).clean(field, rel).lower())


def relate(ctx: Context, source: Record, rel: str, target: Record, note: str = "") -> Record:
    """Link two records by a relation of any name, once."""
    rel, kinds = relation_name(rel), (source["kind"], target["kind"])
    if unfit := {"project", "link"}.intersection(kinds):
        raise Invalid(f"A {unfit.pop()} cannot be an end of a relation.", "Name an entity or another kind of record.")
    # The board reads these two relations of a task, and decisions have a fixed set that the graph gives a meaning.
    needed = {"depends_on": "task", "implements": "decision"}.get(rel) if kinds[0] == "task" else None
    if needed not in (None, kinds[1]):
        raise Invalid(f"A task's {rel} must lead to a {needed}, not {target['ref']}.", "Use another, such as uses.")
    if kinds == ("decision", "decision") and rel not in RELATIONS:
        raise Invalid(f"relation cannot be {shown(rel)} between decisions.", f"Use one of: {', '.join(RELATIONS)}.")
    return links.connect(ctx, source, rel, target, note)


def _absorb(ctx: Context, entity: Record, twin: Record) -> None:
    for link in ctx.records.select(LINK, 'r."from" = :ref OR r."to" = :ref', {"ref": twin["ref"]}):
        source, target = (
            entity if ref == twin["ref"] else ctx.records.get(*parse_ref(ref)) for ref in (link["from"], link["to"])
        )
        links.connect(ctx, source, link["rel"], target, link["note"])
    ctx.records.delete(twin)
