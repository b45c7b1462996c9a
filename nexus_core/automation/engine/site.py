"""Which engine a home uses, and what the home is called there. Nothing here loads DBOS."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from nexus_core.errors import Invalid, StoreError
from nexus_core.runtime.context import Context

CALLERS = "callers"
"""No worker listens to this queue. A job stays in it until a caller answers."""


class Site:
    """One Nexus home's view of the engine: its own SQLite file, or the PostgreSQL database of `jobs_url`."""

    def __init__(self, ctx: Context) -> None:
        self.home = ctx.home
        self.url = ctx.settings.text("jobs_url").strip()
        self.shared = bool(self.url)
        if self.shared and not self.url.lower().startswith(("postgresql://", "postgres://")):
            raise Invalid("The setting jobs_url is not a PostgreSQL URL.", "Use postgresql://USER@HOST/DATABASE.")
        self.folder = Path(ctx.home, "jobs")
        self.file = self.folder / "jobs.db"
        self.locks = self.folder / (f"workers-{_digest(self.url)}" if self.shared else "workers")

    @property
    def is_used(self) -> bool:
        """False while nothing was ever queued, so that a reader can answer without loading the engine."""
        return self.shared or self.file.exists()

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """The folder's files are made under one of these, so a full or read-only disk is explained here."""
        try:
            os.makedirs(self.home, mode=0o700, exist_ok=True)
            self.folder.mkdir(mode=0o700, exist_ok=True)
            with FileLock(self.folder / f"{name}.lock"):
                yield
        except OSError as error:
            raise StoreError(f"{self.folder} cannot be used: {error}.", "Check permissions and free space.") from error

    @cached_property
    def id(self) -> str:
        """Host names change and repeat, so a home is known by a random word."""
        path = self.folder / "site"
        with self.lock("site"):
            if not path.exists() or not path.stat().st_size:
                path.write_text(secrets.token_hex(6), encoding="ascii")
            return path.read_text(encoding="ascii").strip()

    @property
    def place(self) -> str:
        return home_place(self.id) if self.shared else "home"


def home_place(site: str) -> str:
    return f"home-{site}"


def repository_place(remote: str) -> str:
    return f"repo-{_digest(remote)}"


def queue(place: str, *, flow: bool) -> str:
    """Flows only wait for other jobs. In a queue of their own, they never take the slots that those need."""
    return f"{'flows' if flow else 'jobs'}:{place}"


def queues(place: str) -> list[str]:
    return [queue(place, flow=False), queue(place, flow=True)]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
