"""What the demo's story is acted out with: a clock that can be set, a repository, and scripted agents."""

import os
import subprocess
from datetime import datetime, timedelta
from pathlib import Path

from nexus_core.adapters.clients.observations import Observation, Report, What
from nexus_core.runtime.context import Context
from nexus_core.work import capture


class Stage:
    def __init__(self, home: str, repository: Path, now: datetime) -> None:
        self.now, self.repository = now, repository
        self.person = Context(home=home, cwd=str(repository), clock=lambda: self.now)
        self.person.hub = None

    def wait(self, minutes: float) -> None:
        self.now += timedelta(minutes=minutes)

    def git(self, *arguments: str) -> None:
        """Run git without the user's settings, hooks or signing keys."""
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            identity = {"NAME": "demo", "EMAIL": "demo@example.invalid", "DATE": f"{int(self.now.timestamp())} +0000"}
            environment |= {f"GIT_{role}_{name}": value for name, value in identity.items()}
        subprocess.run(["git", *arguments], cwd=self.repository, env=environment, check=True, capture_output=True)

    def write(self, name: str, text: str) -> None:
        """Add to a file, dating the change by the story's clock."""
        path = self.repository / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8", newline="\n") as file:
            file.write(text)
        os.utime(path, (self.now.timestamp(),) * 2)

    def commit(self, message: str) -> None:
        self.git("add", "-A")
        self.git("commit", "-q", "-m", message)


class Agent:
    """Reports to Nexus as a client's hooks would. It lives as long as this process does."""

    def __init__(self, stage: Stage, name: str) -> None:
        self._stage = stage
        self.ctx = stage.person.derive(actor=name)

    def does(self, what: What, text: str = "", detail: str = "", *, minutes: float = 3) -> None:
        client, _, session = self.ctx.actor.partition(":")
        report = Report(
            client=client,
            event="demo",
            session=session,
            cwd=self.ctx.cwd,
            transcript="",
            pid=str(os.getpid()),
            observations=[Observation(what, text, detail)],
        )
        capture.record(self.ctx, report)
        self._stage.wait(minutes)

    def edits(self, name: str, text: str) -> None:
        self._stage.write(name, text)
        self.does("edited", name)

    def commits(self, message: str) -> None:
        self._stage.commit(message)
        self.does("ran", f'git commit -m "{message}"')

    def answers(self, text: str) -> None:
        self.does("said", text, minutes=0)
        self.does("paused")
