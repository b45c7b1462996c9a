"""Who is calling, from where, and with what rights."""

import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from nexus_core.adapters import paths
from nexus_core.adapters.git import Place
from nexus_core.clock import Clock, system_clock
from nexus_core.errors import Cancelled, TimedOut
from nexus_core.runtime import settings
from nexus_core.store.database import DEFAULT_WAIT, Database
from nexus_core.store.records import Records

if TYPE_CHECKING:
    from nexus_core.runtime.hub.link import Link
    from nexus_core.runtime.hub.visitor import Visitor

PERSON = "user"
HUB_FILE, HUB_VARIABLES = "hub.json", ("NEXUS_URL", "TAVILY_BRIDGE_MCP_URL", "TAVILY_BRIDGE_BASE_URL")


class Context:
    """The first argument of every operation. It serves one thread at a time, and opens the store on first use.

    Args:
        actor: `PERSON`, or an agent as `client:session`.
        cwd: The folder, or `file:` URI, that decides the current project and worktree.
        toolsets: The toolsets that the user enabled for this caller. None, for the person, allows everything.
        tools: The only operations that this caller may name. None leaves it to the toolsets.
        readonly: Refuse every operation that changes something.
        ceiling: The policy of whoever queued this work, which this process's own settings cannot exceed.
        timeout: Seconds from now after which the work is to end.
        cancelled: Whether the caller has given up. Any thread may ask.
        foreground: The person is waiting at a terminal and can press Ctrl+C, so no default time limit applies.
        db: An open connection to reuse.
        visitor: On a hub, the caller that is on another machine. Its paths mean nothing here.
    """

    def __init__(
        self,
        *,
        actor: str = PERSON,
        cwd: str | None = None,
        home: str | None = None,
        clock: Clock = system_clock,
        toolsets: frozenset[str] | None = None,
        tools: frozenset[str] | None = None,
        readonly: bool = False,
        ceiling: dict[str, Any] | None = None,
        timeout: float | None = None,
        cancelled: Callable[[], bool] = bool,
        foreground: bool = False,
        db: Database | None = None,
        visitor: "Visitor | None" = None,
    ) -> None:
        self.actor = actor
        self.cwd = "" if visitor else paths.canonical(cwd or _working_folder())
        self.home = home or settings.home()
        self.clock = clock
        self.toolsets = toolsets
        self.tools = tools
        self.readonly = readonly
        self.ceiling = ceiling
        self.cancelled = cancelled
        self.foreground = foreground
        self.deadline = None if timeout is None else time.monotonic() + timeout
        self.settings = settings.Settings(self.home)
        self.warnings: list[str] = []
        """What an operation wants its caller to know, though it succeeds. The result carries it as `warning`."""
        self._db = db
        self.settled = False
        """An operation is running on this machine, so those that it calls do not go to a hub."""
        self.visitor: Visitor | None = None
        self.sender: dict[str, Any] | None = None
        """The visitor for whom this work runs on the hub's own machine, as `Visitor.as_json` gives it."""
        if visitor:
            self.receive(visitor)
        if "NEXUS_CALLER_RIGHTS" in os.environ:
            from nexus_core.runtime import inherited

            inherited.narrow(self, PERSON)
        self._limit: ExitStack | None = None

    def derive(
        self,
        *,
        actor: str | None = None,
        cwd: str | None = None,
        tools: Collection[str] | None = None,
        timeout: float | None = None,
        cancelled: Callable[[], bool] | None = None,
        own_connection: bool = False,
    ) -> "Context":
        """The same caller's rights and deadline, or narrower ones. They can never widen this way.

        Args:
            own_connection: For use on another thread. Close it afterwards.
        """
        if tools is not None and self.tools is not None:
            tools = self.tools.intersection(tools)
        derived = Context(
            actor=actor or self.actor,
            cwd=cwd or self.cwd,
            home=self.home,
            clock=self.clock,
            toolsets=self.toolsets,
            tools=self.tools if tools is None else frozenset(tools),
            readonly=self.readonly,
            ceiling=self.ceiling,
            cancelled=(lambda: self.cancelled() or cancelled()) if cancelled else self.cancelled,
            foreground=self.foreground and actor in (None, self.actor),
            db=None if own_connection else self.db,
            visitor=self.visitor,
        )
        derived.settled, derived.sender = self.settled, self.sender
        if "hub" in vars(self):
            derived.hub = self.hub
        derived.deadline = self.deadline if timeout is None else time.monotonic() + self.time_left(timeout)
        return derived

    def receive(self, visitor: "Visitor") -> None:
        self.visitor, self.place, self.cwd, self.hub = visitor, visitor.place, visitor.place.folder, None

    def at_hub(self) -> "Context":
        """For a tool that a visitor was granted on the hub's own machine: the same rights, in the hub's folder."""
        here = self.derive()
        here.sender = self.visitor.as_json() if self.visitor else self.sender
        here.visitor, here.cwd = None, paths.canonical(_working_folder())
        del here.place
        return here

    @cached_property
    def hub(self) -> "Link | None":
        """The hub that this machine has joined."""
        saved = os.path.join(self.home, HUB_FILE)
        if not any(map(os.environ.get, HUB_VARIABLES)) and not os.path.exists(saved):
            return None
        from nexus_core.runtime.hub import link

        return link.find(saved)

    @property
    def db(self) -> Database:
        if self._db is None:
            self._db = Database(self.home, wait=self.time_left(2 * DEFAULT_WAIT) / 2)
            self._watch_store()
        return self._db

    @contextmanager
    def limited(self, seconds: float | None) -> Iterator[None]:
        """Bring the deadline forward for one call, and hold the store's statements to it too."""
        before, was_open = (self.deadline, self._limit), bool(self._db)
        if seconds is not None:
            self.deadline = time.monotonic() + self.time_left(seconds)
        try:
            with ExitStack() as self._limit:
                self._watch_store()
                yield
        finally:
            self.deadline, self._limit = before
            if not was_open:
                self._watch_store()

    def _watch_store(self) -> None:
        if self._db and self._limit:
            self._limit.enter_context(self._db.watched(self.check, self.time_left(DEFAULT_WAIT)))

    @cached_property
    def records(self) -> Records:
        return Records(self.db, self.actor, self.clock)

    @cached_property
    def place(self) -> Place:
        return Place(self.cwd, deadline=self.deadline)

    @property
    def is_person(self) -> bool:
        return self.actor == PERSON

    @property
    def is_human(self) -> bool:
        """The person, or a teammate through a hub: one who may steer the records, whatever else they may not do."""
        return self.actor == PERSON or self.actor.startswith(f"{PERSON}@")

    def time_left(self, at_most: float) -> float:
        return at_most if self.deadline is None else max(0.0, min(at_most, self.deadline - time.monotonic()))

    def check(self) -> None:
        """Long work calls this between its steps, and so ends when it is cancelled or out of time."""
        if self.cancelled():
            raise Cancelled("Cancelled.", "What had finished before is kept.")
        if self.deadline is not None and time.monotonic() >= self.deadline:
            raise TimedOut("The call ran out of time, and was stopped.", "Ask for less, or raise tool_timeout_ms.")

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
