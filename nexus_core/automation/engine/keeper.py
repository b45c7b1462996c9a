"""The parent of an on-demand worker, which starts another when that one is killed, as for want of memory.

It loads next to nothing of Nexus, so that it stays small.
"""

import os
import subprocess
import sys
import time

from nexus_core.adapters import installation

_WORKER = installation.module_command("nexus_core.automation.engine.worker")
_OWN_EXITS = (0, 1)
"""It has left, or could not start. Another would do the same."""
_MOST_DEATHS = 10
"""In a row. More than a job may cause, so that the jobs behind one that kills its workers still run."""
_SETTLED = 600
_PAUSE = 0.2


def keep(locks: str) -> int:
    """Return the last worker's exit code. `locks` is the workers' folder, which goes when the home is deleted."""
    deaths = 0
    while True:
        began = time.monotonic()
        code = subprocess.call(_WORKER)
        deaths = 1 if time.monotonic() - began > _SETTLED else deaths + 1
        if code in _OWN_EXITS or deaths >= _MOST_DEATHS:
            return code
        time.sleep(_PAUSE)
        if not os.path.isdir(locks):
            return code
        sys.stderr.write(f"The worker died with exit code {code}. Starting another.\n")


if __name__ == "__main__":
    sys.exit(keep(sys.argv[1]))
