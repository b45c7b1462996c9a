"""A reading plan: the parts of the project that a task needs, within a budget of tokens."""

import os
from contextlib import suppress
from typing import NamedTuple

from nexus_core.adapters import file_roles
from nexus_core.errors import Busy
from nexus_core.runtime import toolsets
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import TEXT_LIMIT, Result, operation
from nexus_core.store.fields import Number
from nexus_core.text import count, one_line
from nexus_core.workspace.reading import excerpts, index, listing, ranking, request, sent, tokens
from nexus_core.workspace.reading.query import Query
from nexus_core.workspace.reading.ranking import Match
from nexus_core.workspace.scans.secrets import without_secrets

ONE_REPLY = int(TEXT_LIMIT / tokens.BYTES_PER_TOKEN * 0.95)
"""The most that a client shows of one tool result."""
BASELINE = "reading the same files whole"

_FEWEST, _MOST, _MOST_NAMED = 5, 10, 60
_CLOSE, _WORTH_LISTING = 0.6, 0.5
"""Shares of the best score: to be read and not only outlined, and to be listed after the first `_FEWEST`."""
_SUMMARY = 70
"""Tokens kept for the lines around the items."""
_SMALLEST_SHARE, _LARGEST_OUTLINE, _SMALL_FILE = 60, 350, 300


class _Part(NamedTuple):
    item: Result
    copy: sent.Copy | None = None
    lines: frozenset[int] = frozenset()
    planned: int = 0
    """What it would cost an agent that had none of it. A repeated plan saves the difference, and does not spend it."""


def _entry(item: Result) -> str:
    size = f", {count(item['lines'], 'line')}" * bool(item["lines"])
    why = f"; {one_line(item['why'], 100)}" * (item["why"] != ranking.BY_WORDS)
    head = f"## {one_line(item['path'], 300)} [{item['mode']}{size}{why}]\n"
    return head + item["content"].removesuffix("\n") + "\n" * bool(item["content"])


def _plan_text(plan: Result) -> str:
    if not plan["items"]:
        return plan["note"]
    saved = f"; {plan['saved_tokens']:,} fewer than {BASELINE}" * bool(plan["saved_tokens"])
    head = f"~{plan['tokens']:,} of {plan['budget']:,} tokens ({plan['budget_basis']}){saved}.\n"
    return head + "".join(map(_entry, plan["items"])) + plan["note"]


@operation("nexus_optimize_tokens", "read", "files", toolset="workspace", text=_plan_text, atomic=False, long=True)
def optimize_tokens(
    ctx: Context, *, task: str, files: list[str] | None = None, budget: float | None = None, fresh: bool = False
) -> Result:
    """Find and read the code that a task needs, within a token budget. Use before opening files.

    Args:
        files: Only these files or folders.
        fresh: Resend what you already had.
    """
    if budget is not None:
        Number(1, 10**9, whole=False).clean("budget", budget)
    task, ctx = request.wording(ctx, "task", task)
    with index.current(ctx) as project:
        query = Query(project, task)
        named, inside = request.chosen(project, files or [])
        matches = _matches(project, query, named, inside)
        limit, basis = _budget(ctx, budget, matches)
        affordable = max(1, (limit - _SUMMARY) // _SMALLEST_SHARE)
        parts = _fill(project, query, matches[:affordable], limit - _SUMMARY, named, fresh)
    ctx.check()
    _remember(ctx, parts)
    items = [part.item for part in parts]
    spent, whole = (sum(item[name] for item in items) for name in ("tokens", "full_tokens"))
    left_out = len({*named, *(match.path for match in matches)}) - len(items)
    return {
        "items": items,
        "total": len(items),
        "tokens": spent,
        "budget": limit,
        "budget_basis": basis,
        "baseline": BASELINE,
        "baseline_tokens": whole,
        "saved_tokens": max(0, whole - spent),
        "left_out": left_out,
        "note": _note(items, left_out),
    }


def _matches(project: index.Index, query: Query, named: list[str], inside: list[str]) -> list[Match]:
    ranked = ranking.rank(project, query, {*named, *inside} if named or inside else None)
    best = ranked[0].score if ranked else 1.0
    found = [
        match
        for place, match in enumerate(ranked)
        if match.path in named or place < _FEWEST or (place < _MOST and match.score >= _WORTH_LISTING * best)
    ]
    seen = {match.path for match in found}
    unmatched = [path for path in named or ([] if found else inside[:_MOST]) if path not in seen]
    least = min([best * _CLOSE, *(match.score for match in found)])
    return [*found, *(Match(path, least, "asked for") for path in unmatched)][:_MOST_NAMED]


def _budget(ctx: Context, asked: float | None, matches: list[Match]) -> tuple[int, str]:
    if asked is not None:
        return (int(asked), "as asked") if ctx.is_person or asked <= ONE_REPLY else (ONE_REPLY, "the most in one reply")
    from nexus_core.insight import fuel

    close = sum(match.score >= _CLOSE * matches[0].score for match in matches)
    limit, basis = min(2_000 + 1_500 * close, ONE_REPLY), f"for {count(close, 'likely file')}"
    known = [gauge["left_percent"] for gauge in fuel.of_caller(ctx) if gauge["left_percent"] is not None]
    if known and min(known) < 50:
        return int(limit * max(min(known) / 50, 0.3)), f"{basis}, {int(min(known))}% fuel"
    return limit, basis


def _fill(
    project: index.Index, query: Query, matches: list[Match], room: int, named: list[str], fresh: bool
) -> list[_Part]:
    """Share the room by score. Files that need least of their share go first, and leave the rest to the others."""
    read = [_read(project, match) for match in matches]
    matches, texts = [match for match, _ in read], {match.path: text for match, text in read}
    shares = {match.path: max(match.score / matches[0].score, 0.3) ** 3 for match in matches}
    close = {match.path for match in matches if match.path in named or match.score >= _CLOSE * matches[0].score}
    waiting = sorted(matches, key=lambda m: (m.path in close, len(texts[m.path] or "") / shares[m.path]))
    parts = {}
    for match in waiting:
        project.ctx.check()
        floor = min(_SMALLEST_SHARE, room // len(shares))
        allowed = floor + int((room - floor * len(shares)) * shares[match.path] / sum(shares.values()))
        del shares[match.path]
        if (text := texts[match.path]) is None:
            part = _Part(_item(match, "skip", ""))
        else:
            source = excerpts.Source(match.path, text, project.symbols(match.path), query)
            copy = sent.Copy(project.ctx, str(project.root / match.path), source.lines, fresh=fresh)
            part = _part(match, source, copy, allowed, close=match.path in close)
        if part.item["tokens"] <= allowed:
            parts[match.path] = part
            room -= max(part.planned, part.item["tokens"])
    return [parts[match.path] for match in matches if match.path in parts]


def _read(project: index.Index, match: Match) -> tuple[Match, str | None]:
    """Plans are in the default toolset, so they show a secret only to a caller that fs_read would show it to."""
    ctx = project.ctx
    if (text := project.text(match.path)) is None:
        return match._replace(why=_unreadable(project, match.path)), None
    enabled = ctx.toolsets is None or toolsets.is_listed(ctx.toolsets, "fs_read", "workspace")
    if enabled and (ctx.tools is None or "fs_read" in ctx.tools):
        return match, text
    if file_roles.role(match.path) == "secret":
        return match._replace(why="a file of secrets, which needs fs_read"), None
    masked = without_secrets(match.path, text)
    return match if masked == text else match._replace(why=f"secrets masked; {match.why}"), masked


def _part(match: Match, source: excerpts.Source, copy: sent.Copy, allowed: int, *, close: bool) -> _Part:
    def item(mode: str, content: str, lines: set[int]) -> Result:
        return _item(match, mode, content, source, lines)

    everything = set(range(len(source.lines)))
    room = allowed - item("unchanged", "", set())["tokens"]
    if source.cost <= (room if close else min(room, _SMALL_FILE)):
        lines, first = everything, item("full", source.text, everything)
    elif close and (lines := source.ranges(room)):
        first = item("ranges", source.numbered(lines), lines)
    else:
        lines, first = set(), item("outline", source.outline(room if close else min(room, _LARGEST_OUTLINE)), set())
    has_all = bool(everything) and copy.held == everything
    has_outline = not lines and (has_all or sent.checksum(first["content"]) == copy.outline != 0)
    if copy.changed or has_outline or not lines.isdisjoint(copy.held):
        missing = (lines - copy.held) | copy.changed
        mode = "changes" if copy.changed else "more" if missing else "unchanged"
        again = item(mode, source.numbered(missing), missing)
        if again["tokens"] <= (first["tokens"] if first["mode"] == "full" else allowed):
            return _Part(again, copy, frozenset(missing), first["tokens"])
    if copy.changed:
        # What it has is out of date, and there is no room to say how.
        copy.held.clear()
    return _Part(first, copy, frozenset(lines))


def _item(
    match: Match, mode: str, content: str, source: excerpts.Source | None = None, lines: set[int] | None = None
) -> Result:
    item: Result = {"path": match.path, "mode": mode, "score": round(match.score, 2), "why": match.why}
    item |= {"lines": len(source.lines) if source else 0, "ranges": [list(run) for run in excerpts.runs(lines or ())]}
    item |= {"content": content}
    cost = tokens.estimate(_entry(item))
    return item | {"tokens": cost, "full_tokens": source.cost if source else 0}


def _unreadable(project: index.Index, path: str) -> str:
    file = project.root / path
    if not os.path.isfile(file):
        return "a folder with nothing to read" if os.path.isdir(file) else "no such file"
    return f"over {listing.LARGEST_FILE // 10**6} MB" if file.stat().st_size > listing.LARGEST_FILE else "not text"


def _remember(ctx: Context, parts: list[_Part]) -> None:
    new = [part for part in parts if part.item["mode"] != "unchanged"]
    if new and sent.is_tracked(ctx):
        with suppress(Busy), ctx.db.transaction():
            for item, copy, lines, _ in new:
                if copy:
                    copy.save(lines, item["content"] if item["mode"] == "outline" else "")


def _note(items: list[Result], left_out: int) -> str:
    if not items:
        return "Raise the budget: no file fits." if left_out else "No file matches. Use words that the code would have."
    resent = any(item["mode"] in ("unchanged", "changes", "more") for item in items)
    notes = ["Lines sent before are left out; fresh=true resends."] * resent
    return " ".join(notes + [f"No room for {count(left_out, 'file')}."] * bool(left_out))
