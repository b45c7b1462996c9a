import os
import shutil

import pytest

from nexus_core.adapters import machine
from nexus_core.errors import Forbidden, Invalid, NexusError, NotFound
from nexus_core.runtime import catalog
from nexus_core.runtime.context import Context
from nexus_core.store.kinds import SESSION
from nexus_core.work import projects
from tests.support import call, commit, git, make_repo, nexus_json, write


def add(ctx, title, **fields):
    return call(ctx, "nexus_create_task", title=title, **fields)["id"]


def titles(page):
    return [item["title"] for item in page["items"]]


def found(ctx, tool, category, **arguments):
    return [item for item in call(ctx, tool, **arguments)["items"] if item["category"] == category]


def text(ctx, tool, **arguments):
    return catalog.load(tool).text(call(ctx, tool, **arguments))


def session(ctx, **fields):
    with ctx.records.change("capture"):
        ctx.records.insert(SESSION, projects.ensure(ctx), seen_at=ctx.records.now(), **fields)


def finish(ctx, clock, title, minutes, **fields):
    id = add(ctx, title, **fields)
    clock.advance(days=1)
    call(ctx, "nexus_claim_task", id=id)
    clock.advance(minutes=minutes)
    call(ctx, "nexus_complete_task", id=id)


def test_the_plan_follows_claims_priority_and_dependencies(ctx):
    wren, otter = ctx.derive(actor="claude:wren"), ctx.derive(actor="codex:otter")
    add(ctx, "Tidy")
    add(ctx, "Normal", priority=1)
    add(ctx, "Urgent", priority=2, depends_on=[add(ctx, "Groundwork")])
    add(ctx, "After theirs", priority=2, depends_on=[add(otter, "Theirs", status="in_progress")])
    add(ctx, "After another project", depends_on=[add(ctx, "Foreign", project="billing")])
    add(ctx, "Check me", status="review")
    add(wren, "Mine", status="in_progress")
    plan = call(wren, "nexus_get_plan")
    assert titles(plan) == ["Mine", "Groundwork", "Urgent", "Normal", "Tidy"]
    assert [titles(plan[name]) for name in ("held", "blocked", "review")] == [
        ["Theirs"],
        ["After theirs", "After another project"],
        ["Check me"],
    ]
    assert "2. task:3 Groundwork (task:4, of high priority, needs it)" in text(wren, "nexus_get_plan")


def test_the_plan_goes_as_far_as_the_callers_fuel(ctx, clock):
    for minutes in (15, 20, 25):
        finish(ctx, clock, "Timed", minutes)
    for number in range(6):
        add(ctx, f"Task {number}")
    call(ctx, "nexus_log_usage", session_percent=60, reset_in_minutes=280)
    clock.advance(minutes=30)
    call(ctx, "nexus_log_usage", session_percent=40)
    plan = call(ctx, "nexus_get_plan")
    assert (plan["budget_minutes"], plan["total"], plan["later"]["total"]) == (60, 3, 3)
    assert call(ctx, "nexus_get_plan", minutes=45)["total"] == 2
    assert call(ctx.derive(actor="codex:otter"), "nexus_get_plan")["total"] == 6

    call(ctx, "nexus_log_usage", session_percent=10)
    plan = call(ctx, "nexus_get_plan")
    assert (titles(plan), plan["wrap_up"]) == ([], True) and "Fuel: claude session 10% left" in plan["summary"]
    call(ctx, "nexus_claim_task", id=8)
    assert titles(call(ctx, "nexus_get_plan")) == ["Task 4"]


def test_the_critique_leaves_backlog_time_out(ctx, clock):
    for minutes in (10, 20, 30, 240):
        finish(ctx, clock, f"Took {minutes}", minutes)
    result = call(ctx, "nexus_get_critique")
    assert (result["median_minutes"], result["mean_minutes"]) == (25, 75)
    assert titles(result) == ["task:4 Took 240: took 4 h, against a median of 25 min"]


def test_a_stuck_task_is_reported_before_any_is_done_and_a_note_is_a_sign_of_life(ctx, clock):
    add(ctx, "Quiet", status="in_progress")
    busy = add(ctx, "Busy", status="in_progress")
    clock.advance(days=2)
    call(ctx, "nexus_update_task", id=busy, note="Halfway")
    add(ctx.derive(actor="claude:wren"), "Dropped", status="in_progress")
    clock.advance(hours=2)
    items = call(ctx, "nexus_get_critique")["items"]
    assert [(item["category"], item["refs"]) for item in items] == [("stuck", ["task:1"]), ("abandoned", ["task:3"])]


def test_gaps_become_tasks_once_and_one_undo_removes_them(ctx, repo):
    for _ in range(2):
        call(ctx, "nexus_add_blocker", text="No staging key")
    session(ctx, failed_commands=["pytest  →  1 failed"])
    write(repo, {f"new_{number}.py": "" for number in range(6)})
    gaps = call(ctx, "nexus_predict_gaps")
    assert sorted(item["category"] for item in gaps["items"]) == ["blind_spot", "blocker", "drift", "failing"]
    assert titles(nexus_json("gaps", "--category", "failing", "--generate")) == ["Make `pytest` pass"]
    assert call(ctx, "nexus_fill_gaps")["total"] == 3
    write(repo, {"one_more.py": ""})
    assert call(ctx, "nexus_fill_gaps")["total"] == 0
    assert found(ctx, "nexus_get_risks", "blocker")[0]["task_ref"] == "task:2"
    call(ctx, "nexus_undo")
    assert call(ctx, "nexus_predict_gaps")["total"] == 3


def test_decisions_that_are_central_or_loose_are_gaps(ctx):
    for topic in ("queues", "colours", "billing", "fonts", "backups"):
        call(ctx, "nexus_record_decision", decision=topic)
    for other in (2, 3, 4):
        call(ctx, "nexus_link_decisions", **{"from": other, "to": 1, "rel": "depends_on"})
    gaps = [(item["category"], item["refs"]) for item in call(ctx, "nexus_predict_gaps")["items"]]
    assert gaps == [("unvalidated", ["decision:1"]), ("orphan", ["decision:5"])]


def test_a_decision_whose_code_is_gone_is_a_gap_and_is_flagged_in_the_brief(ctx, repo):
    commit(repo, "Add it", {"ship.sh": "rsync build/ server:\n"})
    call(ctx, "nexus_record_decision", decision="Deploy with ship.sh", files=["ship.sh"])
    call(ctx, "nexus_store_memory", content="The kiln runs on port 6100")
    brief = call(ctx, "nexus_brief")["text"]
    assert "port 6100" in brief
    assert "[stale:" not in brief
    (repo / "ship.sh").unlink()
    commit(repo, "Drop it")
    assert found(ctx, "nexus_predict_gaps", "stale")[0]["refs"] == ["decision:1"]
    assert "[stale:" in call(ctx, "nexus_brief")["text"]


def test_risks_come_worst_first(ctx, repo, monkeypatch):
    monkeypatch.setattr(machine, "memory", lambda: {"percent": 88})
    call(ctx, "nexus_add_blocker", text="No staging key")
    for agent in ("claude:wren", "codex:otter"):
        session(ctx, agent=agent, status="working", files_touched=["oven.py", f"{agent}.py"])
    for choice in ("Use tabs", "Indent by two"):
        call(ctx, "nexus_record_decision", decision=choice)
    call(ctx, "nexus_link_decisions", **{"from": 1, "to": 2, "rel": "contradicts"})
    call(ctx, "nexus_log_usage", weekly_percent=5)
    write(repo, {f"new_{number}.py": "" for number in range(21)})
    items = [item for item in call(ctx, "nexus_get_risks")["items"] if "disk" not in item["title"]]
    categories = ["fuel", "drift", "collision", "blocker", "contradiction", "machine"]
    assert [item["category"] for item in items][:6] == categories
    assert items[2]["detail"] == "oven.py"
    for item in items:
        call(ctx, "nexus_create_task", **item["task"])
    assert found(ctx, "nexus_get_risks", "fuel")[0]["task_ref"] == "task:1"


def test_the_digest_counts_commits_in_git_on_every_branch(ctx, clock, repo):
    git(repo, "switch", "-c", "side")
    commit(repo, "On the side")
    git(repo, "switch", "main")
    call(ctx, "nexus_complete_task", id=add(ctx, "Ship"))
    add(ctx, "Elsewhere", project="billing")
    assert text(ctx, "nexus_get_digest").startswith("The last 7 days in orchard: 2 commits, 1 completed task, 1 new")
    assert [item["project"] for item in call(ctx, "nexus_get_digest", project="*")["items"]] == ["orchard", "billing"]
    clock.advance(days=2)
    assert not any(call(ctx, "nexus_get_digest", period="24h")["totals"].values())


def test_the_fleet_covers_known_unrecorded_empty_and_deleted_repositories(ctx, clock, tmp_path, monkeypatch):
    monkeypatch.setenv("NEXUS_PROJECTS_DIR", str(tmp_path / "code"))
    make_repo(tmp_path / "code" / "fresh")
    git(tmp_path / "code", "init", "-q", "empty")
    add(ctx.derive(cwd=str(make_repo(tmp_path / "doomed"))), "[orchard] Old and urgent", priority=2)
    shutil.rmtree(tmp_path / "doomed", ignore_errors=True)
    add(ctx, "Plain")
    add(ctx, "Named only", project="ideas")
    clock.advance(days=2)
    fleet = call(ctx, "nexus_fleet_overview")
    cards = {card["project"]: card for card in fleet["items"]}
    assert {name: card["health"] for name, card in cards.items()} == {"doomed": "missing"} | dict.fromkeys(
        ("orchard", "ideas", "fresh", "empty"), "healthy"
    )
    assert (cards["orchard"]["activity"], cards["orchard"]["branch"]) == ([0, 0, 0, 0, 2, 0, 0], "main")
    assert (cards["empty"]["last_commit"], cards["empty"]["state"]) == (None, "dormant")
    assert fleet["top_tasks"][0]["project"] == "doomed"
    assert call(ctx, "nexus_fleet_overview", project="fresh")["items"] == [cards["fresh"]]
    assert {card["health"] for card in call(ctx, "nexus_fleet_overview", git=False)["items"]} == {None}
    assert "is gone" in text(ctx, "nexus_fleet_overview")
    with pytest.raises(NotFound, match="is gone"):
        call(ctx, "nexus_project_diff", project="doomed")


def test_diff_commit_and_fetch_name_the_command_that_ran(ctx, repo, tmp_path):
    git(tmp_path, "clone", "-q", str(repo), "copy")
    there = ctx.derive(cwd=str(tmp_path / "copy"))
    write(repo, {"README.md": "# Orchard\nOVEN_API_KEY=fake1234.tail5678\n", "new file.txt": ""})
    diff = call(ctx, "nexus_project_diff")
    assert (diff["changed"], diff["untracked"]) == (["README.md"], ["new file.txt"])
    assert "+OVEN_API_KEY=[masked]" in diff["diff"]

    done = call(ctx, "nexus_project_commit", message="--amend $(it)")
    assert done["command"] == "git commit --all '--message=--amend $(it)'"
    assert git(repo, "log", "--format=%s") == "--amend $(it)\nStart"
    with pytest.raises(Invalid, match="untracked"):
        call(ctx, "nexus_project_commit", message="Nothing")
    call(ctx, "nexus_project_commit", message="The rest", untracked=True)
    assert git(repo, "status", "--porcelain") == ""

    fetched = call(there, "nexus_project_fetch")
    assert (fetched["command"], fetched["ahead"], fetched["behind"]) == ("git fetch --all", 0, 2)
    git(tmp_path / "copy", "remote", "set-url", "origin", str(tmp_path / "nowhere"))
    with pytest.raises(NexusError, match="git fetch failed"):
        call(there, "nexus_project_fetch")


def test_git_actions_need_the_users_consent_and_a_writable_nexus():
    with Context(actor="claude:wren", toolsets=frozenset({"core", "insight"})) as agent, pytest.raises(Forbidden):
        call(agent, "nexus_project_diff")
    with Context(readonly=True) as viewer, pytest.raises(Forbidden):
        call(viewer, "nexus_project_commit", message="No")


def test_the_audit_weighs_several_kinds_of_evidence(ctx, repo):
    assert call(ctx, "nexus_audit_evolution")["items"] == []
    for number in range(6):
        commit(repo, "Add a note", {"NOTES.md": str(number), "gone.py": str(number)})
    (repo / "gone.py").unlink()
    commit(repo, "Add the oven", {"src/oven.py": "1"})
    commit(repo, "Fix the oven", {"src/oven.py": "2"})
    for _ in range(2):
        session(ctx, files_touched=["src/oven.py"], failed_commands=["pytest  →  oven.py:12: KeyError"])
    call(ctx, "nexus_store_memory", content="Timers in src/oven.py drift.", tags=["#evolution-candidate"])
    oven, failing, busy = call(ctx, "nexus_audit_evolution")["items"]
    assert oven["evidence"] == {"commits": 2, "fixes": 1, "sessions": 2, "failures": 2, "memories": 1}
    assert [oven["task"]["title"], busy["task"]["title"]] == ["Refactor src/oven.py", "Review NOTES.md"]
    assert failing["title"] == "`pytest` was left failing in 2 sessions"


@pytest.mark.skipif(os.name == "nt", reason="The stand-in for nvidia-smi is a shell script.")
def test_the_pulse_never_shows_a_missing_gpu_figure_as_zero(ctx, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    pulse = call(ctx, "nexus_system_pulse")
    assert (pulse["gpus"], pulse["gpu_status"]) == ([], "unavailable: no nvidia-smi on PATH")
    assert 0 < pulse["memory"]["used"] < pulse["memory"]["total"]
    write(tmp_path, {"nvidia-smi": "#!/bin/sh\necho '12, 2048, 8192, 55, [N/A], Test Card'\n"})
    (tmp_path / "nvidia-smi").chmod(0o755)
    line = "Test Card: load 12%, memory 2,048 of 8,192 MiB, temperature 55 °C, power unknown"
    assert line in text(ctx, "nexus_system_pulse")


def test_the_plan_says_why_a_humble_task_is_first_and_when_none_fits(ctx):
    add(ctx, "Normal", priority=1)
    assert "is first" not in call(ctx, "nexus_get_plan")["summary"]
    add(ctx, "Urgent", priority=2, depends_on=[add(ctx, "Groundwork")])
    assert "task:2 is first because task:3, of high priority, needs it" in call(ctx, "nexus_get_plan")["summary"]
    assert "No whole task fits in 10 min" in call(ctx, "nexus_get_plan", minutes=10)["summary"]


def test_files_that_nobody_could_refactor_are_no_hot_spots(ctx, repo):
    source = ["history.py", "lock.py", "pay.py"]
    others = ["CHANGELOG.md", "web/package-lock.json", "uv.lock", "go.sum", "app.min.js", "api_pb2.py", "a.json", "b.c"]
    write(repo, {".gitattributes": "a.json linguist-generated\nb.c linguist-vendored=true\n"})
    for number in range(3):
        commit(repo, "Fix the rounding", dict.fromkeys(source + others, str(number)))
    assert [item["path"] for item in call(ctx, "nexus_audit_evolution")["items"]] == source


def test_each_file_in_a_new_folder_counts_as_uncommitted(ctx, repo):
    write(repo, {f"new/{number}.py": "" for number in range(8)})
    assert [item["title"] for item in found(ctx, "nexus_get_risks", "drift")] == ["8 uncommitted files"]
