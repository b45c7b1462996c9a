"""Records that mean much the same as a text, by the cosine of their embeddings."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from nexus_core.errors import NexusError
from nexus_core.knowledge import embeddings
from nexus_core.runtime.context import Context
from nexus_core.store.kinds import Kind, Record

if TYPE_CHECKING:
    from nexus_core.store.vectors import Scan

_LEAST = 0.3
_MARGIN = 0.05


class Meaning(NamedTuple):
    """How near one text is to the records of some kinds."""

    scans: dict[str, "Scan"]
    chance: float
    """The cosine that this text has with unrelated ones. It is about 0.1 in some models and 0.7 in others."""
    floor: float
    """The cosine from which a record is related to the text even if they share no word."""
    pending: int


def meaning(ctx: Context, text: str, kinds: Sequence[Kind], project_id: int | None) -> Meaning | None:
    """None while embeddings are off. Records that were written since the last search are embedded first."""
    embedder = embeddings.in_use(ctx)
    if embedder is None or not text.strip():
        return None
    from nexus_core.store import vectors

    with embeddings.session(ctx, embedder) as db:
        (query,) = embeddings.embed(db, embedder, [text[: vectors.TEXT_LIMIT]], ctx.time_left(embeddings.QUERY_WAIT))
        if not ctx.readonly:
            embeddings.catch_up(db, embedder)
        with db.transaction(write=False):
            decoys = db.value("SELECT decoys FROM vector_model WHERE name = :name", {"name": embedder.name})
            if decoys is None:
                return None
            scans = {kind.name: vectors.Scan(db, kind.name, project_id, query) for kind in kinds}
            by_chance = sorted(vectors.cosines(decoys, query).tolist())
            floor = max(_LEAST, by_chance[-1] + _MARGIN)
            return Meaning(scans, by_chance[len(by_chance) // 2], floor, embeddings.waiting(db))


def similar(
    ctx: Context, text: str, kinds: Sequence[Kind], project_id: int | None, limit: int
) -> list[tuple[Record, float]]:
    """The memories, decisions or tasks that are nearer than chance, nearest first.

    It is empty while embeddings are off or failing.
    """
    try:
        found = meaning(ctx, text, kinds, project_id)
    except NexusError:
        found = None
    if found is None:
        return []
    pairs = []
    for kind in kinds:
        cosines = found.scans[kind.name].nearest(found.floor, limit)
        pairs += [(record, min(cosines[record["id"]], 1.0)) for record in ctx.records.load(kind, list(cosines))]
    return sorted(pairs, key=lambda pair: -pair[1])[:limit]
