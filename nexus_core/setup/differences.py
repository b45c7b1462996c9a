"""The smallest steps from one set of settings to another, so that all the rest of a file can stay as it is."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

Keys = tuple[str | int, ...]


class Step(NamedTuple):
    action: Literal["add", "replace", "delete"]
    keys: Keys
    value: Any = None


def between(old: Any, new: Any, keys: Keys = ()) -> Iterator[Step]:
    """Steps to take in order. Whatever is added goes last in its object or list."""
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        yield from (Step("delete", (*keys, name)) for name in old if name not in new)
        for name, value in new.items():
            yield from between(old[name], value, (*keys, name)) if name in old else [Step("add", (*keys, name), value)]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, value in enumerate(new):
            yield from between(old[index], value, (*keys, index))
    elif isinstance(old, list) and isinstance(new, list):
        kept = 0
        for value in old:
            if new[kept : kept + 1] == [value]:
                kept += 1
            else:
                yield Step("delete", (*keys, kept))
        yield from (Step("add", (*keys, index), new[index]) for index in range(kept, len(new)))
    else:
        yield Step("replace", keys, new)
