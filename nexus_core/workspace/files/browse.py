"""Listing folders and searching the files in them."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from nexus_core.errors import Invalid
from nexus_core.runtime import policy, progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.runtime.render import LIST_LIMIT
from nexus_core.store.fields import Number, shown
from nexus_core.store.records import check_window
from nexus_core.text import count, size
from nexus_core.workspace.files.places import byte_count, name_of, reaching
from nexus_core.workspace.files.read import facts_of, text_of
from nexus_core.workspace.reading import listing

PATTERN_LIMIT = 1_000
PAGE_LIMIT = 10_000
_LINE = 300
_SECONDS_A_FILE = 5.0
_LIKE_A_REGEX = r"\.[*+]|[|\\]|^\^|\$$|\][*+]"


def reachable_files(ctx: Context, root: Path) -> dict[str, os.stat_result]:
    """The project's files below a folder, less those that the policy closes."""
    allowed = policy.bounds(ctx)
    found = listing.project_files(ctx, root)
    return {name: found[name] for name in sorted(found) if allowed.allows(os.path.join(root, name))}


def glob_matcher(ctx: Context, root: Path, glob: str | None) -> Callable[[str], bool]:
    """A test of names below `root`. Patterns are as in .gitignore, with commas between them and one level of `{a,b}`.

    They may start from `root` or, like the paths in results, from the workspace.
    """
    if not glob:
        return lambda _: True
    import regex
    from pathspec import GitIgnoreSpec

    patterns, prefix = list[str](), _prefix(ctx, root)
    for each in regex.findall(r"(?:\{[^{}]*\}|[^,])+", glob[:PATTERN_LIMIT]):
        before, _, rest = each.strip().removeprefix("./").partition("{")
        choices, _, after = rest.partition("}")
        for pattern in (before + choice + after for choice in choices.split(",")):
            patterns += dict.fromkeys([pattern, regex.sub(f"^(!?){regex.escape(prefix)}(?<=/)(?=.)", r"\1/", pattern)])
    # Each further wildcard multiplies the time that a mismatch takes.
    if len(glob) > PATTERN_LIMIT or any(len(regex.findall(r"\*+", each)) > 5 for each in patterns):
        raise Invalid("glob is too long.", f"Use at most {PATTERN_LIMIT:,} characters, and 5 wildcards a pattern.")
    try:
        return GitIgnoreSpec.from_lines(["*"] * all(each.startswith("!") for each in patterns) + patterns).match_file
    except ValueError:
        raise Invalid(f"glob cannot be {shown(glob)}.", "Use a pattern such as *.py or src/**/*.ts.") from None


def _page_text(page: Result, show: Callable[[Result], str], empty: str) -> str:
    lines, room = [], LIST_LIMIT
    for item in page["items"]:
        if (room := room - size(line := show(item)) - 1) < 0:
            break
        lines.append(line)
    if (end := page["offset"] + len(lines)) < page["total"]:
        lines.append(f"Showing {len(lines):,} of {page['total']:,}. Go on with offset={end}.")
    return "\n".join(lines) or empty


def _entry_text(item: Result) -> str:
    name = item["path"].replace("\n", "\\n")
    if item["type"] == "file":
        return f"{name} ({byte_count(item['size'])})"
    return f"{name}/" if item["type"] == "folder" else f"{name} ({item['type']})"


def _list_text(page: Result) -> str:
    return _page_text(page, _entry_text, "Nothing there.")


@operation("fs_list", "read", "files", toolset="workspace", text=_list_text, atomic=False)
def list_folder(
    ctx: Context,
    *,
    path: str | None = None,
    recursive: bool = False,
    glob: str | None = None,
    limit: int = 200,
    offset: int = 0,
) -> Result:
    """List a folder of the workspace, or find files by name.

    Args:
        recursive: Every file below it that git does not ignore.
        glob: Only names like these: `*.py,!test_*`.
    """
    check_window(limit, offset)
    root, deep = policy.path(ctx, path or "."), recursive or "/" in (glob or "")
    wanted = glob_matcher(ctx, root, glob)
    if os.path.isfile(root):
        raise Invalid(f"{shown(path)} is a file, not a folder.", "Use fs_read or fs_info.")
    with reaching(path or "."), os.scandir(root) as scan:
        if deep:
            names = list(reachable_files(ctx, root))
        else:
            ordered = sorted(scan, key=lambda entry: (not entry.is_dir(follow_symlinks=False), entry.name))
            names = [entry.name for entry in ordered]
    names = list(filter(wanted, names))
    if glob and not deep and not names:
        ctx.warnings.append("The folders in it were not looked into. Pass recursive for that.")
    prefix, items = _prefix(ctx, root), []
    for name in names[offset : offset + min(limit, PAGE_LIMIT)]:
        with suppress(OSError):
            items.append({"path": prefix + _spelt(name)} | facts_of(root / name))
    return {"items": items, "total": len(names), "offset": offset}


def _prefix(ctx: Context, folder: Path) -> str:
    return f"{name_of(ctx, folder).rstrip('/')}/".removeprefix("./")


def _spelt(name: str) -> str:
    """A name on disk need not be UTF-8."""
    return os.fsencode(name).decode(errors="replace")


def _match_text(item: Result) -> str:
    if "line" not in item:
        return _entry_text(item)
    first = item["line"] - len(item["before"])
    lines = enumerate([*item["before"], item["text"], *item["after"]], first)
    return "\n".join(f"{item['path']}:{at}{':' if at == item['line'] else '-'} {text}" for at, text in lines)


def _without_overlap(items: list[Result]) -> list[Result]:
    """Matches that lie close together share their context, and each line is shown once."""
    trimmed = [dict(item) for item in items]
    for earlier, later in pairwise(trimmed):
        if earlier["path"] == later["path"]:
            between = later["line"] - earlier["line"] - 1
            earlier["after"] = earlier["after"][:between]
            later["before"] = later["before"][max(0, len(later["before"]) + len(earlier["after"]) - between) :]
    return trimmed


def _search_text(page: Result) -> str:
    if "searched" not in page:
        return _list_text(page)
    page = page | {"items": _without_overlap(page["items"])}
    skipped = f"{count(page['skipped'], 'file')} not searched: binary, unreadable or over 2 MB." * bool(page["skipped"])
    return f"{_page_text(page, _match_text, 'No match in ' + count(page['searched'], 'file') + '.')}\n{skipped}".strip()


@operation("fs_search", "read", "files", toolset="workspace", text=_search_text, atomic=False)
def search(
    ctx: Context,
    *,
    pattern: str | None = None,
    path: str | None = None,
    glob: str | None = None,
    regex: bool = False,
    case_sensitive: bool = False,
    context: int = 0,
    limit: int = 100,
    offset: int = 0,
) -> Result:
    """Find the lines that hold a text, in the workspace's files that git does not ignore.

    Args:
        pattern: Plain text, unless regex. Without it, files are found by glob alone.
        path: A folder or one file.
        glob: Only files like these: `*.py,!test_*`.
        context: Lines to show before and after each.
    """
    check_window(limit, offset)
    Number(0, 20).clean("context", context)
    if not pattern:
        if not glob:
            raise Invalid("fs_search needs pattern or glob.", "Give the text to find, or a name such as *.py.")
        return list_folder.function(ctx, path=path, recursive=True, glob=glob, limit=limit, offset=offset)
    compiled = _compile(pattern, regex, case_sensitive)
    found: Result = {"items": [], "total": 0, "offset": offset, "searched": 0, "skipped": 0}
    for name, text in _texts(ctx, path or ".", glob):
        found["skipped" if text is None else "searched"] += 1
        lines: list[str] = []
        for index, column in _matching_lines(compiled, text or "", name):
            ctx.check()
            found["total"] += 1
            if offset < found["total"] <= offset + min(limit, PAGE_LIMIT):
                lines = lines or (text or "").removesuffix("\n").split("\n")
                found["items"].append({"path": name} | _excerpt(lines, index, column, context))
    if not found["total"] and not regex and re.search(_LIKE_A_REGEX, pattern):
        ctx.warnings.append("pattern was taken as plain text. If it is a regular expression, pass regex.")
    return found


def _compile(pattern: str, is_regex: bool, case_sensitive: bool) -> Any:
    """The `regex` package is used for its time limit: `re` cannot be stopped in a pattern that backtracks."""
    import regex

    if len(pattern) > PATTERN_LIMIT:
        raise Invalid(f"pattern has {len(pattern):,} characters; the limit is {PATTERN_LIMIT:,}.", "Shorten it.")
    # It unrolls counted repeats as it compiles, before any time limit applies.
    repeats = 1
    for least in regex.findall(r"\{\s*(\d+)", pattern if is_regex else ""):
        repeats *= max(int(least), 1)
    if repeats > 1_000_000:
        raise Invalid("pattern repeats too often.", "Use smaller counts in {}, or + in their place.")
    flags = regex.MULTILINE | (0 if case_sensitive else regex.IGNORECASE)
    try:
        return regex.compile(pattern if is_regex else regex.escape(pattern), flags)
    except (regex.error, RecursionError, ValueError) as error:
        raise Invalid(f"pattern is no regular expression: {error}.", "Correct it, or leave out regex.") from None


def _texts(ctx: Context, path: str, glob: str | None) -> Iterator[tuple[str, str | None]]:
    root = policy.path(ctx, path)
    wanted = glob_matcher(ctx, root, glob)
    if not os.path.isdir(root):
        yield name_of(ctx, root), text_of(root, path).replace("\r\n", "\n")
        return
    prefix = _prefix(ctx, root)
    for name in progress.track("Searching", list(filter(wanted, reachable_files(ctx, root)))):
        ctx.check()
        yield prefix + _spelt(name), listing.read_text(os.path.join(root, name))


def _matching_lines(compiled: Any, text: str, name: str) -> Iterator[tuple[int, int]]:
    """The line and column, from 0, at which each line's first match starts."""
    line = position = 0
    try:
        while position < len(text) and (found := compiled.search(text, position, timeout=_SECONDS_A_FILE)):
            if found.start() == len(text) and text.endswith("\n"):
                return
            line += text.count("\n", position, found.start())
            yield line, found.start() - text.rfind("\n", 0, found.start()) - 1
            line, position = line + 1, text.find("\n", found.start()) + 1 or len(text)
    except TimeoutError:
        raise Invalid(f"pattern takes too long on {shown(name)}.", "Avoid one repeat inside another.") from None


def _excerpt(lines: list[str], index: int, column: int, context: int) -> Result:
    line = lines[index]
    start = max(0, column - _LINE // 3) if len(line) > _LINE else 0
    return {
        "line": index + 1,
        "text": "…" * bool(start) + line[start : start + _LINE] + "…" * (len(line) > start + _LINE),
        "before": [each[:_LINE] for each in lines[max(0, index - context) : index]],
        "after": [each[:_LINE] for each in lines[index + 1 : index + 1 + context]],
    }
