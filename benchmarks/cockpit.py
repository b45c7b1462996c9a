"""The installed cockpit in a pseudo-terminal: on the demo's data, and with a long-used project's added to it.

A key's time runs until the screen has stopped changing, so it includes what is loaded after the first frame.
"""

import re
import statistics
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import partial

from benchmarks.harness import Bench, Figure, note, ratio
from benchmarks.terminal import Terminal
from benchmarks.workspace import Prose
from nexus_core import clock
from nexus_core.knowledge.decisions import link_decisions, record_decision
from nexus_core.runtime.context import Context
from nexus_core.setup import demo
from nexus_core.work import projects
from nexus_core.work.log import log_activity
from nexus_core.work.tasks import create_task
from nexus_tui.app import Cockpit

EVENTS, CARDS, DECISIONS = 100_000, 1_000, 2_000
ROUNDS, STARTS, IDLE_SECONDS, PAGES = 5, 7, 30, 15
SCREENS = {place.title: place.key for place in Cockpit.DESTINATIONS if place.key}
_PAGE_DOWN, _PAGE_UP = "\x1b[6~", "\x1b[5~"


class Workspace:
    def __init__(self, bench: Bench, name: str) -> None:
        folder = bench.folder / name
        self._home, self._repository = demo.build(folder, clock.system_clock())
        self._command, self._env = [bench.nexus], bench.env | {"HOME": str(folder), "NEXUS_HOME": self._home}

    def context(self) -> Context:
        return Context(home=self._home, cwd=self._repository)

    def start(self) -> Terminal:
        return Terminal(self._command, self._repository, self._env)

    @contextmanager
    def opened(self) -> Iterator[Terminal]:
        with self.start() as terminal:
            terminal.until_still()
            yield terminal


def run(bench: Bench) -> Iterator[Figure]:
    note(f"writing {EVENTS:,} events, {CARDS:,} open cards and {DECISIONS:,} decisions")
    small, large = Workspace(bench, "small"), Workspace(bench, "large")
    with large.context() as ctx:
        _fill(ctx)
    yield _first_paint(bench, large)
    yield from _keys(small, large)
    yield from _idle(large)
    yield from _outside_writes(large)
    yield from _scrolling(large)


def _fill(ctx: Context) -> None:
    prose, now = Prose(), ctx.clock()
    pick = prose.random
    with ctx.db.transaction():
        for _ in range(CARDS):
            status = pick.choices(["backlog", "in_progress", "review"], [8, 1, 1])[0]
            create_task(ctx, title=prose.words(4, 10), description=prose.words(10, 40), status=status)
        ids: list[int] = []
        for number in range(DECISIONS):
            ids.append(record_decision(ctx, decision=prose.words(4, 10), rationale=prose.words(10, 40))["id"])
            if number % 2:
                link_decisions(ctx, from_=ids[-1], to=pick.choice(ids[:-1]), rel="depends_on")
        # Captured work, one line every five seconds up to now. Only the log reads these, so they need no records.
        line = {"actor": "claude:1a2b", "operation": "capture", "type": "agent", "subject": "session:1", "undoable": 0}
        project = projects.ensure(ctx, None)["id"]
        for left in range(EVENTS, 0, -1):
            at = clock.stamp(now - timedelta(seconds=5 * left))
            ctx.db.insert("events", line | {"at": at, "project_id": project, "message": f"Edited module_{left}.py"})


def _first_paint(bench: Bench, large: Workspace) -> Figure:
    ours, theirs = [], []
    for _ in range(STARTS):
        with large.start() as terminal:
            ours.append(terminal.until(lambda text: "▌" in text))
        began = time.perf_counter()
        bench.run([sys.executable, "-c", "import textual.app"])
        theirs.append(time.perf_counter() - began)
    return ratio("First paint with cards / import textual.app", statistics.median(ours), statistics.median(theirs), 3)


def _keys(small: Workspace, large: Workspace) -> Iterator[Figure]:
    times: dict[str, dict[Workspace, list[float]]] = defaultdict(lambda: defaultdict(list))
    first, *others = SCREENS
    steps = [
        *((f"Open {title} for the first time", SCREENS[title]) for title in others),
        *((f"Switch back to {title}", SCREENS[title]) for title in (*others, first)),
        *(("Move a card", key) for key in "LHLH"),
    ]
    for _ in range(ROUNDS):
        with small.opened() as one, large.opened() as other:
            for name, key in steps:
                times[name][small].append(one.press(key).until_still())
                times[name][large].append(other.press(key).until_still())
    for name, taken in times.items():
        yield ratio(f"{name}: large / demo", statistics.median(taken[large]), statistics.median(taken[small]), 2)


def _idle(large: Workspace) -> Iterator[Figure]:
    """One cockpit rests on each screen. The last has opened them all, and is the one whose memory is read."""
    with ExitStack() as stack:
        resting = {title: stack.enter_context(large.opened()) for title in reversed(SCREENS)}
        first, *others = SCREENS
        for title in others:
            resting[title].press(SCREENS[title]).until_still()
        for title in (*others, first):
            resting[first].press(SCREENS[title]).until_still()
        before, began = {title: resting[title].cpu_seconds() for title in SCREENS}, time.perf_counter()
        time.sleep(IDLE_SECONDS)
        for title in SCREENS:
            share = (resting[title].cpu_seconds() - before[title]) / (time.perf_counter() - began)
            yield Figure(f"Idle on {title}, share of a core", 100 * share, "%", 1)
        yield Figure("Idle memory, after opening every screen", resting[first].megabytes(), " MB", 200)


def _selection(text: str) -> str:
    found = re.search(r"▌([^┃│]*)", text)
    return found[1].strip(" ▁▂▃▄▅▆▇") if found else ""


def _outside_writes(large: Workspace) -> Iterator[Figure]:
    """Each new card is more urgent than the selected one, so it goes in above it."""
    with large.opened() as terminal, large.context() as ctx:
        terminal.press("jjjj").until_still()
        selected, waits, moves = _selection(terminal.text), [], 0
        for number in range(10):
            time.sleep(0.04 * number)
            before = re.findall(r"Backlog [\d,]+", terminal.press().text)
            create_task(ctx, title=f"Urgent {number}", priority=2)
            waits.append(terminal.until(partial(_differs, partial(re.findall, r"Backlog [\d,]+"), before)))
            moves += not selected or _selection(terminal.text) != selected
    yield Figure("An outside write appears, slowest of 10", max(waits), " s", 1)
    yield Figure("Times that it moved the selection", moves, at_most=0)


def _differs(read: Callable[[str], object], before: object, text: str) -> bool:
    return bool(read(text)) and read(text) != before


def _scrolling(large: Workspace) -> Iterator[Figure]:
    """Pages down from the top, to the end, and pages up from there, where reading a page costs most."""
    keys = [*[_PAGE_DOWN] * PAGES, "G", *[_PAGE_UP] * PAGES]
    with large.opened() as terminal, _writing(large):
        for name, screen in (("cards", "Command"), ("log", "Log")):
            terminal.press(SCREENS[screen]).until(lambda text, name=name: ("Events" in text) == (name == "log"))
            terminal.press("j").until(lambda text: bool(_selection(text)))
            waits = []
            for key in keys:
                before = _selection(terminal.press().text)
                waits.append(terminal.press(key).until(partial(_differs, _selection, before)))
            slowest = f"slowest {1000 * max(waits):,.0f} ms"
            median = 1000 * statistics.median(waits)
            yield Figure(f"Scroll the {name} by a page during 20 writes a second", median, " ms", detail=slowest)


@contextmanager
def _writing(workspace: Workspace) -> Iterator[None]:
    over = threading.Event()

    def write() -> None:
        with workspace.context() as ctx:
            while not over.wait(0.05):
                log_activity(ctx, message=f"Written at {time.perf_counter()}")

    (writer := threading.Thread(target=write)).start()
    try:
        yield
    finally:
        over.set()
        writer.join()
