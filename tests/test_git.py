import sys

from nexus_core.adapters import spawn
from nexus_core.adapters.git import Place
from tests.support import commit, git, write


def python(code):
    return [sys.executable, "-c", code]


def test_a_programs_output_is_read_whole_unless_it_fails_or_hangs():
    assert spawn.output(python("import sys; sys.stdout.write(sys.stdin.read() + 'x' * 10**6)"), 60) == b"x" * 10**6
    assert spawn.output(python("print('half'); raise SystemExit(1)"), 60) is None
    assert spawn.output(python("import time; print('half', flush=True); time.sleep(600)"), 0.3) is None
    assert spawn.output(["no-such-program"], 60) is None


def test_the_head_is_found_on_loose_packed_and_detached_branches_and_in_worktrees(repo, tmp_path):
    first = git(repo, "rev-parse", "HEAD")
    git(repo, "worktree", "add", "-q", "-b", "fix/oven", str(tmp_path / "fix"))
    second = commit(tmp_path / "fix", "Second")
    for step in (["status"], ["pack-refs", "--all"], ["checkout", "-q", "--detach"]):
        git(repo, *step)
        assert [Place(folder.as_posix()).head() for folder in (repo, tmp_path / "fix")] == [first, second]


def test_status_names_changed_files_whatever_their_names_hold(repo):
    write(repo, {"README.md": "changed", "new file 東京.py": ""})
    assert Place(repo.as_posix()).status() == (git(repo, "rev-parse", "HEAD"), ["README.md", "new file 東京.py"])
