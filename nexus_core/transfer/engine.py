"""Applies a reader's items to the store: creates what is new, and merges what has changed, field by field."""

import uuid
from typing import Any

from nexus_core.knowledge import anchors
from nexus_core.runtime import progress
from nexus_core.store.kinds import HANDOVER, KINDS, Record
from nexus_core.store.kinds.state import ENTITY
from nexus_core.store.records import given
from nexus_core.transfer import ledger, rows
from nexus_core.transfer.job import Item, Job, naming
from nexus_core.work import projects

DELETED = "you deleted it here; --force brings it back"
_NAMESPACE = uuid.UUID("6f1d3c52-7b0e-4a8f-9c34-5e2a81d7b960")
_ORIGIN = ("author", "created_at", "updated_at")


def edited(names: list[str]) -> str:
    return f"its {', '.join(names)} changed here too, and yours is kept; --force takes the source's"


class Engine:
    def __init__(self, job: Job) -> None:
        self.job, self.ctx = job, job.ctx
        self._projects: dict[str | None, Record] = {}
        self._placed: dict[str, Record | None] = {}
        """For each key met so far, enough of its record to point at it."""

    def apply(self) -> None:
        for item in progress.track("Importing", self.job.items):
            if item.key not in self._placed:
                with naming(item.where):
                    record = self._place(item)
                self._placed[item.key] = record and {name: record[name] for name in ("id", "ref", "uuid")}
        if self._placed and not self.job.partial:
            self._withdraw()

    def _project(self, item: Item) -> Record:
        name = item.project or self.job.project
        if name not in self._projects:
            self._projects[name] = projects.ensure(self.ctx, name)
        return self._projects[name]

    def _place(self, item: Item) -> Record | None:
        kind, job = item.kind, self.job
        values = rows.clean(kind, given(**{n: v for n, v in item.fields.items() if n in _ORIGIN}))
        fields = rows.clean(kind, {n: v for n, v in item.fields.items() if n not in _ORIGIN})
        # Ids differ from one home to the next, so the ledger knows a pointer by its target's UUID.
        portable = dict(fields)
        for name, pointer in kind.pointers.items():
            if fields.get(name) is not None:
                target = self._placed.get(fields[name])
                if target is None and pointer.owned:
                    job.skip(item.where, "what it belongs to was left out")
                    return None
                fields[name], portable[name] = target and rows.pointing(pointer, target), target and target["uuid"]
        theirs = ledger.digests(portable) | given(at=values.get("updated_at"))

        known, record = self._recall(item)
        base = (known and known["digests"]) or {}
        if record is None and base and not job.force:
            job.skip(item.where, DELETED)
            return None
        if record is None:
            record, is_new = self._create(item, values | fields | rows.clean(kind, item.initial))
            if record is None:
                return None
            if is_new:
                return self._done(item, record, "created", theirs)
            base = {}
        elif item.abridged or (theirs == base and not job.force):
            return self._done(item, record, "unchanged", None)
        if theirs.get("at", "~") < base.get("at", "") and not job.force:
            job.skip(item.where, "a newer version of it was imported before")
            return record
        return self._update(item, record, fields, base, theirs)

    def _recall(self, item: Item) -> tuple[Record | None, Record | None]:
        """The ledger's row for an item, and the record that it became if that still exists."""
        gone = None
        for row in reversed(ledger.latest(self.ctx.db, "key = :value", ledger.key_of(item.key))):
            record = rows.by_uuid(self.ctx, item.kind, row["uuid"])
            if item.per_project:
                project = self._project(item)
                if row["project"] != project["uuid"] and not (record and record["project_id"] == project["id"]):
                    continue
            if record:
                return row, record
            gone = gone or row
        return gone, None

    def _create(self, item: Item, values: Record) -> tuple[Record | None, bool]:
        kind, project = item.kind, self._project(item)
        # Two homes that import the same source agree on the UUIDs, so merging them later makes no copies.
        name = ledger.key_of(item.key) + project["uuid"] * item.per_project
        identity = str(uuid.uuid5(_NAMESPACE, name))
        if item.same_by:
            # The index of memories' texts holds only their start.
            start_too = f' AND substr(r."{item.same_by}", 1, 200) = substr(:value, 1, 200)'
            same = f'r.project_id = :project AND r."{item.same_by}" = :value{start_too}'
            params = {"project": project["id"], "value": values[item.same_by]}
            if twin := self.ctx.records.first(kind, same, params, order="+r.id"):
                if kind is ENTITY:
                    return twin, False
                self.job.skip(item.where, f"{twin['ref']} says the same")
                return None, False
        created = values.get("created_at") or values.get("updated_at") or self.ctx.records.now()
        start = {"uuid": identity, "project_id": project["id"], "author": "import", "created_at": created}
        try:
            return rows.insert(self.ctx, kind, rows.defaults(kind) | start | {"updated_at": created} | values)
        except rows.Circle:
            self.job.skip(item.where, "it would make tasks wait for each other in a circle")
            return None, False

    def _update(self, item: Item, record: Record, fields: Record, base: Record, theirs: Record) -> Record:
        changes, kept = {}, []
        for name, value in fields.items():
            if value == record[name] or (theirs[name] == base.get(name) and not self.job.force):
                continue
            untouched = self._digest(record, name) == base[name] if name in base else not record[name]
            if untouched or self.job.force:
                changes[name] = value
            elif isinstance(value, list):
                changes[name] = _merged(record[name], value, base.get(name) or [])
            else:
                kept.append(name)
        if kept:
            self.job.skip(item.where, f"{record['ref']}: {edited(kept)}")
            # The disagreement stays on record, and is reported again, until one side gives way.
            theirs = {name: value for name, value in theirs.items() if name not in kept}
            theirs |= {name: base[name] for name in kept if name in base}
        changes = {name: value for name, value in changes.items() if value != record[name]}
        if changes and item.kind is HANDOVER:
            changes["version"] = record["version"] + 1
        if changes:
            dated = theirs.get("at", "") > record["updated_at"]
            record = self.ctx.records.update(record, **changes, **({"updated_at": theirs["at"]} if dated else {}))
        return self._done(item, record, "updated" if changes else "unchanged", None if theirs == base else theirs)

    def _digest(self, record: Record, name: str) -> Any:
        value = record[name]
        if (pointer := KINDS[record["kind"]].pointers.get(name)) and value is not None:
            value = (self.ctx.records.find(pointer.ref(value)) or {}).get("uuid")
        return ledger.digests({name: value})[name]

    def _done(self, item: Item, record: Record, outcome: str, digests: Record | None) -> Record:
        self.job.tally(item.kind.name, outcome)
        if "files" in item.fields and outcome != "unchanged":
            record = anchors.sync(self.ctx, record, typed=False)
        self.job.projects.add(record["project"])
        if digests:
            parent = self._placed.get(item.parent)
            row = {"key": ledger.key_of(item.key), "kind": item.kind.name, "uuid": record["uuid"], "digests": digests}
            project = self._project(item)["uuid"] if item.per_project else ""
            self.job.ledger_rows.append(row | {"project": project, "parent": parent["uuid"] if parent else ""})
        return record

    def _withdraw(self) -> None:
        """Remove the links that an item used to declare, such as a dependency that its task no longer has."""
        present = {record["uuid"] for record in self._placed.values() if record}
        for row in ledger.latest(self.ctx.db, "parent != ''"):
            withdrawn = row["digests"] and row["parent"] in present and row["uuid"] not in present
            if withdrawn and (record := rows.by_uuid(self.ctx, KINDS[row["kind"]], row["uuid"])):
                self.ctx.records.delete(record)
                self.job.ledger_rows.append(row | {"digests": None})
                self.job.tally(row["kind"], "removed")


def _merged(ours: list[str], theirs: list[str], base: list[str]) -> list[str]:
    """Our list, less what the source has dropped, plus what it has gained."""
    before = set(base)
    kept = [item for item in ours if item in theirs or ledger.digest(item) not in before]
    return kept + [item for item in theirs if item not in ours and ledger.digest(item) not in before]
