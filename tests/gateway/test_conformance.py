"""The protocol's own conformance suite, against `nexus serve`. Most other scenarios need the suite's fixture tools."""

import json
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

import pytest

from tests.clients import harness, packages
from tests.hubs import serving

EITHER_ERA = ("tools-list", "resources-list", "prompts-list", "server-sse-multiple-streams", "dns-rebinding-protection")
SCENARIOS = {
    "2025-11-25": (*EITHER_ERA, "server-initialize", "server-session-lifecycle", "ping"),
    "2026-07-28": (*EITHER_ERA, "caching", "http-header-validation", "sep-2164-resource-not-found", "server-stateless"),
}
NEED_A_FIXTURE = {"sep-2575-server-rejects-undeclared-capability", "sep-2575-missing-capability-http-400"}
"""Two checks of server-stateless call the tool test_missing_capability."""


@contextmanager
def adding_token(hub, token):
    """The suite cannot send a token. This adds the header, and leaves every other byte as it is."""
    first_line = b" HTTP/1.1\r\n"

    def pump(source, target, header=b""):
        with suppress(OSError):
            while data := source.recv(2**16):
                target.sendall(data.replace(first_line, first_line + header))
            target.shutdown(socket.SHUT_WR)

    def relay(client, *_):
        with socket.create_connection(("127.0.0.1", int(hub.url.rpartition(":")[2]))) as upstream:
            threading.Thread(target=pump, args=[upstream, client], daemon=True).start()
            pump(client, upstream, f"Authorization: Bearer {token}\r\n".encode())

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}/mcp"
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("hub")) as hub, adding_token(hub, hub.token()) as address:
        yield address


@pytest.mark.parametrize("version", SCENARIOS)
def test_the_conformance_suite_passes(url, version, tmp_path):
    script = harness.require("conformance").parents[1] / "@modelcontextprotocol/conformance/dist/index.js"
    suite = [harness.require(22, packages.node_from), script, "server", "--url", url, "--suite", "all"]
    harness.run([*suite, "--spec-version", version, "-o", tmp_path / "out"], harness.environment(), code=1)
    for scenario in SCENARIOS[version]:
        (report,) = (tmp_path / "out").glob(f"server-{scenario}-2*/checks.json")
        checks = json.loads(report.read_text(encoding="utf-8"))
        failed = {check["id"]: check.get("errorMessage") for check in checks if check["status"] == "FAILURE"}
        assert failed.keys() <= NEED_A_FIXTURE, (scenario, failed)
        assert any(check["status"] == "SUCCESS" for check in checks), scenario
