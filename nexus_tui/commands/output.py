"""Running an operation as the person and printing what it returns. Rich loads only for a list in a terminal."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, ParamSpec

import typer

from nexus_core.errors import NexusError
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Operation, Result
from nexus_core.text import printable

P = ParamSpec("P")


def run(operation: Operation[P], as_json: bool, *, empty: str = "") -> Callable[P, Result]:
    """`run(create_task, as_json)(title=...)`. `empty` is what to say if the result is a list with nothing in it."""

    def call(*args: P.args, **kwargs: P.kwargs) -> Result:
        with Context(foreground=True) as ctx, showing_progress():
            result = operation(ctx, *args, **kwargs)
        show(operation, result, as_json, empty=empty)
        return result

    return call


@contextmanager
def showing_progress() -> Iterator[None]:
    """One line on stderr, once the work has proved slow: redrawn in a terminal, and repeated rarely in a log."""
    terminal = sys.stderr.isatty()
    due, drawn = time.monotonic() + (0.5 if terminal else 5), 0

    def tell(stage: str, done: int, total: int) -> None:
        nonlocal due, drawn
        if time.monotonic() >= due:
            due = time.monotonic() + (0.1 if terminal else 5)
            line = f"{stage}: {100 * done // total}%. Ctrl+C cancels." if total else f"{stage}. Ctrl+C cancels."
            drawn = max(drawn, len(line)) * terminal
            print(line.ljust(drawn), end="\r" if terminal else "\n", file=sys.stderr, flush=True)

    try:
        with progress.watching(tell):
            yield
    finally:
        print(" " * drawn, end="\r" * bool(drawn), file=sys.stderr, flush=True)


@contextmanager
def showing_output() -> Iterator[None]:
    """A command's output or a model's answer on stderr, as it arrives.

    The result repeats it, so on one screen it is held back until the work has proved slow.
    """
    import threading

    lock, held, last = threading.Lock(), [], "\n"
    waiting = sys.stdout.isatty() and sys.stderr.isatty()

    def write(text: str, *, release: bool = False) -> None:
        nonlocal waiting, last
        with lock:
            held.append(text)
            waiting = waiting and not release
            if not waiting and (text := printable("".join(held))):
                held.clear()
                last = text[-1]
                print(text, end="", file=sys.stderr, flush=True)

    timer = threading.Timer(0.5, write, [""], {"release": True})
    timer.start()
    try:
        with progress.streaming(write):
            yield
    finally:
        timer.cancel()
        timer.join()
        print(end="\n" * (last != "\n"), file=sys.stderr, flush=True)


@contextmanager
def showing_answer() -> Iterator[None]:
    """A model's answer on stdout, as it arrives. In a terminal, what is being done meanwhile goes to stderr."""
    stage, mid_line = "", False

    def write(text: str) -> None:
        nonlocal mid_line
        mid_line = not text.endswith("\n") if text else mid_line
        print(printable(text), end="", flush=True)

    def tell(now: str, _done: int, _total: int) -> None:
        nonlocal stage
        if now != stage and sys.stderr.isatty():
            write("\n" * mid_line)
            typer.secho(printable(stage := now), dim=True, err=True)

    try:
        with progress.streaming(write), progress.watching(tell):
            yield
    finally:
        write("\n" * mid_line)


def show(operation: Operation[Any], result: Result, as_json: bool, *, empty: str = "") -> None:
    if as_json:
        print_json(result)
    elif empty and not result["total"]:
        print(printable(result.get("warning", empty)), file=sys.stderr)
    elif empty and result["items"]:
        from nexus_tui.commands import tables

        tables.print_records(result)
    else:
        print(operation.text(result, limit=2**31))


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2 if sys.stdout.isatty() else None), flush=True)


def fail(error: NexusError, *, as_json: bool = False, code: int = 1) -> NoReturn:
    if as_json:
        print_json({"ok": False, "error": error.as_json()})
    print(printable(f"Error: {error.message}\n{error.next_step}"), file=sys.stderr)
    raise typer.Exit(code)
