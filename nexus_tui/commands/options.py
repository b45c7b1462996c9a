"""Arguments that many commands share, so that they are spelt and read the same way everywhere."""

import sys
from typing import Annotated

import typer

from nexus_core.errors import Cancelled, NexusError
from nexus_core.runtime.context import Context
from nexus_core.store import kinds
from nexus_core.store.fields import shown
from nexus_core.store.kinds.work import PRIORITIES
from nexus_core.work.projects import list_projects
from nexus_tui.text_file import read_text as read_text

_WHICH_PROJECT = "A name or path. Default: the current one."


def _project_names(incomplete: str) -> list[str]:
    try:
        with Context(timeout=1, foreground=True) as ctx:
            return [item["name"] for item in list_projects(ctx)["items"] if item["name"].startswith(incomplete)]
    except NexusError:
        return []


def _priority(value: str | int) -> int:
    word = str(value).lower()
    if word not in PRIORITIES:
        raise typer.BadParameter(f"{shown(value)} is not 0, 1, 2, low, normal or high.")
    return PRIORITIES[word]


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
Replace = Annotated[bool, typer.Option("--replace", help="Replace the file if it exists.")]
Status = Annotated[kinds.Status | None, typer.Option("--status", "-s", case_sensitive=False, help="Its lane.")]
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


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    try:
        agreed = typer.confirm(question, err=True)
    except typer.Abort:
        if sys.stdin.isatty():
            raise
        print(file=sys.stderr)
        raise Cancelled("Nobody answered, so nothing was changed.", "Pass --yes to go on without asking.") from None
    if not agreed:
        raise typer.Abort
