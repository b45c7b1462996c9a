"""What the self-contained executable runs before anything else, even PyInstaller's own start-up scripts."""

import os
import sys

# PyInstaller points the loader at the bundled libraries. git, the shell and coding clients need the system's own.
if (original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None)) is not None:
    os.environ["LD_LIBRARY_PATH"] = original
elif sys.platform == "linux":
    os.environ.pop("LD_LIBRARY_PATH", None)
# A worker outlives what started it, so it must set itself up afresh.
os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"

# These run on every agent turn, and need none of what those scripts import.
if sys.argv[1:2] in (["hook"], ["statusline"]) and sys.argv[2:] != ["--help"]:
    from nexus_tui.__main__ import main

    main()
