"""The self-contained executable's program: `nexus`, or one of its modules for `installation.module_command`."""

import runpy
import sys

from nexus_tui.__main__ import main

if sys.argv[1:2] == ["--run-module"] and "".join(sys.argv[2:3]).startswith("nexus_core."):
    del sys.argv[:2]
    runpy.run_module(sys.argv[0], run_name="__main__")
else:
    main()
