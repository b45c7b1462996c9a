"""Worktrees that are heading for a merge conflict, and who hears of it."""

import os

import pytest
from mcp import Client

from nexus_core.adapters import trial_merge
from nexus_core.insight import overlaps
from nexus_core.runtime.context import Context
from nexus_tui.mcp_server.server import build
from nexus_tui.shell import chores
from tests.agents import Agent
from tests.automation.support import until
from tests.support import call, commit, files_holding, git, nexus, write
from tests.tui.driver import cockpit

LINES = "".join(f"row {number}\n" for number in range(20))


def changed(number, text):
    return LINES.replace(f"row {number}\n", f"{text}\n")


@pytest.fixture
def other(repo, tmp_path):
    commit(repo, "Plant", {"rows.txt": LINES, "old.txt": "old\n", ".gitignore": "*.env\n"})
    git(repo, "worktree", "add", "-q", "-b", "netting", tmp_path / "netting")
    return tmp_path / "netting"


@pytest.fixture
def clashing(repo, other):
    write(repo, {"rows.txt": changed(3, "plums")})
    write(other, {"rows.txt": changed(3, "pears")})
    return other


def found(ctx):
    return [item["files"] for item in call(ctx, "nexus_find_overlaps")["items"]]


def test_only_what_git_could_not_merge_is_an_overlap_and_the_repository_is_only_read(ctx, repo, other, monkeypatch):
    write(repo, {"rows.txt": changed(3, "plums"), "local.env": "a", "same.txt": "same"})
    commit(other, "Pears", {"rows.txt": changed(15, "pears"), "local.env": "b", "same.txt": "same"})
    assert found(ctx) == []
    git(repo, "worktree", "add", "-q", "--detach", other.with_name("site"))
    git(other.with_name("site"), "checkout", "-q", "--orphan", "pages")
    commit(other.with_name("site"), "Site", {"rows.txt": "unrelated"})
    assert found(ctx) == []

    monkeypatch.setattr(trial_merge, "LARGEST_FILE", 1_000)
    write(repo, {"rows.txt": changed(15, "plums"), "sơ đồ.txt": "mine", "old.txt": "new\n", "big": "a" * 1_001})
    write(other, {"sơ đồ.txt": "theirs", "big": "b"})
    (other / "old.txt").unlink()
    git(repo, "add", "old.txt")
    before = {path: path.read_bytes() for path in repo.rglob("*") if path.is_file()}

    assert found(ctx) == [["old.txt", "rows.txt", "sơ đồ.txt"]]

    assert {path: path.read_bytes() for path in repo.rglob("*") if path.is_file()} == before
    assert not files_holding(repo.parent / "home", "plums")


def test_hooks_start_the_scan_and_both_agents_and_the_person_hear_of_it_once(ctx, repo, other, monkeypatch):
    monkeypatch.setenv("NEXUS_OVERLAP_SECONDS", "3600")
    write(repo, {"rows.txt": changed(3, "plums")})
    wren = Agent(ctx, "wren")
    monkeypatch.chdir(other)
    otter = Agent(ctx, "otter", "codex")
    write(other, {"rows.txt": changed(3, "pears")})

    first = otter.run("make")
    until(lambda: overlaps.of_repository(ctx, str(repo)))

    assert found(ctx) == [["rows.txt"]]
    assert "merge conflict with main in orchard, in rows.txt" in first + otter.run("make")
    assert "merge conflict with netting in netting, in rows.txt" in wren.run("make")
    assert found(ctx) and (wren.run("make"), otter.run("make")) == ("", "")
    (logged,) = call(ctx, "nexus_list_events", type="overlap")["items"]
    (risk,) = [item for item in call(ctx, "nexus_get_risks")["items"] if item["category"] == "overlap"]
    assert logged["message"] == risk["title"] == "netting in netting and main in orchard would conflict in rows.txt"

    write(repo, {"new.txt": "mine"})
    write(other, {"new.txt": "theirs"})
    assert "new.txt, rows.txt" in nexus("runs", "overlaps").stdout
    assert "new.txt, rows.txt" in wren.run("make")
    git(other, "stash", "-q", "--include-untracked")
    assert found(ctx) == [] and otter.run("make") == ""


async def test_an_agent_without_hooks_is_told_beside_a_tool_result(ctx, clashing):
    found(ctx)
    async with Client(build(["core"])) as client:
        first, second = [(await client.call_tool("nexus_list_tasks", {})).content for _ in range(2)]
    assert first[0] == second[0] and len(second) == 1
    assert "merge conflict with netting in netting, in rows.txt" in first[1].text


async def test_the_cockpit_warns_of_overlaps_and_keeps_up_by_itself(ctx, clashing, monkeypatch):
    monkeypatch.setattr(chores, "OVERLAP_SECONDS", 0.05)
    monkeypatch.setattr(chores, "UPKEEP_SECONDS", (0, 300))
    call(ctx, "nexus_create_task", title="Net the cherries")
    async with cockpit() as screen:
        await screen.sees("Overlap", "would conflict")
        await screen.press("7")
        await screen.sees("Daily digest")


def test_old_findings_dormant_worktrees_and_the_setting_keep_it_quiet(ctx, repo, clashing, clock, monkeypatch):
    with Context(readonly=True) as viewer:
        assert found(viewer) and not overlaps.of_repository(ctx, str(repo))
    found(ctx)
    with monkeypatch.context() as off:
        off.setenv("NEXUS_OVERLAP_SECONDS", "0")
        assert overlaps.advise(ctx, "claude:wren") == "" and not overlaps.take_turn(ctx, ctx.place, now=True)
    clock.advance(days=15)
    assert overlaps.advise(ctx, "claude:wren") == ""
    assert found(ctx) == []
    os.utime(clashing / "rows.txt", (clock().timestamp(),) * 2)
    assert found(ctx) == [["rows.txt"]]
