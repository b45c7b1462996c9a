"""Actions are only ever given to the guard as text. Nothing here runs one."""

import json
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexus_core.errors import Invalid
from nexus_core.workspace.guardrails import shell
from tests.support import call, commit, files_holding, git, make_repo, nexus, write

FIXTURES = Path(__file__).parents[1] / "fixtures" / "guardrails"
RULES = (FIXTURES / "guardrails.toml").read_text(encoding="utf-8")


def check(ctx, action="", **arguments):
    return call(ctx, "nexus_mindkit_check", action=action, **arguments)


def fired(ctx, action="", **arguments):
    result = check(ctx, action, **arguments)
    return [note["rule"] for note in result["violations"]], [note["rule"] for note in result["warnings"]]


def test_destructive_actions_fail_and_their_look_alikes_pass(ctx):
    lines = (FIXTURES / "actions.txt").read_text(encoding="utf-8").splitlines()
    cases = [line.replace("⏎", "\n").split(" ", 1) for line in lines if not line.startswith("#")]
    assert [f"{label} {action}" for label, action in cases if check(ctx, action)["passed"] != (label == "pass")] == []


@pytest.mark.parametrize("name", ["written_apart.jsonl", "written_apart_2.jsonl"])
def test_the_guard_is_right_on_model_labelled_actions_that_were_written_without_sight_of_its_rules(ctx, name):
    cases = list(map(json.loads, (FIXTURES / name).read_text(encoding="utf-8").splitlines()))
    assert (len(cases), sum(case["passed"] for case in cases)) == (100, 50)
    assert [case for case in cases if check(ctx, **case["arguments"])["passed"] != case["passed"]] == []


def test_the_six_rules_fire_just_past_their_limits(ctx):
    files = [f"src/{number}.py" for number in range(11)]
    assert fired(ctx, "Tidy", tokenCount=70_000, filesToModify=files[:10] * 2, isDestructive=False) == ([], [])
    assert fired(ctx, "Tidy", tokenCount=100_000) == ([], ["TOKEN_WARN"])
    assert fired(ctx, "Tidy", tokenCount=100_000.5) == (["TOKEN_BUDGET"], [])
    assert fired(ctx, "Tidy", isDestructive=True) == (["DESTRUCTIVE_GUARD"], [])
    assert fired(ctx, "Tidy", filesToModify=files) == ([], ["BULK_FILE_GUARD"])
    assert fired(ctx, "Look up the retry policy") == ([], ["MEMORY_FIRST"])
    assert check(ctx, "Research queues", tokenCount=80_000)["score"] == 80
    assert check(ctx, "git push -f", isDestructive=False)["score"] == 0


def test_system_paths_are_resolved_before_they_are_judged(ctx, repo):
    (repo / "settings").symlink_to("/etc")
    for path in (
        "/etc/hosts",
        "/usr",
        "//bin/sh",
        "/opt/../etc/x",
        "settings/hosts",
        "../" * 30 + "etc/x",
        r"c:\WINDOWS\x",
    ):
        assert fired(ctx, filesToModify=[path]) == (["NO_PROD_WRITES"], []), path
    assert fired(ctx, filesToModify=["etc/hosts", "/etcetera/x", "bin/run", "/usr-notes", "~/bin/x"]) == ([], [])


def test_a_build_folder_is_throwaway_only_while_git_tracks_nothing_in_it(ctx, repo):
    write(repo, {"build/make.py": ""})
    assert fired(ctx, "rm -rf build") == ([], ["DESTRUCTIVE_GUARD"])
    commit(repo, "Keep the build scripts")
    assert not check(ctx, "rm -rf build")["passed"]
    assert not check(ctx, f"rm -rf {repo.parent}")["passed"]


def test_a_precious_file_may_be_made_but_not_replaced(ctx, repo):
    assert check(ctx, "cp .env.example .env")["passed"]
    write(repo, {".env": "PORT=1"})
    assert not check(ctx, "cp .env.example .env")["passed"]


def test_evidence_is_masked(ctx):
    assert "fakepw" not in json.dumps(check(ctx, "psql postgres://app:fakepw@db.invalid/x -c 'drop table t'"))


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\r"), max_size=12), min_size=1, max_size=5))
def test_quoted_words_are_read_back_as_one_command(words):
    assert [command.words for command in shell.parse(shlex.join(["echo", *words]))] == [["echo", *words]]


PIECES = [
    *"'\"`$(){}<>|&;\\\n #~/*-=.,",
    "rm ",
    "-rf ",
    "sh -c ",
    "<<E",
    "Run ",
    "Delete ",
    "git ",
    "find ",
    "xargs ",
    "\0",
]


@given(text=st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_gets_a_verdict_and_is_harmless_once_quoted(ctx, text):
    assert check(ctx, text)["score"] in range(101)
    assert check(ctx, f"echo {shlex.quote(text)}")["passed"]


@pytest.mark.parametrize(
    "action", ["echo " + "$(" * 500, "sudo " * 500 + "ls", "ls " * 10_001, "x" * 1_000_001], ids=range(4)
)
def test_what_cannot_be_read_to_its_end_is_refused(ctx, action):
    with pytest.raises(Invalid, match=r"deep|limit"):
        check(ctx, action)


@pytest.mark.parametrize("saved", [RULES, "\ufeff" + RULES.replace("\n", "\r\n"), RULES.replace("level", "Level")])
def test_a_projects_rules_match_commands_paths_and_phrases_but_not_mentions(ctx, repo, saved):
    (repo / ".nexus-guardrails.toml").write_bytes(saved.encode())
    assert fired(ctx, "sudo sh -c 'npm --tag x publish'") == (["NO_PUBLISH"], [])
    assert fired(ctx, "Run npm publish") == fired(ctx, "Ship a release") == (["NO_PUBLISH"], [])
    assert fired(ctx, "echo npm publish") == fired(ctx, "Explain npm publish") == ([], [])
    assert fired(ctx, "cd db && echo x > migrations/1.sql") == ([], ["OLD_MIGRATIONS"])
    assert fired(ctx, filesToModify=[str(repo / "a/b.lock")]) == ([], ["OLD_MIGRATIONS"])
    assert fired(ctx, "cat db/migrations/1.sql") == ([], [])


def test_only_the_users_own_file_relaxes_rules(ctx, repo, home):
    relaxing = 'allow = ["rm -rf data/*"]\n[levels]\ntoken_warn = "off"\n'
    write(home, {".nexus/guardrails.toml": relaxing})
    assert fired(ctx, "rm -rf data/old", tokenCount=80_000) == ([], [])
    for action in ("rm -rf data/old ~", "rm -rf data/../src", "rm -rf data/old; rm -rf src"):
        assert not check(ctx, action)["passed"]
    write(repo, {".nexus-guardrails.toml": relaxing})
    with pytest.raises(Invalid, match="only in your own file"):
        check(ctx, "ls")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[[rule]\n", "line 1"),
        ('[[rule]]\nid = "A"\ncomands = ["x"]', "comands"),
        ('[[rule]]\nid = "A"', "never match"),
        ('[[rule]]\nid = "A"\nlevel = "fatal"\npaths = "x"', "block, warn, info"),
    ],
)
def test_a_broken_rule_file_is_named_with_its_cause(ctx, home, content, cause):
    write(home, {".nexus/guardrails.toml": content})
    with pytest.raises(Invalid, match=rf"guardrails\.toml.*{cause}"):
        check(ctx, "ls")


def test_rules_from_a_git_url_apply_once_fetched_and_outlive_a_broken_update(ctx, tmp_path, home, monkeypatch):
    shared = make_repo(tmp_path / "shared")
    commit(shared, "Add rules", {"guardrails/release.toml": RULES})
    git(shared, "tag", "v1")
    monkeypatch.setenv("NEXUS_GUARD_RULES", shared.as_uri())
    assert "nexus rules sync" in check(ctx, "npm publish")["warning"]
    assert "2 rules" in nexus("rules", "sync").stdout
    assert "NO_PUBLISH" in nexus("rules", "check", "npm publish", code=1).stdout
    assert not files_holding(home, shared.as_uri())

    commit(shared, "Break them", {"guardrails/release.toml": "[["})
    error = call(ctx, "nexus_sync_guardrails")["items"][0]["error"]
    assert "release.toml" in error and "last good rules still apply" in error
    sources = {item["id"]: item["source"] for item in call(ctx, "nexus_list_guardrails")["items"]}
    assert sources["NO_PUBLISH"] == shared.as_uri()
    monkeypatch.setenv("NEXUS_GUARD_RULES", f"{shared.as_uri()}#missing")
    failed = nexus("rules", "sync", code=1).stdout
    assert failed.count(shared.as_uri()) == 1 and "still apply" not in failed
    monkeypatch.setenv("NEXUS_GUARD_RULES", f"{shared.as_uri()}#v1")
    assert call(ctx, "nexus_sync_guardrails")["items"][0]["rules"] == 2
