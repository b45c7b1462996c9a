"""Access tokens for `nexus serve`. Only a hash of each is kept, so a token is shown once."""

import hashlib
import hmac
import json
import re
import secrets
from datetime import timedelta
from typing import Any

from nexus_core import clock
from nexus_core.errors import Conflict, Forbidden, Invalid, NotFound
from nexus_core.gateway.access import audit
from nexus_core.runtime import catalog, render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import LINE_LIMIT, Number, Text, shown
from nexus_core.store.records import check_window
from nexus_core.text import one_line

NAME_LIMIT = 40
LONGEST_LIFE = 100 * 365 * 86_400

_SHAPE = re.compile(r"(mcp_[0-9a-f]{12})\.([0-9a-f]{48})")


def verify(ctx: Context, presented: str) -> Result:
    """The token's record, read afresh so that revoking takes effect at the next request."""
    parts = _SHAPE.fullmatch(presented)
    rows = ctx.db.rows("SELECT * FROM access_tokens WHERE prefix = :prefix", {"prefix": parts[1]}) if parts else []
    ask = "Ask the hub's owner for one from `nexus access create`."
    if not parts or not rows or not hmac.compare_digest(rows[0]["digest"], _digest(parts[2])):
        raise Forbidden("The token is not known." if presented else "A bearer token is needed.", ask)
    token = _public(ctx, rows[0])
    if token["status"] != "active":
        raise Forbidden(f"The token is {token['status']}.", ask)
    return token


def note_use(ctx: Context, id: int) -> None:
    ctx.db.rows("UPDATE access_tokens SET last_used_at = :now WHERE id = :id", {"now": ctx.records.now(), "id": id})


def count_active(ctx: Context) -> int:
    return sum(_public(ctx, row)["status"] == "active" for row in ctx.db.rows("SELECT * FROM access_tokens"))


def name_from(description: str) -> str:
    """The nearest name to free text."""
    return re.sub(r"[^\w.-]+", "-", description)[:NAME_LIMIT].strip("-") or "client"


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _public(ctx: Context, row: Any) -> Result:
    token = {name: value for name, value in dict(row).items() if name != "digest"}
    expired = token["expires_at"] and token["expires_at"] <= clock.stamp(ctx.clock())
    status = "revoked" if token["revoked_at"] else "expired" if expired else "active"
    return token | {"kind": "token", "tools": json.loads(token["tools"]), "status": status}


def find(ctx: Context, id: str) -> Result:
    """By its id, its prefix or its name. Of several with one name, the one that is active."""
    wanted = id.strip()
    rows = ctx.db.rows(
        "SELECT * FROM access_tokens WHERE CAST(id AS TEXT) = :id OR prefix = :prefix OR casefold(name) = :name",
        {"id": wanted, "prefix": wanted.partition(".")[0], "name": wanted.casefold()},
    )
    found = [_public(ctx, row) for row in rows]
    found = [it for it in found if str(it["id"]) == wanted] or [it for it in found if it["status"] == "active"] or found
    if not found:
        raise NotFound(f"id: there is no token {shown(wanted.partition('.')[0])}.", "List them: `nexus access`.")
    if found[1:]:
        ids = ", ".join(str(token["id"]) for token in found)
        raise Conflict(f"id: several tokens are named {shown(wanted)}.", f"Give one of their ids: {ids}.")
    return found[0]


def _line(token: Result) -> str:
    facts = [
        token["status"],
        token["expires_at"] and token["status"] == "active" and f"until {clock.local(token['expires_at'])}",
        token["rate_limit"] and f"{token['rate_limit']:,} a minute",
        token["tools"] and f"only {', '.join(token['tools'])}",
        f"used {clock.local(token['last_used_at'])}" if token["last_used_at"] else "never used",
    ]
    return one_line(f"{token['id']} {token['name']} {token['prefix']} · {' · '.join(filter(None, facts))}", 400)


def _created_text(token: Result) -> str:
    return f"Created token {token['id']} for {token['name']}. Copy it now, as it is not kept:\n{token['token']}"


@operation("nexus_create_token", "write", toolset="admin", text=_created_text, atomic=False)
def create_token(
    ctx: Context,
    *,
    name: str,
    description: str = "",
    tools: list[str] | None = None,
    expires_in_seconds: float | None = None,
    rate_limit: int | None = None,
) -> Result:
    """Make an access token with which a teammate or client joins this hub. It is shown once. Only the user may.

    Args:
        name: Whose it is. Their writes carry this name.
        tools: The only tools or toolsets that it may use. Naming one also grants it. Default: what the hub serves.
        rate_limit: Requests a minute.
    """
    audit.require_person(ctx, "create tokens")
    name = Text(NAME_LIMIT, required=True).clean("name", name).strip()
    if not re.fullmatch(r"[\w. -]+", name):
        raise Invalid(f"name cannot be {shown(name)}.", f"Use letters, digits, . _ and -, as in {name_from(name)}.")
    allowed = list(dict.fromkeys(each.strip() for each in tools or () if each.strip()))
    for each in allowed:
        if each not in catalog.toolset_names():
            catalog.entry(each)
    expires_at = None
    if expires_in_seconds is not None:
        Number(0.001, LONGEST_LIFE, whole=False).clean("expires_in_seconds", expires_in_seconds)
        expires_at = clock.stamp(ctx.clock() + timedelta(seconds=expires_in_seconds))
    prefix, secret = f"mcp_{secrets.token_hex(6)}", secrets.token_hex(24)
    row = {
        "name": name,
        "description": Text(LINE_LIMIT).clean("description", description),
        "prefix": prefix,
        "digest": _digest(secret),
        "tools": json.dumps(allowed),
        "rate_limit": None if rate_limit is None else Number(1, 10**9).clean("rate_limit", rate_limit),
        "created_at": ctx.records.now(),
        "expires_at": expires_at,
    }
    with ctx.db.transaction():
        id = ctx.db.insert("access_tokens", row)
        audit.record(ctx, "token.create", id, name=name, tools=allowed)
        return find(ctx, str(id)) | {"token": f"{prefix}.{secret}"}


@operation("nexus_list_tokens", "read", toolset="admin", text=lambda page: render.listing(page, _line))
def list_tokens(ctx: Context, *, limit: int = 200, offset: int = 0) -> Result:
    """List the hub's access tokens, newest first, without their secrets. Only the user may."""
    audit.require_person(ctx, "list tokens")
    check_window(limit, offset)
    window = {"limit": limit, "offset": offset}
    rows = ctx.db.rows("SELECT * FROM access_tokens ORDER BY id DESC LIMIT :limit OFFSET :offset", window)
    return {"items": [_public(ctx, row) for row in rows], "total": ctx.db.value("SELECT count(*) FROM access_tokens")}


@operation("nexus_revoke_token", "write", toolset="admin", text=_line, atomic=False)
def revoke_token(ctx: Context, *, id: str) -> Result:
    """Revoke an access token, at once and for good. Only the user may.

    Args:
        id: Its id, name or prefix.
    """
    audit.require_person(ctx, "revoke tokens")
    with ctx.db.transaction():
        token = find(ctx, id)
        if not token["revoked_at"]:
            ctx.db.rows("UPDATE access_tokens SET revoked_at = :now WHERE id = :id", token | {"now": ctx.records.now()})
            audit.record(ctx, "token.revoke", token["id"], name=token["name"])
        return find(ctx, str(token["id"]))


@operation("nexus_delete_token", "write", toolset="admin", text=_line, atomic=False)
def delete_token(ctx: Context, *, id: str) -> Result:
    """Revoke an access token and drop it from the list. What it wrote keeps its author. Only the user may.

    Args:
        id: Its id, name or prefix.
    """
    audit.require_person(ctx, "delete tokens")
    with ctx.db.transaction():
        token = find(ctx, id)
        ctx.db.rows("DELETE FROM access_tokens WHERE id = :id", token)
        audit.record(ctx, "token.delete", token["id"], name=token["name"])
    return token | {"status": "deleted"}
