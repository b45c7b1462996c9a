"""Workers with homes and clones of their own, on a real PostgreSQL."""

import signal
from collections import Counter

import pytest

from nexus_core.automation import actions
from nexus_core.automation.engine import jobs
from nexus_core.errors import Invalid, Unavailable
from nexus_core.runtime.context import Context
from tests.automation.running import add_task, said, script
from tests.automation.support import is_gone, python, until
from tests.support import NEXUS, call, commit, git

LEASE = {"NEXUS_WORKER_LEASE_SECONDS": "5"}
# Waits while its clone holds the file `hold`, then prints its number and its clone.
JOB = """import os, sys, time
if os.path.exists('hold'): print(os.getpid(), flush=True)
while os.path.exists('hold'): time.sleep(0.02)
print(sys.argv[1], os.path.basename(os.getcwd()))"""


@pytest.fixture
def team(postgres, repo, tmp_path, workers):
    """`team(name)` starts a worker in a new clone, and gives its process and the clone."""
    git(tmp_path, "clone", "-q", "--bare", repo, "origin.git")
    git(repo, "remote", "add", "origin", tmp_path / "origin.git")

    def join(name, *arguments, hold=False, env=None):
        git(tmp_path, "clone", "-q", "origin.git", name)
        if hold:
            (tmp_path / name / "hold").touch()
        return workers.start(*arguments, home=tmp_path / f"{name}-home", cwd=tmp_path / name, env=env), tmp_path / name

    return join


def running_on(ctx, process):
    up = call(ctx, "nexus_list_workers")["items"]
    return next((worker["jobs"] for worker in up if worker["pid"] == process.pid), [])


def test_three_workers_run_200_jobs_once_each_though_one_is_killed(team, workers):
    doomed, _ = team("heron", hold=True, env=LEASE)
    team("otter")
    team("wren")
    with Context() as ctx:
        until(lambda: call(ctx, "nexus_list_workers")["total"] == 3)
        # git starts in a fraction of Python's time, so most jobs use that.
        commands = {n: python(JOB, n) if n % 4 == 0 else f"git -c job.n={n} config job.n" for n in range(200)}
        ids = {
            n: jobs.start(ctx, actions.run_command, {"command": command}, title=str(n), where="any")["id"]
            for n, command in commands.items()
        }
        held = until(lambda: [id for id in running_on(ctx, doomed) if int(jobs.get(ctx, id)["title"]) % 4 == 0])

        doomed.kill()

        until(lambda: not jobs.page(ctx, status="active")["total"], 300)
        ended = {n: jobs.get(ctx, id) for n, id in ids.items()}
        assert {n: job["result"]["text"].split()[0] for n, job in ended.items()} == {n: str(n) for n in range(200)}
        assert {jobs.get(ctx, id)["result"]["text"].split()[1] for id in held} <= {"otter", "wren"}
        assert len({job["worker"] for job in ended.values()}) >= 2
        with jobs.opened(ctx) as db:
            for table in ("workflow_output", "operation_outputs"):
                recorded = db.rows(f"SELECT workflow_uuid AS id FROM dbos.{table} WHERE output IS NOT NULL")
                assert Counter(row["id"] for row in recorded) == Counter(ids.values())
            again = db.rows("SELECT workflow_uuid AS id FROM dbos.workflow_status WHERE recovery_attempts > 1")
        assert set(held) <= {row["id"] for row in again} and len(again) <= 8
        assert call(ctx, "nexus_list_workers")["total"] == 2
    assert not workers.on_demand()


def test_a_run_spans_machines_and_a_frozen_worker_loses_its_job(team, monkeypatch):
    frozen, clone = team("heron", hold=True, env=LEASE)
    steps = [
        {"id": "far", "command": python(JOB, "built"), "where": "any"},
        {"id": "near", "tool": "nexus_create_task", "arguments": {"title": "{{far}}"}},
    ]
    with Context() as ctx:
        run = call(ctx, "workflow_execute", steps=steps)
        pid = int(until(lambda: jobs.output(ctx, f"{run['id']}.far")[0]))
        frozen.send_signal(signal.SIGSTOP)
        team("otter")

        run = call(ctx, "workflow_status", id=run["id"], wait=200)
        frozen.send_signal(signal.SIGCONT)

        assert [task["title"] for task in call(ctx, "nexus_list_tasks")["items"]] == ["built otter"]
        until(lambda: is_gone(pid))
        assert (clone / "hold").exists()
        assert call(ctx, "workflow_status", id=run["id"])["steps"][0]["output"] == "built otter"
        # A joined worker's own settings are a second limit.
        monkeypatch.setenv("NEXUS_ALLOW_SHELL", "1")
        job = call(ctx, "bg_start", command="echo a | wc", where="auto", wait=120)
        assert job["error"]["code"] == "forbidden"
        call(ctx, "schedule", cron="* * * * * *", command="git --version", name="tick")
        until(lambda: (call(ctx, "schedule_list")["items"][0]["last_job"] or {}).get("status") == "done")
        call(ctx, "schedule_remove", name="tick")
        later = [call(ctx, "schedule", delay=3_600, command="git gc", where=where) for where in ("here", "any")]
        assert [":repo-" in job["queue"] for job in later] == [False, True]
        assert call(ctx, "nexus_clear_jobs")["deleted"] >= 3


def test_attempts_travel_through_the_git_remote_and_leave_nothing_on_it(team, repo, tmp_path):
    commit(repo, "Not pushed", {"soil.txt": "loam"})
    doomed, _ = team("heron", env=LEASE)
    command = script(
        tmp_path,
        f"""import re
prompt, home = sys.stdin.read(), Path(os.environ["NEXUS_HOME"]).name
print("in", home, flush=True)
time.sleep(600 * (home == "heron-home"))
name = re.match(r"Do this task: task:\\d+ (\\w+)", prompt)[1]
Path(name + ".txt").write_text(" ".join([home, *sorted(path.stem for path in Path().glob("*.txt"))]))
if name == "dig":
    subprocess.run([*{NEXUS}, "remember", "The soil is stony", "--tag", re.search(r"the tag ([\\w-]+)", prompt)[1]])""",
    )
    with Context() as ctx:
        add_task(ctx, "plant", depends_on=[add_task(ctx, "dig")])
        until(lambda: call(ctx, "nexus_list_workers")["total"])
        call(ctx, "nexus_run_board", command=command, check="test -f soil.txt", workers=2)
        until(lambda: call(ctx, "nexus_list_runs")["total"])
        for number in (0, 1):
            said(ctx, {"id": 1}, "in heron-home", number)
        _, clone = team("otter")
        doomed.kill()

        dig, plant = call(ctx, "nexus_board_status", wait=200)["runs"]

        assert [each["check_passed"] for run in (dig, plant) for each in run["attempts"]] == [True] * 4
        assert git(repo, "show", f"{plant['winner']}:plant.txt") == "otter-home dig soil"
        assert "stony" in call(ctx, "nexus_recall_memory", query="soil")["items"][0]["content"]
        assert git(tmp_path / "origin.git", "for-each-ref", "--format=%(refname)") == "refs/heads/main"
        assert git(clone, "branch", "--format=%(refname:short)") == "main" and not git(clone, "status", "--short")
        assert len(git(clone, "worktree", "list").splitlines()) == 1
        call(ctx, "nexus_merge_run", id=plant["id"], with_prerequisites=True)
    assert (repo / "dig.txt").read_text() == "otter-home soil"


def test_a_database_that_cannot_be_used_is_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("NEXUS_JOBS_URL", f"postgresql://nexus:fakepw@/jobs?host={tmp_path}")
    with Context() as ctx, pytest.raises(Unavailable, match="Check NEXUS_JOBS_URL") as refusal:
        call(ctx, "bg_list")
    assert "fakepw" not in str(refusal.value)
    monkeypatch.setenv("NEXUS_JOBS_URL", "mysql://jobs")
    with Context() as ctx, pytest.raises(Invalid, match="not a PostgreSQL URL"):
        call(ctx, "bg_list")
