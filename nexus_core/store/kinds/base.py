"""What a kind of record is."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from nexus_core.errors import Invalid
from nexus_core.store.fields import Field, Pointer, shown

Record = dict[str, Any]

KINDS: dict[str, "Kind"] = {}


class Kind:
    """A table of records.

    Args:
        code: The kind's number in the text index. It is stored, so it never changes.
        fields: The kind's own columns, after those that all records have.
        search: The fields that search reads. The first is the title, and weighs most.
        derived: SQL expressions, over the row `r` and the time `:now`, that each give a JSON value to every read.
        remarks: What a record's line in a list says besides its title. Empty ones are dropped.
        volatile: Bookkeeping fields. Changing only these makes no event and never stands in the way of an undo.
    """

    def __init__(
        self,
        name: str,
        code: int,
        *,
        table: str,
        fields: Mapping[str, Field],
        search: tuple[str, ...] = (),
        derived: Mapping[str, str] | None = None,
        remarks: Callable[[Record], list[str]] = lambda _: [],
        volatile: tuple[str, ...] = (),
    ) -> None:
        self.name, self.code, self.table = name, code, table
        self.fields, self.search, self.derived, self.volatile = fields, search, derived or {}, volatile
        self.remarks = remarks
        self.scoped = name != "project"
        self.columns = ("id", "uuid", *["project_id"] * self.scoped, "author", "created_at", "updated_at", *fields)
        self.pointers = {name: field for name, field in fields.items() if isinstance(field, Pointer)}
        KINDS[name] = self

    def title(self, record: Record) -> str:
        """The first searchable text that the record has."""
        value = next((record[name] for name in self.search if record[name]), "")
        return value if isinstance(value, str) else str(next(iter(value)))


def parse_ref(ref: str, name: str = "ref") -> tuple[Kind, int]:
    found = re.fullmatch(r"([a-z]+)[:# ]+(\d{1,15})", ref.strip().lower())
    if not found or found[1] not in KINDS:
        raise Invalid(f"{name} cannot be {shown(ref)}.", f"Use KIND:ID, such as task:12. Kinds: {', '.join(KINDS)}.")
    return KINDS[found[1]], int(found[2])


def refs(kind: str, ids: list[int]) -> str:
    return ", ".join(f"{kind}:{id}" for id in ids[:8]) + (f" and {len(ids) - 8} more" if len(ids) > 8 else "")
