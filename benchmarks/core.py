"""Writes and searches beside the reference MCP memory server, and the hook and a one-liner beside bare Python."""

import json
import sys
import time
import uuid
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import psutil

from benchmarks import workspace
from benchmarks.harness import Bench, Figure, Server, medians, note, ratio
from tests.clients import packages

SMALL, LARGE = 10_000, 100_000
ROUNDS = 41


def run(bench: Bench) -> Iterator[Figure]:
    peer = packages.program("server-memory")
    small, large = bench.folder / "small", bench.folder / "large"
    for home, count in ((small, SMALL), (large, LARGE)):
        note(f"writing {count:,} records")
        workspace.fill(home, bench.repo, count)
    graph = _peer_graph(bench.folder / "memory.jsonl")
    with (
        bench.server([bench.nexus, "mcp"], NEXUS_HOME=str(small)) as ours,
        bench.server([bench.nexus, "mcp"], NEXUS_HOME=str(large)) as ours_large,
        bench.server([peer], MEMORY_FILE_PATH=str(graph)) as theirs,
    ):
        yield from _over_mcp(ours, ours_large, theirs)
    yield from _commands(bench, str(small), str(large))


def _peer_graph(path: Path) -> Path:
    """The same text that Nexus holds, in the peer's own file format."""
    with open(path, "w", encoding="utf-8") as file:
        for number, (tool, arguments) in enumerate(workspace.calls(SMALL)):
            texts = [" ".join(value) if isinstance(value, list) else str(value) for value in arguments.values()]
            entity = {"name": f"record {number}", "entityType": tool.rpartition("_")[2], "observations": texts}
            print(json.dumps({"type": "entity", **entity}), file=file)
    return path


def _over_mcp(ours: Server, ours_large: Server, theirs: Server) -> Iterator[Figure]:
    prose = workspace.Prose(seed=2)

    def write(server: Server) -> None:
        title, body = prose.words(4, 10), prose.words(10, 40)
        if server is theirs:
            server.call("create_entities", entities=[{"name": title, "entityType": "task", "observations": [body]}])
        else:
            server.call("nexus_create_task", title=title, description=body)

    servers = {"ours": ours, "large": ours_large, "peer": theirs}
    taken = medians({name: partial(write, server) for name, server in servers.items()}, ROUNDS)
    yield ratio("MCP write / server-memory", taken["ours"], taken["peer"], 0.1)
    yield ratio("MCP write, 100,000 / 10,000 records", taken["large"], taken["ours"], 1.5)

    # Keywords are as frequent here as in the records, apart from "the", "of" and their like, which questions keep.
    # The peer matches only the whole query, so for several words it finds nothing, where Nexus ranks any of them.
    keywords = [word for word in prose.words(2_000, 2_000).split() if word not in prose.vocabulary[:50]]
    for label, queries in (
        ("one keyword", keywords),
        ("three keywords", [" ".join(keywords[start : start + 3]) for start in range(0, 300, 3)]),
        ("a question", [prose.words(6, 8) for _ in range(100)]),
    ):
        searches = {"ours": (ours, "nexus_search", iter(queries)), "peer": (theirs, "search_nodes", iter(queries))}
        taken = medians({name: partial(_search, *search) for name, search in searches.items()}, ROUNDS)
        yield ratio(f"MCP search, {label} / server-memory", taken["ours"], taken["peer"], 0.2)
    assert "task:" in ours.call("nexus_search", query=prose.vocabulary[60], kinds=["task"])
    assert prose.vocabulary[60] in theirs.call("search_nodes", query=prose.vocabulary[60])

    time.sleep(2)
    for size, server in ((SMALL, ours), (LARGE, ours_large)):
        resident = psutil.Process(server.process.pid).memory_info().rss / 1e6
        yield Figure(f"Idle MCP server, {size:,} records", resident, " MB", 120)


def _search(server: Server, tool: str, queries: Iterator[str]) -> None:
    server.call(tool, query=next(queries))


def _commands(bench: Bench, small: str, large: str) -> Iterator[Figure]:
    prose = workspace.Prose(seed=3)

    def payload() -> str:
        start = {"hook_event_name": "SessionStart", "source": "startup", "session_id": str(uuid.uuid4())}
        return json.dumps(start | {"cwd": str(bench.repo)})

    def hook(home: str) -> None:
        # A hook exits 0 whatever happens, so only its output shows that it did the work.
        assert "decision:" in bench.run([bench.nexus, "hook"], payload(), NEXUS_HOME=home)

    def task(home: str) -> None:
        bench.run([bench.nexus, "task", prose.words(4, 10)], NEXUS_HOME=home)

    (bench.repo / "module_0.py").write_text("VALUE = 'changed since the handover'\n", encoding="utf-8")
    for label, action, floor, limit in (("Start hook", hook, "pass", 5), ("nexus task", task, "import typer", 1.7)):
        python = partial(bench.run, [sys.executable, "-c", floor])
        taken = medians({"small": partial(action, small), "large": partial(action, large), "python": python}, ROUNDS)
        yield ratio(f'{label} / python -c "{floor}"', taken["small"], taken["python"], limit)
        yield ratio(f"{label}, 100,000 / 10,000 records", taken["large"], taken["small"], 1.5)
    for size, home in ((SMALL, small), (LARGE, large)):
        peak = bench.peak_megabytes([bench.nexus, "hook"], payload(), NEXUS_HOME=home)
        yield Figure(f"Start hook's peak, {size:,} records", peak, " MB", 40)
