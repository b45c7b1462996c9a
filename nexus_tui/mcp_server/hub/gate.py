"""What every request but `/health` has to pass: its host and origin, its token, its size and its rate."""

import asyncio
import hmac
import json
import math
import os
import time
from contextlib import suppress
from functools import lru_cache
from typing import Any

from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nexus_core.adapters.loopback import is_loopback
from nexus_core.errors import Forbidden, NexusError
from nexus_core.gateway.access import audit, grants, tokens
from nexus_core.gateway.access.rates import Rates, TooOften
from nexus_core.runtime.context import Context
from nexus_core.runtime.hub.link import REQUEST_LIMIT
from nexus_core.runtime.operation import Result
from nexus_tui.mcp_server.hub import threads
from nexus_tui.mcp_server.pipes import FRAME_LIMIT

BODY_SECONDS = 60
_USE_NOTED_EVERY = 60


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message

    @property
    def response(self) -> JSONResponse:
        headers = {"WWW-Authenticate": "Bearer"} if self.status == 401 else {}
        return JSONResponse({"error": self.message}, self.status, headers)


def too_often(error: TooOften) -> JSONResponse:
    body = {"error": str(error), "retryAfterMs": math.ceil(error.seconds * 1000)}
    return JSONResponse(body, 429, {"Retry-After": str(math.ceil(error.seconds))})


def address_of(request: Request) -> str:
    return request.client.host if request.client else "unknown"


class Gate:
    """It leaves the token's record in the scope as `token`, and the parsed body as `json`."""

    def __init__(self, app: ASGIApp, ctx: Context, rates: Rates, *, loopback: bool) -> None:
        self._app, self._ctx, self._rates, self._loopback = app, ctx, rates, loopback
        self._hosts = {host.lower() for host in ctx.settings.words("allowed_hosts")}
        self._origins = {origin.lower().rstrip("/") for origin in ctx.settings.words("allowed_origins")}
        self._admin = os.environ.get("ADMIN_API_TOKEN", "").strip()
        self._query_auth = os.environ.get("ENABLE_QUERY_AUTH", "").strip().lower() in ("true", "1")
        self._noted: dict[int, float] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] == "/health":
            await self._app(scope, receive, send)
            return
        try:
            body: bytes | None = await self._admit(Request(scope, receive))
        except ClientDisconnect:
            return
        except Refusal as refusal:
            await refusal.response(scope, receive, send)
            return
        except NexusError as error:
            response = too_often(error) if isinstance(error, TooOften) else Refusal(503, str(error)).response
            await response(scope, receive, send)
            return

        async def replay() -> Message:
            nonlocal body
            if body is None:
                return await receive()
            message, body = {"type": "http.request", "body": body}, None
            return message

        await self._app(scope, replay, send)

    async def _admit(self, request: Request) -> bytes:
        self._check_source(request)
        path, scope = request.scope["path"], request.scope
        scheme, _, presented = request.headers.get("authorization", "").partition(" ")
        presented = presented.strip() if scheme.lower() == "bearer" else ""
        if path == "/admin" or path.startswith("/admin/"):
            await self._check_admin(request, presented)
            return await _body(request, FRAME_LIMIT)
        if self._query_auth and not presented:
            presented = request.query_params.get("tavilyApiKey") or request.query_params.get("token", "")
        try:
            token = scope["token"] = tokens.verify(self._ctx, presented)
        except Forbidden as error:
            raise Refusal(401, str(error)) from None
        scope["user"] = _user(token["prefix"])
        body = await _body(request, REQUEST_LIMIT if path == "/call" else FRAME_LIMIT)
        self._rates.request(token, metered=grants.is_metered(_tool_of(scope["json"], path)))
        await self._note_use(token)
        return body

    def _check_source(self, request: Request) -> None:
        """A web page can make a browser call a private address, and can give that address a name of its own."""
        host = request.headers.get("host", "").lower()
        name = host if host.endswith("]") else host.rpartition(":")[0] or host
        is_named = is_loopback(name.strip("[]")) or not self._hosts.isdisjoint((host, name))
        if not is_named and (self._loopback or self._hosts):
            raise Refusal(421, "This hub does not go by that name. Its owner can add it to NEXUS_ALLOWED_HOSTS.")
        origin = request.headers.get("origin")
        own = (f"http://{host}", f"https://{host}") if is_named else ()
        if origin is not None and origin.lower() not in (*own, *self._origins):
            raise Refusal(403, "That Origin is not allowed. The hub's owner can add it to NEXUS_ALLOWED_ORIGINS.")

    async def _check_admin(self, request: Request, presented: str) -> None:
        if request.scope["path"].rstrip("/") == "/admin":
            raise Refusal(404, "There is no admin page. Run `nexus` on the hub, and type :gateway.")
        if not self._admin:
            raise Refusal(401, "The admin API is off. Start the hub with ADMIN_API_TOKEN set.")
        if hmac.compare_digest(presented.encode("latin-1"), self._admin.encode(errors="replace")):
            return

        def note(ctx: Context) -> None:
            with audit.from_address(address_of(request)):
                audit.record(ctx, "admin.auth", outcome="denied")

        if self._rates.may_note_refusal():
            with suppress(NexusError):
                await threads.run("admin API", note, timeout=2)
        raise Refusal(401, "The admin API needs the hub's ADMIN_API_TOKEN as a bearer token.")

    async def _note_use(self, token: Result) -> None:
        if time.monotonic() - self._noted.get(token["id"], -math.inf) > _USE_NOTED_EVERY:
            self._noted[token["id"]] = time.monotonic()
            with suppress(NexusError):
                await threads.run("serve", lambda ctx: _note_at_once(ctx, token["id"]))


@lru_cache(maxsize=256)
def _user(prefix: str) -> AuthenticatedUser:
    """With this the SDK keeps a session to the token that opened it."""
    return AuthenticatedUser(AccessToken(token="", client_id=prefix, scopes=[]))


def _note_at_once(ctx: Context, id: int) -> None:
    with ctx.limited(0.05):
        tokens.note_use(ctx, id)


async def _body(request: Request, limit: int) -> bytes:
    too_large = Refusal(413, f"The request is larger than {limit // 2**20} MiB. Split the work into several calls.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limit:
                    raise too_large
    except TimeoutError:
        raise Refusal(408, f"The request's body did not arrive within {BODY_SECONDS} s.") from None
    try:
        request.scope["json"] = json.loads(body) if body else {}
    except (ValueError, RecursionError):
        request.scope["json"] = None
    return bytes(body)


def _tool_of(message: Any, path: str) -> str:
    """tool_call needs no looking into, as it refuses to pass on a call that reaches outside."""
    match message, path == "/call":
        case ({"tool": str(name)}, True) | ({"params": {"name": str(name)}}, False):
            return name
    return ""
