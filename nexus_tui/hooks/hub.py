"""What hooks do on a machine that has joined a hub. A hub that is away costs a capture nothing but delay."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress

from nexus_core.adapters.clients.observations import Report
from nexus_core.adapters.paths import canonical, relative
from nexus_core.errors import NexusError
from nexus_core.runtime.context import Context
from nexus_core.runtime.hub import calls
from nexus_core.runtime.hub.link import Unreachable

Logged = Callable[[str], AbstractContextManager[None]]

BRIEF_SECONDS, TURN_SECONDS, TOOL_SECONDS = 1.5, 1.0, 0.5
REST_SECONDS = 30
"""After a silence, the hooks of tool calls leave the hub alone for this long."""

_TURNS = ("started", "paused", "crashed", "ended")
_FILE_LIMIT = 20


def brief(ctx: Context, report: Report, logged: Logged) -> str:
    """The hub's brief; or else, saying so, that of the sessions on this machine."""
    with logged("hook hub"), ctx.limited(BRIEF_SECONDS):
        try:
            calls.deliver(ctx)
        except Unreachable:
            raise
        except NexusError:
            pass  # A token may be allowed to read and not to write.
        text = calls.call(ctx, "nexus_brief", {})["text"]
        if report.observations[0].text == "compact":
            with suppress(NexusError):
                calls.call(ctx, "hook:touch", {"forget": True})
        return text
    from nexus_core.insight.brief import brief as local_brief

    opening, _, rest = local_brief(ctx)["text"].partition("\n")
    note = "The team's hub gave no brief, so its tasks, decisions and handovers are missing here. Try nexus_brief."
    return f"{opening}\n{note}\n{rest}"


def send(ctx: Context, report: Report, paths: Sequence[str], logged: Logged) -> str:
    """Send what waits, and return what the hub has recorded about these files."""
    marker = os.path.join(ctx.home, "hub.silent")
    is_turn = any(observation.what in _TURNS for observation in report.observations)
    with suppress(OSError):
        if not is_turn and 0 <= time.time() - os.path.getmtime(marker) < REST_SECONDS:
            return ""
    with logged("hook hub"), ctx.limited(TURN_SECONDS if is_turn else TOOL_SECONDS):
        try:
            calls.deliver(ctx)
            files = [relative(canonical(path, ctx.cwd), ctx.place.worktree) for path in paths[:_FILE_LIMIT]]
            return calls.call(ctx, "hook:touch", {"paths": files})["text"] if files else ""
        except Unreachable:
            if not ctx.time_left(1):
                with open(marker, "w", encoding="utf-8") as file:
                    file.write("\n")
            raise
    return ""
