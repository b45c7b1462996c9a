"""The heavy parts that a default install leaves out. Code calls `need` before it imports one of their libraries."""

import importlib.util
import re
import shutil
import sys
from collections.abc import Collection
from typing import NamedTuple

from nexus_core.errors import Invalid, Unavailable

DISTRIBUTION = "nexus-cockpit"


class Extra(NamedTuple):
    purpose: str
    modules: tuple[str, ...]


EXTRAS = {
    "embeddings": Extra("recall by meaning", ("fastembed", "huggingface_hub", "numpy")),
    "models": Extra("calling a model", ("pydantic_ai", "anthropic", "openai", "PIL")),
    "browser": Extra("browsing with Playwright", ("playwright",)),
}
"""Their requirements are in pyproject.toml, under the same names."""


def is_installed(name: str) -> bool:
    return all(map(importlib.util.find_spec, EXTRAS[name].modules))


def installed() -> list[str]:
    return list(filter(is_installed, EXTRAS))


def need(name: str) -> None:
    if not is_installed(name):
        raise Unavailable(f"The extra `{name}`, for {EXTRAS[name].purpose}, is not installed.", how_to_add(name))


def how_to_add(name: str) -> str:
    from nexus_core.adapters import installation

    if installation.FROZEN:
        return f"An executable takes no extras. In a clone of Nexus, run `python3 scripts/install.py --with {name}`."
    return f"Run `{installation.typed('extras', 'add', name)}`."


def chosen(names: Collection[str]) -> list[str]:
    """Names as they are typed: in any case, apart or with commas, or `all`."""
    wanted = set(" ".join(names).lower().replace(",", " ").split()) or {""}
    if unknown := wanted - {*EXTRAS, "all"}:
        raise Invalid(f"There is no extra called {min(unknown)!r}.", f"Use {', '.join(EXTRAS)} or all.")
    return [name for name in EXTRAS if wanted & {name, "all"}]


def requirements(names: Collection[str]) -> list[str]:
    """What this copy declares for those extras, after what it always needs, so that an installer keeps to both.

    Nexus itself is never asked for: it is on no index, and what it was installed from may be gone.
    """
    from importlib import metadata

    try:
        declared = metadata.requires(DISTRIBUTION) or []
    except metadata.PackageNotFoundError:
        raise Unavailable("This copy of Nexus was never installed.", "Run `python3 scripts/install.py`.") from None
    parts = (re.fullmatch(r"""(.+?)(?:; *extra == ['"](.+)['"])?""", line) for line in declared)
    return [part[1] for part in parts if part and (part[2] is None or part[2] in names)]


def install_commands(names: Collection[str]) -> list[list[str]]:
    """They install into the environment that is running. Those that uv makes, for itself or for pipx, have no pip."""
    from nexus_core.adapters import installation

    if installation.FROZEN:
        raise Unavailable("This executable was built without that extra.", how_to_add(",".join(names)))
    wanted = requirements(names)
    pip = [*installation.module_command("pip"), "install", "--quiet", "--disable-pip-version-check", *wanted]
    if importlib.util.find_spec("pip"):
        return [pip]
    if uv := shutil.which("uv"):
        return [[uv, "pip", "install", "--quiet", "--python", sys.executable, *wanted]]
    if importlib.util.find_spec("ensurepip"):
        return [installation.module_command("ensurepip"), pip]
    raise Unavailable("This Python has no pip and cannot get it.", "Put uv on PATH, or install python3-venv.")
