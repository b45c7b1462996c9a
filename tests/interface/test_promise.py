"""Programs keep working: what `record.txt` holds is still offered, and all that is offered is recorded."""

import asyncio
import os

import pytest
from PIL import Image

from nexus_core.runtime import catalog
from nexus_core.runtime.settings import Settings
from scripts import settings_index
from tests.interface import offered, record, tour, tree
from tests.support import git


async def test_the_interface_only_grows(world, monkeypatch):
    home = world.home
    current = offered.declared() | await offered.served()
    git(home, "init", "-q", "--bare", "mirror.git")
    git(world.repository, "remote", "add", "mirror", str(home / "mirror.git"))
    Image.new("RGB", (8, 8)).save("picture.png")
    monkeypatch.setenv("NEXUS_CATALOG_SOURCES", str(world.repository / "exported"))
    monkeypatch.setenv("NEXUS_ALLOWED_DIRS", str(home))
    monkeypatch.setenv("NEXUS_TAVILY_POLL_MS", "10")
    monkeypatch.setenv("NEXUS_WORKER_IDLE_SECONDS", "3600")
    read, value = set(), Settings.value
    monkeypatch.setattr(Settings, "value", lambda self, name, *rest: read.add(name) or value(self, name, *rest))
    current |= await asyncio.to_thread(tour.results, world)
    assert read <= settings_index.settings().keys(), "Add it to scripts/settings_index.py."

    if mode := os.environ.get("NEXUS_TEST_RECORD"):
        broken = record.update(record.PATH, current, drop=mode == "drop")
        unseen = [name for name in catalog.entries() if f"result {name}" not in current]
        print("\nNo results are recorded for these, which tour.txt does not call:", *unseen)
        print(*(f"Dropped: {each}" for each in broken if mode == "drop"), sep="\n")
    recorded = record.parse(record.PATH.read_text(encoding="utf-8"))
    broken, new = record.breaks(recorded, current), record.news(recorded, current)
    assert not broken, "\n".join(["Programs rely on these. If no release had them, use --drop-unreleased.", *broken])
    assert not new, "\n".join(["Run `python scripts/record_interface.py` to record:", *new])


def schema(required=(), **properties):
    return offered.schema_words({"type": "object", "properties": properties, "required": required})


TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
LANE = TEXT | {"enum": ["now", "next"]}


@pytest.mark.parametrize(
    ("after", "said"),
    [
        (schema(["id"], id=WHOLE, lane=LANE), "has lost note:string"),
        (schema(["id"], id=TEXT, lane=LANE, note=TEXT), "has lost id:integer"),
        (schema(["id"], id=WHOLE, lane=TEXT | {"enum": ["now"]}, note=TEXT), "has lost lane=next"),
        (schema(["id"], id=WHOLE, lane=LANE, note=LANE), "has lost note=any"),
        (schema(["id", "note"], id=WHOLE, lane=LANE, note=TEXT), "now needs:note"),
        (schema(["id", "why"], id=WHOLE, lane=LANE, note=TEXT, why=TEXT), "now needs:why"),
        (schema([], id=WHOLE, lane=LANE, note=TEXT), None),
        (schema(["id"], id={"type": "number"}, lane=TEXT, note=TEXT, why=TEXT), None),
    ],
)
def test_a_schema_may_widen_and_never_narrow(after, said):
    before = {"tool move": schema(["id"], id=WHOLE, lane=LANE, note=TEXT)}
    broken = record.breaks(before, {"tool move": after})
    assert f"tool move {said}" in broken if said else not broken
    assert record.news(before, {"tool move": after})


def test_a_real_command_that_loses_a_flag_or_a_result_that_loses_a_field_is_caught(monkeypatch):
    recorded = record.parse(record.PATH.read_text(encoding="utf-8"))
    command = tree.commands()["tasks"]
    monkeypatch.setattr(command, "params", [each for each in command.params if each.name != "ready"])
    found = {"result nexus_fuel": set(tour.fields({"items": [{"client": "claude"}], "total": 1}, "", "nexus_fuel"))}
    current = recorded | found | {"command nexus tasks": offered.command_words(command)}
    del current["route /health"]
    assert record.breaks(recorded, recorded) == []
    assert set(record.breaks(recorded, current)) >= {
        "command nexus tasks has lost --ready",
        "result nexus_fuel has lost items[].left_percent",
        "route /health is gone",
    }


def test_the_record_grows_freely_and_shrinks_only_when_told_to(tmp_path):
    path, small, large = tmp_path / "record.txt", {"setting a": set()}, {"setting a": set(), "route /b": {"GET"}}
    path.write_text(record.text(small), encoding="utf-8")
    assert record.news(small, large) == ["route /b GET"]
    assert record.update(path, large) == []
    assert record.update(path, small) == ["route /b is gone"]
    assert record.parse(path.read_text(encoding="utf-8")) == large
    record.update(path, small, drop=True)
    assert record.parse(path.read_text(encoding="utf-8")) == small


def test_every_recorded_list_has_items_and_a_total():
    recorded = record.parse(record.PATH.read_text(encoding="utf-8"))
    results = {subject: words for subject, words in recorded.items() if subject.startswith("result ")}
    lists = [subject for subject, words in results.items() if "items" in words or "_list" in subject]
    assert len(lists) > 100
    assert [subject for subject in lists if not {"items", "total"} <= results[subject]] == []
