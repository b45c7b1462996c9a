"""The library: small, named definitions that belong to the user and not to a project, in TinyDB's `library.json`.

People edit the file by hand and keep it with their dotfiles. So every call reads it afresh under a lock, a change
replaces it whole, entries that a call does not change stay as they were typed, and a file that cannot be understood
is refused and never rewritten.
"""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from tinydb import TinyDB
from tinydb.storages import MemoryStorage

from nexus_core.errors import Busy, Invalid, NexusError, StoreError
from nexus_core.store import library_drafts
from nexus_core.store.database import DEFAULT_WAIT, Database
from nexus_core.store.fields import LINE_LIMIT, Data, Field, Tags, Text, Time, shown

FILE_LIMIT = 50_000_000
NAME_LIMIT = 64
Entry = dict[str, Any]
_DRAFTING = "library"


class Lines(Text):
    """Long text. The file holds it as a list of lines, since JSON has no readable way to write a line break."""

    def clean(self, name: str, value: Any) -> str:
        if isinstance(value, list) and all(isinstance(line, str) for line in value):
            value = "\n".join(value)
        return re.sub(r"\r\n?", "\n", super().clean(name, value))


_COMMON: dict[str, Field] = {"author": Text(LINE_LIMIT), "updated_at": Time()}
SHELVES: dict[str, dict[str, Field]] = {
    "workflows": {"description": Text(1_024), "inputs": Data()},
    "personas": {
        "description": Text(1_024),
        "domain": Text(100),
        "tags": Tags(),
        "model": Text(200),
        "instructions": Lines(100_000),
        "front_matter": Data(),
    },
    "skills": {
        "description": Text(1_024, required=True),
        "tags": Tags(),
        "instructions": Lines(200_000, required=True),
        "defaults": Data(),
        "front_matter": Data(),
        "folder": Text(LINE_LIMIT),
    },
}
"""The fields of each TinyDB table, besides a name. Tables and fields that are not listed here are kept as they are."""


def slug(name: Any) -> str:
    """A name as lower-case words joined by hyphens, which is safe as a folder's name too."""
    text = unicodedata.normalize("NFKC", Text(LINE_LIMIT, required=True).clean("name", name)).lower()
    kept = "".join(letter if unicodedata.category(letter)[0] in "LMN" else " " for letter in text)
    if not 0 < len(words := "-".join(kept.split())) <= NAME_LIMIT:
        raise Invalid(f"name cannot be {shown(name)}.", f"Use 1 to {NAME_LIMIT} letters, digits and hyphens.")
    return words


def clean(shelf: str, entry: Any) -> Entry:
    """An entry with every field of its shelf, within limits and with secrets masked."""
    if not isinstance(entry, dict):
        raise Invalid(f"An entry must be an object, not {shown(entry)}.", "Give it a name and its other fields.")
    fields = SHELVES.get(shelf, {}) | _COMMON
    known = {
        name: field.clean(name, field.default if entry.get(name) is None else entry[name])
        for name, field in fields.items()
    }
    others = {name: value for name, value in entry.items() if name not in fields and name != "name"}
    return {"name": slug(entry.get("name", ""))} | known | Data().clean("entry", others)


def content(entry: Entry | None) -> Entry | None:
    """What an entry says, without who saved it and when."""
    return entry and {name: value for name, value in entry.items() if name not in _COMMON}


class Library:
    """The file's contents for the length of one `opened` block."""

    def __init__(self, tables: dict[str, dict[str, Any]]) -> None:
        self.db = TinyDB(storage=MemoryStorage)
        self.db.storage.write(tables)
        self.changed = False
        self._index: dict[str, dict[str, tuple[int, Entry]]] = {}
        for shelf, table in tables.items():
            if not isinstance(table, dict) or not all(re.fullmatch("[1-9][0-9]{0,14}", id) for id in table):
                raise Invalid(f"{shown(shelf)} must be an object that holds each entry under a number from 1.", "")
            index = self._index[shelf] = {}
            for id, typed in table.items():
                try:
                    entry = clean(shelf, typed)
                except Invalid as error:
                    raise Invalid(f"entry {id} of {shown(shelf)}: {error.message}", "") from None
                if entry["name"] in index:
                    raise Invalid(f"two entries of {shown(shelf)} are named {entry['name']}.", "")
                index[entry["name"]] = int(id), entry

    def shelves(self) -> list[str]:
        return list(self._index)

    def stock(self, shelf: str, entries: Iterable[Entry]) -> None:
        """Start a shelf that was never used with these entries. They reach the file with the first real change."""
        if shelf not in self._index:
            changed = self.changed
            for entry in entries:
                self.put(shelf, entry)
            self.changed = changed

    def all(self, shelf: str) -> list[Entry]:
        return [entry for _, entry in self._index.get(shelf, {}).values()]

    def get(self, shelf: str, name: str) -> Entry | None:
        found = self._index.get(shelf, {}).get(slug(name))
        return found[1] if found else None

    def put(self, shelf: str, entry: Entry) -> Entry:
        """Add an entry, or replace the one with its name."""
        entry = clean(shelf, entry)
        fields = SHELVES.get(shelf, {}) | _COMMON
        typed = {
            name: value.split("\n") if isinstance(fields.get(name), Lines) else value
            for name, value in entry.items()
            if name not in fields or value not in (None, "", [], {})
        }

        def replace(document: Any) -> None:
            document.clear()
            document.update(typed)

        index, table = self._index.setdefault(shelf, {}), self.db.table(shelf)
        if entry["name"] in index:
            (id,) = table.update(replace, doc_ids=[index[entry["name"]][0]])
        else:
            id = table.insert(typed)
        index[entry["name"]], self.changed = (id, entry), True
        return entry

    def remove(self, shelf: str, name: str) -> None:
        if found := self._index.get(shelf, {}).pop(slug(name), None):
            self.db.table(shelf).remove(doc_ids=[found[0]])
            self.changed = True

    def empty(self, shelf: str) -> None:
        self.db.table(shelf).truncate()
        self._index[shelf], self.changed = {}, True


@contextmanager
def opened(home: str, *, wait: float = DEFAULT_WAIT, db: Database | None = None) -> Iterator[Library]:
    """Lock and read the library. What the block changed is saved when it ends, unless it raised.

    Inside a transaction of `db`, the change is committed or rolled back with that. The caller opens the transaction
    first, so that the two locks are always taken in one order. Readers take the lock too, because Windows cannot
    replace a file that is being read.
    """
    path = Path(home, "library.json")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(f"{path}.lock", timeout=wait):
            target = path.resolve()
            drafting = bool(db and _DRAFTING in db.afterwards)
            if db and not drafting:
                library_drafts.publish(db, target)
            library = _read((db and drafting and library_drafts.current(db, target)) or path)
            yield library
            if library.changed and db and db.connection.in_transaction:
                if not drafting:
                    library_drafts.discard(target)
                    db.afterwards[_DRAFTING] = partial(_finish, home, wait, db)
                library_drafts.add(db, target, _encode(library))
            elif library.changed:
                # The lock is held, so one name will do for the partial copy.
                copy = target.with_name(f".{target.name}.partial")
                library_drafts.write(copy, _encode(library), like=target)
                copy.replace(target)
    except Timeout:
        raise Busy("Another process is holding the library.", "Nothing was changed. Try again in a moment.") from None
    except OSError as error:
        raise StoreError(f"The library {path} cannot be used: {error}.", "Check permissions and free space.") from error


def _finish(home: str, wait: float, db: Database) -> None:
    """The transaction is over, so a failure here changes nothing: the next reader tries again."""
    path = Path(home, "library.json")
    with suppress(OSError, NexusError), FileLock(f"{path}.lock", timeout=wait):
        library_drafts.publish(db, path.resolve())
        library_drafts.discard(path.resolve(), only_of=db)


def _encode(library: Library) -> bytes:
    text = json.dumps(library.db.storage.read(), ensure_ascii=False, indent=2) + "\n"
    if len(encoded := text.encode(errors="replace")) > FILE_LIMIT:
        raise Invalid(f"The library would pass its limit of {FILE_LIMIT:,} bytes.", "Delete some entries.")
    return encoded


def _read(path: Path) -> Library:
    if not path.exists():
        return Library({})
    try:
        if path.stat().st_size > FILE_LIMIT:
            raise Invalid(f"it is larger than {FILE_LIMIT:,} bytes.", "")
        tables = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
        if not isinstance(tables, dict):
            raise Invalid('it must be an object, such as {"skills": {}}.', "")
        return Library(tables)
    except (Invalid, ValueError, RecursionError) as error:
        cause = error.message if isinstance(error, Invalid) else f"it is not valid JSON ({error})."
        raise StoreError(
            f"The library {path} cannot be read: {cause}",
            "Nexus left it untouched. Correct it, or move it aside to start an empty library.",
        ) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON keeps only the last of two equal keys, which would lose an entry that was copied with its number."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise Invalid(f"the key {shown(key)} appears twice in one object.", "")
        found[key] = value
    return found


def dump(home: str, db: Database | None = None) -> dict[str, list[Entry]]:
    """Every shelf's entries, as plain data for `load`."""
    with opened(home, db=db) as library:
        return {shelf: library.all(shelf) for shelf in library.shelves()}


def load(
    home: str, shelves: Any, *, replace: bool = False, dry_run: bool = False, db: Database | None = None
) -> dict[str, list[str]]:
    """Merge a dump into the library, all or nothing, and list what was `added`, `renamed` and `unchanged`.

    An entry that differs from the one with its name is added as NAME-2, so nothing is lost and a second load changes
    nothing. With `replace`, the library becomes exactly the dump.
    """
    if not isinstance(shelves, Mapping) or not all(isinstance(entries, list) for entries in shelves.values()):
        raise Invalid(f"library cannot be {shown(shelves)}.", "It must be an object of lists of entries.")
    report: dict[str, list[str]] = {"added": [], "renamed": [], "unchanged": []}
    with opened(home, db=db) as library:
        for shelf in (*shelves, *library.shelves()):
            if replace or shelf not in library.shelves():
                library.empty(shelf)
        for shelf, entries in shelves.items():
            for number, entry in enumerate(entries, start=1):
                try:
                    outcome, name = _merge(library, shelf, clean(shelf, entry))
                except Invalid as error:
                    raise Invalid(f"Entry {number} of {shown(shelf)}: {error.message}", error.next_step) from None
                report[outcome].append(f"{shelf}/{name}")
        library.changed &= not dry_run
    return report


def _merge(library: Library, shelf: str, entry: Entry) -> tuple[str, str]:
    name, numbers = entry["name"], count(2)
    while present := library.get(shelf, name):
        if content(present) == content(entry | {"name": name}):
            return "unchanged", name
        name = slug(f"{entry['name'][: NAME_LIMIT - 6]}-{next(numbers)}")
    library.put(shelf, entry | {"name": name})
    return "added" if name == entry["name"] else "renamed", name
