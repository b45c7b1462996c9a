"""Outside text in parts that fit a tool result, under a label that says whose words they are."""

from collections.abc import Callable, Sequence

from nexus_core.gateway.proxy.results import label
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.fields import Number
from nexus_core.text import one_line, printable, size

CHARS, WHOLE = 20_000, 10**9
ROOM = 30_000
"""Bytes. With its heading, a part stays below the size at which a result is cut."""


def check(offset: int, max_chars: int) -> None:
    Number(0, WHOLE).clean("offset", offset)
    Number(1, WHOLE).clean("max_chars", max_chars)


def part(ctx: Context, text: str, offset: int, max_chars: int) -> Result:
    piece = text[offset : offset + max_chars]
    while not ctx.foreground and (used := size(printable(piece))) > ROOM:
        piece = piece[: len(piece) * ROOM // used]
    if offset + len(piece) < len(text) and (line_end := piece.rfind("\n") + 1) > len(piece) * 0.8:
        piece = piece[:line_end]
    end = offset + len(piece)
    return {
        "text": piece,
        "offset": offset,
        "next_offset": end if end < len(text) else None,
        "total_chars": len(text),
        "untrusted": True,
    }


def listing(
    ctx: Context, items: Sequence[Result], total: int | None, offset: int, line: Callable[[Result], str]
) -> Result:
    """As many of the items, which start at `offset`, as fit. A `total` of None means that more follow."""
    kept, room = list[Result](), ROOM
    for item in items:
        if (room := room - size(line(item)) - 1) < 0 and kept and not ctx.foreground:
            break
        kept.append(item)
    end = offset + len(kept)
    more = total is None or (end < total and bool(kept))
    return {"items": kept, "total": total, "next_offset": end if more else None, "untrusted": True}


def part_text(result: Result, origin: str, *heading: str) -> str:
    """Nexus's own note comes before the label, since all that follows the label is the other side's."""
    start, total, notes = result["offset"], result["total_chars"], []
    if start or result["next_offset"]:
        more = f" Continue with offset={result['next_offset']}." if result["next_offset"] else ""
        notes = [f"Characters {min(start, total):,} to {min(start + len(result['text']), total):,} of {total:,}.{more}"]
    return "\n".join([*notes, label(one_line(origin, 500)), *filter(None, heading), result["text"] or "(no text)"])


def listing_text(result: Result, origin: str, line: Callable[[Result], str], *heading: str) -> str:
    notes = []
    if result["next_offset"] is not None:
        among = "" if result["total"] is None else f" of {result['total']:,}"
        notes = [f"Showing {len(result['items']):,}{among}. Continue with offset={result['next_offset']}."]
    lines = [line(item) for item in result["items"]] or ["None found."]
    return "\n".join([*notes, label(one_line(origin, 500)), *filter(None, heading), *lines])
