"""Adding, listing, changing and revealing the search providers' keys. Only the person may."""

from collections import Counter
from typing import Any

from nexus_core import clock
from nexus_core.errors import Conflict, Invalid, NexusError
from nexus_core.gateway.access import audit
from nexus_core.gateway.keys import saved
from nexus_core.gateway.keys.config import Config
from nexus_core.gateway.keys.saved import PROVIDERS, STATUSES, Key, Provider, Status
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import shown
from nexus_core.store.records import check_window
from nexus_core.text import one_line

HOW_TO_ADD = "Add one with `nexus keys add PROVIDER --label NAME`."
_REASONS = {"rate": "rate limited", "unstated": "rate limited", "credits": "out of credit", "user": "rested by you"}


def record(ctx: Context, provider: str | None, verb: str, id: object, **details: Any) -> None:
    audit.record(ctx, f"{'brave_key' if provider == 'brave' else 'key'}.{verb}", id, **details)


def reason(key: Key) -> str:
    """Why it rests."""
    has_some = key["cooldown_reason"] == "credits" and key["remaining_credits"]
    return "low on credit" if has_some else _REASONS[key["cooldown_reason"]]


def line(key: Key) -> str:
    state, left, unit = (
        key["status"],
        key["remaining_credits"],
        "credits" if key["provider"] == "tavily" else "requests",
    )
    if state == "cooldown":
        state += f" until {clock.local(key['cooldown_until'], '%b %d %H:%M:%S')} ({reason(key)})"
    facts = [
        state,
        f"{unit} unknown" if left is None else f"{left:,.0f} {unit} left",
        f"used {clock.local(key['last_used_at'])}" if key["last_used_at"] else "never used",
        "from the environment" * key["from_environment"],
        key["last_error"],
    ]
    return one_line(
        f"{key['id']} {key['provider']} {key['label']} {key['masked']} · {' · '.join(filter(None, facts))}", 600
    )


def _list_text(page: Result) -> str:
    return render.listing(page, line) if page["total"] else f"No keys yet. {HOW_TO_ADD}"


def counts(ctx: Context) -> dict[str, dict[str, int]]:
    """For each provider, how many keys it has in all and in each status."""
    found = Counter((key["provider"], saved.status(ctx, key)) for key in saved.keys(ctx))
    by_status = {name: {status: found[name, status] for status in STATUSES.options} for name in PROVIDERS.options}
    return {name: numbers | {"total": sum(numbers.values())} for name, numbers in by_status.items()}


@operation("nexus_list_keys", "read", toolset="admin", text=_list_text, atomic=False)
def list_keys(ctx: Context, *, provider: Provider | None = None, limit: int = 1_000, offset: int = 0) -> Result:
    """List the Tavily and Brave API keys, masked, with their status and credits, newest first. Only the user may."""
    audit.require_person(ctx, "list keys")
    check_window(limit, offset)
    keys = sorted(saved.keys(ctx, provider and PROVIDERS.clean("provider", provider)), key=lambda key: -key["id"])
    return {"items": [saved.public(ctx, key) for key in keys[offset : offset + limit]], "total": len(keys)}


@operation("nexus_add_key", "write", toolset="admin", text=lambda key: f"Added {line(key)}", atomic=False)
def add_key(ctx: Context, *, provider: Provider, secret: str, label: str = "") -> Result:
    """Add a Tavily or Brave API key to the pool. It is stored encrypted. Only the user may.

    Args:
        secret: The key.
        label: Default: the provider's name and a number.
    """
    audit.require_person(ctx, "add keys")
    name, secret = PROVIDERS.clean("provider", provider), saved.clean_secret(secret)
    if name == "brave" and secret.startswith("tvly-"):
        raise Invalid("That is a Tavily key.", "Add it with the provider tavily.")
    label, sealed = saved.clean_label(label, secret), saved.seal(ctx, name, secret)
    with ctx.db.transaction():
        if same := saved.stored(ctx, name, secret):
            if saved.is_readable(ctx, same):
                raise Conflict(f"That key is in the pool already, as {shown(same['label'])}.", "Nothing was changed.")
            ctx.db.rows("DELETE FROM search_keys WHERE id = :id", same)
        taken = saved.labels(ctx, name)
        if label.casefold() in taken:
            raise Conflict(f"label: another {name} key is labelled {shown(label)}.", "Choose another, or remove that.")
        label = label or next(each for n in range(1, len(taken) + 2) if (each := f"{name}-{n}") not in taken)
        id = saved.add(ctx, name, label, secret, sealed)
        record(ctx, name, "create", id, label=label)
        return saved.public(ctx, saved.find(ctx, str(id), name))


@operation("nexus_update_key", "write", toolset="admin", text=line, atomic=False)
def update_key(ctx: Context, *, id: str, status: Status, provider: Provider | None = None) -> Result:
    """Enable, disable or rest a search API key. Making it active also ends a cooldown. Only the user may.

    Args:
        id: Its id or label.
        provider: Look only among this provider's keys.
    """
    audit.require_person(ctx, "change keys")
    state = STATUSES.clean("status", status)
    with ctx.db.transaction():
        key = saved.find(ctx, id, provider)
        if state == "cooldown":
            saved.cool(ctx, key, Config(ctx).seconds("key_cooldown_ms"), "user", status="active")
        elif state == "active":
            unknown = dict.fromkeys(("cooldown_until", "credits_expire_at", "remaining_credits"))
            saved.update(ctx, key, status=state, last_error="", **unknown)
        else:
            saved.update(ctx, key, status=state)
        record(ctx, key["provider"], "update", key["id"], label=key["label"], status=state)
    return saved.public(ctx, key)


def _removed_text(key: Key) -> str:
    return one_line(f"Removed {key['provider']} key {key['id']}, {key['label']}", 300)


@operation("nexus_remove_key", "destructive", toolset="admin", text=_removed_text, atomic=False)
def remove_key(ctx: Context, *, id: str, provider: Provider | None = None) -> Result:
    """Remove a search API key from the pool. This cannot be undone. Only the user may.

    Args:
        id: Its id or label.
    """
    audit.require_person(ctx, "remove keys")
    with ctx.db.transaction():
        key = saved.find(ctx, id, provider)
        if not key["sealed"]:
            raise Invalid(f"That key comes from {key['label']}.", "Unset the variable, or disable the key.")
        ctx.db.rows("DELETE FROM search_keys WHERE id = :id", key)
        record(ctx, key["provider"], "delete", key["id"], label=key["label"])
    return saved.public(ctx, key) | {"status": "removed"}


@operation("nexus_reveal_key", "read", toolset="admin", text=lambda key: key["secret"], atomic=False)
def reveal_key(ctx: Context, *, id: str, provider: Provider | None = None) -> Result:
    """Show a search API key in clear. The audit log records it. Only the user may.

    Args:
        id: Its id or label.
    """
    audit.require_person(ctx, "reveal keys")
    try:
        key = saved.find(ctx, id, provider)
        secret = saved.secret(ctx, key)
    except NexusError as error:
        outcome = "not_found" if error.code == "not_found" else "error"
        record(ctx, provider, "reveal", id if id.isdigit() else "", outcome=outcome)
        raise
    record(ctx, key["provider"], "reveal", key["id"], label=key["label"])
    return saved.public(ctx, key) | {"secret": secret}
