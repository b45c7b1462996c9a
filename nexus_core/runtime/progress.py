"""How far long work has come, for a front-end that wants to show it."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, int, int], None]
"""Takes the stage, how many items are done, and of how many. Raising from it cancels the work."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_reader: ContextVar[Callable[[str], None] | None] = ContextVar("reader", default=None)
_EVERY = 100


@contextmanager
def watching(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def checking(check: Callable[[], None]) -> Iterator[None]:
    """Make each report of progress a point at which the work can end."""
    outer = _listener.get()

    def listener(stage: str, done: int, total: int) -> None:
        check()
        if outer:
            outer(stage, done, total)

    with watching(listener):
        yield


def tell(stage: str, done: int, total: int) -> None:
    if listener := _listener.get():
        listener(stage, done, total)


def track(stage: str, items: Collection[T]) -> Iterator[T]:
    for done, item in enumerate(items):
        if done % _EVERY == 0:
            tell(stage, done, len(items))
        yield item


@contextmanager
def streaming(reader: Callable[[str], None]) -> Iterator[None]:
    """Receive a command's output or a model's answer as it arrives, in pieces of any size."""
    token = _reader.set(reader)
    try:
        yield
    finally:
        _reader.reset(token)


def emit(text: str) -> None:
    if reader := _reader.get():
        reader(text)
