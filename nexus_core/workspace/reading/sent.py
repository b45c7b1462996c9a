"""Which lines of a file an agent still has from earlier plans.

`capture` clears an agent's rows when its context is compacted. Clients also drop old tool results without a word,
so a row counts only for a while after its first lines were sent.
"""

import zlib
from array import array
from collections.abc import Collection, Sequence
from datetime import timedelta
from difflib import SequenceMatcher

from nexus_core.clock import stamp
from nexus_core.runtime.context import Context

_AROUND = 2
"""Lines sent on each side of a change, which also show where something was removed."""
_LONGEST_COMPARED = 3_000


class Copy:
    """An agent's copy of a file, laid over the file as it is now.

    `held` are the lines that it has, `changed` those that replace lines which it has, and `outline` is the checksum
    of the outline that it has.
    """

    def __init__(self, ctx: Context, file: str, lines: Sequence[str], *, fresh: bool) -> None:
        self.held: set[int] = set()
        self.changed: set[int] = set()
        self.outline = 0
        self._ctx, self._file, self._at = ctx, file, ctx.records.now()
        self._checksums = array("I", map(zlib.crc32, map(str.encode, lines)) if is_tracked(ctx) else ())
        if fresh or not is_tracked(ctx):
            return
        mine = "SELECT checksums, held, outline, at FROM files_sent WHERE agent = :agent AND path = :path AND at > :old"
        for checksums, held, outline, at in ctx.db.rows(mine, self._key()):
            self.outline, self._at = outline, at
            self._compare(array("I", checksums), held)

    def _compare(self, before: Sequence[int], held: bytes) -> None:
        everywhere = range(len(self._checksums))
        for same, old, new in _align(before, self._checksums):
            if same:
                self.held.update(line for line, had in zip(new, held[old.start : old.stop], strict=True) if had)
            elif any(held[max(old.start - 1, 0) : old.stop + 1]):
                self.changed.update(everywhere[max(new.start - _AROUND, 0) : new.stop + _AROUND])
        self.held -= self.changed

    def save(self, sent: Collection[int], outline: str) -> None:
        held = self.held.union(sent)
        row = {"checksums": self._checksums.tobytes(), "outline": checksum(outline) or self.outline, "at": self._at}
        row |= self._key() | {"held": bytes(map(held.__contains__, range(len(self._checksums))))}
        self._ctx.db.rows("DELETE FROM files_sent WHERE at <= :old", row)
        self._ctx.db.rows("REPLACE INTO files_sent VALUES (:agent, :path, :checksums, :held, :outline, :at)", row)

    def _key(self) -> dict[str, str]:
        old = stamp(self._ctx.clock() - timedelta(minutes=_minutes(self._ctx)))
        return {"agent": self._ctx.records.actor, "path": self._file, "old": old}


def is_tracked(ctx: Context) -> bool:
    """Every script and terminal acts as the person, so nothing is assumed about what the person has seen."""
    return not ctx.is_person and not ctx.readonly and _minutes(ctx) > 0


def checksum(text: str) -> int:
    return zlib.crc32(text.encode())


def _minutes(ctx: Context) -> float:
    return ctx.settings.number("reading_memory_minutes", 30, 0, 1_440)


def _align(before: Sequence[int], after: Sequence[int]) -> list[tuple[bool, range, range]]:
    """Stretches of the two versions, and whether each is the same in both."""
    if before == after:
        return [(True, range(len(before)), range(len(after)))]
    head = _in_common(before, after)
    tail = _in_common(before[head:][::-1], after[head:][::-1])
    old, new = range(head, len(before) - tail), range(head, len(after) - tail)
    middle = [(False, old, new)]
    # The comparison can take quadratic time.
    if max(len(old), len(new)) <= _LONGEST_COMPARED:
        steps = SequenceMatcher(None, before[head : old.stop], after[head : new.stop]).get_opcodes()
        middle = [(step == "equal", old[a:b], new[c:d]) for step, a, b, c, d in steps]
    ending = (True, range(old.stop, len(before)), range(new.stop, len(after)))
    return [(True, range(head), range(head)), *middle, ending]


def _in_common(one: Sequence[int], other: Sequence[int]) -> int:
    shorter = min(len(one), len(other))
    return next((place for place in range(shorter) if one[place] != other[place]), shorter)
