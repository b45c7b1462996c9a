"""One record of any kind, in full: its fields, notes, links and history."""

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING

from textual.content import Content

from nexus_core import clock
from nexus_core.knowledge import search
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.store.kinds import KINDS, Record
from nexus_core.text import clip, one_line
from nexus_tui.widgets import cells
from nexus_tui.widgets.cells import HEADING, MUTED, Part

if TYPE_CHECKING:
    from nexus_tui.shell.frame import Frame

_LONGEST = 20_000
_HEADINGS = {"prompts": "Asked", "files_touched": "Files changed", "compact_summary": "Summary at compaction"}
_LINK_HEADINGS = {
    ("depends_on", True): "Waits for",
    ("depends_on", False): "Holds up",
    ("implements", True): "Implements",
    ("implements", False): "Implemented by",
}


def read(ctx: Context, ref: str) -> Record:
    return search.get(ctx, ref=ref, history=12)


def describe(record: Record, now: datetime) -> Content:
    title = KINDS[record["kind"]].title(record)
    first, _, rest = clip(title.strip(), _LONGEST).partition("\n")
    made = f"by {cells.author(record['author'])}, {clock.ago(record['created_at'], now)}"
    facts = [fact for fact in render.remarks(record | {"stale_reason": ""}) if fact != record.get("worktree")]
    state = (render.state(record).replace("_", " "), "$secondary")
    lines: list[Part] = [(first, "bold"), cells.joined([state, *((fact, MUTED) for fact in (*facts, made))])]
    if reason := record.get("stale_reason"):
        lines.append(cells.line(("Stale ", HEADING), (one_line(reason, 400), "$warning")))
    lines += [rest] * bool(rest)
    for heading, entries in _sections(record, title, now):
        if entries:
            lines += ["", *[(heading, HEADING)] * bool(heading), *entries]
    return cells.stack(lines)


def _sections(record: Record, title: str, now: datetime) -> Iterator[tuple[str, list[Part]]]:
    for name in KINDS[record["kind"]].search:
        value = record[name]
        if value and value not in (title, [title]) and name != "tags":
            heading = "" if name == "description" else _HEADINGS.get(name, name.replace("_", " ").capitalize())
            entries = [f"• {item}" for item in value] if isinstance(value, list) else [str(value)]
            yield heading, [clip(entry, _LONGEST) for entry in entries]
    yield "Notes", [_dated(n["created_at"], n["author"], clip(n["text"], 2_000), now) for n in record.get("notes", ())]
    yield "Links", [_link(link, record) for link in record["links"]]
    said = {edit["event_id"]: edit for edit in record["history"]}.values()
    own = f" {record['ref']} {one_line(title, 120)}"
    yield "History", [_dated(edit["at"], edit["actor"], edit["message"].replace(own, ""), now) for edit in said]


def _link(link: Record, record: Record) -> Part:
    outward = link["from"] == record["ref"]
    relation = _LINK_HEADINGS.get((link["rel"], outward)) or f"{'→' if outward else '←'} {link['rel']}"
    return cells.line((f"{relation} ", MUTED), link["other"])


def _dated(at: str, author: str, text: str, now: datetime) -> Part:
    return cells.line((f"{cells.age(at, now):>3} ", MUTED), (f"{cells.author(author)} ", "$secondary"), text)


async def open_record(app: "Frame", ref: str) -> None:
    from nexus_tui.widgets.dialogs import Reader

    record = await app.store.run(lambda ctx: read(ctx, ref))
    await app.push_screen(
        Reader(f"{record['ref']} · {record['project']}", describe(record, app.store.clock()), ref=record["ref"])
    )
