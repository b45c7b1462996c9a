import shutil
from pathlib import Path

from nexus_core.store.kinds import KINDS
from nexus_core.transfer.imports import import_source

FIXTURES = Path(__file__).parent.parent / "fixtures" / "transfer"
SOURCES = [
    ("adr", "adr-tools"),
    ("adr", "madr"),
    ("backlog", "backlog"),
    ("cartographer", "cartographer.json"),
    ("mcp-memory", "memory.jsonl"),
    ("prime", "prime.db"),
]


def copy(name, folder):
    source = FIXTURES / name
    return Path((shutil.copytree if source.is_dir() else shutil.copy)(source, folder / name))


def bring(ctx, kind, path, **options):
    return import_source(ctx, kind=kind, path=str(FIXTURES / path), **options)


def every(ctx, kind):
    return ctx.records.select(KINDS[kind], order="r.id")


def titled(ctx, kind):
    return {KINDS[kind].title(record): record for record in every(ctx, kind)}


def links(ctx):
    def title(ref):
        record = ctx.records.find(ref)
        return KINDS[record["kind"]].title(record)

    return {(title(link["from"]), link["rel"], title(link["to"])) for link in every(ctx, "link")}


def tables(ctx):
    names = [*(kind.table for kind in KINDS.values()), "events", "edits", "imported", "fuel_readings"]
    return {name: [dict(row) for row in ctx.db.rows(f"SELECT * FROM {name}")] for name in [*names, "sqlite_sequence"]}


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def reasons(report):
    return " | ".join(f"{entry['where']}: {entry['reason']}" for entry in report["skipped"])
