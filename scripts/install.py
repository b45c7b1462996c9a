"""Install Nexus from this checkout and open it: `python3 scripts/install.py [--with EXTRAS] [ARGUMENTS FOR NEXUS]`.

EXTRAS is `all`, or some of `embeddings,models,browser`. Those that are already installed are kept and upgraded.

Nexus gets a private environment outside the checkout, so clients' hooks keep working if the checkout is moved or
deleted. Run this again to upgrade.
"""

# This keeps to syntax that old Pythons can read, so that they get a clear message.

import argparse
import os
import shutil
import subprocess
import sys

CHECKOUT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
WINDOWS = os.name == "nt"
OLDEST_PYTHON = (3, 11)
EXTRAS = ("embeddings", "models", "browser", "all")


def program(environment, name):
    return os.path.join(environment, "Scripts", name + ".exe") if WINDOWS else os.path.join(environment, "bin", name)


def say(message):
    print(message, file=sys.stderr, flush=True)


def works(*command):
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0
    except OSError:
        return False


def prepare(environment):
    """Make a virtual environment with pip, or mend one whose Python has gone. Returns its Python."""
    if sys.version_info < OLDEST_PYTHON:
        found = sys.version.split()[0]
        sys.exit(f"Nexus needs Python 3.11 or newer, and this is {found}. Run this script with a newer one.")
    python = program(environment, "python")
    if works(python, "-m", "pip", "--version"):
        return python
    # An environment that another tool made may lack only pip.
    if works(python, "-m", "ensurepip"):
        return python
    if not works(sys.executable, "-c", "import venv, ensurepip"):
        sys.exit("This Python lacks its venv module. On Debian or Ubuntu: sudo apt install python3-venv")
    if subprocess.call([sys.executable, "-m", "venv", "--clear", environment], stdout=sys.stderr):
        sys.exit(f"Could not make an environment in {environment}. Check that folder's permissions and free space.")
    return python


def pip_install(python, *arguments):
    command = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *arguments]
    if subprocess.call(command, stdin=subprocess.DEVNULL, stdout=sys.stderr):
        sys.exit("pip could not install Nexus; its message is above. Check the network, then run this again.")


def private_environment():
    data = os.environ.get("LOCALAPPDATA" if WINDOWS else "XDG_DATA_HOME")
    return os.path.join(data or os.path.join(os.path.expanduser("~"), ".local", "share"), "nexus-cockpit", "venv")


def expose(nexus):
    """Put the command in ~/.local/bin, unless another program has its name. Returns how to run it."""
    folder = os.path.join(os.path.expanduser("~"), ".local", "bin")
    link = os.path.join(folder, os.path.basename(nexus))
    try:
        os.makedirs(folder, exist_ok=True)
        if os.path.lexists(link) and not _is_ours(link, nexus):
            return f"{link} is another program, so it was left alone. Run Nexus as: {nexus}"
        if not os.path.lexists(link):
            # Windows lets few users make links, and its launcher works from anywhere.
            (shutil.copy2 if WINDOWS else os.symlink)(nexus, link)
    except OSError as error:
        return f"{link} could not be made ({error.strerror}). Run Nexus as: {nexus}"
    found = shutil.which("nexus")
    if found and _is_ours(found, nexus):
        return "Run it as: nexus"
    return f"Run it as {link}, or put {folder} first on your PATH and run: nexus"


def _is_ours(path, nexus):
    if WINDOWS:
        # The launcher holds the path of the Python that it starts.
        with open(path, "rb") as launcher:
            return os.fsencode(os.path.dirname(nexus)) in launcher.read()
    return os.path.realpath(path) == os.path.realpath(nexus)


def hand_over(command):
    """Become the command, so that it has the terminal and its signals to itself."""
    if WINDOWS:
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


def read_arguments(arguments):
    """The extras that were asked for, and the arguments that are for Nexus."""
    raw = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=raw, allow_abbrev=False)
    parser.add_argument("--with", dest="extras", action="append", default=[], help="extras to install as well")
    options, rest = parser.parse_known_args(arguments)
    extras = set(" ".join(options.extras).lower().replace(",", " ").split())
    if extras - set(EXTRAS):
        parser.error(f"--with takes {', '.join(EXTRAS)}")
    return extras, rest


def installed_extras(python):
    code = "from nexus_core.adapters import extras; print(*extras.installed())"
    return set(subprocess.run([python, "-I", "-c", code], capture_output=True, text=True).stdout.split())


def with_extras(extras):
    return f"{CHECKOUT}[{','.join(sorted(extras))}]" if extras else CHECKOUT


def main():
    extras, arguments = read_arguments(sys.argv[1:])
    environment = private_environment()
    python = prepare(environment)
    say(f"Installing Nexus in {environment}. The first time takes about a minute.")
    # pip always rebuilds and replaces a project given as a folder, even at the same version.
    pip_install(python, with_extras(extras | installed_extras(python)))
    nexus = program(environment, "nexus")
    say(f"Installed. {expose(nexus)}")
    if arguments or (sys.stdin.isatty() and sys.stdout.isatty()):
        hand_over([nexus, *arguments])


if __name__ == "__main__":
    main()
