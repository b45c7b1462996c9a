"""`nexus --help`: every command's name, by job, on one screen of 80 by 24."""

import textwrap
from typing import get_args

import typer

from nexus_tui.commands import registry

_WIDTH, _INDENT = 79, 11
_FIRST_STEPS = {
    "nexus": "Open the cockpit. With --readonly, only look",
    "nexus setup": "Connect your coding agents",
    'nexus task "Fix login"': "Add a task to the board that they share",
    "nexus brief": "See what the next agent will be told",
    "nexus relay codex": "Hand unfinished work to another agent",
}


def text() -> str:
    lines = ["Usage: nexus [COMMAND]   One memory and task board for you and your agents."]
    lines += [f"  {typer.style(line.ljust(23), fg='cyan')}{effect}" for line, effect in _FIRST_STEPS.items()]
    lines.append("")
    panels = {name: registry.declared(name)[0] for name in registry.index()}
    for panel in get_args(registry.Panel)[:-1]:
        names = " ".join(name for name in panels if panels[name] == panel)
        wrapped = textwrap.wrap(names, _WIDTH - _INDENT, break_on_hyphens=False)
        lines.append(typer.style(panel.ljust(_INDENT), bold=True) + ("\n" + " " * _INDENT).join(wrapped))
    return "\n".join([*lines, "`nexus help COMMAND` explains one; `nexus help all` describes them all."])
