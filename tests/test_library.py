import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from nexus_core.errors import Busy, Invalid, StoreError
from nexus_core.runtime.context import Context
from nexus_core.store import library
from tests.support import call


def skill(name, instructions="Do it."):
    return {"name": name, "description": "A test.", "instructions": instructions}


@pytest.fixture
def folder(home):
    (home / ".nexus").mkdir()
    return home / ".nexus"


def put(folder, entry):
    with library.opened(str(folder)) as opened:
        return opened.put("skills", entry)


def names(folder):
    return [entry["name"] for entry in library.dump(str(folder))["skills"]]


def test_the_file_is_readable_tinydb_with_secrets_masked(folder):
    from tinydb import TinyDB

    put(folder, skill("Đà Lạt", "Set OVEN_API_KEY=fake1234.tail5678\nThen 東京"))
    assert "東京" in (folder / "library.json").read_text(encoding="utf-8")
    with TinyDB(folder / "library.json", encoding="utf-8") as db:
        assert db.table("skills").all() == [skill("đà-lạt", ["Set OVEN_API_KEY=[masked]", "Then 東京"])]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_hand_edit_is_read_and_survives_the_next_write(folder, encoding):
    typed = {"skills": {"7": skill("By Hand") | {"mine": [1]}}, "personas": {"1": {"name": "critic", "tone": "dry"}}}
    (folder / "library.json").write_text(json.dumps(typed, indent=1), encoding=encoding, newline="\r\n")
    put(folder, skill("next"))
    assert names(folder) == ["by-hand", "next"]
    saved = json.loads((folder / "library.json").read_bytes())
    assert (saved["skills"]["7"], saved["personas"]) == (typed["skills"]["7"], typed["personas"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not valid JSON"),
        ('{"skills": {\n"1": {"name": "a",}}}', "line 2"),
        ("[" * 100_000, "not valid JSON"),
        ("[]", "must be an object"),
        ('{"skills": []}', "under a number"),
        ('{"skills": {"first": {}}}', "under a number"),
        ('{"skills": {"1": {}, "1": {}}}', '"1" appears twice'),
        ('{"skills": {"3": {"name": "a", "description": "b"}}}', 'entry 3 of "skills": instructions is empty'),
        (json.dumps({"skills": {"1": skill("a") | {"tags": 5}}}), "tags must be a list"),
        (json.dumps({"skills": {"1": skill("a b"), "2": skill("A-B")}}), "named a-b"),
    ],
    ids=range(10),
)
def test_a_mangled_file_is_refused_untouched_with_the_cause(folder, text, cause):
    (folder / "library.json").write_text(text, encoding="utf-8")
    with pytest.raises(StoreError, match=cause):
        put(folder, skill("new"))
    assert (folder / "library.json").read_text(encoding="utf-8") == text


def test_a_block_that_fails_saves_nothing(folder):
    put(folder, skill("kept"))
    with pytest.raises(Invalid), library.opened(str(folder)) as opened:
        opened.remove("skills", "kept")
        opened.put("skills", skill("!!!"))
    assert names(folder) == ["kept"]


@pytest.mark.skipif(sys.platform == "win32", reason="Symbolic links need a privilege there.")
def test_a_link_into_dotfiles_stays_a_link(folder, home):
    (home / "dotfiles.json").write_text("{}", encoding="utf-8")
    (folder / "library.json").symlink_to(home / "dotfiles.json")
    put(folder, skill("shared"))
    assert "shared" in (home / "dotfiles.json").read_text(encoding="utf-8")


def test_a_held_lock_is_reported_as_busy(folder):
    script = "import sys; from nexus_core.store.library import opened\nwith opened(sys.argv[1]): print(); input()"
    with subprocess.Popen([sys.executable, "-uc", script, folder], stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        with pytest.raises(Busy), library.opened(str(folder), wait=0.05):
            pass
        holder.communicate(b"\n")


def test_writers_in_several_processes_lose_nothing(folder):
    script = """
import sys
from nexus_core.store import library
print(flush=True)
input()
for number in range(15):
    with library.opened(sys.argv[1]) as opened:
        opened.put("skills", {"name": f"{sys.argv[2]}-{number}", "description": "d", "instructions": "i"})
"""
    writers = [subprocess.Popen([sys.executable, "-c", script, folder, name], stdin=-1, stdout=-1) for name in "abcd"]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.write(b"\n")
        writer.stdin.flush()
    for writer in writers:
        writer.communicate()
    assert sorted(names(folder)) == sorted(f"{name}-{number}" for name in "abcd" for number in range(15))


def test_a_dump_loads_whole_and_a_clash_keeps_both_once(folder, tmp_path):
    put(folder, skill("deploy", "Theirs."))
    dump = library.dump(str(folder))
    library.load(str(tmp_path / "empty"), dump)
    assert library.dump(str(tmp_path / "empty")) == dump

    other = tmp_path / "other"
    put(other, skill("deploy", "Mine."))
    assert library.load(str(other), dump, dry_run=True)["renamed"] == ["skills/deploy-2"]
    assert names(other) == ["deploy"]
    library.load(str(other), dump)
    assert library.load(str(other), dump) == {"added": [], "renamed": [], "unchanged": ["skills/deploy-2"]}
    with pytest.raises(Invalid, match='Entry 2 of "skills"'):
        library.load(str(other), {"skills": [skill("fine"), {"name": "broken"}]}, replace=True)
    assert names(other) == ["deploy", "deploy-2"]
    library.load(str(other), dump, replace=True)
    assert library.dump(str(other)) == dump


def saved(ctx):
    """The skill as the file has it, and as its history has it."""
    loaded = call(ctx, "skill_load", name="fire")["instructions"]
    in_file = json.loads(Path(ctx.home, "library.json").read_bytes())["skills"].values()
    assert [each["instructions"] for each in in_file if each["name"] == "fire"] == [[loaded]]
    return loaded, [each["after"]["instructions"] for each in call(ctx, "skill_history", name="fire")["items"]]


def drafts(ctx):
    return list(Path(ctx.home).glob(".*.draft"))


def test_a_change_whose_commit_fails_leaves_the_file_as_it_was(ctx):
    call(ctx, "skill_save", **skill("fire", "Slowly."))
    ctx.db.rows("CREATE TEMP TRIGGER full BEFORE INSERT ON events BEGIN SELECT no_space_left(); END")
    with pytest.raises(StoreError):
        call(ctx, "skill_save", **skill("fire", "Quickly."))
    assert saved(ctx) == ("Slowly.", ["Slowly."])
    assert not drafts(ctx)


def test_a_transaction_sees_its_own_changes_and_others_only_what_it_commits(ctx):
    call(ctx, "skill_save", **skill("fire", "One."))
    with Context() as other, ctx.db.transaction():
        call(ctx, "skill_save", **skill("fire", "Two."))
        with suppress(Invalid), ctx.db.transaction():
            call(ctx, "skill_save", **skill("fire", "Three."))
            call(ctx, "skill_save", **skill("!!!"))
        assert call(ctx, "skill_load", name="fire")["instructions"] == "Two."
        assert saved(other) == ("One.", ["One."])
    assert not drafts(ctx)
    assert saved(ctx) == ("Two.", ["Two.", "One."])


def die_saving(at):
    script = f"""
import os
from nexus_core.knowledge.skills import save_skill
from nexus_core.runtime.context import Context
from nexus_core.store import events, library
{at} = lambda *_: os._exit(9)
save_skill(Context(), name="fire", instructions="Quickly.")
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9


@pytest.mark.parametrize(
    ("at", "history"), [("events.Event.save", ["Slowly."]), ("library._finish", ["Quickly.", "Slowly."])]
)
def test_a_death_just_before_or_after_the_commit_leaves_the_file_and_its_history_agreed(ctx, at, history):
    call(ctx, "skill_save", **skill("fire", "Slowly."))
    die_saving(at)
    assert saved(ctx) == (history[0], history)
    call(ctx, "skill_save", **skill("glaze"))
    assert not drafts(ctx)


def test_an_edit_by_hand_after_such_a_death_is_kept(ctx):
    call(ctx, "skill_save", **skill("fire", "Slowly."))
    die_saving("library._finish")
    file = Path(ctx.home, "library.json")
    file.write_bytes(file.read_bytes().replace(b"Slowly.", b"By hand."))
    assert saved(ctx) == ("By hand.", ["Quickly.", "Slowly."])
