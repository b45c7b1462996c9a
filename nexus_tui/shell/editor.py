"""Handing text to the user's own editor."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from textual.app import App

from nexus_tui.shell.actions import Unavailable


def edit(app: App[Any], text: str) -> str:
    """Suspend the cockpit while `$VISUAL` or `$EDITOR` runs, and return what it saved."""
    command = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("notepad" if os.name == "nt" else "vi")
    with tempfile.TemporaryDirectory(prefix="nexus-") as folder:
        path = Path(folder, "draft.md")
        path.write_text(text, encoding="utf-8")
        if app.is_headless:
            problem = _run(command, path)
        else:
            # An exception inside `suspend` would leave the terminal suspended, so `_run` raises none.
            with app.suspend():
                problem = _run(command, path)
        if problem:
            raise Unavailable(f"The editor {command} {problem}.", "Edit here, or set VISUAL or EDITOR.")
        return path.read_text(encoding="utf-8-sig", errors="replace")


def _run(command: str, path: Path) -> str:
    """What went wrong, if anything."""
    try:
        # Windows takes one command line, and its paths have backslashes that `shlex` would drop.
        line = f'{command} "{path}"' if os.name == "nt" else [*shlex.split(command), str(path)]
        code = subprocess.run(line, check=False, shell=os.name == "nt").returncode
    except (OSError, ValueError) as error:
        return f"could not be started ({error})"
    return f"ended with code {code}" if code else ""
