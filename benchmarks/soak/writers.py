"""The real front-ends, each driven as its users drive it. A writer whose process has gone starts another."""

import json
import re
import signal
import subprocess
from contextlib import ExitStack, suppress
from typing import IO

from benchmarks.harness import Bench, Server
from benchmarks.soak.writes import KINDS, Script, Write
from benchmarks.terminal import Ended, Terminal

_CLEAR = re.compile(r"(?s)cannot\W+be\W+used.*free\W+space|is\W+holding\W+the|ran out of time")
"""A refusal names its cause. In the cockpit, borders and line breaks come between the words."""


class Gone(Exception):
    """The process ended without an answer. The argument is what it said instead."""


class Writer:
    name: str
    kinds: tuple[str, ...] = KINDS
    share = 15
    """Its percentage of the kills."""

    def __init__(self, bench: Bench, script: Script) -> None:
        self.bench, self.script = bench, script
        self.process: subprocess.Popen[bytes] | None = None
        self.faults: list[str] = []
        self._open = ExitStack()
        self._errors = bench.folder / f"stderr-{script.number}"

    def write(self) -> Write:
        write = self.script.next(self.kinds)
        try:
            if not self.process:
                self._start()
            done, write.reply = self._send(write)
        except Gone as gone:
            assert self.process
            killed = self.process.wait() == -signal.SIGKILL
            done, write.reply = False, f"{gone}{self._stderr()}"
            self.stop()
            if killed:
                return write
        write.outcome = "acknowledged" if done else "refused"
        if not done and not _CLEAR.search(write.reply):
            self.faults.append(f"{self.name} refused {write.mark} without a clear reason: {write.reply[-2_000:]}")
        return write

    def stop(self) -> None:
        process, self.process = self.process, None
        if process:
            process.kill()
            with suppress(BrokenPipeError):
                self._open.close()
            if "Traceback" in (said := self._stderr()):
                self.faults.append(f"{self.name} printed a traceback: {said[-2_000:]}")

    def _start(self) -> None:
        """Start a process that serves many writes."""

    def _send(self, write: Write) -> tuple[bool, str]:
        """Whether the write was acknowledged, and the reply."""
        raise NotImplementedError

    def _launch(self, *arguments: str) -> tuple[IO[bytes], IO[bytes]]:
        pipe, bench = subprocess.PIPE, self.bench
        with self._errors.open("wb") as errors:
            command = [bench.nexus, *arguments]
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, cwd=bench.repo, env=bench.env)
        self.process = self._open.enter_context(process)
        assert process.stdin and process.stdout
        return process.stdin, process.stdout

    def _run(self, *arguments: str, stdin: str = "") -> tuple[int, str, str]:
        """One process for one write: its exit code, stdout and stderr."""
        self._launch(*arguments)
        assert self.process
        printed, _ = self.process.communicate(stdin.encode())
        if (code := self.process.returncode) < 0:
            raise Gone("")
        self.stop()
        return code, printed.decode(), self._stderr()

    def _stderr(self) -> str:
        return self._errors.read_text("utf-8", "replace") if self._errors.exists() else ""


class Mcp(Writer):
    name, share = "nexus mcp", 10

    def _start(self) -> None:
        self._launch("mcp", "--toolsets", "spine,memory")
        assert self.process
        try:
            self._server = Server(self.process)
        except (BrokenPipeError, ValueError):
            raise Gone("") from None

    def _send(self, write: Write) -> tuple[bool, str]:
        try:
            result = self._server.request("tools/call", name=write.tool, arguments=write.arguments)
            if result.get("isError"):
                # As an agent might, to see what became of it. Searches have a connection of their own.
                self._server.request("tools/call", name="nexus_search", arguments={"query": write.mark})
        except (BrokenPipeError, ValueError):
            raise Gone("") from None
        return not result.get("isError"), result["content"][0]["text"]


class Batch(Writer):
    name = "nexus call --batch"

    def _start(self) -> None:
        self._stdin, self._stdout = self._launch("call", "--batch")

    def _send(self, write: Write) -> tuple[bool, str]:
        try:
            self._stdin.write(json.dumps({"tool": write.tool, "args": write.arguments}).encode() + b"\n")
            self._stdin.flush()
            reply = json.loads(self._stdout.readline())
        except (BrokenPipeError, ValueError):
            raise Gone("") from None
        return reply["ok"], reply["result"]["receipt"] if reply["ok"] else reply["error"]["message"]


class OneLiner(Writer):
    name = "one-liners"

    def _send(self, write: Write) -> tuple[bool, str]:
        if write.tool == "nexus_create_task":
            command = ["task", write.arguments["title"], "--description", write.arguments["description"]]
        else:
            command = ["call", write.tool, "--args", json.dumps(write.arguments)]
        code, printed, errors = self._run(*command)
        return code == 0, printed + errors


class Hook(Writer):
    """A hook always exits 0, so it has acknowledged a write if it says nothing on stderr."""

    name, kinds = "nexus hook", ("edit",)

    def _send(self, write: Write) -> tuple[bool, str]:
        payload = {
            "hook_event_name": "PostToolUse",
            "session_id": write.arguments["session"],
            "cwd": str(self.bench.repo),
            "tool_name": "Edit",
            "tool_input": {"file_path": str(self.bench.repo / write.arguments["path"])},
        }
        code, printed, errors = self._run("hook", stdin=json.dumps(payload))
        if code or printed:
            self.faults.append(f"The hook for {write.mark} exited with {code} and printed {printed!r}")
        return not errors, errors


class Cockpit(Writer):
    """It fills in the form for a new task. The toast acknowledges it, as does the selection of its card."""

    name, kinds, share = "the cockpit", ("task",), 5

    def _start(self) -> None:
        self._terminal = self._open.enter_context(Terminal([self.bench.nexus], self.bench.repo, self.bench.env))
        self.process = self._terminal.process
        self._await("", r"n new|✗")

    def _send(self, write: Write) -> tuple[bool, str]:
        self._await("n", "next field")
        self._await(_pasted(write.arguments["title"]) + "\t", r"\^s save")
        self._await(_pasted(write.arguments["description"]), r"\bend\b")
        saved = rf"Created task:(\d+) {write.mark}\b|▌{write.mark} fire[^▌]*▌#(\d+)"
        found = self._await("\x13", rf"{saved}|✗(?s:.*)")
        if found.lastindex:
            return True, f"task:{found[found.lastindex]}"
        self._await("\x1b", "Not saved")
        self._await("\x1b", r"(?s)\A(?!.*next field).*n new")
        return False, found[0]

    def _await(self, keys: str, pattern: str) -> re.Match[str]:
        try:
            return self._terminal.until_sent(keys, pattern)
        except Ended as ended:
            raise Gone(ended) from None


def _pasted(text: str) -> str:
    return f"\x1b[200~{text}\x1b[201~"


EIGHT = (Mcp, Batch, OneLiner, Hook, Cockpit, Mcp, Batch, Hook)
