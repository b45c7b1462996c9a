"""The durable engine, on its default SQLite file.

- **Scaling:** 40 jobs that each run `sleep 1`, on one `nexus worker --slots 1` and then on four. The time runs from
  queueing the first to the end of the last.
- **Cost per step:** a workflow of 100 steps that call `nexus_version`, beside the same graph on bare DBOS: a workflow
  that queues one child with one step for each node and collects it with `wait_first` and `get_result`. Both use JSON,
  SQLite in WAL mode, 8 slots and the same polling, and wake their queue. Ours also restores rights, validates,
  masks and records the call, and looks sooner when a child ends in the same worker. Each figure is the median of 5
  interleaved runs, as a line and as 100 steps side by side, in the worker's processor time and on the clock. A plain
  DBOS step, which has no queue and so cannot run in parallel or elsewhere, is shown for scale.
- **Memory:** the resident size of a worker left idle after all of those runs.
- **Overlap scan:** the most worktrees that one scan takes, each with an uncommitted edit that conflicts with one other,
  beside `git status` in each of them. Medians of 5 interleaved runs.
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

from benchmarks.harness import Bench, Command, Figure, medians, note, ratio
from nexus_core.automation import actions, background, workflows
from nexus_core.automation.engine import crew, jobs
from nexus_core.insight import overlap_scan
from nexus_core.runtime.context import Context

JOBS, STEPS, ROUNDS = 40, 100, 5


def run(bench: Bench) -> Iterator[Figure]:
    with patch.dict(os.environ, bench.env, clear=True):
        one, four = (_batch(bench, workers) for workers in (1, 4))
        detail = f"{one:.1f} s / {four:.1f} s"
        yield Figure(f"{JOBS} one-second jobs: four workers against one", one / four, "x", at_least=3.2, detail=detail)
        yield from _steps(bench)
        yield _overlaps(bench)


@contextmanager
def _started(bench: Bench, command: Command, home: Path) -> Iterator["subprocess.Popen[str]"]:
    """A program that prints a line when it is ready."""
    env, pipe = bench.env | {"NEXUS_HOME": str(home), "NEXUS_UPKEEP": "0"}, subprocess.PIPE
    with subprocess.Popen(command, cwd=bench.repo, env=env, stdin=pipe, stdout=pipe, encoding="utf-8") as process:
        try:
            assert process.stdout and process.stdout.readline()
            yield process
        finally:
            process.terminate()


def _batch(bench: Bench, workers: int) -> float:
    note(f"{JOBS} jobs, {workers} at a time")
    home = bench.folder / f"workers-{workers}"
    with ExitStack() as stack, Context(home=str(home), cwd=str(bench.repo)) as ctx:
        for _ in range(workers):
            stack.enter_context(_started(bench, [bench.nexus, "worker", "--slots", "1"], home))
        jobs.page(ctx)
        began = time.perf_counter()
        queued = [jobs.start(ctx, actions.run_command, {"command": "sleep 1"}, title="") for _ in range(JOBS)]
        seconds = _until_idle(ctx) - began
        ended = [jobs.get(ctx, job["id"]) for job in queued]
    assert {job["status"] for job in ended} == {"done"} and len({job["worker"] for job in ended}) == workers
    return seconds


def _until_idle(ctx: Context) -> float:
    with jobs.opened(ctx) as db:
        while crew.unfinished(db):
            time.sleep(0.05)
    return time.perf_counter()


def _steps(bench: Bench) -> Iterator[Figure]:
    home = bench.folder / "steps"
    with (
        _started(bench, [bench.nexus, "worker"], home) as worker,
        _started(bench, [sys.executable, "-c", _BARE, bench.folder / "bare.db", str(STEPS)], home) as peer,
        Context(home=str(home), cwd=str(bench.repo)) as ctx,
    ):

        def ours(shape: str) -> float:
            needs = [[n - 1] if n and shape == "line" else [] for n in range(STEPS)]
            steps = [{"id": n, "tool": "nexus_version", "needs": needs[n]} for n in range(STEPS)]
            began = time.perf_counter()
            id = workflows.execute(ctx, steps=steps)["id"]
            seconds = _until_idle(ctx) - began
            assert jobs.get(ctx, id)["status"] == "done"
            return seconds

        def bare(shape: str) -> float:
            assert peer.stdin and peer.stdout
            print(shape, file=peer.stdin, flush=True)
            return float(peer.stdout.readline())

        costs = {}
        for shape, label in (("line", "in a line"), ("fan", "side by side")):
            note(f"{STEPS} steps {label}")
            rounds = [(_cost(worker, ours, shape), _cost(peer, bare, shape)) for _ in range(ROUNDS + 1)][1:]
            for measure in ("processor", "clock"):
                costs[shape, measure] = [statistics.median(pair[side][measure] for pair in rounds) for side in (0, 1)]
                yield ratio(f"A step {label} / bare DBOS, {measure} time", *costs[shape, measure], at_most=1.5)
        plain = statistics.median(_cost(peer, bare, "plain")["processor"] for _ in range(ROUNDS))
        yield ratio("A step / a DBOS step with no queue, processor time", costs["line", "processor"][0], plain)

        assert not background.list_workers(ctx)["items"][0]["jobs"]
        idle = psutil.Process(worker.pid)
        yield Figure("An idle worker's share of one core", idle.cpu_percent(5), "%")
        yield Figure("An idle worker's memory", idle.memory_info().rss / 1e6, " MB", at_most=200)


def _cost(process: "subprocess.Popen[Any]", work: Callable[[str], float], shape: str) -> dict[str, float]:
    before = sum(psutil.Process(process.pid).cpu_times()[:2])
    seconds = work(shape)
    return {"clock": seconds / STEPS, "processor": (sum(psutil.Process(process.pid).cpu_times()[:2]) - before) / STEPS}


def _overlaps(bench: Bench) -> Figure:
    folders = [bench.repo, *(bench.folder / f"worktree-{n}" for n in range(1, overlap_scan.MOST_WORKTREES))]
    note(f"{len(folders)} worktrees")
    for number, folder in enumerate(folders):
        if number:
            bench.run(["git", "worktree", "add", folder])
        (folder / f"module_{number // 2}.py").write_text(f"VALUE = 'from {number}'\n", encoding="utf-8")
    with Context(cwd=str(bench.repo)) as ctx:
        assert overlap_scan.find_overlaps(ctx)["total"] == len(folders) // 2
        contenders = {
            "scan": lambda: overlap_scan.find_overlaps(ctx),
            "status": lambda: [bench.run(["git", "-C", folder, "status"]) for folder in folders],
        }
        taken = medians(contenders, ROUNDS, warm_up=0)
    return ratio(f"An overlap scan of {len(folders)} worktrees / git status in each", taken["scan"], taken["status"])


_BARE = """
import sqlite3, sys, time
from dbos import DBOS, DBOSPortableJSONSerializer

path, size = sys.argv[1], int(sys.argv[2])
sqlite3.connect(path).execute("PRAGMA journal_mode=WAL").connection.close()
DBOS(config={"name": "bare", "system_database_url": f"sqlite:///{path}", "log_level": "ERROR",
             "serializer": DBOSPortableJSONSerializer()})

@DBOS.step()
def step(n):
    return {"n": n}

@DBOS.workflow()
def node(n):
    return step(n)

@DBOS.workflow()
def graph(shape):
    if shape == "plain":
        return [step(n) for n in range(size)]
    for group in [range(size)] if shape == "fan" else [[n] for n in range(size)]:
        running = []
        for n in group:
            running.append(DBOS.enqueue_workflow("jobs", node, n))
            DBOS.wake_queue("jobs")
        while running:
            ended = DBOS.wait_first(running, polling_interval_sec=0.02)
            ended.get_result()
            running.remove(ended)
            if running:
                DBOS.wake_queue("jobs")

DBOS.launch()
DBOS.register_queue("jobs", worker_concurrency=8, polling_interval_sec=0.2)
print("ready", flush=True)
for line in sys.stdin:
    began = time.perf_counter()
    graph(line.strip())
    print(time.perf_counter() - began, flush=True)
"""
