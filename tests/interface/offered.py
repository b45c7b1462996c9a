"""What the program declares now, in the record's words. The fields of results come from `tour.py`."""

import os
import re

from mcp import Client, StdioServerParameters

from nexus_core.errors import NexusError
from nexus_core.gateway.access.rates import Rates
from nexus_core.runtime import catalog
from nexus_core.runtime.context import Context
from nexus_core.store.kinds import KINDS
from nexus_tui.commands import registry, spellings
from nexus_tui.mcp_server.hub import serve
from nexus_tui.mcp_server.hub.visitors import Visitors
from scripts import settings_index
from tests.interface import tree
from tests.support import NEXUS


def command_words(command):
    """An argument is known by its place, as its name is never typed."""
    words, place = set(), 0
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            place += 1
            names = [f"<{place}>"]
            words |= {f"<{place}>:many"} if parameter.nargs == -1 else set()
        else:
            names = [*parameter.opts, *parameter.secondary_opts]
            words |= {f"{names[0]}:many"} if parameter.multiple else set()
            words |= {f"{alias}>{names[0]}" for alias in names[1:]}
        if getattr(parameter, "is_flag", False):
            words.add(names[0])
        else:
            words |= {f"{names[0]}={value}" for value in getattr(parameter.type, "choices", None) or ["any"]}
        words |= {f"needs:{names[0]}"} if parameter.required else set()
    return words


def schema_words(schema, path=""):
    words = {f"{path}:{schema['type']}"} if path and "type" in schema else set()
    if schema.get("type") == "string" or "enum" in schema:
        words |= {f"{path}={str(value).replace(' ', '_')}" for value in schema.get("enum", ["any"])}
    prefix = f"{path}." if path else ""
    words |= {f"needs:{prefix}{name}" for name in schema.get("required", ())}
    for name, inner in schema.get("properties", {}).items():
        words |= schema_words(inner, prefix + name) or {prefix + name}
    return words | (schema_words(schema["items"], f"{path}[]") if "items" in schema else set())


def _routes(routes, prefix=""):
    for route in routes:
        if hasattr(route, "routes"):
            yield from _routes(route.routes, prefix + route.path)
        else:
            yield from ((prefix + route.path, method) for method in route.methods)


def _codes(error):
    return {error.code}.union(*map(_codes, error.__subclasses__()))


def _cockpit_actions():
    sources = (path.read_text(encoding="utf-8") for path in settings_index.ROOT.glob("nexus_tui/**/*.py"))
    return {id for source in sources for id in re.findall(r'\baction\(\s*"([\w-]+\.[\w.-]+)"', source)}


def declared():
    found = {f"command nexus {path}".strip(): command_words(each) for path, each in tree.commands().items()}
    found |= {f"command nexus {start}": {f"is:{meant.replace(' ', '_')}"} for start, meant in spellings._STARTS.items()}
    found["command verbs"] = {"/".join(verbs) for verbs in registry.SYNONYMS}
    for name, entry in catalog.entries().items():
        found[f"tool {name}"] = schema_words(entry["input_schema"])
    for name in catalog.toolset_names() - {"all"}:
        found[f"toolset {name}"] = {entry["name"] for entry in catalog.listed([name])}
    found |= {f"kind {name}": {*kind.fields, *kind.derived} for name, kind in KINDS.items()}
    found |= {f"setting {name}": set() for name in settings_index.settings()}
    found |= {f"variable {name}": set() for name in settings_index.variables()}
    found |= {f"key {id}": set() for id in _cockpit_actions()}
    found["error codes"] = _codes(NexusError)
    found["error fields"] = set(NexusError("", "").as_json())
    found |= {f"route {path}": {"POST"} for path in serve.MCP_PATHS}
    with Context() as ctx:
        for path, method in _routes(serve.routes(Visitors(frozenset(), ctx.place), Rates())):
            found.setdefault(f"route {path}", set()).add(method)
    return found


async def served():
    """What a real `nexus mcp` lists by default."""
    async with Client(
        StdioServerParameters(command=NEXUS[0], args=[*NEXUS[1:], "mcp"], env=dict(os.environ))
    ) as client:
        found = {"mcp tools": {tool.name for tool in (await client.list_tools()).tools}}
        found["mcp resources"] = {str(each.uri) for each in (await client.list_resources()).resources}
        templates = (await client.list_resource_templates()).resource_templates
        found["mcp resources"] |= {each.uri_template for each in templates}
        for prompt in (await client.list_prompts()).prompts:
            arguments = prompt.arguments or ()
            needed = {f"needs:{each.name}" for each in arguments if each.required}
            found[f"mcp prompt {prompt.name}"] = {each.name for each in arguments} | needed
    return found
