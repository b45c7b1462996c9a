"""The `nexus://` resources. Each is a view on tools, so it obeys the same toolsets, policy and limits."""

from functools import partial
from typing import NamedTuple
from urllib.parse import unquote

import mcp_types as types
from mcp import MCPError

from nexus_core.errors import Forbidden, Invalid, NexusError, NotFound
from nexus_core.runtime import catalog, dispatch, policy
from nexus_core.runtime.context import Context
from nexus_core.runtime.discovery import may_run
from nexus_core.store.fields import shown
from nexus_core.text import one_line, printable
from nexus_tui.mcp_server.callers import Request
from nexus_tui.mcp_server.runner import Runner
from nexus_tui.mcp_server.tools import labelled

_SCHEME, _FILES, _TEXT = "nexus://", "nexus://filesystem/", "text/plain"


class View(NamedTuple):
    description: str
    tools: tuple[str, ...]
    """It shows the answers of those that the caller may run."""


VIEWS = {
    "info": View("The version of Nexus, its store, and who and where it takes you to be.", ("nexus_version",)),
    "memory": View("This project's memories: counts, and the newest.", ("nexus_memory_stats", "nexus_list_memories")),
    "project": View("Where this project's work stands, and how it is built.", ("nexus_brief", "project_analyze")),
    "system": View("This machine and its load.", ("sys_info", "nexus_system_pulse")),
    "workflows": View("The saved workflows.", ("workflow_list",)),
    "skills": View("The skills in the library.", ("skill_list",)),
    "tasks": View("This project's task board.", ("nexus_list_tasks",)),
    "tools": View("Every tool by toolset, and whether you may run it.", ()),
}


class Resources:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    async def list(self, request: Request, params: types.PaginatedRequestParams | None) -> types.ListResourcesResult:
        found = [
            types.Resource(uri=_SCHEME + name, name=name, description=view.description, mime_type=_TEXT)
            for name, view in VIEWS.items()
        ]
        return types.ListResourcesResult(resources=found)

    async def templates(
        self, request: Request, params: types.PaginatedRequestParams | None
    ) -> types.ListResourceTemplatesResult:
        about = "A file or folder in the workspace. Needs the toolset workspace."
        files = types.ResourceTemplate(uri_template=_FILES + "{path}", name="filesystem", description=about)
        return types.ListResourceTemplatesResult(resource_templates=[files])

    async def read(self, request: Request, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        uri = str(params.uri)
        try:
            text = await self._runner.run(request, partial(_read, uri=uri))
        except NexusError as error:
            raise refusal(error, uri=uri) from None
        return types.ReadResourceResult(contents=[types.TextResourceContents(uri=uri, text=text, mime_type=_TEXT)])


def refusal(error: NexusError, **about: str) -> MCPError:
    """Only tools can answer with an error as their result."""
    code = types.INVALID_PARAMS if isinstance(error, Invalid | NotFound | Forbidden) else types.INTERNAL_ERROR
    return MCPError(code, printable(str(error)), {"code": error.code, **about})


def _read(ctx: Context, uri: str) -> str:
    if uri.startswith(_FILES):
        path = unquote(uri.removeprefix(_FILES)) or "."
        is_folder = may_run(ctx, "fs_list") and policy.path(ctx, path).is_dir()
        return dispatch.answer(ctx, "fs_list" if is_folder else "fs_read", {"path": path}).text
    view = VIEWS.get(uri.removeprefix(_SCHEME).rstrip("/")) if uri.startswith(_SCHEME) else None
    if view is None:
        known = ", ".join(_SCHEME + name for name in (*VIEWS, "filesystem/{path}"))
        raise NotFound(f"There is no resource {shown(uri)}.", f"Choose from: {known}.")
    if not view.tools:
        return _tools(ctx)
    # If none may be run, the first one's refusal says why.
    allowed = [name for name in view.tools if may_run(ctx, name)] or view.tools[:1]
    return "\n\n".join(labelled(dispatch.answer(ctx, name, {})) for name in allowed)


def _tools(ctx: Context) -> str:
    lines, toolset = ["tool_load gives a tool's arguments. One marked * needs the user to enable its toolset."], ""
    for name, entry in catalog.entries().items():
        if ctx.tools is None or name in ctx.tools:
            lines += [f"\n{entry['toolset']}:"] * (entry["toolset"] != toolset)
            toolset = entry["toolset"]
            lines.append(f"{name}{'*' * (not may_run(ctx, name))} {one_line(entry['description'].split('. ')[0], 70)}")
    return "\n".join(lines)
