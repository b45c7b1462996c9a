"""What Nexus can learn about an agent's work, in terms that are the same for every client."""

from typing import Literal, NamedTuple

What = Literal[
    "started",  # text: why, such as startup, resume or compact
    "asked",  # text: the prompt
    "edited",  # text: the file's path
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
    pid: str
    observations: list[Observation]
