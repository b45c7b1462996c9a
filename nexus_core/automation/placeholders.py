"""`{{step}}`, `{{step.field}}` and `{{input.name}}`: how a workflow passes data along."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from nexus_core.errors import Invalid
from nexus_core.runtime.operation import Result

INPUT = "input"
# `${{ x }}` belongs to GitHub Actions, and `\{{x}}` is how to write the braces themselves.
_PLACEHOLDER = re.compile(r"(?<!\$)(?P<escape>\\)?\{\{ ?(?P<path>\w[\w-]{0,63}(?:\.[\w-]{1,64}){0,16}) ?\}\}")


def paths(value: Any) -> Iterator[list[str]]:
    """Each placeholder anywhere in the value, as its source and the fields below that."""
    if isinstance(value, str):
        yield from (_path(found) for found in _PLACEHOLDER.finditer(value) if not found["escape"])
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from paths(item)


def tightened(text: str) -> str:
    """Without spaces inside the braces, so that each placeholder stays within one word of a command."""
    return _PLACEHOLDER.sub(lambda found: found[0].replace(" ", ""), text)


def escaped(text: str) -> str:
    """Text that `fill_text` turns back into this text."""
    return _PLACEHOLDER.sub(lambda found: f"\\{found[0]}", text)


def fill(value: Any, sources: Mapping[str, Result]) -> Any:
    """A text that is one placeholder becomes the value itself, so that numbers and lists stay what they are."""
    if isinstance(value, dict):
        return {name: fill(item, sources) for name, item in value.items()}
    if isinstance(value, list):
        return [fill(item, sources) for item in value]
    if not isinstance(value, str):
        return value
    if (whole := _PLACEHOLDER.fullmatch(value)) and not whole["escape"]:
        return _look_up(whole, sources)
    return fill_text(value, sources)


def fill_text(text: str, sources: Mapping[str, Result]) -> str:
    return _PLACEHOLDER.sub(lambda found: found[0][1:] if found["escape"] else as_text(_look_up(found, sources)), text)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _path(found: re.Match[str]) -> list[str]:
    source, *fields = found["path"].split(".")
    return [source.lower(), *fields]


def _look_up(found: re.Match[str], sources: Mapping[str, Result]) -> Any:
    source, *fields = _path(found)
    value = sources[source]["value"] if fields else sources[source]["text"]
    for field in fields:
        if isinstance(value, dict) and field in value:
            value = value[field]
        elif isinstance(value, list) and field.isdecimal() and int(field) < len(value):
            value = value[int(field)]
        else:
            there = f"There are: {', '.join(list(value)[:30])}." if isinstance(value, dict) and value else ""
            raise Invalid(f"{found[0]} has no value: there is no {field}.", there or "Check what that step returns.")
    return value
