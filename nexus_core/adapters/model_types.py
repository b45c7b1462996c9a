"""What goes to a model and what comes back, in terms that belong to no provider and no library."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Message = dict[str, Any]
"""One of these. They are stored as they are, so a history outlasts a change of provider or of library.

    {"role": "user", "text": ...}
    {"role": "assistant", "text": ..., "calls": [{"id": ..., "name": ..., "arguments": {...}}]}
    {"role": "tool", "id": ..., "name": ..., "text": ..., "failed": false}

Keys that start with an underscore, `_images` and `_native`, last for one turn and are never stored.
"""
Provider = Literal["anthropic", "openai", "lmstudio", "ollama", "dashscope"]
Trouble = Literal["key", "model", "quota", "rate", "overload", "unreachable", "cut", "context", "tools", "rejected"]
LOCAL_SERVERS = {"lmstudio": "http://localhost:1234", "ollama": "http://localhost:11434"}


@dataclass(frozen=True)
class Endpoint:
    """One model at one address. `context` is how many tokens a request and its reply may have together."""

    provider: Provider
    model: str
    url: str
    context: int
    key: str = field(default="", repr=False)

    @property
    def is_local(self) -> bool:
        return self.provider in ("lmstudio", "ollama")


class Image(NamedTuple):
    data: bytes
    media_type: str


class Request(NamedTuple):
    instructions: str
    messages: list[Message]
    tools: list[dict[str, Any]]
    """Each has `name`, `description` and `parameters`."""
    max_tokens: int
    extra: dict[str, Any]
    """More fields for the request's body."""


@dataclass
class Response:
    """Filled in as the reply arrives, so that it holds what there was when a request fails or is cancelled."""

    text: str = ""
    calls: list[dict[str, Any]] = field(default_factory=list)
    """`arguments` is left as a string where it is not a JSON object."""
    finish: str = ""
    """stop, tool_call, length, content_filter or error."""
    usage: dict[str, int] = field(default_factory=dict)
    """As the provider reported it: input without cached tokens, output, cache_read and cache_write."""
    native: Any = None
    """The library's own form, with any thinking blocks, which must go back unchanged within a turn."""


class ModelFailure(Exception):
    def __init__(self, trouble: Trouble, detail: str, retry_after: float | None = None) -> None:
        super().__init__(detail)
        self.trouble, self.retry_after = trouble, retry_after
