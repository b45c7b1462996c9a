"""Who is behind a request to a hub: its token's owner, somewhere else."""

import json
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from starlette.requests import Request as HttpRequest
from starlette.responses import JSONResponse

from nexus_core.adapters.git import Place
from nexus_core.errors import NexusError
from nexus_core.gateway.access import grants, visits
from nexus_core.runtime.hub import visitor
from nexus_core.runtime.hub.visitor import Visitor
from nexus_tui.mcp_server.callers import Caller, Callers, Request, client_of
from nexus_tui.mcp_server.hub import threads


class Visitors(Callers):
    """A plain MCP client has no folder. Its project is the one in its address, or else that of the hub's folder."""

    def __init__(self, toolsets: Iterable[str], folder: Place) -> None:
        super().__init__(toolsets)
        self._default = visitor.describe(folder) | {"branch": "", "head": "", "in_git": False}
        self._guest = lru_cache(maxsize=256)(self._new_guest)

    def identify(self, request: Request) -> Caller:
        http = request.request
        assert http
        session = (request.meta or {}).get("sessionId") or http.headers.get("mcp-session-id", "")[:8]
        client = client_of(request)
        # No client passes for a person by its name.
        actor = ("agent" if client == "user" else client) + f":{str(session)[:200]}" * bool(session)
        return self._caller(http, actor)

    async def folder(self, request: Request) -> str:
        return ""

    def _caller(self, http: HttpRequest, actor: str) -> Caller:
        token = http.scope["token"]
        named = (http.query_params.get("project", "") if http.scope["query_string"] else "").strip()
        defaults = http.headers.get("default_parameters", "")
        guest = self._guest(token["id"], token["name"], token["prefix"], named, defaults)
        return Caller(visits.author(actor, token), *grants.of(self.toolsets, tuple(token["tools"])), visitor=guest)

    def _new_guest(self, id: int, name: str, prefix: str, project: str, search_defaults: str) -> Visitor:
        place = {"project": project} if project else self._default
        guest = Visitor({"id": id, "name": name, "prefix": prefix}, {"": place})
        guest.search_defaults = search_defaults
        return guest

    async def call(self, http: HttpRequest) -> JSONResponse:
        """`POST /call`, for the Nexus on a joined machine."""
        token, caller = http.scope["token"], self._caller(http, "user")._asdict()
        reply: dict[str, Any]
        try:
            reply = await threads.run("hub", lambda ctx: visits.receive(ctx, token, http.scope["json"]), **caller)
        except NexusError as error:
            reply = {"error": error.as_json()}
        return AsciiJson(reply)


class AsciiJson(JSONResponse):
    """A caller's text can hold half a surrogate pair, which has no UTF-8 form."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, default=str).encode()
