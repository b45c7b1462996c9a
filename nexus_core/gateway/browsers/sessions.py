"""This process's open browsers. Each caller has its own, which closes when it is idle and when the process ends."""

import atexit
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from nexus_core.errors import Invalid, OverLimit, Unavailable
from nexus_core.gateway.web import addresses
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.text import one_line

LIMIT, IDLE_SECONDS, START_SECONDS = 4, 300.0, 90


class Browser:
    """What an engine provides. `close` may follow an `open` that failed halfway."""

    url = ""

    def open(self, ctx: Context) -> None:
        raise NotImplementedError

    def is_alive(self) -> bool:
        return True

    def close(self) -> None:
        raise NotImplementedError


B = TypeVar("B", bound=Browser)


class _Seat:
    def __init__(self) -> None:
        self.browser: Browser | None = None
        self.rules: addresses.Rules | None = None
        self.turn = threading.Lock()
        self.timer: threading.Timer | None = None

    def vacate(self) -> None:
        browser, self.browser = self.browser, None
        if browser:
            browser.close()

    def vacate_if_idle(self) -> bool:
        if idle := self.turn.acquire(blocking=False):
            try:
                self.vacate()
            finally:
                self.turn.release()
        return idle


_seats: dict[tuple[str, str, type], _Seat] = {}
"""By home, caller and engine, least recently used first."""
_lock = threading.Lock()


@contextmanager
def held(ctx: Context, engine: type[B], *, may_start: bool) -> Iterator[B]:
    """The caller's browser, for one call at a time."""
    key, rules = (ctx.home, ctx.actor, engine), addresses.rules(ctx)
    with _lock:
        _seats[key] = seat = _seats.pop(key, None) or _Seat()
    while not seat.turn.acquire(timeout=0.05):
        ctx.check()
    try:
        if seat.timer:
            seat.timer.cancel()
        if seat.browser and (seat.rules != rules or not seat.browser.is_alive()):
            seat.vacate()
        if not seat.browser:
            if not may_start:
                raise Invalid(
                    "No page is open.",
                    f"Open one by its url. A browser closes after {IDLE_SECONDS / 60:g} idle minutes.",
                )
            _start(ctx, seat, engine(), rules)
        assert isinstance(seat.browser, engine)
        yield seat.browser
    finally:
        if seat.browser:
            seat.timer = threading.Timer(IDLE_SECONDS, seat.vacate_if_idle)
            seat.timer.daemon = True
            seat.timer.start()
        seat.turn.release()


def _start(ctx: Context, seat: _Seat, browser: Browser, rules: addresses.Rules) -> None:
    with _lock:
        others = [each for each in _seats.values() if each.browser]
        seat.browser, seat.rules = browser, rules
    try:
        if len(others) >= LIMIT and not any(each.vacate_if_idle() for each in others):
            raise OverLimit(f"{LIMIT} browsers are busy.", "Try again when a call has ended.")
        browser.open(ctx)
    except BaseException:
        seat.vacate()
        raise


def admitted(ctx: Context, url: str) -> str:
    """A caller's address, checked before any browser is started for it. Nothing stays nothing."""
    from nexus_core.gateway.web import client, loop

    if url:
        url = addresses.clean(url)
        host, port = addresses.endpoint(url)
        loop.run(addresses.rules(ctx).admit(host, port), f"Looking up {host}", client.seconds(ctx), ctx.check)
    return url


def status(ctx: Context, engine: type[Browser], name: str, **needs: Callable[[Context], str]) -> Result:
    """Each of `needs` finds a program, or raises an error that says how to get it."""
    found, problems = {}, []
    for what, find in needs.items():
        try:
            found[what] = find(ctx)
        except Unavailable as error:
            problems.append(str(error))
    browser = _seats.get((ctx.home, ctx.actor, engine), _Seat()).browser
    page = browser.url if browser and browser.is_alive() else ""
    return {"engine": name, "ready": not problems, "found": found, "problems": problems, "page": page}


def status_text(status: Result) -> str:
    facts = [*(f"{what}: {where}" for what, where in status["found"].items()), *status["problems"]]
    facts += [f"open page: {one_line(status['page'], 300)}"] * bool(status["page"])
    return "\n  ".join([f"{status['engine']}: {'ready' if status['ready'] else 'not ready'}", *facts])


@atexit.register
def close(only_for: Context | None = None) -> int:
    """Close one caller's browsers, or all. Returns how many were open."""
    mine = only_for and (only_for.home, only_for.actor)
    seats = [seat for key, seat in _seats.copy().items() if seat.browser and mine in (None, key[:2])]
    for seat in seats:
        seat.vacate()
    return len(seats)
