"""Reading model calls out of a client's log, from where the last reading stopped.

Logs run to gigabytes, nearly all of it text that is of no use here. Each client's reader declares the few fields
that it needs, and msgspec checks those and steps over the rest without building it.
"""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from typing import Annotated, Any, BinaryIO, ClassVar, NamedTuple

import msgspec

LINE_LIMIT = 32 * 2**20

Count = Annotated[int, msgspec.Meta(ge=0, le=10**12)]
Name = Annotated[str, msgspec.Meta(max_length=4_096)]


class Call(NamedTuple):
    """One request to a model. `input` leaves out cached tokens, and `output` includes thinking."""

    key: str
    """The same wherever this call is logged, and for no other call."""
    session: str
    cwd: str
    model: str
    at: int
    input: int
    output: int
    cache_read: int
    cache_write: int
    cache_write_1h: int = 0
    """The part of `cache_write` that is kept for an hour, and costs more."""
    mark: str = ""
    replays: str = ""
    forked_at: int = 0
    """For logs without call ids: this is a copy if a call made by `forked_at` has `replays` as its `mark`."""


class Reader:
    """One pass over a log.

    Args:
        state: What an earlier pass knew when it stopped. The reader keeps it up to date.
    """

    line: ClassVar[type[Any]]
    """The fields to decode from each line. It has `type`."""
    types: ClassVar[frozenset[str]]
    """The types of line that the client is known to write."""

    def __init__(self, path: str, offset: int, state: dict[str, Any]) -> None:
        self.path, self.offset, self.state = path, offset, state
        self.unreadable = self.unknown = 0
        self.unfinished = False

    def calls_in(self, line: Any) -> Iterable[Call]:
        """Raises ValueError for a line that makes no sense."""
        raise NotImplementedError

    def read(self, file: BinaryIO) -> Iterator[Call]:
        """`offset` ends up after the last whole line, so one that is still being written is read again next time."""
        decode = msgspec.json.Decoder(self.line, strict=False).decode
        file.seek(self.offset)
        oversized = False
        for raw in iter(partial(file.readline, LINE_LIMIT), b""):
            was_oversized, oversized = oversized, len(raw) == LINE_LIMIT and not raw.endswith(b"\n")
            if oversized or was_oversized:
                self.unreadable += not was_oversized
            else:
                try:
                    try:
                        line = decode(raw)
                    except ValueError:
                        line = self.decode_leniently(raw)
                    self.unknown += line.type not in self.types
                    yield from self.calls_in(line)
                except (ValueError, RecursionError):
                    if raw.strip() and not raw.endswith(b"\n"):
                        self.unfinished = True
                        return
                    self.unreadable += bool(raw.strip())
            self.offset += len(raw)

    def decode_leniently(self, raw: bytes) -> Any:
        """JavaScript cuts strings between the halves of an emoji, which is JSON to Python but not to msgspec."""
        return msgspec.convert(json.loads(raw.decode("utf-8-sig", errors="replace")), self.line, strict=False)


def seconds(timestamp: str) -> int:
    """Since the epoch. Clients write UTC."""
    moment = datetime.fromisoformat(timestamp)
    if not 2000 < moment.year < 3000:
        raise ValueError(timestamp)
    return int(moment.timestamp()) if moment.tzinfo else seconds(moment.isoformat() + "Z")
