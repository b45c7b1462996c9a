"""The store as one Markdown document. It is for people, and leaves out history and bookkeeping."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from nexus_core import clock
from nexus_core.runtime import progress, render
from nexus_core.runtime.context import Context
from nexus_core.store.kinds import KINDS, PROJECT, Kind, Record
from nexus_core.text import one_line, printable
from nexus_core.work import links, notes

_FIRST = ("handover", "task", "decision", "memory")
_BOOKKEEPING = ("position", "claimed_by", "folded_name", "agent", "updated_by", "version", "task_id", "thread")


def lines(ctx: Context, only: Record | None, shelves: dict[str, list[Record]], counts: Counter[str]) -> Iterator[str]:
    yield f"# Nexus export\n\n{clock.local(ctx.records.now())}\n"
    # Links and the notes on tasks appear with their records.
    kinds = [kind for kind in KINDS.values() if kind.scoped and kind.search and kind.name != "link"]
    kinds.sort(key=lambda kind: _FIRST.index(kind.name) if kind.name in _FIRST else len(_FIRST))
    for project in [only] if only else ctx.records.select(PROJECT, order="r.folded_name"):
        yield f"\n## {_inline(project['name'])}\n"
        for kind in kinds:
            loose = " AND task_id IS NULL" * (kind.name == "note")
            ids = ctx.db.column(f"SELECT id FROM {kind.table} WHERE project_id = :id{loose} ORDER BY id", project)
            if ids:
                counts[kind.name] += len(ids)
                yield f"\n### {kind.table.capitalize()}\n"
            for id in progress.track(f"Exporting {kind.table}", ids):
                yield from _record(ctx, kind, ctx.records.get(kind, id))
    for shelf, entries in shelves.items():
        yield f"\n## Library: {_inline(shelf)}\n" * bool(entries)
        for entry in entries:
            yield f"\n### {_inline(entry['name'])}\n"
            yield from (_field(name, value) for name, value in entry.items() if value and name != "name")


def _record(ctx: Context, kind: Kind, record: Record) -> Iterator[str]:
    title = kind.title(record)
    heading = one_line(title.strip().split("\n")[0].lstrip("# "), 160)
    yield f"\n#### {record['ref']} {_inline(heading)}\n\n"
    yield " · ".join(map(_inline, filter(None, [render.state(record), *render.remarks(record), render.byline(record)])))
    yield "\n"
    for name in kind.fields:
        above = name in ("status", "lifecycle", "priority", "tags", "type", "pinned") or record[name] == heading
        if record[name] and not above and name not in _BOOKKEEPING and name not in kind.volatile:
            yield _field(name, record[name])
    for note in notes.on_task(ctx, record, limit=-1) if kind.name == "task" else ():
        yield _field(f"note by {render.byline(note)}", note["text"], block=True)
    related = [
        f"{link['rel']} {link['other']}" + f" ({link['note']})" * bool(link["note"])
        for link in reversed(links.around(ctx, record, limit=-1))
        if link["from"] == record["ref"]
    ]
    if related:
        yield _field("links", related)


def _field(name: str, value: Any, *, block: bool = False) -> str:
    label = f"\n**{_inline(name[:1].upper() + name[1:].replace('_', ' '))}:**"
    if isinstance(value, list):
        return f"{label}\n\n" + "".join(f"- {_inline(str(item))}\n" for item in value)
    text = printable(json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else str(value)).strip("\n")
    if "\n" not in text and not block:
        return f"{label} {_inline(text)}\n"
    # A fence longer than any inside it keeps the text's own headings and tags from becoming the document's.
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{label}\n\n{fence}text\n{text}\n{fence}\n"


def _inline(text: str) -> str:
    """One line that shows as it was typed."""
    special = r"[\\`*<\[\]~]|&(?=#?\w+;)|(?<!\w)_|_(?!\w)|^[#>+-](?=[ #])|#$"
    return re.sub(special, r"\\\g<0>", " ".join(printable(text).split()))
