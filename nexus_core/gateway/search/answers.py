"""What every search tool does around its request: the usage log, the cache, the label, and long answers in parts."""

from collections.abc import Callable
from typing import Any

from nexus_core.errors import Invalid, NotFound
from nexus_core.gateway.keys import usage
from nexus_core.gateway.keys.usage import Call
from nexus_core.gateway.proxy.results import label
from nexus_core.gateway.search import cache
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.fields import Number
from nexus_core.text import printable

LABEL = label("the web")
QUERY_LIMIT = 20_000
PART = 32_000
"""Bytes."""
KEPT_SECONDS = 3_600
"""How long the later parts of an answer can be fetched, and unfinished research picked up."""

_STEERING = ("tavily_base_url", "brave_base_url", "duckduckgo_url")


def wanted(name: str, text: str) -> str:
    """It leaves as it was typed: unlike stored text, it is not masked."""
    if not (text := text.encode(errors="replace").decode().strip()):
        raise Invalid(f"{name} is empty.", "Say what to look for.")
    if len(text) > QUERY_LIMIT:
        raise Invalid(f"{name} has {len(text):,} characters; the limit is {QUERY_LIMIT:,}.", "Shorten it.")
    return text


def bounded(name: str, value: float, low: int, high: int) -> int:
    """The predecessors' schemas call their counts numbers, so 10.0 arrives too."""
    if Number(low, high, whole=False).clean(name, value) is None or value % 1:
        raise Invalid(f"{name} cannot be {value}.", f"Use a whole number from {low:,} to {high:,}.")
    return int(value)


def entry(ctx: Context, call: Call, *question: Any) -> cache.Entry:
    return cache.Entry(ctx.home, [call.config[name] for name in _STEERING], *question)


def keep(call: Call, slot: cache.Entry, value: Any) -> None:
    slot.write(value, others_last=max(call.config["search_cache_seconds"], KEPT_SECONDS))


def answer(
    ctx: Context,
    tool: str,
    query: str,
    arguments: dict[str, Any],
    fetch: Callable[[Call], Result],
    *,
    whole: Callable[[Result], str] | None = None,
    part: int = 1,
) -> Result:
    """What `fetch` gives, or gave a moment ago. A result marked `partial` is asked for afresh the next time.

    Args:
        whole: Renders it, for a tool that answers in parts.
    """
    bounded("part", part, 0, 100_000)
    with usage.logged(ctx, tool, query, arguments) as call:
        seconds, slot = call.config["search_cache_seconds"], entry(ctx, call, tool, query, arguments)
        result = slot.read(max(seconds, KEPT_SECONDS) if part > 1 else seconds)
        call.cached = bool(result) and (part > 1 or not result.get("partial"))
        if not call.cached:
            if part > 1:
                raise NotFound(
                    "part: no such answer is kept.", "Give the same arguments as for part 1, or start there."
                )
            result = fetch(call) | {"providers": sorted(call.providers), "untrusted": True}
            if whole:
                result["parts"] = len(_parts(whole(result)))
            if seconds or result.get("parts", 1) > 1:
                keep(call, slot, result)
        if part > result.get("parts", 1):
            raise Invalid(f"part cannot be {part}.", f"The last is {result.get('parts', 1)}.")
        return result | {"cached": call.cached} | ({"part": part} if whole else {})


def in_parts(whole: Callable[[Result], str]) -> Callable[[Result], str]:
    def text(result: Result) -> str:
        part, last = result["part"], result["parts"]
        if not part or last == 1:
            return f"{LABEL}\n{whole(result)}"
        more = f" For the next, at no cost, repeat the call with part={part + 1}." * (part < last)
        return f"[Part {part} of {last}.{more}]\n{LABEL}\n{_parts(whole(result))[part - 1]}"

    return text


def _parts(text: str) -> list[str]:
    """Each ends at the end of a line, unless that would leave it half empty."""
    data, start, parts = printable(text).encode(errors="replace"), 0, []
    while len(data) - start > PART:
        end = data.rfind(b"\n", start + PART // 2, start + PART) + 1
        parts.append(data[start : end or start + PART].decode(errors="ignore"))
        start += len(parts[-1].encode())
    return [*parts, data[start:].decode()]
