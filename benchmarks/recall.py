"""Recall over 100,000 memories in one project, through a real MCP server, beside a bare numpy scan.

The local model embeds every query and the first 1,000 memories. Embedding them all would take a quarter of an hour,
so each other vector is one of those 1,000 plus noise. A scan costs the same whatever the vectors hold.
"""

import json
import sys
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
import psutil

from benchmarks import workspace
from benchmarks.harness import Bench, Figure, medians, note, ratio
from nexus_core.knowledge import embeddings, memories
from nexus_core.runtime.context import Context
from nexus_core.store import vectors
from nexus_core.work import projects

COUNT, EMBEDDED = 100_000, 1_000
ROUNDS = 41


def run(bench: Bench) -> Iterator[Figure]:
    note(f"writing {COUNT:,} memories")
    with Context(home=str(bench.home / ".nexus"), cwd=str(bench.repo), actor="claude:bench") as ctx:
        matrix = _fill(ctx)
    yield from _over_mcp(bench, matrix)
    yield from _commands(bench)


def _fill(ctx: Context) -> vectors.Floats:
    """Two years of memories, half of them in conversations of 20 turns. Returns their vectors at unit length."""
    prose, start = workspace.Prose(), datetime.now(UTC) - timedelta(minutes=10 * COUNT)
    ctx.db.rows("PRAGMA synchronous=OFF")
    for first in range(0, COUNT, EMBEDDED):
        with ctx.records.change("benchmark"):
            project = projects.ensure(ctx)
            for number in range(first, first + EMBEDDED):
                thread = f"talk {number // 20}" if number // 20 % 2 else None
                when = (start + timedelta(minutes=10 * number)).isoformat()
                memories.remember(ctx, project, content=prose.words(10, 40), thread=thread, created_at=when)
        if not first:
            embeddings.index(ctx)
    real, noise = _stored(ctx), np.random.default_rng(1)
    while batch := vectors.pending(ctx.db, EMBEDDED):
        made = real + noise.normal(0, 0.02, real.shape)
        vectors.save(ctx.db, list(zip(batch, made, strict=False)))
    matrix = _stored(ctx)
    assert len(matrix) == COUNT
    return matrix


def _stored(ctx: Context) -> vectors.Floats:
    blobs = ctx.db.column("SELECT vector FROM vectors")
    matrix = np.frombuffer(b"".join(blobs), np.int8).reshape(len(blobs), -1).astype(np.float32)
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def _over_mcp(bench: Bench, matrix: vectors.Floats) -> Iterator[Figure]:
    prose = workspace.Prose(seed=2)

    def scan() -> None:
        np.argpartition(matrix @ matrix[0], -10)[-10:]

    with bench.server([bench.nexus, "mcp"]) as server:

        def recall(suffix: str = "", *, write: bool = False) -> None:
            if write:
                server.call("nexus_store_memory", content=prose.words(10, 40))
            # These questions keep their most common words, which match most memories. English ones lose theirs.
            text = server.call("nexus_recall_memory", query=prose.words(6, 8) + suffix, k=10)
            assert "memory:" in text and "Only keywords" not in text, text

        for label, action in (
            ("Warm hybrid recall", recall),
            ("The same, naming a month", partial(recall, " last month")),
            ("The same, with a write before each", partial(recall, write=True)),
        ):
            taken = medians({"ours": action, "scan": scan}, ROUNDS)
            yield ratio(f"{label} / numpy scan", taken["ours"], taken["scan"], 10)
        resident = psutil.Process(server.process.pid).memory_info().rss / 1e6
        yield Figure(f"MCP server after recall, {COUNT:,} memories", resident, " MB", 500)


def _commands(bench: Bench) -> Iterator[Figure]:
    prose = workspace.Prose(seed=3)

    def hook() -> None:
        start = {"hook_event_name": "SessionStart", "source": "startup", "session_id": str(uuid.uuid4())}
        assert "memory:" in bench.run([bench.nexus, "hook"], json.dumps(start | {"cwd": str(bench.repo)}))

    def remember() -> None:
        bench.run([bench.nexus, "remember", prose.words(10, 40)])

    for label, action, floor, limit in (
        ("Start hook", hook, "pass", 5),
        ("nexus remember", remember, "import typer", 1.7),
    ):
        taken = medians({"ours": action, "python": partial(bench.run, [sys.executable, "-c", floor])}, ROUNDS)
        yield ratio(f'{label}, {COUNT:,} memories / python -c "{floor}"', taken["ours"], taken["python"], limit)
