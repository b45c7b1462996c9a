"""The limits on how much of a page, a server, a model or a hub's callers is taken. Only the benchmark tries them."""

import json
from contextlib import closing
from functools import partial
from http.client import HTTPConnection

from tests.limits.capped import Input, tool
from tests.limits.outside import ADMIN, address_of, batch, fetch, model, offering
from tests.limits.remote import ADDRESS
from tests.limits.stated import MIB, Limit, names

_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "wren", "version": "1"}}
_OPEN = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": _HELLO}
_SEARCH = {"tool": "web_search", "args": {}}
_PLAIN = '[{"name": "a", "inputSchema": {"type": "object"}}]'


def _scrape(size):
    return batch(tool("web_scrape", url=address_of("element", size), selector="div"), NEXUS_ALLOWED_ADDRESSES=ADDRESS)


def _issues(**options):
    return batch(tool("github_issues", repo="a/b", **options), NEXUS_GITHUB_URL=address_of("pulls", 1))


def _asking(path, body, number, *, tokens=1):
    """The output starts with the hub's last answer."""

    def visit(address):
        with closing(HTTPConnection(address, timeout=60)) as link:

            def post(path, token, body):
                kinds = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
                link.request("POST", path, json.dumps(body), kinds | {"Authorization": f"Bearer {token}"})
                reply = link.getresponse()
                return reply.status, reply.read().decode()

            made = [post("/admin/api/tokens", ADMIN, {"description": name})[1] for name in names(tokens)]
            for each in range(number):
                status, said = post(path, json.loads(made[each % tokens])["token"], body)
        return f"{status} {said}\n"

    return Input(("serve", "--port", "0"), env={"ADMIN_API_TOKEN": ADMIN}, visit=visit)


def _schema(schema, tools=1):
    return offering(f'[{{"name": f"t{{n}}", "inputSchema": {schema}}} for n in range({tools})]')


def _levels(number):
    link = '{"properties": {"a": {"$ref": f"#/$defs/{k + 1}"}}}'
    return _schema(
        f'{{"$ref": "#/$defs/0", "$defs": {{k: {link} if k < {number} else {{}} for k in range({number + 1})}}}}'
    )


def _repeated(tools):
    """Each tool's schema is 5 KB, and 4 MB with its references written out."""
    ten = '{"properties": dict.fromkeys("abcdefghij", {"$ref": "#/$defs/%s"})}'
    parts = f'{{"a": {ten % "b"}, "b": {ten % "c"}, "c": {ten % "d"}, "d": {{"description": "Fire it. " * 440}}}}'
    return _schema(f'{{"$ref": "#/$defs/a", "$defs": {parts}}}', tools)


def _then(first, *others):
    return batch(first, *others)._replace(files=first.files)


def _connections(number):
    one = offering(_PLAIN)
    *earlier, last = (one._replace(stdin=one.stdin.replace('"kiln"', f'"{name}"')) for name in names(number))
    # The cap is on address space, of which glibc reserves 64 MB for each of many threads.
    return last._replace(before=_then(*earlier)._replace(env={"MALLOC_ARENA_MAX": "2"}))


def _catalog(number, text):
    files = {f"~/agents/{name}.md": text for name in names(number)}
    return tool("catalog_fetch", files | {"~/.nexus/config.toml": 'catalog_sources = ["~/agents"]'})


def _persona(size):
    return "---\ndescription: Pots\n---\n".ljust(size - 9 * (size // 10), "a") + "Fire it. " * (size // 10)


def _log(size):
    return tool("nexus_spend", {"~/.claude/projects/orchard/a.jsonl": size})


def _jobs(depth):
    arguments = {"tool": "sys_echo", "arguments": {"message": "a"}, "wait": 40}
    for _ in range(depth - 1):
        arguments = {"tool": "bg_start", "arguments": arguments, "wait": 40}
    return tool("bg_start", **arguments)._replace(after=Input(("workers", "stop")))


_limit = partial(Limit, costly=True)
_cut = partial(Limit, costly=True, cuts=True)
_SCHEMA = "32 levels or 5,000 parts"

COUNTS = [
    _cut("Nesting of a page", 2_048, "nest too deeply", partial(fetch, "nested"), far=1_000),
    _cut("An element of a page", 28_000, r"a\\u2026", _scrape, far=350),
    _limit("Items from GitHub", 1_000, "limit.* 1,?000", lambda n: _issues(limit=n), far=1_000),
    _limit("Pages from GitHub", 50, "50 pages", lambda n: _issues(offset=100 * n), far=1_000),
    _limit("The hub's sessions", 2_000, "^503 .*Too many open sessions", partial(_asking, "/mcp", _OPEN), far=2),
    _limit("A token's rate", 60, "^429 .*token's limit of 60", partial(_asking, "/call", _SEARCH)),
    _limit("The hub's rate", 600, "^429 .*hub's limit of 600", partial(_asking, "/call", _SEARCH, tokens=60), far=5),
    _limit("Proxied connections", 100, "100 servers", _connections, far=2),
    _cut("Levels of a schema", 32, _SCHEMA, _levels, far=1_000),
    _cut("Parts of a schema", 5_000, _SCHEMA, lambda n: _schema(f'{{"properties": dict.fromkeys(range({n}))}}'), 100),
    _cut("Schemas that repeat their parts", 1, "together", _repeated, far=2_000),
    _cut(
        "A proxied answer's text",
        1_000_000,
        '"truncated": true',
        lambda n: _then(offering(_PLAIN), tool("mcp_call", tool="a", arguments={"size": n})),
        far=30,
    ),
    _limit("Files in a catalog", 20_000, "20,000 Markdown", lambda n: _catalog(n, _persona(1_000)), far=2),
    _limit("Text in a catalog", 100_000_000, "100,000,000", lambda n: _catalog(n // 10**6 + 1, _persona(10**6)), far=2),
    _cut("A file in a catalog", 1_000_000, "1,000,000", lambda n: _catalog(1, _persona(n)), far=100),
    _cut("Jobs that start jobs", 4, "only 4 deep", _jobs, far=2),
    _limit("Replies in a turn, each past 32 calls", 32, "after 15 steps", partial(model, "calls"), far=8),
    _limit("Tool calls in a reply", 256, "past 256 tool calls", partial(model, "calls"), far=1_000),
    _cut("A line of a client's log", 32 * MIB, '"skipped_lines": 1', _log, far=30),
]
