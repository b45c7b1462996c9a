"""Bringing an export's events along, which are also the earlier versions of its handovers."""

import json
import re
from collections.abc import Callable, Mapping

from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.store.kinds import Record
from nexus_core.transfer.export_file import ExportFile


def copy(ctx: Context, file: ExportFile) -> None:
    """Into an empty home every id stays as it was, so the journal is true as it stands, and can still be undone."""
    for event in progress.track("Importing history", file.tables["events"]):
        _insert(ctx, event, event["edits"])


def append(
    ctx: Context, file: ExportFile, created: Mapping[str, int | None], translate: Callable[[str, Record], Record]
) -> None:
    """The history of the records that a merge created, under their ids here. It can be read, but not undone."""

    def here(ref: str) -> str:
        id = re.fullmatch(r"[a-z]+:\d+", ref) and ref in file.records and translate(ref, {"id": 0})["id"]
        return f"{ref.partition(':')[0]}:{id}" if id else f"{ref.partition(':')[0]} elsewhere"

    def reword(found: re.Match[str]) -> str:
        return here(found[0]) if found[0] in file.records or found[0] in file.history else found[0]

    for event in progress.track("Importing history", file.tables["events"]):
        edits = [
            {"ref": here(ref), **{side: edit[side] and translate(ref, edit[side]) for side in ("before", "after")}}
            for edit in event["edits"]
            if (ref := edit["ref"]) in created
        ]
        if edits:
            changes = {
                "id": None,
                "project_id": translate(f"project:{event['project_id']}", {"id": 0})["id"],
                "subject": here(event["subject"]) if event["subject"] in created else edits[0]["ref"],
                "message": re.sub(r"\b[a-z]+:\d+\b", reword, event["message"]),
                "undoable": 0,
                "reverts": None,
            }
            _insert(ctx, event | changes, edits)


def _insert(ctx: Context, event: Record, edits: list[Record]) -> None:
    id = ctx.db.insert("events", {name: value for name, value in event.items() if name != "edits"})
    for edit in edits:
        sides = {
            side: json.dumps(edit[side], ensure_ascii=False, separators=(",", ":")) if edit[side] else None
            for side in ("before", "after")
        }
        ctx.db.insert("edits", {"event_id": id, "ref": edit["ref"]} | sides)
