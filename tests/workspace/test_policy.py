import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexus_core.errors import Forbidden, Invalid
from nexus_core.runtime import catalog, command_lines, policy
from nexus_core.runtime.context import Context
from tests.support import call, git, make_repo, write

TOUCHING = {
    "fs_read": lambda path: {"path": path},
    "fs_write": lambda path: {"path": path, "content": "changed"},
    "fs_info": lambda path: {"path": path},
    "fs_delete": lambda path: {"path": path},
    "fs_search": lambda path: {"path": path, "pattern": "private"},
    "fs_list": lambda path: {"path": os.path.dirname(path)},
    "cmd_execute": lambda path: {"cwd": os.path.dirname(path), "command": "git --version"},
    "git_status": lambda path: {"cwd": os.path.dirname(path)},
    "git_add": lambda path: {"files": [path]},
    "git_diff": lambda path: {"files": [path]},
    "git_clone": lambda path: {"url": os.path.dirname(path), "path": "copy"},
    "project_pack": lambda path: {"path": os.path.dirname(path)},
}


@pytest.fixture
def beside(repo):
    """A folder whose name starts with the workspace's."""
    folder = repo.with_name("orchard-private")
    write(folder, {"note.txt": "private"})
    return folder


def program(folder, name):
    write(folder, {name: "#!/bin/sh\n"})
    (folder / name).chmod(0o755)
    return str(folder / name)


def test_no_tool_leaves_the_workspace(ctx, repo, beside):
    (repo / "door").symlink_to(beside)
    (repo / "src").mkdir()
    ways = ["../orchard-private/note.txt", "src/../../orchard-private/note.txt", f"{beside}/note.txt", "door/note.txt"]
    ways += ["door/../orchard-private/note.txt", "missing/../door/note.txt", "~/../orchard-private/note.txt"]
    for tool, arguments in TOUCHING.items():
        for way in ways[: -1 if tool in ("git_add", "git_diff") else None]:
            with pytest.raises(Forbidden, match="outside the workspace"):
                call(ctx, tool, **arguments(way))
    with pytest.raises(Forbidden):
        call(ctx, "fs_read", path=(beside / "note.txt").as_uri())
    assert (beside / "note.txt").read_text() == "private"


def test_links_to_files_dangling_links_and_loops(ctx, repo, beside):
    (repo / "file").symlink_to(beside / "note.txt")
    (repo / "dangling").symlink_to(beside / "new.txt")
    (repo / "loop").symlink_to("loop")
    for name in ("file", "dangling", "loop/../file"):
        for tool in ("fs_read", "fs_write"):
            with pytest.raises((Forbidden, Invalid), match=r"outside the workspace|loop of links"):
                call(ctx, tool, **TOUCHING[tool](name))
    assert call(ctx, "fs_search", pattern="private")["total"] == 0
    assert "private" not in call(ctx, "project_pack")["content"]
    call(ctx, "fs_delete", path="file")
    assert os.listdir(beside) == ["note.txt"]
    assert not (repo / "file").is_symlink()


def test_writing_a_hard_link_leaves_its_other_name_alone(ctx, repo, beside):
    os.link(beside / "note.txt", repo / "twin")
    with pytest.raises(Forbidden, match="another name"):
        call(ctx, "fs_write", path="twin", content="!", append=True)
    call(ctx, "fs_write", path="twin", content="!")
    assert (beside / "note.txt").read_text() == "private"


def test_any_path_is_refused_or_stays_inside(ctx, repo, beside):
    (repo / "door").symlink_to(beside)
    (repo / "loop").symlink_to("loop")
    pieces = [
        "..",
        ".",
        "",
        "door",
        "loop",
        "a",
        "orchard",
        "orchard-private",
        "~",
        "C:",
        "file:",
        "\\",
        "%2e%2e",
        "\0",
    ]

    @given(st.lists(st.sampled_from(pieces), max_size=6), st.booleans())
    def holds(parts, follow):
        try:
            found = policy.path(ctx, "/".join(parts), follow=follow)
        except (Forbidden, Invalid):
            return
        real = Path(os.path.realpath(found)) if follow or found == repo else Path(os.path.realpath(found.parent))
        assert real.is_relative_to(repo)

    holds()


@pytest.mark.parametrize("setting", ["NEXUS_ALLOWED_DIRS", "NEXUS_ALLOW_OUTSIDE_WORKSPACE", "WORKSPACE_DIR"])
def test_the_user_can_open_more(ctx, beside, monkeypatch, setting):
    monkeypatch.setenv(
        setting, {"NEXUS_ALLOWED_DIRS": f"~/a;{beside},~/b", "WORKSPACE_DIR": str(beside)}.get(setting, "1")
    )
    assert call(ctx, "fs_read", path=f"{beside}/note.txt")["content"] == "private"


def test_nexus_home_is_closed_even_when_all_else_is_open(ctx, home, repo, monkeypatch):
    monkeypatch.setenv("NEXUS_ALLOW_OUTSIDE_WORKSPACE", "1")
    write(repo, {"dotfiles/nexus.toml": ""})
    write(home, {".nexus/keys.json": "hidden"})
    (home / ".nexus/config.toml").symlink_to(repo / "dotfiles/nexus.toml")
    for name in ("~/.nexus/nexus.db", "~/.nexus/keys.json", "~/.NEXUS/config.toml", "dotfiles/nexus.toml"):
        for tool in ("fs_read", "fs_write", "fs_delete"):
            with pytest.raises(Forbidden, match="Nexus's own"):
                call(ctx, tool, **TOUCHING[tool](name))
    for name in ("~", "dotfiles"):
        with pytest.raises(Forbidden, match="Nexus's own"):
            call(ctx, "fs_delete", path=name, recursive=True)


def test_a_nexus_home_inside_the_workspace_stays_out_of_every_result(repo):
    write(repo, {"state/config.toml": "# hidden", "seen.txt": "shown"})
    with Context(home=str(repo / "state")) as ctx:
        assert call(ctx, "fs_search", pattern="hidden")["total"] == 0
        assert "hidden" not in call(ctx, "project_pack")["content"]
        assert call(ctx, "git_add", files=["."])["staged"] == ["seen.txt"]


def test_a_write_cannot_become_a_hook_or_a_grant(ctx, repo):
    (repo / "shortcut").symlink_to(".git/hooks")
    git(repo, "init", "-q", "--bare", "mirror")
    names = """.git/hooks/pre-commit .git/config .GIT/config .git./config sub/.git shortcut/pre-push mirror/hooks/update
        .mcp.json .claude/settings.local.json .claude .codex/config.toml .gemini/settings.json .vscode/mcp.json
        .nexus-guardrails.toml"""
    for name in names.split():
        for tool in ("fs_write", "fs_delete"):
            with pytest.raises(Forbidden):
                call(ctx, tool, **TOUCHING[tool](name))
    for name in (".gitignore", ".github/workflows/ci.yml", ".claude/skills/a/SKILL.md", "settings.json", "a.git/b"):
        assert call(ctx, "fs_write", path=name, content="")["created"]
    assert "main" in call(ctx, "fs_read", path=".git/HEAD")["content"]


def test_starting_in_the_home_or_above_does_not_open_it(home, repo, monkeypatch):
    write(home, {"diary.txt": "private", "code/a.txt": "a"})
    git(home, "init", "-q")
    for start in (home, home.parent, home.anchor):
        with Context(cwd=str(start)) as ctx, pytest.raises(Forbidden, match="too wide"):
            policy.path(ctx, str(home / "diary.txt"))
    with Context(cwd=home.anchor) as ctx, pytest.raises(Forbidden, match="too wide"):
        policy.path(ctx, str(repo))
    with Context(cwd=str(home.parent)) as ctx:
        assert call(ctx, "fs_search", pattern="private")["total"] == 0
    with Context(cwd=str(home / "code")) as ctx:
        assert policy.workspace(ctx) == home / "code"
    monkeypatch.setenv("WORKSPACE_DIR", "~")
    with Context(cwd=home.anchor) as ctx:
        assert call(ctx, "fs_read", path="diary.txt")["content"] == "private"


def test_a_run_works_in_its_own_worktree_and_no_other(ctx, home, repo, monkeypatch):
    mine, other = (home / ".nexus/worktrees/orchard" / name for name in ("heron", "otter"))
    for folder in (mine, other):
        git(repo, "worktree", "add", "-q", str(folder))
    monkeypatch.setenv("WORKSPACE_DIR", str(repo))
    with policy.resume(policy.rights(ctx), cwd=str(mine)) as worker:
        call(worker, "fs_write", path="a.txt", content="a")
        call(worker, "git_commit", message="Add a", files=["a.txt"])
        assert git(mine, "show", "HEAD:a.txt") == "a"
        assert not (repo / "a.txt").exists()
        monkeypatch.setenv("NEXUS_ALLOWED_DIRS", str(home))
    with Context(cwd=str(mine)) as worker:
        assert call(worker, "fs_read", path="../otter/README.md")["lines"] == 1
        for name in ("../otter/README.md", "../../../config.toml", ".git"):
            with pytest.raises(Forbidden):
                call(worker, "fs_write", path=name, content="")
        with pytest.raises(Forbidden):
            call(worker, "git_add", files=["."], cwd="../otter")


def test_resumed_work_keeps_its_workspace_and_gains_nothing(ctx, repo, beside, monkeypatch):
    write(repo, {"part/a.txt": ""})
    monkeypatch.setenv("WORKSPACE_DIR", str(repo / "part"))
    granted = policy.rights(ctx)
    for name, value in {"WORKSPACE_DIR": beside, "NEXUS_ALLOWED_DIRS": beside, "NEXUS_ALLOW_SHELL": 1}.items():
        monkeypatch.setenv(name, str(value))
    with policy.resume(granted, cwd=str(repo)) as later:
        assert policy.roots(later) == [repo / "part"]
        with pytest.raises(Forbidden):
            policy.command(later, "a | b")
    elsewhere = make_repo(repo.with_name("grove"))
    with policy.resume(granted, cwd=str(elsewhere)) as later:
        assert policy.roots(later) == [elsewhere]


def test_a_shared_worker_gives_each_job_its_callers_settings(ctx, repo, monkeypatch):
    for name, value in {"NEXUS_ALLOW_SHELL": "1", "TZ": "UTC", "NEXUS_ALLOWED_ENV": "OVEN", "OVEN": "6100"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("JAVA_HOME", raising=False)
    granted = policy.rights(ctx)
    assert "6100" not in granted["variables"].values()
    for name, value in {"NEXUS_ALLOW_SHELL": "0", "TZ": "CET", "NEXUS_ALLOWED_ENV": "", "JAVA_HOME": "a"}.items():
        monkeypatch.setenv(name, value)
    with policy.resume(granted | {"exact": True}, cwd=str(repo)) as job:
        assert call(job, "cmd_execute", command="echo $TZ $OVEN $JAVA_HOME;")["stdout"] == "UTC 6100\n"
        assert "exact" not in policy.rights(job)


SHELL_ONLY = [
    *(f"echo a{operator}touch made" for operator in (";", " && ", "||", " | ", " & ", "\n", " > ", ">>", " 2>", " <")),
    *("echo `touch made`", "echo $(touch made)", "A=1 touch made", "echo 'a'; touch made", "echo \\\\; touch made"),
    *(
        f"{shell} 'touch made'"
        for shell in ("sh -c", "/bin/bash -lc", "bash -e -c", "zsh -o errexit -c", "BASH.EXE -c")
    ),
    *(
        f"{wrapper} sh -c 'touch made'"
        for wrapper in ("env A=1", "timeout 5", "nice nohup", "xargs", "uv run", "busybox")
    ),
    *("sh", "bash -s", "bash /dev/stdin", "find . -exec sh -c x {} +", "env -S 'touch made'", "npx -c 'touch made'"),
    *("pwsh -Command x", "powershell x", "cmd /c x", "env pwsh x"),
]


def test_shell_operators_and_shells_are_refused(ctx, repo):
    for tool in ("cmd_execute", "cmd_spawn"):
        for line in SHELL_ONLY:
            with pytest.raises(Forbidden, match="shell mode is off"):
                call(ctx, tool, command=line, stdin="touch made")
        with pytest.raises(Forbidden):
            call(ctx, tool, command="touch made", shell=True)
    with pytest.raises(Forbidden):
        call(ctx, "cmd_spawn", command="sh", args=["-c", "touch made"])
    assert not (repo / "made").exists()


def test_look_alikes_are_plain_arguments(ctx):
    lines = [
        "grep 'a|b' f",
        'git commit -m "a && b; $(c)"',
        r"find . -exec ls {} \;",
        "sh -e build.sh -c",
        "echo sh -c",
    ]
    for line in (*lines, "make A=1", "ls *.py $HOME\n", "bash --version", "timeout 5 bash t.sh", "find . -name sh"):
        assert policy.command(ctx, line) == shlex.split(line)


@given(st.lists(st.text("ab \t\n'\"\\|&;<>`$()=", max_size=8), max_size=4))
def test_quoted_words_come_back_whole_on_either_system(arguments):
    words = ["tool", *arguments]
    assert command_lines.read(shlex.join(words), windows=False) == (words, "")
    words = ["tool", *(each.replace("\n", " ") for each in arguments)]
    assert command_lines.read(subprocess.list2cmdline(words), windows=True).words == words


def test_windows_lines_and_shells(tmp_path, monkeypatch):
    read = command_lines.read
    assert read(r'"C:\Team Work\a.exe" C:\b\ "x & y"', windows=True) == (
        [r"C:\Team Work\a.exe", "C:\\b\\", "x & y"],
        "",
    )
    assert read(r"dir C:\b\& del it's", windows=True).operator == "&"
    with pytest.raises(Invalid, match="quotes"):
        read('a "b', windows=True)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    for name in ("cmd", "powershell", "pwsh"):
        found = program(tmp_path / "bin", name)
        assert command_lines.through_shell("a && b", windows=True)[0] == found
    with pytest.raises(Invalid, match="batch file"):
        command_lines.runnable(["npm.cmd", "a & b"], windows=True)


def test_only_listed_programs_are_proxied(ctx, repo, monkeypatch):
    assert policy.proxied(ctx, "npx -y server") == ["npx", "-y", "server"]
    assert policy.proxied(ctx, sys.executable, ["a|b"]) == [sys.executable, "a|b"]
    own = program(repo, "node")
    for line in ("./node", own, "curl", "sh -c node", "node a; b", "uv run sh -c a"):
        with pytest.raises(Forbidden):
            policy.proxied(ctx, line)
    monkeypatch.setenv("NEXUS_ALLOWED_MCP_COMMANDS", f"docker;{own}")
    assert policy.proxied(ctx, own, ["a"]) == [own, "a"]
    assert policy.proxied(ctx, "docker run a") == ["docker", "run", "a"]


def test_a_disabled_toolset_is_refused_directly_and_through_tool_call(repo):
    names = [name for name in catalog.entries() if name.startswith(("fs_", "cmd_", "git_", "project_", "sys_env"))]
    needed = {
        "path": "made",
        "content": "",
        "command": "touch made",
        "id": "a",
        "files": ["a"],
        "message": "a",
        "url": "a",
    }
    assert len(names) >= 23
    with Context(actor="claude:wren", toolsets=frozenset({"core"})) as agent:
        for name in names:
            arguments = {key: needed[key] for key in catalog.entry(name)["input_schema"].get("required", ())}
            with pytest.raises(Forbidden, match="not enabled"):
                call(agent, name, **arguments)
            with pytest.raises(Forbidden, match="not enabled"):
                call(agent, "tool_call", name=name, arguments=arguments)
    assert not (repo / "made").exists()
    with Context(actor="claude:wren", toolsets=frozenset({"core", "workspace"})) as agent:
        call(agent, "fs_write", path="made", content="")
    assert (repo / "made").exists()
