"""What can be said about a diff without a model: scans of its new lines, its size, its tests and its decisions."""

import re
from collections.abc import Iterator
from functools import cache, partial

from nexus_core.adapters import file_roles, paths
from nexus_core.adapters.git import Place
from nexus_core.knowledge import anchor_search, anchors
from nexus_core.runtime import policy, progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.text import count, one_line
from nexus_core.work import projects
from nexus_core.workspace.reading import imports, index, relations
from nexus_core.workspace.scans import dependencies, findings, injection, lock_files, secrets
from nexus_core.workspace.scans.changes import Change, Diff

LARGE_LINES = 400
LARGE_FILES = 20
_NOT_CODE = r"\s*(?:$|#|//|/\*|\*[ /]|\*$)"


def _note(path: str, severity: str, type: str, message: str, line: int = 0) -> Result:
    return {"path": path, "line": line, "end_line": line, "severity": severity, "type": type, "message": message}


def review(ctx: Context, diff: Diff, *, deps: bool) -> Result:
    changes = list(diff.changes.values())
    kept = [change for change in changes if change.status != "deleted"]
    items: list[Result] = []
    unknown: list[str] = []
    for change in progress.track("Scanning", kept):
        ctx.check()
        if (text := diff.text(change.path)) is None:
            unknown.append(f"{change.path} was not scanned: it is binary, a link or over 2 MB.")
            continue
        items += _conflict_markers(change)
        for scanner in (secrets.secrets, injection.injections):
            try:
                items += _scanned(scanner, change, text)
            except findings.Unscannable as reason:
                unknown.append(f"{change.path} was not scanned for injection: {reason}.")
    items += [*_dependencies(ctx, diff, kept, unknown, ask=deps), *_size(changes), *_untested(ctx, diff, kept)]
    items.sort(key=findings.order)
    files = [
        {"path": each.path, "status": each.status, "added": len(each.numbers("+")), "removed": len(each.numbers("-"))}
        for each in changes
    ]
    return {
        "passed": not any(item["severity"] in ("critical", "high") for item in items),
        "items": items,
        "total": len(items),
        "files": files,
        "added": sum(file["added"] for file in files),
        "removed": sum(file["removed"] for file in files),
        "decisions": _decisions(ctx, diff),
        "unknown": unknown,
    }


def _scanned(scanner: findings.Scanner, change: Change, text: str) -> Iterator[Result]:
    """The whole file is read, and what is found counts if the diff brought it."""
    new = set(change.numbers("+"))
    # Git shows no lines of a file that it takes for binary, such as one in UTF-16.
    whole = not change.lines and change.status != "renamed"

    @cache
    def before() -> set[tuple[str, str, str]]:
        try:
            return {(each.type, each.message, each.severity) for each in scanner(change.path, change.undo(text))}
        except findings.Unscannable:
            return set()

    for item in findings.in_text(scanner, change.path, text):
        # A query can turn unsafe where it is built, while the call that runs it stays as it was.
        moved = scanner is injection.injections and (item["type"], item["message"], item["severity"]) not in before()
        if whole or not new.isdisjoint(range(item["line"], item["end_line"] + 1)) or moved:
            yield item


def _conflict_markers(change: Change) -> Iterator[Result]:
    for sign, number, words in change.lines:
        if sign == "+" and words.startswith("<<<<<<< "):
            yield _note(change.path, "high", "Conflict marker", "Finish the merge.", number)


def _dependencies(
    ctx: Context, diff: Diff, changes: list[Change], unknown: list[str], *, ask: bool
) -> Iterator[Result]:
    names = [change.path for change in changes if lock_files.reader_for(change.path)]
    if not ask:
        unknown += (f"{name} changed, and was not checked. Pass deps to ask OSV." for name in names)
        return

    def content(name: str) -> str:
        if (text := diff.text(name)) is None:
            raise ValueError("it is too large for a review, so use scan_deps")
        return text

    for flaw in dependencies.audit(ctx, {name: partial(content, name) for name in names}, unknown)["items"]:
        yield _note(flaw["files"][0], flaw["severity"], "Vulnerable dependency", dependencies.describe(flaw))


def _size(changes: list[Change]) -> Iterator[Result]:
    written = [each for each in changes if each.status != "deleted" and file_roles.role(each.path) != "generated"]
    lines = sum(sign != " " for change in written for sign, _, _ in change.lines)
    if lines > LARGE_LINES or len(written) > LARGE_FILES:
        size = f"{count(lines, 'line')} in {count(len(written), 'file')}"
        yield _note("", "low", "Large change", f"{size} are hard to review at once. Split it if you can.")


def _untested(ctx: Context, diff: Diff, changes: list[Change]) -> Iterator[Result]:
    root = policy.workspace(ctx).as_posix()
    inside = {paths.relative((diff.git.root / change.path).as_posix(), root): change for change in changes}
    sources = {
        name: change
        for name, change in inside.items()
        if file_roles.role(change.path) == "source" and imports.family(name)
        if any(sign != " " and not re.match(_NOT_CODE, words) for sign, _, words in change.lines)
    }
    if not sources:
        return
    with index.current(ctx) as files:
        for name in sources.keys() & files.files.keys():
            ctx.check()
            tests, path = list(relations.covering_tests(files, name)), sources[name].path
            if any("#[test]" in words for _, _, words in sources[name].lines):
                continue
            if not tests:
                yield _note(path, "medium", "No test", "No test seems to cover this file.")
            elif inside.keys().isdisjoint(tests):
                yield _note(path, "low", "Tests unchanged", f"Run or extend {one_line(', '.join(tests[:3]), 300)}.")


def _decisions(ctx: Context, diff: Diff) -> list[Result]:
    place = Place(diff.git.root.as_posix())
    project = projects.find(ctx.derive(cwd=place.worktree))
    if not project or not diff.changes:
        return []
    targets = [{"path": path, "symbol": ""} for each in diff.changes.values() for path in {each.path, each.was}]
    owners = anchor_search.owners(ctx, anchor_search.about(ctx, project["id"], place, targets))
    return [record for record in owners if record["kind"] == "decision" and anchors.is_live(record)]
