"""A sample workspace: a small repository and a week of work on it, made by the same operations as real work."""

import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path

from nexus_core import clock
from nexus_core.errors import Invalid, NexusError
from nexus_core.runtime.context import Context
from nexus_core.setup import demo_fuel, demo_gateway, demo_story
from nexus_core.setup.demo_stage import Stage

STEP_SECONDS = 5.0


def build(folder: Path, now: datetime) -> tuple[str, str]:
    """Make the workspace in a folder, with its history ending at `now`. Returns its Nexus home and its repository."""
    home, repository = folder.resolve() / "home", folder.resolve() / "tidewatch"
    repository.mkdir(parents=True)
    stage = Stage(str(home), repository, now - timedelta(days=7))
    try:
        with stage.person:
            demo_story.tell(stage, now)
            demo_fuel.tell(stage, now)
            demo_gateway.tell(stage, now)
    except (OSError, subprocess.CalledProcessError) as error:
        raise Invalid(f"The demo's repository could not be made: {error}.", "Check that git is installed.") from error
    return str(home), str(repository)


@contextmanager
def running() -> Iterator[Context]:
    """The person's context in a temporary workspace where one agent is still at work. It is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="nexus-demo-", ignore_cleanup_errors=True) as folder:
        # Closing the terminal must remove the workspace too.
        for name in {"SIGHUP", "SIGTERM"} & set(dir(signal)):
            signal.signal(getattr(signal, name), signal.default_int_handler)
        # Whatever looks for a home finds the sample's, so the user's own clients and records are left alone.
        os.environ.update(NEXUS_HOME=os.path.join(folder, "home"), HOME=folder, USERPROFILE=folder, NEXUS_URL="off")
        demo_fuel.isolate()
        home, repository = build(Path(folder), clock.system_clock())
        over = threading.Event()
        agent = threading.Thread(target=_carry_on, args=(home, Path(repository), over))
        agent.start()
        try:
            with Context(home=home, cwd=repository) as ctx:
                yield ctx
        finally:
            over.set()
            agent.join()


def _carry_on(home: str, repository: Path, over: threading.Event) -> None:
    stage = Stage(home, repository, clock.system_clock())
    with stage.person:
        for step in demo_story.live_steps(stage):
            if over.wait(STEP_SECONDS):
                return
            stage.now = clock.system_clock()
            # The user may have moved or deleted what the step is about.
            with suppress(NexusError):
                step()
