"""Extras. These are not operations, because installing software is for the person alone and never for an agent."""

import importlib
import subprocess
import sys
from typing import Annotated

import typer

from nexus_core.adapters import extras
from nexus_core.errors import Unavailable
from nexus_tui.commands import options as opt
from nexus_tui.commands import output
from nexus_tui.commands.registry import group

app = group("extras", "Set-up")


@app.callback(invoke_without_command=True)
def list_extras(ctx: typer.Context, as_json: opt.Json = False) -> None:
    """List the optional parts of Nexus, or install them.

    Example: `nexus extras`
    """
    if ctx.invoked_subcommand is None:
        _show(as_json)
        if not as_json and len(extras.installed()) < len(extras.EXTRAS):
            print(extras.how_to_add("NAME"))


@app.command()
def add(
    names: Annotated[
        list[str],
        typer.Argument(help=f"{', '.join(extras.EXTRAS)} or all.", autocompletion=lambda: [*extras.EXTRAS, "all"]),
    ],
    as_json: opt.Json = False,
) -> None:
    """Download extras into this installation.

    Example: `nexus extras add models`
    """
    if missing := [name for name in extras.chosen(names) if not extras.is_installed(name)]:
        commands = extras.install_commands(missing)
        print(f"Installing {', '.join(missing)} in {sys.prefix}. Ctrl+C cancels.", file=sys.stderr, flush=True)
        failed = any(subprocess.call(each, stdin=subprocess.DEVNULL, stdout=sys.stderr) for each in commands)
        importlib.invalidate_caches()
        if failed or not all(map(extras.is_installed, missing)):
            check = f"Check the network, and that you may write to {sys.prefix}."
            raise Unavailable("The installer did not finish; any message of its own is above.", check)
    _show(as_json)


def _show(as_json: bool) -> None:
    present = extras.installed()
    if as_json:
        items = [
            {"name": name, "installed": name in present, "purpose": extra.purpose}
            for name, extra in extras.EXTRAS.items()
        ]
        output.print_json({"items": items, "total": len(items)})
        return
    for name, extra in extras.EXTRAS.items():
        print(f"{name:<12}{'installed' if name in present else 'not installed':<15}for {extra.purpose}")
