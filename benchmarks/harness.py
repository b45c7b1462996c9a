"""What every benchmark shares: a scratch home, interleaved timing, peak memory, an MCP client and result lines.

A benchmark is a module in this folder with `run(bench)`, which yields `Figure`s.
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

Command = Sequence[str | Path]

_INHERITED = ("PATH", "LANG", "TMPDIR", "TEMP", "SYSTEMROOT", "COMSPEC", "PATHEXT")
# A process starts with its parent's peak, so a small parent has to stand between the benchmark and the program.
_PEAK = """import os, sys
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
_, status, usage = os.wait4(child, 0)
print(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(os.waitstatus_to_exitcode(status))"""


class Figure(NamedTuple):
    """One result. With `at_most` or `at_least` it has a target."""

    name: str
    value: float
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None
    detail: str = ""

    @property
    def missed(self) -> bool:
        return (self.at_most is not None and self.value > self.at_most) or (
            self.at_least is not None and self.value < self.at_least
        )

    def __str__(self) -> str:
        bounds = (("<=", self.at_most), (">=", self.at_least))
        target = " ".join(f"{sign} {bound:g}{self.unit}" for sign, bound in bounds if bound is not None)
        verdict = "" if not target else "FAIL" if self.missed else "pass"
        value = f"{self.value:,.{3 if self.value < 1 else 2 if self.value < 10 else 1}f}{self.unit}"
        return f"{self.name:<58} {value:>10}  {target:<10} {verdict:<4}  {self.detail}".rstrip()


def ratio(name: str, ours: float, theirs: float, at_most: float | None = None) -> Figure:
    """Two times, in seconds."""
    return Figure(name, ours / theirs, "x", at_most, detail=f"{ours * 1000:,.1f} ms / {theirs * 1000:,.1f} ms")


def medians(actions: Mapping[str, Callable[[], object]], rounds: int, warm_up: int = 2) -> dict[str, float]:
    """Each action's median time in seconds. They take turns, so that a busy moment slows all of them alike."""
    times: dict[str, list[float]] = {name: [] for name in actions}
    # A server may still be collecting garbage after it has answered, so no action always follows the same other.
    order = random.Random(0)
    for _ in range(warm_up + rounds):
        for name, action in order.sample(list(actions.items()), len(actions)):
            start = time.perf_counter()
            action()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(taken[warm_up:]) for name, taken in times.items()}


def note(message: str) -> None:
    """Progress, kept apart from the results."""
    print(f"  ({message})", file=sys.stderr, flush=True)


class Bench:
    """A scratch home and a git repository, `repo`, in which commands run. `nexus` is the installed command."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.home = folder / "home"
        self.repo = folder / "orchard"
        self.nexus = shutil.which("nexus", path=sysconfig.get_path("scripts")) or sys.exit("Install Nexus first.")
        self.env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        self.env |= dict.fromkeys(("HOME", "USERPROFILE", "APPDATA"), str(self.home))
        self.home.mkdir()
        self.repo.mkdir()
        for number in range(200):
            (self.repo / f"module_{number}.py").write_text(f"VALUE = {number}\n", encoding="utf-8")
        git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
        for arguments in (["init", "-b", "main"], ["add", "-A"], ["commit", "-m", "Start"]):
            self.run([*git, *arguments])

    def run(self, command: Command, stdin: str = "", **env: str) -> str:
        """Run a command that must succeed, and return what it prints."""
        done = subprocess.run(
            command, input=stdin, cwd=self.repo, env=self.env | env, capture_output=True, encoding="utf-8"
        )
        if done.returncode:
            raise RuntimeError(f"{command} exited with {done.returncode}: {done.stderr[-2_000:]}")
        return done.stdout

    def peak_megabytes(self, command: Command, stdin: str = "", **env: str) -> float:
        """The most resident memory that a command used. Linux and macOS only."""
        return int(self.run([sys.executable, "-S", "-c", _PEAK, *command], stdin, **env)) / 1e6

    @contextmanager
    def server(self, command: Command, *, stateless: bool = False, **env: str) -> Iterator["Server"]:
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, cwd=self.repo, env=self.env | env
        ) as process:
            try:
                yield Server(process, stateless=stateless)
            finally:
                process.terminate()


class Server:
    """An MCP server over stdio. The client is bare JSON-RPC, so that no SDK's cost is counted on either side."""

    def __init__(self, process: "subprocess.Popen[bytes]", *, stateless: bool = False) -> None:
        self.process = process
        self._last_id = 0
        client = {"name": "benchmark", "version": "1"}
        self._always: dict[str, Any] = {}
        if stateless:
            about = {"protocolVersion": "2026-07-28", "clientCapabilities": {}, "clientInfo": client}
            self._always["_meta"] = {f"io.modelcontextprotocol/{name}": value for name, value in about.items()}
            self.request("server/discover")
        else:
            self.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
            self._send({"method": "notifications/initialized"})
        assert self.request("tools/list")["tools"]

    def call(self, tool: str, /, **arguments: Any) -> str:
        """A tool's text. A call that fails would be quick, so it ends the benchmark."""
        result = self.request("tools/call", name=tool, arguments=arguments)
        if result.get("isError"):
            raise RuntimeError(f"{tool} failed: {result}")
        return result["content"][0]["text"]

    def request(self, method: str, **params: Any) -> dict[str, Any]:
        self._last_id += 1
        self._send({"id": self._last_id, "method": method, "params": params | self._always})
        assert self.process.stdout
        while (message := json.loads(self.process.stdout.readline())).get("id") != self._last_id:
            pass
        return message["result"]

    def _send(self, message: dict[str, Any]) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()
