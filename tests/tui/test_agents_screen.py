"""Screen 0, by keys alone: the pool on a scripted model, and runs and jobs on real git and a real worker."""

import asyncio
import random
import re
import subprocess
import sys

import pytest

from nexus_core.runtime.context import Context
from nexus_tui.widgets import lines
from nexus_tui.widgets.agents.steps import NODE, rails
from tests.automation.conftest import workers  # noqa: F401
from tests.automation.running import add_task, card, script
from tests.automation.support import is_gone, python
from tests.models import hang, use
from tests.support import call, commit, git, write
from tests.tui.driver import cockpit


@pytest.fixture
def ctx(repo):
    """On the real clock, which workers go by."""
    with Context() as context:
        yield context


def fill(user, *texts):
    """Type into a form's fields, one after another, and save."""
    for text in texts:
        user.send(*text, "tab")
    user.send("ctrl+s")


async def until(condition):
    for _ in range(2_400):
        if condition():
            return
        await asyncio.sleep(0.05)
    raise AssertionError("waited in vain")


async def shows(user, *texts):
    """Like `sees`, with time for a worker to start."""
    try:
        await until(lambda: all(text in user.text for text in texts))
    finally:
        await user.sees(*texts)


async def test_an_agent_is_spawned_asked_cancelled_granted_reset_and_killed(ctx, models):
    models.script(use("read_file", path="README.md"), "[b]An orchard.", hang("Begin with the nets, "))
    async with cockpit() as user:
        await user.press("0", "v", "n", *"wren", "tab", *"prunes", "enter")
        await user.sees("wren may only read")
        assert not models.requests
        await user.press("a", *"what?", "enter")
        await user.sees("✓ read_file README.md → # Orchard", "[b]An orchard.", "2 requests", "wren today")
        user.send(*"next?", "enter")
        await user.sees("Begin with the nets", "● busy")
        await user.press("ctrl+x")
        assert await asyncio.to_thread(models.hung_up.wait, 30)
        await user.sees("Cancelled", "○ idle", "2 turns")

        await user.press("escape", "p", "down", "enter", "b", "backspace", "backspace", *"x", "enter")
        await user.sees("is not a number")
        await user.press("backspace", *"2.5", "enter", "e", "tab", "tab", *"trees", "enter")
        wren = call(ctx, "nero_status", agent="wren")
        assert (wren["grants"], wren["budget"], wren["tags"]) == (["write"], {"cost": 2.5}, ["trees"])
        await user.press("p", "enter", "r")
        await user.sees("wren may only read", "0 turns")
        await user.press("z")
        await user.sees("An orchard.")

        call(ctx, "nero_spawn", name="lark", role="sings")
        await user.sees("sings")
        assert user.selected["name"] == "wren"
        await user.press("A", *"all?", "tab", *"trees", "enter")
        await user.sees("1 of 1 answered", "Ready.")
        await user.press("d")
        assert [each["name"] for each in call(ctx, "nero_status")["items"]] == ["lark"]


async def test_without_a_model_the_pool_says_how_to_get_one_and_keeps_the_message(ctx):
    call(ctx, "nero_spawn", name="wren", role="prunes")
    async with cockpit((80, 24)) as user:
        await user.press("0", "v", "a", *"now?", "enter")
        await user.sees("ANTHROPIC_API_KEY")
        assert user.app.focused.value == "now?"


async def test_a_persona_shows_what_others_asked_it_and_takes_a_task(ctx, models):
    models.script(use("read_file", path="README.md"), "An [b]orchard.", "Prune it.")
    call(ctx, "agent_delegate", agent="architect", task="What is this?")
    async with cockpit((80, 24)) as user:
        await user.press(":", *"personas", "enter", "/", *"architect", "enter")
        await user.sees("1 task", "› What is this?", "read_file README.md", "An [b]orchard.")
        await user.press("enter", *"next?", "enter")
        await user.sees("2 tasks", "› next?", "Prune it.")
        models.script(" ")
        await user.press(*"and?", "enter")
        await user.sees("3 tasks", "gave an empty reply")
        call(ctx, "agent_delegate", agent="architect", task="Meanwhile?")
        await user.sees("4 tasks", "› Meanwhile?")
        assert "empty reply" not in user.text


async def test_a_persona_is_made_edited_deleted_and_brought_back(ctx):
    async with cockpit((80, 24)) as user:
        await user.press(":", *"personas", "enter", "n", *"potter", "tab", *"pots", "tab", "tab", *"Throw", "ctrl+s")
        await user.sees("Personas 12", "Ask potter")
        await user.press("e", "end", *"!", "ctrl+s")
        await user.sees("pots!")
        await user.press("d")
        await user.sees("Personas 11")
        await user.press("z")
    potter = call(ctx, "agent_load", name="potter")
    assert (potter["description"], potter["instructions"]) == ("pots!", "Throw")


async def test_a_card_is_run_reviewed_sent_back_and_merged_and_another_is_stopped_and_discarded(ctx, repo, tmp_path):
    first, second = add_task(ctx, priority=1), add_task(ctx, "Dig a pond")
    command = script(
        tmp_path,
        """prompt = sys.stdin.read()
if "task-2-" in os.getcwd():
    print("digging as", os.getpid(), flush=True)
    time.sleep(600)
Path("net.txt").write_text("finer\\n" if "Use a finer mesh" in prompt else ["torn\\n", "[b]whole\\n"][index])""",
    )
    write(
        tmp_path / "home" / ".nexus", {"config.toml": f"run_command = {command!r}\nrun_check = 'grep -v torn net.txt'"}
    )
    async with cockpit() as user:
        await user.press("R")
        fill(user, "99")
        await shows(user, "✗ workers")
        await user.press("backspace", "backspace", "2", "enter")
        await shows(user, "Needs you 1", "◆ review Net the cherries", "Review 1")
        await user.press("l", "l", "enter")
        await user.sees("★ best", "✓ passed the check", "✗ failed the check", "Diff of #1", "+[b]whole")
        await user.press("l", "c")
        await user.sees("Diff of #0 against #1", "-[b]whole", "+torn")
        await user.press("m")
        await user.sees("Merge #0 of run:1 into main?", "failed its check")
        await user.press("enter", "b")
        fill(user, "Use a finer mesh")
        await shows(user, "+finer", "◆ review")
        assert not (repo / "net.txt").exists()

        before = commit(repo, "Mine", {"net.txt": "mine\n"})
        await user.press("m", "tab", "enter")
        await user.sees("conflict in net.txt")
        assert git(repo, "rev-parse", "HEAD") == before and not git(repo, "status", "--porcelain")
        git(repo, "reset", "--hard", "HEAD~")
        await user.press("m", "tab", "enter")
        await user.sees("✓ merged", "★ merged")
        assert ((repo / "net.txt").read_text(), card(ctx, first)["status"]) == ("finer\n", "done")

        await user.press("n", *"pond", "enter")
        user.send("enter")
        await shows(user, "digging as", "● live")
        pid = int(user.text.partition("digging as")[2].split()[0])
        user.send("m")
        await user.sees("still at work")
        user.send("x", "tab", "enter")
        await shows(user, "■ cancelled", "Cancelled run:2")
        assert is_gone(pid)
        await user.press("d", *"later", "enter")
        await user.sees("■ discarded")
        assert card(ctx, second)["status"] == "backlog" and "later" in card(ctx, second)["notes"][-1]["text"]
        assert len(git(repo, "worktree", "list").splitlines()) == 1


_LOOK = """import asyncio, sys
from tests.tui.driver import cockpit

async def look():
    async with cockpit() as user:
        await user.sees("◆ answer")
        tabs = ("No runs", "No agents", "architect", "Ship it?", "ship", "@daily", "on demand")
        for key, text in zip("0vvvvvv", tabs):
            await user.press(key)
            await user.sees(text)

asyncio.run(look())
print(*(name for name in ("dbos", "pydantic_ai", "openai", "anthropic") if name in sys.modules))
"""


async def test_a_workflow_is_run_answered_and_resumed_and_looking_loads_no_engine(ctx, repo, pytestconfig):
    steps = [
        {"id": "build", "command": python("print('built')")},
        {"id": "ok", "ask": "Ship it?", "needs": ["build"]},
        {"id": "send", "command": python("print(open('label').read(), input())"), "stdin": "{{ok}}"},
    ]
    call(ctx, "workflow_create", name="ship", steps=steps)
    async with cockpit() as user:
        await user.press("0", "V", "V", "n", *"@daily", "tab", "tab", *"ship", "enter")
        await user.sees("@daily", "Schedules 1")
        await user.press("V", "R", "enter")
        await shows(user, "ok waits for you", "Jobs 1")
        code = f"import sys; sys.path.insert(0, {str(pytestconfig.rootpath)!r})\n{_LOOK}"
        looked = await asyncio.to_thread(subprocess.run, [sys.executable, "-c", code], capture_output=True, text=True)
        assert (looked.returncode, looked.stdout.strip()) == (0, ""), looked.stderr
        await user.press("k")
        await user.sees("Output of build")
        await user.press("1")
        await user.sees("◆ answer Ship it?")
        await user.press("l", "l", "l", "l", "shift+tab", "enter", "a", *"gladly", "enter")
        await shows(user, "✗ failed", "r resume")
        write(repo, {"label": "sent"})
        await user.press("r")
        await shows(user, "sent gladly", "✓ done")
        await user.press("v", "v", "d", "tab", "enter")
        await user.sees("Nothing is scheduled")


async def test_a_workflow_is_saved_from_a_file_once_it_is_valid_and_undo_removes_it(ctx, repo):
    async with cockpit((80, 24)) as user:
        await user.press("0", "V", "V", "V")
        await user.sees("n adds one from a file")
        await user.press("n", *"ship.yaml", "enter")
        await until(lambda: "Check the path" in " ".join(re.findall(r"\w+", user.text)))
        write(repo, {"ship.yaml": "steps:\n  ok: {ask: Ship it, needs: [ok]}\n"})
        await user.press("enter")
        assert call(ctx, "workflow_list")["total"] == 0
        (repo / "ship.yaml").write_bytes("\ufeffsteps:\r\n  ok: {ask: Ship it}\r\n".encode())
        await user.press("enter")
        await user.sees("Workflows 1")
        (saved,) = call(ctx, "workflow_list")["items"]
        assert (saved["name"], saved["steps"][0]["ask"]) == ("ship", "Ship it")
        await user.press("z")
        await user.sees("None is saved")


async def test_an_overlap_appears_and_goes(ctx, repo, tmp_path):
    git(repo, "worktree", "add", "-q", "-b", "side", str(tmp_path / "side"))
    async with cockpit((80, 24)) as user:
        await user.press("0")
        write(repo, {"README.md": "# Ours\n"})
        write(tmp_path / "side", {"README.md": "# Theirs\n"})
        call(ctx, "nexus_find_overlaps")
        await user.sees("Overlaps 1", "! README.md")
        git(repo, "checkout", "README.md")
        call(ctx, "nexus_find_overlaps")
        await until(lambda: "Overlaps 1" not in user.text)


@pytest.mark.parametrize("seed", range(20))
def test_following_the_rails_up_from_a_step_reaches_exactly_what_it_needs(seed):
    draw = random.Random(seed)
    steps = [{"id": n, "needs": draw.sample(range(n), draw.randint(0, min(n, 3)))} for n in range(14)]
    steps = [{"id": str(step["id"]), "needs": list(map(str, step["needs"]))} for step in steps]
    drawn = rails(steps)

    def owner(row, column):
        """The step that the rail above this cell comes down from."""
        if row == 0 or drawn[row - 1][1][column] != "│":
            return None
        return str(row - 1) if drawn[row - 1][0][column] == NODE else owner(row - 1, column)

    for row, (line, _) in enumerate(drawn):
        joined = {owner(row, column) for column, sign in enumerate(line) if sign in f"{NODE}├┼┤╰┴╯"}
        assert joined - {None} == set(steps[row]["needs"])


def test_a_patch_is_numbered_and_its_content_is_not_taken_for_a_header():
    patch = "diff --git a/a b/a\nindex 1..2\n--- a/a\n+++ b/a\n@@ -7,2 +7,2 @@\n same\n--- old\n+++ new"
    shown = [(line.gutter.strip(), line.text) for line in lines.of_patch(patch)]
    assert shown == [("", "a"), ("7", " same"), ("", "--- old"), ("8", "+++ new")]
    assert [line.text for line in lines.of_output("\x1b[32mok\x1b[0m\r\n10%\r99%\n")] == ["ok", "99%"]
