"""The commands on a page of the manual: each line of a shell block, and each code span that is a command.

One that needs an outside service says so: `# needs: Docker` in its comment, or `(needs: Docker)` after its span,
or after a pair of them.
One that is meant to fail says `exit 1` in its comment.
"""

import posixpath
import re
import shlex
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parent.parent.parent
SHELLS = ("sh", "bash", "shell", "console", "powershell")
_SPAN = re.compile(
    r"(\w+=\S+ )*(.+ \| )?nexus( |$)|\.ci/|\.venv/bin/|python3? (scripts/|-m )|(uv tool|pipx?) install|docker compose "
)
_PLACEHOLDER = re.compile(r"(?<![\w=$/{~])[A-Z]{2,}(?![\w=~}])|\.\.\.|…|\[")


class Command(NamedTuple):
    line: str
    inline: bool = False
    needs: str = ""
    code: int = 0

    @property
    def has_placeholder(self):
        """In a block, capitals are a placeholder only in brackets or as the last word."""
        if self.inline:
            return bool(_PLACEHOLDER.search(self.line))
        return bool(re.search(r" (\[[A-Z]+\]|(?!CSV)[A-Z]{2,})$", self.line))

    @property
    def words(self):
        """Those after `nexus`, or None if it is another program's. Of a choice the first stands for all."""
        if not (found := re.match(r"(?:\w+=\S+ )*(?:.+ \| )?nexus(?: (.*))?$", self.line)):
            return None
        text = re.sub(r"\|\w+|[\[\]]|…| or PATH", "", re.split(r" [<>|] ", found[1] or "")[0])
        return shlex.split(text)


def names():
    """The generated pages come last, so that a command is run on a page that leads up to it."""
    found = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    names = sorted(path.relative_to(ROOT).as_posix() for path in found)
    return sorted(names, key=lambda name: name.startswith("docs/reference/"))


def _in_block(token):
    lines = token.content.replace("\\\n", "").splitlines()
    if any(line.startswith("$ ") for line in lines):
        lines = [line[2:] for line in lines if line.startswith("$ ")]
    elif token.info not in SHELLS:
        lines = [line for line in lines if not token.info and _SPAN.match(line)]
    for whole in lines:
        line, comment = re.fullmatch(r"""((?:"[^"]*"|'[^']*'|\S#|[^#])*)(.*)""", whole).groups()
        needs, code = re.search(r"needs: (.+)", comment), re.search(r"\bexit (\d)", comment)
        if line.strip():
            yield Command(line.strip(), False, needs[1] if needs else "", int(code[1]) if code else 0)


def _in_prose(token):
    parts = ["`" if each.type == "code_inline" else each.content or " " for each in token.children]
    for place, span in enumerate(token.children):
        if span.type == "code_inline" and _SPAN.match(span.content):
            needs = re.match(r"`(?: and `)? ?\(needs: ([^)]+)", "".join(parts[place:]))
            yield Command(span.content, True, needs[1] if needs else "")


def commands(text):
    """The blocks in order, as one may build on another, and then the spans."""
    tokens = MarkdownIt("commonmark").enable("table").parse(text)
    blocks = [each for token in tokens if token.type in ("fence", "code_block") for each in _in_block(token)]
    spans = [each for token in tokens if token.type == "inline" and token.children for each in _in_prose(token)]
    return [*blocks, *dict.fromkeys(spans)]


def read(name):
    return commands((ROOT / name).read_text(encoding="utf-8"))


@cache
def _tokens(name):
    return MarkdownIt("commonmark").enable("table").parse((ROOT / name).read_text(encoding="utf-8"))


def links(name):
    """A page's links and pictures within the repository, from its root."""
    for part in (part for token in _tokens(name) for part in token.children or ()):
        target = part.attrGet("href") or part.attrGet("src")
        if target and "://" not in target:
            yield name + target if target[0] == "#" else posixpath.normpath(posixpath.join(name, "..", target))


def exists(link):
    name, _, anchor = link.partition("#")
    if not anchor or not (ROOT / name).exists():
        return (ROOT / name).exists()
    headings = (text.content for token, text in pairwise(_tokens(name)) if token.type == "heading_open")
    plain = (re.sub(r"\]\(.*?\)|[^\w -]", "", heading.lower()) for heading in headings)
    return anchor in {heading.replace(" ", "-") for heading in plain}
