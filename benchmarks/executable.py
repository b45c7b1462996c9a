"""The start hook of built executables, against the installed command: `python -m benchmarks.executable PROGRAM...`.

It needs a build, so `python -m benchmarks` leaves it out.
"""

import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import Bench, medians, ratio

if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="nexus-bench-") as folder:
        bench = Bench(Path(folder).resolve())
        bench.run([bench.nexus, "task", "Prune the pears"])
        start = {"hook_event_name": "SessionStart", "session_id": "wren", "cwd": str(bench.repo), "source": "startup"}

        def hook(program):
            assert "Prune the pears" in bench.run([os.path.abspath(program), "hook"], json.dumps(start))

        times = medians({program: partial(hook, program) for program in (bench.nexus, *sys.argv[1:])}, rounds=15)
        for program in sys.argv[1:]:
            print(ratio(program, times[program], times[bench.nexus]))
