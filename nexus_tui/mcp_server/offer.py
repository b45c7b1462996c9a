"""Which tools a client is shown, known without the SDK."""

from collections.abc import Iterable
from contextlib import suppress

from nexus_core.errors import NexusError
from nexus_core.runtime import catalog
from nexus_core.runtime.context import Context


def offered(toolsets: Iterable[str], loaded: dict[str, catalog.Entry] | None = None) -> dict[str, catalog.Entry]:
    entries = {entry["name"]: entry for entry in catalog.listed(toolsets)} | (loaded or {})
    if "tavily_research" in entries and not _research_enabled():
        del entries["tavily_research"]
    return entries


def _research_enabled() -> bool:
    from nexus_core.gateway.keys.config import Config

    with suppress(NexusError):  # The call itself will name a setting that is wrong.
        return Config(Context())["research_enabled"]
    return True
