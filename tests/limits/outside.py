"""The limits on what other programs send or do, and on large counts. The suite tries only a few of them."""

import json
import socket
import struct
import sys
from contextlib import suppress
from functools import partial
from itertools import count

from tests.limits.capped import BATCH, Input, tool
from tests.limits.remote import ADDRESS, letters
from tests.limits.stated import MIB, Limit, importing, names

ADMIN = "admin-4f1c9a7e52b04d6c"
_ALLOWED = {"NEXUS_ALLOWED_ADDRESSES": ADDRESS}
_SERVER = """import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    server = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
    if asked["method"] == "tools/list":
        answer = {"result": {"tools": TOOLS}}
    elif asked["method"] == "initialize":
        answer = {"result": server | {"serverInfo": {"name": "a", "version": "1"}}}
    elif asked["method"] == "tools/call":
        answer = {"result": {"content": [{"type": "text", "text": "a" * asked["params"]["arguments"]["size"]}]}}
    else:
        answer = {"error": {"code": -32601, "message": "Method not found"}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"]} | answer), flush=True)
"""


def address_of(kind, size):
    return f"http://{ADDRESS}/{kind}/{size}"


def batch(*inputs, **env):
    return Input(BATCH, "".join(each.stdin for each in inputs), env=env)


def fetch(kind, size):
    return batch(tool("web_fetch", url=address_of(kind, size)), **_ALLOWED)


def _search(kind, size):
    return batch(tool("tavily_search", query="kiln"), TAVILY_BASE_URL=address_of(kind, size), TAVILY_API_KEY="mock-key")


def model(kind, size):
    asked = tool("nero_spawn", name="wren", role="Potter"), tool("nero_ask", agent="wren", message="Fire?")
    return batch(*asked, NEXUS_LLM_URL=address_of(kind, size), NEXUS_LLM_MODEL="mock")


def _github(size):
    return batch(tool("github_content", repo="a/b", path="c"), NEXUS_GITHUB_URL=address_of("json", size), **_ALLOWED)


def _joined(call, size):
    return batch(call, NEXUS_URL=address_of("json", size), NEXUS_TOKEN="mock-token")


def _proxied(kind, size):
    return batch(tool("mcp_connect", name="kiln", url=address_of(kind, size)), **_ALLOWED)


def _program(code):
    return tool(
        "mcp_connect",
        {"server.py": f"import sys\nsys.tracebacklimit = 0\n{code}"},
        name="kiln",
        command=sys.executable,
        args=["-S", "server.py"],
    )


def offering(tools):
    return _program(_SERVER.replace("TOOLS", tools))


def _post(address, path, token, pieces):
    """In chunks, so that the hub cannot go by a stated length. It may answer before it has them all."""
    host, port = address.split(":")
    head = f"POST {path} HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\nConnection: close\r\n"
    answer = b""
    with socket.create_connection((host, int(port)), timeout=60) as link:
        with suppress(ConnectionError):
            link.sendall(f"{head}Content-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n".encode())
            for piece in (*filter(None, pieces), b""):
                link.sendall(b"%x\r\n%b\r\n" % (len(piece), piece))
        with suppress(ConnectionError):
            while piece := link.recv(2**16):
                answer += piece
    return answer.decode()


def _hub(path, size):
    def visit(address):
        made = _post(address, "/admin/api/tokens", ADMIN, [b'{"description": "wren"}'])
        token = ADMIN if path.startswith("/admin") else json.loads(made.partition("\r\n\r\n")[2])["token"]
        return _post(address, path, token, letters(size))

    return Input(("serve", "--port", "0"), env={"ADMIN_API_TOKEN": ADMIN}, visit=visit)


def _sandbox(name, most, stopped, code, far=10, **options):
    """The code waits afterwards, since the limits are sampled."""

    def make(size):
        return tool(
            "sandbox_run",
            code=f"import os, sys, time\nsys.tracebacklimit = 0\n{code.format(size)}\ntime.sleep(20)",
            **options,
        )

    # Far past its limit, the kernel refuses the memory before any sample sees it.
    return _limit(name, most, f'"stopped": "{stopped}"' + "|MemoryError" * (stopped == "memory"), make, far)


def _many(operation, number, **arguments):
    *earlier, last = (tool(operation, name=name, **arguments) for name in names(number))
    return last._replace(before=batch(*earlier), after=Input(("workers", "stop")))


def _files(number):
    return {f"many/{each // 1_000}/{each}.txt": 0 for each in range(number)}


def _tasks(number):
    tasks = ",".join(f'{{"id": {id}, "title": "a"}}' for id in range(1, number + 1))
    return importing("cartographer", "nexus.json", f'{{"tasks": [{tasks}]}}')


def _bitmap(pixels):
    """Only the header, all of whose bytes are ASCII."""
    height = next(rows for rows in count(pixels // 2**14 + 1) if struct.pack("<i", rows).isascii())
    return struct.pack("<2s4I2i2H24x", b"BM", 54, 0, 54, 40, 2**14, height, 1, 24).decode()


def _write(size):
    """No front-end takes a message this large, so the message's own limit refuses it."""
    return tool("fs_write", path="a.txt", content="a" * size)


_limit = partial(Limit, costly=True)
_MODEL = "went past"

OUTSIDE = [
    _limit("A fetched page", 10 * MIB, "10 MB", partial(fetch, "text"), far=1_000),
    _limit("A fetched page in gzip", 10 * MIB, "10 MB", partial(fetch, "gzip"), far=300),
    _limit("A fetched page in gzip, twice", 10 * MIB, "10 MB", partial(fetch, "gzip-twice"), far=300),
    _limit("Redirects", 10, "more than 10 times", partial(fetch, "redirect"), far=1_000),
    _limit("A PDF's size", 10 * MIB, "10 MB", partial(fetch, "large-pdf"), far=1_000),
    _limit("A PDF's pages", 2_000, "limit is 2,000", partial(fetch, "pdf")),
    _limit("A file from GitHub", 100 * MIB, "100 MB", _github, far=100),
    _limit("A search's reply", 50 * MIB, "50 MB", partial(_search, "json"), far=100),
    _limit("A search's reply in gzip", 50 * MIB, "50 MB", partial(_search, "gzip"), far=60),
    _limit("A model's streamed text", 500_000, _MODEL, partial(model, "words"), far=10_000),
    _limit("A model's streamed tool call", 500_000, _MODEL, partial(model, "call"), far=10_000),
    _limit("A model's reply in one piece", 8_000_000, _MODEL, partial(model, "json"), far=1_000),
    _limit("One event from a model", 8_000_000, _MODEL, partial(model, "event"), far=1_000),
    _limit("A model's error", 8_000_000, _MODEL, partial(model, "error"), far=1_000),
    _limit("A body for the hub's MCP", MIB, "^HTTP/1.1 413", partial(_hub, "/mcp"), far=1_000),
    _limit("A body for the hub's admin API", MIB, "^HTTP/1.1 413", partial(_hub, "/admin/api/tokens"), far=1_000),
    _limit("A body from a joined machine", 4 * MIB, "^HTTP/1.1 413", partial(_hub, "/call"), far=250),
    _limit("A call to the hub", 4 * MIB, "4 MiB", lambda n: _joined(tool("nexus_search", query="a" * n), 1), far=3),
    _limit("The hub's reply", 64 * MIB, "64 MiB", partial(_joined, tool("nexus_search", query="a")), far=100),
    _limit(
        "A proxied program's message",
        32 * MIB,
        "32 MB",
        lambda n: _program(f"for _ in range({n} // 2**16 + 1): print(end='a' * 2**16, flush=True)\nopen(0).read()"),
        far=100,
    ),
    _limit("A proxied server's JSON", 32 * MIB, "32 MB", partial(_proxied, "json"), far=100),
    _limit("A proxied server's JSON in gzip", 32 * MIB, "32 MB", partial(_proxied, "gzip"), far=96),
    _limit("A proxied server's event", 32 * MIB, "32 MB|33554432", partial(_proxied, "event"), far=100),
    _limit(
        "A proxied server's tools",
        2_000,
        "2,000 tools",
        lambda n: offering(f'[{{"name": f"t{{n}}", "inputSchema": {{"type": "object"}}}} for n in range({n})]'),
    ),
    _sandbox("The sandbox's seconds", 1, "time", "while time.process_time() < {}: pass", 1_000, timeout=1),
    _sandbox("The sandbox's output", 10_000_000, "output", "for _ in range({} // 1000 + 20): print('a' * 999)", 1_000),
    _sandbox("The sandbox's memory", 512, "memory", "kept = b'a' * ({} << 20)"),
    _sandbox("The sandbox's disk", 256, "disk", "for n in range({}): open(str(n), 'wb').write(bytes(2**20))"),
    _sandbox("The sandbox's files", 10_000, "disk", "for n in range({} + 1): open(str(n), 'w').close()"),
    _sandbox(
        "The sandbox's processes", 128, "processes", "for _ in range({}): os.fork() or os.execlp('sleep', 'a', '20')", 2
    ),
    _limit("The sandbox's input", 10_000_000, "10,000,000|16 MB", lambda n: tool("sandbox_run", code="a" * n)),
    _limit("Text to write", 50_000_000, "50,000,000|16 MB", _write, far=4),
    _limit("Agents in a project", 200, "200 agents", partial(_many, "nero_spawn", role="Potter"), far=2),
    _limit("Schedules", 200, "200 schedules", partial(_many, "schedule", cron="0 0 1 1 *", command="true"), far=2),
    _limit("Items in one import", 1_000_000, "1,000,000 items", _tasks, far=2),
    _limit(
        "Parsing comments that never end",
        60_000,
        r'"skipped": \["a.go"',
        lambda n: tool("scan_injection", {"a.go": "/*\n" * (n // 3)}, path="a.go"),
        far=30,
    ),
    _limit(
        "Entities in one import",
        1_000_000,
        "1,000,000 items",
        lambda n: importing("mcp-memory", "memory.jsonl", '{"type": "entity", "name": "a"}\n' * n),
        far=2,
    ),
    _limit(
        "Pixels of an image",
        80_000_000,
        "80,000,000",
        lambda n: tool("vision_analyze", {"a.bmp": _bitmap(n)}, image="a.bmp"),
    ),
    _limit("Files in a diff", 5_000, "5,000 files", lambda n: tool("review_code", _files(n)), far=2),
    _limit(
        "Files in a project",
        200_000,
        "200,000 files",
        lambda n: tool("nexus_optimize_tokens", _files(n), task="a"),
        far=2,
    ),
]
