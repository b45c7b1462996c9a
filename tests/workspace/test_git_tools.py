import pytest

from nexus_core.errors import Cancelled, Conflict, Forbidden, Invalid, NexusError, NotFound
from nexus_core.runtime import catalog
from nexus_core.runtime.context import Context
from nexus_core.workspace.git import change
from tests.support import call, commit, git, write


@pytest.fixture
def peer(repo, tmp_path):
    """Another clone of the repository's `origin`."""
    git(tmp_path, "clone", "-q", "--bare", str(repo), "origin.git")
    git(repo, "remote", "add", "origin", str(tmp_path / "origin.git"))
    git(tmp_path, "clone", "-q", "origin.git", "peer")
    return tmp_path / "peer"


def text(ctx, tool, **arguments):
    return catalog.load(tool).text(call(ctx, tool, **arguments))


def hook(repo, name, script):
    write(repo, {f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
    (repo / ".git/hooks" / name).chmod(0o755)


def test_from_change_to_commit(ctx, repo):
    assert text(ctx, "git_status") == "On main · clean"
    write(repo, {"README.md": "OVEN_API_KEY=fake1234.tail5678\n", "東京 [a]*.txt": "a\n", "東京 a.txt": "b\n"})
    assert call(ctx, "git_add", files=["東京 [a]*.txt"])["staged"] == ["東京 [a]*.txt"]
    assert text(ctx, "git_status").split("\n")[1:] == [
        "staged: 東京 [a]*.txt (added)",
        "unstaged: README.md (modified)",
        "untracked: 東京 a.txt",
    ]
    assert "+OVEN_API_KEY=[masked]" in text(ctx, "git_diff")
    assert "README" not in text(ctx, "git_diff", staged=True)
    assert "2 files changed" in text(ctx, "git_diff", ref="HEAD", stat=True)
    call(ctx, "git_commit", message="Only this", files=["東京 a.txt"])
    assert git(repo, "show", "--format=", "--shortstat").startswith("1 file changed")
    done = call(ctx, "git_commit", message="--amend $(x)")
    assert git(repo, "log", "-1", "--format=%h %s") == f"{done['commit']} --amend $(x)"
    with pytest.raises(Invalid, match="nothing to commit"):
        call(ctx, "git_commit", message="Empty")
    call(ctx, "git_add", files=["."])
    assert call(ctx, "git_add", files=["README.md"], unstage=True)["staged"] == []
    assert call(ctx, "git_commit", message="The rest\n\nWhy", all=True)["receipt"].endswith(" The rest")
    assert call(ctx, "git_status")["clean"]
    assert ctx.db.value("SELECT count(*) FROM events WHERE message LIKE 'Committed %'") == 3


def test_names_that_git_would_misread_are_explained(ctx, repo):
    with pytest.raises(NotFound, match='no "gone" to stage'):
        call(ctx, "git_add", files=["gone"])
    for tool in ("git_log", "git_diff"):
        assert "not patterns" in call(ctx, tool, files=["*.md"])["warning"]
    with pytest.raises(Invalid, match="range"):
        call(ctx, "git_diff", ref="main..main", staged=True)
    assert "whole files" in call(ctx, "review_code", files=["README.md"])["warning"]


def test_each_tool_works_in_the_repository_on_the_branch_and_with_the_remote_that_it_is_given(ctx, repo, peer):
    git(repo, "push", "-q", "origin", "main:old")
    git(repo, "remote", "remove", "origin")
    git(repo, "clone", "-q", str(peer.with_name("origin.git")), "inner")
    inner, untouched = repo / "inner", git(repo, "for-each-ref")
    git(inner, "remote", "add", "fork", str(peer))
    commit(inner, "Later")

    def use(tool, **arguments):
        return call(ctx, tool, cwd="inner", **arguments)

    use("git_checkout", branch="topic", create=True, start="origin/old")
    write(inner, {"README.md": "Kiln\n", "a.txt": "a\n"})
    assert use("git_add", files=["."])["staged"] == ["README.md", "a.txt"]
    diff = use("git_diff", staged=True, files=["a.txt"])["diff"]
    assert "+a" in diff and "Kiln" not in diff
    use("git_commit", message="Topic")
    assert git(inner, "log", "--format=%s").split() == ["Topic", "Start"]
    assert (use("git_status")["branch"], use("review_code", base="origin/old")["added"]) == ("topic", 2)
    names = [each["name"] for each in use("git_branches")["items"]]
    assert sorted(names) == ["main", "topic"]
    assert [[each["name"] for each in use("git_branches", limit=1, offset=n)["items"]] for n in (0, 1)] == [
        names[:1],
        names[1:],
    ]
    use("git_checkout", branch="main")
    use("git_push", remote="fork", branch="topic")
    assert git(peer, "log", "-1", "--format=%s", "topic") == "Topic" and not git(inner, "ls-remote", "origin", "topic")
    use("git_pull", remote="fork", branch="topic", strategy="merge")
    assert (inner / "a.txt").exists() and git(repo, "for-each-ref") == untouched
    call(ctx, "git_clone", url="inner", path="third", branch="topic")
    assert git(repo / "third", "branch", "--show-current") == "topic"


def test_history(ctx, repo):
    commit(repo, "Add the oven", {"src/oven.py": "a"})
    commit(repo, "Nothing")
    page = call(ctx, "git_log", limit=1, offset=1)
    assert ([each["subject"] for each in page["items"]], page["total"]) == (["Add the oven"], 3)
    for arguments in ({"files": ["oven.py"], "cwd": "src"}, {"search": "THE OVEN"}, {"ref": "main~2..main~1"}):
        assert [each["subject"] for each in call(ctx, "git_log", **arguments)["items"]] == ["Add the oven"]


def test_a_new_repository_and_none(ctx, repo, tmp_path):
    git(repo, "init", "-q", "-b", "main", "fresh")
    write(repo, {"fresh/a": "a"})
    assert (text(ctx, "git_log", cwd="fresh"), call(ctx, "git_branches", cwd="fresh")["total"]) == ("No commits.", 0)
    call(ctx, "git_commit", message="First", files=["a"], cwd="fresh")
    assert call(ctx, "git_log", cwd="fresh")["total"] == 1
    (tmp_path / "plain").mkdir()
    with Context(cwd=str(tmp_path / "plain")) as outside, pytest.raises(NotFound, match="not in a git repository"):
        call(outside, "git_status")


def test_no_argument_becomes_an_option(ctx, repo, peer):
    option = f"--output={repo}/made"
    for tool, arguments in [
        ("git_log", {"ref": option}),
        ("git_log", {"files": [option]}),
        ("git_diff", {"ref": option}),
        ("git_diff", {"files": ["--no-index"]}),
        ("git_add", {"files": ["--force"]}),
        ("git_commit", {"message": "a", "files": ["--amend"]}),
        ("git_checkout", {"branch": "--force"}),
        ("git_checkout", {"branch": "-f", "create": True}),
        ("git_checkout", {"branch": "a", "create": True, "start": "--orphan"}),
        ("git_checkout", {"branch": "--patch", "files": ["README.md"]}),
        ("git_clone", {"url": "--upload-pack=touch made"}),
        ("git_clone", {"url": ".", "path": "copy", "branch": "--mirror"}),
        ("git_pull", {"remote": "--upload-pack=touch made"}),
        ("git_pull", {"branch": "--rebase"}),
        ("git_push", {"remote": "--mirror"}),
        ("git_push", {"branch": "--force"}),
    ]:
        with pytest.raises(Invalid, match="as an option"):
            call(ctx, tool, **arguments)
    for tool, arguments in [
        *(("git_push", {"branch": name}) for name in ("+main", ":main", "main:other", "*")),
        ("git_push", {"remote": str(peer)}),
        ("git_pull", {"branch": "main:main"}),
        ("git_clone", {"url": "ext::touch made"}),
        ("git_diff", {"ref": f"HEAD..{option}"}),
    ]:
        with pytest.raises((Invalid, NotFound)):
            call(ctx, tool, **arguments)
    assert call(ctx, "git_status")["clean"]
    write(repo, {"-f": ""})
    assert call(ctx, "git_add", files=["./-f"])["staged"] == ["-f"]


def test_a_workspace_that_is_part_of_a_repository_sees_only_its_part(ctx, repo, monkeypatch):
    commit(repo, "Add a part", {"part/a.txt": "a"})
    write(repo, {"part/a.txt": "b", "README.md": "private"})
    monkeypatch.setenv("WORKSPACE_DIR", str(repo / "part"))
    for tool in ("git_status", "git_diff"):
        assert "part/a.txt" in text(ctx, tool)
        assert "README" not in text(ctx, tool)
    with pytest.raises(NotFound):
        call(ctx, "git_diff", ref="HEAD:README.md")
    with pytest.raises(Forbidden, match="beyond the workspace"):
        call(ctx, "git_commit", message="All", all=True)


def test_switching_never_loses_a_change(ctx, repo):
    call(ctx, "git_checkout", branch="fix/oven", create=True)
    commit(repo, "Change", {"README.md": "fixed", "local.cfg": "tracked"})
    assert {each["name"]: each["current"] for each in call(ctx, "git_branches")["items"]} == {
        "main": False,
        "fix/oven": True,
    }
    with pytest.raises(Conflict, match="exists"):
        call(ctx, "git_checkout", branch="main", create=True)
    call(ctx, "git_checkout", branch="main")
    for name in ("local.cfg", "README.md"):
        write(repo, {".git/info/exclude": "local.cfg", name: "mine"})
        with pytest.raises(Conflict, match=name):
            call(ctx, "git_checkout", branch="fix/oven")
        assert (repo / name).read_text() == "mine"
    assert call(ctx, "git_checkout", branch="fix/oven~1")["branch"] is None


def test_restoring_files_keeps_what_they_held(ctx, repo):
    commit(repo, "More", {"src/a.py": "a", "src/b.py": "b", ".mcp.json": "{}"})
    write(repo, {"src/a.py": "mine", "src/new.py": "new", ".mcp.json": "the user's"})
    (repo / "src/b.py").unlink()
    done = call(ctx, "git_checkout", files=["src"])
    assert [(repo / "src" / name).read_text() for name in ("a.py", "b.py", "new.py")] == ["a", "b", "new"]
    call(ctx, "fs_restore", id=done["trash_ids"][0])
    assert (repo / "src/a.py").read_text() == "mine"
    with pytest.raises(Forbidden):
        call(ctx, "git_checkout", files=["."], branch="main")
    git(repo, "rm", "-qf", "--cached", "src/a.py")
    done = call(ctx, "git_checkout", files=["src/a.py"], branch="main")
    assert ((repo / "src/a.py").read_text(), len(done["trash_ids"])) == ("a", 1)


def test_push_pull_and_a_merge_with_conflicts(ctx, repo, peer):
    commit(repo, "Mine", {"a.txt": "a"})
    assert call(ctx, "git_push")["pushed"]
    assert not call(ctx, "git_push")["pushed"]
    git(peer, "pull", "-q")
    commit(peer, "Theirs", {"b.txt": "b"})
    git(peer, "push", "-q", "origin", "main", "main:feature")
    write(repo, {".git/info/exclude": "b.txt", "b.txt": "ignored, and mine"})
    with pytest.raises(Conflict, match=r"b\.txt"):
        call(ctx, "git_pull")
    (repo / "b.txt").unlink()
    assert (call(ctx, "git_pull")["commits"], (repo / "b.txt").read_text()) == (1, "b")
    theirs = commit(peer, "Theirs again", {"a.txt": "theirs"})
    git(peer, "push", "-q")
    commit(repo, "Mine again", {"a.txt": "mine"})
    git(repo, "config", "remote.origin.push", "+refs/heads/*:refs/heads/*")
    with pytest.raises(Conflict, match="git_pull"):
        call(ctx, "git_push")
    assert git(peer, "ls-remote", "origin", "main").startswith(theirs)
    with pytest.raises(Conflict, match="diverged"):
        call(ctx, "git_pull")
    assert text(ctx, "git_status").startswith("On main, 1 ahead of and 1 behind origin/main")
    with pytest.raises(Conflict, match=r"conflicts in a\.txt"):
        call(ctx, "git_pull", strategy="merge")
    with pytest.raises(Conflict, match="unresolved"):
        call(ctx, "git_commit", message="Markers", all=True)
    write(repo, {"a.txt": "mine"})
    call(ctx, "git_add", files=["a.txt"])
    call(ctx, "git_commit", message="Merge")
    assert call(ctx, "git_push")["pushed"]
    with pytest.raises(NotFound):
        call(ctx, "git_pull", branch="gone")
    git(repo, "fetch", "-q")
    assert "origin/feature" in text(ctx, "git_branches", remote=True)
    call(ctx, "git_checkout", branch="feature")
    assert call(ctx, "git_status")["upstream"] == "origin/feature"


def test_cloning(ctx, repo, peer, monkeypatch):
    monkeypatch.setenv("NEXUS_ALLOWED_DIRS", str(peer))
    commit(peer, "Second")
    assert call(ctx, "git_clone", url=peer.as_uri(), depth=1)["path"] == "peer"
    assert call(ctx, "git_log", cwd="peer")["total"] == 1
    for arguments, error in [
        ({}, Conflict),
        ({"path": "../out"}, Forbidden),
        ({"path": "b", "branch": "gone"}, NotFound),
    ]:
        with pytest.raises(error):
            call(ctx, "git_clone", url=str(peer), **arguments)
    assert not (repo / "b").exists()


def test_hooks_run_without_the_users_secrets_and_can_refuse(ctx, repo, monkeypatch):
    monkeypatch.setenv("OVEN_TOKEN", "6100")
    hook(repo, "pre-commit", 'echo "lint saw [$OVEN_TOKEN]"; exit 1')
    write(repo, {"README.md": "a"})
    with pytest.raises(NexusError, match=r"lint saw \[\]"):
        call(ctx, "git_commit", message="a", all=True)


def test_a_cancelled_commit_leaves_no_lock(ctx, repo):
    hook(repo, "pre-commit", "touch .git/started; sleep 300")
    write(repo, {"README.md": "a"})
    with pytest.raises(Cancelled):
        change.commit(ctx.derive(cancelled=(repo / ".git/started").exists), message="a", all=True)
    assert not list(repo.glob(".git/*.lock"))
    assert git(repo, "log", "--format=%s") == "Start"


def test_a_commit_cancelled_too_late_is_reported_as_made(ctx, repo):
    hook(repo, "post-commit", "touch .git/started; sleep 300")
    write(repo, {"README.md": "a"})
    done = change.commit(ctx.derive(cancelled=(repo / ".git/started").exists), message="a", all=True)
    assert git(repo, "log", "-1", "--format=%h %s") == f"{done['commit']} a"


@pytest.mark.parametrize("tool", ["git_status", "git_log", "git_diff", "git_branches", "review_code"])
def test_a_repository_that_git_refuses_to_open_is_not_taken_for_an_empty_one(ctx, monkeypatch, tool):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    with pytest.raises(NexusError, match=r"safe\.directory"):
        call(ctx, tool)
