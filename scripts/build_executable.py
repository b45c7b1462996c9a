"""Build a Nexus that needs no Python, for the system that this runs on: `dist/nexus/`, and an archive of it."""

import argparse
import os
import platform
import shutil
import subprocess
import sys

from install import CHECKOUT, pip_install, prepare, say, with_extras


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--with", dest="extras", default="embeddings,models", help="extras (default: %(default)s)")
    parser.add_argument("--one-file", action="store_true", help="unpacks itself at every start, too slow for hooks")
    parser.add_argument("--work", default=os.path.join(CHECKOUT, "build"), help="the folder for the build's tools")
    parser.add_argument("--out", default=os.path.join(CHECKOUT, "dist"))
    options = parser.parse_args()

    extras = sorted(options.extras.replace(",", " ").split())
    # Whatever is installed gets bundled, so each choice of extras has an environment of its own.
    work = os.path.abspath(os.path.join(options.work, "-".join(["nexus", *extras])))
    python = prepare(os.path.join(work, "venv"))
    say(f"Installing Nexus and PyInstaller in {work}.")
    pip_install(python, "--no-compile", "pyinstaller>=6.10,<7", with_extras(extras))

    out = os.path.abspath(os.path.join(options.out, "one-file") if options.one_file else options.out)
    recipe = os.path.join(CHECKOUT, "scripts", "executable", "nexus.spec")
    build = [python, "-m", "PyInstaller", "--noconfirm", "--log-level=WARN", "--workpath", work, "--distpath", out]
    if subprocess.call([*build, recipe, "--", *["--one-file"] * options.one_file], cwd=work):
        sys.exit("PyInstaller failed; its message is above.")
    if not options.one_file:
        name = os.path.join(out, f"nexus-{platform.system()}-{platform.machine()}".lower())
        out = shutil.make_archive(name, "zip" if os.name == "nt" else "gztar", out, "nexus")
    say(f"Built {out}")


if __name__ == "__main__":
    main()
