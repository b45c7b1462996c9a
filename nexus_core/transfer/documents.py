"""Markdown files with front matter, as ADRs, Backlog.md tasks and Claude Code memories are."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

import yaml
from markdown_it import MarkdownIt

from nexus_core.errors import Invalid
from nexus_core.runtime import progress
from nexus_core.store.fields import BODY_LIMIT
from nexus_core.store.kinds import Record
from nexus_core.transfer import sources
from nexus_core.transfer.job import Job

FILE_LIMIT = 50_000
FRONT_LIMIT = 64_000
_PARSER = MarkdownIt("commonmark").disable("inline")
# Some keyboards type a no-break space after #, and then Markdown sees no heading.
_MARKED = re.compile(r"^(?:#{1,6}\xa0.*|[*-]\xa0|[\w-]+:\xa0)", re.MULTILINE)
_FRONT = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
# People, and models, leave colons and @names unquoted. The programs that own these files accept that.
_UNQUOTED = re.compile(r"^([\w-]+:[ \t]+|[ \t]*- )([@`*].*|[^\s\"'\[{|>].*: .*|\[[^\]]*\][ \t]*\S.*)$", re.MULTILINE)


class Document:
    """One file. `meta` is its front matter, with lower-case keys and every value as text, so that 2.10 is not 2.1."""

    def __init__(self, path: Path) -> None:
        self.path = path
        text = _MARKED.sub(lambda line: line[0].replace("\xa0", " "), sources.read_text(path, BODY_LIMIT))
        found = _FRONT.match(text)
        if not found and re.match(r"\s*---[ \t]*\n[\w-]+:", text):
            raise Invalid(f"{path}, line 1: the front matter never ends.", "Add a line of --- after it.")
        self.meta = self._front(found[1], text.count("\n", 0, found.start(1)) + 1) if found else {}
        self.body = text[found.end() if found else 0 :].strip()

    def _front(self, text: str, first_line: int) -> Record:
        if len(text) > FRONT_LIMIT:
            raise Invalid(f"{self.path}: its front matter has over {FRONT_LIMIT:,} characters.", "Shorten it.")
        try:
            try:
                meta = yaml.load(text, yaml.BaseLoader)
            except yaml.YAMLError:
                quoted = _UNQUOTED.sub(lambda line: line[1] + json.dumps(line[2].strip(), ensure_ascii=False), text)
                meta = yaml.load(re.sub(r"(?m)([\[,] ?)(@[\w.-]+)(?=[,\]])", r'\1"\2"', quoted), yaml.BaseLoader)
        except (yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:
            mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "it cannot be parsed")
            where = f"{self.path}, line {first_line + (mark.line if mark else 0)}"
            raise Invalid(f"{where}: the front matter is not valid YAML ({problem}).", "Correct it.") from None
        if not isinstance(meta, dict | None):
            raise Invalid(f"{self.path}, line {first_line}: the front matter must be `name: value` lines.", "Fix it.")
        return {name.lower(): None if value in ("null", "~") else value for name, value in (meta or {}).items()}

    @cached_property
    def _headings(self) -> list[tuple[int, str, int, int]]:
        """Each heading's level, text, first line and the line after it."""
        tokens = _PARSER.parse(self.body)
        return [
            (int(token.tag[1]), tokens[index + 1].content.strip(), token.map[0], token.map[1])
            for index, token in enumerate(tokens)
            if token.type == "heading_open" and token.map and not token.level
        ]

    def title_and_rest(self) -> tuple[str, str]:
        """The first top-level heading, and the text without it."""
        lines = self.body.split("\n")
        for level, text, start, end in self._headings:
            if level == 1:
                return text, "\n".join(lines[:start] + lines[end:]).strip()
        return "", self.body

    @cached_property
    def _heading_names(self) -> list[str]:
        return [without_comments(text).strip(" *_:").lower() for _, text, _, _ in self._headings]

    def section(self, *names: str) -> str:
        """What stands under the first heading with one of these lower-case names, up to the next heading."""
        for index, name in enumerate(self._heading_names):
            if name in names:
                following = self._headings[index + 1 : index + 2]
                start, end = self._headings[index][3], following[0][2] if following else None
                return "\n".join(self.body.split("\n")[start:end]).strip()
        return ""


def without_comments(text: str) -> str:
    """One that never ends stays, as it does when the page is shown."""
    closed, end, rest = text.rpartition("-->")
    return re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", closed + end) + rest


def markdown_in(folder: Path, *, deep: bool = False) -> list[Path]:
    """In the order of their numbers: 2 comes before 10."""
    found = []
    for path in folder.iterdir() if folder.is_dir() else ():
        if path.name.startswith(".") or path.name == "node_modules":
            continue
        if deep and path.is_dir() and not path.is_symlink():
            found += markdown_in(path, deep=True)
        elif path.suffix.lower() in (".md", ".markdown") and path.is_file():
            found.append(path)
        if len(found) > FILE_LIMIT:
            raise Invalid(f"{folder} holds more than {FILE_LIMIT:,} Markdown files.", "Name a narrower folder.")
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))


def each(paths: Iterable[Path]) -> Iterator[Document]:
    return map(Document, progress.track("Reading", list(paths)))


def dated(job: Job, where: str, row: Record, name: str) -> str | None:
    """A date that someone typed. One that cannot be read for certain is reported, and costs only the date."""
    try:
        return sources.time(row, name)
    except Invalid as error:
        job.note(where, f"{error.message} It was left out. {error.next_step}")
        return None
