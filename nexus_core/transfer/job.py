"""What a reader fills in: the items that it found in a source, and what it left out and why."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nexus_core.errors import Conflict, Invalid, NotFound
from nexus_core.masking import mask
from nexus_core.runtime.context import Context
from nexus_core.store.kinds import LINK, Kind, Record
from nexus_core.text import one_line

ITEM_LIMIT = 1_000_000
OUTCOMES = ("created", "updated", "removed", "unchanged")


@dataclass(slots=True)
class Item:
    """One record, as the source has it.

    Args:
        key: The same in every reading of the source, and different for any other thing. Start it with the reader.
        where: The file, line or record, for messages.
        fields: Those of the kind, and optionally `author`, `created_at` and `updated_at`. A pointer holds the `key`
            of an earlier item.
        project: A name or path. Default: the job's.
        per_project: The key is unique only within a project, as the numbers of a repository's ADRs are.
        parent: The key of the item that declares this one. When that stops declaring it, it is removed.
        abridged: A cut copy, which may create a record but never replaces a fuller one.
        same_by: A field. A record of the project that has the same value there is this item already. An entity
            gains its observations; anything else is skipped.
        initial: Fields that a new record starts with, and that a repeat leaves alone.
    """

    key: str
    kind: Kind
    where: str
    fields: Record
    project: str | None = None
    per_project: bool = False
    parent: str = ""
    abridged: bool = False
    same_by: str = ""
    initial: Record = field(default_factory=dict)


@dataclass
class Job:
    """One import. A reader module's `read(job)` fills it in and writes nothing; the engine then applies it.

    Args:
        project: Where items go that name no project. None is the current one.
        force: Let the source win over what the user edited or deleted since the last import.
    """

    ctx: Context
    path: Path
    project: str | None = None
    dry_run: bool = False
    force: bool = False
    partial: bool = False
    """Only part of the source was read, so a link that is not among the items may still be in it."""
    items: list[Item] = field(default_factory=list)
    steps: list[Callable[[], None]] = field(default_factory=list)
    """Other writes. They run after the items, in the same transaction, and report through `tally` and `skip`."""
    ledger_rows: list[Record] = field(default_factory=list)
    counts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    projects: set[str] = field(default_factory=set)
    skipped: list[dict[str, str]] = field(default_factory=list)
    notes: list[dict[str, str]] = field(default_factory=list)

    def expect(self, number: int) -> None:
        """A reader that knows how many items are coming is refused before it converts any."""
        if number > ITEM_LIMIT:
            raise Invalid(f"{self.path} holds more than {ITEM_LIMIT:,} items.", "Split it, and import each part.")

    def add(self, item: Item) -> None:
        self.expect(len(self.items) + 1)
        self.items.append(item)

    def link(
        self, source: Item, rel: str, target: Item, where: str, *, parent: Item | None = None, **fields: Any
    ) -> None:
        """Link two items that were added before."""
        self.add(
            Item(
                f"{source.key} {rel} {target.key}",
                LINK,
                where,
                {"from": source.key, "to": target.key, "rel": rel, "created_at": source.fields.get("created_at")}
                | fields,
                source.project,
                source.per_project,
                parent.key if parent else "",
            )
        )

    def skip(self, where: str, reason: str) -> None:
        """Report something that was left out."""
        self.skipped.append({"where": _shown(where), "reason": _shown(reason)})

    def note(self, where: str, remark: str) -> None:
        """Report something that came in, but not exactly as the source had it."""
        self.notes.append({"where": _shown(where), "note": _shown(remark)})

    def tally(self, noun: str, outcome: str, number: int = 1) -> None:
        """Count things of a kind under one of `OUTCOMES`."""
        self.counts[noun][outcome] += number


def _shown(text: str) -> str:
    return one_line(mask(text), 400)


@contextmanager
def naming(where: str) -> Iterator[None]:
    """Say which line or record an error is about."""
    try:
        yield
    except (Conflict, Invalid, NotFound) as error:
        raise Invalid(f"{_shown(where)}: {error.message}", error.next_step) from error
