"""The admin API's routes for the search providers' keys."""

from functools import partial

from nexus_core.errors import Invalid
from nexus_core.gateway.keys import credits, exchange, manage
from nexus_core.runtime.operation import Result
from nexus_tui.mcp_server.hub.asks import OK, Ask, View, picked, renamed

_FIELDS = {"label": "label", "maskedKey": "masked", "status": "status"}
_TIMES = {"lastUsedAt": "last_used_at", "createdAt": "created_at"}
_CREDITS = {
    "cooldownUntil": "cooldown_until",
    "remainingCredits": "remaining_credits",
    "totalCredits": "total_credits",
    "lastCheckedAt": "credits_checked_at",
}


def _list(provider: str, ask: Ask) -> list[Result]:
    names = _FIELDS | _TIMES | (_CREDITS if provider == "tavily" else {})
    return [renamed(key, **names) for key in ask.call(manage.list_keys, provider=provider)["items"]]


def _add(provider: str, ask: Ask) -> Result:
    # Checked here, as the usual refusal would quote the value.
    if not isinstance(secret := ask.body.get("apiKey"), str):
        raise Invalid("apiKey is missing, or is not text.", 'Send {"label": NAME, "apiKey": KEY}.')
    return renamed(ask.call(manage.add_key, provider=provider, secret=secret, label=ask.body.get("label")))


def _update(provider: str, ask: Ask) -> Result:
    ask.call(manage.update_key, id=ask.id, provider=provider, status=ask.body.get("status"))
    return OK


def _remove(provider: str, ask: Ask) -> Result:
    ask.call(manage.remove_key, id=ask.id, provider=provider)
    return OK


def _reveal(provider: str, ask: Ask) -> Result:
    ask.rates.reveal()
    return {"apiKey": ask.call(manage.reveal_key, id=ask.id, provider=provider)["secret"]}


def _refresh(ask: Ask) -> Result:
    (key,) = ask.call(credits.refresh_credits, id=ask.id)["items"]
    return OK | {"credits": picked(key, remaining="remaining_credits", expiresAt="credits_expire_at")}


def _refresh_all(ask: Ask) -> Result:
    return OK | picked(ask.call(credits.refresh_credits), total="total", success="success", failed="failed")


def _export(ask: Ask) -> Result:
    ask.rates.reveal()
    return ask.call(exchange.export_keys)["document"]


def _import(ask: Ask) -> Result:
    report = ask.call(exchange.import_keys, document=ask.body)
    return OK | {name: report[name] for name in ("summary", "renamed", "skipped", "errors")}


def _of(provider: str, path: str) -> dict[str, View]:
    return {
        f"GET {path}": partial(_list, provider),
        f"POST {path}": partial(_add, provider),
        f"PATCH {path}/{{id}}": partial(_update, provider),
        f"DELETE {path}/{{id}}": partial(_remove, provider),
        f"GET {path}/{{id}}/reveal": partial(_reveal, provider),
    }


VIEWS: dict[str, View] = {
    "GET /keys/export": _export,
    "POST /keys/import": _import,
    "POST /keys/sync-credits": _refresh_all,
    "POST /keys/{id}/refresh-credits": _refresh,
    **_of("tavily", "/keys"),
    **_of("brave", "/brave-keys"),
}
