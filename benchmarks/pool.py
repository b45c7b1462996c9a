"""A broadcast to 20 agents against one ask, and the pool's memory.

One `nexus mcp` process holds 20 agents, half on each wire format, and the loopback mock takes one second for each
request. Asks and broadcasts take turns for seven rounds after two to warm up, so histories grow as they go, and the
medians are compared. The single ask goes to an agent of each format in turn. Memory is the server's peak resident size
at the end, with both providers' libraries loaded.
"""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.harness import Bench, Figure, medians, ratio
from tests.models import Models, say

AGENTS = 20


def run(bench: Bench) -> Iterator[Figure]:
    with Models() as mock, bench.server([bench.nexus, "mcp", "--toolsets", "nero"], **mock.variables()) as server:
        mock.otherwise = say("The login code looks sound, but its tokens never expire.", delay=1)
        for number in range(AGENTS):
            server.call("nero_spawn", name=f"a{number}", role="Reviews code", model=("mock", "sonnet")[number % 2])
        askee = itertools.cycle(("a0", "a1"))

        def broadcast() -> None:
            answer = server.call("nero_broadcast", message="What did you find?")
            if f"{AGENTS} of {AGENTS} answered" not in answer:
                raise RuntimeError(answer)

        def ask() -> None:
            server.call("nero_ask", agent=next(askee), message="What did you find?")

        times = medians({"broadcast": broadcast, "ask": ask}, rounds=7)
        yield ratio(f"Broadcast to {AGENTS} agents / one ask", times["broadcast"], times["ask"], at_most=1.5)
        yield Figure(f"Memory of a server with {AGENTS} agents", _peak(server.process.pid) / 1e6, " MB", at_most=300)


def _peak(pid: int) -> int:
    """Bytes. Only Linux keeps the peak of a running process; elsewhere this is the present size."""
    status = Path(f"/proc/{pid}/status")
    found = re.search(r"VmHWM:\s*(\d+)", status.read_text("utf-8")) if status.exists() else None
    return int(found[1]) * 1024 if found else psutil.Process(pid).memory_info().rss
