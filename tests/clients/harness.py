"""Runs a real client in a scratch home, and serves it a scripted model on loopback."""

import json
import os
import signal
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

from tests.clients import packages

PATIENCE = 120
"""Seconds after which a client counts as hung."""

_INHERITED = ("PATH", "HOME", "USERPROFILE", "APPDATA", "SYSTEMROOT", "COMSPEC", "PATHEXT", "LANG")


def require(name, find=packages.program):
    """A client's program. Without it the test is skipped, unless NEXUS_TEST_NO_SKIPS is set, as it is in CI."""
    try:
        return find(name)
    except packages.Unavailable as reason:
        (pytest.fail if os.environ.get("NEXUS_TEST_NO_SKIPS") else pytest.skip)(str(reason))


def environment(**variables):
    """The scratch home, git's test identity and `variables`. No key, proxy or setting of this machine gets through."""
    kept = {name: value for name, value in os.environ.items() if name in _INHERITED or name.startswith("GIT_")}
    scratch = os.path.join(os.environ["HOME"], "tmp")
    os.makedirs(scratch, exist_ok=True)
    return kept | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), scratch) | variables


@contextmanager
def started(command, env, cwd=None):
    """A running client, with its output in `.output()`. It and its children are gone when the block ends."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            [str(part) for part in command],
            env=env,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

        def output():
            log.seek(0)
            return log.read().decode(errors="replace")

        process.output = output
        try:
            yield process
        finally:
            if os.name == "posix":
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()


def run(command, env, cwd=None, code=0):
    """Run a client to its end, check its exit code, and return what it printed."""
    with started(command, env, cwd) as process:
        with suppress(subprocess.TimeoutExpired):
            process.wait(PATIENCE)
        assert process.returncode == code, process.output()
        return process.output()


class Reply(NamedTuple):
    body: str
    status: int = 200
    headers: tuple = ()
    content_type: str = "application/json"
    then: object = None
    """Gets the connection once the body is sent. Such a reply has no length, and ends when this returns."""


def json_reply(value, status=200, headers=None):
    return Reply(json.dumps(value), status, tuple((headers or {}).items()))


def event_stream(events, headers=None):
    """Server-sent events, each named after its `type` if it has one."""
    body = "".join(
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n" for event in events
    )
    return Reply(body, 200, tuple((headers or {}).items()), "text/event-stream")


def text_of(value):
    """Every string in a request, unescaped, so that a test can ask what the model would have read."""
    if isinstance(value, dict | list):
        return "\n".join(map(text_of, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else ""


class MockModel:
    """A model's API on loopback, for use in `with`. A subclass gives `answer(path, body) -> Reply`.

    `requests` holds the body of every POST, in order.
    """

    def __init__(self):
        self.requests = []
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def answer(self, path, body):
        raise NotImplementedError

    def look_up(self, path):
        return json_reply({}, 404)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        self.server.model.requests.append(body)
        self._send(self.server.model.answer(self.path, body))

    def do_GET(self):
        self._send(self.server.model.look_up(self.path))

    def _send(self, reply):
        payload = reply.body.encode()
        # A test may have killed the client by now.
        with suppress(ConnectionError):
            self.send_response(reply.status)
            length = () if reply.then else (("Content-Length", len(payload)),)
            for name, value in (("Content-Type", reply.content_type), *length, *reply.headers):
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(payload)
            if reply.then:
                reply.then(self.connection)

    def log_message(self, *_):
        pass
