"""What a reader must know before trusting a record: that its code has changed, or that a decision contradicts it."""

import json
from collections.abc import Sequence

from nexus_core.knowledge import anchors
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.store.kinds import DECISION, Record
from nexus_core.text import one_line
from nexus_core.work import projects

Pairs = dict[tuple[int, int], str]
"""The ids of two decisions, the lower first, with the note on their link. The newest link leads."""


def flagged(ctx: Context, records: Sequence[Record], reasons: dict[str, str] | None = None) -> list[Record]:
    """The records, each decision and memory with `stale` and `stale_reason`, and each decision with `contradicts`.

    Args:
        reasons: From `anchors.staleness`. By default, what the last check found, which asks neither git nor a file.
    """
    reasons = anchors.last_staleness(ctx, records) if reasons is None else reasons
    refs = [record["ref"] for record in records if record["kind"] == DECISION.name]
    among = "IN (SELECT value FROM json_each(:refs))"
    pairs = _pairs(ctx, f'l."from" {among} OR l."to" {among}', {"refs": json.dumps(refs)}) if refs else {}
    rivals: dict[int, list[int]] = {}
    for low, high in sorted(pairs):
        rivals.setdefault(low, []).append(high)
        rivals.setdefault(high, []).append(low)

    def flags(record: Record) -> Record:
        stale = {"stale": record["ref"] in reasons, "stale_reason": reasons.get(record["ref"], "")}
        if record["kind"] == DECISION.name:
            return stale | {"contradicts": rivals.get(record["id"], [])}
        return stale if record["kind"] == "memory" else {}

    return [record | flags(record) for record in records]


def marks(record: Record) -> str:
    """The flags in words, to follow a line about the record."""
    stale = f" [stale: {one_line(record['stale_reason'], 160)}]" if record.get("stale") else ""
    rivals = one_line(", ".join(f"decision:{id}" for id in record.get("contradicts", ())), 80)
    return stale + f" [contradicts {rivals}]" * bool(rivals)


def line(record: Record, width: int = 200) -> str:
    return render.line(record | {"stale_reason": ""}, width) + marks(record)


def contradictions(ctx: Context, project: str | None) -> Pairs:
    """The pairs that are linked as contradicting and not yet settled, with either side in the project."""
    _, params = projects.scope(ctx, project)
    return _pairs(ctx, ":project IN (a.project_id, b.project_id)" if params else "1", params)


def _pairs(ctx: Context, where: str, params: Record) -> Pairs:
    joins = "".join(
        f""" CROSS JOIN decisions {name} ON {name}.id = CAST(substr(l."{end}", 10) AS INTEGER)"""
        f""" AND +l."{end}" GLOB 'decision:*' AND {name}.lifecycle != 'deprecated'"""
        for name, end in (("a", "from"), ("b", "to"))
    )
    pairs: Pairs = {}
    for low, high, note in ctx.db.rows(
        f"SELECT min(a.id, b.id), max(a.id, b.id), l.note FROM links l{joins}"
        f" WHERE +l.rel = 'contradicts' AND a.id != b.id AND ({where}) ORDER BY +l.id DESC",
        params,
    ):
        pairs.setdefault((low, high), note)
    return pairs
