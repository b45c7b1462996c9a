"""Starting a registered hook or server as its client would, on a throwaway store. Each returns its fault, or ""."""

import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from nexus_core.adapters import programs
from nexus_core.adapters.interrupt import interrupting
from nexus_core.errors import Unavailable
from nexus_core.masking import mask
from nexus_core.setup import launcher
from nexus_core.setup.settings_file import Json
from nexus_core.text import one_line
from nexus_core.work.draft import BRIEF_OPEN

PATIENCE = 30.0


def hook(entry: Json, check: Callable[[], None]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        payload = {"hook_event_name": "SessionStart", "session_id": "doctor", "cwd": folder, "source": "startup"}
        return _ask(entry, folder, payload, BRIEF_OPEN, check, hang_up=True)


def server(entry: Json, check: Callable[[], None]) -> str:
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "doctor", "version": "1"}}
    with tempfile.TemporaryDirectory() as folder:
        request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
        return _ask(entry, folder, request, '"serverInfo"', check, hang_up=False)


def _ask(entry: Json, folder: str, message: Json, expected: str, check: Callable[[], None], *, hang_up: bool) -> str:
    command = launcher.words(entry)
    command[0] = os.path.expanduser(os.path.expandvars(command[0]))
    environment = os.environ | {
        "NEXUS_HOME": os.path.join(folder, "nexus"),
        "CLAUDE_PLUGIN_ROOT": "",
        "NEXUS_URL": "off",
    }
    with tempfile.TemporaryFile() as errors, ExitStack() as running:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
        try:
            process = running.enter_context(programs.started(command, cwd=folder, env=environment, **pipes))
        except Unavailable as error:
            return f"{command[0]} cannot be started: {getattr(error.__cause__, 'strerror', error.message)}."
        assert process.stdin and process.stdout
        end = partial(programs.end, process)
        deadline = threading.Timer(PATIENCE, end)
        deadline.start()
        running.callback(deadline.cancel)
        with suppress(BrokenPipeError):
            os.write(process.stdin.fileno(), json.dumps(message).encode() + b"\n")
        if hang_up:
            process.stdin.close()
        with interrupting(check, end), process:
            answer = process.stdout.readline()
        errors.seek(0)
        said = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
    if expected.encode() in answer and not process.returncode:
        return ""
    return f"{command[0]} gave no proper answer (exit code {process.returncode}). {one_line(mask(said), 300)}".strip()
