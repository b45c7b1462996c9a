import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexus_core.errors import Conflict, Forbidden, Invalid, NotFound
from nexus_core.knowledge import skill_file
from nexus_core.runtime.context import Context
from nexus_core.store import library
from tests.support import call, nexus, nexus_json, write

FILE = """---
name: cut-release
description: Cut a release. Use when: issue #12 is closed.
allowed-tools: Bash(git:*) Read
disable-model-invocation: true
metadata:
  version: 1.10
---

1. Tag {{version}}:
   ```
   1. not a step
   ```
2. Push to Đà Lạt.
"""


def save(ctx, step="Tag {{version}}", **more):
    return call(ctx, "memory_procedural_save", name="Release", description="Ship a version", steps=[step], **more)


def text(ctx):
    return call(ctx, "skill_load", name="release")["instructions"]


def names(page):
    return [item["name"] for item in page["items"]]


def test_three_examples_ship_and_a_deleted_one_stays_deleted(ctx, home):
    assert names(call(ctx, "skill_list", tag="#Example")) == ["fix-a-bug", "hand-over-work", "upgrade-a-dependency"]
    assert not (home / ".nexus/library.json").exists()
    call(ctx, "skill_delete", name="fix-a-bug")
    assert names(call(ctx, "memory_procedural_list")) == ["hand-over-work", "upgrade-a-dependency"]


def test_search_ranks_by_stems_and_nonsense_finds_nothing(ctx):
    assert names(call(ctx, "skill_search", query="The tests are failing"))[0] == "fix-a-bug"
    assert names(call(ctx, "memory_procedural_find", query="upgrading dependencies"))[0] == "upgrade-a-dependency"
    for query in ("zxqv", "", '"', "C++"):
        assert call(ctx, "skill_search", query=query)["total"] == 0


def test_executing_fills_parameters_once_and_as_plain_text(ctx):
    save(ctx, r"Tag {{version}} on {{ remote }}, not ${{ ref }} or \{{this}}", defaults={"remote": "origin"})
    done = call(ctx, "memory_procedural_execute", name="release", parameters={"version": r"\1 {{remote}}"})
    assert done["steps"] == [r"Tag \1 {{remote}} on origin, not ${{ ref }} or {{this}}"]
    with pytest.raises(Invalid, match="lacks version"):
        call(ctx, "memory_procedural_execute", name="release")
    with pytest.raises(Invalid, match='cannot have "verison"'):
        call(ctx, "memory_procedural_execute", name="release", parameters={"verison": 1})
    with pytest.raises(NotFound, match="Did you mean release"):
        call(ctx, "skill_load", name="relase")


def test_replaced_and_deleted_skills_can_be_restored(ctx):
    save(ctx, "One"), save(ctx, "Two")
    assert save(ctx, "Two")["receipt"] == "No change to skill release"
    call(ctx, "skill_delete", name="release")
    call(ctx, "skill_restore", name="release")
    assert text(ctx) == "1. Two"
    call(ctx, "skill_restore", name="release", revision=call(ctx, "skill_history", name="release")["items"][-2]["ref"])
    assert text(ctx) == "1. One"


def test_undo_and_redo_reach_the_library_but_never_discard_a_later_change(ctx):
    save(ctx, "One"), save(ctx, "Two")
    call(ctx, "nexus_undo")
    assert text(ctx) == "1. One"
    call(ctx, "nexus_redo")
    assert text(ctx) == "1. Two"
    save(ctx.derive(actor="claude:wren"), "Three")
    with pytest.raises(Conflict, match="changed in the library"):
        call(ctx, "nexus_undo")
    assert text(ctx) == "1. Three"


@pytest.mark.parametrize("saved", [FILE, "\ufeff\n" + FILE.replace("\n", "\r\n"), FILE.replace("name:", "Name:")])
def test_a_skill_file_keeps_its_meaning_however_it_was_saved(ctx, saved):
    skill = call(ctx, "skill_save", markdown=saved)
    assert (skill["name"], skill["description"]) == ("cut-release", "Cut a release. Use when: issue #12 is closed.")
    assert skill["front_matter"] == {
        "allowed-tools": "Bash(git:*) Read",
        "disable-model-invocation": True,
        "metadata": {"version": "1.10"},
    }
    steps = call(ctx, "memory_procedural_execute", name="cut-release", parameters={"version": 2})["steps"]
    assert steps == ["Tag 2:\n```\n1. not a step\n```", "Push to Đà Lạt."]


@pytest.mark.parametrize(
    ("markdown", "cause"),
    [
        ("# Title", "front matter"),
        ("---\nname: a\n---\nBody", "description is empty"),
        ("---\nname: a\nname: b\n---\nBody", "twice"),
        ("---\nname: a\nx: &x [1]\ny:\n  - *x\n---\nBody", "alias"),
        ("---\nname: a\n\tdescription: b\n---\nBody", "line 3"),
    ],
)
def test_a_broken_skill_file_names_its_fault(markdown, cause):
    with pytest.raises(Invalid, match=cause):
        skill_file.read(markdown)


WORDS = st.text("ab é東:#-'\"\n[{*&!|>1.\\", min_size=1).filter(str.strip)


@given(description=WORDS, instructions=WORDS, tags=st.lists(WORDS, max_size=3), default=WORDS)
def test_writing_then_reading_a_skill_changes_nothing(description, instructions, tags, default):
    fields = {"description": description, "instructions": instructions, "tags": tags, "defaults": {"x": default}}
    skill = library.clean("skills", {"name": "no"} | fields)
    assert skill_file.read(skill_file.write(skill)) == skill


def test_a_folder_import_is_repeatable_reports_skips_and_overwrites_only_when_told(ctx, repo):
    write(repo, {"in/a/SKILL.md": FILE, "in/a/scripts/tag.sh": "", "in/b/SKILL.md": "No front matter"})
    assert call(ctx, "skill_import", path="in", dry_run=True)["receipt"] == "Would import 1 skill"
    first = call(ctx, "skill_import", path="in")
    assert [(item["outcome"], item["folder"]) for item in first["items"]] == [("added", str(repo / "in/a"))]
    assert "front matter" in first["skipped"][0]["reason"]
    call(ctx, "skill_export", path="out")
    assert call(ctx, "skill_import", path="out")["receipt"] == "Imported 0 skills"

    call(ctx, "skill_save", name="cut-release", description="Mine")
    assert "differs" in call(ctx, "skill_import", path="in/a/SKILL.md")["skipped"][0]["reason"]
    with pytest.raises(Conflict, match="differs"):
        call(ctx, "skill_export", path="out")
    assert call(ctx, "skill_import", path="in", replace=True)["items"][0]["outcome"] == "replaced"
    with Context(actor="claude:wren", toolsets=frozenset({"memory"})) as agent, pytest.raises(Forbidden):
        call(agent, "skill_export", path="elsewhere")


def test_a_finished_task_becomes_a_draft_in_the_order_that_it_was_done(ctx, clock):
    wren = ctx.derive(actor="claude:wren")
    call(wren, "task_start", title="Rotate the certificates")
    call(wren, "nexus_record_decision", decision="Use ECDSA", rationale="Smaller")
    call(wren, "nexus_update_task", id=1, note="Issue the new one", decision_ids=[1])
    clock.advance(minutes=1)
    call(wren, "task_checkpoint", summary="Reload the proxy")
    with pytest.raises(Conflict, match="not done"):
        call(wren, "skill_crystalize", task_id=1)
    clock.advance(minutes=1)
    call(wren, "nexus_complete_task", id=1, note="Revoke the old one")
    draft = call(wren, "skill_crystalize", task_id="task:1")
    assert "1. Issue the new one\n2. Reload the proxy\n3. Revoke the old one" in draft["instructions"]
    assert "- Use ECDSA: Smaller" in draft["instructions"] and "- task_checkpoint" in draft["instructions"]
    with pytest.raises(Conflict, match="already a skill rotate-the-certificates"):
        call(wren, "skill_crystalize", task_id=1)


def test_the_command_line_saves_fills_and_lists():
    nexus("skills", "save", "release", "Tag {{version}} [/", "-d", "Ship")
    assert "1. Tag a=b [/" in nexus("skills", "fill", "release", "version=a=b").stdout
    assert names(nexus_json("skills"))[0] == "release"
