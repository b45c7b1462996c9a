"""What Nexus can learn about an agent's work, in terms that are the same for every client."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

Json = Mapping[str, Any]

What = Literal[
    "started",  # text: why, such as startup, resume or compact
    "asked",  # text: the prompt
    "opened",  # text: the path of a file that it reads or is about to edit
    "edited",  # text: the file's path
    "tried",  # text: a command whose outcome the client does not report
    "ran",  # text: a command that succeeded
    "failed",  # text: a command; detail: its output
    "said",  # text: what the agent wrote to the person
    "compacting",
    "compacted",  # text: the client's summary
    "blocked",  # text: what the agent needs from the person before it can go on
    "paused",  # the turn is over
    "crashed",  # text: the kind of API error, such as rate_limit
    "ended",
]


class Observation(NamedTuple):
    what: What
    text: str = ""
    detail: str = ""


class Report(NamedTuple):
    """One hook call."""

    client: str
    event: str
    session: str
    cwd: str
    transcript: str
    observations: list[Observation]
    pid: str = ""
    subagent: bool = False


class Transcript:
    """Reads one client's log, line by line, and keeps what the lines say about the session itself."""

    def __init__(self) -> None:
        self.session = self.cwd = self.branch = ""
        self.subagent = False
        self.pending: dict[str, tuple[int, Json]] = {}
        """Tool calls that still wait for a result, each with the offset of its line."""

    def observe(self, line: Json, offset: int) -> Iterator[Observation]:
        raise NotImplementedError


# Every format here is internal to its client and changes, so a value of the wrong type counts as missing.


def text_at(source: Any, key: str) -> str:
    value = source.get(key) if isinstance(source, dict) else None
    return value if isinstance(value, str) else ""


def object_at(source: Any, key: str) -> Json:
    value = source.get(key) if isinstance(source, dict) else None
    return value if isinstance(value, dict) else {}


def objects_at(source: Any, key: str) -> list[Json]:
    value = source.get(key) if isinstance(source, dict) else None
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def content_at(source: Any, key: str) -> str:
    """A message's text, whether it is one string or a list of blocks."""
    return text_at(source, key) or "\n".join(
        filter(None, (text_at(block, "text") for block in objects_at(source, key)))
    )
