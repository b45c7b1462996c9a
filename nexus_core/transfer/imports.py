"""Importing: finds the reader, applies what it read in one transaction and one event, and reports.

The reader of a kind is the module of that name in this package, with `_` for `-`, that defines `read(job)`.
One that sets `PATH_OPTIONAL` is given the home folder when the caller names no path, and looks in its usual places.
"""

import importlib
import os
import pkgutil
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from nexus_core.adapters import paths
from nexus_core.errors import Invalid, NotFound
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.events import Event
from nexus_core.store.fields import shown
from nexus_core.text import count, one_line
from nexus_core.transfer import ledger
from nexus_core.transfer.engine import Engine
from nexus_core.transfer.job import OUTCOMES, Job

Reader = Callable[[Job], None]

_EXAMPLES = 3
_REASONS = 40
_PLURALS = {"memory": "memories", "entity": "entities", "activity": "activities", "library entry": "library entries"}


class _Preview(Exception):
    """Rolls a dry run back. Doing the real work is what makes the preview exact."""


def _modules() -> list[str]:
    return [module.name for module in pkgutil.iter_modules([os.path.dirname(__file__)])]


def _read_function(module: str) -> Reader | None:
    return getattr(importlib.import_module(f"{__package__}.{module}"), "read", None)


def kinds() -> list[str]:
    return [name.replace("_", "-") for name in _modules() if _read_function(name)]


def reader(kind: str) -> Reader:
    name = kind.strip().lower().replace("-", "_")
    if found := name in _modules() and _read_function(name):
        return found
    raise Invalid(f"kind cannot be {shown(kind)}.", f"Use one of: {', '.join(kinds())}.")


def report_text(report: Result) -> str:
    lines = [report["receipt"]]
    for noun, outcomes in report["counts"].items():
        lines.append(f"  {noun}: " + ", ".join(f"{number:,} {name}" for name, number in outcomes.items() if number))
    for heading, entries, name in (("Skipped", report["skipped"], "reason"), ("Notes", report["notes"], "note")):
        places = defaultdict(list)
        for entry in entries:
            places[entry[name]].append(entry["where"])
        lines += [f"{heading}:"] * bool(places)
        for reason, wheres in list(places.items())[:_REASONS]:
            more = f" and {len(wheres) - _EXAMPLES:,} more" if len(wheres) > _EXAMPLES else ""
            lines.append(f"  {', '.join(wheres[:_EXAMPLES])}{more}: {reason}")
        lines += [f"  … and {len(places) - _REASONS:,} more; --json lists all."] * (len(places) > _REASONS)
    if report["event_id"]:
        lines.append(f"To take it back: nexus undo event:{report['event_id']}")
    return "\n".join(lines)


@operation("nexus_import", "write", "files", toolset="admin", text=report_text, atomic=False, long=True)
def import_source(
    ctx: Context, *, kind: str, path: str = "", project: str | None = None, dry_run: bool = False, force: bool = False
) -> Result:
    """Import a Nexus export or another tool's data. It is all or nothing, and a repeat makes no copies.

    Args:
        kind: nexus, cartographer, prime, adr, backlog, mcp-memory, claude-memory or sessions.
        path: The file or folder. It is only read. claude-memory and sessions need none.
        project: For records whose source names no project.
        dry_run: Report what would happen, and change nothing.
        force: Overwrite your edits to imported records, and bring back those that you deleted.
    """
    read = reader(kind)
    if not path.strip():
        if not getattr(sys.modules[read.__module__], "PATH_OPTIONAL", False):
            raise Invalid("path is missing.", "Name the file or folder to import.")
        path = "~"
    if "\0" in path or not os.path.exists(source := paths.canonical(path, ctx.cwd)):
        raise NotFound(f"path: there is no file or folder {one_line(path, 300)}.", "Check the path.")
    return run(Job(ctx, Path(source), project, dry_run, force), kind.strip().lower().replace("_", "-"), read)


def run(job: Job, kind: str, read: Reader) -> Result:
    """The source is read before the store is locked, so that other writers wait only for the writing."""
    ctx = job.ctx
    try:
        read(job)
        with suppress(_Preview), ctx.db.transaction():
            with ctx.records.change("nexus_import") as event:
                Engine(job).apply()
                for step in job.steps:
                    step()
                _describe(job, kind, event)
                if job.dry_run:
                    raise _Preview
            ledger.save(ctx.db, job.ledger_rows, event.id)
    except Invalid as error:
        raise Invalid(error.message, f"{error.next_step} Nothing was imported.") from error
    except OSError as error:
        problem = f"{error.filename or job.path} cannot be read: {error.strerror}."
        raise Invalid(problem, "Check the path and its permissions. Nothing was imported.") from error
    counts = {noun: {name: found[name] for name in OUTCOMES} for noun, found in job.counts.items() if found.total()}
    where = f" · {'project' if len(job.projects) == 1 else 'projects'} {one_line(', '.join(sorted(job.projects)), 300)}"
    return {
        "receipt": _summary(job, kind) + where * bool(job.projects),
        "source": kind,
        "path": str(job.path),
        "dry_run": job.dry_run,
        **{name: sum(found[name] for found in counts.values()) for name in OUTCOMES},
        "counts": counts,
        "projects": sorted(job.projects),
        "skipped": job.skipped,
        "notes": job.notes,
        "event_id": event.id,
    }


def _summary(job: Job, kind: str) -> str:
    kind = "clients' logs" if kind == "sessions" else kind
    changed = [
        count(number, noun, _PLURALS.get(noun, ""))
        for noun, outcomes in job.counts.items()
        if (number := outcomes.total() - outcomes["unchanged"])
    ]
    if not changed:
        return f"Nothing new to import from {kind}"
    return f"{'Would import' if job.dry_run else 'Imported'} {', '.join(changed)} from {kind}"


def _describe(job: Job, kind: str, event: Event) -> None:
    if event.edits:
        record = next((edit[0] for edit in event.edits if edit[0]["kind"] != "project"), event.edits[0][0])
        event.describe(_summary(job, kind), record, type="import")
