import sys

from nexus_core.automation import actions
from nexus_core.automation.engine import jobs
from tests.automation.support import is_gone, python, until
from tests.support import call


def run(ctx, command, **options):
    return jobs.start(ctx, actions.run_command, {"command": command}, title="test", **options)["id"]


def test_a_worker_starts_on_demand_and_leaves_when_idle(ctx, workers, monkeypatch):
    monkeypatch.setenv("NEXUS_WORKER_IDLE_SECONDS", "1")
    started = actions.start_operation(ctx, "nexus_create_task", {"title": "Prune the pears"})
    failing = run(ctx, python("print('half way'); raise SystemExit(3)"))

    assert jobs.wait(ctx, started["id"], 120)["result"]["value"]["title"] == "Prune the pears"
    assert call(ctx, "nexus_list_tasks")["total"] == 1
    failed = jobs.wait(ctx, failing, 120)
    assert (failed["status"], failed["result"]["value"]["exit_code"]) == ("failed", 3)
    assert jobs.output(ctx, failing) == ("half way\n", 1)
    assert [job["id"] for job in jobs.page(ctx, status="failed")["items"]] == [failing]
    until(lambda: not workers.on_demand())


def test_cancelling_ends_the_job_and_all_that_it_started(ctx):
    child = f"subprocess.Popen([{sys.executable!r}, '-c', 'import time; time.sleep(600)'], start_new_session=True)"
    id = run(ctx, python(f"import os, subprocess, time; print(os.getpid(), {child}.pid, flush=True); time.sleep(600)"))
    pids = [int(pid) for pid in until(lambda: jobs.output(ctx, id)[0]).split()]

    assert jobs.cancel(ctx, id)["status"] == "cancelled"

    until(lambda: all(map(is_gone, pids)))
    assert jobs.get(ctx, id)["status"] == "cancelled"
