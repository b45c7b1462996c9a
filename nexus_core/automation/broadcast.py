"""Asking the whole pool: while the caller waits, or as a durable job."""

from nexus_core.agents import budgets, turns
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.records import given
from nexus_core.text import count, one_line


def _text(result: Result) -> str:
    if "job" not in result:
        return turns.broadcast_text(result)
    names = one_line(", ".join(item["agent"] for item in result["items"]), 1_000)
    return (
        f"Asking {count(result['total'], 'agent')} in the background, as {result['job']}: {names}."
        " nero_status with an agent's name, or `nexus agent transcript`, shows its answer."
    )


@operation("nero_broadcast", "write", "files", "network", toolset="agents", text=_text, atomic=False, long=True)
def broadcast(
    ctx: Context,
    *,
    message: str,
    tags: list[str] | None = None,
    collect_responses: bool = True,
    include_memory: bool = False,
    max_requests: int | None = None,
    max_total_tokens: int | None = None,
    max_cost: float | None = None,
    project: str | None = None,
) -> Result:
    """Ask all of the pool's agents at once, on one shared budget. One that fails does not stop the others.

    Args:
        tags: Only agents with any of these.
        collect_responses: If false, return at once. They answer in a background job, into their transcripts.
        max_cost: US dollars. Like the other two, it can only lower the user's budget for a call.
    """
    pool = turns.audience(ctx, message, tags, project)
    with budgets.scope(ctx, requests=max_requests, tokens=max_total_tokens, cost=max_cost) as scope:
        if collect_responses:
            return turns.take_all(ctx, pool, message, include_memory=include_memory) | scope.used(ctx)
    from nexus_core.automation import actions

    arguments = given(message=message, tags=tags, include_memory=include_memory, project=project)
    arguments |= given(max_requests=max_requests, max_total_tokens=max_total_tokens, max_cost=max_cost)
    job = actions.start_operation(ctx, "nero_broadcast", arguments, title=f"Broadcast: {one_line(message, 80)}")
    return {"items": [{"agent": agent["name"]} for agent in pool], "total": len(pool), "job": job["ref"]}
