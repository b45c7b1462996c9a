"""The `nexus` command. Hooks run on every agent turn, so they are routed before Typer is imported."""

import io
import sys


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    if sys.argv[1:2] == ["hook"] and sys.argv[2:] != ["--help"]:
        from nexus_tui.hooks import hook

        hook.main()
    else:
        from nexus_tui.commands.root import app

        app(prog_name="nexus")


if __name__ == "__main__":
    main()
