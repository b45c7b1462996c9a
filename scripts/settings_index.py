"""Every setting and environment variable that Nexus reads, found in the source where each is read."""

import ast
import importlib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from nexus_core.adapters.clients import launch
from nexus_core.agents import budgets, models
from nexus_core.gateway.keys import config
from nexus_core.runtime import policy
from nexus_core.workspace.sandbox import docker

ROOT = Path(__file__).parent.parent
_READERS = {"text": "text", "words": "list", "listed": "list", "flag": "switch", "number": "number", "value": "any"}
_READ = re.compile(r"\b(?:settings\.(?:text|words|flag|number|value)\(\s*|listed\(ctx, (?=\"allowed_))\"")
_VARIABLE = re.compile(
    r"""(?:environ\.get\(|envvar=)"([A-Z_]+)"|"((?:NEXUS|TAVILY|BRAVE|MCP|ADMIN)_[A-Z_]+|[A-Z_]+_(?:KEY|SECRET))\""""
)
_NOT_OURS = "COMPUTERNAME COMSPEC PATH PWD SHELL NEXUS_ATTEMPT NEXUS_CALLER_RIGHTS"
"""The system's own, and those that one Nexus process sets for another."""


class Setting(NamedTuple):
    kind: str
    default: Any = None
    variable: str = ""
    """A second name in the environment, besides `NEXUS_NAME`."""


@cache
def _sources() -> dict[Path, str]:
    paths = sorted((*ROOT.glob("nexus_core/**/*.py"), *ROOT.glob("nexus_tui/**/*.py")))
    return {path: path.read_text(encoding="utf-8") for path in paths}


def _read_by_name() -> Iterator[tuple[str, Setting]]:
    for path, source in _sources().items():
        for node in ast.walk(ast.parse(source)) if _READ.search(source) else ():
            if isinstance(node, ast.Call) and _READ.search(ast.unparse(node.func) + _opening(node)):
                reader = ast.unparse(node.func).rpartition(".")[2]
                name, *rest = node.args[reader == "listed" :]
                yield ast.literal_eval(name), Setting(_READERS[reader], _default(path, rest[0]) if rest else None)


def _opening(call: ast.Call) -> str:
    words = (f'"{each.value}"' if isinstance(each, ast.Constant) else getattr(each, "id", "_") for each in call.args)
    return f"({', '.join(words)}"


def _default(path: Path, node: ast.expr) -> Any:
    """A literal or a module's constant. One that is worked out as Nexus runs is left to the manual."""
    if isinstance(node, ast.Constant):
        return node.value
    if not re.fullmatch(r"(\w+\.)?[A-Z_]+", name := ast.unparse(node)):
        return None
    found = importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    for part in name.split("."):
        found = getattr(found, part)
    return found


def _read_from_tables() -> Iterator[tuple[str, Setting]]:
    """Those whose name is put together, or looked up, as Nexus runs."""
    kinds = {config._Switch: "switch", config._List: "list", config._Amount: "number", config._Rate: "number"}
    for name, setting in config.SETTINGS.items():
        yield name, Setting(kinds.get(type(setting.field), "text"), setting.default, setting.variable)
    for name, default in policy._SWITCHES.items():
        yield name, Setting("switch", default)
    for name, variable, default in models._ADDRESSES.values():
        yield name, Setting("text", default, variable)
    for period, amounts in budgets.DEFAULTS.items():
        yield from ((f"budget_{period}_{name}", Setting("number", amount)) for name, amount in amounts.items())
    yield from ((f"sandbox_{language}_image", Setting("text", image)) for language, image in docker._IMAGES.items())
    yield from ((f"run_{client}_options", Setting("list")) for client in launch.CLIENTS)
    yield from ((f"embed_{name}", Setting("text")) for name in ("url", "model", "key"))
    numbers = {"run_minutes": 60, "run_max_tokens": 0, "run_max_cost": 0, "local_concurrency": 1, "llm_concurrency": 0}
    yield from ((name, Setting("number", default)) for name, default in numbers.items())


@cache
def settings() -> dict[str, Setting]:
    found: dict[str, Setting] = {}
    for name, setting in (*_read_from_tables(), *_read_by_name()):
        if name not in found or (found[name].kind == "any" and setting.kind != "any"):
            found[name] = setting
    return dict(sorted(found.items()))


def variables() -> list[str]:
    """Those of the environment, other than `NEXUS_` and a setting's name."""
    found = {"".join(groups) for source in _sources().values() for groups in _VARIABLE.findall(source)}
    found |= {setting.variable for setting in settings().values() if setting.variable}
    return sorted(found - {f"NEXUS_{name.upper()}" for name in settings()} - set(_NOT_OURS.split()))
