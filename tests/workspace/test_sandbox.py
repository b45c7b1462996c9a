import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from nexus_core.errors import Cancelled, Forbidden, Invalid, Unavailable
from nexus_core.runtime.context import Context
from nexus_core.workspace.sandbox import bubblewrap, job, tools
from tests.processes import has_ended, wait_for
from tests.support import NEXUS, call, nexus, nexus_json

pytestmark = pytest.mark.skipif(os.name == "nt", reason="These use POSIX programs")
SLEEP = "import time; print('begun'); time.sleep(600)"


def missing(reason):
    (pytest.fail if os.environ.get("NEXUS_TEST_NO_SKIPS") else pytest.skip)(reason)


@pytest.fixture
def bwrap(ctx):
    try:
        bubblewrap.probe(ctx)
    except Unavailable as reason:
        missing(str(reason))


@pytest.fixture
def no_bwrap(monkeypatch, tmp_path):
    monkeypatch.setenv("NEXUS_SANDBOX_BWRAP", str(tmp_path / "no-bwrap"))


@pytest.fixture(params=["bubblewrap", "none"])
def isolation(request):
    request.getfixturevalue("bwrap" if request.param == "bubblewrap" else "no_bwrap")
    return request.param


class Docker:
    def __init__(self, folder):
        self.folder, self.program = folder, folder / "docker"
        folder.mkdir()
        source = Path(__file__).with_name("stand_in_docker.py").read_text(encoding="utf-8")
        self.program.write_text(f"#!{sys.executable} -S\n{source}", encoding="utf-8")
        self.program.chmod(0o755)
        self.behave()

    def behave(self, **state):
        (self.folder / "state.json").write_text(json.dumps(state), encoding="utf-8")

    def calls(self, verb):
        lines = (self.folder / "calls.jsonl").read_text(encoding="utf-8").splitlines()
        return [words for words in map(json.loads, lines) if words[0] == verb]


@pytest.fixture
def docker(tmp_path, monkeypatch):
    stand_in = Docker(tmp_path / "docker")
    monkeypatch.setenv("NEXUS_SANDBOX_DOCKER", str(stand_in.program))
    return stand_in


def test_only_real_isolation_keeps_code_from_a_file_beside_its_folder_and_from_a_listener(ctx, repo, isolation):
    beside = Path(ctx.home, "sandbox", "beside.txt")
    beside.parent.mkdir(parents=True)
    beside.write_text("private", encoding="utf-8")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"""
import socket
attempts = [lambda path=path: open(path).read() for path in ["../../beside.txt", "{beside}", "{repo}/README.md"]]
attempts += [lambda: open("{repo}/new", "w"), lambda: socket.create_connection({listener.getsockname()}, 5)]
for attempt in attempts:
    try:
        attempt()
        print("reached")
    except OSError:
        print("refused")
"""
        result = call(ctx, "sandbox_python", code=code)
    assert result["isolation"] == isolation and f"Isolation: {isolation} (" in tools.run.text(result)
    assert result["stdout"].split() == ["refused" if isolation == "bubblewrap" else "reached"] * 5
    assert (repo / "new").exists() == (isolation == "none")


def test_under_bubblewrap_only_its_own_folders_are_writable(ctx, bwrap):
    code = "import os; print([p for p in '/ /usr /dev /etc /work /tmp /dev/shm'.split() if os.access(p, os.W_OK)])"
    assert tools.run(ctx, code=code)["stdout"] == "['/work', '/tmp', '/dev/shm']\n"


def test_a_workspace_among_the_system_folders_is_hidden(ctx, bwrap, tmp_path, repo, monkeypatch):
    (tmp_path / "shipped").mkdir()
    (tmp_path / "shipped" / "tool").touch()
    (tmp_path / "shipped" / "app").mkdir()
    (tmp_path / "shipped" / "app" / "secret").touch()
    monkeypatch.setattr(bubblewrap, "_SYSTEM", f"{bubblewrap._SYSTEM} {tmp_path}/shipped")
    monkeypatch.setenv("WORKSPACE_DIR", f"{tmp_path}/shipped/app")
    code = f"import os; print([os.path.exists('{tmp_path}/shipped/' + name) for name in ('tool', 'app/secret')])"
    assert tools.run(ctx, code=code)["stdout"] == "[True, False]\n"


def test_input_goes_in_and_files_come_out_but_no_variables_or_links(ctx, repo, isolation, monkeypatch):
    monkeypatch.setenv("OVEN_API_KEY", "fake1234")
    code = f"""\ufeffimport os, sys\r
open("out.txt", "w").write(open("data/in.txt").read() + input())
os.symlink("{repo}/README.md", "link")
os.mkfifo("pipe")
print("Đà Lạt", os.environ.get("OVEN_API_KEY"))
sys.exit(3)"""
    result = tools.run(ctx, code=code, files={"data/in.txt": "東京 "}, stdin="✅\n")
    assert (result["exit_code"], result["stdout"]) == (3, "Đà Lạt None\n")
    assert result["files"] == [{"path": "out.txt", "bytes": 10, "text": "東京 ✅"}]
    assert not list(Path(ctx.home, "sandbox").iterdir())


@pytest.mark.parametrize("code", ["console.log(require('path').sep)", "import { sep } from 'path'\nconsole.log(sep)"])
def test_node_runs_both_kinds_of_module(ctx, isolation, code):
    if not shutil.which("node"):
        missing("Node.js is not on PATH")
    result = call(ctx, "sandbox_node", code=code)
    assert (result["stdout"], result["isolation"]) == ("/\n", isolation), result


@pytest.mark.parametrize(
    ("limit", "code"),
    [
        ("memory", "import os, time\nos.fork(); os.fork(); held = b'x' * 40_000_000; time.sleep(600)"),
        ("output", "while True: print('x' * 100_000)"),
        ("disk", "import time\nfor name in 'ab': open(name, 'wb').truncate(150 * 2**20)\ntime.sleep(600)"),
        (
            "processes",
            "import subprocess, time\nkept = [subprocess.Popen(['sleep', '600']) for _ in range(6)]; time.sleep(600)",
        ),
    ],
)
def test_each_limit_ends_the_run_and_is_named(ctx, isolation, monkeypatch, limit, code):
    if limit == "processes":
        monkeypatch.setattr(job, "PROCESS_LIMIT", 5)
    result = tools.run(ctx, code=code, memory_mb=100, timeout=60)
    assert (result["stopped"], result["exit_code"]) == (limit, None)
    assert len(result["stdout"]) < 15_000 and tools.run.text(result).startswith("Stopped")


def test_the_time_limit_ends_the_run(ctx, isolation):
    assert tools.run(ctx, code=SLEEP, timeout=0.3)["stopped"] == "time"


def test_one_huge_allocation_is_refused_by_the_kernel(ctx, bwrap):
    assert "MemoryError" in tools.run(ctx, code="bytearray(3 * 2**30)")["stderr"]


def test_code_and_its_children_die_with_nexus(isolation):
    with subprocess.Popen([*NEXUS, "sandbox", "run", "--code", "import os; os.system('sleep 600')"]) as process:
        try:
            family = psutil.Process(process.pid).children
            wait_for(lambda: any(_name(each) == "sleep" for each in family(recursive=True)))
            started = family(recursive=True)
        finally:
            process.kill()
    wait_for(lambda: all(has_ended(each.pid) for each in started))


def _name(process):
    try:
        return process.name()
    except psutil.Error:
        return ""


def test_a_shell_needs_isolation_or_the_users_leave(ctx, isolation, monkeypatch):
    if isolation == "none":
        with pytest.raises(Forbidden, match="allow_shell"):
            tools.run(ctx, code="echo a | tr a b", language="shell")
        monkeypatch.setenv("NEXUS_ALLOW_SHELL", "1")
    assert tools.run(ctx, code="echo a | tr a b", language="SH")["stdout"] == "b\n"


def test_a_bwrap_that_is_denied_namespaces_is_not_claimed(ctx, tmp_path, monkeypatch):
    denied = tmp_path / "bwrap"
    denied.write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1", encoding="utf-8")
    denied.chmod(0o755)
    monkeypatch.setenv("NEXUS_SANDBOX_BWRAP", str(denied))
    assert tools.run(ctx, code="pass")["isolation"] == call(ctx, "sandbox_status")["isolation"] == "none"
    monkeypatch.setenv("NEXUS_SANDBOX_ALLOW_LOCAL", "off")
    with pytest.raises(Unavailable, match="Nothing was run"):
        tools.run(ctx, code="pass")
    assert tools.status(ctx)["isolation"] is None


def test_docker_is_preferred_and_gets_every_limit(ctx, docker):
    docker.behave(no_image=True)
    result = call(ctx, "sandbox_run", code="print(input() * 2)", stdin="ab", memory_mb=200)
    assert (result["isolation"], result["stdout"]) == ("docker", "abab\n")
    assert docker.calls("pull") == [["pull", "--quiet", "python:3.12-alpine"]]
    line = " ".join(*docker.calls("run"))
    for part in ("--rm", "--network none", "--read-only", "--memory 200m --memory-swap 200m", "--pids-limit 128"):
        assert part in line
    assert line.endswith("python:3.12-alpine timeout -s KILL 35 python main.py") and line.count("--volume") == 2
    assert tools.status(ctx)["docker"] == {"available": True, "detail": "engine 28.0.1"}
    assert tools.run(ctx, code="pass", use_docker="off")["isolation"] != "docker"
    assert len(docker.calls("run")) == 1


@pytest.mark.parametrize(
    "state", [{"down": True}, {"os": "windows"}, {"no_image": True, "offline": True}, {"broken": True}]
)
def test_use_docker_on_never_falls_back(ctx, docker, no_bwrap, repo, state):
    docker.behave(**state)
    code = f"open('{repo}/ran', 'w')"
    with pytest.raises(Unavailable, match="Docker"):
        tools.run(ctx, code=code, use_docker="on")
    assert not (repo / "ran").exists()
    if "broken" not in state:
        result = tools.run(ctx, code=code)
        assert result["isolation"] == "none" and "Docker" in result["passed_over"][0]


def test_a_container_is_removed_after_a_timeout_or_a_cancel(ctx, docker):
    assert tools.run(ctx, code=SLEEP, timeout=1)["stopped"] == "time"
    with pytest.raises(Cancelled):
        tools.run(ctx.derive(cancelled=lambda: len(docker.calls("run")) == 2), code=SLEEP)
    names = [words[words.index("--name") + 1] for words in docker.calls("run")]
    assert docker.calls("rm") == [["rm", "--force", name] for name in names]


@pytest.mark.parametrize(
    "arguments",
    [{"files": {name: ""}} for name in ("../x", "/x", "", "a\0b", "main.py", "./main.py", "main.py/x")]
    + [{"language": "cobol"}, {"timeout": 30_000}, {"memory_mb": 1}, {"code": " "}],
)
def test_bad_arguments_are_named(ctx, arguments):
    with pytest.raises(Invalid, match=next(iter(arguments))):
        tools.run(ctx, **{"code": "pass"} | arguments)


def test_a_nexus_below_unisolated_code_has_the_agents_rights(no_bwrap):
    with Context(actor="claude:wren", toolsets=frozenset({"core"})) as agent, pytest.raises(Forbidden):
        tools.run(agent, code="pass")
    command = [*NEXUS, "call", "nexus_purge", "--args", '{"ref": "task:1"}']
    with Context(actor="claude:wren", toolsets=frozenset({"workspace"})) as agent:
        result = tools.run(agent, code=f"import subprocess; subprocess.run({command})")
    assert "toolset admin, which is not enabled" in result["stderr"]


def test_the_command_line(repo):
    (repo / "try.py").write_text("print(open('README.md').read(), end=''); raise SystemExit(4)")
    shown = nexus("sandbox", "run", "try.py", "--with", "README.md", code=1).stdout
    assert shown.startswith("Exit 4") and "# Orchard" in shown
    assert not nexus_json("sandbox")["docker"]["available"]
