"""This process's open sessions. Each caller has its own, started on first use and again after it dies."""

import atexit
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from nexus_core.errors import NexusError, OverLimit
from nexus_core.gateway.proxy import launch as launches
from nexus_core.gateway.proxy import saved, schemas
from nexus_core.masking import MASK, mask
from nexus_core.runtime import policy, progress
from nexus_core.runtime.context import PERSON, Context
from nexus_core.text import one_line

if TYPE_CHECKING:
    from nexus_core.gateway.proxy.session import Session

SESSION_LIMIT = 32
START_TIMEOUT = 60.0
_SHORTEST_SECRET = 6


class Link:
    session: "Session"

    def __init__(self, home: str, seal: str) -> None:
        self.home, self.seal = home, seal
        self.starting = threading.Lock()
        self.users = 0
        self.secrets: list[str] = []

    @property
    def alive(self) -> bool:
        return hasattr(self, "session") and self.session.alive

    def close(self) -> None:
        if hasattr(self, "session"):
            self.session.close()

    def scrub(self, value: Any) -> Any:
        """A server may repeat its own credentials, which the caller was never shown."""
        if isinstance(value, dict):
            return {key: self.scrub(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.scrub(each) for each in value]
        for secret in self.secrets if isinstance(value, str) else ():
            value = value.replace(secret, MASK)
        return value


_links: dict[tuple[str, str], Link] = {}
"""By connection and the caller's rights, least recently used first."""
_lock = threading.Lock()


def _key(ctx: Context, server: saved.Server) -> tuple[str, str]:
    return server["launch"], repr(policy.rights(ctx))


def session_of(ctx: Context, server: saved.Server) -> "Session | None":
    link = _links.get(_key(ctx, server))
    return link.session if link and link.alive else None


@contextmanager
def opened(ctx: Context, server: saved.Server, *, timeout: float = START_TIMEOUT) -> Iterator[Link]:
    """The caller's session, with `server["offer"]` brought up to date."""
    link = _take(ctx, server)
    try:
        while not link.starting.acquire(timeout=0.05):
            ctx.check()
        try:
            if not link.alive:
                _start(ctx, server, link, timeout)
            if link.session.tools_changed:
                refresh(ctx, server, link)
        finally:
            link.starting.release()
        yield link
    except NexusError as error:
        if link.scrub(error.message) != error.message:
            raise type(error)(link.scrub(error.message), error.next_step) from None
        raise
    finally:
        with _lock:
            link.users -= 1


def _take(ctx: Context, server: saved.Server) -> Link:
    key, spare = _key(ctx, server), None
    with _lock:
        if key not in _links and len(_links) >= SESSION_LIMIT:
            idle = [other for other, link in _links.items() if not link.users]
            if not idle:
                raise OverLimit(f"{SESSION_LIMIT} MCP servers are busy.", "Try again when a call has ended.")
            spare = _links.pop(min(idle, key=lambda other: _links[other].alive))
        _links[key] = link = _links.pop(key, None) or Link(ctx.home, server["launch"])
        link.users += 1
    if spare:
        spare.close()
    return link


def _start(ctx: Context, server: saved.Server, link: Link, timeout: float) -> None:
    from nexus_core.gateway.proxy.session import Session
    from nexus_core.gateway.proxy.transports import Http, Stdio
    from nexus_core.gateway.web import addresses

    def waiting() -> None:
        ctx.check()
        progress.tell(f"Connecting to {server['name']}", 0, 0)

    link.close()
    launch, secrets = launches.resolve(ctx, saved.launch_of(ctx, server), by_person=server["author"] == PERSON)
    link.secrets = sorted((each for each in secrets if len(each) >= _SHORTEST_SECRET), key=len, reverse=True)
    transport: Stdio | Http
    if launch.url:
        # By connecting a server, the user allowed its address.
        transport = Http(launch.url, launch.headers, None if server["author"] == PERSON else addresses.rules(ctx))
    else:
        transport = Stdio(launch.command, cwd=launch.cwd, env=launch.env)
    link.session = Session(server["name"], transport, timeout=timeout, check=waiting)


def refresh(ctx: Context, server: saved.Server, link: Link) -> None:
    listed = link.session.tools(timeout=START_TIMEOUT, check=ctx.check)
    tools, aside = schemas.sort_out(server["name"], link.scrub(listed))
    about = {key: one_line(mask(value), 80) for key, value in link.session.server.items()}
    server["offer"] = {"server": about, "protocol": link.session.protocol, "tools": tools, "set_aside": aside}
    saved.note_offer(ctx, server)


def sweep(ctx: Context) -> None:
    """End the sessions of connections that are gone, whichever process removed them."""
    kept = saved.seals(ctx)
    with _lock:
        gone = [
            key for key, link in _links.items() if link.home == ctx.home and link.seal not in kept and not link.users
        ]
        links = [_links.pop(key) for key in gone]
    for link in links:
        link.close()


@atexit.register
def close(server: saved.Server | None = None, *, only_for: Context | None = None) -> None:
    """End the sessions with one server, or with all: every caller's, unless one is named."""
    own = _key(only_for, server) if only_for and server else None
    with _lock:
        keys = [key for key in _links if server is None or key[0] == server["launch"]]
        links = [_links.pop(key) for key in keys if own in (None, key)]
    for link in links:
        link.close()
