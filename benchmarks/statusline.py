"""The status line beside bare Python, in a project of 10,000 records with a week of fuel readings."""

import itertools
import json
import sys
import time
from collections.abc import Iterator
from datetime import timedelta
from functools import partial

from benchmarks import workspace
from benchmarks.harness import Bench, Figure, medians, note, ratio
from nexus_core.clock import stamp
from nexus_core.insight import fuel_readings
from nexus_core.runtime.context import Context

RECORDS, READINGS, ROUNDS = 10_000, 2_000, 41


def run(bench: Bench) -> Iterator[Figure]:
    home, started = bench.home / ".nexus", int(time.time())
    note(f"writing {RECORDS:,} records")
    workspace.fill(home, bench.repo, RECORDS)
    _fill_readings(str(home))
    bench.run([bench.nexus, "task", "Retry failed invoices", "--status", "in_progress", "--priority", "high"])
    rising = (10 + step / 10 for step in itertools.count())

    def show(used: Iterator[float], *arguments: str) -> None:
        limits = {
            "five_hour": {"used_percentage": next(used), "resets_at": started + 4 * 3_600},
            "seven_day": {"used_percentage": 62, "resets_at": started + 86_400},
        }
        payload = json.dumps({"session_id": "bench", "cwd": str(bench.repo), "rate_limits": limits})
        # The status line exits 0 whatever happens, so only its output shows that it did the work.
        line = bench.run([bench.nexus, "statusline", *arguments], payload)
        assert "week 38% left" in line and "task:" in line

    actions = {
        "with a new reading": partial(show, rising),
        "with nothing new": partial(show, itertools.repeat(10)),
        "chained to echo": partial(show, itertools.repeat(10), "--chain", "echo mine"),
    }
    taken = medians(actions | {"python": partial(bench.run, [sys.executable, "-c", "pass"])}, ROUNDS)
    for name in actions:
        yield ratio(f'Status line {name} / python -c "pass"', taken[name], taken["python"], 4)


def _fill_readings(home: str) -> None:
    with Context(home=home) as ctx, ctx.db.transaction():
        for number in range(READINGS):
            at = stamp(ctx.clock() - timedelta(minutes=5 * (READINGS - number)))
            for window in fuel_readings.WINDOWS:
                left = 100 - 50 * number / READINGS
                fuel_readings.add(
                    ctx, client="claude", window=window, left_percent=left, source="statusline", read_at=at
                )
