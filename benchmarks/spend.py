"""`nexus spend` beside ccusage, on generated Claude Code transcripts."""

import json
import random
import shutil
import uuid
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from benchmarks.harness import Bench, Figure, medians, note, ratio
from benchmarks.workspace import Prose
from tests.clients import packages

TIMED, LARGE = 200_000_000, 2_000_000_000
_NAMES = {
    "input": ("input_tokens", "inputTokens"),
    "output": ("output_tokens", "outputTokens"),
    "cache_read": ("cache_read_input_tokens", "cacheReadTokens"),
    "cache_write": ("cache_creation_input_tokens", "cacheCreationTokens"),
}
"""Each count's name in a transcript, and in ccusage's report."""


class Transcripts:
    """Sessions of 10 to 300 replies. A reply takes one to three lines, and then a tool's result of up to 12 KB."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.size = self.replies = 0
        self.totals: Counter[str] = Counter()
        self._pick = random.Random(1)
        prose = Prose()
        self._text = "\n".join(f'    "{prose.words(4, 12)}",' for _ in range(2_000))

    def grow_to(self, size: int) -> None:
        while self.size < size:
            session, project = self._id(), f"project{self._pick.randrange(12)}"
            path = self.folder / "projects" / f"-home-dev-{project}" / f"{session}.jsonl"
            path.parent.mkdir(parents=True, exist_ok=True)
            lines = (json.dumps(line, separators=(",", ":")) + "\n" for line in self._session(session, project))
            self.size += path.write_bytes("".join(lines).encode())

    def _session(self, session: str, project: str) -> Iterator[dict[str, object]]:
        pick = self._pick
        now = datetime(2026, 9, 1, tzinfo=UTC) + timedelta(days=pick.uniform(0, 90))
        model = pick.choice(["claude-opus-4-6", "claude-sonnet-4-6", "claude-haiku-4-5-20251001"])

        def line(type: str, message: dict[str, object], **more: str) -> dict[str, object]:
            where = {"cwd": f"/home/dev/{project}", "sessionId": session, "version": "2.1.358", "gitBranch": "main"}
            when = {"uuid": self._id(), "timestamp": now.isoformat(timespec="milliseconds").replace("+00:00", "Z")}
            head = {"parentUuid": self._id(), "isSidechain": False, "message": {"role": type, **message}}
            return head | more | {"type": type} | when | where

        yield line("user", {"content": self._excerpt(50, 600)})
        for _ in range(pick.randint(10, 300)):
            now += timedelta(seconds=pick.uniform(2, 60))
            counts = dict(zip(_NAMES, map(pick.randrange, (50, 2_000, 150_000, 5_000)), strict=True))
            self.totals.update(counts)
            self.replies += 1
            id = self._id()
            reply = {"id": f"msg_{id}", "model": model, "usage": {_NAMES[name][0]: n for name, n in counts.items()}}
            call = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": self._excerpt(20, 600)}}
            for block in [*({"type": "text", "text": self._excerpt(50, 900)} for _ in range(pick.randint(0, 2))), call]:
                yield line("assistant", reply | {"content": [block]}, requestId=f"req_{id}")
            result = {"type": "tool_result", "tool_use_id": id, "content": self._excerpt(100, 12_000)}
            yield line("user", {"content": [result]})

    def _excerpt(self, shortest: int, longest: int) -> str:
        start = self._pick.randrange(len(self._text) - longest)
        return self._text[start : start + self._pick.randint(shortest, longest)]

    def _id(self) -> str:
        return str(uuid.UUID(int=self._pick.getrandbits(128), version=4))


def run(bench: Bench) -> Iterator[Figure]:
    peer = [packages.program("ccusage"), "claude", "daily", "--json", "--offline"]
    command = [bench.nexus, "spend", "--client", "claude", "--json"]
    logs = Transcripts(bench.home / ".claude")
    logs.grow_to(TIMED)
    note(f"{logs.size / 1e6:,.0f} MB, {logs.replies:,} replies")
    fresh = (str(bench.folder / f"store-{number}") for number in range(100))

    def ours(home: str) -> None:
        assert json.loads(bench.run(command, NEXUS_HOME=home))["totals"] == logs.totals

    def theirs() -> None:
        totals = json.loads(bench.run(peer))["totals"]
        assert {name: totals[names[1]] for name, names in _NAMES.items()} == logs.totals

    taken = medians({"first": lambda: ours(next(fresh)), "repeat": partial(ours, next(fresh)), "peer": theirs}, 7, 1)
    yield ratio("First scan of 200 MB / ccusage", taken["first"], taken["peer"], 5)
    yield ratio("Repeated scan of 200 MB / ccusage", taken["repeat"], taken["peer"], 1)

    if shutil.disk_usage(bench.folder).free < 2 * LARGE:
        raise SystemExit(f"The memory benchmark needs {2 * LARGE / 1e9:.0f} GB free in {bench.folder}.")
    logs.grow_to(LARGE)
    note(f"{logs.size / 1e6:,.0f} MB, {logs.replies:,} replies")
    home = next(fresh)
    yield Figure("Peak memory, first scan of 2 GB", bench.peak_megabytes(command, NEXUS_HOME=home), " MB", 150)
    ours(home)
