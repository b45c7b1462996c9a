"""What a token may run on this hub."""

from functools import lru_cache
from typing import NamedTuple

from nexus_core.runtime import catalog, toolsets
from nexus_core.runtime.hub import sharing

_CASUAL = frozenset(("all", "core", "cartographer", "prime", "spine", "memory", "insight"))
"""Whatever touches the hub's own machine has to be meant. These toolsets are asked for without that in mind."""
_PUBLIC_WEB = ("nexus_core.gateway.web.pages", "nexus_core.agents.web_search")


class Grant(NamedTuple):
    toolsets: frozenset[str]
    """What it is shown."""
    tools: frozenset[str]


@lru_cache(maxsize=256)
def of(served: frozenset[str], named: tuple[str, ...]) -> Grant:
    """From the toolsets that the hub serves, and the tools or toolsets that the token names."""
    entries = catalog.entries()
    known = frozenset(named) & {*entries, *catalog.toolset_names()}
    enabled = served | known
    meant = enabled - _CASUAL
    tools = set()
    for name, entry in entries.items():
        if named and not toolsets.is_listed(known, name, entry["toolset"]):
            continue
        if _is_contained(entry):
            if not toolsets.is_guarded(entry["effects"]) or toolsets.is_listed(enabled, name, entry["toolset"]):
                tools.add(name)
        elif toolsets.is_listed(meant, name, entry["toolset"]):
            tools.add(name)
    return Grant(enabled, frozenset(tools))


def far_reaching(served: frozenset[str]) -> list[str]:
    """What a token with no tools of its own may do with the hub's files, programs and accounts."""
    entries = catalog.entries()
    return sorted(name for name in of(served, ()).tools if not _is_contained(entries[name]))


def _is_contained(entry: catalog.Entry) -> bool:
    """Whether it leaves the hub's files, programs and accounts alone."""
    if entry["name"] in sharing.ANYWHERE or sharing.is_shared(entry["module"], entry["effects"]):
        return True
    return entry["module"] in _PUBLIC_WEB and set(entry["effects"]) <= {"read", "network"} and not entry.get("saves")


def is_metered(tool: str) -> bool:
    """Whether it reaches outside, and so may spend the hub's credits."""
    return "network" in catalog.entries().get(tool, {}).get("effects", ())
