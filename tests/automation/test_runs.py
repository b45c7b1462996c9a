import json
import shlex
from pathlib import Path
from types import SimpleNamespace

import pytest

from nexus_core.automation.engine import jobs
from nexus_core.automation.runs import ledger, worktrees
from nexus_core.errors import Conflict, Forbidden, Invalid, NotFound
from tests.automation.running import add_task, card, run, said, script
from tests.automation.support import is_gone, python, until
from tests.support import NEXUS, call, commit, git, nexus, nexus_json, write


def tree(repo):
    files = {str(path): path.read_bytes() for path in repo.rglob("*") if path.is_file() and ".git" not in path.parts}
    return files, git(repo, "rev-parse", "HEAD"), git(repo, "status", "--porcelain"), git(repo, "ls-files", "--stage")


def test_attempts_are_checked_ranked_and_reviewed_and_the_users_tree_is_untouched(ctx, repo, home, tmp_path):
    task = add_task(ctx, description="Birds take them.")
    call(ctx, "nexus_record_decision", decision="Use a fine mesh")
    write(repo, {"README.md": "# Mine\n", "notes.txt": "mine"})
    write(repo, {".git/hooks/pre-commit": "#!/bin/sh\nexit 1\n"})
    (repo / ".git/hooks/pre-commit").chmod(0o755)
    before = tree(repo)
    command = script(
        tmp_path,
        f"""Path({str(tmp_path)!r}, f"prompt{{index}}").write_text(sys.stdin.read())
print("working as", index)
text = ["bad\\n", "good\\n", "good\\nlong\\n", "good\\n  long\\n", None][index]
text and Path("net.txt").write_text(text)""",
    )
    check = "touch litter && ! grep -s bad net.txt"

    ran = nexus_json("run", task, "--command", command, "--check", check, "--workers", 5, "--wait")

    assert [(each["number"], each["check_passed"]) for each in ran["attempts"]] == [
        *((2, True), (3, True), (1, True), (4, True), (0, False))
    ]
    best, _, small, idle, _ = ran["attempts"]
    assert ran["winner"] == best["branch"] and Path(best["worktree"]).is_relative_to(home / ".nexus" / "worktrees")
    assert best["reasons"] == ["passed the check", "made much the same change as #3", "changed 2 lines in 1 file"]
    assert "agrees with no other attempt" in small["reasons"] and "changed nothing" in idle["reasons"]
    assert git(repo, "diff", "--name-only", "main", ran["winner"]) == "net.txt"
    assert tree(repo) == before
    assert (card(ctx, task)["status"], card(ctx, task)["claimed_by"]) == ("review", "")
    prompt = (tmp_path / "prompt1").read_text()
    assert all(fact in prompt for fact in ("Net the cherries", "Birds take them.", "Use a fine mesh", check))
    assert said(ctx, ran, "bad").startswith("working as 0\n")
    assert "+long" in call(ctx, "nexus_run_diff", id=ran["id"])["diff"]
    assert "+good" not in call(ctx, "nexus_run_diff", id=ran["id"], against=1)["diff"]
    with pytest.raises(Forbidden, match="Only the user"):
        call(ctx.derive(actor="claude:wren"), "nexus_merge_run", id=ran["id"])

    merged = nexus_json("runs", "merge", ran["id"], "--attempt", 1)

    assert (merged["status"], merged["winner"], card(ctx, task)["status"]) == ("merged", small["branch"], "done")
    assert [(repo / name).read_text() for name in ("net.txt", "README.md")] == ["good\n", "# Mine\n"]
    assert len(git(repo, "worktree", "list").splitlines()) == 1
    assert len(git(repo, "branch", "--list", "nexus/*").splitlines()) == 3


def test_a_merge_that_conflicts_leaves_the_tree_as_it_was_and_the_agent_can_resolve_it(ctx, repo, tmp_path):
    command = script(
        tmp_path,
        """prompt, old = sys.stdin.read(), Path("README.md").read_text()
resolved = "<<<<<<<" in old and "markers in: README.md" in prompt and "Keep both" in prompt
Path("README.md").write_text("# Both\\n" if resolved else "# Theirs\\n")
Path("new.txt").write_text("theirs")""",
    )
    ran = run(ctx, command)
    write(repo, {"new.txt": "mine"})
    before = tree(repo)
    with pytest.raises(Conflict, match=r"new\.txt"):
        call(ctx, "nexus_merge_run", id=ran["id"])
    assert tree(repo) == before

    (repo / "new.txt").unlink()
    commit(repo, "Retitle", {"README.md": "# Ours\n", "ours.txt": "ours"})
    write(repo, {"ours.txt": "edited", "untracked.txt": "mine"})
    before = tree(repo)
    with pytest.raises(Conflict, match=r"conflict in README\.md"):
        call(ctx, "nexus_merge_run", id=ran["id"])
    assert tree(repo) == before and not (repo / ".git" / "MERGE_HEAD").exists()
    assert card(ctx, ran["task_id"])["status"] == "review"

    again = call(ctx, "nexus_send_back_run", id=ran["id"], comment="Keep both", update=True, wait=120)
    assert (again["status"], again["attempts"][0]["files"]) == ("review", ["README.md", "new.txt"])
    call(ctx, "nexus_merge_run", id=ran["id"])
    assert [(repo / name).read_text() for name in ("README.md", "ours.txt")] == ["# Both\n", "edited"]


def test_an_attempt_that_leaves_conflict_markers_cannot_win(ctx, repo, tmp_path):
    command = script(
        tmp_path,
        """prompt = sys.stdin.read()
if "sent it back" not in prompt or "Look again" in prompt:
    Path("README.md").write_text("# Theirs")
    Path("sample.txt").write_text(">>>>>>> " + "a" * 40)""",
    )
    ran = run(ctx, command, check="exit 0")
    commit(repo, "Retitle", {"README.md": "# Ours\n"})

    for options in ({"comment": "Keep both", "update": True}, {"comment": "Please"}):
        left = call(ctx, "nexus_send_back_run", id=ran["id"], wait=120, **options)
        assert (left["winner"], left["attempts"][0]["error"]) == (None, "left conflict markers in README.md")

    assert call(ctx, "nexus_send_back_run", id=ran["id"], comment="Look again", wait=120)["status"] == "review"


def test_following_shows_only_this_round_and_says_why_nothing_won(ctx, repo, tmp_path):
    command = script(tmp_path, 'print("second go" if "sent it back" in sys.stdin.read() else "first go")')
    ran = run(ctx, command, workers=2, check="exit 0")

    done = nexus("runs", "send-back", str(ran["id"]), "Again", "--wait", cwd=repo)

    assert "#0 second go" in done.stderr and "first go" not in done.stderr
    assert "(#0 changed nothing, #1 changed nothing)" in done.stdout and "No winner." in done.stdout


def test_cleaning_up_destroys_no_untracked_file_and_no_unmerged_commit(ctx, repo, tmp_path):
    commit(repo, "Ignore", {".gitignore": "*.env\n"})
    git(repo, "branch", "nexus")
    ran = run(ctx, script(tmp_path, 'Path("net.txt").write_text(str(index))'), workers=2, check="exit 3")
    assert (ran["status"], ran["winner"], card(ctx, ran["task_id"])["status"]) == ("failed", None, "backlog")
    heron, crane = ran["attempts"]
    write(Path(heron["worktree"]), {"draft/notes.txt": "untracked"})
    write(Path(crane["worktree"]), {"deep/local.env": "ignored"})

    first, second = call(ctx, "nexus_clean_runs")["items"]

    assert (
        first["worktree"] == "kept"
        and Path(heron["worktree"], "draft/notes.txt").read_text(encoding="utf-8") == "untracked"
    )
    assert (
        second["worktree"] == "removed"
        and Path(second["leftovers"], "deep/local.env").read_text(encoding="utf-8") == "ignored"
    )
    assert [git(repo, "show", f"{each['branch']}:net.txt") for each in (heron, crane)] == ["0", "1"]

    call(ctx, "nexus_discard_run", id=ran["id"], reason="Too coarse")
    assert not Path(heron["worktree"]).exists()
    assert card(ctx, ran["task_id"])["notes"][-1]["text"] == "run:1: discarded. Too coarse"
    call(ctx, "nexus_clean_runs", archive=True)
    assert git(repo, "branch", "--format=%(refname:short)").split() == ["main", "nexus"]
    assert git(repo, "show", f"refs/nexus/archive/{heron['branch']}:draft/notes.txt") == "untracked"


def test_a_branch_that_already_has_the_name_is_neither_used_nor_deleted(ctx, repo, monkeypatch):
    git(repo, "branch", theirs := "nexus/task-1-aaaaaa-0")
    names = iter(["aaaaaa", "bbbbbb"])
    monkeypatch.setattr(ledger, "secrets", SimpleNamespace(token_hex=lambda _: next(names)))
    opened = ledger.open_run(ctx, worktrees.Git(ctx, repo), card(ctx, add_task(ctx)), {"workers": 1}, job="")
    assert call(ctx, "nexus_get", ref="attempt:1")["branch"] == "nexus/task-1-bbbbbb-0"
    with ctx.records.change("test"):
        ledger.close(ctx, opened, "failed", "nothing passed")
    call(ctx, "nexus_discard_run", id=opened["id"])
    call(ctx, "nexus_clean_runs", archive=True)
    assert git(repo, "branch", "--format=%(refname:short)").split() == ["main", theirs]


def test_cancelling_leaves_no_process_even_one_that_cut_itself_loose(ctx, tmp_path):
    sleep = python("import time; time.sleep(600)")
    loose = python(f"import subprocess; print(subprocess.Popen({shlex.split(sleep)}, stdout=-3, stderr=-3).pid)")
    command = script(
        tmp_path,
        f"""Path("half.txt").write_text("half")
daemon = int(subprocess.check_output({shlex.split(loose)}, start_new_session=True))
print(os.getpid(), daemon, subprocess.Popen({shlex.split(sleep)}).pid, "up", flush=True)
time.sleep(600)""",
    )
    ran, other = run(ctx, command, wait=0), run(ctx, command, wait=0)
    pids, others = ([int(pid) for pid in said(ctx, each, "up").split()[:3]] for each in (ran, other))
    with pytest.raises(Conflict, match="is being run"):
        run(ctx, command, ran["task_id"])

    (cancelled,) = call(ctx, "nexus_cancel_run", id=ran["id"])["items"]

    until(lambda: all(map(is_gone, pids)), 10)
    assert not any(map(is_gone, others))
    assert (cancelled["status"], card(ctx, ran["task_id"])["status"]) == ("cancelled", "backlog")
    assert Path(cancelled["attempts"][0]["worktree"], "half.txt").exists()
    jobs.cancel(ctx, other["job"])
    until(lambda: all(map(is_gone, others)))
    assert call(ctx, "nexus_get_run", id=other["id"], wait=60)["status"] == "cancelled"


def test_a_killed_worker_does_not_pay_again_for_an_agent_that_had_ended(ctx, workers, repo, tmp_path):
    log = tmp_path / "log"
    command = script(tmp_path, f'open({str(log)!r}, "a").write("worked\\n"); Path("net.txt").write_text("net")')
    stall = f'Path("litter").touch(); print("checking", flush=True); time.sleep(600 * Path({str(log)!r}).exists())'
    ran = run(ctx, command, check=script(tmp_path, stall, "check"), wait=0)
    said(ctx, ran, "checking\n")
    workers.kill()
    log.unlink()

    ended = call(ctx, "nexus_get_run", id=ran["id"], wait=120)

    assert (ended["status"], ended["attempts"][0]["files"], log.exists()) == ("review", ["net.txt"], False)


def test_attempts_share_findings_but_can_neither_start_workers_nor_merge(ctx, repo, tmp_path):
    other = add_task(ctx, "Another")
    command = script(
        tmp_path,
        f"""import re
prompt = sys.stdin.read()
def nexus(*words):
    subprocess.run([*{NEXUS}, *words, "--json"], cwd={str(repo)!r}, stderr=subprocess.DEVNULL)
if "sent it back" in prompt:
    Path("learnt.txt").write_text(str("The posts are rotten" in prompt))
elif index:
    nexus("run", "{other}", "--command", "true")
    nexus("runs", "merge", "1")
    nexus("remember", "The posts are rotten", "--tag", re.search(r"the tag ([\\w-]+)", prompt)[1])""",
    )
    ran = run(ctx, command, workers=2)

    replies = list(map(json.loads, said(ctx, ran, "rotten", attempt=1).splitlines()))
    assert [reply["error"]["code"] for reply in replies[:2]] == ["forbidden", "forbidden"]
    assert replies[2]["author"] == "run:1" and call(ctx, "nexus_list_runs")["total"] == 1
    again = call(ctx, "nexus_send_back_run", id=ran["id"], attempt=0, comment="Go on", wait=120)
    assert git(repo, "show", f"{again['winner']}:learnt.txt") == "True"


def test_spawn_workers_is_a_run_of_a_new_task_with_the_projects_check(ctx, repo, tmp_path, monkeypatch):
    commit(repo, "Check", {"Makefile": "test:\n\ttest -f net.txt\n"})
    monkeypatch.setenv("NEXUS_RUN_COMMAND", script(tmp_path, 'index and Path("net.txt").write_text(sys.stdin.read())'))
    agent = ctx.derive(actor="claude:wren")
    agent.toolsets = frozenset(["prime"])

    ran = call(agent, "nexus_spawn_workers", goal="Net the cherries", files=["garden/trees.py"], wait=120)

    assert ran["terms"]["check"] == "make test"
    assert [each["check_passed"] for each in ran["attempts"]] == [True, True, False]
    assert "garden/trees.py" in git(repo, "show", f"{ran['winner']}:net.txt")
    assert card(ctx, ran["task_id"])["status"] == "review"


def test_what_cannot_run_is_refused_before_anything_is_made(ctx, repo):
    first = add_task(ctx)
    second, taken = add_task(ctx, depends_on=[first]), add_task(ctx)
    call(ctx.derive(actor="codex:otter"), "nexus_claim_task", id=taken)
    agent = ctx.derive(actor="claude:wren")
    for caller, error, message, arguments in [
        (ctx, Conflict, "waits for task:1", {"task_id": second}),
        (ctx, Conflict, "claimed by", {"task_id": taken}),
        (ctx, Invalid, "workers", {"workers": 0}),
        (ctx, Invalid, "secret", {"command": "OVEN_API_KEY=fake1234.tail5678 make"}),
        (ctx, NotFound, "no agent", {"command": None, "agents": ["cluade"]}),
        (ctx, Invalid, "in project shed", {"task_id": add_task(ctx, project="shed")}),
        (agent, Forbidden, "needs a shell", {"check": "make && make test"}),
    ]:
        with pytest.raises(error, match=message):
            call(caller, "nexus_run_task", **{"task_id": first, "command": "true"} | arguments)
    assert call(ctx, "nexus_list_runs")["total"] == 0 and card(ctx, first)["status"] == "backlog"
