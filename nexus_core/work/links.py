"""Typed links between records of any kind, and the rule that tasks never wait for each other in a circle."""

from collections import deque
from collections.abc import Iterable

from nexus_core.errors import Invalid
from nexus_core.runtime.context import Context
from nexus_core.store.events import label
from nexus_core.store.fields import LIST_LIMIT
from nexus_core.store.kinds import LINK, Kind, Record

AUTOMATIC = ("auto-linked", "semantic-linked", "Sequential in", "Shared terms:", "Shared tag:")
"""How the note of a link that no one chose begins: ours first, then those in Cartographer's files."""

_ENDS = 'r."from" = :from AND r."to" = :to'


def is_automatic(record: Record) -> bool:
    return record["kind"] == LINK.name and record["note"].startswith(AUTOMATIC)


def between(ctx: Context, source: Record, target: Record) -> list[Record]:
    return ctx.records.select(LINK, _ENDS, {"from": source["ref"], "to": target["ref"]})


def connect(ctx: Context, source: Record, rel: str, target: Record, note: str = "") -> Record:
    """Link two records, once. Linking them again can only change the note."""
    if existing := next((link for link in between(ctx, source, target) if link["rel"] == rel), None):
        return ctx.records.update(existing, note=note) if note else existing
    ends = {"from": source["ref"], "to": target["ref"]}
    link = ctx.records.insert(LINK, {"id": source["project_id"]}, rel=rel, note=note, **ends)
    refuse_cycle(ctx, link)
    return link


def replace(ctx: Context, source: Record, rel: str, kind: Kind, ids: Iterable[int], field: str) -> None:
    """Make a record's links of one type lead to exactly these records."""
    wanted = list(dict.fromkeys(ids))
    if len(wanted) > LIST_LIMIT:
        raise Invalid(f"{field} has {len(wanted):,} items; the limit is {LIST_LIMIT:,}.", "Pass fewer.")
    targets = {target["ref"]: target for target in (ctx.records.get(kind, id, field) for id in wanted)}
    for link in ctx.records.select(LINK, 'r."from" = :from AND r.rel = :rel', {"from": source["ref"], "rel": rel}):
        if link["to"] not in targets:
            ctx.records.delete(link)
    for target in targets.values():
        connect(ctx, source, rel, target)


def around(ctx: Context, record: Record, limit: int = 50) -> list[Record]:
    """A record's links in both directions, each with `other`, the label of the far end."""
    found = ctx.records.select(LINK, 'r."from" = :ref OR r."to" = :ref', {"ref": record["ref"]}, limit=limit)
    for link in found:
        other = ctx.records.find(link["to"] if link["from"] == record["ref"] else link["from"])
        link["other"] = label(other) if other else ""
    return found


def refuse_cycle(ctx: Context, link: Record) -> None:
    """Raise if this link closes a circle of tasks. It walks backwards, so a new task costs one step."""
    if link["rel"] != "depends_on" or not link["from"].startswith("task:"):
        return
    waits_for, queue = {link["from"]: ""}, deque([link["from"]])
    while queue and link["to"] not in waits_for:
        ref = queue.popleft()
        for waiting in ctx.db.column(
            """SELECT "from" FROM links WHERE "to" = :to AND rel = 'depends_on'""", {"to": ref}
        ):
            if waiting not in waits_for:
                waits_for[waiting] = ref
                queue.append(waiting)
    if link["to"] in waits_for:
        circle = [link["from"], link["to"]]
        while waits_for[circle[-1]]:
            circle.append(waits_for[circle[-1]])
        path = " → ".join(circle if len(circle) <= 10 else [*circle[:5], "…", *circle[-4:]])
        raise Invalid(f"depends_on would make a cycle: {path}.", "Remove one of those dependencies first.")
