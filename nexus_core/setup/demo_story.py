"""The demo's story: a week on Tidewatch, a small service that warns harbours of high water."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from nexus_core.knowledge.decisions import link_decisions, record_decision
from nexus_core.setup import demo_knowledge, demo_overseer, demo_team
from nexus_core.setup.demo_stage import Agent, Stage
from nexus_core.work.blockers import add_blocker
from nexus_core.work.claims import claim_task
from nexus_core.work.handovers import update_handover
from nexus_core.work.tasks import complete_task, create_task, update_task
from nexus_core.work.thoughts import push_thought

WORKER = "codex:c41d"

_TASKS: list[tuple[str, int, str, list[int], str]] = [
    ("Parse the gauge feed", 1, "feed", [], "One reading a line: station, time and height."),
    ("Store readings in SQLite", 1, "storage", [], ""),
    ("Handle the clock change in October", 2, "bug", [], "The hour after 01:00 happens twice, and one is lost."),
    ("Retry the feed with backoff", 2, "feed", [], "The feed drops about one request in forty."),
    ("Alert when a surge passes the wall", 1, "alerts", [], "Warn two hours ahead, once for each tide."),
    ("Rate-limit the public API", 1, "api", [], ""),
    (
        "Send alerts by SMS",
        2,
        "alerts",
        [5],
        "Harbour offices have no data signal on the quay. Keep it to 160 characters.",
    ),
    ("Cache tide tables for a day", 1, "api", [], "They change once a year, and cost 300 ms a request."),
    ("Chart the last 48 hours", 0, "web", [], ""),
    ("Document the station codes", 0, "docs", [], ""),
    ("Drop Python 3.10", 0, "chore", [], ""),
]
_HANDOVER = """## Where things stand
Readings are parsed and stored in UTC. {state}

## Next
{next}

## Watch out
- `tests/test_feed.py` needs no network; keep it that way.
- Heights are **millimetres** above chart datum, never metres.
"""


def tell(stage: Stage, now: datetime) -> None:
    _plan(stage)
    earlier = ((122, _feed), (74, _storage), (21, _clock_change), (5.5, _api))
    later = ((4.4, demo_knowledge.tell), (2.6, _retries), (1.5, demo_overseer.tell), (1.1, demo_team.tell))
    for hours_ago, scene in (*earlier, *later):
        stage.now = now - timedelta(hours=hours_ago)
        scene(stage)
    stage.now = now - timedelta(minutes=41)
    _today(stage)


def _plan(stage: Stage) -> None:
    stage.git("init", "-q", "-b", "main")
    stage.write("README.md", "# Tidewatch\n\nWarns harbours of high water.\n")
    stage.commit("Start Tidewatch")
    for title, priority, tag, waits, description in _TASKS:
        create_task(stage.person, title=title, priority=priority, tags=[tag], depends_on=waits, description=description)
        stage.wait(2)
    create_task(stage.person, title="Renew the TLS certificate", project="harbour-site", priority=1)
    create_task(stage.person, title="Show the next high tide on the home page", project="harbour-site")


def _begin(stage: Stage, name: str, task: int, prompt: str) -> Agent:
    agent = Agent(stage, name)
    agent.does("started", "startup", minutes=1)
    agent.does("asked", prompt, minutes=1)
    claim_task(agent.ctx, id=task)
    return agent


def _feed(stage: Stage) -> None:
    agent = _begin(stage, "claude:7be0", 1, "Parse the gauge feed into readings")
    agent.edits(
        "tidewatch/feed.py",
        'def parse(line):\n    station, at, height = line.split(",")\n    return station, at, int(height)\n',
    )
    agent.edits(
        "tests/test_feed.py",
        'from tidewatch.feed import parse\n\n\ndef test_parse():\n    assert parse("DOV,06:00,5120")[2] == 5120\n',
    )
    why = "Floats drifted by a millimetre after a week of sums."
    record_decision(agent.ctx, decision="Keep heights as whole millimetres", rationale=why, files=["tidewatch/feed.py"])
    record_decision(agent.ctx, decision="Store times in the station's own zone", rationale="Tide tables print them so.")
    agent.commits("Parse the gauge feed")
    complete_task(agent.ctx, id=1)
    agent.answers("The feed is parsed, with a test.")
    agent.does("ended")


def _storage(stage: Stage) -> None:
    agent = _begin(stage, "claude:19af", 2, "Store the readings")
    agent.edits(
        "tidewatch/store.py", 'import sqlite3\n\n\ndef connect(path="readings.db"):\n    return sqlite3.connect(path)\n'
    )
    record_decision(
        agent.ctx,
        decision="Use SQLite, not PostgreSQL",
        rationale="One writer, 40 stations, and no server to look after.",
        alternatives=["PostgreSQL with TimescaleDB", "A CSV file for each day"],
        files=["tidewatch/store.py"],
    )
    agent.commits("Store readings in SQLite")
    complete_task(agent.ctx, id=2)
    content = _HANDOVER.format(state="The October bug is open.", next="1. Fix the clock change (task:3).")
    update_handover(agent.ctx, content=content.replace(" in UTC", ""))
    agent.answers("Readings now go to readings.db.")
    agent.does("ended")


def _clock_change(stage: Stage) -> None:
    agent = _begin(stage, "claude:e52c", 3, "An hour of readings vanished when the clocks went back. Find out why")
    agent.does("failed", "pytest -k october", "Exit code 1\nAssertionError: 23 readings, expected 25", minutes=25)
    agent.edits("tidewatch/store.py", "\n\ndef key(station, at):\n    return station, at.timestamp()\n")
    why = "Local times repeat for an hour each October, so readings overwrote each other."
    utc = record_decision(agent.ctx, decision="Store every time in UTC", rationale=why, files=["tidewatch/store.py"])
    link_decisions(agent.ctx, from_=2, to=utc["id"], rel="replaced")
    agent.does("ran", "pytest -k october", minutes=40)
    agent.commits("Key readings by UTC")
    complete_task(agent.ctx, id=3, note="Both 01:30 readings are kept now.")
    steps = "1. Retry the feed (task:4).\n2. Rate-limit the API (task:6)."
    update_handover(agent.ctx, content=_HANDOVER.format(state="The October bug is fixed.", next=steps))
    agent.answers("Fixed: readings were keyed by local time.")
    agent.does("ended")


def _api(stage: Stage) -> None:
    agent = _begin(stage, "claude:80d3", 6, "Rate-limit the public API")
    agent.edits("tidewatch/api.py", "REQUESTS_A_MINUTE = 60\n")
    agent.does("ran", "pytest -q", minutes=35)
    why = "Whole harbours share one address."
    record_decision(
        agent.ctx, decision="Limit the API by key, not by address", rationale=why, files=["tidewatch/api.py"]
    )
    agent.commits("Rate-limit the API by key")
    update_task(agent.ctx, id=6, status="review", note="60 a minute for each key. Is that enough for the ferry app?")
    agent.answers("The limit is in, and ready for review.")
    agent.does("ended")


def _retries(stage: Stage) -> None:
    agent = _begin(stage, "claude:3f9a", 4, "Make the feed survive dropped requests")
    agent.edits("tidewatch/feed.py", "\n\ndef delays():\n    return [2**attempt for attempt in range(5)]\n")
    why = "After that the next reading is due anyway."
    decision = record_decision(agent.ctx, decision="Give up on the feed after five tries", rationale=why)
    agent.edits("tests/test_retry.py", "def test_gives_up():\n    raise TimeoutError\n")
    agent.does("failed", "pytest tests/test_retry.py", "Exit code 1\nTimeoutError in test_gives_up", minutes=20)
    update_task(
        agent.ctx, id=4, note="Backoff works. test_gives_up still sleeps for real.", decision_ids=[decision["id"]]
    )
    push_thought(agent.ctx, text="Add jitter, or all 40 stations retry at once", related_task_id=4)
    steps = "1. Give `test_gives_up` a fake clock (task:4).\n2. Add jitter to `delays()`.\n3. Surge alerts (task:5)."
    update_handover(agent.ctx, content=_HANDOVER.format(state="Retries are written, but one test fails.", next=steps))
    agent.does("said", "Backoff is in; one test still fails.", minutes=1)
    agent.does("crashed", "rate_limit")


def _today(stage: Stage) -> None:
    note = "The provider wants a registered sender name first."
    update_task(stage.person, id=7, note=note, decision_ids=[4])
    add_blocker(stage.person, text="No SMS sender name registered yet")
    asker = _begin(stage, "claude:b7e2", 8, "Cache the tide tables")
    asker.edits("tidewatch/tables.py", "CACHE_SECONDS = 24 * 60 * 60\n")
    asker.edits("tidewatch/api.py", "TABLES_ARE_CACHED = True\n")
    stage.wait(12)
    worker = _begin(stage, WORKER, 5, "Alert when a surge will pass the sea wall")
    why = "Repeats during one tide taught people to ignore them."
    record_decision(worker.ctx, decision="Send one alert for each tide", rationale=why, lifecycle="proposed")
    worker.edits("tidewatch/alerts.py", "def passes(height, wall):\n    return height > wall\n")
    stage.wait(8)
    asker.does("blocked", "May I delete the old cache folder?", minutes=7)
    worker.edits("tests/test_alerts.py", "from tidewatch.alerts import passes\n")


def live_steps(stage: Stage) -> list[Callable[[], object]]:
    """What the working agent goes on to do while the user watches."""
    worker = Agent(stage, WORKER)
    return [
        partial(
            worker.does, "failed", "pytest tests/test_alerts.py", "Exit code 1\nAssertionError: 2 alerts for one tide"
        ),
        partial(worker.edits, "tidewatch/alerts.py", "\n\nSENT = set()\n"),
        partial(worker.does, "ran", "pytest tests/test_alerts.py"),
        partial(
            record_decision, worker.ctx, decision="Warn at 150 mm below the wall", rationale="Waves add that much."
        ),
        partial(worker.edits, "README.md", "\nAlerts go out two hours ahead.\n"),
        partial(update_task, worker.ctx, id=5, status="review", note="One alert for each tide, two hours ahead."),
        partial(claim_task, worker.ctx, id=4),
        partial(worker.edits, "tests/test_retry.py", "\n\nCLOCK = []\n"),
        partial(worker.does, "ran", "pytest -q"),
        partial(complete_task, worker.ctx, id=4, note="Picked up from the handover; the test has a fake clock now."),
        partial(worker.does, "blocked", "Shall I start on the chart?"),
    ]
