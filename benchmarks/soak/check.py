"""Compares a store with what its writers were told. It reads the tables itself, and asks Nexus only to search."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.soak.writes import MARK, Write, task_id
from nexus_core.knowledge.search import search
from nexus_core.knowledge.skills import list_skills
from nexus_core.runtime.context import Context

_COLUMNS = {
    "tasks": ("task", "title", "description"),
    "notes": ("note", "text"),
    "memories": ("memory", "content"),
    "decisions": ("decision", "decision", "rationale"),
    "sessions": ("session", "files_touched"),
}
Part = tuple[str, str, str]
"""A `table.column`, the text there, and the ref of its record."""


def problems(home: Path, writes: Sequence[Write]) -> Iterator[str]:
    """Each writer's writes are in the order in which it made them."""
    with Context(home=str(home)) as ctx:
        list_skills(ctx)
        yield from _damage(ctx)
        stored, journal = _stored(ctx, home), _journal(ctx)
        latest = {write.slot: write for write in writes if write.mark in journal or write.outcome == "acknowledged"}
        for write in writes:
            found, events = stored.pop(write.mark, []), journal.get(write.mark, {})
            what = f"{write.mark} ({write.tool}, {write.outcome})"
            # A hook that complains may have captured first, and failed at its advice.
            if write.outcome == "refused" and write.tool != "hook" and (found or events):
                yield f"{what} was stored"
            elif write.outcome == "acknowledged" or found or events:
                replaced = write.slot[0] if write.slot and latest.get(write.slot, write) is not write else ""
                yield from (f"{what} {problem}" for problem in _compare(ctx, write, replaced, found, events))
        yield from (f"{mark} is stored, but nobody wrote it" for mark in stored)


def _compare(ctx: Context, write: Write, replaced: str, found: list[Part], events: dict[int, str]) -> Iterator[str]:
    expected = sorted((place, text) for place, text in write.parts.items() if place != replaced)
    if sorted(part[:2] for part in found) != expected:
        yield f"should be whole in {[place for place, _ in expected]}, but is {[(p, len(t)) for p, t, _ in found]}"
    if len(events) != 1:
        yield f"has {len(events)} events"
    elif not all(text in values for values in events.values() for text in write.parts.values()):
        yield "is not whole in its event"
    refs = {ref for _, _, ref in found if not ref.startswith("skill:")}
    if write.tool == "nexus_create_task" and write.outcome == "acknowledged" and refs != {f"task:{task_id(write)}"}:
        yield f"was announced as task:{task_id(write)}, but is {sorted(refs)}"
    try:
        hits = {hit["ref"] for hit in search(ctx, query=write.mark, project="*")["items"]}
    except KeyError as gone:
        yield f"is in the search index as {gone}, which does not exist"
        return
    if missing := refs - hits:
        yield f"is not found by search in {sorted(missing)}"


def _stored(ctx: Context, home: Path) -> dict[str, list[Part]]:
    parts = [
        (f"{table}.{column}", text, f"{kind}:{id}")
        for table, (kind, *columns) in _COLUMNS.items()
        for column in columns
        for id, value in ctx.db.rows(f"SELECT id, {column} FROM {table}")
        for text in (json.loads(value) if table == "sessions" else [value])
    ]
    library = home / "library.json"
    for skill in json.loads(library.read_bytes())["skills"].values() if library.exists() else ():
        parts.append(("skills.instructions", "\n".join(skill["instructions"]), f"skill:{skill['name']}"))
    by_mark = defaultdict(list)
    for part in parts:
        for mark in set(MARK.findall(part[1])):
            by_mark[mark].append(part)
    return dict(by_mark)


def _journal(ctx: Context) -> dict[str, dict[int, str]]:
    """For each mark, the events that brought it in, with the values that they set."""
    journal: dict[str, dict[int, str]] = defaultdict(lambda: defaultdict(str))
    for event, ref, before, after in ctx.db.rows(
        "SELECT e.id, ref, before, after FROM edits JOIN events e ON e.id = event_id WHERE ref NOT LIKE 'link:%'"
    ):
        if ref.startswith("revision:"):
            before, after = "", json.loads(after)["after"]["instructions"]
        for mark in set(MARK.findall(after or "")) - set(MARK.findall(before or "")):
            journal[mark][event] += after
    return dict(journal)


def _damage(ctx: Context) -> Iterator[str]:
    if (verdict := ctx.db.column("PRAGMA integrity_check")) != ["ok"]:
        yield f"integrity_check says {verdict[:3]}"
    if broken := ctx.db.rows("PRAGMA foreign_key_check"):
        yield f"{len(broken)} rows point at nothing"
    try:
        ctx.db.connection.execute("INSERT INTO text_index (text_index) VALUES ('integrity-check')")
    except sqlite3.DatabaseError as error:
        yield f"the search index is damaged: {error}"
    counted = ctx.db.value("SELECT coalesce(sum(active), 0) FROM memory_totals")
    if counted != (memories := ctx.db.value("SELECT count(*) FROM memories")):
        yield f"{counted} memories are counted, of {memories}"
