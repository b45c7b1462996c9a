"""`nexus mcp`. Loading the SDK is most of its start, so a client's opening is answered meanwhile if it can be."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Collection
from importlib import import_module

from nexus_core.runtime import toolsets
from nexus_core.runtime.context import Context
from nexus_tui.mcp_server.offer import offered
from nexus_tui.mcp_server.opening import Opening
from nexus_tui.mcp_server.pipes import Frame, Pipes


def serve(chosen: Collection[str] | None) -> None:
    ctx = Context()
    settings = ctx.settings
    if ctx.hub and ctx.hub.bridged and not chosen and not settings.value("toolsets"):
        chosen = ["core", "search"]
    enabled = toolsets.chosen(settings, chosen)
    tools = offered(enabled)
    pipes = Pipes(guarded=settings.flag("stdout_guard", True))
    opening = Opening(ctx.home, tools, pipes.write)

    _on_signals(lambda: os._exit(0))
    loading = threading.Thread(target=import_module, args=["nexus_tui.mcp_server.session"], name="loading")
    loading.start()
    early: deque[Frame] = deque()
    try:
        while loading.is_alive():
            if (frame := pipes.read(wait=0.01)) is not None:
                early.append(opening.inward(frame) if isinstance(frame, str) else frame)
    except BrokenPipeError:
        os._exit(0)

    from nexus_tui.mcp_server.session import Session

    session = Session(enabled, pipes, opening, early, joined=bool(ctx.hub))
    _on_signals(session.leave)
    session.run()


def _on_signals(leave: Callable[[], object]) -> None:
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: leave())
