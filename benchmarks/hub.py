"""`nexus serve`, over loopback. Clients are bare HTTP on kept connections, so that no SDK's cost is counted for them.

- **Throughput:** 8 clients call `sys_echo` as fast as it answers, beside the same tool on a bare `MCPServer` of the
  SDK with its defaults and no tokens. Each figure is the median of 9 interleaved rounds of 1,000 calls, in each
  protocol era. Ours also checks the token, its rights and its rate, and records the call. Both run the tool on the
  event loop; our other tools run on a thread.
- **Load:** 50 clients, each with its own token, work for a minute without a pause. Each creates a task, lists tasks,
  stores a memory and asks for the brief, over and over. A third speak each era of MCP, and a third call as a joined
  machine does. Then the hub is killed, and every write that it confirmed must be in its store exactly once.
  Memory is the hub's peak resident size, with no embedding model installed.
"""

import asyncio
import json
import socket
import sqlite3
import statistics
import subprocess
import sys
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import count
from typing import Any

import psutil

from benchmarks.harness import Bench, Command, Figure, medians, note
from nexus_core.gateway.access import tokens
from nexus_core.runtime.context import Context

CLIENTS, SECONDS = 50, 60
ECHOERS, ECHOES, ROUNDS = 8, 1_000, 9
STATELESS, SESSIONS, JOINED = "2026-07-28", "2025-11-25", "joined"

_BARE = """
import sys
from mcp.server import MCPServer

app = MCPServer("bare", log_level="ERROR")

@app.tool(structured_output=False)
async def sys_echo(message: str) -> str:
    return message

app.run("streamable-http", port=int(sys.argv[1]))
"""


class Failed(Exception):
    pass


class Client:
    def __init__(self, port: int, token: str, era: str) -> None:
        self.port, self.era = port, era
        self.headers = {
            "Host": f"127.0.0.1:{port}",
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }

    async def open(self) -> "Client":
        self.reader, self.writer = await asyncio.open_connection("127.0.0.1", self.port)
        if self.era == SESSIONS:
            hello = {"protocolVersion": self.era, "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
            await self._post("/mcp", {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello})
            await self._post("/mcp", {"jsonrpc": "2.0", "method": "notifications/initialized"})
        self.headers["MCP-Protocol-Version"] = self.era
        self.ids = count(1)
        return self

    async def call(self, tool: str, **arguments: Any) -> None:
        if self.era == JOINED:
            reply = await self._post("/call", {"tool": tool, "args": arguments})
        else:
            params: dict[str, Any] = {"name": tool, "arguments": arguments}
            if self.era == STATELESS:
                self.headers |= {"Mcp-Method": "tools/call", "Mcp-Name": tool}
                meta = {"protocolVersion": self.era, "clientCapabilities": {}}
                params["_meta"] = {f"io.modelcontextprotocol/{name}": value for name, value in meta.items()}
            request = {"jsonrpc": "2.0", "id": next(self.ids), "method": "tools/call", "params": params}
            reply = await self._post("/mcp", request)
        message = json.loads(reply.rpartition(b"\ndata: ")[2])
        if "result" not in message or message["result"].get("isError"):
            raise Failed(f"{tool}: {str(message)[:200]}")

    async def _post(self, path: str, message: dict[str, Any]) -> bytes:
        data = json.dumps(message).encode()
        head = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
        self.writer.write(f"POST {path} HTTP/1.1\r\n{head}Content-Length: {len(data)}\r\n\r\n".encode() + data)
        status, *lines = (await self.reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = dict(line.lower().split(": ", 1) for line in lines)
        body = await self.reader.readexactly(int(headers.get("content-length", 0)))
        size = "content-length" not in headers
        while size:
            size = int(await self.reader.readline(), 16)
            body += (await self.reader.readexactly(size + 2))[:-2]
        if session := headers.get("mcp-session-id"):
            self.headers["Mcp-Session-Id"] = session
        if status.split()[1] not in ("200", "202"):
            raise Failed(f"{status}: {body[:200]!r}")
        return body


@contextmanager
def _listening(bench: Bench, command: Command) -> Iterator[tuple[int, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with subprocess.Popen([*command, str(port)], cwd=bench.repo, env=bench.env, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield port, psutil.Process(process.pid)
        finally:
            process.kill()


def run(bench: Bench) -> Iterator[Figure]:
    with Context(home=str(bench.home / ".nexus"), cwd=str(bench.repo)) as ctx:
        made = [tokens.create_token(ctx, name=f"client-{number}")["token"] for number in range(CLIENTS)]
    yield from throughput(bench, made)
    yield from load(bench, made)


def throughput(bench: Bench, made: list[str]) -> Iterator[Figure]:
    async def echo(client: Client) -> None:
        await client.open()
        for number in range(ECHOES // ECHOERS):
            await client.call("sys_echo", message=f"Call {number}")
        client.writer.close()

    async def together(port: int, era: str) -> None:
        await asyncio.gather(*(echo(Client(port, token, era)) for token in made[:ECHOERS]))

    def one_round(port: int, era: str) -> None:
        asyncio.run(together(port, era))

    with (
        _listening(bench, [bench.nexus, "serve", "--port"]) as (ours, _),
        _listening(bench, [sys.executable, "-c", _BARE]) as (bare, _),
    ):
        for era in (STATELESS, SESSIONS):
            note(f"echoes in {era}")
            actions = {"ours": partial(one_round, ours, era), "bare": partial(one_round, bare, era)}
            taken = medians(actions, ROUNDS, warm_up=1)
            detail = f"{ECHOES / taken['ours']:,.0f} / {ECHOES / taken['bare']:,.0f} calls a second"
            name = f"Echoes a second / a bare SDK server, {era}"
            yield Figure(name, taken["bare"] / taken["ours"], "x", at_least=0.7, detail=detail)


def load(bench: Bench, made: list[str]) -> Iterator[Figure]:
    note(f"{CLIENTS} clients for {SECONDS} s")
    confirmed, errors, waits, sizes = list[str](), list[str](), list[float](), list[int]()

    async def work(client: Client, until: float) -> None:
        while time.monotonic() < until:
            title, content = uuid.uuid4().hex[:20], uuid.uuid4().hex[:20]
            for tool, arguments in (
                ("nexus_create_task", {"title": title}),
                ("nexus_list_tasks", {}),
                ("nexus_store_memory", {"content": content}),
                ("nexus_brief", {}),
            ):
                began = time.monotonic()
                try:
                    await client.call(tool, **arguments)
                    confirmed.extend(arguments.values())
                except Failed as error:
                    errors.append(str(error))
                waits.append(time.monotonic() - began)
        client.writer.close()

    async def crowd(port: int, hub: psutil.Process) -> None:
        eras = (STATELESS, SESSIONS, JOINED)
        clients = [await Client(port, token, eras[number % 3]).open() for number, token in enumerate(made)]
        working = asyncio.gather(*(work(client, time.monotonic() + SECONDS) for client in clients))
        while not (await asyncio.wait([working], timeout=0.1))[0]:
            sizes.append(hub.memory_info().rss)
        working.result()

    with _listening(bench, [bench.nexus, "serve", "--port"]) as (port, hub):
        asyncio.run(crowd(port, hub))
    with closing(sqlite3.connect(bench.home / ".nexus" / "nexus.db")) as db:
        stored = Counter(
            text for (text,) in db.execute("SELECT title FROM tasks UNION ALL SELECT content FROM memories")
        )
    detail = errors[0] if errors else f"of {len(waits):,} calls"
    yield Figure(f"{CLIENTS} clients for {SECONDS} s: errors", len(errors), at_most=0, detail=detail)
    lost = sum(stored[text] != 1 for text in confirmed)
    yield Figure("Writes lost or doubled", lost, at_most=0, detail=f"of {len(confirmed):,}")
    yield Figure("The hub's peak memory", max(sizes) / 1e6, " MB", at_most=300)
    yield Figure("The median wait for an answer", statistics.median(waits) * 1000, " ms")
    yield Figure("The longest wait", max(waits) * 1000, " ms")
