"""What of a call's arguments may be kept: enough to recognise the call, and no secret."""

import json
import math
import zlib
from itertools import islice
from typing import Any

from nexus_core.masking import MASK, bare_urls, mask, mask_value
from nexus_core.text import clip

_TEXT, _ITEMS, _DEPTH, _WHOLE = 200, 20, 3, 2_000
_READ_AHEAD = 1_000
"""Text is masked before it is cut, or half a secret could lose the shape that it is known by."""

_SECRET = frozenset(("env", "headers", "cookies", "stdin", "password", "secret", "token"))
_SECRET_IN_GATEWAY = _SECRET | {"key", "keys", "value", "text"}
"""Providers' keys, and what is typed into web pages."""
_SECRET_IN_KEYS = _SECRET | {"label", "document", "arguments"}


def is_search(tool: str) -> bool:
    """What these look for is kept only in their usage log, as far as its privacy mode allows."""
    return tool.startswith(("tavily_", "brave_", "web_search"))


def redact(arguments: Any, toolset: str, tool: str = "") -> tuple[str, int]:
    """The arguments as a short JSON object, and a checksum that also covers the text that was cut from it."""
    secret, checksum = _SECRET_IN_GATEWAY if toolset == "gateway" else _SECRET, 0
    if tool in ("nexus_add_key", "nexus_import_keys"):
        secret = _SECRET_IN_KEYS

    def cut(text: str) -> None:
        nonlocal checksum
        checksum = zlib.crc32(text.encode(errors="replace"), checksum)

    def short(value: Any, label: str, depth: int) -> Any:
        if value is None or isinstance(value, bool):
            return value
        if label.lower() in secret:
            return MASK
        if is_search(tool) and depth and not isinstance(value, int | float):
            cut(repr(value))
            return MASK
        if isinstance(value, int):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else str(value)
        if not isinstance(value, dict | list):
            text = bare_urls(str(value)) if tool == "mcp_connect" else str(value)
            if len(text) > _TEXT:  # Of a short one, a checksum would let a masked password be guessed.
                cut(text)
            return clip(mask_value(label, mask(text[:_READ_AHEAD])), _TEXT)
        if depth == _DEPTH or len(value) > _ITEMS:
            cut(repr(value))
            if depth == _DEPTH:
                return "…"
        if isinstance(value, list):
            items = [short(item, label, depth + 1) for item in value[:_ITEMS]]
            # As in `["--token", "..."]`.
            line = " ".join(item for item in items if isinstance(item, str))
            return items if (masked := mask(line)) == line else masked
        kept = {
            clip(mask(str(name)[:_READ_AHEAD]), 60): short(item, str(name), depth + 1)
            for name, item in islice(value.items(), _ITEMS)
        }
        if isinstance(kept.get("key"), str) and isinstance(kept.get("value"), str):
            kept["value"] = mask_value(kept["key"], kept["value"])
        return kept

    kept = short(arguments if isinstance(arguments, dict) else {"arguments": arguments} if arguments else {}, "", 0)
    text = json.dumps(kept, ensure_ascii=False, sort_keys=True)
    cut(text)
    if len(text) > _WHOLE:
        brief = {name: item if isinstance(item, str) else json.dumps(item) for name, item in kept.items()}
        text = json.dumps({name: clip(item, 80) for name, item in brief.items()}, ensure_ascii=False)
    return text, checksum
