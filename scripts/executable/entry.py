"""What the self-contained executable runs first."""

import os
import sys

# PyInstaller points the loader at the bundled libraries. git, the shell and coding clients need the system's own.
if (original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None)) is not None:
    os.environ["LD_LIBRARY_PATH"] = original
elif sys.platform == "linux":
    os.environ.pop("LD_LIBRARY_PATH", None)
# A worker outlives what started it, so it must set itself up afresh.
os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"

if sys.argv[1:2] == ["--run-module"] and "".join(sys.argv[2:3]).startswith("nexus_core."):
    import runpy

    del sys.argv[:2]
    runpy.run_module(sys.argv[0], run_name="__main__")
else:
    from nexus_tui.__main__ import main

    main()
