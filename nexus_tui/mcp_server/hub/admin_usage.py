"""The admin API's routes for the live settings, the usage log and what is worked out from it."""

from nexus_core.errors import Invalid
from nexus_core.gateway.access import tokens
from nexus_core.gateway.keys import config, manage, saved, usage
from nexus_core.runtime.operation import Result
from nexus_tui.mcp_server.hub.asks import OK, Ask, View, picked, renamed

_SETTINGS = {
    "tavilyKeySelectionStrategy": "key_selection_strategy",
    "searchSourceMode": "search_source_mode",
    "researchEnabled": "research_enabled",
}
_RECENT_ERRORS, _ESTIMATE_DAYS = 10, 30


def _settings(ask: Ask) -> Result:
    values = picked(ask.call(config.show)["values"], **_SETTINGS)
    return values | {"braveSearchEnabled": bool(manage.counts(ask.ctx)["brave"]["active"])}


def _change_settings(ask: Ask) -> Result:
    """Other fields are ignored, so that what GET gave can be sent back."""
    changes = {ours: ask.body[theirs] for theirs, ours in _SETTINGS.items() if theirs in ask.body}
    if not changes:
        raise Invalid("The body names no setting.", f"Give any of {', '.join(_SETTINGS)}.")
    warning = ask.call(config.change, settings=changes).get("warning")
    return OK | _settings(ask) | ({"warning": warning} if warning else {})


def _row(call: Result) -> Result:
    facts = renamed(call, timestamp="at", toolName="tool", outcome="outcome", latencyMs="latency_ms", actor="actor")
    words = picked(call, queryHash="query_hash", queryPreview="query_preview", argsJson="arguments")
    ids = picked(call, clientTokenId="token_id", upstreamKeyId="key_id")
    rest = picked(call, clientTokenPrefix="token_prefix", errorMessage="error")
    return facts | words | rest | {name: id and str(id) for name, id in ids.items()}


def _log(ask: Ask) -> Result:
    names = {"tool": "toolName", "outcome": "outcome", "token_prefix": "clientTokenPrefix", "query_hash": "queryHash"}
    return ask.paged(usage.list_usage, _row, **{ours: ask.query.get(theirs) or None for ours, theirs in names.items()})


def _summary(ask: Ask) -> Result:
    found = ask.call(usage.summarize, **ask.dates())
    query = {"queryHash": "query_hash", "queryPreview": "query_preview", "count": "count"}
    return {
        "total": found["total"],
        "byTool": [picked(row, toolName="tool", count="count") for row in found["by_tool"]],
        "topQueries": [picked(row, **query) for row in found["top_queries"]],
    }


def _metrics(ask: Ask) -> Result:
    minute, hour = saved.after(ask.ctx, -60), saved.after(ask.ctx, -3_600)
    errors = ask.call(usage.list_usage, outcome="error", since=hour, limit=_RECENT_ERRORS)["items"]
    return {
        "requestsPerMinute": ask.call(usage.list_usage, since=minute, limit=1)["total"],
        "requestsPerHour": ask.call(usage.list_usage, since=hour, limit=1)["total"],
        "activeTokens": tokens.count_active(ask.ctx),
        "keyPool": manage.counts(ask.ctx),
        "recentErrors": [_row(call) for call in errors],
        "timestamp": saved.after(ask.ctx, 0),
    }


def _cost(ask: Ask) -> Result:
    dates = ask.dates()
    since = dates["since"] or saved.after(ask.ctx, -_ESTIMATE_DAYS * 86_400)
    until = dates["until"] or saved.after(ask.ctx, 0)
    found = ask.call(usage.summarize, since=since, until=until)
    paid = [picked(row, toolName="tool", count="count", credits="tavily_credits") for row in found["by_tool"]]
    return {
        "period": {"from": since, "to": until},
        "tavily": {"totalCredits": found["tavily_credits"], "byTool": [row for row in paid if row["credits"]]},
        "brave": picked(found, totalRequests="brave_requests", estimatedCostUsd="brave_cost_usd"),
        "summary": picked(found, totalCalls="total", cached="cached", errors="errors", complete="complete"),
    }


VIEWS: dict[str, View] = {
    "GET /server-info": _settings,
    "PATCH /server-info": _change_settings,
    "GET /usage": _log,
    "GET /usage/summary": _summary,
    "GET /metrics": _metrics,
    "GET /cost-estimate": _cost,
}
