from datetime import UTC, datetime

import pytest

from nexus_core.automation import upkeep
from nexus_core.automation.engine import jobs
from nexus_core.errors import Invalid, NotFound
from nexus_core.runtime.context import Context
from tests.automation.support import python, until
from tests.support import call


def test_a_schedule_keeps_its_worker_survives_it_and_never_overlaps(ctx, repo, workers, monkeypatch):
    monkeypatch.setenv("NEXUS_WORKER_IDLE_SECONDS", "0")
    call(ctx, "schedule", cron="* * * * * *", tool="nexus_create_task", arguments={"title": "Water"}, name="Water")
    call(ctx, "schedule", cron="* * * * * *", command=python("import time; time.sleep(600)"), name="slow")

    def tasks():
        return call(ctx, "nexus_list_tasks")["total"]

    until(lambda: tasks() >= 2)
    workers.kill()
    before = tasks()
    assert {item["name"] for item in call(ctx, "schedule_list")["items"]} == {"water", "slow"}
    until(lambda: tasks() > before)

    (slow,) = jobs.page(ctx, routines=["command"])["items"]
    call(ctx, "schedule_remove", name="schedule:slow")
    before = tasks()
    until(lambda: tasks() > before + 2)
    call(ctx, "schedule_remove", name="water")
    call(ctx, "bg_stop", id=slow["id"])
    until(lambda: not workers.on_demand())
    with pytest.raises(NotFound):
        call(ctx, "schedule_remove", name="water")


def test_later_work_is_listed_by_its_time_and_can_be_removed(ctx, clock):
    clock.now = datetime(2031, 7, 4, 12, tzinfo=UTC)
    weekly = call(ctx, "schedule", cron="0 9  * * MON", timezone="Europe/Lisbon", command="git gc", name="gc")
    call(ctx, "schedule", cron="0 9 * * mon", timezone="Europe/Lisbon", command="git fsck", name="gc")
    later = call(ctx, "schedule", delay=3_600, command="git --version")
    soon = call(ctx, "schedule", delay=0.1, command="git --version")

    assert weekly["next_at"] == "2031-07-07T08:00:00.000Z"
    assert call(ctx, "bg_status", id=soon["id"], wait=120)["result"]["text"].startswith("git version")
    assert {item["id"]: item["title"] for item in call(ctx, "schedule_list")["items"]} == {
        later["id"]: "git --version",
        "gc": "git fsck",
    }
    assert call(ctx, "schedule_remove", name=later["ref"])["status"] == "cancelled"

    call(ctx, "schedule_remove", name="gc")
    clock.now = datetime.now(UTC)
    year = clock.now.year + 2
    call(ctx, "workflow_create", name="fire", steps=[{"ask": "Fire to {{input.cone}}"}])
    first, second = (
        call(ctx, "schedule", at=at, timezone="Asia/Tokyo", workflow="fire", arguments={"cone": 6}, name="Firing")
        for at in (f"{year}-03-01T09:00:30", f"{year}-03-01T09:00:30Z")
    )
    assert [job["due_at"][:16] for job in (first, second)] == [f"{year}-03-01T00:00", f"{year}-03-01T09:00"]
    assert call(ctx, "bg_status", id=first["id"])["arguments"]["inputs"] == {"cone": 6}
    assert [item["id"] for item in call(ctx, "schedule_list", limit=1)["items"]] == [first["id"]]
    assert [item["id"] for item in call(ctx, "schedule_list", offset=1)["items"]] == [second["id"]]
    with pytest.raises(Invalid, match="several"):
        call(ctx, "schedule_remove", name="firing")
    call(ctx, "schedule_remove", name=first["id"])
    assert call(ctx, "schedule_remove", name="firing")["id"] == second["id"]


@pytest.mark.parametrize(
    ("when", "message"),
    [
        ({}, "exactly one of cron"),
        ({"cron": "every day"}, "cron cannot be"),
        ({"cron": "0 0 30 2 *"}, "cron cannot be"),
        ({"cron": "@daily", "timezone": "Mars/Olympus"}, "timezone cannot be"),
        ({"at": "2001-01-01T00:00"}, "in the past"),
        ({"delay": -1}, "delay cannot be"),
        ({"delay": 1, "arguments": {"a": 1}}, "goes with tool"),
    ],
)
def test_a_time_that_never_comes_is_refused(ctx, when, message):
    with pytest.raises(Invalid, match=message):
        call(ctx, "schedule", command="git gc", **when)


def test_risks_are_scanned_every_6_hours_and_digests_made_every_24(ctx, clock):
    call(ctx, "nexus_add_blocker", text="The kiln is cold")
    call(ctx, "nexus_create_task", title="Light it")

    def logged():
        return [event["message"] for event in call(ctx, "nexus_list_events", type="upkeep")["items"]]

    assert len(upkeep.run_due(ctx)) == 2
    assert "1 new task" in logged()[0] and logged()[1] == "Risk scan: warning blocker (1)"
    clock.advance(hours=5)
    with Context(clock=clock) as another:
        assert upkeep.run_due(another) == []
    clock.advance(hours=1)
    assert [line.partition(":")[0] for line in upkeep.run_due(ctx)] == ["Risk scan"]
    clock.advance(hours=18)
    call(ctx, "nexus_create_task", title="Stoke it")
    assert [line.partition(":")[0] for line in upkeep.run_due(ctx)] == ["Risk scan", "Daily digest"]
    assert {item["ran_at"] for item in call(ctx, "nexus_upkeep_status")["items"]} == {ctx.records.now()}
    assert "Stoke it" in call(ctx, "nexus_undo")["receipt"]
