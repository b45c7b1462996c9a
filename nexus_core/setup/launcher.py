"""The lines in clients' settings that start Nexus: writing them, and knowing them again."""

import os
import re
import shlex
from typing import Any

from nexus_core.adapters import installation

WINDOWS = os.name == "nt"

_PROGRAM = re.compile(r"nexus(\.exe)?|(python|pypy)[\w.]* -P -m nexus_tui", re.IGNORECASE)


def shell_line(*arguments: str, powershell: bool = False) -> str:
    """For a POSIX shell or, on Windows, Git Bash or PowerShell. A plain path with forward slashes suits them all."""
    program, *rest = installation.command()
    program = program.replace("\\", "/") if WINDOWS else program
    if WINDOWS and powershell and not re.fullmatch(r"[\w:/.-]+", program):
        return " ".join(["& '" + program.replace("'", "''") + "'", *rest, *arguments])
    return shlex.join([program, *rest, *arguments])


def words(entry: dict[str, Any]) -> list[str]:
    """The program and arguments of a settings entry. There are none if it cannot be split."""
    line = str(entry.get("command", ""))
    if "args" in entry:
        return [line, *map(str, entry["args"])]
    try:
        return shlex.split(line[2:].replace("''", "'\"'\"'") if line.startswith("& '") else line)
    except ValueError:
        return []


def arguments(entry: dict[str, Any], subcommand: str) -> list[str] | None:
    """What follows the subcommand, if a settings entry starts Nexus (this installation or another) with it."""
    program, *rest = words(entry) or [""]
    if subcommand not in rest:
        return None
    at = rest.index(subcommand)
    named = " ".join([re.split(r"[/\\]", program)[-1], *rest[:at]])
    return rest[at + 1 :] if _PROGRAM.fullmatch(named) or [program, *rest[:at]] == installation.command() else None


def is_our_hook(handler: dict[str, Any], *options: str) -> bool:
    """One with anything else after it, such as a pipe, is the user's own."""
    return arguments(handler, "hook") == list(options)
