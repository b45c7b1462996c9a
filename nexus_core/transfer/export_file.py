"""An export, read and checked. Every value has passed the store's own limits and masking."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

from nexus_core.errors import Invalid
from nexus_core.runtime import progress
from nexus_core.store.fields import LINE_LIMIT, NAME_LIMIT, Data, Field, Number, Text, Time, shown
from nexus_core.store.kinds import KINDS, Kind, Record, parse_ref
from nexus_core.transfer import export, rows, sources
from nexus_core.transfer.job import naming

_LINE, _NAME, _ID = Text(LINE_LIMIT), Text(NAME_LIMIT), Number(1, 2**33, default=None)
_TABLES: dict[str, dict[str, Field]] = {
    "events": {
        "id": Number(1, 2**33),
        "at": Time(),
        "actor": _LINE,
        "operation": _NAME,
        "project_id": _ID,
        "type": _NAME,
        "subject": _NAME,
        "message": _LINE,
        "undoable": Number(0, 1),
        "undone": Number(0, 1),
        "reverts": _ID,
    },
    "imported": {"key": _NAME, "project": _NAME, "kind": _NAME, "uuid": _NAME, "parent": _NAME, "digests": Field()},
    "fuel_readings": {
        "client": _NAME,
        "window": _NAME,
        "left_percent": Number(0, 100, default=None, whole=False),
        "resets_at": Time(),
        "source": _NAME,
        "read_at": Time(),
        "note": _LINE,
    },
    "fuel_accounts": {
        "client": _NAME,
        "plan": _NAME,
        "timezone": _NAME,
        "weekly_reset_at": Time(),
        "extra_usage": Number(0, 1, default=None),
    },
}
_OPTIONAL = ("project_id", "reverts", "digests", "left_percent", "resets_at", "plan", "timezone", "weekly_reset_at")


class ExportFile:
    """`records` holds each record under the ref that it had, and `tables` the rows of everything else."""

    def __init__(self, path: Path) -> None:
        data = sources.parse_json(sources.read_text(path), path)
        if not isinstance(data, dict) or data.get("format") != export.FORMAT:
            hint = " For Cartographer's file, use `nexus import cartographer`."
            raise Invalid(f"{path} is not a Nexus export.", "Make one with `nexus export FILE.json`." + hint)
        with naming(path.name):
            if Number(1).clean("version", data.get("version")) not in range(export.VERSION + 1):
                raise Invalid(f"it has format {data['version']}, from a newer Nexus.", "Upgrade Nexus.")
            lists = sources.as_object(data.get("records"), "records")
            issued = sources.as_object(data.get("last_ids") or {}, "last_ids")
            self.last_ids = {_kind(name): int(_ID.clean("last_ids", id) or 0) for name, id in issued.items()}
        self.partial = bool(data.get("partial"))
        self.library = data.get("library") or {}
        self.records: dict[str, Record] = {}
        uuids = set()
        for name, items in lists.items():
            for number, item in enumerate(progress.track("Checking", sources.as_list(items, name)), start=1):
                has_id = isinstance(item, dict) and "id" in item
                with naming(f"{name}:{shown(item['id'])}" if has_id else f"{name} number {number}"):
                    record = _record(_kind(name), sources.as_object(item))
                    if (ref := f"{name}:{record['id']}") in self.records or (name, record["uuid"]) in uuids:
                        raise Invalid("its id or uuid appears twice.", "Remove one of the two.")
                self.records[ref] = record
                uuids.add((name, record["uuid"]))
            lists[name] = None
        self.tables = {name: self._table(name, data.pop(name, None)) for name in _TABLES}

    def _table(self, name: str, items: Any) -> list[Record]:
        found: list[Record] = []
        for number, item in enumerate(progress.track("Checking", sources.as_list(items, name)), start=1):
            with naming(f"{name} number {number}"):
                item = sources.as_object(item)
                _require(item, [field for field in _TABLES[name] if field not in (*_OPTIONAL, "extra_usage")])
                row: Record = {
                    n: None if item.get(n) is None else f.clean(n, item[n]) for n, f in _TABLES[name].items()
                }
                if name == "events":
                    row["edits"] = [_edit(sources.as_object(e)) for e in sources.as_list(item.get("edits"), "edits")]
                    if found and row["id"] <= found[-1]["id"]:
                        raise Invalid("its id is not above the one before it.", "Keep events in their order.")
                if name == "imported":
                    _kind(item["kind"])
                    Data().clean("digests", item.get("digests") or {})
            found.append(row)
        return found

    @cached_property
    def history(self) -> dict[str, list[Record]]:
        """Each record's edits, by its ref."""
        found = defaultdict(list)
        for event in self.tables["events"]:
            for edit in event["edits"]:
                found[edit["ref"]].append(edit)
        return found


def _kind(name: str) -> Kind:
    if name not in KINDS:
        raise Invalid(f"this Nexus has no kind of record {shown(name)}.", "Upgrade Nexus.")
    return KINDS[name]


def _require(item: Record, names: list[str]) -> None:
    if missing := [name for name in names if item.get(name) is None]:
        raise Invalid(f"it has no {missing[0]}.", "Correct it, or export again.")


def _values(kind: Kind, values: Record) -> Record:
    cleaned = rows.clean(kind, values)
    for name, pointer in kind.pointers.items():
        if (value := cleaned.get(name)) is not None:
            if pointer.kind:
                cleaned[name] = _ID.clean(name, value)
            else:
                target, id = parse_ref(str(value), name)
                cleaned[name] = f"{target.name}:{id}"
    return cleaned


def _record(kind: Kind, item: Record) -> Record:
    """A field that the file lacks, because its Nexus was older, takes its default."""
    _require(item, [name for name in kind.columns if name not in kind.fields])
    return _values(kind, rows.defaults(kind) | item)


def _edit(edit: Record) -> Record:
    kind, id = parse_ref(sources.text(edit, "ref"))
    sides = {
        side: edit.get(side) and _values(kind, sources.as_object(edit[side], side)) for side in ("before", "after")
    }
    return {"ref": f"{kind.name}:{id}"} | sides
