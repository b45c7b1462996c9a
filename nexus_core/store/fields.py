"""What a record's fields may hold. Every write passes through here, so no caller can skip a limit or the masking."""

import json
from datetime import datetime
from itertools import islice
from typing import Any

from nexus_core.clock import stamp
from nexus_core.errors import Invalid
from nexus_core.masking import mask, mask_value
from nexus_core.text import one_line

NAME_LIMIT = 200
LINE_LIMIT = 4_000
BODY_LIMIT = 1_000_000
LIST_LIMIT = 1_000
DEPTH_LIMIT = 32


class Field:
    default: Any = None
    is_json = False

    def clean(self, name: str, value: Any) -> Any:
        """The value as it is to be stored, or an `Invalid` that names the field."""
        return value


class Text(Field):
    default = ""

    def __init__(self, limit: int = BODY_LIMIT, *, required: bool = False) -> None:
        self.limit = limit
        self.required = required

    def clean(self, name: str, value: Any) -> str:
        if not isinstance(value, str):
            raise Invalid(f"{name} must be text, not {shown(value)}.", "Pass a string.")
        if len(value) > self.limit:
            raise Invalid(f"{name} has {len(value):,} characters; the limit is {self.limit:,}.", "Shorten or split it.")
        if self.required and not value.strip():
            raise Invalid(f"{name} is empty.", "Give it some text.")
        # SQLite stores neither half a surrogate pair nor, dependably, a NUL.
        text = mask(value.encode(errors="replace").decode().replace("\0", "\ufffd"))
        # A mask can be longer than what it hides.
        return (text if self.limit == BODY_LIMIT else text.strip())[: self.limit]


class Texts(Field):
    """A list of distinct, non-empty strings."""

    default = ()
    is_json = True

    def __init__(self, limit: int = LINE_LIMIT) -> None:
        self.item = Text(limit)

    def clean(self, name: str, value: Any) -> list[str]:
        if not isinstance(value, list | tuple):
            raise Invalid(f"{name} must be a list, not {shown(value)}.", "Pass a list of strings.")
        if len(value) > LIST_LIMIT:
            raise Invalid(f"{name} has {len(value):,} items; the limit is {LIST_LIMIT:,}.", "Pass fewer.")
        return [item for item in dict.fromkeys(self.item.clean(name, item) for item in value) if item]


class Tags(Texts):
    """Tags are kept as typed, and two that differ only in case are one."""

    def __init__(self) -> None:
        super().__init__(NAME_LIMIT)

    def clean(self, name: str, value: Any) -> list[str]:
        tags: dict[str, str] = {}
        for tag in super().clean(name, value):
            tags.setdefault(tag.casefold(), tag)
        return list(tags.values())


class Choice(Field):
    """One of a few words. The first is the default."""

    def __init__(self, *options: str) -> None:
        self.options = options
        self.default = options[0]

    def clean(self, name: str, value: Any) -> str:
        word = str(value).strip().lower().replace("-", "_").replace(" ", "_")
        if word not in self.options:
            raise Invalid(f"{name} cannot be {shown(value)}.", f"Use one of: {', '.join(self.options)}.")
        return word


class Number(Field):
    def __init__(self, low: float = 0, high: float = 2**53, *, default: float | None = 0, whole: bool = True) -> None:
        self.low, self.high, self.default, self.whole = low, high, default, whole

    def clean(self, name: str, value: Any) -> float | None:
        if value is None and self.default is None:
            return None
        if type(value) not in (int, float) or not self.low <= value <= self.high or (self.whole and value % 1):
            sort = "a whole number" if self.whole else "a number"
            raise Invalid(f"{name} cannot be {shown(value)}.", f"Use {sort} from {self.low:,} to {self.high:,}.")
        return int(value) if self.whole else float(value)


class Flag(Field):
    default = False
    is_json = True

    def clean(self, name: str, value: Any) -> bool:
        if not isinstance(value, bool):
            raise Invalid(f"{name} cannot be {shown(value)}.", "Use true or false.")
        return value


class Data(Field):
    """A JSON object of the caller's own shape. Its keys count as labels when secrets are masked."""

    is_json = True

    def __init__(self) -> None:
        self.default = {}

    def clean(self, name: str, value: Any) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise Invalid(f"{name} must be an object, not {shown(value)}.", "Pass a JSON object.")
        # Masking is slow on what is far too long, and a mask can be longer than what it hides.
        return self._fitting(name, self._clean(name, self._fitting(name, value), "", 0))

    def _fitting(self, name: str, value: dict[str, Any]) -> dict[str, Any]:
        try:
            length = len(json.dumps(value, ensure_ascii=False, allow_nan=False))
        except RecursionError:
            raise self._too_deep(name) from None
        except (TypeError, ValueError):
            raise Invalid(f"{name} holds a value that JSON cannot.", "Use text and finite numbers.") from None
        if length > BODY_LIMIT:
            raise Invalid(f"{name} has {length:,} characters; the limit is {BODY_LIMIT:,}.", "Shorten or split it.")
        return value

    def _too_deep(self, name: str) -> Invalid:
        return Invalid(f"{name} is nested more than {DEPTH_LIMIT} deep.", "Flatten it.")

    def _clean(self, name: str, value: Any, key: str, depth: int) -> Any:
        if depth > DEPTH_LIMIT:
            raise self._too_deep(name)
        if isinstance(value, dict):
            return {Text().clean(name, k): self._clean(name, item, k, depth + 1) for k, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._clean(name, item, key, depth + 1) for item in value]
        return mask_value(key, Text().clean(name, value)) if isinstance(value, str) else value


class Time(Field):
    def clean(self, name: str, value: Any) -> str | None:
        try:
            return None if value is None else stamp(datetime.fromisoformat(value))
        except (TypeError, ValueError, OverflowError, OSError):
            raise Invalid(f"{name} cannot be {shown(value)}.", "Use ISO 8601, such as 2026-03-14T09:30:00Z.") from None


class Pointer(Field):
    """Names another record, which must exist: by id if `kind` is given, else by ref.

    When that record is deleted, an `owned` record goes with it; otherwise the pointer is cleared.
    """

    def __init__(self, kind: str = "", *, owned: bool) -> None:
        self.kind = kind
        self.owned = owned

    def ref(self, value: Any) -> str:
        return f"{self.kind}:{value}" if self.kind else str(value)


def shown(value: Any) -> str:
    """A caller's value, short and safe enough to quote in an error."""
    # Only its start is written out: a few lines of YAML aliases can stand for billions of items.
    pieces = json.JSONEncoder(ensure_ascii=False, check_circular=False, default=str).iterencode(value)
    return one_line(mask("".join(islice(pieces, 200))[:400]), 60)
