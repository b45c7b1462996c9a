"""Starting, killing and waiting for workers."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from nexus_core.automation.engine import keeper
from tests.support import NEXUS, joined


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.03)
    return found


def python(code, *arguments):
    """A command line that runs this code."""
    return joined(sys.executable, "-S", "-c", code, *arguments)


def is_gone(pid):
    try:
        # Its files, and so its locks, stay open until its last thread has ended.
        process = psutil.Process(pid)
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    except psutil.NoSuchProcess:
        return True


class Workers:
    def __init__(self, folder):
        self._folder, self._joined = folder, []

    def start(self, *arguments, home=None, cwd=None, env=None):
        """A `nexus worker`, which may still be starting. `home` is its NEXUS_HOME."""
        variables = os.environ | ({"NEXUS_HOME": str(home)} if home else {}) | (env or {})
        command = [*NEXUS, "worker", *map(str, arguments)]
        self._joined.append(subprocess.Popen(command, cwd=cwd, env=variables, stdout=subprocess.DEVNULL))
        return self._joined[-1]

    def on_demand(self):
        """The workers that Nexus has started by itself for this test."""
        return self._running("nexus_core.automation.engine.worker")

    def keepers(self):
        return self._running(keeper.__name__)

    def _running(self, argument):
        """Each works from its home's `jobs` folder."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                is_ours = Path(process.cwd()).is_relative_to(self._folder.resolve())
                if is_ours and argument in process.cmdline():
                    found.append(process)
        return found

    def kill(self):
        """SIGKILL for those that started on demand and for their keepers, as when the machine goes down."""
        for find in (self.keepers, self.on_demand):
            for process in find():
                with suppress(psutil.NoSuchProcess):
                    process.kill()
                until(lambda pid=process.pid: is_gone(pid))

    def stop_all(self):
        for process in self._joined:
            process.kill()
            process.wait()
        self.kill()
        if database := sys.modules.get("nexus_core.automation.engine.database"):
            database.close_all()
