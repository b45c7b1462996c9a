"""Views of a caller's own calls: what it asked, where it repeats itself, and how much it was sent."""

import json
from datetime import timedelta

from nexus_core import clock
from nexus_core.errors import Forbidden
from nexus_core.runtime.context import Context
from nexus_core.runtime.middleware import breaker, history, monitor
from nexus_core.runtime.operation import Result, operation
from nexus_core.runtime.render import remainder
from nexus_core.store import calls
from nexus_core.store.calls import Call
from nexus_core.store.fields import Number
from nexus_core.store.records import check_window
from nexus_core.text import count, one_line, who

EVERYONE = "*"
_NOT_YOURS = "This is Nexus's record of your calls. It cannot measure or shrink your client's own context."
_KEEP, _KEEP_COMPACT = 20, 8
_MOST_TOOLS, _MOST_FAILURES = 30, 5
_MINE = "actor = :actor AND id > :after AND id <= :up_to"
_LAST = 2**62


def _warn_if_off(ctx: Context) -> None:
    if not history.is_on(ctx):
        ctx.warnings.append("Calls are not being recorded, because the setting context_track is off.")


def _select(ctx: Context, where: str, params: Call, limit: int, offset: int = 0, order: str = "id DESC") -> list[Call]:
    found = calls.rows(
        ctx.home,
        f"SELECT id, at, actor, folder, tool, arguments, outcome, error, ms, size / {history.BYTES_PER_TOKEN} AS tokens"
        f" FROM calls WHERE {where} ORDER BY {order} LIMIT :limit OFFSET :offset",
        params | {"limit": limit, "offset": offset},
    )
    return [call | {"arguments": json.loads(call["arguments"]), "ok": call["outcome"] == "ok"} for call in found]


def _line(call: Call, *, named: bool = False) -> str:
    ending = f"{call['ms']:,.0f} ms" if call["ok"] else f"{call['outcome']}: {one_line(call['error'], 160)}"
    caller = f"{who(call['actor'])} " * named
    return f"{clock.local(call['at'], '%m-%d %H:%M:%S')} {caller}{history.line(call)} {ending.removesuffix(': ')}"


def _history_text(result: Result) -> str:
    lines = [_line(call, named=bool(result["actor"])) for call in result["items"]]
    return "\n".join(lines + remainder(result)) or "No calls found."


@operation("status_history", "read", toolset="workspace", text=_history_text, atomic=False)
def status_history(
    ctx: Context, *, tool: str = "", failed: bool = False, actor: str = "", limit: int = 20, offset: int = 0
) -> Result:
    """List your recent tool calls, newest first, with their redacted arguments, outcome and time taken.

    Args:
        tool: Only tools whose name contains this.
        failed: Only calls that failed.
        actor: For the user only: another caller, such as claude, or * for all.
    """
    check_window(limit, offset)
    if actor not in ("", ctx.actor) and not ctx.is_person:
        raise Forbidden("actor: an agent sees only its own calls.", "Leave actor out.")
    _warn_if_off(ctx)
    client, _, session = actor.partition(":")
    where = "actor = :actor"
    if actor and ctx.is_person:
        # Lists show the end of a session's id, so that is what a person has to type.
        ending = " AND substr(actor, -length(:end)) = :end" * bool(session)
        where = "1" if actor == EVERYONE else f"instr(actor || ':', :client || ':') = 1{ending}"
    where += " AND instr(tool, :tool)" + " AND outcome != 'ok'" * failed
    params = {"actor": one_line(actor or ctx.actor, 300), "tool": one_line(tool).lower()}
    params |= {"client": one_line(client).lower(), "end": one_line(session)}
    total = calls.rows(ctx.home, f"SELECT count(*) AS total FROM calls WHERE {where}", params)[0]["total"]
    return {"items": _select(ctx, where, params, limit, offset), "total": total, "actor": actor}


def _repeat_line(repeat: Call) -> str:
    answers = "the same answer each time" if repeat["answers"] == 1 else f"{repeat['answers']} different answers"
    failed = f", {repeat['failures']} failed" * bool(repeat["failures"])
    return f"{repeat['times']}x {history.line(repeat)}: {answers}{failed}"


def _loops_text(result: Result) -> str:
    if not result["looping"]:
        return "No loop: you are not repeating any call."
    advice = "Unless you are waiting for something, change the approach or ask the user."
    return "\n".join(["Possible loop:", *map(_repeat_line, result["items"]), advice])


@operation("status_loop_check", "read", toolset="workspace", text=_loops_text, atomic=False)
def status_loop_check(
    ctx: Context, *, window: int = history.LOOP_CALLS, threshold: int = history.LOOP_REPEATS
) -> Result:
    """Check whether you are stuck in a loop, repeating the same tool calls in the last ten minutes.

    Args:
        window: How many of the latest calls to look at.
        threshold: How many equal calls make a loop.
    """
    Number(2, calls.KEEP).clean("window", window)
    Number(2, calls.KEEP).clean("threshold", threshold)
    _warn_if_off(ctx)
    items = history.repeats(ctx, window, threshold)
    return {"looping": bool(items), "items": items, "total": len(items)}


def _status_text(result: Result) -> str:
    lines = [f"{who(result['actor'])}: {history.tally(result)}; {result['last_minute']:,} in the last minute"]
    lines += [f"High rate: {tool}, {times:,} calls in the last minute" for tool, times in result["high_rates"].items()]
    lines += [f"Paused after repeated failures: {tool}" for tool in result["paused"]]
    lines += [f"Possible loop: {_repeat_line(repeat)}" for repeat in result["loops"]]
    return "\n".join(lines + ["No loops, high rates or paused tools."] * (len(lines) == 1))


@operation("status", "read", toolset="workspace", text=_status_text, atomic=False)
def status(ctx: Context) -> Result:
    """Show how your tool calls are going: counts, failures, rate, loops, and tools paused by the circuit breaker."""
    _warn_if_off(ctx)
    since = clock.stamp(ctx.clock() - timedelta(seconds=monitor.RATE_SECONDS))
    recent = "SELECT tool, count(*) AS times FROM calls WHERE actor = :actor AND at > :since GROUP BY tool"
    rates = {row["tool"]: row["times"] for row in calls.rows(ctx.home, recent, {"actor": ctx.actor, "since": since})}
    return {
        "actor": ctx.actor,
        **history.totals(ctx),
        "last_minute": sum(rates.values()),
        "high_rates": {tool: times for tool, times in rates.items() if times >= monitor.RATE_LIMIT},
        "paused": breaker.paused(ctx),
        "loops": history.repeats(ctx),
    }


def _summary(ctx: Context, after: int = 0, up_to: int = _LAST) -> Result:
    params = {"actor": ctx.actor, "after": after, "up_to": up_to}
    tools = calls.rows(
        ctx.home,
        "SELECT tool, count(*) AS calls, count(nullif(outcome, 'ok')) AS failures, round(sum(ms), 1) AS ms,"
        f" sum(size) / {history.BYTES_PER_TOKEN} AS tokens FROM calls WHERE {_MINE}"
        " GROUP BY tool ORDER BY calls DESC, tool",
        params,
    )
    paths = calls.rows(
        ctx.home,
        f"SELECT json_extract(arguments, '$.path') AS path FROM calls WHERE {_MINE} AND outcome = 'ok'"
        f" AND json_type(arguments, '$.path') = 'text' GROUP BY 1 ORDER BY max(id) DESC LIMIT {_MOST_TOOLS}",
        params,
    )
    return {
        "calls": sum(tool["calls"] for tool in tools),
        "tools": tools,
        "paths": [row["path"] for row in paths],
        "latest_failures": _select(ctx, f"{_MINE} AND outcome != 'ok'", params, _MOST_FAILURES),
    }


def _summary_lines(summary: Result) -> list[str]:
    tools = [
        f"{tool['tool']} {tool['calls']:,}x" + f" ({tool['failures']:,} failed)" * bool(tool["failures"])
        for tool in summary["tools"][:_MOST_TOOLS]
    ]
    return [
        *[f"Tools: {', '.join(tools)}"] * bool(tools),
        *[f"Paths: {', '.join(one_line(path) for path in summary['paths'])}"] * bool(summary["paths"]),
        *(f"Failed: {_line(call)}" for call in summary["latest_failures"]),
    ]


@operation(
    "status_summarize",
    "read",
    toolset="workspace",
    text=lambda result: "\n".join([history.tally(result), *_summary_lines(result)]),
    atomic=False,
)
def status_summarize(ctx: Context) -> Result:
    """Summarize all your tool calls so far: counts by tool, the paths that they named, and the latest failures."""
    _warn_if_off(ctx)
    return _summary(ctx) | history.totals(ctx)


def _trimmed_up_to(ctx: Context) -> int:
    found = calls.rows(ctx.home, "SELECT up_to FROM trims WHERE actor = :actor", {"actor": ctx.actor})
    return found[0]["up_to"] if found else 0


def _before_latest(ctx: Context, keep: int | None) -> int:
    """The id of the caller's last call before its `keep` latest ones."""
    if keep is None:
        keep = _KEEP_COMPACT if ctx.settings.flag("context_compact", False) else _KEEP
    Number(0, calls.KEEP).clean("keep", keep)
    found = _select(ctx, "actor = :actor", {"actor": ctx.actor}, 1, keep)
    return found[0]["id"] if found else 0


def _folded_text(result: Result) -> str:
    summary = result["summary"]
    older = [f"{count(summary['calls'], 'older call')}:", *_summary_lines(summary)] * bool(summary["calls"])
    latest = [f"{count(result['total'], 'latest call')}, newest first:", *map(_line, result["items"])]
    return "\n".join([_NOT_YOURS, *older, *latest])


@operation("context_summarize", "read", toolset="workspace", text=_folded_text, atomic=False)
def context_summarize(ctx: Context, *, keep: int | None = None) -> Result:
    """Fold your older tool calls into a summary block, and list the latest. It cannot shrink your own context.

    Args:
        keep: How many calls to list in full. Default: 20, or 8 with NEXUS_CONTEXT_COMPACT.
    """
    _warn_if_off(ctx)
    trimmed = _trimmed_up_to(ctx)
    boundary = max(trimmed, _before_latest(ctx, keep))
    items = _select(ctx, _MINE, {"actor": ctx.actor, "after": boundary, "up_to": _LAST}, -1)
    return {"summary": _summary(ctx, trimmed, boundary), "items": items, "total": len(items), "note": _NOT_YOURS}


@operation("context_trim", "write", toolset="workspace", atomic=False)
def context_trim(ctx: Context, *, keep: int | None = None) -> Result:
    """Drop older calls from what context_summarize and context_status count. It cannot shrink your own context.

    Args:
        keep: How many calls to keep. A larger number brings some back. Default: 20, or 8 with NEXUS_CONTEXT_COMPACT.
    """
    _warn_if_off(ctx)
    before, up_to = history.totals(ctx, _trimmed_up_to(ctx))["calls"], _before_latest(ctx, keep)
    calls.rows(ctx.home, "REPLACE INTO trims VALUES (:actor, :up_to)", {"actor": ctx.actor, "up_to": up_to})
    kept = history.totals(ctx, up_to)["calls"]
    dropped = max(0, before - kept)
    receipt = f"Dropped {count(dropped, 'call')} and kept {kept:,}; status_history still has them all. {_NOT_YOURS}"
    return {"dropped": dropped, "kept": kept, "note": _NOT_YOURS, "receipt": receipt}


def _size_text(result: Result) -> str:
    trimmed = f", after trimming {result['trimmed']:,}" * bool(result["trimmed"])
    largest = [f"{call['tokens']:,} tokens: {history.line(call)}" for call in result["largest"]]
    return "\n".join([history.tally(result) + trimmed, *largest, _NOT_YOURS])


@operation("context_status", "read", toolset="workspace", text=_size_text, atomic=False)
def context_status(ctx: Context) -> Result:
    """Estimate how many tokens Nexus's answers have added to your context, and show which were largest."""
    _warn_if_off(ctx)
    after = _trimmed_up_to(ctx)
    kept = history.totals(ctx, after)
    return kept | {
        "trimmed": history.totals(ctx)["calls"] - kept["calls"],
        "largest": _select(ctx, _MINE, {"actor": ctx.actor, "after": after, "up_to": _LAST}, 3, order="size DESC"),
        "tracking": history.is_on(ctx),
        "compact": ctx.settings.flag("context_compact", False),
        "note": _NOT_YOURS,
    }
