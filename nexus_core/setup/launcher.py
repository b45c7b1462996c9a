"""How a client should start this installation of Nexus, whatever its PATH holds."""

import os
import re
import shlex
import shutil
import sys
import sysconfig
from typing import Any


def command() -> list[str]:
    folders = (os.path.dirname(sys.executable), sysconfig.get_path("scripts"))
    script = shutil.which("nexus", path=os.pathsep.join(folders))
    # -P keeps a project's own files from being imported in place of ours.
    return [os.path.abspath(script)] if script else [sys.executable, "-P", "-m", "nexus_tui"]


def handler(subcommand: str, *, windows: bool = os.name == "nt") -> dict[str, Any]:
    """A hook entry. On Windows no quoting suits both of the shells that clients use, so none is involved."""
    program, *arguments = *command(), subcommand
    if windows:
        return {"type": "command", "command": program, "args": arguments}
    return {"type": "command", "command": shlex.join([program, *arguments])}


def is_ours(entry: dict[str, Any], subcommand: str) -> bool:
    """Whether a settings entry starts Nexus, this installation or another, with this subcommand."""
    line = " ".join(map(str, [entry.get("command", ""), *(entry.get("args") or ())]))
    program = (
        r"""(?:'[^']*[/\\]|"[^"]*[/\\]|[^'";&|]*[/\\])?(?:nexus(?:\.exe)?['"]?|python[\w.]*['"]? -P -m nexus_tui)"""
    )
    return bool(re.fullmatch(rf"{program} {subcommand}(?: --?[\w ,=-]*)?", line, re.IGNORECASE)) or any(
        entry.get("command") == form["command"] and entry.get("args") == form.get("args")
        for form in (handler(subcommand, windows=True), handler(subcommand, windows=False))
    )
