"""Arguments that many commands share, so that they are spelt and read the same way everywhere."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from nexus_core.errors import Invalid, NexusError
from nexus_core.runtime.context import Context
from nexus_core.store import kinds
from nexus_core.store.fields import BODY_LIMIT, shown
from nexus_core.work.projects import list_projects

_PRIORITIES = {"low": 0, "normal": 1, "medium": 1, "high": 2}
_WHICH_PROJECT = "A name or path. Default: the current one."


def _project_names(incomplete: str) -> list[str]:
    try:
        with Context(timeout=1, foreground=True) as ctx:
            return [item["name"] for item in list_projects(ctx)["items"] if item["name"].startswith(incomplete)]
    except NexusError:
        return []


def _priority(value: str | int) -> int:
    word = str(value).lower()
    if word not in (*_PRIORITIES, "0", "1", "2"):
        raise typer.BadParameter(f"{shown(value)} is not 0, 1, 2, low, normal or high.")
    return _PRIORITIES[word] if word in _PRIORITIES else int(word)


Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Project = Annotated[
    str | None,
    typer.Option("--project", "-P", help=_WHICH_PROJECT, autocompletion=_project_names),
]
ProjectOrP = Annotated[
    str | None, typer.Option("--project", "-P", "-p", help=_WHICH_PROJECT, autocompletion=_project_names)
]
"""For the commands where Cartographer has `-p`, and no priority can be meant."""
ProjectFirst = Annotated[str | None, typer.Argument(metavar="[PROJECT]", help="The same as --project.")]
Everywhere = Annotated[bool, typer.Option("--all", "-A", help="Look in every project.")]
Limit = Annotated[int, typer.Option("--limit", "-n", help="How many to show.")]
Offset = Annotated[int, typer.Option("--offset", help="How many to skip.")]
Tags = Annotated[list[str] | None, typer.Option("--tags", "--tag", "-t", help="Comma-separated, or repeat the option.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
Status = Annotated[kinds.Status | None, typer.Option("--status", "-s", case_sensitive=False, help="Its column.")]
Priority = Annotated[
    int | None, typer.Option("--priority", "-p", parser=_priority, metavar="0-2", help="0 to 2, or low, normal, high.")
]


def scope(project: str | None, everywhere: bool) -> str | None:
    return "*" if everywhere else project


def split(values: list[str] | None) -> list[str] | None:
    """`-t a,b -t c` gives a, b, c. An empty value gives an empty list, which clears a field."""
    if values is None:
        return None
    return [item.strip() for value in values for item in value.split(",") if item.strip()]


def record_id(kind: str, value: str) -> int:
    """`12`, `#12` or `task:12`."""
    digits = value.strip().lower().removeprefix(f"{kind}:").removeprefix("#")
    if not digits.isdecimal() or len(digits) > 15:
        raise typer.BadParameter(f"{shown(value)} is not a {kind} id. Use a number such as 12, or {kind}:12.")
    return int(digits)


def record_ids(kind: str, values: list[str] | None) -> list[int] | None:
    items = split(values)
    return None if items is None else [record_id(kind, item) for item in items]


def read_text(file: Path) -> str:
    """A UTF-8 file, or standard input for `-`."""
    try:
        with open(
            sys.stdin.fileno() if str(file) == "-" else file, encoding="utf-8-sig", closefd=str(file) != "-"
        ) as text:
            return text.read(BODY_LIMIT + 1)
    except OSError as error:
        raise Invalid(f"{file} cannot be read: {error.strerror}.", "Check the path.") from error
    except UnicodeError as error:
        raise Invalid(f"{file} is not UTF-8 text.", "Save it as UTF-8.") from error


def confirm(question: str, yes: bool) -> None:
    if not yes and not typer.confirm(question, err=True):
        raise typer.Abort
