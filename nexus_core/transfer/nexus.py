"""A Nexus export. Records are matched by UUID, and every pointer follows its record to its id here."""

import re
from functools import cached_property

from nexus_core.errors import Invalid
from nexus_core.runtime import progress
from nexus_core.store import events, library
from nexus_core.store.kinds import HANDOVER, KINDS, PROJECT, Kind, Record
from nexus_core.store.kinds.overseer import ADVICE, PROPOSAL
from nexus_core.transfer import engine, ledger, nexus_history, rows
from nexus_core.transfer.export_file import ExportFile
from nexus_core.transfer.job import Job, naming
from nexus_core.work import projects

_IDENTITY = ("id", "uuid", "author", "created_at", "updated_at")
_CITING = {ADVICE: ("answer", "cited"), PROPOSAL: ("reason",)}
"""A model's words, which never change. Their refs were checked, so they must go on naming the same records."""


def read(job: Job) -> None:
    if job.project is not None:
        raise Invalid("An export names its own projects.", "Leave out --project, then use `nexus projects merge`.")
    job.steps.append(Merge(job, ExportFile(job.path)).apply)


class Merge:
    def __init__(self, job: Job, file: ExportFile) -> None:
        self.job, self.ctx, self.file = job, job.ctx, file
        self.ids: dict[str, int | None] = {}
        """The id here of each ref in the file, or None for a record that was left out."""
        self.created: set[str] = set()
        self._existing: list[str] = []
        self._late: list[tuple[str, str]] = []
        """Pointers that had to wait for their targets."""

    def apply(self) -> None:
        db = self.ctx.db
        used = set(db.column("SELECT name FROM sqlite_sequence WHERE seq > 0"))
        self._fresh = {kind for kind in KINDS.values() if kind.table not in used}
        for ref in progress.track("Importing", self._in_order()):
            with naming(ref):
                self._place(ref)
        for ref, name in self._late:
            if record := self._here(ref):
                self.ctx.records.overwrite(record, {name: self.translate(ref, self.file.records[ref])[name]})
        for ref in self.created:
            if _kind(ref) in _CITING:
                self._follow_citations(ref)
        for ref in progress.track("Comparing", self._existing):
            with naming(ref):
                self._update(ref)
        # An id that the other home has issued, if only to a record since deleted, is not issued again.
        for kind in self._fresh & self.file.last_ids.keys():
            rows.reserve_ids(db.connection, kind.table, self.file.last_ids[kind])
        if used or self.file.partial:
            nexus_history.append(self.ctx, self.file, {ref: self.ids[ref] for ref in self.created}, self.translate)
        else:
            nexus_history.copy(self.ctx, self.file)
        self._add_the_rest()

    def _in_order(self) -> list[str]:
        """Projects first, then each kind after those that it can point at, in the order of their ids."""

        def depth(kind: Kind) -> int:
            targets = [pointer.kind for pointer in kind.pointers.values() if pointer.kind != kind.name]
            return kind.scoped + max((depth(KINDS[name]) if name else len(KINDS) for name in targets), default=0)

        depths = {name: depth(kind) for name, kind in KINDS.items()}
        return sorted(self.file.records, key=lambda ref: (depths[_kind(ref).name], self.file.records[ref]["id"]))

    def _here(self, ref: str) -> Record | None:
        id = self.ids.get(ref)
        return None if id is None else self.ctx.records.get(_kind(ref), id)

    def translate(self, ref: str, values: Record) -> Record:
        """A record's values with this home's ids. A pointer whose target is not here becomes None."""
        found = dict(values)
        if "id" in found:
            found["id"] = self.ids.get(ref)
        if "project_id" in found:
            found["project_id"] = self.ids.get(f"project:{found['project_id']}")
        for name, pointer in _kind(ref).pointers.items():
            if found.get(name) is not None:
                target = pointer.ref(found[name])
                id = self.ids.get(target)
                found[name] = id if pointer.kind or id is None else f"{_kind(target).name}:{id}"
        return found

    def _place(self, ref: str) -> None:
        kind, theirs = _kind(ref), self.file.records[ref]
        self.ids[ref] = None
        ours = rows.by_uuid(self.ctx, kind, theirs["uuid"]) or (self._same_project(theirs) if kind is PROJECT else None)
        if ours is None:
            if kind.scoped and theirs["uuid"] in self._deleted and not self.job.force:
                self.job.skip(ref, engine.DELETED)
                return
            if (values := self._new(ref)) is None:
                return
            try:
                ours, is_new = rows.insert(self.ctx, kind, values)
            except rows.Circle:
                self.job.skip(ref, "it would make tasks wait for each other in a circle")
                return
            if is_new:
                self.created.add(ref)
                self.job.tally(kind.name, "created")
        self.ids[ref] = ours["id"]
        self.job.projects.add(ours["project"])
        if ref not in self.created:
            self._existing.append(ref)

    def _new(self, ref: str) -> Record | None:
        kind, theirs = _kind(ref), self.file.records[ref]
        values = self.translate(ref, theirs) | {"id": theirs["id"] if kind in self._fresh else None}
        if kind is PROJECT:
            return values | self._free_name(theirs["name"])
        if values["project_id"] is None:
            raise Invalid(f"its project, project:{theirs['project_id']}, is not in the file.", "Export again.")
        for name, pointer in kind.pointers.items():
            if theirs[name] is None and pointer.owned and not pointer.kind:
                raise Invalid(f"it has no {name}.", "Correct it, or export again.")
            if theirs[name] is None or values[name] is not None:
                continue
            target = pointer.ref(theirs[name])
            if target not in self.file.records and not self.file.partial:
                raise Invalid(f"its {name}, {target}, is not in the file.", "Correct it, or export again.")
            if pointer.owned:
                self.job.skip(ref, "what it belongs to was left out")
                return None
            self._late.append((ref, name))
        return values

    def _follow_citations(self, ref: str) -> None:
        kind, theirs, ours = _kind(ref), self.file.records[ref], self._here(ref)
        assert ours
        cited = theirs["cited"] if kind is ADVICE else [f"decision:{theirs[end]}" for end in ("from_id", "to_id")]

        def here(found: re.Match[str]) -> str:
            if found[0] not in cited or KINDS.get(found[1]) in self._fresh:
                return found[0]
            return f"{found[1]}:{id}" if (id := self.ids.get(found[0])) else f"{found[1]} elsewhere"

        def reword(text: str) -> str:
            return re.sub(r"(?<![a-z])([a-z]+):\d+", here, text)

        new = {name: [*map(reword, ours[name])] if name == "cited" else reword(ours[name]) for name in _CITING[kind]}
        if changes := {name: value for name, value in new.items() if value != ours[name]}:
            self.ctx.records.overwrite(ours, changes)

    def _same_project(self, theirs: Record) -> Record | None:
        """The same remote or, unless the two have different remotes, the same folder or name."""

        def remotes(project: Record) -> set[str]:
            return {identity for identity in project["identities"] if identity.startswith("remote:")}

        # Two projects of the file are never one, even where a renamed one has left its name to the other.
        taken = {self.ids[ref] for ref in self.created}
        known = [ours for ours in self.ctx.records.select(PROJECT, order="r.id") if ours["id"] not in taken]
        possible = [ours for ours in known if not (remotes(ours) and remotes(theirs))]
        matches = [ours for ours in known if remotes(ours) & remotes(theirs)]
        matches += [ours for ours in possible if set(ours["identities"]) & set(theirs["identities"])]
        matches += [ours for ours in possible if ours["folded_name"] == theirs["folded_name"]]
        return next(iter(matches), None)

    def _free_name(self, name: str) -> Record:
        free, number = name, 1
        while self.ctx.records.count(PROJECT, "folded_name = :name", {"name": projects.fold(free)}):
            number += 1
            free = f"{name[:190]}-{number}"
        if free != name:
            self.job.note(f"project {name}", f"another repository has that name here, so it is {free}")
        return {"name": free, "folded_name": projects.fold(free)}

    @cached_property
    def _deleted(self) -> set[str]:
        """The UUIDs of what was deleted here on purpose. Undoing an import is not that."""
        return set(
            self.ctx.db.column(
                "SELECT json_extract(d.before, '$.uuid') FROM edits d JOIN events e ON e.id = d.event_id"
                " WHERE d.after IS NULL AND NOT e.undone AND coalesce("
                "(SELECT operation FROM events WHERE id = e.reverts), '') != 'nexus_import'"
            )
        )

    def _update(self, ref: str) -> None:
        kind, ours = _kind(ref), self._here(ref)
        assert ours
        theirs = self.translate(ref, self.file.records[ref])
        newer = theirs["updated_at"] > ours["updated_at"]
        differing = [
            name
            for name in kind.columns
            if name not in (*_IDENTITY, *_CITING.get(kind, ()))
            and theirs[name] != ours[name]
            and (theirs[name] is not None or self.file.records[ref][name] is None)
            and (newer or name not in kind.volatile)
            and not (kind is HANDOVER and name == "version")
        ]
        if kind is PROJECT:
            # Names and folders are this machine's own. A remote is worth learning.
            remotes = [identity for identity in theirs["identities"] if identity.startswith("remote:")]
            known = any(identity.startswith("remote:") for identity in ours["identities"])
            changes = {} if known or not remotes else {"identities": [*ours["identities"], *remotes]}
        elif self.job.force or not differing:
            changes = {name: theirs[name] for name in differing}
        else:
            changes = {name: theirs[name] for name in self._winning(ref, ours, theirs, differing, newer)}
        if changes:
            if kind is HANDOVER:
                changes["version"] = max(ours["version"] + 1, theirs["version"])
            self.ctx.records.overwrite(ours, changes | {"updated_at": max(ours["updated_at"], theirs["updated_at"])})
        self.job.tally(kind.name, "updated" if changes else "unchanged")

    def _winning(self, ref: str, ours: Record, theirs: Record, differing: list[str], newer: bool) -> list[str]:
        """The fields to take. A value wins over one that its own history has already left behind."""
        if ours["uuid"] != theirs["uuid"]:
            # Each home made its own, such as a card for one worktree, and the store has room for one.
            if newer:
                self.job.note(ref, f"it is newer than {ours['ref']} and replaces it; the history keeps the older")
            else:
                self.job.skip(ref, f"{ours['ref']} is the same thing, and no older; --force takes the file's")
            return differing if newer else []
        their_past = [self.translate(ref, edit["before"] or {}) for edit in self.file.history.get(ref, ())]
        our_past = [edit["before"] or {} for edit in events.edits(self.ctx.db, "d.ref = :ref", ours)]
        take, kept = [], []
        for name in differing:
            they_left_ours = any(name in past and past[name] == ours[name] for past in their_past)
            we_left_theirs = any(name in past and past[name] == theirs[name] for past in our_past)
            never_edited = not any(name in past for past in our_past)
            if (they_left_ours and (newer or not we_left_theirs)) or (newer and never_edited):
                take.append(name)
            elif not we_left_theirs and name not in KINDS[ours["kind"]].volatile:
                kept.append(name)
        if kept:
            self.job.skip(ref, f"{ours['ref']}: {engine.edited(kept)}")
        return take

    def _add_the_rest(self) -> None:
        db, tables = self.ctx.db, self.file.tables
        known = {(row["key"], row["uuid"]) for row in ledger.latest(db)}
        self.job.ledger_rows += [
            row
            for row in tables["imported"]
            if (row["key"], row["uuid"]) not in known
            and (not self.file.partial or rows.by_uuid(self.ctx, KINDS[row["kind"]], row["uuid"]))
        ]
        same = 'client = :client AND "window" = :window AND read_at = :read_at AND left_percent IS :left_percent'
        new = [row for row in tables["fuel_readings"] if not db.value(f"SELECT 1 FROM fuel_readings WHERE {same}", row)]
        for reading in new:
            db.insert("fuel_readings", reading)
        self.job.tally("fuel reading", "created", len(new))
        self.job.tally("fuel reading", "unchanged", len(tables["fuel_readings"]) - len(new))
        for account in tables["fuel_accounts"]:
            if not db.value("SELECT 1 FROM fuel_accounts WHERE client = :client", account):
                db.insert("fuel_accounts", account)
        # The library is a file, which no rollback reaches, so it is written last.
        if self.file.library:
            report = library.load(self.ctx.home, self.file.library, dry_run=self.job.dry_run, db=self.ctx.db)
            self.job.tally("library entry", "created", len(report["added"]) + len(report["renamed"]))
            self.job.tally("library entry", "unchanged", len(report["unchanged"]))
            for name in report["renamed"]:
                self.job.note(name, "renamed, because the library has a different entry of that name")


def _kind(ref: str) -> Kind:
    return KINDS[ref.partition(":")[0]]
