"""Run by the Python of a default install: import every module, show every --help, and open every screen."""

import asyncio
import importlib
import json
import pkgutil
import sys
from datetime import UTC, datetime
from pathlib import Path

from typer.main import get_command

import nexus_core
import nexus_tui
from nexus_core.adapters import extras
from nexus_core.runtime.context import Context
from nexus_core.setup import demo
from nexus_tui.app import Cockpit
from nexus_tui.commands.root import app


def unloadable():
    for package in (nexus_core, nexus_tui):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            try:
                importlib.import_module(module.name)
            except ImportError:
                yield module.name


def help_pages(command, parent=None, name="nexus"):
    # Rich would take ten times as long to draw the same words.
    command.rich_markup_mode = None
    yield (context := command.context_class(command, parent, name)).get_help()
    for each in command.list_commands(context) if hasattr(command, "list_commands") else ():
        yield from help_pages(command.get_command(context, each), context, each)


async def screens(cockpit):
    seen = {}
    async with cockpit.run_test(size=(140, 40)) as pilot:
        for place in cockpit.DESTINATIONS:
            await cockpit.go(place.name)
            idle = 0
            while idle < 2:
                await pilot.pause(0.01)
                idle = 0 if cockpit.busy else idle + 1
            seen[place.name] = cockpit.export_screenshot()
    return seen


home, repository = demo.build(Path(sys.argv[1]), datetime.now(UTC))
cockpit, log = Cockpit(Context(home=home, cwd=repository)), Path(home, "errors.log")
seen = {"where": nexus_core.__file__, "extras": extras.installed(), "unloadable": list(unloadable())}
seen |= {"help": list(help_pages(get_command(app))), "screens": asyncio.run(screens(cockpit))}
print(json.dumps(seen | {"themes": cockpit.theme_names, "errors": log.exists() and log.read_text(encoding="utf-8")}))
