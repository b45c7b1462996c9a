"""Results as compact text with refs, for agents and for `nexus call`."""

from collections.abc import Callable
from typing import Any

from nexus_core import clock
from nexus_core.store.events import changed
from nexus_core.store.fields import Time
from nexus_core.store.kinds import KINDS, Record
from nexus_core.text import clip, one_line, size, who

LIST_LIMIT = 30_000
"""Bytes of list that one result shows, before it tells the caller how to page."""

_BOOKKEEPING = ("position", "started_at", "claimed_by", "lease_until", "folded_name", "agent", "updated_by", "version")


def state(record: Record) -> str:
    return record.get("status") or record.get("lifecycle") or ""


def remarks(record: Record) -> list[str]:
    tags = " ".join(f"#{tag.removeprefix('#')}" for tag in record.get("tags", ()))
    found = KINDS[record["kind"]].remarks(record)
    return [one_line(remark, 160) for remark in (*found, tags) if remark]


def byline(record: Record) -> str:
    """Who wrote it and when. A card that is replaced in place is dated by its latest version."""
    if author := record.get("updated_by"):
        return f"{who(author)}, {clock.day(record['updated_at'])}"
    return f"{who(record['author'])}, {clock.day(record['created_at'])}"


def line(record: Record, width: int = 200) -> str:
    if record["kind"] == "event":
        undone = " [undone]" if record["undone"] else ""
        return f"{record['ref']} {clock.local(record['at'])} {who(record['actor'])}: {record['message']}{undone}"
    head = [record["ref"], f"[{state(record)}]" if state(record) not in ("", "active") else ""]
    title = one_line(KINDS[record["kind"]].title(record), width)
    return " ".join(filter(None, [*head, title, f"({'; '.join([*remarks(record), byline(record)])})"]))


def listing(page: dict[str, Any], show: Callable[[Record], str] = line) -> str:
    items = page["items"]
    several = len({item.get("project") for item in items if item["kind"] != "project"} - {None}) > 1
    lines: list[str] = []
    room = LIST_LIMIT
    for item in items:
        text = (f"{one_line(item['project'], 60)}: " if several and item.get("project") else "") + show(item)
        if (room := room - size(text) - 1) < 0 and lines:
            break
        lines.append(text)
    return "\n".join(lines + remainder(page, len(lines))) or "None found."


def remainder(page: dict[str, Any], shown: int | None = None) -> list[str]:
    """The last line of a list that is shown in part. The others may come before this page, as well as after."""
    shown = len(page["items"]) if shown is None else shown
    return [f"Showing {shown:,} of {page['total']:,}. Use offset for the others."] if page["total"] > shown else []


def detail(record: Record) -> str:
    """Every field that has something in it, then the records around it."""
    kind = KINDS[record["kind"]]
    title = kind.title(record)
    lines = [f"{line(record | {'stale_reason': ''})} · project {record['project']}"]
    if record.get("stale_reason"):
        lines.append(f"STALE: {one_line(record['stale_reason'], 400)}")
    for name in (*kind.fields, *(name for name in kind.derived if isinstance(record[name], list))):
        value = record[name]
        shown_above = name in ("status", "lifecycle", "priority", "tags") or value == one_line(title, 120)
        if (
            value is False
            or value in (None, "", [], {})
            or shown_above
            or name in _BOOKKEEPING
            or name in kind.volatile
        ):
            continue
        if isinstance(value, list) and isinstance(value[0], str):
            lines += [f"{name}:", *(f"- {item}" for item in value)]
        elif isinstance(kind.fields.get(name), Time):
            lines.append(f"{name}: {clock.local(value)}")
        else:
            lines.append(f"{name}: {clip(str(value), 24_000)}")
    for name in ("notes", "links"):
        if related := record.get(name):
            lines += [f"{name}:", *(f"- {_related(item, record)}" for item in related)]
    if history := record.get("history"):
        lines += ["history:", *(f"- {_edit(edit)}" for edit in history)]
    return "\n".join(lines)


def _related(item: Record, owner: Record) -> str:
    """A note or a link, without what the record above has already said."""
    if item["kind"] != "link":
        return line(item | {"task_id": None}, 2_000)
    ends = [
        ref if ref == owner["ref"] else one_line(item.get("other") or ref, 120) for ref in (item["from"], item["to"])
    ]
    note = f": {one_line(item['note'], 2_000)}" if item["note"].strip() else ""
    return f"{ends[0]} {one_line(item['rel'])} {ends[1]}{note} ({item['ref']}; {byline(item)})"


def _edit(edit: Record) -> str:
    what = changed(edit["before"], edit["after"]) if edit["before"] and edit["after"] else ""
    what = what or ("created" if not edit["before"] else "updated" if edit["after"] else "deleted")
    return f"event:{edit['event_id']} {clock.local(edit['at'])} {who(edit['actor'])}: {what}"


def result(value: dict[str, Any]) -> str:
    """The default rendering: a write's receipt, a list, one record, or plain facts."""
    if "receipt" in value:
        return value["receipt"]
    if "items" in value:
        return listing(value)
    if value.get("kind") in KINDS:
        return detail(value)
    return "\n".join(f"{name}: {fact}" for name, fact in value.items() if name != "tool")


def receipt_and_detail(value: dict[str, Any]) -> str:
    """The receipt has named the record, so the detail goes without its first line."""
    return "\n".join([value["receipt"], *detail(value).split("\n")[1:]])
