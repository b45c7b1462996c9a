"""The audit log: who changed or looked at keys, tokens and settings. It never holds a secret."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal

from nexus_core import clock
from nexus_core.errors import Forbidden
from nexus_core.masking import mask
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Time
from nexus_core.store.records import check_window
from nexus_core.text import one_line

KEPT = 100_000

_address: ContextVar[str] = ContextVar("admin_address", default="")


def require_person(ctx: Context, what: str) -> None:
    if not ctx.is_person:
        raise Forbidden(f"Only the user may {what}.", "Ask them to run `nexus access`.")


@contextmanager
def from_address(address: str) -> Iterator[None]:
    """What happens within was asked for through the admin API."""
    before = _address.set(address)
    try:
        yield
    finally:
        _address.reset(before)


def record(ctx: Context, event: str, resource_id: object = "", *, outcome: str = "success", **details: Any) -> None:
    """`event` is `RESOURCE.VERB`, such as `token.revoke`."""
    entry = {
        "at": ctx.records.now(),
        "actor": "admin" if _address.get() else ctx.records.actor,
        "address": _address.get(),
        "event": event,
        "outcome": outcome,
        "resource_type": event.partition(".")[0],
        "resource_id": one_line(mask(str(resource_id)), 100),
        "details": json.dumps({name: mask(it) if isinstance(it, str) else it for name, it in details.items()}),
    }
    with ctx.db.transaction():
        ctx.db.rows("DELETE FROM audit_log WHERE id <= :old", {"old": ctx.db.insert("audit_log", entry) - KEPT})


def _line(entry: Result) -> str:
    about = [entry[name] for name in ("actor", "address", "event", "resource_id", "outcome")]
    details = [f"{name}={value}" for name, value in entry["details"].items()]
    return one_line(" ".join(filter(None, [clock.local(entry["at"]), *about, *details])), 240)


@operation("nexus_list_audit", "read", toolset="admin", text=lambda page: render.listing(page, _line))
def list_audit(
    ctx: Context,
    *,
    event: str = "",
    outcome: str = "",
    resource_type: str = "",
    resource_id: str = "",
    since: str = "",
    until: str = "",
    sort: Literal["at", "event", "outcome", "resource_type"] = "at",
    oldest_first: bool = False,
    limit: int = 50,
    offset: int = 0,
) -> Result:
    """Read the audit log of access tokens, keys and the hub's settings, newest first. Only the user may.

    Args:
        event: Such as token.create or key.reveal.
    """
    require_person(ctx, "read the audit log")
    check_window(limit, offset)
    params: Result = {"event": event, "outcome": outcome, "resource_type": resource_type, "resource_id": resource_id}
    conditions = [f"{name} = :{name}" for name, value in params.items() if value]
    for name, value, sign in (("since", since, ">="), ("until", until, "<=")):
        if value:
            params[name] = Time().clean(name, value)
            conditions.append(f"at {sign} :{name}")
    where, way = " AND ".join(conditions) or "1", "ASC" if oldest_first else "DESC"
    column = sort if sort in ("event", "outcome", "resource_type") else "id"
    rows = ctx.db.rows(
        f"SELECT * FROM audit_log WHERE {where} ORDER BY {column} {way}, id {way} LIMIT :limit OFFSET :offset",
        params | {"limit": limit, "offset": offset},
    )
    items = [dict(row) | {"kind": "audit", "details": json.loads(row["details"])} for row in rows]
    return {"items": items, "total": ctx.db.value(f"SELECT count(*) FROM audit_log WHERE {where}", params)}
