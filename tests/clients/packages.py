"""The pinned npm packages that tests and benchmarks run: real clients, and the peers that Nexus is measured against.

Each is installed on first use, into `.cache/npm/` or the folder that NEXUS_TEST_CLIENTS names.
`python -m tests.clients.packages claude codex` installs some ahead of time.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

# For each: the pinned package, and its program under node_modules/. npm fetches only this platform's binaries.
PACKAGES = {
    "claude": ("@anthropic-ai/claude-code@2.1.358", "@anthropic-ai/claude-code-*/claude"),
    "codex": ("@openai/codex@0.177.3", "@openai/codex-*/vendor/*/bin/codex"),
    "gemini": ("@google/gemini-cli@0.72.0", ".bin/gemini"),
    "server-memory": ("@modelcontextprotocol/server-memory@2026.8.31", ".bin/mcp-server-memory"),
    "server-filesystem": ("@modelcontextprotocol/server-filesystem@2026.8.31", ".bin/mcp-server-filesystem"),
    "conformance": ("@modelcontextprotocol/conformance@0.2.0-alpha.12", ".bin/conformance"),
    "ccusage": ("ccusage@20.0.24", ".bin/ccusage"),
    "devtools": ("chrome-devtools-mcp@1.13.0", ".bin/chrome-devtools-mcp"),
}
FOLDER = Path(os.environ.get("NEXUS_TEST_CLIENTS") or Path(__file__).parents[2] / ".cache" / "npm").absolute()

# Tests replace HOME, and npm needs the real one to find its registry.
_NPM_ENVIRONMENT = dict(os.environ)


class Unavailable(Exception):
    """A package cannot be had on this machine. The message says why."""


def program(name):
    """The path of a package's program, installing the package if need be."""
    npm = shutil.which("npm")
    package, pattern = PACKAGES[name]
    if not npm or not shutil.which("node"):
        raise Unavailable(f"{package} needs Node.js and npm, which are not on PATH")
    folder = FOLDER / f"{name}-{package.rpartition('@')[2]}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "installed").exists():
            _install(npm, package, folder)
    suffix = "" if os.name != "nt" else ".cmd" if pattern.startswith(".bin/") else ".exe"
    # Where npm cannot tell the C library it fetches both builds, and the shorter name is the usual one.
    found = sorted((folder / "node_modules").glob(pattern + suffix), key=lambda path: len(str(path)))
    if not found:
        raise Unavailable(f"{package} has no program for this platform")
    return found[0]


def node_from(version):
    """Node.js of this version or later: the one on PATH, or else conda-forge's, through micromamba."""
    node = shutil.which("node")
    if node and int(subprocess.check_output([node, "-p", "parseInt(process.versions.node)"])) >= version:
        return Path(node)
    folder = FOLDER / f"nodejs-{version}"
    node = folder / ("node.exe" if os.name == "nt" else "bin/node")
    FOLDER.mkdir(parents=True, exist_ok=True)
    with FileLock(FOLDER / "nodejs.lock"):
        if not node.exists() and (mamba := shutil.which("micromamba")):
            options = ["-r", FOLDER / "mamba", "-p", folder, "-c", "conda-forge", "--override-channels"]
            subprocess.run([mamba, "create", "-y", "-q", *options, f"nodejs={version}"], env=_NPM_ENVIRONMENT)
    if not node.exists():
        raise Unavailable(f"This needs Node.js {version} or later on PATH, or micromamba to install it")
    return node


def _install(npm, package, folder):
    flags = ["--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund", "--loglevel=error"]
    done = subprocess.run(
        [npm, "install", "--prefix", str(folder), *flags, package],
        env=_NPM_ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise Unavailable(f"npm could not install {package}: {done.stderr.strip()[:500]}")
    (folder / "installed").touch()


if __name__ == "__main__":
    try:
        for wanted in sys.argv[1:] or PACKAGES:
            print(f"{wanted}: {program(wanted)}", flush=True)
    except Unavailable as reason:
        sys.exit(str(reason))
