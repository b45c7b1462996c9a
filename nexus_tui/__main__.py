"""The `nexus` command. Hooks and the status line run on every agent turn, so they are routed before Typer loads."""

import gc
import io
import os
import sys


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    if sys.argv[1:] == ["hook"] and os.isatty(0):
        # A person typed it, and would wait for ever for it to read a payload.
        sys.argv.append("--help")
    if sys.argv[1:2] in (["hook"], ["statusline"]) and sys.argv[2:] not in (["--help"], ["-h"]):
        _run_for_client(sys.argv[1])
    else:
        from nexus_tui.commands.root import app

        app(prog_name="nexus")


def _run_for_client(name: str) -> None:
    """These live for some fifty milliseconds, of which collecting garbage and unloading modules would take a tenth.

    Each has closed the store and flushed its output by the time that it returns.
    """
    gc.disable()
    if name == "hook":
        from nexus_tui.hooks.hook import main as respond
    else:
        from nexus_tui.hooks.statusline import main as respond
    respond()
    os._exit(0)


if __name__ == "__main__":
    main()
