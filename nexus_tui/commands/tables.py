"""Lists of records: a table in a terminal, and one plain line each in a pipe. Cells are text, never markup."""

import sys

from nexus_core import clock
from nexus_core.runtime import render
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import KINDS, Record
from nexus_core.text import one_line, printable, who

_COLOURS = {"in_progress": "yellow", "working": "yellow", "review": "magenta", "waiting": "magenta", "done": "green"}


def print_records(page: Result) -> None:
    items = page["items"]
    several = len({item["project"] for item in items if item["kind"] != "project"}) > 1
    if sys.stdout.isatty():
        _print_table(items, several)
    else:
        for item in items:
            snippet = f" {item['snippet']}" if item.get("snippet") else ""
            line = render.line(item) + _marks(item) + snippet
            print(printable((f"{one_line(item['project'] or '')}: " if several else "") + line))
    if page["total"] > len(items):
        print(f"Showing {len(items):,} of {page['total']:,}. Use --limit or --offset for the others.", file=sys.stderr)


def _marks(item: Record) -> str:
    """A stale memory says so among its remarks."""
    if item["kind"] != "decision":
        return ""
    from nexus_core.knowledge import standing

    return standing.marks(item)


def _print_table(items: list[Record], several: bool) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = []
    for item in items:
        if item["kind"] == "event":
            state, author, time = "undone" * item["undone"], item["actor"], item["at"]
            title = Text(one_line(item["message"], 300))
        else:
            state, author, time = render.state(item), item.get("updated_by") or item["author"], item["updated_at"]
            title = Text(one_line(KINDS[item["kind"]].title(item), 300))
            title.append("".join(f" · {remark}" for remark in render.remarks(item)), "dim")
            title.append(_marks(item), "yellow")
            title.append(f"\n{item['snippet']}" if item.get("snippet") else "", "dim")
        project = Text(one_line(item["project"] or "", 30) if several else "", "blue")
        when = Text(f"{who(author)}, {clock.ago(time, clock.system_clock())}", "dim")
        rows.append([Text(item["ref"], "cyan"), project, Text(state, _COLOURS.get(state, "")), title, when])
    used = [index for index in range(5) if any(row[index] for row in rows)]
    table = Table(box=None, show_header=False, pad_edge=False)
    for index in used:
        table.add_column(no_wrap=index != 3, overflow="fold")
    for row in rows:
        table.add_row(*(row[index] for index in used))
    Console().print(table)
