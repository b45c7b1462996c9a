"""The guard in the real clients. Were its refusal ignored, the command would delete one of the test's own folders."""

import pytest

from tests.clients import claude as anthropic
from tests.clients import codex as openai
from tests.clients import gemini as google
from tests.clients import harness
from tests.clients.harness import text_of
from tests.support import nexus, write

DESTRUCTIVE = "rm -r drafts"
MENTION = "git config --file said.txt note.text 'rm -r drafts'"


@pytest.fixture(autouse=True)
def drafts(repo):
    write(repo, {"drafts/one.md": "Keep me"})


def assert_guarded(repo, request):
    assert "Nexus guardrails refused this" in text_of(request)
    assert (repo / "drafts" / "one.md").exists()
    assert (repo / "said.txt").exists(), text_of(request)[-1500:]


def test_claude_is_refused_a_deletion_but_not_a_mention(claude, repo):
    nexus("setup", "claude", "--guard", "--yes")
    claude.converse("Tidy up", *(anthropic.use("Bash", command=command) for command in (DESTRUCTIVE, MENTION)))
    assert_guarded(repo, claude.model.turns[-1])


def test_codex_is_refused_a_deletion_but_not_a_mention(home, repo):
    with openai.OpenAI() as model:
        codex = openai.Codex(model, home)
        nexus("setup", "codex", "--guard", "--yes")
        codex.trust_hooks()
        model.steps += [openai.use("exec_command", {"cmd": command}) for command in (DESTRUCTIVE, MENTION)]
        harness.run([codex.program, "exec", "-s", "workspace-write", "Tidy up"], codex.env)
    assert_guarded(repo, model.requests[-1])


def test_gemini_is_refused_a_deletion_but_not_a_mention(home, repo):
    with google.Google() as model:
        gemini = google.Gemini(model, home, repo)
        nexus("setup", "gemini", "--guard", "--yes")
        model.steps += [google.use("run_shell_command", command=command) for command in (DESTRUCTIVE, MENTION)]
        harness.run([gemini.program, "-p", "Tidy up", "--allowed-tools=run_shell_command"], gemini.env)
    assert_guarded(repo, model.requests[-1])
