"""Saving the activity log, or a filtered part of it, as a file for people and spreadsheets."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TextIO

from nexus_core.adapters import paths
from nexus_core.errors import Conflict, Invalid
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import LINE_LIMIT, Text, shown
from nexus_core.store.kinds import Record
from nexus_core.text import count, printable
from nexus_core.work import log

COLUMNS = ("id", "at", "project", "actor", "type", "subject", "message", "undone")
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def _cells(event: Record) -> list[str]:
    return [" ".join(printable("" if event[name] is None else str(event[name])).split()) for name in COLUMNS]


def _csv(file: TextIO, events: Iterable[Record]) -> None:
    # Without the byte-order mark, Excel reads UTF-8 as the local code page.
    file.write("\ufeff")
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow(COLUMNS)
    writer.writerows(["'" * cell.startswith(_FORMULA_STARTS) + cell for cell in _cells(event)] for event in events)


def _json(file: TextIO, events: Iterable[Record]) -> None:
    file.write('{"items": [')
    total = 0
    for total, event in enumerate(events, start=1):
        file.write("," * (total > 1) + "\n  " + json.dumps({name: event[name] for name in COLUMNS}, ensure_ascii=False))
    file.write(f'\n], "total": {total}}}\n')


def _markdown(file: TextIO, events: Iterable[Record]) -> None:
    file.write(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|\n")
    for event in events:
        cells = (re.sub(r"[\\|`*_\[\]<>&~$]", r"\\\g<0>", cell) for cell in _cells(event))
        file.write(f"| {' | '.join(cells)} |\n")


_WRITERS: dict[str, Callable[[TextIO, Iterable[Record]], None]] = {".csv": _csv, ".json": _json, ".md": _markdown}


@operation("nexus_export_log", "read", "files", toolset="admin", atomic=False, saves=True)
def export_log(
    ctx: Context,
    *,
    path: str,
    project: str | None = None,
    type: str = "",
    text: str = "",
    since: str | None = None,
    until: str | None = None,
) -> Result:
    """Write the activity log to a new file, newest first. The filters are those of nexus_list_events.

    Args:
        path: Ends in .csv, .json or .md. In CSV, a cell that a spreadsheet would run gets a leading apostrophe.
    """
    target = Path(paths.canonical(Text(LINE_LIMIT, required=True).clean("path", path).strip(), ctx.cwd))
    if target.suffix.lower() not in _WRITERS:
        raise Invalid(f"path cannot be {shown(path)}.", "End it in .csv, .json or .md.")
    events = log.list_events(ctx, project=project, type=type, text=text, since=since, until=until, limit=10**9)["items"]

    def checked() -> Iterator[Record]:
        for event in progress.track("Exporting", events):
            ctx.check()
            yield event

    try:
        file = target.open("x", encoding="utf-8", errors="replace", newline="")
        try:
            with file:
                _WRITERS[target.suffix.lower()](file, checked())
        except BaseException:
            # Half a log would pass for a whole one.
            target.unlink(missing_ok=True)
            raise
    except FileExistsError:
        raise Conflict(f"path: {target} already exists.", "Choose another name.") from None
    except (OSError, ValueError) as error:
        raise Invalid(
            f"path: {target} cannot be written ({error}).", "Choose a folder that you can write to."
        ) from error
    return {"path": str(target), "total": len(events), "receipt": f"Exported {count(len(events), 'event')} to {target}"}
