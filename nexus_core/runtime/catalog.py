"""Every operation's name, description and schema, known without importing it."""

import importlib
import json
import os
from collections.abc import Iterable
from functools import cache
from typing import Any

from nexus_core.errors import Invalid, NotFound
from nexus_core.runtime import toolsets
from nexus_core.runtime.operation import OPERATIONS, Operation
from nexus_core.store.fields import shown

PATH = os.path.join(os.path.dirname(__file__), "catalog.json")
Entry = dict[str, Any]


@cache
def entries() -> dict[str, Entry]:
    with open(PATH, encoding="utf-8") as file:
        return {entry["name"]: entry for entry in json.load(file)}


def entry(name: str) -> Entry:
    if name in entries():
        return entries()[name]
    from difflib import get_close_matches

    close = get_close_matches(name[:100], entries(), n=3, cutoff=0.7)
    hint = f"Did you mean {' or '.join(close)}?" if close else "Find tools with tool_search or `nexus tools`."
    raise NotFound(f"There is no tool {shown(name)}.", hint)


def load(name: str) -> Operation[...]:
    importlib.import_module(entry(name)["module"])
    return OPERATIONS[name]


def public(found: Entry) -> Entry:
    return {key: value for key, value in found.items() if key != "module"}


def toolset_names() -> set[str]:
    return {"all", *toolsets.VIEWS, *(found["toolset"] for found in entries().values())}


def listed(enabled: Iterable[str]) -> list[Entry]:
    """The operations in these toolsets. A tool's name stands for that one tool."""
    wanted, known = set(enabled), toolset_names()
    if unknown := wanted - known - entries().keys():
        raise Invalid(f"toolsets has no {shown(min(unknown))}.", f"Choose from: {', '.join(sorted(known))}.")
    return [found for found in entries().values() if toolsets.is_listed(wanted, found["name"], found["toolset"])]
