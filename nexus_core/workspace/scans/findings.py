"""What the scans of source text have in common: which files they read, and how they report."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from nexus_core.adapters import paths
from nexus_core.errors import NotFound
from nexus_core.runtime import policy, progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.runtime.render import remainder
from nexus_core.store.fields import shown
from nexus_core.store.records import check_window
from nexus_core.text import count, one_line
from nexus_core.workspace.reading import listing

SEVERITIES = ("critical", "high", "medium", "low", "unknown")
_IGNORE_MARKS = ("nexus: ignore", "pragma: allowlist secret", "gitleaks:allow", "nosec")


class Unscannable(Exception):
    """A scanner will not read this text, for the reason given."""


class Finding(NamedTuple):
    line: int
    severity: Literal["high", "medium", "low"]
    type: str
    message: str
    end_line: int = 0


Scanner = Callable[[str, str], Iterable[Finding]]
"""Takes a file's name and its text."""


def files(ctx: Context, path: str) -> dict[str, Path]:
    """One file, or those of a folder that git does not ignore, by their paths from the workspace."""
    place, root = policy.path(ctx, path or "."), policy.workspace(ctx).as_posix()
    if not os.path.isdir(place) and not os.path.isfile(place):
        raise NotFound(f"path: there is no file or folder {shown(path)}.", "Give one inside the workspace.")
    found = [place / name for name in sorted(listing.project_files(ctx, place))] if place.is_dir() else [place]
    return {paths.relative(file.as_posix(), root): file for file in found}


def in_text(scanner: Scanner, name: str, text: str) -> Iterator[Result]:
    """Less those on a line that is marked as known."""
    found = list(scanner(name, text))
    lines = text.split("\n") if found else []
    marked = {at for at in {each.line for each in found} if any(mark in lines[at - 1] for mark in _IGNORE_MARKS)}
    return (
        {"path": name} | each._asdict() | {"end_line": each.end_line or each.line}
        for each in found
        if each.line not in marked
    )


def scan(
    ctx: Context, scanner: Scanner, chosen: dict[str, Path], limit: int, offset: int, *, skipped: Iterable[str] = ()
) -> Result:
    check_window(limit, offset)
    items: list[Result] = []
    unread, scanned = list(skipped), 0
    for name, file in progress.track("Scanning", chosen.items()):
        ctx.check()
        if (text := listing.read_text(file)) is None:
            unread.append(name)
            continue
        try:
            items += in_text(scanner, name, text)
            scanned += 1
        except Unscannable:
            unread.append(name)
    items.sort(key=order)
    page = {"items": items[offset : offset + limit], "total": len(items), "scanned": scanned}
    return page | {"skipped": unread[:100], "skipped_total": len(unread)}


def order(item: Result) -> tuple[int, str, int]:
    return SEVERITIES.index(item["severity"]), item["path"], item["line"]


def line(item: Result) -> str:
    place = f"{item['path']}:{item['line']} " if item["line"] else f"{item['path']} " if item["path"] else ""
    return one_line(f"{item['severity']} {place}{item['type']}: {item['message']}", 600)


def text(page: Result) -> str:
    lines = [f"{count(page['total'], 'finding')} in {count(page['scanned'], 'file')}.", *map(line, page["items"])]
    if page["skipped"]:
        names = one_line(", ".join(page["skipped"][:5]), 300) + ", …" * (page["skipped_total"] > 5)
        lines.append(
            f"Not scanned (binary, over 2 MB, minified or another language): {page['skipped_total']:,} ({names})"
        )
    return "\n".join([*lines, *remainder(page)])
