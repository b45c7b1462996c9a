"""Tokens, counted exactly from clients' logs, and what they would cost at list prices."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, timedelta
from typing import Literal, get_args

from nexus_core import clock
from nexus_core.errors import Invalid
from nexus_core.insight import spend_owners, spend_scan
from nexus_core.insight.spend_prices import Prices
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Choice, shown
from nexus_core.store.kinds import SESSION, TASK, Record
from nexus_core.store.records import check_window
from nexus_core.text import count, one_line, who
from nexus_core.work import projects

By = Literal["day", "project", "model", "session", "task", "client"]
Client = Literal["claude", "codex", "gemini", "nexus"]
TOKENS = ("input", "output", "cache_read", "cache_write")


def cost_text(group: Record) -> str:
    """Unknown is never shown as nothing."""
    known = group["priced_usd"]
    dollars = "<$0.01" if 0 < known < 0.005 else f"${known:,.2f}"
    return dollars if group["cost_usd"] is not None else f"{dollars} + unknown" if known else "unknown"


def remarks(report: Result) -> list[str]:
    """What a reader must know to trust the figures."""
    scan, unpriced = report["scan"], report["unpriced_models"]
    estimate = f"Cost is an estimate at the API list prices of {report['prices_as_of']}, not a subscription's bill."
    found = [estimate] if report["calls"] else []
    if spend_scan.UNNAMED_MODEL in unpriced:
        found.append("Some calls were logged without a model, so their cost is unknown.")
    if named := [model for model in unpriced if model != spend_scan.UNNAMED_MODEL]:
        found.append(f"No full price for {one_line(', '.join(named), 300)}. Add it to {report['prices_file']}.")
    if scan["skipped_lines"]:
        found.append(f"Skipped {count(scan['skipped_lines'], 'damaged or unfinished log line')}.")
    if misshapen := scan["misshapen_logs"]:
        more = f" {count(len(misshapen) - 1, 'other log')} cannot be read either." if misshapen[1:] else ""
        found.append(f"Cannot read {one_line(misshapen[0], 1_000)}.{more}")
    if scan["unreadable_files"]:
        found.append(f"Could not open {count(scan['unreadable_files'], 'log')}.")
    if report["total"] > len(report["items"]):
        found.append(f"Showing {len(report['items']):,} of {report['total']:,} rows; the total covers all of them.")
    return found


def _text(report: Result) -> str:
    if not report["calls"]:
        return "\n".join(
            [f"No model calls match, in {count(report['scan']['files'], 'client log')}.", *remarks(report)]
        )
    lines = [
        f"{row['label']}: {', '.join(f'{name} {row[name]:,}' for name in TOKENS)}; cost {cost_text(row)}"
        for row in (report | report["totals"] | {"label": "Total"}, *report["items"])
    ]
    return "\n".join(lines + remarks(report))


@operation("nexus_spend", "read", toolset="insight", text=_text, atomic=False)
def spend(
    ctx: Context,
    *,
    by: By = "day",
    client: Client | None = None,
    project: str = "*",
    since: str | None = None,
    until: str | None = None,
    limit: int = 30,
    offset: int = 0,
) -> Result:
    """Exact tokens and estimated cost from the logs of Claude Code, Codex and Gemini CLI, and of Nexus's calls.

    Args:
        project: Default: all of them. "." is the current one.
        since: The first local day: 2026-03-14, today, yesterday, or 7d for the last seven days.
        until: The last day, in the same forms.
    """
    check_window(limit, offset)
    grouping = Choice(*get_args(By)).clean("by", by)
    clients = [Choice(*get_args(Client)).clean("client", client)] if client else get_args(Client)
    first, last = _day(ctx, "since", since) or "", _day(ctx, "until", until) or "9"
    if first > last:
        raise Invalid(f"since, {first}, is after until, {last}.", "Swap them.")
    everywhere = project.strip() == projects.ALL
    prices = Prices(ctx.home)
    scan = spend_scan.scan(ctx.db, [each for each in clients if each != spend_scan.OWN])
    spend_scan.add_up(ctx.db, prices.thresholds)
    with ctx.db.transaction(write=False):
        owners = spend_owners.session_projects(ctx) if not everywhere or grouping in ("project", "session") else {}
        wanted = None if everywhere else _sessions_in(ctx, project.strip(), owners)
        whole, groups = _Sum(), defaultdict[object, _Sum](_Sum)
        for row in _rows(ctx, prices, by_task=grouping == "task"):
            if row["client"] in clients and first <= row["day"] <= last and (wanted is None or row["id"] in wanted):
                row |= {"session": row["agent"], "project": owners.get(row["id"]), "cost": prices.cost(row)}
                whole.add(row)
                groups[row[grouping]].add(row)
        ranked = sorted(groups.values(), key=_ORDERS.get(grouping, _Sum.weight), reverse=True)
        items = [_name(ctx, grouping, group.row) | group.as_json() for group in ranked[offset : offset + limit]]
    overall = whole.as_json()
    return {
        "totals": {name: overall.pop(name) for name in TOKENS},
        **overall,
        "by": grouping,
        "items": items,
        "total": len(groups),
        "prices_as_of": prices.as_of,
        "prices_file": prices.user_file,
        "scan": scan,
    }


class _Sum:
    """Rows added up. `row` is one of them, for what they have in common."""

    def __init__(self) -> None:
        self.row: Record = {}
        self.counts = dict.fromkeys((*TOKENS, "calls"), 0)
        self.dollars = 0.0
        self.last_at = 0
        self.unpriced: set[str] = set()

    def add(self, row: Record) -> None:
        self.row, self.last_at = row, max(self.last_at, row["last_at"])
        for name in self.counts:
            self.counts[name] += row[name]
        if row["cost"] is None:
            self.unpriced.add(row["model"])
        else:
            self.dollars += row["cost"]

    def weight(self) -> tuple[float, int]:
        return self.dollars, sum(self.counts.values())

    def as_json(self) -> Record:
        return self.counts | {
            "cost_usd": None if self.unpriced else round(self.dollars, 6),
            "priced_usd": round(self.dollars, 6),
            "unpriced_models": sorted(self.unpriced),
            "last_at": clock.stamp(datetime.fromtimestamp(self.last_at, UTC)) if self.last_at else None,
        }


_ORDERS: dict[str, Callable[[_Sum], tuple[float, int]]] = dict.fromkeys(("day", "session"), lambda s: (s.last_at, 0))


def _day(ctx: Context, name: str, text: str | None) -> str | None:
    word = (text or "").strip().lower()
    if not word:
        return None
    if found := re.fullmatch(r"([1-9]\d{0,3}) ?d(ays?)?", {"today": "1d", "yesterday": "2d"}.get(word, word)):
        return (ctx.clock().astimezone().date() - timedelta(days=int(found[1]) - 1)).isoformat()
    try:
        return date.fromisoformat(word.replace("/", "-")).isoformat()
    except ValueError:
        raise Invalid(f"{name} cannot be {shown(text)}.", "Use 2026-03-14, today, yesterday or 7d.") from None


def _sessions_in(ctx: Context, project: str, owners: dict[int, tuple[str, str]]) -> set[int]:
    key, name = spend_owners.project(ctx, project)
    # A name that the store does not know may be one that the report shows for a folder.
    found = {id for id, owner in owners.items() if (owner[0] == key if key else owner[1].casefold() == name.casefold())}
    if not key and not found:
        projects.require(ctx, project)
    return found


def _rows(ctx: Context, prices: Prices, *, by_task: bool) -> Iterator[Record]:
    """Sums by session, day, model and price band. Only sessions that held a task are split further."""
    spans = spend_owners.task_spans(ctx) if by_task else {}
    sessions = {row["id"]: dict(row) for row in ctx.db.rows("SELECT id, agent, client FROM spend_sessions")}
    for row in ctx.db.rows("SELECT * FROM spend_days"):
        if (session := sessions[row["session_id"]])["agent"] not in spans:
            yield dict(zip(row.keys(), row, strict=True), **session, task=0)
    within = spend_scan.sums(prices.thresholds, "session_id = :id AND at >= :start AND at < :end")
    for session in sessions.values():
        for task, start, end in spans.get(session["agent"], ()):
            for row in ctx.db.rows(within, {"id": session["id"], "start": start, "end": end}):
                yield {**row, **session, "task": task}


def _name(ctx: Context, by: str, row: Record) -> Record:
    """The field named after the grouping, and a `label` for people."""
    if by == "project":
        return {"project": row["project"][1], "label": one_line(row["project"][1], 60)}
    if by == "task":
        task = next(iter(ctx.records.load(TASK, [row["task"]])), None)
        ref = f"task:{row['task']}" if row["task"] else None
        title = one_line(task["title"], 60) if task else "(deleted)"
        return {"task": ref, "project": task and task["project"], "label": f"{ref} {title}" if ref else "(no task)"}
    if by == "session":
        known = ctx.records.first(SESSION, "r.agent = :agent AND r.agent != ''", row)
        about = one_line(SESSION.title(known), 50) if known else ""
        label = f"{row['day']} {who(row['agent'])} {one_line(row['project'][1], 30)} {about}".strip()
        return {"session": row["agent"], "ref": known and known["ref"], "project": row["project"][1], "label": label}
    return {by: row[by], "label": row[by]}
