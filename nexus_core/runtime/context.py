"""Who is calling, from where, and with what rights."""

import os
import time
from functools import cached_property

from nexus_core.adapters import paths
from nexus_core.adapters.git import Place
from nexus_core.clock import Clock, system_clock
from nexus_core.runtime import settings
from nexus_core.store.database import DEFAULT_WAIT, Database
from nexus_core.store.records import Records

PERSON = "user"


class Context:
    """The first argument of every operation. It serves one thread at a time, and opens the store on first use.

    Args:
        actor: `PERSON`, or an agent as `client:session`.
        cwd: The folder, or `file:` URI, that decides the current project and worktree.
        toolsets: The toolsets that the user enabled for this caller. None, for the person, allows everything.
        readonly: Refuse every operation that changes something.
        timeout: Seconds from now after which the caller stops waiting for locks and for git.
        db: An open connection to reuse.
    """

    def __init__(
        self,
        *,
        actor: str = PERSON,
        cwd: str | None = None,
        home: str | None = None,
        clock: Clock = system_clock,
        toolsets: frozenset[str] | None = None,
        readonly: bool = False,
        timeout: float | None = None,
        db: Database | None = None,
    ) -> None:
        self.actor = actor
        self.cwd = paths.canonical(cwd or _working_folder())
        self.home = home or settings.home()
        self.clock = clock
        self.toolsets = toolsets
        self.readonly = readonly
        self.deadline = None if timeout is None else time.monotonic() + timeout
        self.settings = settings.Settings(self.home)
        self.warnings: list[str] = []
        """What an operation wants its caller to know, though it succeeds. The result carries it as `warning`."""
        self._db = db

    def derive(self, *, actor: str | None = None, cwd: str | None = None) -> "Context":
        """The same connection, rights and deadline, for another actor or folder. Rights can never widen this way."""
        derived = Context(
            actor=actor or self.actor,
            cwd=cwd or self.cwd,
            home=self.home,
            clock=self.clock,
            toolsets=self.toolsets,
            readonly=self.readonly,
            db=self.db,
        )
        derived.deadline = self.deadline
        return derived

    @property
    def db(self) -> Database:
        if self._db is None:
            self._db = Database(self.home, wait=self.time_left(DEFAULT_WAIT) / 2 if self.deadline else DEFAULT_WAIT)
        return self._db

    @cached_property
    def records(self) -> Records:
        return Records(self.db, self.actor, self.clock)

    @cached_property
    def place(self) -> Place:
        return Place(self.cwd, deadline=self.deadline)

    @property
    def is_person(self) -> bool:
        return self.actor == PERSON

    def time_left(self, at_most: float) -> float:
        return at_most if self.deadline is None else max(0.0, min(at_most, self.deadline - time.monotonic()))

    def close(self) -> None:
        if self._db:
            self._db.close()

    def __enter__(self) -> "Context":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _working_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return os.environ.get("PWD") or os.path.expanduser("~")
