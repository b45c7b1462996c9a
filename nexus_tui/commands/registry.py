"""Declaring commands. `scripts/generate.py` lists them in `index.json`, so that only the one that runs is imported."""

import importlib
import json
import os
from collections.abc import Callable
from functools import cache
from typing import Any, Literal, TypeVar

import typer
from typer.core import TyperGroup

Panel = Literal[
    "Everyday", "Tasks", "Decisions", "Memory", "Sessions", "Fuel", "Insight", "Workspace", "Agents", "Runs", "Gateway",
    "Records", "Set-up", "Scripts", "Hidden",
]  # fmt: skip
"""The groups of `nexus --help`, in order. It does not list the last."""
Function = TypeVar("Function", bound=Callable[..., None])

INDEX_PATH = os.path.join(os.path.dirname(__file__), "index.json")
SYNONYMS = (("add", "create"), ("delete", "remove"), ("cancel", "stop"))
DECLARED: dict[str, tuple[Panel, Callable[..., None] | typer.Typer]] = {}


def command(panel: Panel, name: str = "") -> Callable[[Function], Function]:
    """Make a function a command, by default under its own name with `-` for `_`."""

    def declare(function: Function) -> Function:
        DECLARED[name or function.__name__.replace("_", "-")] = panel, function
        return function

    return declare


class Noun(TyperGroup):
    """By itself a noun lists its things, and so does `NOUN list`. A verb may be typed as its synonym."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args[:1] == ["list"] and "list" not in self.commands and self.invoke_without_command:
            args = args[1:]
        if not (args or self.invoke_without_command or ctx.resilient_parsing):
            ctx.fail(f"Missing command. {self._choices()}")
        return super().parse_args(ctx, args)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if not (self.get_command(ctx, args[0]) or args[0].startswith("-") or ctx.resilient_parsing):
            ctx.fail(f"No such command {args[0]!r}. {self._choices()}")
        return super().resolve_command(ctx, args)

    def _choices(self) -> str:
        return f"Use one of: {', '.join(name for name, each in self.commands.items() if not each.hidden)}."

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        meant = next((verbs for verbs in SYNONYMS if cmd_name in verbs), ())
        return next((self.commands[verb] for verb in (cmd_name, *meant) if verb in self.commands), None)


def group(name: str, panel: Panel) -> typer.Typer:
    """A command that has subcommands."""
    app = typer.Typer(cls=Noun)
    DECLARED[name] = panel, app
    return app


@cache
def index() -> dict[str, str]:
    """Each command's module."""
    with open(INDEX_PATH, encoding="utf-8") as file:
        return json.load(file)


def declared(name: str) -> tuple[Panel, Callable[..., None] | typer.Typer]:
    importlib.import_module(index()[name])
    return DECLARED[name]


def load(name: str) -> Any:
    declared(name)
    return built(name)


def built(name: str) -> Any:
    panel, target = DECLARED[name]
    holder = typer.Typer(add_completion=False, rich_markup_mode="markdown")
    if isinstance(target, typer.Typer):
        holder.add_typer(target, name=name, rich_help_panel=panel)
        return typer.main.get_group(holder).commands[name]
    holder.command(name, rich_help_panel=panel, hidden=panel == "Hidden")(target)
    return typer.main.get_command(holder)
