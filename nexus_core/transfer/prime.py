"""nexus-prime's `memory.db`."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from nexus_core import clock
from nexus_core.errors import Invalid
from nexus_core.store.kinds import Record
from nexus_core.store.kinds.memory import DEFAULT_PRIORITY, MEMORY
from nexus_core.transfer import sources
from nexus_core.transfer.job import Item, Job, naming

_OWN_TAGS = {"token-plan", "guardrail", "ghost-pass", "phantom-learning", "phantom-swarm", "agent-learning"}
_BOOST = 1.2


def read(job: Job) -> None:
    memories, links = _tables(sources.file_in(job.path, "memory.db"))
    job.expect(len(memories) + len(links))
    items: dict[str, Item] = {}
    for row in memories:
        where = f"memory {row['id']}"
        with naming(where):
            tags = [tag.lstrip("#") for tag in sources.texts(row, "tags")]
            if not _OWN_TAGS.isdisjoint(tag.lower() for tag in tags):
                job.skip(where, "nexus-prime's note about its own work")
            elif not sources.text(row, "content").strip():
                job.skip(where, "it is empty")
            else:
                fields = _memory(row) | {"tags": tags}
                items[row["id"]] = Item(f"prime:{row['id']}", MEMORY, where, fields, initial={"source": "prime"})
    successors = {row.get("supersedes"): row["id"] for row in memories}
    successors |= {row["id"]: row["superseded_by"] for row in memories if row.get("superseded_by")}
    waiting = []
    for id, item in items.items():
        if successor := items.get(successors.get(id, "")):
            item.fields |= {"status": "superseded", "superseded_by": successor.key}
            waiting.append(item)
        else:
            job.add(item)
    for item in reversed(waiting):
        job.add(item)
    for link in links:
        where = f"link {str(link.get('from_id'))[:8]} to {str(link.get('to_id'))[:8]}"
        source, target = items.get(link.get("from_id", "")), items.get(link.get("to_id", ""))
        if source and target and source is not target:
            job.link(source, "related", target, where, note=f"auto-linked by nexus-prime ({link.get('type')})")
        else:
            job.skip(where, "one of its ends was left out")


def _memory(row: Record) -> Record:
    priority, milliseconds = sources.number(row, "priority"), sources.number(row, "timestamp")
    if milliseconds is not None and not 0 <= milliseconds < 10**14:
        raise Invalid(f"timestamp cannot be {row['timestamp']}.", "It must be milliseconds since 1970.")
    priority = DEFAULT_PRIORITY if priority is None else max(priority, 0)
    return {
        "content": sources.text(row, "content"),
        # A running nexus-prime has raised its highest priorities, and writes them back only when it shuts down.
        "priority": min(round(priority / _BOOST, 6), 1) if priority > 1 else priority,
        "thread": sources.text(row, "session_id"),
        "created_at": clock.stamp(datetime.fromtimestamp(milliseconds / 1000, UTC)) if milliseconds else None,
    }


def _tables(path: Path) -> tuple[list[Record], list[Record]]:
    """Reads a copy: SQLite makes files beside one that it opens, or else ignores what its journal holds."""
    sources.check_size(path)
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("", "-wal", "-journal"):
            if not suffix or Path(f"{path}{suffix}").is_file():
                shutil.copyfile(f"{path}{suffix}", f"{folder}/memory.db{suffix}")
        try:
            with closing(sqlite3.connect(f"{folder}/memory.db")) as db:
                db.row_factory = sqlite3.Row
                tables = {row[0] for row in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
                if "memories" not in tables:
                    raise sqlite3.DatabaseError("it has no table of memories")
                memories = [dict(row) for row in db.execute("SELECT id, content, * FROM memories ORDER BY timestamp")]
                links = db.execute("SELECT * FROM memory_links") if "memory_links" in tables else ()
                return memories, [dict(row) for row in links]
        except sqlite3.Error as error:
            raise Invalid(
                f"{path} cannot be read as nexus-prime's database: {error}.", "It is usually ~/.nexus-prime/memory.db."
            ) from None
