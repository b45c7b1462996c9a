"""Declaring what workers can run. CONTRIBUTING.md has an example.

A **job** is one function of `(ctx, *, ...)`. It takes a slot, can be cancelled through `ctx.check()`, and its
`progress.emit` is its live output. If its worker dies it starts again from the top, so it must be repeatable.

A **flow** is a function of `(flow, *, ...)` that starts jobs and waits for them. After a crash it is replayed, and each
call on `flow` gives back what it gave before. So it must do nothing else that could differ the second time, and a
released flow keeps the order of those calls: a changed one is declared under a new name, beside the old.
"""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from nexus_core.errors import NexusError, Unavailable
from nexus_core.runtime.operation import Result

MODULES = (
    "nexus_core.automation.actions",
    "nexus_core.automation.dag",
    "nexus_core.automation.assistant",
    "nexus_core.automation.autopilot",
    "nexus_core.automation.runs.board",
)  # fmt: skip
"""Every module that declares a routine."""

_declared: dict[str, "Routine"] = {}


@dataclass(frozen=True)
class Routine:
    """Its arguments and result are JSON. A result's `text`, if it has one, is how it is shown."""

    name: str
    function: Callable[..., Result]
    is_flow: bool


class Failed(NexusError):
    """Ends a routine as failed, though with a result worth keeping."""

    def __init__(self, message: str, next_step: str, result: Result) -> None:
        super().__init__(message, next_step)
        self.result = result


def job(name: str) -> Callable[[Callable[..., Result]], Routine]:
    return lambda function: _declared.setdefault(name, Routine(name, function, is_flow=False))


def flow(name: str) -> Callable[[Callable[..., Result]], Routine]:
    return lambda function: _declared.setdefault(name, Routine(name, function, is_flow=True))


def find(name: str) -> Routine:
    for module in MODULES:
        if name not in _declared:
            importlib.import_module(module)
    if name not in _declared:
        raise Unavailable(f"This worker does not know jobs of the kind {name}.", "Upgrade Nexus on its machine.")
    return _declared[name]


def error_data(error: NexusError) -> dict[str, Any]:
    return {"next_step": error.next_step, "result": error.result if isinstance(error, Failed) else None}
