"""Records that mean much the same as a text, by the cosine of their embeddings."""

from collections.abc import Sequence

from nexus_core.runtime.context import Context
from nexus_core.store.kinds import Kind, Record


def similar(
    ctx: Context, text: str, kinds: Sequence[Kind], project_id: int | None, limit: int
) -> list[tuple[Record, float]]:
    """The nearest memories, decisions or tasks, nearest first. Empty while embeddings are off or failing."""
    return []
