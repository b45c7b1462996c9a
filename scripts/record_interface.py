"""Add what is new to the recorded interface, `tests/interface/record.txt`: `python scripts/record_interface.py`.

It refuses to drop anything. `--drop-unreleased` does, and is only for names that no release has offered.
"""

import os
import sys
from pathlib import Path

import pytest

if __name__ == "__main__":
    if sys.argv[1:] not in ([], ["--drop-unreleased"]):
        sys.exit(__doc__)
    os.environ["NEXUS_TEST_RECORD"] = "drop" if sys.argv[1:] else "grow"
    test = Path(__file__).parent.parent / "tests" / "interface" / "test_promise.py"
    sys.exit(pytest.main(["-qs", "--tb=short", "--no-header", f"{test}::test_the_interface_only_grows"]))
