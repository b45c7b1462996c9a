"""Styled text for the cockpit. Nothing here parses markup, and every width is in terminal cells."""

import re
from collections.abc import Iterable
from datetime import datetime

from textual.content import Content, Span

from nexus_core import clock
from nexus_core.text import one_line, printable, who

MUTED = "$text-muted"
HEADING = "bold $primary"

Part = str | tuple[str, str] | Content
"""Plain text, or text and a style of theme tokens, such as `("failed", "bold $error")`."""


def line(*parts: Part) -> Content:
    """The parts, one after another. Control characters are made visible."""
    return Content("").join(map(_content, parts))


def _content(part: Part) -> Content:
    if isinstance(part, Content):
        return part
    text, style = (part, "") if isinstance(part, str) else part
    content = Content(printable(text).expandtabs(4))
    return content.stylize(style) if style else content


def joined(parts: Iterable[Part], separator: Part = (" · ", MUTED)) -> Content:
    """The parts that have any text, with a separator between them."""
    return _content(separator).join(content for content in map(_content, parts) if content.plain)


def stack(lines: Iterable[Part]) -> Content:
    return Content("\n").join(map(_content, lines))


def highlight(content: Content, filter: str) -> Content:
    """Mark what a filter looks for. Reversed text needs no colour."""
    if not filter.strip() or filter.startswith("!"):
        return content
    found = re.finditer(re.escape(filter.strip()), content.plain, re.IGNORECASE)
    return content.add_spans([Span(*each.span(), "reverse $warning") for each in found])


def fit(part: Part, width: int) -> Content:
    """Exactly this wide: padded, or cut with an ellipsis."""
    content = _content(part)
    if width < 1:
        return Content("")
    content = content.truncate(width, ellipsis=True) if content.cell_length > width else content
    return content.pad_right(width - content.cell_length)


def spread(left: Part, right: Part, width: int) -> Content:
    """One part at each end of a line. The left one gives way."""
    end = _content(right)
    return line(fit(left, width - end.cell_length - 1), " ", end) if end.plain else fit(left, width)


def wrap(text: str, width: int, height: int) -> list[str]:
    """At most `height` lines. The last takes all that is left, for `fit` to cut."""
    from rich.cells import cell_len, chop_cells

    rest = one_line(text, 1_000)
    lines: list[str] = []
    while len(lines) < height - 1 and cell_len(rest) > width > 1:
        head = chop_cells(rest[: width * 2], width)[0]
        if rest[len(head) : len(head) + 1] != " " and " " in head:
            head = head.rpartition(" ")[0]
        lines.append(head)
        rest = rest[len(head) :].lstrip()
    return [*lines, rest]


def age(stored: str, now: datetime) -> str:
    """As short as it can be said: `now`, `5m`, `3h`, `2d`."""
    return clock.ago(stored, now).removesuffix(" ago").replace("just ", "").replace(" ", "").replace("min", "m")


def author(name: str) -> str:
    return "you" if name == "user" else who(name)


def diff(before: str, after: str) -> Content:
    """Line by line, with + and - so that it reads without colour."""
    import difflib

    changes = list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm="", n=2))[3:]
    return patch(changes) if changes else line(("The text is the same.", MUTED))


def patch(lines: Iterable[str]) -> Content:
    styles = {"+": "$success", "-": "$error"}
    return stack(("⋯", MUTED) if text[:2] == "@@" else (text, styles.get(text[:1], MUTED)) for text in lines)
