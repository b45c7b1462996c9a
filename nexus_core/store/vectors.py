"""Records' embeddings, and scanning them.

A vector is stored as one signed byte for each dimension. That moves a cosine by about 0.002, and takes a quarter of
the disk, memory and loading time of floats. Triggers queue new and edited records, and drop outdated vectors.
"""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nexus_core.store.database import Database
from nexus_core.store.kinds import KINDS

FIELDS = {
    "memory": ("key", "content", "situation", "action", "outcome"),
    "decision": ("decision", "rationale"),
    "task": ("title", "description"),
}
"""What is embedded of each kind. The triggers in the migration watch the same columns."""
TEXT_LIMIT = 1_500
"""Characters. Small models read little more than this."""

_CHUNK = 512
_BLOCK = 2_048
_SCOPES_KEPT = 8

Floats = NDArray[np.float32]


class Pending(NamedTuple):
    seq: int
    kind: str
    text: str


def encode(vector: Sequence[float]) -> bytes:
    values = np.asarray(vector, np.float32)
    return np.rint(values * (127 / (np.abs(values).max() or 1))).astype(np.int8).tobytes()


def cosines(blob: bytes, query: Sequence[float]) -> Floats:
    """The query's cosine to each of several encoded vectors."""
    matrix = np.frombuffer(blob, np.int8).reshape(-1, len(query))
    return _dots(matrix, query) / _lengths(matrix)


def start(db: Database, name: str, decoys: bytes, *, afresh: bool) -> None:
    """Turn embeddings on, and queue each record that has none."""
    with db.transaction():
        if afresh:
            db.rows("DELETE FROM vectors")
            db.rows("DELETE FROM vector_queue")
        db.rows("REPLACE INTO vector_model VALUES (1, :name, :decoys)", {"name": name, "decoys": decoys})
        for kind in FIELDS:
            db.rows(
                f"INSERT OR IGNORE INTO vector_queue (kind, id) SELECT :kind, id FROM {KINDS[kind].table}"
                " WHERE id NOT IN (SELECT id FROM vectors WHERE kind = :kind)",
                {"kind": kind},
            )


def pending(db: Database, limit: int) -> list[Pending]:
    """The records that were queued last."""
    found = []
    with db.transaction(write=False):
        for row in db.rows("SELECT * FROM vector_queue ORDER BY seq DESC LIMIT :limit", {"limit": limit}):
            columns = ", ".join(f'substr("{name}", 1, {TEXT_LIMIT})' for name in FIELDS[row["kind"]])
            (texts,) = db.rows(f"SELECT {columns} FROM {KINDS[row['kind']].table} WHERE id = :id", {"id": row["id"]})
            found.append(Pending(row["seq"], row["kind"], "\n".join(dict.fromkeys(filter(None, texts)))[:TEXT_LIMIT]))
    return found


def save(db: Database, made: Sequence[tuple[Pending, Sequence[float] | None]]) -> None:
    """Take records off the queue, with their vectors. One that was edited or deleted meanwhile gets none."""
    with db.transaction():
        for item, vector in made:
            if vector is not None:
                db.rows(
                    "REPLACE INTO vectors (kind, id, project_id, vector) SELECT q.kind, q.id, r.project_id, :vector"
                    f" FROM vector_queue q JOIN {KINDS[item.kind].table} r ON r.id = q.id WHERE q.seq = :seq",
                    {"seq": item.seq, "vector": encode(vector)},
                )
            db.rows("DELETE FROM vector_queue WHERE seq = :seq", {"seq": item.seq})


class Scan:
    """A query's cosine to every vector of one kind, in one project or in all."""

    def __init__(self, db: Database, kind: str, project_id: int | None, query: Sequence[float]) -> None:
        blocks = _current(db, kind, project_id, len(query))
        self._ids = np.concatenate([block.ids for block in blocks])
        self._cosines = np.concatenate([_dots(block.matrix, query) / block.lengths for block in blocks])

    def nearest(self, floor: float, limit: int) -> dict[int, float]:
        """Cosines by id, nearest first."""
        places = np.flatnonzero(self._cosines >= floor)
        if len(places) > limit:
            places = places[np.argpartition(-self._cosines[places], limit)[:limit]]
        return self._by_id(places[np.argsort(-self._cosines[places], kind="stable")])

    def of(self, ids: Sequence[int]) -> dict[int, float]:
        return self._by_id(np.flatnonzero(np.isin(self._ids, ids)))

    def _by_id(self, places: NDArray[np.intp]) -> dict[int, float]:
        return dict(zip(self._ids[places].tolist(), self._cosines[places].tolist(), strict=True))


class _Block(NamedTuple):
    """Vectors are held in blocks, oldest first, so that a new one copies only the last block."""

    seqs: NDArray[np.int64]
    ids: NDArray[np.int64]
    matrix: NDArray[np.int8]
    lengths: Floats


class _Held(NamedTuple):
    blocks: list[_Block]
    schema: int
    """SQLite's schema version, which a restore raises."""
    deleted: int
    """How many vectors the whole store has ever lost. It is ten times as quick to count as those of one project."""


_held: dict[tuple[str, str, int | None, int], _Held] = {}
_lock = threading.Lock()


def _current(db: Database, kind: str, project_id: int | None, width: int) -> list[_Block]:
    """The vectors as they are in the store now. A long-lived process reads only those that are new to it."""
    where = "kind = :kind" + (" AND project_id = :project" if project_id is not None else "")
    params = {"kind": kind, "project": project_id}
    key = (db.path, kind, project_id, width)
    with _lock, db.transaction(write=False):
        schema = db.value("PRAGMA schema_version")
        deleted = db.last_id("vectors") - db.value("SELECT count(*) FROM vectors")
        held = _held.pop(key, _Held([], schema, deleted))
        blocks = list(held.blocks) if held.schema == schema else []
        last = int(blocks[-1].seqs[-1]) if blocks else 0
        newest = db.value(f"SELECT vector FROM vectors WHERE seq = :last AND {where}", params | {"last": last})
        # If the last one that was read has changed, the store may have been replaced or indexed afresh.
        if blocks and newest != blocks[-1].matrix[-1].tobytes():
            blocks, last = [], 0
        # Without a project, no index gives the order, and the plus sign makes SQLite walk the table once.
        walk = where if project_id is not None else f"+{where}"
        sql = f"SELECT seq, id, vector FROM vectors WHERE {walk} AND seq > :last ORDER BY seq LIMIT {_BLOCK}"
        while rows := db.rows(sql, params | {"last": last}):
            block, last = _decode(rows, width), rows[-1][0]
            if blocks and len(blocks[-1].seqs) + len(rows) <= _BLOCK:
                pair = [blocks.pop(), block]
                block = _Block(*(np.concatenate(column) for column in zip(*pair, strict=True)))
            blocks.append(block)
        size = sum(len(block.seqs) for block in blocks)
        if deleted != held.deleted and size != db.value(f"SELECT count(*) FROM vectors WHERE {where}", params):
            blocks = _only(blocks, np.array(db.column(f"SELECT seq FROM vectors WHERE {where}", params), np.int64))
        _held[key] = _Held(blocks, schema, deleted)
        if len(_held) > _SCOPES_KEPT:
            del _held[next(iter(_held))]
    return blocks or [_decode([], width)]


def _only(blocks: list[_Block], seqs: NDArray[np.int64]) -> list[_Block]:
    """The blocks without deleted vectors. None is left empty."""
    alive = np.isin(np.concatenate([block.seqs for block in blocks]), seqs)
    masks = np.split(alive, np.cumsum([len(block.seqs) for block in blocks])[:-1])
    return [
        block if mask.all() else _Block(block.seqs[mask], block.ids[mask], block.matrix[mask], block.lengths[mask])
        for block, mask in zip(blocks, masks, strict=True)
        if mask.any()
    ]


def _decode(rows: Sequence[Sequence[object]], width: int) -> _Block:
    seqs, ids, blobs = zip(*rows, strict=True) if rows else ((), (), ())
    matrix = np.frombuffer(b"".join(blobs), np.int8).reshape(len(rows), width)
    return _Block(np.array(seqs, np.int64), np.array(ids, np.int64), matrix, _lengths(matrix))


def _lengths(matrix: NDArray[np.int8]) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float32).clip(1))


def _dots(matrix: NDArray[np.int8], query: Sequence[float]) -> Floats:
    """Against the query at unit length. Each chunk becomes floats while it is in the processor's cache."""
    unit = np.asarray(query, np.float32)
    unit = unit / (np.linalg.norm(unit) or 1)
    dots = np.empty(len(matrix), np.float32)
    for first in range(0, len(matrix), _CHUNK):
        dots[first : first + _CHUNK] = matrix[first : first + _CHUNK].astype(np.float32) @ unit
    return dots
