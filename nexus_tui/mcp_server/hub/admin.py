"""The admin API, with mcp-nexus's routes and field names. Each route is a view on operations."""

from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from nexus_core.errors import Invalid, NexusError
from nexus_core.gateway.access import audit
from nexus_core.gateway.access.rates import Rates, TooOften
from nexus_core.gateway.keys import manage
from nexus_core.runtime.context import Context
from nexus_tui.mcp_server.hub import admin_keys, admin_tokens, admin_usage, threads
from nexus_tui.mcp_server.hub.asks import Ask, Gone, View
from nexus_tui.mcp_server.hub.gate import address_of, too_often
from nexus_tui.mcp_server.hub.visitors import AsciiJson

_STATUSES = {
    "invalid": 400,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    Gone.code: 410,
    "over_limit": 429,
    "unavailable": 502,
    "busy": 503,
    "timeout": 504,
}


def routes(rates: Rates) -> list[BaseRoute]:
    views = admin_keys.VIEWS | admin_tokens.VIEWS | admin_usage.VIEWS
    return [_route(route, view, rates) for route, view in views.items()]


def _route(route: str, view: View, rates: Rates) -> Route:
    method, path = route.split()

    async def endpoint(request: Request) -> Response:
        def work(ctx: Context) -> Any:
            if not isinstance(body := request.scope["json"], dict):
                raise Invalid("The body is not a JSON object.", "Send one, or none.")
            with audit.from_address(address_of(request)):
                return view(Ask(ctx, request.path_params.get("id", ""), dict(request.query_params), body, rates))

        try:
            return AsciiJson(await threads.run("admin API", work), headers={"Cache-Control": "no-store"})
        except TooOften as error:
            return too_often(error)
        except NexusError as error:
            return AsciiJson({"error": str(error)}, _STATUSES.get(error.code, 500))

    return Route(path, endpoint, methods=[method])


async def health(request: Request) -> Response:
    try:
        counts = await threads.run("health", manage.counts)
    except NexusError:
        return JSONResponse({"ok": False}, 503)
    return JSONResponse({"ok": True, "activeKeys": sum(each["active"] for each in counts.values())})
