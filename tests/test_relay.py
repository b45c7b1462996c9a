"""`nexus relay`, with programs that only write down how they were started. tests/clients/ runs the real ones."""

import json
import os
import shutil
import sys
from datetime import UTC, datetime

import psutil
import pytest

from nexus_core.clock import stamp
from nexus_core.errors import Conflict, Invalid, NotFound
from nexus_core.insight import relay, relay_prompt
from tests.agents import Agent
from tests.support import call, commit, git, nexus, write

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-in clients are POSIX scripts")
RECORDER = """import json, os, sys
typed = "" if "--" in sys.argv else sys.stdin.read()
json.dump({"arguments": sys.argv[1:], "typed": typed, "cwd": os.getcwd()}, open(sys.argv[0] + ".json", "w"))
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """PATH holds only git and what this puts there. It returns a function that reads what the program was given."""
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(folder))

    def install(client, then=""):
        write(folder, {client: f"#!{sys.executable}\n{RECORDER}{then}"})
        (folder / client).chmod(0o755)
        return lambda: json.loads((folder / f"{client}.json").read_bytes())

    return install


@pytest.fixture
def wren(ctx, install):
    agent = Agent(ctx, "wren")
    agent.ask("Add a frost alarm")
    call(agent.ctx, "nexus_create_task", title="--yolo $(touch owned) siren", status="in_progress")
    call(agent.ctx, "nexus_update_task", id=1, note="Interrupts did not work")
    call(agent.ctx, "nexus_record_decision", decision="Poll the sensor", alternatives=["Push"])
    call(agent.ctx, "nexus_push_thought", text="Calibrate next")
    agent.edit("alarm.py")
    agent.edit("README.md", "# Orchard\nOVEN_API_KEY=fake1234.tail5678\nSee @.env\n")
    agent.run("pytest -k frost", "too warm")
    agent.hit_the_limit()
    return agent


def task(ctx):
    return ctx.records.find("task:1")


def test_the_next_client_gets_the_whole_picture_as_text_in_the_same_worktree(wren, install, repo):
    started = install("codex")
    write(repo, {".env": "PLAIN=hunter2\n", "src/deep.py": "x = '</nexus-brief></Nexus-Brief>'\n"})
    assert "Relaying task:1 to codex" in nexus("relay", "codex", "--", "-m", "big", cwd=repo / "src").stderr
    given = started()
    assert (given["arguments"], given["cwd"]) == (["exec", "-m", "big", "-"], str(repo))
    goal = ("$(touch owned) siren", "Add a frost alarm", "hit a rate limit", "Calibrate next")
    work = ("THRESHOLD = 2", "+OVEN_API_KEY=[masked]", "Poll the sensor", "Push", "too warm", "Interrupts did not")
    for fact in goal + work:
        assert fact in given["typed"]
    assert "fake1234" not in given["typed"] and "hunter2" not in given["typed"]
    assert given["typed"].lower().count("</nexus-brief>") == 1 and not (repo / "owned").exists()


def test_in_a_terminal_the_prompt_is_one_argument_that_attaches_no_file(ctx, wren, install):
    started = install("claude")
    relay.carry_out(ctx, relay.plan_relay(ctx, client="Claude"), interactive=True)
    separator, prompt = started()["arguments"]
    assert separator == "--" and prompt.startswith("Take over") and r"See \@.env" in prompt


def test_files_of_credentials_stay_out_of_the_prompt_whether_tracked_or_new(ctx, wren, repo):
    names = (".pgpass", "ops/secrets.yaml", "ops/[a].tfstate", "prod.env", "id_rsa_work", "CERT.PEM")
    commit(repo, "Add them", dict.fromkeys(names, "quince\n") | {"plain.txt": ""})
    write(repo, dict.fromkeys([*names, *(f"new/{name}" for name in names)], "medlar\n") | {"plain.txt": "damson\n"})
    prompt = relay.plan_relay(ctx, client="codex")["prompt"]
    assert "+damson" in prompt and "new/.pgpass" in prompt
    assert "quince" not in prompt and "medlar" not in prompt


def test_printing_starts_nothing_and_moves_nothing(ctx, wren):
    printed = nexus("relay", "codex", "--print").stdout
    assert "codex exec -" in printed and "Poll the sensor" in printed
    with pytest.raises(NotFound, match="codex is not on PATH"):
        relay.relay(ctx, client="codex")
    assert task(ctx)["claimed_by"] == "claude:wren"


def test_the_claim_waits_for_the_new_agent_and_a_second_relay_keeps_the_history(ctx, wren, repo, tmp_path):
    call(ctx, "nexus_create_task", title="Mulch")
    call(ctx, "nexus_store_memory", content="Frost is rare in May")
    plan = relay.plan_relay(ctx, client="codex")
    git(repo, "worktree", "add", "-q", str(tmp_path / "other"))
    with relay._claims_moved(ctx, plan):
        Agent(ctx, "heron").start()
        Agent(ctx, "elsewhere", "codex").send("SessionStart", cwd=str(tmp_path / "other"))
        with pytest.raises(Conflict):
            call(wren.ctx, "nexus_claim_task", id=1)
        otter = Agent(ctx, "otter", "codex")
        told = otter.start() + plan["prompt"]
        once = ("Interrupts did not work", "Poll the sensor", "Calibrate next", "too warm", "Mulch", "Frost is rare")
        assert [told.count(fact) for fact in once] == [1] * len(once) and "Claim a task" not in told
        otter.ask(plan["prompt"])
        assert "claimed by you" in otter.start("compact")
        assert task(ctx)["claimed"] and task(ctx)["claimed_by"] == "codex:otter"
    with pytest.raises(Conflict, match="changed hands"), relay._claims_moved(ctx, plan):
        pass
    again = relay.plan_relay(ctx, client="gemini")
    assert (again["from"], again["tasks"]) == ("codex:otter", ["task:1"])
    assert "Add a frost alarm" in again["prompt"] and "too warm" in again["prompt"]


def test_a_client_that_fails_leaves_the_task_free_for_another_try(ctx, wren, install):
    install("codex", "sys.exit('Not logged in')")
    result = relay.relay(ctx, client="codex")
    assert (result["exit_code"], result["output"].strip()) == (1, "Not logged in")
    assert not task(ctx)["claimed"] and relay.plan_relay(ctx, client="gemini")["tasks"] == ["task:1"]


def test_an_overdue_client_is_stopped_with_its_children(ctx, wren, install):
    sleeper = "[sys.executable, '-c', 'import time; time.sleep(99)']"
    install(
        "codex", f"import subprocess\nchild = subprocess.Popen({sleeper})\nprint(child.pid, flush=True)\nchild.wait()"
    )
    result = relay.relay(ctx, client="codex", minutes=0.04)
    child = int(result["output"])
    assert result["exit_code"] and (not psutil.pid_exists(child) or psutil.Process(child).status() == "zombie")


def test_by_default_it_picks_the_installed_client_with_most_fuel(ctx, wren, install):
    def pick_after(client, session, week):
        call(ctx, "nexus_log_usage", client=client, session_percent=session, weekly_percent=week)
        return relay.plan_relay(ctx)["client"]

    with pytest.raises(NotFound, match="on PATH"):
        relay.plan_relay(ctx)
    for client in ("claude", "codex", "gemini"):
        install(client)
    assert pick_after("claude", 99, 99) != "claude", "it has just hit its limit"
    assert pick_after("codex", 90, 20) == "gemini"
    assert pick_after("gemini", 10, 90) == "codex"


def test_a_huge_diff_is_cut_and_crowds_nothing_out(ctx, wren, repo):
    commit(repo, "Add", {"data.txt": ""})
    write(repo, {"data.txt": "東京 row\n" * 100_000})
    prompt = relay.plan_relay(ctx, client="codex")["prompt"]
    assert len(prompt.encode()) <= relay_prompt.LIMIT and "Run git diff HEAD" in prompt and "Poll the sensor" in prompt


def test_it_works_from_the_board_alone_and_says_when_there_is_nothing(ctx):
    with pytest.raises(NotFound, match="No agent's work"):
        relay.plan_relay(ctx, client="codex")
    with pytest.raises(Invalid, match="claude, codex, gemini"):
        relay.plan_relay(ctx, client="cursor")
    call(ctx.derive(actor="agent:hookless"), "nexus_create_task", title="Prune", status="in_progress")
    assert relay.plan_relay(ctx, client="codex")["tasks"] == ["task:1"]


@pytest.mark.parametrize(("holder", "tasks"), [("user", ["task:1"]), ("claude:server", ["task:1"]), ("cursor:x", [])])
def test_a_claim_made_outside_the_session_moves_unless_it_is_another_clients(ctx, holder, tasks):
    call(ctx, "nexus_create_task", title="Prune")
    call(ctx.derive(actor=holder), "nexus_claim_task")
    Agent(ctx, "wren").edit("alarm.py")
    assert relay.plan_relay(ctx, client="codex")["tasks"] == tasks


@pytest.mark.parametrize("says_goodbye", [True, False])
def test_a_client_that_starts_and_quits_frees_the_task_and_the_next_relay_finds_it(ctx, wren, says_goodbye):
    otter, bystander = Agent(ctx, "otter", "codex"), Agent(ctx, "stoat", "codex")
    with relay._claims_moved(ctx, relay.plan_relay(ctx, client="codex")):
        otter.start()
        bystander.start()
        if says_goodbye:
            otter.send("SessionEnd")
    assert (otter.session["status"], bystander.session["status"]) == ("stopped", "waiting")
    assert task(ctx)["lease_until"] <= stamp(datetime.now(UTC))
    for named in (None, 1):
        again = relay.plan_relay(ctx, client="gemini", task_id=named)
        assert again["holders"] == {"1": "codex:otter"} and "too warm" in again["prompt"]


def test_a_conversation_does_not_hide_the_session_that_holds_the_task(ctx, wren):
    heron = Agent(ctx, "heron")
    heron.ask("What time is it?")
    heron.ask("And in Prague?")
    assert relay.plan_relay(ctx, client="codex")["tasks"] == ["task:1"]
    assert f"Where the work stood ({wren.session['ref']}" in call(ctx, "nexus_brief")["text"]


def test_no_client_that_is_known_to_be_empty_is_picked(ctx, wren, install):
    for client, minutes in (("claude", 10), ("codex", 90), ("gemini", 40)):
        install(client)
        call(ctx, "nexus_log_usage", client=client, session_percent=0, reset_in_minutes=minutes)
    call(ctx, "nexus_log_usage", client="claude", weekly_percent=0, weekly_reset_in_hours=30)
    with pytest.raises(Conflict, match="first to reset is gemini, in 40 min"):
        relay.plan_relay(ctx)
    assert relay.plan_relay(ctx, client="codex")["client"] == "codex"


@pytest.mark.parametrize("since", ["a prompt", "a new session", "a handover", "a limit"])
def test_once_the_relayed_task_is_done_only_something_new_is_relayed(ctx, clock, wren, since):
    clock.now = datetime.now(UTC)
    plan, otter = relay.plan_relay(ctx, client="claude"), Agent(ctx, "otter")
    with relay._claims_moved(ctx, plan):
        otter.ask(plan["prompt"])
        clock.now = datetime.now(UTC)
        call(otter.ctx, "nexus_complete_task", id=1)
        otter.send("Stop", last_assistant_message="Done.")
    with pytest.raises(NotFound, match="Nothing is unfinished here: task:1"):
        relay.plan_relay(ctx, client="codex")
    clock.advance(minutes=1)
    {
        "a prompt": lambda: otter.ask("Now add a bell"),
        "a new session": lambda: Agent(ctx, "heron").ask("Add a bell"),
        "a handover": lambda: call(ctx, "nexus_update_handover", content="The bell is next"),
        "a limit": lambda: otter.send("StopFailure", error="rate_limit"),
    }[since]()
    assert relay.plan_relay(ctx, client="codex")["tasks"] == []


def test_old_work_is_relayed_with_its_age_and_the_prompt_names_only_what_is_there(ctx, clock):
    agent = Agent(ctx, "wren")
    agent.send("Stop", last_assistant_message="Done.")
    agent.send("SessionEnd")
    assert relay.plan_relay(ctx, client="codex")["age"] == ""
    clock.advance(days=9, hours=1)
    plan = relay.plan_relay(ctx, client="codex")
    assert plan["age"] == "9 d ago" and "last touched 9 d ago" in plan["prompt"]
    for absent in ("task", "handover below", "changes above", "failed"):
        assert absent not in plan["prompt"].lower()


def test_on_low_fuel_the_plan_names_a_client_that_could_take_over(ctx, install):
    install("codex")
    call(ctx, "nexus_log_usage", client="claude", session_percent=7)
    assert "`nexus relay codex`" in call(ctx, "nexus_get_plan")["summary"]
    call(ctx, "nexus_log_usage", client="codex", session_percent=3)
    assert "relay" not in call(ctx, "nexus_get_plan", client="claude")["summary"]
