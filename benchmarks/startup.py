"""From starting an MCP server to having its tools, beside the reference MCP memory server."""

import shutil
from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Bench, Command, Figure, medians, ratio
from tests.clients import packages

ROUNDS = 21


def run(bench: Bench) -> Iterator[Figure]:
    ours, peer = [bench.nexus, "mcp"], [packages.program("server-memory")]
    bench.run([bench.nexus, "task", "Prune the pear trees"])

    def start(command: Command, tool: str = "", *, stateless: bool = False, home: str = ".nexus") -> None:
        places = {"MEMORY_FILE_PATH": str(bench.folder / "memory.jsonl"), "NEXUS_HOME": str(bench.home / home)}
        with bench.server(command, stateless=stateless, **places) as server:
            if tool:
                server.call(tool)
            server.process.kill()  # How long it takes to leave is not the question.

    def first() -> None:
        shutil.rmtree(bench.home / "new", ignore_errors=True)
        start(ours, home="new")

    for stateless in (False, True):
        start(ours, "nexus_list_tasks", stateless=stateless)
    actions = {
        "handshake": partial(start, ours),
        "stateless": partial(start, ours, stateless=True),
        "first": first,
        "call": partial(start, ours, "nexus_list_tasks"),
        "peer": partial(start, peer),
        "peer's call": partial(start, peer, "read_graph"),
    }
    taken = medians(actions, ROUNDS)
    yield ratio("Start to the tool list, by initialize / server-memory", taken["handshake"], taken["peer"], 1)
    yield ratio("Start to the tool list, by discovery / server-memory", taken["stateless"], taken["peer"], 1)
    yield ratio("The same, a client's first start / server-memory", taken["first"], taken["peer"])
    yield ratio("Start to a tool's answer / server-memory", taken["call"], taken["peer's call"])
