"""The demo's unattended work: a pool, a run in review and a workflow. They are acted out, with no model or worker."""

from nexus_core.agents import budgets, pool, rights
from nexus_core.automation import workflows
from nexus_core.automation.runs import flows, ledger
from nexus_core.automation.runs.worktrees import Git
from nexus_core.setup.demo_stage import Stage
from nexus_core.store.kinds import Record
from nexus_core.store.kinds.agents import TURN
from nexus_core.store.kinds.runs import ATTEMPT, RUN
from nexus_core.work.tasks import create_task

_SAVE = """

def save(db, station, at, height):
{guard}    db.execute("INSERT INTO readings VALUES (?, ?, ?)", (*key(station, at), height))
"""
_SKIP = "    if under_repair(height):\n        return\n"
_REPAIR = "UNDER_REPAIR = 9999\n\n\ndef under_repair(height):\n    return height == UNDER_REPAIR\n"
_TEST = "from tidewatch.store import under_repair\n\n\ndef test_repair():\n    assert under_repair(9999)\n"
_MORE = "    assert not under_repair(5120)\n"
_PASSED = "....\n4 passed in 0.21s"
_ATTEMPTS = [
    # The agent, its tokens and cost, what it added to the store and its test, its last words, and the check's.
    (
        "claude",
        (61_400, 0.42),
        (f"\n\n{_REPAIR}{_SAVE.format(guard=_SKIP)}", _TEST + _MORE),
        "Readings of 9999 are no longer saved. I added a test for both cases.",
        _PASSED,
    ),
    (
        "codex",
        (38_900, None),
        (f"\n\n{_REPAIR}{_SAVE.format(guard=_SKIP)}", _TEST),
        "save() now skips a gauge that is under repair.",
        _PASSED,
    ),
    (
        "gemini",
        (52_300, None),
        (_SAVE.format(guard="    height = min(height, 9000)\n"), _TEST),
        "Heights are capped at 9,000 mm.",
        "E   ImportError: cannot import name 'under_repair'\n1 error in 0.18s",
    ),
]
_RELEASE: list[Record] = [
    {"id": "test", "command": "pytest -q", "retries": 1},
    {"id": "changes", "command": "git log --oneline -20"},
    {"id": "notes", "prompt": "Write release notes from: {{changes}}"},
    {"id": "build", "command": "python -m build", "needs": ["test"]},
    {"id": "approve", "ask": "Release {{input.version}} with these notes? {{notes}}", "needs": ["test"]},
    {"id": "tag", "command": "git tag v{{input.version}}", "needs": ["build", "approve"]},
]


def tell(stage: Stage) -> None:
    _pool(stage)
    about = "Test, build, and tag once the notes are approved"
    workflows.create(stage.person, name="release", steps=_RELEASE, description=about, inputs={"version": "0.3"})
    _run(stage)


def _pool(stage: Stage) -> None:
    ctx = stage.person
    architect = pool.spawn(ctx, name="architect", role="Reviews designs for weak spots", model="opus", tags=["review"])
    tester = pool.spawn(ctx, name="tester", role="Writes and runs the tests", model="sonnet", tags=["review"])
    pool.spawn(ctx, name="scribe", role="Keeps the docs true", model="local")
    rights.grant(ctx, agent="tester", grants=["write", "commands"])
    feed = (stage.repository / "tidewatch/feed.py").read_text(encoding="utf-8")
    _turn(
        stage,
        architect,
        "What is fragile in the feed?",
        [("read_file", {"path": "tidewatch/feed.py"}, feed), ("search_files", {"pattern": "9999"}, "No matches.")],
        "Two things.\n1. **parse() trusts every height.** A gauge under repair sends 9999, which raises an alarm.\n"
        "2. **delays() has no jitter**, so all 40 stations retry at the same moment.",
        (9_840, 0.11),
    )
    note = {"key": "feed-risks", "value": "9999 readings, then jitter"}
    answer = "The 9999 readings: a false alarm costs trust, and a burst of retries only costs seconds."
    _turn(stage, architect, "Which comes first?", [("memory_write", note, "Stored feed-risks")], answer, (5_310, 0.06))
    failed = "F...\nFAILED tests/test_retry.py::test_gives_up - TimeoutError"
    answer = "Three pass. test_gives_up sleeps for real, and needs a fake clock."
    _turn(
        stage, tester, "Do the tests pass?", [("run_command", {"command": "pytest -q"}, failed)], answer, (6_020, 0.03)
    )


def _turn(
    stage: Stage,
    agent: Record,
    message: str,
    used: list[tuple[str, Record, str]],
    answer: str,
    spent: tuple[int, float],
) -> None:
    ctx, (tokens, cost) = stage.person, spent
    calls = [{"id": name, "name": name, "arguments": arguments} for name, arguments, _ in used]
    steps: list[Record] = [{"role": "assistant", "text": "", "calls": calls}]
    steps += [{"role": "tool", "id": name, "name": name, "text": text, "failed": False} for name, _, text in used]
    steps.append({"role": "assistant", "text": answer})
    figures = {
        "model": agent["model"],
        "latency_ms": tokens * 3 // 4,
        "requests": 2,
        "tokens": tokens,
        "cost_usd": cost,
    }
    with ctx.records.change("nero_ask") as event:
        fields = {"message": message, "status": "done", "steps": steps, "figures": figures}
        turn = ctx.records.insert(TURN, {"id": agent["project_id"]}, agent_id=agent["id"], **fields)
        event.describe(f"Asked {agent['name']}: {message}", turn)
        for _ in range(2):
            ctx.db.rows(
                "INSERT INTO model_requests (at, day, scope, account, agent, model, tokens, cost, priced)"
                " VALUES (:at, :day, 'demo', :uuid, :name, :model, :tokens, :cost, 1)",
                agent
                | {
                    "at": int(stage.now.timestamp()),
                    "day": budgets.today(ctx),
                    "tokens": tokens // 2,
                    "cost": cost / 2,
                },
            )
    stage.wait(2)


def _run(stage: Stage) -> None:
    ctx, title = stage.person, "Skip readings from a gauge under repair"
    task = create_task(ctx, title=title, priority=1, tags=["feed"], description="Such a gauge sends 9999.")
    git, project, name = Git(ctx, stage.repository), {"id": task["project_id"]}, f"task-{task['id']}-5ea1e7"
    base = git.commit_of("HEAD")
    terms = {"workers": len(_ATTEMPTS), "agents": [each[0] for each in _ATTEMPTS], "check": "pytest -q", "local": True}
    with ctx.records.change("nexus_run_task", undoable=False) as event:
        fields = {"title": title, "name": name, "root": ctx.place.root, "terms": terms}
        run = ctx.records.insert(RUN, project, task_id=task["id"], **fields)
        ledger.claim(ctx, run)
        event.describe(f"Started {run['ref']}: {len(_ATTEMPTS)} attempts at {task['ref']} {title}", run)
        for number, (agent, (tokens, cost), (code, test), answer, checked) in enumerate(_ATTEMPTS):
            branch, passed = f"nexus/{name}-{number}", checked == _PASSED
            _commit(stage, branch, title, {"tidewatch/store.py": code, "tests/test_store.py": test})
            head = git.commit_of(branch)
            work = {
                "answer": answer,
                "check_passed": passed,
                "check_exit_code": 2 * (not passed),
                "check_output": checked,
            }
            work |= git.changes(base, head) | {
                "stints": [{"agent": agent, "job": "", "tokens": tokens, "cost_usd": cost}]
            }
            facts = {"branch": branch, "base": base, "head": head, "status": "passed" if passed else "failed"}
            ctx.records.insert(ATTEMPT, project, run_id=run["id"], number=number, agent=agent, work=work, **facts)
    stage.wait(9)
    flows.judge(ctx, run_id=run["id"])


def _commit(stage: Stage, branch: str, message: str, added: dict[str, str]) -> None:
    folder = stage.repository.with_name("attempt")
    stage.git("worktree", "add", "-q", "-b", branch, str(folder))
    aside = Stage(stage.person.home, folder, stage.now)
    for name, text in added.items():
        aside.write(name, text)
    aside.commit(message)
    stage.git("worktree", "remove", str(folder))
