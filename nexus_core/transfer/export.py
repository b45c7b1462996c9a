"""Writing everything out: lossless JSON for `nexus import nexus`, or Markdown to read."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, Literal

from nexus_core.adapters import files, paths
from nexus_core.errors import Conflict, Invalid
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store import library
from nexus_core.store.kinds import KINDS, Kind, Record
from nexus_core.text import count, one_line
from nexus_core.transfer import ledger, readable
from nexus_core.version import __version__
from nexus_core.work import projects

FORMAT = "nexus-export"
VERSION = 1
Format = Literal["json", "markdown"]

_BATCH = 500
_OWN_FILES = ("nexus.db", "nexus.db-wal", "nexus.db-shm", "library.json", "config.toml", "nexus.json")


@operation("nexus_export", "read", "files", toolset="admin", atomic=False, long=True, saves=True)
def export(
    ctx: Context, *, path: str, format: Format | None = None, project: str = "*", overwrite: bool = False
) -> Result:
    """Write records, their history and the library to a file.

    Args:
        format: json loses nothing and can be imported. Default: markdown for a .md path, else json.
        project: Only this one, without the library and fuel readings.
        overwrite: Replace the file if it exists.
    """
    target = Path(paths.canonical(path.replace("\0", ""), ctx.cwd))
    format = format or ("markdown" if target.suffix.lower() in (".md", ".markdown") else "json")
    if target.parent == Path(paths.canonical(ctx.home)) and target.name in _OWN_FILES:
        raise Invalid(f"path cannot be {target}: that name belongs to stored data.", "Choose another.")
    if os.path.exists(target) and not target.is_file():
        raise Invalid(f"path: {target} is not a file.", "Give the name of the file to write.")
    if os.path.exists(target) and not overwrite:
        raise Conflict(f"path: {target} exists.", "Choose another name, or pass --replace (overwrite) to replace it.")
    try:
        with files.replacing(target, "w", encoding="utf-8", newline="\n") as file:
            counts = write(ctx, file, format, project)
    except OSError as error:
        raise Invalid(f"{target} cannot be written: {error.strerror}.", "Check permissions and free space.") from error
    receipt = f"Exported {count(counts.total(), 'record')} to {one_line(str(target), 1_000)}"
    return {"receipt": receipt, "path": str(target), "format": format, "counts": dict(counts)}


def write(ctx: Context, file: IO[str], format: Format, project: str = "*") -> Counter[str]:
    """One consistent picture of the store, in constant memory, while others go on writing."""
    with ctx.db.transaction(write=False):
        only = None if project.strip() == projects.ALL else projects.require(ctx, project)
        shelves = {} if only else library.dump(ctx.home, ctx.db)
        counts: Counter[str] = Counter()
        if format == "markdown":
            file.writelines(readable.lines(ctx, only, shelves, counts))
            return counts
        header = {"format": FORMAT, "version": VERSION, "nexus": __version__, "exported_at": ctx.records.now()}
        issued = {row["name"]: row["seq"] for row in ctx.db.rows("SELECT * FROM sqlite_sequence")}
        header["last_ids"] = {kind.name: issued[kind.table] for kind in KINDS.values() if kind.table in issued}
        file.write(_json(header | {"partial": bool(only)})[:-1] + ',\n"records": {')
        for position, kind in enumerate(KINDS.values()):
            file.write("," * bool(position))
            counts[kind.name] = _write_list(file, kind.name, _records(ctx, kind, only))
        file.write("\n}")
        sections = {"events": _events(ctx, only), "imported": ledger.latest(ctx.db)}
        for table in () if only else ("fuel_readings", "fuel_accounts"):
            found = ctx.db.rows(f"SELECT * FROM {table} ORDER BY rowid")
            sections[table] = [{name: value for name, value in dict(row).items() if name != "id"} for row in found]
        for name, items in sections.items():
            file.write(",")
            _write_list(file, name, items)
        file.write(f',\n"library": {_json(shelves)}\n}}\n')
    return +counts


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _write_list(file: IO[str], name: str, items: Iterable[Record]) -> int:
    """One item on each line, so that the file can be searched and compared, and an error's line is one record."""
    file.write(f'\n"{name}": [')
    written = 0
    for written, item in enumerate(items, start=1):
        file.write(f"{',' * (written > 1)}\n{_json(item)}")
    file.write("\n]" if written else "]")
    return written


def _records(ctx: Context, kind: Kind, only: Record | None) -> Iterator[Record]:
    where = f"{'project_id' if kind.scoped else 'id'} = :id" if only else "1"
    ids = ctx.db.column(f"SELECT id FROM {kind.table} WHERE {where} ORDER BY id", only)
    for start in range(0, len(ids), _BATCH):
        progress.tell(f"Exporting {kind.table}", start, len(ids))
        for record in ctx.records.load(kind, ids[start : start + _BATCH]):
            yield {name: record[name] for name in kind.columns}


def _events(ctx: Context, only: Record | None) -> Iterator[Record]:
    ids = ctx.db.column(f"SELECT id FROM events WHERE {'project_id = :id' if only else '1'} ORDER BY id", only)
    for id in progress.track("Exporting history", ids):
        (event,) = ctx.db.rows("SELECT * FROM events WHERE id = :id", {"id": id})
        edits = [
            {"ref": row["ref"], **{side: json.loads(row[side] or "null") for side in ("before", "after")}}
            for row in ctx.db.rows("SELECT * FROM edits WHERE event_id = :id ORDER BY id", {"id": id})
        ]
        if only:
            edits = [edit for edit in edits if _belongs(ctx, edit["ref"], only)]
        yield dict(event) | {"edits": edits}


def _belongs(ctx: Context, ref: str, project: Record) -> bool:
    """One event can touch several projects, and the export of one must hold nothing of the others."""
    record = ctx.records.find(ref)
    return bool(record and record.get("project_id", record["id"]) == project["id"])
