"""Reading one file, or the facts about it."""

import os
import stat
from datetime import UTC, datetime
from pathlib import Path

from nexus_core.clock import stamp
from nexus_core.errors import Invalid
from nexus_core.runtime import policy
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Number, shown
from nexus_core.workspace.files.places import byte_count, name_of, reaching

FILE_LIMIT = 100_000_000
_SHOWN = 32_000
"""Bytes of a file in the text form."""


def text_of(place: Path, path: str, encoding: str = "utf-8-sig") -> str:
    """A regular file's text, with its line ends as they are. `path` is what the caller named it."""
    with reaching(path):
        facts = place.stat()
        if not stat.S_ISREG(facts.st_mode):
            raise Invalid(f"{shown(path)} is not a regular file.", "List a folder with fs_list.")
        if facts.st_size > FILE_LIMIT:
            raise Invalid(
                f"{shown(path)} has {byte_count(facts.st_size)}; the limit is {byte_count(FILE_LIMIT)}.",
                "Read part of it with a program such as head.",
            )
        content = place.read_bytes()
    try:
        text = content.decode(encoding, "replace")
    except (LookupError, ValueError):
        raise Invalid(f"encoding cannot be {shown(encoding)}.", "Use one such as utf-8, utf-16 or cp1252.") from None
    if "\0" in text[:8_000]:
        raise Invalid(f"{shown(path)} is binary, or text in UTF-16.", "For UTF-16, pass encoding.")
    return text


def _cut(content: str, kept: int, line: int, column: int) -> tuple[str, dict[str, int] | None]:
    """At most `kept` characters, in whole lines if one fits, and the arguments that read on from there."""
    if len(content) <= kept:
        return content, None
    if end := content.rfind("\n", 0, kept) + 1:
        return content[:end], {"start_line": line + content.count("\n", 0, end)}
    return content[:kept], {"start_line": line, "start_column": column + kept}


def _read_text(result: Result) -> str:
    fits = len(result["content"][:_SHOWN].encode()[:_SHOWN].decode(errors="ignore"))
    content, rest = _cut(result["content"], fits, result["start_line"], result["start_column"])
    if rest := rest or result["next"]:
        arguments = ", ".join(f"{name}={value}" for name, value in rest.items())
        return f"{content.removesuffix(chr(10))}\n[{result['lines']:,} lines in all. Read on with {arguments}]"
    return content or "[The file is empty]"


@operation("fs_read", "read", "files", toolset="workspace", text=_read_text, atomic=False)
def read(
    ctx: Context,
    *,
    path: str,
    start_line: int | None = None,
    end_line: int | None = None,
    start_column: int | None = None,
    encoding: str | None = None,
) -> Result:
    """Read a text file in the workspace, whole or a range of its lines. A long one says where to read on.

    Args:
        start_line: From 1.
        encoding: If it is not UTF-8.
    """
    first, column = (1 if each is None else each for each in (start_line, start_column))
    Number(1).clean("start_line", first)
    Number(1).clean("start_column", column)
    Number(first, default=None).clean("end_line", end_line)
    place = policy.path(ctx, path)
    text = text_of(place, path, encoding or "utf-8-sig")
    lines = text.count("\n") + (text[-1:] not in ("", "\n"))
    if first > max(lines, 1):
        raise Invalid(f"start_line is {first:,}, and {shown(path)} has {lines:,} lines.", "Start earlier.")
    start = _after_lines(text, 0, first - 1)
    end = _after_lines(text, start, end_line - first + 1) if end_line and end_line < lines else len(text)
    content, rest = _cut(text[start + column - 1 : end], policy.output_limit(ctx), first, column)
    if "\ufffd" in content and not encoding:
        ctx.warnings.append("Some bytes may not be UTF-8, and show as \ufffd. Pass encoding before you rewrite it.")
    return {
        "path": name_of(ctx, place),
        "content": content,
        "start_line": first,
        "start_column": column,
        "lines": lines,
        "truncated": rest is not None,
        "next": rest,
    }


def _after_lines(text: str, position: int, lines: int) -> int:
    for _ in range(lines):
        position = text.index("\n", position) + 1
    return position


def facts_of(place: str | Path) -> Result:
    """Of a link itself, not of what it leads to."""
    found = os.lstat(place)
    types = {stat.S_IFDIR: "folder", stat.S_IFREG: "file", stat.S_IFLNK: "link"}
    return {
        "type": types.get(stat.S_IFMT(found.st_mode), "special"),
        "size": found.st_size if stat.S_ISREG(found.st_mode) else None,
        "modified_at": stamp(datetime.fromtimestamp(min(max(found.st_mtime, 0), 2**34), UTC)),
        "permissions": stat.filemode(found.st_mode),
    }


@operation("fs_info", "read", "files", toolset="workspace", atomic=False)
def info(ctx: Context, *, path: str) -> Result:
    """Show a path's type, size, date, lines and line ends, and whether the policy lets you write it."""
    place = policy.path(ctx, path, follow=False)
    allowed = policy.bounds(ctx)
    with reaching(path):
        found: Result = {"path": name_of(ctx, place), **facts_of(place)}
        if found["type"] == "link":
            found["target"] = os.readlink(place)
        elif found["type"] == "folder":
            found["entries"] = len(os.listdir(place))
        elif found["type"] == "file" and found["size"] <= FILE_LIMIT:
            found |= _shape(place.read_bytes())
    writable = not allowed.refusal(os.path.realpath(place), write=True) and os.access(place, os.W_OK)
    return {name: value for name, value in found.items() if value is not None} | {"writable": writable}


def _shape(content: bytes) -> Result:
    if b"\0" in content[:8_000]:
        return {"binary": True}
    breaks, windows = content.count(b"\n"), content.count(b"\r\n")
    line_ends = "lf" if not windows else "crlf" if windows == breaks else "mixed"
    return {"binary": False, "lines": breaks + (content[-1:] not in (b"", b"\n")), "line_ends": line_ends}
