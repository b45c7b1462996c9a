"""The usage log of the search tools: writing it as privately as the settings ask, and reading it."""

import hashlib
import hmac
import json
import os
import random
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal

from nexus_core import clock
from nexus_core.errors import Busy, Invalid, NexusError, StoreError
from nexus_core.gateway.access import audit
from nexus_core.gateway.keys import saved
from nexus_core.gateway.keys.config import Config
from nexus_core.masking import MASK, mask
from nexus_core.runtime import failures, render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Time
from nexus_core.store.records import check_window
from nexus_core.text import count, one_line, who

KEPT = 1_000_000
PREVIEW = 180
BRAVE_PRICE = 0.005
"""US dollars a request, on Brave's Search plan."""

_PERSONAL = r"(?i)[\w.%+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}|(?<![\w-])(?=[\w-]{0,200}\d)[a-z0-9_]{32,}"
_IN_URL = r"(?i)(?<=[?&])((?:\w{0,20}(?:token|key|auth|password|signature)|sig)=)[^&\s]+"
_NAMED = "SELECT prefix FROM access_tokens WHERE casefold(name) = casefold(:token)"
_LISTED = ("search_depth", "extract_depth", "topic", "time_range", "format", "model", "mode", "freshness")
"""Text arguments that say nothing about what was looked for."""


@dataclass
class Call:
    """One call of a search tool, and what it has cost so far."""

    config: Config
    providers: set[str] = field(default_factory=set)
    key_id: int | None = None
    cached: bool = False
    tavily_credits: float = 0
    brave_requests: int = 0


def redact(text: str) -> str:
    return re.sub(_PERSONAL, MASK, re.sub(_IN_URL, rf"\1{MASK}", mask(text.encode(errors="replace").decode())))


def query_hash(query: str) -> str:
    secret, data = os.environ.get("TAVILY_USAGE_HASH_SECRET", "").strip(), query.encode(errors="replace")
    return hmac.new(secret.encode(), data, "sha256").hexdigest() if secret else hashlib.sha256(data).hexdigest()


@contextmanager
def logged(ctx: Context, tool: str, query: str, arguments: dict[str, Any]) -> Iterator[Call]:
    call, began, error = Call(Config(ctx)), time.monotonic(), None
    # Read first, so that a wrong setting is refused before any credit is spent.
    mode, rate, days, cleaning = (
        call.config[f"search_log_{name}"] for name in ("mode", "sample_rate", "days", "cleanup_probability")
    )
    try:
        yield call
    except BaseException as raised:
        error = raised
        raise
    finally:
        try:
            if mode != "none" and random.random() < rate:
                row = {"tool": tool, "latency_ms": round((time.monotonic() - began) * 1000)}
                id = ctx.db.insert("search_usage", row | _facts(ctx, call) | _words(mode, query, arguments, error))
                ctx.db.rows("DELETE FROM search_usage WHERE id <= :old", {"old": id - KEPT})
            if days and random.random() < cleaning:
                ctx.db.rows("DELETE FROM search_usage WHERE at < :old", {"old": saved.after(ctx, -days * 86_400)})
        except (Busy, StoreError) as trouble:  # The answer has been paid for.
            failures.record("search usage log", trouble)


def _facts(ctx: Context, call: Call) -> Result:
    visitor = ctx.visitor
    return {
        "at": saved.after(ctx, 0),
        "actor": ctx.records.actor,
        "token_id": visitor and visitor.token_id,
        "token_prefix": visitor and visitor.token_prefix,
        "key_id": call.key_id,
        "provider": "+".join(sorted(call.providers)),
        "cached": call.cached,
        "tavily_credits": call.tavily_credits,
        "brave_requests": call.brave_requests,
    }


def _words(mode: str, query: str, arguments: dict[str, Any], error: BaseException | None) -> Result:
    """A provider's error can quote the query, so where that is hidden only the error's code is kept."""
    readable = mode != "hash"
    text = redact(query[:20_000]) if readable else None
    if text and mode == "preview" and len(text := " ".join(text.split())) > PREVIEW:
        text = text[: PREVIEW - 1] + "…"
    summary = {
        name: len(value)
        if isinstance(value, list)
        else one_line(redact(value), 40)
        if isinstance(value, str)
        else value
        for name, value in arguments.items()
        if value not in (None, "", []) and (isinstance(value, int | float | list) or name in _LISTED)
    }
    code = error.code if isinstance(error, NexusError) else type(error).__name__
    message = one_line(redact(error.message), 400) if readable and isinstance(error, NexusError) else code
    return {
        "outcome": "error" if error else "success",
        "query_hash": query_hash(query),
        "query_preview": text,
        "arguments": json.dumps(summary),
        "error": message if error else None,
    }


def _period(since: str, until: str) -> tuple[str, Result]:
    """A bare day as `until` takes in the whole of that day."""
    first, last = Time().clean("since", since.strip() or None), Time().clean("until", until.strip() or None)
    if last and len(until.strip()) <= len("2026-03-14") and last < "9999":
        last = clock.stamp(datetime.fromisoformat(until.strip()) + timedelta(days=1, milliseconds=-1))
    return "at BETWEEN :since AND :until", {"since": first or "0000", "until": last or "9999-99"}


def _line(row: Result) -> str:
    facts = [
        row["error"] or ("from the cache" if row["cached"] else row["provider"]),
        f"{row['latency_ms']:,} ms",
        row["tavily_credits"] and f"{row['tavily_credits']:g} credit{'s' * (row['tavily_credits'] != 1)}",
        row["key_id"] and f"key {row['key_id']}",
        " ".join(filter(None, [who(row["actor"]), row["token_prefix"]])),
    ]
    query = one_line(row["query_preview"] or f"#{row['query_hash'][:12]}", 80)
    return one_line(f"{clock.local(row['at'])} {row['tool']} {query} · {' · '.join(filter(None, facts))}", 500)


@operation("nexus_search_usage", "read", toolset="admin", text=lambda page: render.listing(page, _line))
def list_usage(
    ctx: Context,
    *,
    tool: str = "",
    outcome: Literal["success", "error"] | None = None,
    token_prefix: str = "",
    query_hash: str = "",
    containing: str = "",
    since: str = "",
    until: str = "",
    oldest_first: bool = False,
    limit: int = 50,
    offset: int = 0,
) -> Result:
    """Read the usage log of the web search tools, newest first. Only the user may.

    Args:
        token_prefix: The name of the caller's access token, or part of its prefix.
        query_hash: The hash, or its start.
        containing: Text in the query, tool, caller or error. With ! in front, the rows without it.
        since: An ISO date or time.
    """
    audit.require_person(ctx, "read the usage log")
    check_window(limit, offset)
    where, params = _period(since, until)
    for name, value, condition in (
        ("tool", tool, "tool = :tool"),
        ("outcome", outcome, "outcome = :outcome"),
        (
            "token",
            re.sub(r"(mcp_\w+)\..*", r"\1", token_prefix),
            f"(instr(token_prefix, :token) OR token_prefix IN ({_NAMED}))",
        ),
        ("hash", query_hash.lstrip("#"), "instr(query_hash, :hash) = 1"),
    ):
        if value:
            where, params[name] = f"{where} AND {condition}", value.strip().lower()
    if text := containing.removeprefix("!").casefold():
        words = "casefold(printf('%s %s %s %s', query_preview, tool, actor, error))"
        where, params["text"] = f"{where} AND {'NOT ' * containing.startswith('!')}instr({words}, :text)", text
    if Config(ctx).find("search_log_mode")[1] == "none":
        ctx.warnings.append("The log is off: search_log_mode is none.")
    way = "ASC" if oldest_first else "DESC"
    rows = ctx.db.rows(
        f"SELECT * FROM search_usage WHERE {where} ORDER BY at {way}, id {way} LIMIT :limit OFFSET :offset",
        params | {"limit": limit, "offset": offset},
    )
    parsed = ({"kind": "search", "arguments": json.loads(it["arguments"]), "cached": bool(it["cached"])} for it in rows)
    items = [dict(row) | more for row, more in zip(rows, parsed, strict=True)]
    return {"items": items, "total": ctx.db.value(f"SELECT count(*) FROM search_usage WHERE {where}", params)}


def _summary_text(result: Result) -> str:
    def figures(row: Result) -> str:
        parts = [
            count(row["count"], "call"),
            row["errors"] and f"{row['errors']:,} failed",
            row["cached"] and f"{row['cached']:,} from the cache",
            row["tavily_credits"] and f"about {count(round(row['tavily_credits']), 'Tavily credit')}",
            row["brave_requests"] and count(row["brave_requests"], "Brave request"),
        ]
        return ", ".join(filter(None, parts))

    cost = f" (about ${result['brave_cost_usd']:,.3f} at list price)" * bool(result["brave_requests"])
    lines = [figures(result | {"count": result["total"]}) + cost]
    lines += [f"{row['tool']}: {figures(row)}" for row in result["by_tool"]]
    lines += ["Top queries:"] * bool(result["top_queries"])
    for row in result["top_queries"]:
        lines.append(f"{row['count']:>5,} {one_line(row['query_preview'] or '#' + row['query_hash'][:12], 100)}")
    if not result["complete"]:
        lines.append("The log is off or sampled, so these figures leave calls out.")
    return "\n".join(lines)


@operation("nexus_search_usage_summary", "read", toolset="admin", text=_summary_text)
def summarize(ctx: Context, *, since: str = "", until: str = "") -> Result:
    """Sum up web search use: calls by tool, top queries, Tavily credits and Brave's cost. Only the user may."""
    audit.require_person(ctx, "read the usage log")
    where, params = _period(since, until)
    by_tool = ctx.db.rows(
        "SELECT tool, count(*) AS count, sum(outcome = 'error') AS errors, sum(cached) AS cached,"
        " sum(tavily_credits) AS tavily_credits, sum(brave_requests) AS brave_requests"
        f" FROM search_usage WHERE {where} GROUP BY tool ORDER BY count DESC, tool",
        params,
    )
    top = ctx.db.rows(
        "SELECT query_hash, max(query_preview) AS query_preview, count(*) AS count"
        f" FROM search_usage WHERE {where} GROUP BY query_hash ORDER BY count DESC, max(id) DESC LIMIT 20",
        params,
    )
    totals = {
        name: sum(row[name] for row in by_tool) for name in ("errors", "cached", "tavily_credits", "brave_requests")
    }
    config = Config(ctx)
    return totals | {
        "total": sum(row["count"] for row in by_tool),
        "brave_cost_usd": round(totals["brave_requests"] * BRAVE_PRICE, 3),
        "by_tool": [dict(row) for row in by_tool],
        "top_queries": [dict(row) for row in top],
        "complete": config["search_log_mode"] != "none" and config["search_log_sample_rate"] == 1,
    }


@operation("nexus_clear_search_usage", "destructive", toolset="admin", atomic=False)
def clear(ctx: Context, *, confirm: bool = False) -> Result:
    """Erase the usage log of the web search tools. This cannot be undone. Backups keep it. Only the user may.

    Args:
        confirm: Must be true.
    """
    audit.require_person(ctx, "erase the usage log")
    if not confirm:
        raise Invalid("Erasing the usage log cannot be undone.", "Set confirm to true.")
    with ctx.db.transaction():
        total = ctx.db.value("SELECT count(*) FROM search_usage")
        ctx.db.rows("DELETE FROM search_usage")
        audit.record(ctx, "usage.clear", rows=total)
    ctx.db.rows("VACUUM")
    ctx.db.rows("PRAGMA wal_checkpoint(TRUNCATE)")
    return {"erased": total, "receipt": f"Erased {count(total, 'call')} from the usage log"}
