import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexus_core.automation import actions, following
from nexus_core.automation.engine import crew, jobs
from nexus_core.automation.engine.live_output import LiveOutput
from nexus_core.automation.engine.site import Site
from nexus_core.errors import Forbidden, Invalid, NotFound
from nexus_core.masking import mask
from nexus_core.runtime.context import Context
from tests.automation.support import is_gone, python, until
from tests.support import call, files_holding, nexus, nexus_json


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


def test_a_killed_worker_comes_back_with_nobody_watching_and_a_stopped_one_does_not(ctx, workers, tmp_path):
    log = tmp_path / "log"
    log.touch()
    run(ctx, python("import sys, time; print('began', file=open(sys.argv[1], 'a'), flush=True); time.sleep(600)", log))
    until(lambda: log.read_text().count("began") == 1)

    (worker,) = workers.on_demand()
    worker.kill()
    until(lambda: log.read_text().count("began") == 2)

    assert workers.keepers() and crew.stop(Site(ctx)) == 1
    until(lambda: not workers.keepers())
    assert not workers.on_demand()


def test_cancelling_ends_the_job_and_all_that_it_started(ctx):
    child = f"subprocess.Popen([{sys.executable!r}, '-c', 'import time; time.sleep(600)'], start_new_session=True)"
    id = run(ctx, python(f"import os, subprocess, time; print(os.getpid(), {child}.pid, flush=True); time.sleep(600)"))
    pids = [int(pid) for pid in until(lambda: jobs.output(ctx, id)[0]).split()]

    assert jobs.cancel(ctx, id)["status"] == "cancelled"

    until(lambda: all(map(is_gone, pids)))
    assert jobs.get(ctx, id)["status"] == "cancelled"


def test_reading_loads_and_starts_nothing_where_nothing_was_queued(home):
    code = """import sys
from nexus_core.runtime import dispatch
from nexus_core.runtime.context import Context
for name in ("bg_list", "nexus_list_workers", "schedule_list", "workflow_list", "chain_list"):
    assert dispatch.call(Context(), name, {})["total"] == 0
assert not {"dbos", "sqlalchemy"} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", code], check=True)
    assert not (home / ".nexus" / "jobs").exists()


def test_a_job_has_the_rights_of_its_caller_and_not_of_the_worker(ctx, repo, home, tmp_path, monkeypatch):
    outside = tmp_path / "outside.txt"
    outside.write_text("private")
    with monkeypatch.context() as generous:
        generous.setenv("NEXUS_ALLOW_OUTSIDE_WORKSPACE", "1")
        mine = call(ctx, "bg_start", tool="fs_read", arguments={"path": str(outside)}, wait=120)
    assert "private" in mine["result"]["text"]

    with Context(actor="claude:wren", toolsets=frozenset({"automation", "workspace"})) as agent:
        job = call(agent, "bg_start", tool="fs_read", arguments={"path": str(outside)}, wait=120)
        assert (job["worker"], job["error"]["code"]) == (mine["worker"], "forbidden")
        job = call(agent, "bg_start", tool="nexus_create_task", arguments={"title": "Graft"}, wait=120)
        assert job["result"]["value"]["author"] == "claude:wren"
        with pytest.raises(Forbidden, match="nexus_purge"):
            call(agent, "bg_start", tool="nexus_purge", arguments={"ref": "task:1", "confirm": True})
        # The worker refuses by itself, too.
        forced = jobs.start(agent, actions.call_operation, {"name": "nexus_clear_jobs", "arguments": {}}, title="")
        assert jobs.wait(agent, forced["id"], 120)["error"]["code"] == "forbidden"
    with Context(actor="claude:otter", toolsets=frozenset({"core"})) as agent, pytest.raises(Forbidden):
        call(agent, "bg_output", id=mine["id"])
    with Context(readonly=True) as viewer:
        for name, arguments in (("bg_start", {"command": "true"}), ("nexus_clear_jobs", {})):
            with pytest.raises(Forbidden, match="read-only"):
                call(viewer, name, **arguments)


def test_output_is_masked_and_stored_as_json_and_can_be_cleared(ctx, repo, home):
    (repo / "env").write_text("OVEN_API_KEY=fake1234.tail5678\n")
    job = call(ctx, "bg_start", command=python("print(open('env').read() + 'Đà Lạt\\0')"), wait=120)
    slow = call(ctx, "bg_start", command=python("import time; time.sleep(600)"), timeout=0.2, wait=120)

    assert call(ctx, "bg_output", id=job["ref"])["output"] == "OVEN_API_KEY=[masked]\nĐà Lạt\0\n"
    assert not files_holding(home / ".nexus", "tail5678")
    assert slow["error"]["code"] == "timeout"
    with closing(sqlite3.connect(home / ".nexus" / "jobs" / "jobs.db")) as db:
        for table in ("workflow_status", "operation_outputs", "streams"):
            assert db.execute(f"SELECT DISTINCT serialization FROM {table}").fetchall() == [("portable_json",)]
    assert call(ctx, "nexus_clear_jobs", days=1)["deleted"] == 0
    assert call(ctx, "nexus_clear_jobs")["deleted"] == 2
    with pytest.raises(NotFound):
        call(ctx, "bg_status", id=job["id"])


def test_a_job_runs_where_and_as_it_was_told_and_its_output_comes_in_parts(ctx, repo, monkeypatch):
    monkeypatch.setenv("NEXUS_ALLOW_SHELL", "1")
    (repo / "shed").mkdir()
    (repo / "shed/rake").touch()
    code = "import os, sys; print(os.listdir()); print('Blunt', file=sys.stderr)"
    first = call(ctx, "bg_start", command=python(code), cwd="shed", name="Look", wait=120)
    assert first["title"] == "Look" and following.text(first).endswith("['rake']\nstderr:\nBlunt")
    second = call(ctx, "bg_start", command="echo $HOME", shell=True, wait=120)
    assert second["result"]["text"] == str(Path.home())
    for misfit in ({"tool": "git_status", "cwd": "shed"}, {"command": "git status", "arguments": {"cwd": "shed"}}):
        with pytest.raises(Invalid, match="go with"):
            call(ctx, "bg_start", **misfit)

    def listed(**arguments):
        return [job["id"] for job in call(ctx, "bg_list", **arguments)["items"]]

    assert (listed(limit=1), listed(offset=1), listed(status="failed")) == ([second["id"]], [first["id"]], [])
    assert (listed(project="elsewhere"), len(listed(project="*", status="done"))) == ([], 2)

    code = "import os, time\nprint('one', flush=True)\nwhile not os.path.exists('go'): time.sleep(0.02)\nprint('two')"
    id = call(ctx, "bg_start", command=python(code))["id"]
    until(lambda: call(ctx, "bg_output", id=id)["output"])
    (repo / "go").touch()
    call(ctx, "bg_status", id=id, wait=120)
    start = call(ctx, "bg_output", id=id, offset=0, limit=1)
    rest = call(ctx, "bg_output", id=id, offset=start["next_offset"])
    assert [(part["output"], part["complete"]) for part in (start, rest)] == [("one\n", False), ("two\n", True)]


def test_a_job_gets_its_callers_path_and_keys(ctx, repo, tmp_path, monkeypatch):
    show = python("import os; print(os.environ.get('KILN_PORT'), os.environ.get('VIRTUAL_ENV'))")
    first = call(ctx, "bg_start", command=show, wait=120)
    monkeypatch.setenv("VIRTUAL_ENV", "elsewhere")
    second = call(ctx, "bg_start", command=show, wait=120)
    assert (second["worker"], second["result"]["text"]) == (first["worker"], "None elsewhere")

    monkeypatch.setenv("NEXUS_ALLOWED_ENV", "KILN_PORT")
    monkeypatch.setenv("KILN_PORT", "6100")
    assert call(ctx, "bg_start", command=show, wait=120)["result"]["text"] == "6100 elsewhere"


@given(st.lists(st.integers(0, 90), max_size=8))
def test_a_secret_is_masked_wherever_the_output_is_cut(cuts):
    text = "a\nOVEN_API_KEY=fake1234.tail5678\n-----BEGIN PRIVATE KEY-----\nfake\n-----END PRIVATE KEY-----\nz"
    written = []
    output = LiveOutput(written.append)
    for start, end in pairwise([0, *sorted(cuts), len(text)]):
        output.add(text[start:end])
        output.flush()
    output.flush(last=True)
    assert "".join(written) == mask(text)


def test_endless_output_keeps_its_beginning_and_its_end():
    written = []
    output = LiveOutput(written.append)
    for number in range(300):
        output.add(f"line {number} {'.' * 90}\n" * 100)
        output.flush()
    output.flush(last=True)
    text = "".join(written)
    assert text.startswith("line 0 ") and text.splitlines()[-1].startswith("line 299 ")
    assert "characters left out" in text and len(text) < 2_100_000


def test_the_command_line_follows_a_job(repo):
    (repo / "src").mkdir()
    code = "import os; print(os.path.basename(os.getcwd()), '\\x1b[31m'); raise SystemExit(2)"
    done = nexus("jobs", "start", "--wait", "--", sys.executable, "-c", code, cwd=repo / "src", code=1)
    assert done.stdout == "src \ufffd[31m\n"
    assert "exit code 2" in done.stderr
    assert nexus_json("jobs")["items"][0]["status"] == "failed"
