"""Recording each call, and noticing a caller that goes round in circles."""

import json
import re
import zlib
from datetime import timedelta
from typing import Any

from nexus_core import clock
from nexus_core.masking import MASK, mask
from nexus_core.runtime import catalog
from nexus_core.runtime.context import Context
from nexus_core.runtime.middleware.redaction import is_search, redact
from nexus_core.store import calls
from nexus_core.store.calls import Call
from nexus_core.text import count, one_line, size

LOOP_REPEATS, LOOP_CALLS, LOOP_TIME = 3, 12, timedelta(minutes=10)
"""A loop is one call made this often, among this many latest calls, within this time."""
BYTES_PER_TOKEN = 4

_LATEST = "SELECT * FROM (SELECT * FROM calls WHERE actor = :actor ORDER BY id DESC LIMIT :window) WHERE at >= :since"


def is_on(ctx: Context) -> bool:
    return ctx.settings.flag("context_track", True)


def add(ctx: Context, tool: str, arguments: Any, *, outcome: str, text: str, ms: float, saved: int) -> str:
    """Record a call that gave this text or error message. Returns a warning if it closes a loop."""
    entry = catalog.entries().get(tool, {})
    kept, question = redact(arguments, entry.get("toolset", "gateway"), tool)
    # A refusal quotes the value that it refuses.
    quotable = outcome != "ok" and not (outcome == "invalid" and MASK in kept) and not is_search(tool)
    steady = re.sub(r"(?<!\d)\d++(?:\.\d+| ?m?s\b)", "", text) if "exec" in entry.get("effects", ()) else text
    call = {
        "at": clock.stamp(ctx.clock()),
        "actor": one_line(ctx.actor, 300),
        "folder": ctx.place.root.encode(errors="replace").decode(),
        "tool": tool if entry else one_line(mask(tool[:1_000]), 80),
        "arguments": kept,
        "outcome": outcome,
        "error": one_line(mask(text[:2_000]), 300) if quotable else "",
        "ms": round(ms, 1),
        "size": size(text),
        "saved": saved,
        "question": question,
        "answer": zlib.crc32(steady.encode(errors="replace")),
    }
    calls.add(ctx.home, call)
    if ctx.is_human:
        return ""
    same = f"SELECT count(*) AS times FROM ({_LATEST}) WHERE (tool, question, answer) = (:tool, :question, :answer)"
    times = calls.rows(ctx.home, same, call | _window(ctx, LOOP_CALLS))[0]["times"]
    if times < LOOP_REPEATS:
        return ""
    return f"Loop: this same call has now given the same answer {times} times. Wait, or try something else."


def repeats(ctx: Context, window: int = LOOP_CALLS, threshold: int = LOOP_REPEATS) -> list[Call]:
    """The caller's latest calls that it has made again and again, the most repeated first."""
    found = calls.rows(
        ctx.home,
        "SELECT tool, arguments, count(*) AS times, sum(outcome != 'ok') AS failures, count(DISTINCT answer) AS answers"
        f" FROM ({_LATEST}) GROUP BY tool, question HAVING times >= :threshold ORDER BY times DESC, max(id) DESC",
        _window(ctx, window) | {"threshold": threshold},
    )
    return [each | {"arguments": json.loads(each["arguments"])} for each in found]


def _window(ctx: Context, window: int) -> dict[str, Any]:
    return {"actor": one_line(ctx.actor, 300), "window": window, "since": clock.stamp(ctx.clock() - LOOP_TIME)}


def totals(ctx: Context, after: int = 0) -> Call:
    """Of the caller's calls. Tokens are estimated from the size of the answers."""
    return calls.rows(
        ctx.home,
        "SELECT count(*) AS calls, count(nullif(outcome, 'ok')) AS failures, min(at) AS since,"
        f" coalesce(sum(size), 0) / {BYTES_PER_TOKEN} AS tokens, coalesce(sum(saved), 0) AS saved_tokens"
        " FROM calls WHERE actor = :actor AND id > :after",
        {"actor": ctx.actor, "after": after},
    )[0]


def tally(found: Call) -> str:
    parts = [
        count(found["calls"], "call"),
        f"{found['failures']:,} failed" * bool(found["failures"]),
        f"about {found['tokens']:,} tokens returned",
        f"about {found['saved_tokens']:,} saved by reading plans" * bool(found["saved_tokens"]),
    ]
    return ", ".join(filter(None, parts))


def line(call: Call, width: int = 160) -> str:
    """A call as `tool(name=value)`."""
    arguments = ", ".join(f"{name}={json.dumps(item, ensure_ascii=False)}" for name, item in call["arguments"].items())
    return f"{call['tool']}({one_line(arguments, width)})"
