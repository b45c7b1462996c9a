"""Declaring an operation. Calling one is the dispatch: rights, transaction, event and receipt."""

from collections.abc import Callable
from typing import Any, Concatenate, Generic, Literal, ParamSpec

from nexus_core.errors import Forbidden
from nexus_core.runtime import render, toolsets
from nexus_core.runtime.context import Context
from nexus_core.text import clip, printable

P = ParamSpec("P")
Result = dict[str, Any]
Effect = Literal["read", "write", "destructive", "files", "exec", "network"]
"""`read` and `write` concern Nexus's own records, and a `write` can be undone. The rest need the user's consent."""

TEXT_LIMIT = 36_000
"""Bytes. Clients cut or spill tool results from about 40,000 characters."""

OPERATIONS: dict[str, "Operation[...]"] = {}
"""Those imported so far. The catalog knows all of them."""


class Operation(Generic[P]):
    def __init__(
        self,
        function: Callable[Concatenate[Context, P], Result],
        name: str,
        toolset: str,
        effects: tuple[Effect, ...],
        text: Callable[[Result], str],
        atomic: bool,
        long: bool,
        saves: bool,
    ) -> None:
        self.function, self.name, self.toolset, self.effects = function, name, toolset, effects
        self._text, self._atomic = text, atomic
        self.long, self.saves = long, saves
        self.module = function.__module__
        self.writes = not {"write", "destructive"}.isdisjoint(effects)

    def admit(self, ctx: Context) -> None:
        toolsets.require(ctx.toolsets, self.name, self.toolset, self.effects)
        if self.writes and ctx.readonly:
            raise Forbidden("Nexus was opened read-only.", "Open it without --readonly to make changes.")

    def __call__(self, ctx: Context, /, *args: P.args, **kwargs: P.kwargs) -> Result:
        if ctx.foreground and not ctx.settled and ctx.hub:
            from nexus_core.runtime.hub import calls

            return calls.run(ctx, self, kwargs)
        self.admit(ctx)
        earlier = len(ctx.warnings)
        if not self._atomic:
            result = self.function(ctx, *args, **kwargs)
        elif not self.writes:
            with ctx.db.transaction(write=False):
                result = self.function(ctx, *args, **kwargs)
        else:
            with ctx.records.change(self.name) as event:
                result = self.function(ctx, *args, **kwargs)
            result = {"receipt": event.receipt(result)} | result
        warning = " ".join(dict.fromkeys(ctx.warnings[earlier:]))
        return result | {"warning": warning} if warning else result

    def text(self, result: Result, *, limit: int = TEXT_LIMIT) -> str:
        """The result as agents, hooks and `nexus call` show it."""
        text, warning = self._text(result), result.get("warning", "")
        return clip(printable(text if warning in text else f"{warning}\n{text}"), limit)


def operation(
    name: str,
    *effects: Effect,
    toolset: str,
    text: Callable[[Result], str] = render.result,
    atomic: bool = True,
    long: bool = False,
    saves: bool = False,
) -> Callable[[Callable[Concatenate[Context, P], Result]], Operation[P]]:
    """Make a function of `(ctx, *, ...)` an operation. Its signature and docstring become its schema.

    Args:
        text: Renders the result, where the default for records, lists and receipts will not do.
        atomic: Run it in one transaction. Turn this off for slow work, and use `ctx.records.change` inside.
        long: A call may take 20 minutes, where others get `tool_timeout_ms`.
        saves: Though it only reads Nexus's records, it can leave files, so clients are not told that it is read-only.
    """

    def declare(function: Callable[Concatenate[Context, P], Result]) -> Operation[P]:
        OPERATIONS[name] = declared = Operation(function, name, toolset, effects, text, atomic, long, saves)
        return declared

    return declare
