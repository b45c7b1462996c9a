"""How many credits each Tavily key has left. Tavily answers this ten times in ten minutes, so answers are kept."""

from contextlib import suppress
from typing import Any

from nexus_core.errors import Conflict, Invalid, Unavailable
from nexus_core.gateway.access import audit
from nexus_core.gateway.keys import manage, saved, wire
from nexus_core.gateway.keys.config import Config
from nexus_core.gateway.keys.saved import Key
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.text import count, one_line


def read(usage: dict[str, Any]) -> tuple[float | None, float | None]:
    """What is left, and of how much: under the key's own cap or the account's, whichever leaves less."""

    def part(section: str, prefix: str = "") -> list[tuple[float, float]]:
        figures = wire.as_object(usage.get(section))
        used, limit = (wire.as_number(figures.get(prefix + name)) for name in ("usage", "limit"))
        return [] if used is None or limit is None else [(max(limit - used, 0), limit)]

    caps, account = part("key"), part("account", "plan_") + part("account", "paygo_")
    if account:
        caps.append((sum(left for left, _ in account), sum(limit for _, limit in account)))
    return min(caps) if caps else (None, None)


def is_stale(ctx: Context, key: Key) -> bool:
    return (key["credits_expire_at"] or "") <= saved.after(ctx, 0)


def check(ctx: Context, config: Config, key: Key, secret: str) -> None:
    """Before a call. If Tavily will not say, the key is used all the same, and the call itself decides."""
    with suppress(wire.Failure, Conflict):
        _refresh(ctx, config, key, secret, only_if_stale=True)


def _refresh(ctx: Context, config: Config, key: Key, secret: str, *, only_if_stale: bool = False) -> None:
    free = "coalesce(credits_locked_until, '') <= :now" + " AND coalesce(credits_expire_at, '') <= :now" * only_if_stale
    until = saved.after(ctx, config.seconds("tavily_credits_refresh_lock_ms"))
    with ctx.db.transaction():
        if not ctx.db.rows(f"SELECT 1 FROM search_keys WHERE id = :id AND {free}", key | {"now": saved.after(ctx, 0)}):
            raise Conflict(f"The credits of key {key['id']} are being checked already.", "Look again in a moment.")
        saved.update(ctx, key, credits_locked_until=until)
    try:
        request = wire.Request("/usage", timeout=config.seconds("tavily_credits_refresh_timeout_ms"))
        left, total = read(wire.send(ctx, config, "tavily", secret, request).data)
    except wire.Failure:
        saved.update(ctx, key, remaining_credits=None)
        raise
    finally:
        expiry = saved.after(ctx, config.seconds("tavily_credits_cache_ttl_ms"))
        saved.update(ctx, key, credits_locked_until=None, credits_expire_at=expiry)
    saved.update(ctx, key, remaining_credits=left, total_credits=total, credits_checked_at=saved.after(ctx, 0))
    if not rest_if_low(ctx, config, key) and key["cooldown_reason"] == "credits":
        saved.update(ctx, key, cooldown_until=None, cooldown_reason="", last_error="")


def rest_if_low(ctx: Context, config: Config, key: Key) -> bool:
    low = key["remaining_credits"] is not None and key["remaining_credits"] <= config["tavily_credits_min_remaining"]
    if low:
        rest(ctx, config, key)
    return low


def rest(ctx: Context, config: Config, key: Key, **changes: Any) -> None:
    """Its credits are checked again when the rest is over, before it is used."""
    seconds = config.seconds("tavily_credits_cooldown_ms")
    saved.cool(ctx, key, seconds, "credits", credits_expire_at=saved.after(ctx, seconds), **changes)


def _refresh_now(ctx: Context, key: Key) -> None:
    try:
        _refresh(ctx, Config(ctx), key, saved.secret(ctx, key))
    except wire.Failure as failure:
        if failure.trouble == "key":
            saved.update(ctx, key, status="invalid", last_error=str(failure))
        advice = "Check the key." if failure.trouble == "key" else "Try again in a few minutes."
        raise Unavailable(f"Tavily API error: {failure}.", advice) from None


def _text(result: Result) -> str:
    lines = [manage.line(key) for key in result["items"]]
    lines += [one_line(f"Key {each['id']} was not checked. {each['error']}", 500) for each in result["errors"]]
    return "\n".join([*lines, f"Checked {result['success']:,} of {count(result['total'], 'Tavily key')}."])


@operation("nexus_refresh_credits", "write", "network", toolset="admin", text=_text, atomic=False, long=True)
def refresh_credits(ctx: Context, *, id: str = "") -> Result:
    """Ask Tavily how many credits its API keys have left. A resting key that has some is used again. Only the user may.

    Args:
        id: One key's id or label. Default: every Tavily key that is not invalid.
    """
    audit.require_person(ctx, "check credits")
    keys = [saved.find(ctx, id, "tavily")] if id else [k for k in saved.keys(ctx, "tavily") if k["status"] != "invalid"]
    errors = []
    for done, key in enumerate(keys):
        progress.tell("Checking credits", done, len(keys))
        try:
            _refresh_now(ctx, key)
        except (Conflict, Invalid, Unavailable) as error:
            if id:
                audit.record(ctx, "key.refresh_credits", key["id"], outcome="error", error=error.message)
                raise
            errors.append({"id": key["id"], "error": error.message})
    tally: Result = {"total": len(keys), "success": len(keys) - len(errors), "failed": len(errors)}
    audit.record(ctx, "key.refresh_credits" if id else "keys.sync_credits", keys[0]["id"] if id else "", **tally)
    return {"items": [saved.public(ctx, key) for key in keys], "errors": errors} | tally
