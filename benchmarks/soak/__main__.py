"""Runs the soak, prints what happened, and exits 1 if anything was lost or a part could not be run."""

import argparse
import random
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.harness import Bench
from benchmarks.soak import check, disk
from benchmarks.soak.killing import Killer
from benchmarks.soak.writers import EIGHT, Writer
from benchmarks.soak.writes import Script
from tests.models import Models

_PATIENCE = 500
"""Writes. SQLite reuses the space of its log, so some succeed on a full disk."""


class Soak:
    def __init__(self, bench: Bench, seed: int, writers: int) -> None:
        self._bench, self._seed = bench, seed
        kinds = enumerate(EIGHT[:writers])
        self.writers = [kind(bench, Script(n, random.Random(f"{seed} writes {n}"))) for n, kind in kinds]
        self._move_to(bench.folder / "nexus")

    def kill(self, kills: int) -> None:
        killer = Killer(str(self._home), kills, self.writers)
        self._together(lambda each: killer.torment(each, random.Random(f"{self._seed} kills {each.script.number}")))
        for name in dict.fromkeys(writer.name for writer in self.writers):
            writing, other = killer.landed[name, True], killer.landed[name, False]
            print(f"  {name:<20} {writing + other:>5,} kills, {writing:>5,} while it held the write lock")
        writing = sum(count for (_, held), count in killer.landed.items() if held)
        print(f"  {'all':<20} {killer.landed.total():>5,} kills, {writing:>5,} while it held the write lock")

    def move_to_small_disk(self) -> disk.Disk:
        small = disk.Disk(self._bench.folder / "disk", 2 * sum(f.stat().st_size for f in self._home.glob("*")) + 2**26)
        if self._home.exists():
            shutil.copytree(self._home, small.folder / "nexus")
        self._move_to(small.folder / "nexus")
        return small

    def fill(self, small: disk.Disk, times: int) -> None:
        """The writers are at work when the disk fills. Every second time, they are also started anew on it."""
        chance = random.Random(f"{self._seed} disk")
        for time in range(times):
            with small.full(spare=4_096 * chance.randrange(64)):
                self._together(_write_until_refused)
                if time % 2:
                    self.stop()
                    self._together(_write_until_refused)
            self._together(_recover)

    def protect(self, small: disk.Disk) -> None:
        with small.read_only():
            self._together(_write_until_refused)
        self._together(_recover)

    def stop(self) -> None:
        for writer in self.writers:
            writer.stop()

    def problems(self) -> Iterator[str]:
        """Those of the whole run so far. A copy is checked, so that the writers meet the files as they left them."""
        self.stop()
        writes = [write for writer in self.writers for write in writer.script.writes]
        outcomes = Counter(write.outcome for write in writes)
        print("  Writes so far:", ", ".join(f"{count:,} {outcome}" for outcome, count in sorted(outcomes.items())))
        yield from (fault for writer in self.writers for fault in writer.faults)
        for log in self._home.glob("errors.log*"):
            if '  File "' in (text := log.read_text("utf-8", "replace")):
                yield f"Nexus logged a fault of its own: {text[max(text.index('  File ') - 300, 0) :][:2_000]}"
        with tempfile.TemporaryDirectory(dir=self._bench.folder) as folder:
            yield from check.problems(shutil.copytree(self._home, Path(folder, "nexus")), writes)

    def _move_to(self, home: Path) -> None:
        self._home, self._bench.env["NEXUS_HOME"] = home, str(home)

    def _together(self, work: Callable[[Writer], None]) -> None:
        with ThreadPoolExecutor(len(self.writers)) as pool:
            list(pool.map(work, self.writers))


def _write_until_refused(writer: Writer) -> None:
    """Twice, since a front-end's second failure can differ from its first."""
    for _ in range(2):
        if all(writer.write().outcome != "refused" for _ in range(_PATIENCE)):
            writer.faults.append(f"{writer.name} was never refused")


def _recover(writer: Writer) -> None:
    """The very next write must succeed, unless it only had to wait too long for the others."""
    while (write := writer.write()).outcome != "acknowledged":
        if "holding" not in write.reply:
            writer.faults.append(f"{writer.name} did not recover: {write.reply[-2_000:]}")
            return


def _phases(soak: Soak, options: argparse.Namespace, can_mount: bool) -> Iterator[None]:
    """Yields after each, for the store to be checked."""
    print(f"{options.kills:,} kills, seed {options.seed}", flush=True)
    soak.kill(options.kills)
    yield
    if can_mount:
        with closing(soak.move_to_small_disk()) as small:
            print(f"A read-only folder, then a full disk {options.fills} times", flush=True)
            soak.protect(small)
            soak.fill(small, options.fills)
            yield


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description="Try to make Nexus lose a write.")
    parser.add_argument("--kills", type=int, default=1_000)
    parser.add_argument("--fills", type=int, default=10, help="how many times the disk is filled")
    parser.add_argument("--seed", type=int, default=0, help="decides the writes, and the aim and delay of each kill")
    parser.add_argument("--writers", type=int, default=8, choices=range(1, 9), help="the first five all differ")
    options = parser.parse_args(arguments)
    can_mount = disk.enter_namespace()
    # A thread that has seen its moment must not wait for the others.
    sys.setswitchinterval(0.0005)
    problems: dict[str, None] = {}
    with ExitStack() as stack:
        bench = Bench(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nexus-soak-"))).resolve())
        bench.env |= stack.enter_context(Models()).addresses()
        soak = Soak(bench, options.seed, options.writers)
        phases = stack.enter_context(closing(_phases(soak, options, can_mount)))
        stack.callback(soak.stop)
        for _ in phases:
            for problem in soak.problems():
                if problem not in problems:
                    problems[problem] = None
                    print(f"  PROBLEM: {problem}", flush=True)
    if not can_mount:
        print("Not run: the full disk and the read-only folder. `unshare --map-root-user --mount` is not allowed here.")
    print(f"{len(problems):,} problems")
    return int(bool(problems) or not can_mount)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
