"""The connections that outlast a process. Each belongs to one repository, or to all."""

import json
import re
from typing import Any

from nexus_core import clock
from nexus_core.adapters import vault
from nexus_core.errors import Invalid, NotFound, OverLimit
from nexus_core.gateway.proxy.launch import Launch
from nexus_core.masking import mask
from nexus_core.runtime.context import Context
from nexus_core.store.fields import shown
from nexus_core.text import one_line

Server = dict[str, Any]
"""A row of `proxy_servers`. Its `offer` holds `server`, `protocol`, `tools` and `set_aside`."""

SERVER_LIMIT = 100
_NAME_LIMIT = 32
_THIS = "folder = :folder AND name = :name"


def clean_name(name: str) -> str:
    """Never with `__`, which parts a server's name from a tool's."""
    cleaned = re.sub(r"[^a-z0-9]{2,}|[^a-z0-9_]", "-", name.lower()).strip("-_")
    if not 0 < len(cleaned) <= _NAME_LIMIT:
        raise Invalid(f"A server's name cannot be {shown(name)}.", f"Use 1 to {_NAME_LIMIT} of a-z, 0-9 and hyphens.")
    return cleaned


def visible(ctx: Context) -> dict[str, Server]:
    """By name. The repository's own connection hides one of the same name that is for all."""
    rows = ctx.db.rows(
        "SELECT * FROM proxy_servers WHERE folder IN ('', :f) ORDER BY name, folder", {"f": ctx.place.root}
    )
    return {row["name"]: dict(row) | {"offer": json.loads(row["offer"])} for row in rows}


def require(ctx: Context, name: str) -> Server:
    servers = visible(ctx)
    if found := servers.get(clean_name(name)):
        return found
    known = f"Connected: {', '.join(servers)}." if servers else "Connect one with mcp_connect."
    raise NotFound(f"There is no MCP server {shown(name)} in this project.", known)


def seals(ctx: Context) -> set[str]:
    """One for each connection in any project. Connecting anew makes a new one."""
    return set(ctx.db.column("SELECT launch FROM proxy_servers"))


def launch_of(ctx: Context, server: Server) -> Launch:
    return Launch(**json.loads(vault.unseal(ctx.home, server["launch"], purpose=f"connection {server['name']}")))


def draft(ctx: Context, name: str, launch: Launch, *, everywhere: bool) -> Server:
    if len(servers := visible(ctx)) >= SERVER_LIMIT and name not in servers:
        raise OverLimit(f"{SERVER_LIMIT} servers are connected already.", "Disconnect one.")
    return {
        "folder": "" if everywhere else ctx.place.root,
        "name": name,
        "transport": "http" if launch.url else "stdio",
        "endpoint": launch.endpoint(),
        "launch": vault.seal(ctx.home, json.dumps(launch._asdict()), purpose=f"connection {name}"),
        "author": ctx.actor,
        "connected_at": clock.stamp(ctx.clock()),
    }


def add(ctx: Context, server: Server, replacing: Server | None) -> None:
    with ctx.db.transaction():
        if replacing and replacing["folder"]:
            remove(ctx, replacing)
        remove(ctx, server)
        ctx.db.insert("proxy_servers", server | {"offer": json.dumps(server["offer"])})


def remove(ctx: Context, server: Server) -> None:
    ctx.db.rows(f"DELETE FROM proxy_servers WHERE {_THIS}", server)


def note_offer(ctx: Context, server: Server) -> None:
    if not ctx.readonly:
        values = server | {"offer": json.dumps(server["offer"])}
        ctx.db.rows("UPDATE proxy_servers SET offer = :offer, last_error = '' WHERE launch = :launch", values)


def note_use(ctx: Context, server: Server, *, calls: int, error: str = "") -> None:
    if not ctx.readonly:
        ctx.db.rows(
            "UPDATE proxy_servers SET calls = calls + :more, failures = failures + (:error != ''), last_error = :error"
            " WHERE launch = :launch",
            {"launch": server["launch"], "more": calls, "error": one_line(mask(error), 500)},
        )
