"""The `nexus` command. Hooks and the status line run on every agent turn, so they are routed before Typer loads."""

import io
import sys


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    if sys.argv[1:2] == ["hook"] and sys.argv[2:] != ["--help"]:
        from nexus_tui.hooks import hook

        hook.main()
    elif sys.argv[1:2] == ["statusline"] and sys.argv[2:] != ["--help"]:
        from nexus_tui.hooks import statusline

        statusline.main()
    else:
        from nexus_tui.commands.root import app

        app(prog_name="nexus")


if __name__ == "__main__":
    main()
