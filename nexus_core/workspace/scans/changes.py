"""A diff, file by file: which lines are new, and the text that they are in."""

import codecs
import os
import re
from collections.abc import Iterator

from nexus_core.errors import Invalid, OverLimit
from nexus_core.runtime.context import Context
from nexus_core.workspace.git.access import Checkout
from nexus_core.workspace.reading import listing

FILE_LIMIT = 5_000
_DIFF = ("diff", "--no-color", "--no-ext-diff", "--no-textconv", "--no-relative", "--find-renames", "--submodule=short")
_SECONDS = 120


class Change:
    def __init__(self, path: str, status: str, was: str = "") -> None:
        self.path, self.status, self.was = path, status, was or path
        self.lines: list[tuple[str, int, str]] = []
        """Each line of its hunks: the sign, the number in the new text, and the words."""

    def numbers(self, sign: str) -> list[int]:
        return [number for each, number, _ in self.lines if each == sign]

    def undo(self, text: str) -> str:
        """The text as it was before the change."""
        added, removed = set(self.numbers("+")), dict[int, list[str]]()
        for sign, number, words in self.lines:
            if sign == "-":
                removed.setdefault(number, []).append(words)
        lines = enumerate([*text.split("\n"), ""], 1)
        return "\n".join(old for at, line in lines for old in [*removed.get(at, ()), *[line] * (at not in added)])


class Diff:
    """Uncommitted work with untracked files, what is staged, all since the fork from `base`, or a range of commits."""

    def __init__(self, ctx: Context, cwd: str | None, base: str | None, staged: bool, files: list[str] | None) -> None:
        self.git = git = Checkout(ctx, cwd)
        self._source = ":" if staged else ""
        if base and ".." in base:
            if staged:
                raise Invalid("staged cannot go with a range of commits.", "Leave one of them out.")
            self._source = (re.split(r"\.{2,3}", base, maxsplit=1)[1] or "HEAD") + ":"
            sides = [git.revisions("base", base)]
        elif base:
            sides = ["--merge-base", git.revisions("base", base)]
        else:
            sides = ["HEAD" if git.has_commits() else git.run("hash-object", "-t", "tree", "--stdin")]
        wanted = ["--", *git.pathspecs(files)]
        arguments = [*["--cached"] * staged, *sides, *wanted]
        self.changes = dict(_named(git.run(*_DIFF, "--name-status", "-z", *arguments, timeout=_SECONDS)))
        untracked = "" if self._source else git.run("ls-files", "-z", "--others", "--exclude-standard", *wanted)
        new = [name for name in untracked.split("\0") if name]
        if files and not self.changes and not new:
            ctx.warnings.append("Only changes are reviewed. scan_secrets and scan_injection read whole files.")
        if len(self.changes) + len(new) > FILE_LIMIT:
            raise OverLimit(f"The diff has over {FILE_LIMIT:,} files.", "Pass files, or a nearer base.")
        patch = git.run(*_DIFF, "--unified=3", "--src-prefix=a/", "--dst-prefix=b/", *arguments, timeout=_SECONDS)
        for section in re.split(r"(?m)^diff --git ", patch):
            self._read(section)
        for name in new:
            ctx.check()
            change = self.changes[name] = Change(name, "added")
            text = self.text(name)
            lines = text.removesuffix("\n").split("\n") if text else []
            change.lines = [("+", number, line) for number, line in enumerate(lines, 1)]

    def text(self, path: str) -> str | None:
        """As the diff leaves it. None for a link, a binary file or one that is too large."""
        file = self.git.root / path
        if not self._source:
            return listing.read_text(file) if os.path.isfile(file) and os.path.realpath(file) == str(file) else None
        name = f"{self._source}{'0:' * (self._source == ':')}{path}"
        kind, size = [*self.git.outcome("cat-file", "--batch-check", stdin=f"{name}\n").stdout.split(), "", ""][1:3]
        if kind != "blob" or int(size) > listing.LARGEST_FILE:
            return None
        text = self.git.outcome("cat-file", "blob", name).stdout
        return None if "\0" in text else text.removeprefix("\ufeff").replace("\r\n", "\n")

    def _read(self, section: str) -> None:
        header, _, body = section.partition("\n@@")
        names = re.findall(r'(?m)^(?:---|\+\+\+) ("?[ab]/.*?)\t?$', header)
        change = self.changes.get(_unquoted(names[-1])[2:]) if names else None
        number = 0
        for line in f"@@{body}".split("\n") if change else ():
            if hunk := re.match(r"@@ -\S+ \+(\d+)", line):
                number = int(hunk[1])
            elif change and not line.startswith("\\"):
                change.lines.append((line[:1] or " ", number, line[1:].rstrip("\r")))
                number += not line.startswith("-")


def _named(output: str) -> Iterator[tuple[str, Change]]:
    fields = iter(output.split("\0"))
    for letters in filter(None, fields):
        was = next(fields)
        path = next(fields) if letters[0] in "RC" else was
        yield path, Change(path, {"A": "added", "D": "deleted", "R": "renamed"}.get(letters[0], "modified"), was)


def _unquoted(name: str) -> str:
    if not name.startswith('"'):
        return name
    return codecs.decode(name[1:-1].encode(), "unicode_escape").encode("latin-1").decode(errors="replace")
