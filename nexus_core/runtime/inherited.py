"""A Nexus that runs below an agent's program has that agent's rights, whatever its own flags and settings say."""

import json
import os
from typing import Any

from nexus_core.errors import Invalid

VARIABLE = "NEXUS_CALLER_RIGHTS"


def variables(rights: dict[str, Any]) -> dict[str, str]:
    """What to add to a program's environment for a caller with these `policy.rights`."""
    unlimited = rights["toolsets"] is None and rights["tools"] is None and not rights["readonly"]
    return {} if unlimited else {VARIABLE: json.dumps(rights)}


def narrow(ctx: Any, person: str) -> None:
    try:
        above = json.loads(os.environ[VARIABLE])
        ctx.actor = above["actor"] if ctx.actor == person else ctx.actor
        ctx.toolsets = _common(ctx.toolsets, above["toolsets"])
        ctx.tools = _common(ctx.tools, above["tools"])
        ctx.readonly = ctx.readonly or above["readonly"]
    except (ValueError, TypeError, KeyError):
        raise Invalid(f"{VARIABLE} cannot be read.", "Nexus sets it for its own children. Do not set it.") from None
    ctx.ceiling = {name: _lesser(limit, (ctx.ceiling or above).get(name)) for name, limit in above.items()}


def _common(own: frozenset[str] | None, above: list[str] | None) -> frozenset[str] | None:
    if above is None:
        return own
    if own is None or "all" in own:
        return frozenset(above)
    return own if "all" in above else own.intersection(above)


def _lesser(limit: Any, own: Any) -> Any:
    return [item for item in limit if item in (own or ())] if isinstance(limit, list) else limit and own
