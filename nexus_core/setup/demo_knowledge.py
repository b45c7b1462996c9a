"""The demo's knowledge: linked decisions, two that conflict, and memories that need a person's eye."""

from datetime import timedelta

from nexus_core import clock
from nexus_core.knowledge.curation import supersede_memory, update_memory
from nexus_core.knowledge.decisions import link_decisions, record_decision
from nexus_core.knowledge.memories import store_memory
from nexus_core.runtime.context import Context
from nexus_core.setup.demo_stage import Stage
from nexus_core.store.kinds import Relation

_HEIGHTS, _SQLITE, _UTC, _BY_KEY = 1, 3, 4, 5
"""Decisions from earlier in the story."""
_DECISIONS = {
    "edge": ("Convert to local time only for display", "Harbour staff think in the time on the quay clock."),
    "iso": ("Answer with ISO 8601 timestamps", "The ferry app parses nothing else."),
    "backup": ("Back up the database file every night", "One file is the whole state, and it copies in a second."),
    "keep": ("Keep raw readings for ten years", "Surge models need at least a decade to be fitted."),
    "prune": ("Delete raw readings after 90 days", "The disk is 20 GB, and hourly means are enough for the charts."),
    "quota": ("Give each harbour its own API key", "A leaked key can be withdrawn without cutting off the others."),
    "poll": ("Poll the gauges every five minutes", "They publish no faster than that."),
    "licence": ("Publish the data under an open licence", "The gauges are paid for by the public."),
    "key": ("Key readings by station and instant", "A reading that is sent twice then replaces itself."),
}
_LINKS: list[tuple[int | str, Relation, int | str, str]] = [
    ("key", "depends_on", _UTC, ""),
    (_UTC, "led_to", "edge", ""),
    (_UTC, "informs", "iso", ""),
    (_SQLITE, "led_to", "key", ""),
    (_SQLITE, "led_to", "backup", ""),
    (_HEIGHTS, "informs", "key", ""),
    ("keep", "depends_on", "key", ""),
    ("prune", "contradicts", "keep", "They cannot both hold for the same table"),
    (_BY_KEY, "led_to", "quota", ""),
]
_MEMORIES = [
    (6, "user", "Heights are millimetres above chart datum, never metres", "units"),
    (6, "user", "Run the tests with pytest -q; they need no network", "testing"),
    (5, "claude:7be0", "The Dover gauge sends 9999 when its sensor is under repair", "feed"),
    (5, "user", "Staging is reset every Monday at 03:00", "ops"),
    (3, "claude:19af", "The feed goes quiet for about ten minutes around midnight", "feed"),
    (3, "user", "The harbour offices prefer one short alert to several long ones", "alerts"),
    (1, "claude:e52c", "October has a 25-hour day, so never count readings by local date", "time"),
    (1, "claude:e52c", "Dover gauge sends 9999 when the sensor is under repair", "feed"),
    (1, "user", "The ferry app asks for tide tables about 40 times a minute at dawn", "api"),
]
_POLL = "tidewatch/poll.py"
_POLL_BY_SLEEP = "import time\n\n\ndef run(fetch):\n    while True:\n        fetch()\n        time.sleep(300)\n"
_POLL_BY_STREAM = (
    "async def listen(socket, readings):\n    async for message in socket:\n        await readings.put(message.data)\n"
)


def tell(stage: Stage) -> None:
    """It commits, so the working tree should be clean."""
    stage.write(_POLL, _POLL_BY_SLEEP)
    stage.commit("Poll the gauges")
    agent = stage.person.derive(actor="claude:80d3")
    _remember(stage, agent)
    _decide(stage, agent)
    (stage.repository / _POLL).unlink()
    stage.write(_POLL, _POLL_BY_STREAM)
    stage.commit("Listen to the gauges' stream")


def _remember(stage: Stage, agent: Context) -> None:
    ids = []
    for days, author, content, tag in _MEMORIES:
        made = clock.stamp(stage.now - timedelta(days=days))
        ids.append(store_memory(stage.person.derive(actor=author), content=content, tags=[tag], created_at=made)["id"])
    update_memory(stage.person, id=ids[0], pinned=True)
    supersede_memory(stage.person, id=ids[3], content="Staging is reset on the first of each month")
    content = "The poller sleeps 300 seconds between requests, so a reading can be five minutes late"
    store_memory(agent, content=content, tags=["feed"], files=[_POLL])


def _decide(stage: Stage, agent: Context) -> None:
    ids: dict[int | str, int] = {id: id for id in (_HEIGHTS, _SQLITE, _UTC, _BY_KEY)}
    for name, (decision, why) in _DECISIONS.items():
        author = stage.person if name in ("keep", "licence") else agent
        files = {"poll": [_POLL], "key": ["tidewatch/store.py"]}.get(name)
        ids[name] = record_decision(author, decision=decision, rationale=why, files=files)["id"]
        stage.wait(2)
    for start, rel, end, note in _LINKS:
        link_decisions(agent, from_=ids[start], to=ids[end], rel=rel, note=note)
