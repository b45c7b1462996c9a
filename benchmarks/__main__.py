"""`python -m benchmarks [NAME...]` runs the named benchmarks, or all of them, and exits 1 if a target is missed."""

import argparse
import importlib
import os
import platform
import re
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Bench
from tests.clients.packages import Unavailable

HERE = Path(__file__).parent


def main() -> int:
    known = [path.stem for path in sorted(HERE.glob("*.py")) if re.search(r"(?m)^def run\(", path.read_text("utf-8"))]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Measure Nexus beside its peers.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(known)}; default: all")
    names = parser.parse_args().names or known
    if unknown := set(names) - set(known):
        parser.error(f"there is no benchmark {', '.join(sorted(unknown))}; choose from {', '.join(known)}")

    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    missed = False
    for name in names:
        print(f"\n{name}", flush=True)
        with tempfile.TemporaryDirectory(prefix="nexus-bench-") as folder:
            try:
                for figure in importlib.import_module(f"benchmarks.{name}").run(Bench(Path(folder).resolve())):
                    print(f"  {figure}", flush=True)
                    missed |= figure.missed
            except Unavailable as reason:
                print(f"  Not run: {reason}")
                missed = True
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
