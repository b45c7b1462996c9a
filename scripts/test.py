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
    pip_install(python, "--editable", f"{CHECKOUT}[dev]")
    open(stamp, "wb").close()


def main():
    python = prepare(ENVIRONMENT)
    install_if_needed(python)
    if sys.argv[1:] != ["--prepare"]:
        os.chdir(CHECKOUT)
        hand_over(
            [python, "-m", "pytest", "--numprocesses=auto", "--maxprocesses=8", "--dist=worksteal", *sys.argv[1:]]
        )


if __name__ == "__main__":
    main()
