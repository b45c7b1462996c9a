"""The key file that mcp-nexus exports and imports. It holds the keys in clear."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from nexus_core.adapters import files, paths
from nexus_core.errors import Conflict, Invalid
from nexus_core.gateway.access import audit
from nexus_core.gateway.keys import saved, wire
from nexus_core.gateway.keys.saved import KEY_LIMIT, PROVIDERS, STATUSES
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.text import count, one_line
from nexus_core.transfer import sources

FILE_LIMIT = 5 * 2**20

_EXPECTED = "Use a file from mcp-nexus's key export, or from `nexus keys export`."
_TALLIES = ("total", "imported", "renamed", "skipped", "failed")


class _Entry(NamedTuple):
    label: str
    secret: str
    sealed: str
    state: dict[str, Any]


def _folded(value: Any, name: str) -> dict[str, Any]:
    """`apiKey`, `api_key` and `APIKEY` are one field."""
    if not isinstance(value, dict):
        raise Invalid(f"{name} is not a JSON object.", _EXPECTED)
    return {"".join(filter(str.isalnum, field.lower())): item for field, item in value.items()}


def _lists(document: Any) -> dict[str, list[Any]]:
    fields = _folded(document, "The key file")
    if str(fields.get("schemaversion")).strip() not in ("1", "1.0"):
        raise Invalid("The key file's schemaVersion is not 1.", _EXPECTED)
    lists = {name: fields[name] for name in PROVIDERS.options if fields.get(name) is not None}
    if not lists or not all(isinstance(each, list) for each in lists.values()):
        raise Invalid("The key file needs a list called tavily or brave.", _EXPECTED)
    if sum(map(len, lists.values())) > KEY_LIMIT:
        raise Invalid(f"The key file has more than {KEY_LIMIT:,} keys.", "Import fewer.")
    return lists


def _entry(ctx: Context, provider: str, value: Any) -> _Entry:
    fields = _folded(value, "The entry")
    if not isinstance(fields.get("apikey"), str):
        raise Invalid("apiKey is missing.", "Give it as text.")
    secret = saved.clean_secret(fields["apikey"], "apiKey")
    status = STATUSES.clean("status", sources.text(fields, "status").strip() or "active")
    state: dict[str, Any] = {"status": status}
    if status == "cooldown":
        until = sources.time({"cooldownUntil": fields.get("cooldownuntil")}, "cooldownUntil")
        state = {"cooldown_until": until, "cooldown_reason": "rate"}
    label = saved.clean_label(sources.text(fields, "label"), secret) or provider
    return _Entry(label, secret, saved.seal(ctx, provider, secret), state)


def _labels(label: str) -> Iterator[str]:
    yield label
    yield from (f"{label} (import {number})" for number in range(2, 2 * KEY_LIMIT))


def _import_text(result: Result) -> str:
    summary = result["summary"]
    lines = [f"Imported {summary['imported']:,} of {count(summary['total'], 'key')}."]
    lines += [f"Renamed {it['provider']} {it['from']} to {it['to']}" for it in result["renamed"]]
    lines += [f"Skipped {it['provider']} {it['label']}: {it['reason']}" for it in result["skipped"]]
    lines += [f"Failed {it['provider']} entry {it['index'] + 1}: {it['error']}" for it in result["errors"]]
    return "\n".join(one_line(line, 500) for line in lines)


@operation("nexus_import_keys", "write", "files", toolset="admin", text=_import_text, atomic=False)
def import_keys(ctx: Context, *, path: str = "", document: dict[str, Any] | None = None) -> Result:
    """Import search API keys from mcp-nexus's key export. Keys already in the pool are skipped. Only the user may.

    Args:
        document: The file's content, in place of a path.
    """
    audit.require_person(ctx, "import keys")
    if bool(path) == (document is not None):
        raise Invalid("Give either path or document.", _EXPECTED)
    if path:
        file = Path(paths.canonical(path, ctx.cwd))
        try:
            document = sources.parse_json(sources.read_text(file, FILE_LIMIT), file)
        except OSError as error:
            raise Invalid(f"{file} cannot be read: {error.strerror}.", "Check its permissions.") from error
    lists = _lists(document)
    report: Result = {"imported": [], "renamed": [], "skipped": [], "errors": []}
    entries = []
    for provider, values in lists.items():
        for index, value in enumerate(values):
            ctx.check()
            try:
                entries.append((provider, _entry(ctx, provider, value)))
            except Invalid as error:
                fields = _folded(value if isinstance(value, dict) else {}, "")
                label, secret = (wire.as_text(fields.get(name)).strip() for name in ("label", "apikey"))
                label = saved.clean_label(one_line(label), secret)
                report["errors"].append({"provider": provider, "index": index, "label": label, "error": str(error)})
    with ctx.db.transaction():
        for provider, entry in entries:
            _import(ctx, provider, entry, report)
        summary: Result = {}
        for name in PROVIDERS.options:
            numbers = [sum(it["provider"] == name for it in part) for part in report.values()]
            summary[name] = dict(zip(_TALLIES, [len(lists.get(name, ())), *numbers], strict=True))
        totals = {tally: sum(each[tally] for each in summary.values()) for tally in _TALLIES}
        audit.record(ctx, "keys.import", outcome="partial" if report["errors"] else "success", **totals)
    return {"summary": summary | totals} | report


def _import(ctx: Context, provider: str, entry: _Entry, report: Result) -> None:
    if same := saved.stored(ctx, provider, entry.secret):
        if saved.is_readable(ctx, same):
            report["skipped"].append(
                {"provider": provider, "label": entry.label, "reason": "it is in the pool already"}
            )
            return
        ctx.db.rows("DELETE FROM search_keys WHERE id = :id", same)
    taken = saved.labels(ctx, provider)
    label = next(each for each in _labels(entry.label) if each.casefold() not in taken)
    id = saved.add(ctx, provider, label, entry.secret, entry.sealed, **entry.state)
    report["imported"].append(saved.public(ctx, saved.find(ctx, str(id), provider)))
    if label != entry.label:
        report["renamed"].append({"provider": provider, "from": entry.label, "to": label})


def _export_text(result: Result) -> str:
    if "document" in result:
        return json.dumps(result["document"], indent=2)
    return f"Wrote {count(result['total'], 'key')} to {result['path']}. They are in clear there."


@operation("nexus_export_keys", "read", "files", toolset="admin", text=_export_text, atomic=False, saves=True)
def export_keys(ctx: Context, *, path: str = "", overwrite: bool = False) -> Result:
    """Export the stored search API keys, in clear, as mcp-nexus does. The audit log records it. Only the user may.

    Args:
        path: The file to write, which only you can read. Without it, the result holds the document.
    """
    audit.require_person(ctx, "export keys")
    file = Path(paths.canonical(path, ctx.cwd))
    if path and os.path.exists(file) and not overwrite:
        raise Conflict(f"{file} exists.", "Choose another name, or allow it to be overwritten.")
    document: Result = {"schemaVersion": 1, "exportedAt": saved.after(ctx, 0), "tavily": [], "brave": []}
    unreadable = []
    for key in (key for key in saved.keys(ctx) if key["sealed"]):
        shown = saved.public(ctx, key)
        entry = {"id": str(key["id"]), "label": key["label"]}
        try:
            entry |= {"apiKey": saved.secret(ctx, key), "maskedKey": key["masked"], "status": shown["status"]}
        except Invalid as error:
            unreadable.append(entry | {"provider": key["provider"], "error": error.message})
            ctx.warnings.append(f"Key {key['id']} is left out. {error.message}")
            continue
        times = {"cooldownUntil": "cooldown_until", "lastUsedAt": "last_used_at", "createdAt": "created_at"}
        document[key["provider"]].append(entry | {name: shown[field] for name, field in times.items()})
    document["decryptErrors"] = unreadable
    total = len(document["tavily"]) + len(document["brave"])
    audit.record(ctx, "keys.export", tavily=len(document["tavily"]), brave=len(document["brave"]))
    if not path:
        return {"document": document, "total": total}
    try:
        if file.is_file():
            file.chmod(0o600)
        files.replace(file, (json.dumps(document, indent=2) + "\n").encode())
    except OSError as error:
        raise Invalid(f"{file} cannot be written: {error.strerror}.", "Choose another path.") from error
    return {"path": str(file), "total": total}
