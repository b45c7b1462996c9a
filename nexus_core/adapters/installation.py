"""How this copy of Nexus is started again: by a client, by the user, or by itself."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig

FROZEN = bool(getattr(sys, "frozen", False))
"""Whether this is the self-contained executable, where `sys.executable` is Nexus and not a Python."""
RUN_MODULE = "--run-module"
"""What `scripts/executable/entry.py` takes in place of Python's `-m`."""


def module_command(module: str) -> list[str]:
    """Runs one of our modules in a new process. -P keeps a project's own files from being imported in place of ours."""
    return [sys.executable, RUN_MODULE, module] if FROZEN else [sys.executable, "-P", "-m", module]


def command() -> list[str]:
    """`nexus`, whatever PATH holds."""
    if FROZEN:
        return [sys.executable]
    folders = (os.path.dirname(sys.executable), sysconfig.get_path("scripts"))
    script = shutil.which("nexus", path=os.pathsep.join(folders))
    return [os.path.abspath(script)] if script else module_command("nexus_tui")


def typed(*arguments: str) -> str:
    """A line for the user's shell, with a plain `nexus` only where that is this copy."""
    words, found = command(), shutil.which("nexus")
    if found and os.path.samefile(found, words[0]):
        words = ["nexus"]
    return (subprocess.list2cmdline if sys.platform == "win32" else shlex.join)([*words, *arguments])
