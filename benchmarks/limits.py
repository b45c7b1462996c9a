"""Each stated limit refuses quickly, and below the limits ten times the input costs about ten times as much.

Every figure comes from a `nexus` process of its own, in a fresh home, under caps on memory and CPU time.
"""

import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.harness import Bench, Figure
from tests.clients.packages import Unavailable
from tests.limits import capped
from tests.limits.capped import Input, Outcome
from tests.limits.counts import COUNTS
from tests.limits.outside import OUTSIDE
from tests.limits.shapes import SHAPES, Shape
from tests.limits.stated import LIMITS, Limit
from tests.models import Models
from tests.search_services import Services

Runner = Callable[[Input], Outcome]

REFUSAL_SECONDS, GROWTH = 12, 15
"""The longest time limit is 10 s. Sorting and caches make a little more than ten times as much."""
LEAST_SECONDS, LEAST_MEGABYTES = 0.1, 5
"""Start-up varies by about this much, so a smaller cost counts as this."""


def run(bench: Bench) -> Iterator[Figure]:
    if sys.platform != "linux":
        raise Unavailable("only Linux enforces a cap on memory")
    with Models() as models, Services() as services:
        bench.env |= models.variables() | services.addresses() | {"NEXUS_OSV_URL": models.url}
        bench.env |= {"NEXUS_ALLOW_PUBLIC_ADDRESSES": "0", "NEXUS_SANDBOX_DOCKER": str(bench.folder / "no-docker")}
        bench.env["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
        measure = partial(_measure, bench)
        for limit in LIMITS + OUTSIDE + COUNTS:
            yield _refusal(measure, limit)
        for shape in SHAPES:
            yield _growth(measure, shape)


def _measure(bench: Bench, given: Input) -> Outcome:
    try:
        return capped.run(given, bench.repo, bench.env)
    finally:
        shutil.rmtree(bench.home)
        bench.home.mkdir()
        bench.run(["git", "clean", "-qfd"])


def _refusal(measure: Runner, limit: Limit) -> Figure:
    name = f"Refuse: {limit.name}"
    outcomes = [measure(limit.make(size)) for size in (limit.most + 1, limit.most * limit.far)]
    for outcome in outcomes:
        if outcome.code not in (0, 1) or not limit.refuses(outcome.output):
            return Figure(name, float("inf"), " s", REFUSAL_SECONDS, detail=_said(outcome))
    detail = f"{max(each.megabytes for each in outcomes):,.0f} MB, at {limit.most:,} + 1 and x {limit.far:,}"
    return Figure(name, max(each.seconds for each in outcomes), " s", REFUSAL_SECONDS, detail=detail)


def _growth(measure: Runner, shape: Shape) -> Figure:
    """The larger of the factors for time and memory. The sizes take turns, and the cheaper of two runs counts."""
    name = f"Ten times: {shape.name}"
    sizes = (max(shape.size // 1_000, 1), shape.size, 10 * shape.size)
    rounds = [[measure(shape.make(size)) for size in sizes] for _ in range(2)]
    for outcome in rounds[0] + rounds[1]:
        if capped.is_fault(outcome.output) or outcome.code or '"ok": false' in outcome.output:
            return Figure(name, float("inf"), "x", GROWTH, detail=_said(outcome))
    seconds = [min(each.seconds for each in runs) for runs in zip(*rounds, strict=True)]
    megabytes = [min(each.megabytes for each in runs) for runs in zip(*rounds, strict=True)]
    (time, ten_time), (memory, ten_memory) = (
        [max(each - used[0], 0) for each in used[1:]] for used in (seconds, megabytes)
    )
    factor = max(ten_time / max(time, LEAST_SECONDS), ten_memory / max(memory, LEAST_MEGABYTES))
    return Figure(
        name, factor, "x", GROWTH, detail=f"{time:.2f} to {ten_time:.2f} s, {memory:.0f} to {ten_memory:.0f} MB"
    )


def _said(outcome: Outcome) -> str:
    return f"exit {outcome.code}: {' '.join(outcome.output[-200:].split())}"
