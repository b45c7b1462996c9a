"""Reading other programs' files: size limits, JSON, loosely typed values and dates."""

import json
import os
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from nexus_core import clock
from nexus_core.adapters import paths
from nexus_core.adapters.git import Place
from nexus_core.errors import Invalid
from nexus_core.store.fields import shown
from nexus_core.store.kinds import Record
from nexus_core.transfer.job import Job
from nexus_core.work import projects

DATA_LIMIT = 2**30
"""Bytes of one JSON or SQLite file."""

_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%d-%b-%Y")
_EITHER_ORDER = ("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def file_in(path: Path, *names: str) -> Path:
    """The path itself or, if it is a folder, the first of these files in it."""
    if not path.is_dir():
        return path
    if found := next((path / name for name in names if (path / name).is_file()), None):
        return found
    raise Invalid(f"{path} is a folder with no {names[0]} in it.", "Give the path of the file.")


def check_size(path: Path, limit: int = DATA_LIMIT) -> None:
    if not os.path.isfile(path):
        raise Invalid(f"{path} is not a regular file.", "Save the data to a file, and give its path.")
    if (size := path.stat().st_size) > limit:
        raise Invalid(f"{path} has {size:,} bytes; the limit is {limit:,}.", "Split it, or move it away.")


def read_text(path: Path, limit: int = DATA_LIMIT) -> str:
    check_size(path, limit)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid(f"{path}, line {line}: this is not UTF-8 text.", "Save it as UTF-8.") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise Invalid(f"{path}, line {line}: this is not UTF-8 text, as it holds a NUL.", "Save it as UTF-8.")
    return text


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        where = f"{path}, line {first_line + error.lineno - 1}, column {error.colno}"
        raise Invalid(f"{where}: this is not valid JSON ({error.msg}).", "Correct it, or use a whole copy.") from None
    except (RecursionError, ValueError):
        problem = "the JSON is nested too deeply, or a number in it is too long"
        raise Invalid(f"{path}, from line {first_line}: {problem}.", "Check that it is the right file.") from None


def as_object(value: Any, name: str = "it") -> Record:
    if not isinstance(value, dict):
        raise Invalid(f"{name} must be an object, not {shown(value)}.", "Correct or remove it.")
    return value


def as_list(value: Any, name: str) -> list[Any]:
    if not isinstance(value, list | None):
        raise Invalid(f"{name} must be a list, not {shown(value)}.", "Correct or remove it.")
    return value or []


def text(row: Record, name: str) -> str:
    """A field as text. A missing one is empty."""
    value = row.get(name)
    if isinstance(value, dict | list):
        raise Invalid(f"{name} must be text, not {shown(value)}.", "Correct or remove it.")
    return "" if value is None else str(value)


def texts(row: Record, name: str) -> list[str]:
    """A field as a list of texts, whether it is a list, a list in JSON, or words with commas between them."""
    value = row.get(name)
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value) if value.lstrip().startswith("[") else value
    items = value.split(",") if isinstance(value, str) else as_list(value, name)
    return [found for item in items if (found := text({name: item}, name).strip())]


def number(row: Record, name: str) -> float | None:
    value = text(row, name).strip()
    if value and not re.fullmatch(r"[-+]?\d{1,20}(\.\d*)?([eE][-+]?\d{1,2})?", value):
        raise Invalid(f"{name} must be a number, not {shown(row[name])}.", "Correct or remove it.")
    return float(value) if value else None


def time(row: Record, name: str) -> str | None:
    """A date or time as people write it. One with no zone is UTC, and a bare day is its noon, so it keeps its date."""
    value = text(row, name).strip()
    if not value:
        return None
    moments = set()
    with suppress(ValueError):
        moments.add(datetime.fromisoformat(value.upper().replace(" UTC", "Z")))
    plain = " ".join(re.sub(r"(?<=\d)(st|nd|rd|th)\b|,", " ", value).split())
    for pattern in () if moments else (day + hour for day in (*_DAYS, *_EITHER_ORDER) for hour in _TIMES):
        with suppress(ValueError):
            moments.add(datetime.strptime(plain, pattern).replace(tzinfo=UTC))
    if len(moments) == 1 and 1900 < (moment := moments.pop()).year < 9000:
        moment = moment if ":" in value else moment.replace(hour=12)
        return clock.stamp(moment.replace(tzinfo=moment.tzinfo or UTC))
    problem = "could be day-first or month-first" if moments else "is not a date"
    raise Invalid(f"{name} {shown(value)} {problem}.", "Write it as 2026-03-14 or 2026-03-14T09:30:00Z.")


def modified(path: Path) -> str:
    return clock.stamp(datetime.fromtimestamp(path.stat().st_mtime, UTC))


def settle_in(job: Job, folder: Path) -> str:
    """Choose the project for a folder of a repository's own documents, and give the folder a name within it."""
    place = Place(paths.canonical(str(folder)))
    if job.project is None and place.in_git and place.root != job.ctx.place.root:
        if job.ctx.place.in_git:
            other = projects.name_of(job.ctx, place.root)
            job.note(str(folder), f"it is in another repository, {other}; --project {place.root} files it there")
        else:
            job.project = place.root
    return paths.relative(place.folder, place.worktree) if place.in_git else folder.name
