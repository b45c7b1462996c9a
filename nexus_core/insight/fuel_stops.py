"""Rate limits that have stopped a client. A stop gives no level and no reset time, so it stands beside the gauge."""

from datetime import datetime

from nexus_core import clock
from nexus_core.insight.fuel_readings import LENGTHS
from nexus_core.runtime.context import Context
from nexus_core.work.draft import RATE_LIMITED

_OF_CLIENT = "FROM sessions WHERE agent != '' AND agent > :client || ':' AND agent < :client || ';'"
# Opening or closing a terminal shows nothing. A turn under way does, and so does a later one that had a result.
_WORKED = (
    "status = 'working'"
    " OR (coalesce(turn_started_at, created_at) > :since AND (last_answer != '' OR files_touched != '[]'))"
)


def limit_hit_at(ctx: Context, client: str) -> str | None:
    """When a limit last stopped the client, unless it has worked since or even its longest window has reset."""
    params = {"client": client, "reason": RATE_LIMITED, "since": clock.stamp(ctx.clock() - LENGTHS["week"])}
    hit = ctx.db.value(f"SELECT max(seen_at) {_OF_CLIENT} AND seen_at > :since AND stop_reason = :reason", params)
    if hit and ctx.db.value(f"SELECT 1 {_OF_CLIENT} AND seen_at > :since AND ({_WORKED})", params | {"since": hit}):
        return None
    return hit


def describe(hit_at: str, now: datetime) -> str:
    return f"{RATE_LIMITED} {clock.ago(hit_at, now)}, and has not worked since"
