"""A real `nexus serve` on loopback, in a home of its own."""

import json
import os
import re
import subprocess
import tempfile
from contextlib import contextmanager

import httpx2

from nexus_core.gateway.access import tokens
from nexus_core.runtime.context import HUB_VARIABLES, Context
from tests.processes import wait_for
from tests.support import NEXUS

ADMIN = "admin-4f1c9a7e52b04d6c"
_INHERITED = ("PATH", "SYSTEMROOT", "COMSPEC", "PATHEXT", "LANG", "PYTHONPATH")
_META = "io.modelcontextprotocol/"


class Hub:
    def __init__(self, folder, url, output):
        self.folder, self.url, self.output = folder, url, output
        self.home = folder / "home" / ".nexus"
        self.ctx = Context(home=str(self.home), cwd=str(folder / "commons"))
        self.ctx.hub = None
        self.http = httpx2.Client(base_url=url, trust_env=False, timeout=60)

    def token(self, name="wren", **options):
        return tokens.create_token(self.ctx, name=name, **options)["token"]

    def admin(self, method, path, status=200, **options):
        reply = self.http.request(method, f"/admin/api{path}", headers=bearer(ADMIN), **options)
        assert reply.status_code == status, reply.text
        return reply.json()

    def post(self, token, method, query=None, **params):
        """One request of the stateless era."""
        version = "2026-07-28"
        meta = {f"{_META}protocolVersion": version, f"{_META}clientCapabilities": {}}
        headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": version}
        headers |= {"Mcp-Method": method, "Mcp-Name": params.get("name") or params.get("uri", "")}
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"_meta": meta}}
        return self.http.post("/mcp", json=body, headers=headers | bearer(token), params=query)

    def call(self, token, tool, /, **arguments):
        """The tool's text."""
        reply = self.post(token, "tools/call", name=tool, arguments=arguments)
        assert reply.status_code == 200, reply.text
        message = json.loads(reply.text.strip().rpartition("\ndata: ")[2])
        return message["result"]["content"][0]["text"]

    def tools(self, token):
        return {tool["name"] for tool in self.post(token, "tools/list").json()["result"]["tools"]}


def bearer(token):
    return {"Authorization": f"Bearer {token}"} if token else {}


@contextmanager
def serving(folder, *arguments, port=0, **variables):
    for name in ("home", "commons"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    # The mocks that stand in for every outside service.
    env |= {name: it for name, it in os.environ.items() if name.endswith("_URL") and it.startswith("http://127.0.0.1:")}
    for joins in HUB_VARIABLES:
        env.pop(joins, None)
    env |= dict.fromkeys(("HOME", "USERPROFILE", "APPDATA"), str(folder / "home"))
    env |= {"ADMIN_API_TOKEN": ADMIN, "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring"}
    command = [*NEXUS, "serve", "--port", str(port), *arguments]
    with tempfile.NamedTemporaryFile(dir=folder, suffix=".log", delete=False) as log:
        process = subprocess.Popen(command, env=env | variables, cwd=folder / "commons", stdout=log, stderr=log)

    def output():
        return (folder / log.name).read_text(encoding="utf-8")

    try:
        wait_for(lambda: "/mcp" in output() or process.poll() is not None)
        assert process.poll() is None, output()
        hub = Hub(folder, re.search(r"http://[\d.:]+", output())[0], output)
        with hub.ctx, hub.http:
            assert hub.http.get("/health").json()["ok"]
            yield hub
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()
    assert "Traceback" not in output(), output()
