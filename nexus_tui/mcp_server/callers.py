"""Who is behind a request, with what rights and in which folder. A transport that knows better overrides these."""

import os
import secrets
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import anyio
import mcp_types as types
from mcp import MCPError
from mcp.server.context import ServerRequestContext

from nexus_core.adapters import paths
from nexus_core.adapters.git import Place
from nexus_core.runtime.hub.visitor import Visitor

Request = ServerRequestContext[Any]

_CLIENT_NAMES = {
    "claude-code": "claude",
    "claude-ai": "claude-desktop",
    "codex-mcp-client": "codex",
    "gemini-cli-mcp-client": "gemini",
    "cursor-vscode": "cursor",
    "visual studio code": "vscode",
}
_ROOTS_TIMEOUT = 2.0


class Caller(NamedTuple):
    """What a request's `Context` is made from."""

    actor: str
    toolsets: frozenset[str]
    tools: frozenset[str] | None = None
    readonly: bool = False
    visitor: Visitor | None = None


def client_of(request: Request) -> str:
    known = request.session.client_params
    name = known.client_info.name.lower() if known else "agent"
    return _CLIENT_NAMES.get(name, name.replace(":", "-")[:60] or "agent")


class Callers:
    """The one client that started this process."""

    def __init__(self, toolsets: Iterable[str]) -> None:
        self.toolsets = frozenset(toolsets)
        self._fallback_session = secrets.token_hex(4)
        self._root: str | None = None
        named = os.environ.get("WORKSPACE_DIR", "").strip()
        self._workspace = named if named and not Place(paths.canonical(".")).in_git else ""
        """A server that was started in a repository keeps to that one's records."""

    def identify(self, request: Request) -> Caller:
        """The same `client:session` that the client's hooks report, where the client lets a server know it."""
        client = client_of(request)
        session = (request.meta or {}).get("sessionId")
        if client == "claude":
            session = os.environ.get("CLAUDE_CODE_SESSION_ID")
        return Caller(f"{client}:{str(session or self._fallback_session)[:200]}", self.toolsets)

    async def folder(self, request: Request) -> str:
        """The client's first root, else the workspace, else nothing. Editors start servers in odd places."""
        capabilities = request.session.client_capabilities
        if self._root is None and capabilities and capabilities.roots and request.session.can_send_request:
            roots = []
            with anyio.move_on_after(_ROOTS_TIMEOUT), suppress(MCPError, ValueError):
                roots = (await request.session.send_request(types.ListRootsRequest(), types.ListRootsResult)).roots
            self._root = str(roots[0].uri) if roots else ""
        return self._root or self._workspace

    async def forget_roots(self, request: Request, params: types.NotificationParams | None) -> None:
        self._root = None
