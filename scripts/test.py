"""Run the tests: `python3 scripts/test.py [ARGUMENTS FOR PYTEST]`. The first run makes `.venv` in the checkout.

`--prepare` only sets `.venv` up.
"""

import hashlib
import os
import sys

from install import CHECKOUT, hand_over, pip_install, prepare, say

ENVIRONMENT = os.path.join(CHECKOUT, ".venv")


def install_if_needed(python):
    """The install is editable, so only a change of dependencies, or a moved checkout, calls for another."""
    with open(os.path.join(CHECKOUT, "pyproject.toml"), "rb") as file:
        wanted = hashlib.sha256(file.read() + os.fsencode(CHECKOUT)).hexdigest()
    stamp = os.path.join(ENVIRONMENT, f"installed-{wanted[:16]}")
    if os.path.exists(stamp):
        return
    say(f"Installing Nexus and its test tools in {ENVIRONMENT}. This takes a minute or two.")
    for name in os.listdir(ENVIRONMENT):
        if name.startswith("installed-"):
            os.remove(os.path.join(ENVIRONMENT, name))
    # Most of what the libraries ship is never imported, so Python compiles the rest as it goes.
    pip_install(python, "--no-compile", "--editable", f"{CHECKOUT}[dev]")
    open(stamp, "wb").close()


def main():
    python = prepare(ENVIRONMENT)
    install_if_needed(python)
    if sys.argv[1:] != ["--prepare"]:
        os.chdir(CHECKOUT)
        # The tests start thousands of processes, and each would compile its modules again.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        # Many tests wait for a worker or a client, which leaves a core free.
        workers = min((os.cpu_count() or 1) + 1, 8)
        hand_over([python, "-m", "pytest", f"--numprocesses={workers}", "--dist=worksteal", *sys.argv[1:]])


if __name__ == "__main__":
    main()
