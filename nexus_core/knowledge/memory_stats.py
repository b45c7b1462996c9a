"""What a project's memory holds: its tiers, tags and queues."""

from nexus_core import clock
from nexus_core.knowledge import curation, embeddings, recall
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.kinds.memory import MEMORY
from nexus_core.text import count, one_line

WORKING, RECENT = 7, 200
_USES = "(SELECT uses FROM memory_uses WHERE id = r.id)"


def _stats_text(stats: Result) -> str:
    tiers = stats["tiers"]
    since = f" since {clock.day(stats['oldest'])}" if stats["oldest"] else ""
    lines = [
        f"{count(stats['total'], 'active memory', 'active memories')}{since}, {count(stats['links'], 'link')}",
        f"Tiers: {tiers['prefrontal']} prefrontal (pinned or most used), {tiers['hippocampus']} hippocampus (recent),"
        f" {tiers['cortex']:,} cortex (the rest)",
        *(
            f"{label}: " + ", ".join(f"{one_line(name, 40)} {number:,}" for name, number in stats[field].items())
            for label, field in (("Types", "types"), ("Top tags", "top_tags"), ("Queues", "queues"))
            if stats[field]
        ),
        embeddings.status_text(stats["embeddings"]),
        *(f"- {render.line(memory, 120)}" for memory in stats["working"]),
    ]
    return "\n".join(lines)


@operation("nexus_memory_stats", "read", toolset="memory", text=_stats_text)
def memory_stats(ctx: Context, *, project: str | None = None) -> Result:
    """Count memories by tier, type, tag and review queue, and list the seven that are pinned or most used."""
    where, params = recall.matching(ctx, project, status="active")
    types = dict(map(tuple, ctx.db.rows(f"SELECT type, count(*) FROM memories r WHERE {where} GROUP BY type", params)))
    total = sum(types.values())
    in_use, order = f"{where} AND (r.pinned = 'true' OR {_USES})", f"r.pinned DESC, {_USES} DESC, r.id DESC"
    working = ctx.records.select(MEMORY, in_use, params, order=order, limit=WORKING)
    recent = min(total - len(working), RECENT)
    tags = ctx.db.rows(
        "SELECT casefold(ltrim(j.value, '#')) AS tag, sum(uses)"
        f" FROM (SELECT tags, count(*) AS uses FROM memories r WHERE {where} AND tags != '[]' GROUP BY tags),"
        " json_each(tags) j GROUP BY tag ORDER BY 2 DESC, tag LIMIT 5",
        params,
    )
    scope, _ = recall.matching(ctx, project)
    links = f"""SELECT count(*) FROM links r WHERE {scope} AND (r."from" GLOB 'memory:*' OR r."to" GLOB 'memory:*')"""
    queues = {
        name: ctx.records.count(MEMORY, *curation.in_queue(ctx, name, project)[0]) for name in curation.QUEUES[1:]
    }
    return {
        "total": total,
        "tiers": {"prefrontal": len(working), "hippocampus": recent, "cortex": total - len(working) - recent},
        "working": working,
        "types": types,
        "top_tags": dict(map(tuple, tags)),
        "links": ctx.db.value(links, params),
        "oldest": ctx.db.value(f"SELECT min(created_at) FROM memories r WHERE {where}", params),
        "queues": queues,
        "embeddings": embeddings.status(ctx),
    }
