import json
import os
import shutil
import signal

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nexus_core
from nexus_core.automation import background, placeholders, waiting, workflow_file
from nexus_core.automation.steps import read_steps
from nexus_core.errors import Conflict, Forbidden, Invalid, NotFound
from nexus_core.runtime import catalog
from nexus_core.runtime.context import Context
from tests.automation.support import is_gone, python, until
from tests.support import call, nexus, nexus_json

# Notes that it started, waits while its hold file exists, and prints its name around what it was given.
STEP = """import os, sys, time
name, *given = sys.argv[1:]
with open('starts', 'a') as file: print(name, os.getpid(), file=file)
while os.path.exists('hold-' + name): time.sleep(0.02)
print(name + '(' + ','.join(given) + ')')"""


def step(name, *needs, **more):
    return {"id": name, "command": python(STEP, name, *(f"{{{{{need}}}}}" for need in needs)), **more}


def starts(repo):
    path = repo / "starts"
    return [tuple(line.split()) for line in path.read_text().splitlines()] if path.exists() else []


def statuses(run):
    return {each["id"]: each["status"] for each in run["steps"]}


def test_a_diamond_killed_at_each_step_repeats_no_finished_step(ctx, repo, workers):
    diamond = [step("a"), step("b", "a"), step("c", "a"), step("d", "b", "c")]
    for name in "abcd":
        (repo / f"hold-{name}").touch()
    id = call(ctx, "workflow_execute", steps=diamond)["id"]
    finished = {}

    def times(name):
        return [each for each, _ in starts(repo)].count(name)

    for name in "abcd":
        until(lambda name=name: times(name) and not is_gone(int(dict(starts(repo))[name])))
        before = times(name)
        workers.kill()
        until(lambda: all(is_gone(int(pid)) for _, pid in starts(repo)))
        call(ctx, "workflow_status", id=id)
        until(lambda name=name, before=before: times(name) > before)
        (repo / f"hold-{name}").unlink()
        until(lambda name=name: statuses(call(ctx, "workflow_status", id=id))[name] == "done")
        finished[name] = times(name)

    run = call(ctx, "workflow_status", id=id, wait=120)
    assert (run["status"], run["result"]["text"]) == ("done", "d(b(a()),c(a()))")
    assert {name: times(name) for name in "abcd"} == finished
    assert finished["a"] == finished["d"] == 2
    assert call(ctx, "workflow_execute", steps=diamond, wait=120)["result"] == run["result"]


def test_a_run_goes_on_under_a_later_version(ctx, repo, workers, tmp_path):
    later = shutil.copytree(nexus_core.__path__[0], tmp_path / "later" / "nexus_core")
    (later / "version.py").write_text('__version__ = "99.0.0"')
    (repo / "hold-b").touch()
    id = call(ctx, "workflow_execute", steps=[step("a"), step("b", "a")])["id"]
    until(lambda: len(starts(repo)) == 2)
    workers.kill()

    # Asking for the run's status here would start a worker of the present version.
    workers.start(env={"PYTHONPATH": str(later.parent)})
    until(lambda: len(starts(repo)) == 3)
    (repo / "hold-b").unlink()
    assert call(ctx, "workflow_status", id=id, wait=120)["result"]["text"] == "b(a())"
    assert [name for name, _ in starts(repo)] == ["a", "b", "b"]
    assert [worker["version"] for worker in background.list_workers(ctx)["items"]] == ["99.0.0"]


def test_data_retries_failure_and_resuming(ctx, repo):
    awkward = 'it\'s "$(two) words"; {{braces}} 東京'
    flaky = "import os, sys; new = not os.path.exists('tried'); open('tried', 'w'); sys.exit(new)"
    steps = [
        {"id": "task", "tool": "nexus_create_task", "arguments": {"title": "{{input.title}}"}},
        {"id": "close", "tool": "nexus_complete_task", "arguments": {"id": "{{task.id}}"}},
        {"id": "echo", "command": python("import sys; print(ascii(sys.argv[1:]))") + " {{ task.title }} \\\\{{as-is}}"},
        {"id": "flaky", "command": python(flaky), "retries": 2, "retry_seconds": 0},
        {"id": "gate", "command": python("open('open')"), "needs": ["flaky"]},
        step("last", "gate"),
    ]
    call(ctx, "workflow_create", name="Ship it", steps=steps)

    run = call(ctx, "workflow_execute", name="ship-it", inputs={"title": awkward}, wait=120)

    by_id = {each["id"]: each for each in run["steps"]}
    assert statuses(run) == dict.fromkeys(("task", "close", "echo", "flaky"), "done") | {
        "gate": "failed",
        "last": "skipped",
    }
    assert by_id["echo"]["output"] == ascii([awkward, "{{as-is}}"])
    assert by_id["flaky"]["tries"] == 2
    assert run["error"]["message"].startswith("Step gate failed. The command ended with exit code 1 (FileNotFound")
    assert "Traceback" in call(ctx, "bg_output", id=by_id["gate"]["job"])["output"]

    (repo / "open").touch()
    resumed = call(ctx, "workflow_resume", id=run["id"], wait=120)

    assert set(statuses(resumed).values()) == {"done"}
    assert [(task["title"], task["status"]) for task in call(ctx, "nexus_list_tasks", status="done")["items"]] == [
        (awkward, "done")
    ]
    assert call(ctx, "workflow_status", id=run["id"])["id"] == resumed["id"] != run["id"]
    assert [each["id"] for each in call(ctx, "workflow_list")["runs"]] == [resumed["id"], run["id"]]

    missing = [steps[0], {"id": "use", "ask": "{{task.nothing}}"}]
    run = call(ctx, "workflow_execute", steps=missing, inputs={"title": "x"}, wait=120)
    assert statuses(run) == {"task": "done", "use": "failed"}
    assert "{{task.nothing}} has no value" in run["error"]["message"]


def test_a_callers_step_waits_without_a_worker(ctx, repo, workers, monkeypatch):
    monkeypatch.setenv("NEXUS_WORKER_IDLE_SECONDS", "0")
    steps = [step("a"), {"id": "approve", "ask": "Is {{a}} right?"}, step("z", "approve")]

    run = call(ctx, "workflow_execute", steps=steps, wait=120)

    assert run["status"] == "waiting"
    assert "Is a() right?" in catalog.load("workflow_status").text(run)
    assert [each["title"] for each in waiting.checkpoints(ctx, None)] == ["Is a() right?"]
    until(lambda: not workers.on_demand())
    assert call(ctx, "bg_list")["items"][0]["status"] == "waiting"
    assert not workers.on_demand()
    with pytest.raises(Conflict, match="Step z is pending"):
        call(ctx, "workflow_step_done", id=run["id"], step="z")

    run = call(ctx, "workflow_step_done", id=run["id"], result="yes", wait=120)

    assert run["result"]["text"] == "z(yes)"
    assert [name for name, _ in starts(repo)] == ["a", "z"]
    with pytest.raises(Conflict, match="Step approve is done"):
        call(ctx, "workflow_step_done", id=run["id"], step="approve", result="no")


def test_cancelling_a_run_and_stopping_a_worker_leave_no_process(ctx, repo, workers):
    for name in "ab":
        (repo / f"hold-{name}").touch()
    id = call(ctx, "workflow_execute", steps=[step("a"), step("b"), step("c", "a"), {"id": "you", "ask": "?"}])["id"]
    until(lambda: len(starts(repo)) == 2)

    os.kill(call(ctx, "nexus_list_workers")["items"][0]["pid"], signal.SIGTERM)
    until(lambda: not workers.on_demand())
    assert all(is_gone(int(pid)) for _, pid in starts(repo))
    assert call(ctx, "workflow_status", id=id)["status"] != "failed"
    until(lambda: len(starts(repo)) == 4)

    call(ctx, "bg_stop", id=id)

    until(lambda: all(is_gone(int(pid)) for _, pid in starts(repo)))
    run = call(ctx, "workflow_status", id=id)
    assert statuses(run) == {"a": "cancelled", "b": "cancelled", "you": "cancelled", "c": "skipped"}
    assert call(ctx, "nexus_stop_workers")["stopped"] == 1


FIRST = {"id": "first", "tool": "nexus_create_task", "arguments": {"title": "Must not be made"}}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (
            [{"id": "a", "ask": "?", "needs": "b"}, {"id": "b", "ask": "{{a}}"}],
            "Step a is in a cycle: a needs b needs a",
        ),
        ([{"id": "a", "ask": "?", "depends_on": ["A"]}], "Step a is in a cycle: a needs a"),
        ([{"id": "a", "ask": "{{b.x}}"}], 'Step a: it needs or uses "b"'),
        ([{"id": "First", "ask": "?"}], "Step first: two steps have this id"),
        ([{"id": "a"}], "Step a: it must have exactly one of"),
        ([{"id": "a.b", "ask": "?"}], "Step 2: id cannot be"),
        ([{"id": "a", "tool": "nexus_create_tsak"}], "Step a: There is no tool"),
        ([{"id": "a", "tool": "nexus_create_task"}], "Step a: nexus_create_task needs title"),
        ([{"id": "a", "tool": "nexus_complete_task", "args": {"id": "soon"}}], "Step a: id cannot be"),
        ([{"id": "a", "command": "make", "retrys": 1}], 'Step a: it has no field "retrys"'),
        ([{"id": "a", "command": "make", "retries": 99}], "Step a: retries cannot be 99"),
        ([{"id": "a", "command": "echo 'open"}], "Step a: command cannot be read"),
        ([{"id": "a", "command": "echo {{first}} | wc"}], "Step a: a shell would read the data"),
        ([{"id": "a", "command": "sh -c 'echo {{first}}'"}], "Step a: a shell would read the data"),
        ([{"id": "a", "command": "psql postgres://app:fakepw@db.invalid/x"}], "Step a: command holds what looks like"),
        ([{"id": "a", "ask": "{{input.version}}"}], "Step a: it uses the input version"),
        ([{"id": f"s{n}", "ask": "?"} for n in range(200)], "1 to 200 steps"),
    ],
)
def test_an_invalid_workflow_is_refused_before_any_step(ctx, home, bad, message):
    with pytest.raises(Invalid) as refusal:
        call(ctx, "workflow_execute", steps=[FIRST, *bad])
    assert message in str(refusal.value)
    assert not (home / ".nexus" / "jobs" / "jobs.db").exists()


def test_a_workflow_is_no_way_around_the_toolsets(ctx):
    call(
        ctx,
        "workflow_create",
        name="mine",
        steps=[{"id": "w", "tool": "fs_write", "args": {"path": "x", "content": ""}}],
    )
    with Context(actor="claude:wren", toolsets=frozenset({"core", "automation"})) as agent:
        with pytest.raises(Forbidden, match="Step w: fs_write is in the toolset workspace"):
            call(agent, "workflow_execute", name="mine")
        with pytest.raises(Forbidden, match="is the user's"):
            call(agent, "workflow_create", name="mine", steps=[FIRST])
        with pytest.raises(Forbidden, match="Step 1: bg_start is not among"):
            call(agent.derive(tools=["workflow_execute"]), "workflow_execute", steps=[{"command": "make"}])


def test_a_saved_workflow_can_be_read_back_and_refuses_a_misspelt_input(ctx):
    steps = [{"id": "a", "command": "git tag {{input.version}}", "retries": 1}, {"ask": "{{a}}\n{{input.who}}: 東京?"}]
    saved = call(ctx, "workflow_create", name="tag", description="Tags it", inputs={"version": "1.10"}, steps=steps)
    shown = workflow_file.read(catalog.load("workflow_list").text(call(ctx, "workflow_list", name="tag")), "shown")
    assert (shown["description"], shown["inputs"]) == ("Tags it", {"version": "1.10"})
    assert read_steps(shown["steps"]) == saved["steps"]
    with pytest.raises(Invalid, match=r'no input "verison"\. It takes: version, who'):
        call(ctx, "workflow_execute", name="tag", inputs={"verison": "2", "who": "wren"})

    for name in ("one", "two"):
        call(ctx, "chain_create", name=name, description=f"Chain {name}", steps=[{"ask": "Go"}])
    for tool, total in (("chain_list", 2), ("workflow_list", 3)):
        pages = [call(ctx, tool, limit=1, offset=n)["items"] for n in range(total)]
        assert {"Chain one", "Chain two"} <= {item["description"] for (item,) in pages}


def test_deleting_a_workflow_can_be_undone(ctx):
    call(ctx, "workflow_create", name="mine", steps=[FIRST])
    call(ctx, "workflow_delete", name="mine")
    with pytest.raises(NotFound):
        call(ctx, "workflow_execute", name="mine")
    call(ctx, "nexus_undo")
    assert call(ctx, "workflow_list")["items"][0]["steps"] == [FIRST | {"needs": []}]


def test_the_command_line_saves_runs_and_answers(repo):
    echo = python("import sys; print(sys.argv[1])")
    text = f"""Steps:
  tag:
    command: {json.dumps(echo + " v{{input.version}}")}
    retries: 1
  ok:
    ask: Ship {{{{tag}}}}?
inputs: {{version: 1.10}}
"""
    (repo / "Release.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert "Saved workflow release (2 steps)" in nexus("workflows", "save", "Release.yaml").stdout

    run = nexus_json("workflows", "run", "release", "--wait")
    assert run["steps"][1]["ask"] == "Ship v1.10?"
    refused = nexus("workflows", "done", run["id"][:5], "--error", "Not yet.", "--wait", code=1)
    assert "Step ok failed. Not yet." in refused.stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no steps"),
        ("steps:\n  a: {ask: x}\n  a: {ask: y}", "line 3 repeats a"),
        ("steps:\n- ask: {{a}}", "line 2: a text that starts with {{ needs quotes"),
        ("steps:\n- &x {ask: x}\n- *x", "aliases"),
        ("stpes: []", "unknown field"),
        ("[" * 5_000, "cannot be read"),
    ],
)
def test_a_faulty_file_gets_its_cause_named(text, message):
    with pytest.raises(Invalid) as refusal:
        workflow_file.read(text, "w.yaml")
    assert message in str(refusal.value)


@given(st.lists(st.sampled_from(["{{", "}}", "a", ".", " ", "\\", "$", "{{a}}", "{"])).map("".join))
def test_escaped_text_stays_text(text):
    assert placeholders.fill_text(placeholders.escaped(text), {}) == text


@given(st.lists(st.sets(st.integers(0, 7), max_size=2), min_size=1, max_size=8))
def test_steps_are_refused_or_come_after_all_that_they_need(graph):
    written = [{"id": n, "ask": "?", "needs": sorted(needs)} for n, needs in enumerate(graph)]
    can_run = set()
    for _ in graph:
        can_run |= {n for n, needs in enumerate(graph) if needs <= can_run}
    if len(can_run) < len(graph):
        with pytest.raises(Invalid, match=r"Step \d"):
            read_steps(written)
    else:
        order = [int(each["id"]) for each in read_steps(written)]
        assert all(order.index(need) < order.index(n) for n, needs in enumerate(graph) for need in needs)
        assert read_steps(read_steps(written)) == read_steps(written)
