"""Running a line of the manual. A real shell reads it; what that would pass to `nexus` is run in this process."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from typer.testing import CliRunner

from nexus_tui.commands.root import app
from tests.processes import wait_for

_OWN_PROCESS = re.compile(
    r"\w+=|.*nexus (mcp|hook|statusline|relay|export$|--install-completion)|.* -$|.*nexus.*[|>;&] "
)
"""These need the real streams, replace the process, or give their output to the shell."""
_SERVERS = {"nexus serve": "is serving", "nexus worker": "takes the jobs"}
_COCKPITS = ("nexus", "nexus demo", "nexus --readonly")
_CAUGHT = """nexus() { printf '%s\\0' "$@" > "$CAUGHT/words"; cat > "$CAUGHT/input"; }\n"""


def run(line, typed):
    """Its exit code and all its output. `typed` is what the reader would type if asked."""
    if ready := _SERVERS.get(" ".join(line.split()[:2])):
        return _start_and_stop(line, ready)
    if line in _COCKPITS:
        return _open_and_quit(line)
    if "nexus" not in line.split() or _OWN_PROCESS.match(line):
        return _shell(line, typed)
    with tempfile.TemporaryDirectory() as folder:
        code, output = _shell(_CAUGHT + line, typed, CAUGHT=folder)
        if code:
            return code, output
        words = Path(folder, "words").read_text(encoding="utf-8").split("\0")[:-1]
        stdin = Path(folder, "input").read_bytes()
    before = dict(os.environ)
    result = CliRunner().invoke(app, words, input=stdin, catch_exceptions=False, prog_name="nexus")
    os.environ.clear()
    os.environ.update(before)
    return result.exit_code, result.output


def _shell(line, typed, **variables):
    options = {"input": typed, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    done = subprocess.run(["bash", "-c", f"{line}\nexit $?"], env=os.environ | variables, timeout=300, **options)
    return done.returncode, done.stdout


def _open_and_quit(line):
    from benchmarks.terminal import Terminal

    with Terminal(line.split(), os.getcwd(), os.environ) as terminal:
        terminal.until(lambda screen: "Send alerts" in screen)
        terminal.press("q")
        return terminal.process.wait(120), terminal.text


def _start_and_stop(line, ready):
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(["sh", "-c", f"exec {line}"], env=os.environ | {"PORT": "0"}, stdout=log, stderr=log)
        try:
            wait_for(lambda: process.poll() is not None or ready in Path(log.name).read_text(encoding="utf-8"))
            return process.poll() or 0, Path(log.name).read_text(encoding="utf-8")
        finally:
            process.kill()
            process.wait()
