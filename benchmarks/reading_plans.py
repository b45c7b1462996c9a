"""Reading plans beside `git grep`, on a repository of 5,000 files.

The files are real code: the first 5,000 Python files, by path, of the packages installed beside Nexus, in one commit.
A plan is asked of a running `nexus mcp`, as an agent asks for it, with `fresh` so that it does all its work and sends
all its text. Five tasks take turns. The peer is `git grep -i` for one word of the same task, which reads every file
once and ranks nothing. A plan from a new process is shown too; most of its time is Python starting.

Memory is the peak of one `nexus read`, less that in an empty repository, at 1,250 and at 5,000 files. The figure is
its growth divided by the growth in bytes, so 1 means in proportion.
"""

import itertools
import shutil
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import typer

from benchmarks.harness import Bench, Figure, medians, note, ratio

FILES, ROUNDS = 5_000, 25
TASKS = {
    "retry the request when the connection times out": "retry",
    "fix the default value of a boolean option in help text": "boolean",
    "parse_args drops an empty string argument": "parse_args",
    "the cache is not cleared when a file changes": "cache",
    "report the line number of an invalid escape sequence": "escape",
}


def run(bench: Bench) -> Iterator[Figure]:
    packages = Path(typer.__file__).parents[1]
    sources = sorted(packages.rglob("*.py"))[:FILES]
    if len(sources) < FILES:
        raise SystemExit(f"Only {len(sources):,} Python files are installed. Install Nexus with its dev extra.")
    read = [bench.nexus, "read", next(iter(TASKS)), "--budget", "8000"]
    bench.run(["git", "rm", "-rq", "."])
    bench.run(read)
    empty = bench.peak_megabytes(read)
    sizes, first, repeated = [], [], []
    for part in (sources[::4], sources):
        note(f"indexing {len(part):,} files")
        sizes.append(_commit(bench, packages, part))
        shutil.rmtree(bench.home / ".nexus" / "cache")
        began = time.perf_counter()
        first.append(bench.peak_megabytes(read) - empty)
        indexing = time.perf_counter() - began
        bench.run(read)
        repeated.append(bench.peak_megabytes(read) - empty)

    tasks, words = itertools.cycle(TASKS), itertools.cycle(TASKS.values())
    with bench.server([bench.nexus, "mcp"]) as server:

        def plan() -> None:
            assert "\n## " in server.call("nexus_optimize_tokens", task=next(tasks), budget=8_000, fresh=True)

        actions = {"plan": plan, "grep": lambda: bench.run(["git", "grep", "-i", next(words)])}
        others = {"process": lambda: bench.run(read), "start": lambda: bench.run([bench.nexus, "tasks"])}
        taken = medians(actions | others, ROUNDS, warm_up=len(TASKS))
    yield ratio("Repeated plan over MCP / git grep", taken["plan"], taken["grep"], 3)
    yield ratio("Repeated `nexus read`, start-up included / git grep", taken["process"], taken["grep"])
    yield ratio("Repeated `nexus read` / `nexus tasks`", taken["process"], taken["start"])
    yield ratio(f"First plan, indexing {sizes[1] / 1e6:.0f} MB / git grep", indexing, taken["grep"])
    for name, (small, large) in (("first", first), ("repeated", repeated)):
        detail = f"{small:.0f} MB, then {large:.0f} MB, for {sizes[1] / sizes[0]:.1f} times the bytes"
        growth = large / small / (sizes[1] / sizes[0])
        yield Figure(f"Growth of a {name} plan's memory / of the repository", growth, "x", 1, detail=detail)


def _commit(bench: Bench, packages: Path, sources: Sequence[Path]) -> int:
    for source in sources:
        target = bench.repo / source.relative_to(packages)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, target)
    bench.run(["git", "add", "-A"])
    bench.run(["git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "commit", "-qm", "Add code"])
    return sum(source.stat().st_size for source in sources)
