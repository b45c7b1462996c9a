"""Joining and leaving a hub, for clients that pass no variables to their hooks and servers."""

import json
import os
from contextlib import suppress
from pathlib import Path

from nexus_core.adapters import files
from nexus_core.errors import Forbidden
from nexus_core.gateway.access import audit
from nexus_core.runtime.context import HUB_FILE, HUB_VARIABLES, Context
from nexus_core.runtime.hub import calls, link, outbox
from nexus_core.runtime.operation import Result, operation
from nexus_core.text import count


def _status_text(state: Result) -> str:
    if not state["url"]:
        return "No hub is joined, so records stay on this machine. Join one with `nexus hub join URL`."
    waiting = f"\n{count(state['waiting'], 'capture')} could not be sent." * bool(state["waiting"])
    return f"Joined to {state['url']} as {state['actor']}, in the project {state['project']}.{waiting}"


@operation("nexus_hub_status", "read", "network", toolset="admin", text=_status_text, atomic=False)
def status(ctx: Context) -> Result:
    """Say which hub this machine has joined, check that it answers, and send the captures that wait for it."""
    if not ctx.hub:
        return {"url": None}
    hello = calls.call(ctx, "hub:hello", {}, 10)
    with suppress(Forbidden):
        calls.deliver(ctx)
    return {"url": ctx.hub.name, **hello, "waiting": outbox.size(ctx)}


@operation("nexus_join_hub", "write", "files", "network", toolset="admin", text=_status_text, atomic=False)
def join(ctx: Context, *, url: str, token: str) -> Result:
    """Use a hub's records from now on, in every client on this machine. Only the user may."""
    audit.require_person(ctx, "join a hub")
    joined = ctx.derive()
    joined.hub = link.Link(link.base(url), token.strip())
    state = status.function(joined)
    files.replace(Path(ctx.home, HUB_FILE), json.dumps({"url": joined.hub.url, "token": joined.hub.token}).encode())
    _warn_of_variables(ctx)
    return state


@operation("nexus_leave_hub", "write", "files", toolset="admin", text=lambda left: left["receipt"], atomic=False)
def leave(ctx: Context) -> Result:
    """Forget the saved hub and its token, and use this machine's own records again. Only the user may."""
    audit.require_person(ctx, "leave a hub")
    _warn_of_variables(ctx)
    path = Path(ctx.home, HUB_FILE)
    was_saved = path.exists()
    path.unlink(missing_ok=True)
    return {"receipt": "Left the hub. Its records stay there." if was_saved else "No hub was saved."}


def _warn_of_variables(ctx: Context) -> None:
    ctx.warnings += [f"{name} is set, and wins over what is saved." for name in HUB_VARIABLES if os.environ.get(name)]
