import json
import random

import pytest

from nexus_core.errors import Conflict, Invalid
from nexus_core.runtime.context import Context
from nexus_core.store import library
from nexus_core.store.fields import Choice, Data, Flag, Number, Pointer, Text, Texts, Time
from nexus_core.store.kinds import KINDS
from nexus_core.store.kinds.agents import Messages
from nexus_core.transfer.export import export
from nexus_core.work import projects
from tests.support import call, make_repo
from tests.transfer.support import bring, edit, every, links, reasons, tables, titled

WORDS = ["kiln", "Đà Lạt → 東京 ✅", 'say "no"\\', "two\nlines", "[b half", "\u2028", "'; --", "task:1", "\x1b[31m"]
SKILL = {"name": "fire", "description": "Fire the kiln", "instructions": "Slowly.\nThen wait."}


@pytest.fixture
def other(tmp_path, clock):
    with Context(home=str(tmp_path / "other"), clock=clock) as context:
        yield context


def fill(ctx, clock, seed):
    """Records of every kind that is declared, with every field set, then edits and deletions."""
    chance = random.Random(seed)

    def text():
        return f"{chance.choice(WORDS)} {chance.random()}"

    def value(field):
        if isinstance(field, Pointer):
            target = chance.choice(every(ctx, field.kind or chance.choice(["task", "decision"])) or [None])
            return target and target["id" if field.kind else "ref"]
        makers = {
            Text: text,
            Texts: lambda: [text(), text()],
            Choice: lambda: chance.choice(field.options),
            Number: lambda: chance.randint(int(max(field.low, 0)), int(min(field.high, max(field.low, 0) + 9))),
            Flag: lambda: chance.random() < 0.5,
            Data: lambda: {text(): [1.5, None, {"deep": text()}]},
            Messages: lambda: [{"role": "assistant", "text": text()}],
            Time: ctx.records.now,
        }
        return next(make for sort, make in makers.items() if isinstance(field, sort))()

    kinds = [kind for kind in KINDS.values() if kind.scoped]
    first = [KINDS[name] for name in ("task", "decision", "session")]
    for step, kind in enumerate(first + kinds + chance.choices(kinds, k=25)):
        clock.advance(seconds=1)
        fields = {name: value(field) for name, field in kind.fields.items()}
        if any(pointer.owned and fields[name] is None for name, pointer in kind.pointers.items()):
            continue  # All that could own it have been deleted.
        with ctx.records.change("fill"):
            known = every(ctx, kind.name) if step > len(kinds) + 2 and kind not in first else []
            if known and chance.random() < 0.6:
                record = chance.choice(known)
                ctx.records.update(record, **fields) if chance.random() < 0.6 else ctx.records.delete(record)
            else:
                ctx.records.insert(kind, projects.ensure(ctx, chance.choice([None, "shared", f"own-{seed}"])), **fields)
    call(ctx, "nexus_delete", ref=chance.choice(every(ctx, "task"))["ref"])


def graph(ctx):
    """Every record with its pointers followed, in terms that hold in any home."""
    found = {}
    for kind in (kind for kind in KINDS.values() if kind.scoped):
        for record in every(ctx, kind.name):
            values = {name: record[name] for name in (*kind.columns, "project") if name not in ("id", "project_id")}
            for name, pointer in kind.pointers.items():
                values[name] = record[name] and ctx.records.find(pointer.ref(record[name]))["uuid"]
            found[record["uuid"]] = values
    return found


def send(source, target, tmp_path, **options):
    return bring(target, "nexus", export(source, path=str(tmp_path / "out.json"), overwrite=True, **options)["path"])


@pytest.mark.parametrize("seed", range(5))
def test_an_export_into_an_empty_home_loses_nothing_and_a_repeat_changes_nothing(ctx, other, clock, tmp_path, seed):
    fill(ctx, clock, seed)
    bring(ctx, "cartographer", "cartographer.json")
    library.load(ctx.home, {"skills": [SKILL]})
    send(ctx, other, tmp_path)
    before, after = tables(ctx), tables(other)
    for name in ("events", "edits"):
        assert after[name][: len(before[name])] == before[name]
    for name in [kind.table for kind in KINDS.values()] + ["fuel_readings"]:
        assert after[name] == before[name]
    assert all(row in after["sqlite_sequence"] for row in before["sqlite_sequence"] if row["name"] != "events")
    assert library.dump(other.home) == library.dump(ctx.home)
    assert not send(ctx, other, tmp_path)["skipped"]
    assert bring(other, "cartographer", "cartographer.json")["created"] == 0
    assert tables(other) == after


@pytest.mark.parametrize("seed", range(5))
def test_merging_two_homes_keeps_every_record_and_pointer(ctx, other, clock, tmp_path, seed):
    fill(ctx, clock, seed)
    fill(other, clock, seed + 100)
    both = graph(ctx) | graph(other)
    send(ctx, other, tmp_path)
    send(other, ctx, tmp_path)
    assert graph(ctx) == graph(other) == both
    merged = tables(other)
    send(ctx, other, tmp_path)
    assert tables(other) == merged


def test_no_task_id_is_reissued_and_dependencies_survive_a_merge(ctx, other, tmp_path):
    for home, name in ((ctx, "north"), (other, "south")):
        call(home, "nexus_create_task", title=f"{name} first")
        call(home, "nexus_delete_task", id=call(home, "nexus_create_task", title="gone")["id"])
        assert call(home, "nexus_create_task", title=f"{name} third", depends_on=[1])["id"] == 3
    send(ctx, other, tmp_path)
    assert [task["id"] for task in every(other, "task")] == [1, 3, 4, 5]
    assert links(other) == {(f"{name} third", "depends_on", f"{name} first") for name in ("north", "south")}
    assert "Created task:5 north third" in [event["message"] for event in call(other, "nexus_list_events")["items"]]


def test_edits_travel_both_ways_and_deletions_stand(ctx, other, clock, tmp_path):
    for title in ("Edited", "Deleted"):
        call(ctx, "nexus_create_task", title=title)
    send(ctx, other, tmp_path)
    for home, changes in ((ctx, {"priority": 2, "title": "North"}), (other, {"description": "Why", "title": "South"})):
        clock.advance(seconds=1)
        call(home, "nexus_update_task", id=1, **changes)
    call(other, "nexus_delete_task", id=2)
    skipped = reasons(send(ctx, other, tmp_path))
    assert "its title changed here too" in skipped and "task:2: you deleted it" in skipped
    assert [(t["title"], t["priority"], t["description"]) for t in every(other, "task")] == [("South", 2, "Why")]


def test_handover_versions_come_along_and_a_merge_can_be_undone(ctx, other, tmp_path):
    call(other, "nexus_create_task", title="Here first")
    for content in ("one", "two"):
        call(ctx, "nexus_update_handover", content=content)
    for _ in range(2):
        send(ctx, other, tmp_path)
        assert [card["content"] for card in call(other, "nexus_handover_history")["items"]] == ["two", "one"]
        call(other, "nexus_undo")
        assert not every(other, "handover")


def test_projects_are_matched_by_remote_and_not_by_name_alone(ctx, other, tmp_path):
    for home, folder, owner in (
        (ctx, "a/api", "north"),
        (ctx, "a/web", "x"),
        (other, "b/api", "south"),
        (other, "b/site", "x"),
    ):
        root = make_repo(tmp_path / folder, f"https://example.invalid/{owner}/repo")
        call(home, "nexus_create_task", title=folder, project=str(root))
    send(ctx, other, tmp_path)
    found = {title: task["project"] for title, task in titled(other, "task").items()}
    assert found == {"b/api": "api", "b/site": "site", "a/api": "api-2", "a/web": "site"}


def test_the_export_of_one_project_holds_nothing_of_the_others(ctx, other, tmp_path):
    bring(ctx, "cartographer", "cartographer.json")
    send(ctx, other, tmp_path, project="tidepool-api")
    assert set(titled(other, "project")) == {"tidepool-api"}
    assert "println" not in (tmp_path / "out.json").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('"status": "backlog"', '"status": "someday"', "task:1: status"),
        ('"to": "task:1"', '"to": "task:9"', "link:1: its to, task:9"),
        ('"version": 1', '"version": 2', "newer Nexus"),
        ('"records": {', '"records": {{', "line 2"),
        ('"Fire the kiln"', '""', 'Entry 1 of "skills"'),
    ],
)
def test_a_broken_export_changes_nothing_and_names_the_record(ctx, other, tmp_path, old, new, named):
    call(ctx, "nexus_create_task", title="Second", depends_on=[call(ctx, "nexus_create_task", title="First")["id"]])
    library.load(ctx.home, {"skills": [SKILL]})
    export(ctx, path=str(file := tmp_path / "out.json"))
    edit(file, old, new)
    before = tables(other)
    with pytest.raises(Invalid, match=named):
        bring(other, "nexus", file)
    assert tables(other) == before


def test_secrets_reach_no_export_and_none_comes_in_from_one(ctx, other, tmp_path):
    secrets, commit = "OVEN_API_KEY=fake1234.tail5678 postgres://app:fakepw@db.invalid/x", "9fceb02d0ae598e95dc970b7"
    call(ctx, "nexus_store_memory", content=f"{secrets} at {commit}")
    (file := tmp_path / "home/.nexus/library.json").write_text(
        json.dumps({"skills": {"1": SKILL | {"instructions": secrets}}}), encoding="utf-8"
    )
    for name in ("out.md", "out.json"):
        export(ctx, path=str(file := tmp_path / name))
        text = file.read_text(encoding="utf-8")
        assert commit in text and "fake" not in text
    edit(file, commit, secrets)
    bring(other, "nexus", file)
    assert not any(b"fakepw" in path.read_bytes() for path in (tmp_path / "other").iterdir())


def test_markdown_shows_text_as_text_and_no_file_is_replaced_unasked(ctx, tmp_path):
    call(ctx, "nexus_create_task", title="<b>fix</b> [/ \x1b[2J", description="# Not a heading\n```\ncode")
    export(ctx, path=str(file := tmp_path / "out.md"))
    text = file.read_text(encoding="utf-8")
    assert "#### task:1 \\<b>fix\\</b> \\[/" in text and "````text\n# Not a heading" in text and "\x1b" not in text
    with pytest.raises(Conflict):
        export(ctx, path=str(file))
    with pytest.raises(Invalid):
        export(ctx, path=f"{ctx.home}/nexus.json", overwrite=True)
