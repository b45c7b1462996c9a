"""Editing JSON with comments in place. `json` does the parsing, on a copy in which the comments are spaces."""

import json
import re
from typing import Any, NamedTuple

from nexus_core.setup.differences import Step

_STRING = r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\n]*|/\*[\s\S]*?(?:\*/|\Z))")
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*[\]}}])")
_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    key: str | int
    start: int
    value: int
    end: int


def parse(text: str, *, trailing_commas: bool = True) -> Any:
    view = _view(text) if trailing_commas else _blank(_COMMENT, text)
    return json.loads(view) if view.strip() else {}


def comments(text: str) -> list[str]:
    return [found[1] for found in _COMMENT.finditer(text) if found[1]]


def edit(text: str, step: Step) -> str:
    if not _view(text).strip():
        text = (text.rstrip() + "\n{}\n").lstrip()
    view = _view(text)
    opening = _skip(view, 0)
    for key in step.keys[:-1]:
        opening = {member.key: member for member in _members(view, opening)[0]}[key].value
    members, closing = _members(view, opening)
    indent = found[1] if (found := re.search(r"\n([ \t]+)\S", view)) else "  "
    if step.action == "add":
        return _add(text, opening, closing, members, step, indent)
    member = {member.key: member for member in members}[step.keys[-1]]
    if step.action == "replace":
        value = _comments_in(text, member.value, member.end) + _dump(step.value, indent, _margin(text, member.start))
        return text[: member.value] + value + text[member.end :]
    return _delete(text, opening, closing, members, member)


def _add(text: str, opening: int, closing: int, members: list[_Member], step: Step, indent: str) -> str:
    name = f"{json.dumps(step.keys[-1], ensure_ascii=False)}: " if text[opening] == "{" else ""
    # After any comment that follows the last member, since it belongs to that one.
    at = len(text[:closing].rstrip())
    outer = _margin(text, opening)
    if members and "\n" not in text[opening:closing]:
        new = f" {name}{json.dumps(step.value, ensure_ascii=False)}"
    else:
        margin = _margin(text, members[-1].start) if members else outer + indent
        new = f"\n{margin}{name}{_dump(step.value, indent, margin)}"
    if not members:
        return text[:at] + new + ("" if "\n" in text[at:closing] else f"\n{outer}") + text[at:]
    last = members[-1].end
    if _comma(text, last) is not None:
        return f"{text[:at]}{new},{text[at:]}"
    return f"{text[:last]},{text[last:at]}{new}{text[at:]}"


def _delete(text: str, opening: int, closing: int, members: list[_Member], member: _Member) -> str:
    index = members.index(member)
    after = len(text) - closing
    comma = _comma(text, member.end)
    if comma is None and index:
        comma = _comma(text, members[index - 1].end)
    if comma is not None and comma >= member.end:
        text = text[:comma] + text[comma + 1 :]
    before, rest = text[: member.start], text[member.end :]
    before += _comments_in(text, member.start, member.end)
    # Closing up the gap must not pull what follows into a line comment.
    if "\n" not in before[len(before.rstrip()) :] or not rest.partition("\n")[0].strip():
        before = before.rstrip()
    if comma is not None and comma < member.start:
        before = before[:comma] + before[comma + 1 :]
    text = before + rest
    return text[: opening + 1] + text[-after:] if not text[opening + 1 : -after].strip() else text


def _comments_in(text: str, start: int, end: int) -> str:
    """The user's comments outlast the value that they were written in."""
    return "".join(f"{comment}\n{_margin(text, start)}" for comment in comments(text[start:end]))


def _members(view: str, opening: int) -> tuple[list[_Member], int]:
    """The members of the object or list that opens here, and where it closes."""
    members: list[_Member] = []
    at = _skip(view, opening + 1)
    while view[at] not in "]}":
        key, value = len(members), at
        if view[opening] == "{":
            key, end = _DECODER.raw_decode(view, at)
            value = _skip(view, end)
        members.append(_Member(key, at, value, _DECODER.raw_decode(view, value)[1]))
        at = _skip(view, members[-1].end)
    return members, at


def _comma(text: str, end: int) -> int | None:
    rest = _blank(_COMMENT, text[end:])
    return end + rest.index(",") if rest.lstrip().startswith(",") else None


def _view(text: str) -> str:
    return _blank(_TRAILING_COMMA, _blank(_COMMENT, text))


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: re.sub(r"[^\n]", " ", found[1]) if found[1] else found[0], text)


def _skip(view: str, at: int) -> int:
    return gap.end() if (gap := _GAP.match(view, at)) else at


def _margin(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip())]


def _dump(value: Any, indent: str, margin: str) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", "\n" + margin)
