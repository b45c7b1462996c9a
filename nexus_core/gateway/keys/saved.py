"""The providers' keys as they are stored: encrypted, with the state that every process shares."""

import hashlib
import os
import re
from datetime import timedelta
from typing import Any, Literal

from nexus_core import clock
from nexus_core.adapters import vault
from nexus_core.errors import Conflict, Invalid, NotFound, OverLimit
from nexus_core.runtime.context import Context
from nexus_core.store.fields import NAME_LIMIT, Choice, Text, shown

Key = dict[str, Any]
"""A row of `search_keys`."""
Provider = Literal["tavily", "brave"]
Status = Literal["active", "disabled", "cooldown", "invalid"]
Reason = Literal["rate", "unstated", "credits", "user"]
"""Why a key rests. `unstated` is a rate limit that named no time."""

VARIABLES = {"tavily": "TAVILY_API_KEY", "brave": "BRAVE_API_KEY"}
PROVIDERS = Choice(*VARIABLES)
STATUSES = Choice("active", "disabled", "cooldown", "invalid")
KEY_LIMIT = 1_000
SAMPLE = "sample"
"""In place of the sealed text, for the demo's keys. With no secret, no request can be made."""

_SHOWN = (
    *("id", "provider", "label", "masked", "created_at", "last_used_at", "last_error", "successes"),
    *("remaining_credits", "total_credits", "credits_checked_at", "credits_expire_at"),
)


def after(ctx: Context, seconds: float) -> str:
    return clock.stamp(ctx.clock() + timedelta(seconds=seconds))


def clean_secret(secret: str, name: str = "The key") -> str:
    """An error here never quotes it."""
    secret = secret.lstrip("\ufeff").strip().strip("\"'")
    if not secret:
        raise Invalid(f"{name} is empty.", "Give the key that the provider issued.")
    if not re.fullmatch(r"[!-~]{1,500}", secret):
        raise Invalid(f"{name} has spaces, several lines, or characters that no key has.", "Copy one key, alone.")
    return secret


def clean_label(label: str, secret: str) -> str:
    label = Text(NAME_LIMIT).clean("label", label.replace(secret, _masked(secret)) if len(secret) > 7 else label)
    return " ".join(label.split())


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _masked(secret: str) -> str:
    start = next((each for each in ("tvly-", "BSA") if secret.startswith(each)), "")
    return f"{start}…{secret[-4:] if len(secret) >= 16 else ''}"


def _row(ctx: Context, provider: str, label: str, secret: str) -> Key:
    names = {"provider": provider, "label": label, "digest": _digest(secret), "masked": _masked(secret)}
    return names | {"sealed": "", "created_at": after(ctx, 0)}


def _from_environment(provider: str) -> str:
    given = os.environ.get(VARIABLES[provider], "")
    return clean_secret(given, VARIABLES[provider]) if given.strip() else ""


def keys(ctx: Context, provider: str | None = None) -> list[Key]:
    """Oldest first. A key from a variable has a row for its state, which only processes with that variable see."""
    found: list[Key] = []
    for each in [provider] if provider else VARIABLES:
        secret = _from_environment(each)
        which = {"provider": each, "digest": secret and _digest(secret)}
        if secret and not ctx.db.rows(
            "SELECT 1 FROM search_keys WHERE (provider, digest) = (:provider, :digest)", which
        ):
            ctx.db.rows(
                "INSERT OR IGNORE INTO search_keys (provider, label, sealed, digest, masked, created_at)"
                " VALUES (:provider, :label, :sealed, :digest, :masked, :created_at)",
                _row(ctx, each, VARIABLES[each], secret),
            )
        where = "provider = :provider AND (sealed != '' OR digest = :digest)"
        found += map(dict, ctx.db.rows(f"SELECT * FROM search_keys WHERE {where} ORDER BY id", which))
    return found


def find(ctx: Context, id: str, provider: str | None = None) -> Key:
    """By id or, failing that, by label."""
    every, wanted = keys(ctx, provider and PROVIDERS.clean("provider", provider)), id.strip().casefold()
    found = [key for key in every if str(key["id"]) == wanted.removeprefix("key:")]
    found = found or [key for key in every if key["label"].casefold() == wanted]
    if not found:
        raise NotFound("id: no key has that id or label.", "List them with `nexus keys`.")
    if found[1:]:
        ids = " or ".join(f"{key['id']} ({key['provider']})" for key in found)
        raise Conflict(f"id: several keys are labelled {shown(id)}.", f"Give the id: {ids}.")
    return found[0]


def stored(ctx: Context, provider: str, secret: str) -> Key | None:
    rows = ctx.db.rows(
        "SELECT * FROM search_keys WHERE provider = :provider AND digest = :digest AND sealed != ''",
        {"provider": provider, "digest": _digest(secret)},
    )
    return dict(rows[0]) if rows else None


def labels(ctx: Context, provider: str) -> set[str]:
    return set(ctx.db.column("SELECT casefold(label) FROM search_keys WHERE provider = :it", {"it": provider}))


def seal(ctx: Context, provider: str, secret: str) -> str:
    """Call it outside a transaction, as a keyring may stop to ask the person."""
    return vault.seal(ctx.home, secret, purpose=f"{provider} key")


def add(ctx: Context, provider: str, label: str, secret: str, sealed: str, **state: Any) -> int:
    if ctx.db.value("SELECT count(*) FROM search_keys WHERE sealed != ''") >= KEY_LIMIT:
        raise OverLimit(f"The pool has {KEY_LIMIT:,} keys already.", "Remove some.")
    row = _row(ctx, provider, label, secret) | state | {"sealed": sealed}
    ctx.db.rows("DELETE FROM search_keys WHERE provider = :provider AND digest = :digest", row)
    return ctx.db.insert("search_keys", row)


def secret(ctx: Context, key: Key) -> str:
    if not key["sealed"]:
        return _from_environment(key["provider"])
    if key["sealed"] == SAMPLE:
        raise Invalid("This is a sample key, with no secret behind it.", "Add a real one outside the demo.")
    return vault.unseal(ctx.home, key["sealed"], purpose=f"{key['provider']} key")


def is_readable(ctx: Context, key: Key) -> bool:
    try:
        return bool(secret(ctx, key))
    except Invalid:
        return False


def update(ctx: Context, key: Key, **changes: Any) -> None:
    columns = ", ".join(f"{name} = :{name}" for name in changes)
    ctx.db.rows(f"UPDATE search_keys SET {columns} WHERE id = :id", changes | {"id": key["id"]})
    key.update(changes)


def cool(ctx: Context, key: Key, seconds: float, reason: Reason, **changes: Any) -> None:
    update(ctx, key, cooldown_until=after(ctx, seconds), cooldown_reason=reason, **changes)


def status(ctx: Context, key: Key) -> str:
    return "cooldown" if key["status"] == "active" and (key["cooldown_until"] or "") > after(ctx, 0) else key["status"]


def public(ctx: Context, key: Key) -> Key:
    """What may be shown of it."""
    state = status(ctx, key)
    return {name: key[name] for name in _SHOWN} | {
        "kind": "key",
        "ref": f"key:{key['id']}",
        "status": state,
        "cooldown_until": key["cooldown_until"] if state == "cooldown" else None,
        "cooldown_reason": key["cooldown_reason"] if state == "cooldown" else "",
        "from_environment": not key["sealed"],
    }
