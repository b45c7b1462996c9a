"""The admin API's routes for tokens and the audit log."""

from nexus_core.gateway.access import audit, tokens
from nexus_core.runtime.operation import Result
from nexus_tui.mcp_server.hub.asks import OK, Ask, Gone, View, renamed

_SORTS = {"timestamp": "at", "eventType": "event", "resourceType": "resource_type"}
_RESOURCES = {"key": "tavily_key", "token": "client_token"}
"""The audit log's kinds of resource that mcp-nexus names otherwise."""


def _list(ask: Ask) -> list[Result]:
    times = {"revokedAt": "revoked_at", "expiresAt": "expires_at", "createdAt": "created_at"}
    return [
        renamed(token, name="name", tokenPrefix="prefix", rateLimit="rate_limit", lastUsedAt="last_used_at", **times)
        | {"description": token["description"] or token["name"], "allowedTools": token["tools"]}
        for token in ask.call(tokens.list_tokens, limit=10**6)["items"]
    ]


def _create(ask: Ask) -> Result:
    description = ask.body.get("description")
    token = ask.call(
        tokens.create_token,
        name=ask.body.get("name") or tokens.name_from(description if isinstance(description, str) else ""),
        description=description,
        tools=ask.body.get("allowedTools"),
        expires_in_seconds=ask.body.get("expiresInSeconds"),
        rate_limit=ask.body.get("rateLimit"),
    )
    return renamed(token, token="token")


def _reveal(ask: Ask) -> Result:
    ask.rates.reveal()
    audit.record(ask.ctx, "token.reveal", tokens.find(ask.ctx, ask.id)["id"], outcome="denied")
    raise Gone("A token cannot be revealed, because only its hash is stored.", "Revoke it, and create another.")


def _revoke(ask: Ask) -> Result:
    ask.call(tokens.revoke_token, id=ask.id)
    return OK


def _delete(ask: Ask) -> Result:
    ask.call(tokens.delete_token, id=ask.id)
    return OK


def _audit_row(entry: Result) -> Result:
    about = {"eventType": "event", "resourceId": "resource_id", "detailsJson": "details"}
    kind = {"resourceType": _RESOURCES.get(entry["resource_type"], entry["resource_type"])}
    return renamed(entry, timestamp="at", actor="actor", ip="address", outcome="outcome", **about) | kind


def _audit_log(ask: Ask) -> Result:
    kind = ask.query.get("resourceType")
    return ask.paged(
        audit.list_audit,
        _audit_row,
        event=ask.query.get("eventType"),
        outcome=ask.query.get("outcome"),
        resource_type=next((ours for ours, theirs in _RESOURCES.items() if theirs == kind), kind),
        resource_id=ask.query.get("resourceId"),
        sort=_SORTS.get(sort := ask.query.get("sort", ""), sort),
    )


VIEWS: dict[str, View] = {
    "GET /tokens": _list,
    "POST /tokens": _create,
    "GET /tokens/{id}/reveal": _reveal,
    "POST /tokens/{id}/revoke": _revoke,
    "DELETE /tokens/{id}": _delete,
    "GET /audit-logs": _audit_log,
}
