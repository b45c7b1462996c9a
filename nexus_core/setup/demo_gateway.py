"""The demo's search keys, access tokens and searches. No secret stands behind them, so none can be used."""

import json
from datetime import datetime, timedelta

from nexus_core import clock
from nexus_core.gateway.access import audit
from nexus_core.gateway.keys import manage, saved, usage
from nexus_core.setup.demo_stage import Stage

_SEARCHES = [
    # How many hours ago, who, the tool, the query, the key and the milliseconds. Without a key, the cache answered.
    (98, "claude:5c10", "tavily_research", "How do harbour offices publish tide predictions?", 1, 141_000),
    (74, "claude:19af", "tavily_extract", "https://docs.python.org/3/library/zoneinfo.html", 1, 1_840),
    (50, "codex:90be", "brave_web_search", "SMS gateway delivery receipts retry", 3, 420),
    (21, "claude:e52c", "tavily_search", "chart datum versus mean sea level", 2, 1_130),
    (2.4, "claude:3f9a", "tavily_search", "zoneinfo fold attribute daylight saving", 1, 960),
    (0.6, "claude:b7e2", "web_search", "sqlite upsert returning", 3, 380),
    (0.55, "codex:c41d", "web_search", "sqlite upsert returning", None, 4),
    (0.05, "claude:b7e2", "tavily_search", "harmonic constituents M2 S2", 2, 210),
]
_SPENT = "HTTP 432, this key has reached its plan's limit"


def tell(stage: Stage, now: datetime) -> None:
    ctx, resumed = stage.person, stage.now

    def ago(hours: float) -> str:
        return clock.stamp(now - timedelta(hours=hours))

    stage.now = now - timedelta(days=6)
    spent = {"cooldown_until": ago(-24), "cooldown_reason": "credits", "last_error": _SPENT}
    for provider, label, masked, left, total, used, state in (
        ("tavily", "team", "tvly-…7Qx2", 3_412, 4_000, 2.4, {}),
        ("tavily", "free tier", "tvly-…Lm90", 0, 1_000, 21, spent),
        ("brave", "team", "BSA…c4Tn", 1_871, 2_000, 0.6, {}),
    ):
        credits = {"remaining_credits": left, "total_credits": total, "credits_checked_at": ago(used)}
        facts = {"masked": masked, "last_used_at": ago(used), "successes": (total - left) // 3}
        id = saved.add(ctx, provider, label, masked, saved.SAMPLE, **credits | facts | state)
        manage.record(ctx, provider, "create", id, label=label)
        stage.wait(2)
    for name, prefix, tools, more in (
        ("old-laptop", "5d02c1f7a9e4", [], {"revoked_at": ago(70), "last_used_at": ago(96)}),
        ("ci", "b7410e93cc28", ["nexus_brief"], {"rate_limit": 30, "expires_at": ago(-600), "last_used_at": ago(3)}),
        ("laptop", "3e8f6a10d5b2", [], {"last_used_at": ago(0.4)}),
    ):
        # No token has an empty hash.
        token = {"name": name, "description": "", "prefix": f"mcp_{prefix}", "digest": "", "tools": json.dumps(tools)}
        id = ctx.db.insert("access_tokens", token | {"created_at": ctx.records.now()} | more)
        audit.record(ctx, "token.create", id, name=name)
        stage.wait(90)
    stage.now = now - timedelta(hours=70)
    audit.record(ctx, "token.revoke", 1, name="old-laptop")
    stage.now = resumed
    for hours, actor, tool, query, key, ms in _SEARCHES:
        failed, provider = hours < 0.1, "" if key is None else "brave" if key == 3 else "tavily"
        row = {"at": ago(hours), "actor": actor, "tool": tool, "key_id": key, "latency_ms": ms, "provider": provider}
        row |= {"query_preview": query, "query_hash": usage.query_hash(query), "arguments": "{}", "cached": not key}
        row |= {
            "outcome": "error" if failed else "success",
            "error": f"Tavily API error: {_SPENT}." if failed else None,
        }
        cost = (50 if tool == "tavily_research" else 1) * (provider == "tavily" and not failed)
        ctx.db.insert("search_usage", row | {"tavily_credits": cost, "brave_requests": provider == "brave"})
