"""A service on loopback whose answers are as large as its path says: `/KIND/SIZE`, with anything after that."""

import io
import json
import threading
import zlib
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain

ADDRESS = "@REMOTE"
"""In an input, it stands for this service's address."""
_JSON, _EVENTS = {"Content-Type": "application/json"}, {"Content-Type": "text/event-stream"}
_HTML = {"Content-Type": "text/html"}


def letters(size, start=b"", end=b""):
    yield start
    yield from (b"a" * min(2**16, size - done) for done in range(0, size, 2**16))
    yield end


def _zipped(size):
    """It never comes to gzip's closing checksum. After a full flush, the same block can follow again and again."""
    packer = zlib.compressobj(wbits=31)
    start, block = (packer.compress(text) + packer.flush(zlib.Z_FULL_FLUSH) for text in (b'{"a": "', b"a" * 2**20))
    return start + block * (size // 2**20 + 1)


def _pdf(pages):
    from pypdf import PdfWriter

    writer, file = PdfWriter(), io.BytesIO()
    for _ in range(pages):
        writer.add_blank_page(10, 10)
    writer.write(file)
    return [file.getvalue()]


def _event(delta, finish=None):
    chunk = {"id": "a", "object": "chat.completion.chunk", "created": 1, "model": "mock"}
    return (
        f"data: {json.dumps(chunk | {'choices': [{'index': 0, 'delta': delta, 'finish_reason': finish}]})}\n\n".encode()
    )


def _call(size):
    yield _event({"tool_calls": [{"index": 0, "id": "a", "type": "function", "function": {"name": "read_file"}}]})
    for piece in letters(size):
        yield _event({"tool_calls": [{"index": 0, "function": {"arguments": piece.decode()}}]})


def _calls(number):
    for index in range(number):
        function = {"name": "read_file", "arguments": '{"path": "a"}'}
        yield _event({"tool_calls": [{"index": index, "id": f"c{index}", "type": "function", "function": function}]})
    yield _event({}, "tool_calls") + b"data: [DONE]\n\n"


def _pulls(size):
    """GitHub lists pull requests among the issues, so a reader who wants issues has to go on."""
    following = {"Link": f'<http://{ADDRESS}/pulls/{size}/next>; rel="next"'}
    return 200, _JSON | following, [json.dumps([{"pull_request": {}}] * 100).encode()]


_ANSWERS = {
    "text": lambda n: (200, {"Content-Type": "text/plain"}, letters(n)),
    "json": lambda n: (200, _JSON, letters(n, b'{"a": "', b'"}')),
    "error": lambda n: (400, _JSON, letters(n, b'{"a": "', b'"}')),
    "gzip": lambda n: (200, _JSON | {"Content-Encoding": "gzip"}, [_zipped(n)]),
    "gzip-twice": lambda n: (200, _JSON | {"Content-Encoding": "gzip, gzip"}, [zlib.compress(_zipped(n), wbits=31)]),
    "redirect": lambda n: (302, {"Location": f"/redirect/{n - 1}"}, ()) if n else _ANSWERS["text"](1),
    "pdf": lambda n: (200, {"Content-Type": "application/pdf"}, _pdf(n)),
    "large-pdf": lambda n: (200, {"Content-Type": "application/pdf"}, letters(n, b"%PDF-1.4\n%")),
    "event": lambda n: (200, _EVENTS, letters(n, b'data: {"a": "', b'"}\n\n')),
    "words": lambda n: (200, _EVENTS, (_event({"content": piece.decode()}) for piece in letters(n))),
    "call": lambda n: (200, _EVENTS, _call(n)),
    "calls": lambda n: (200, _EVENTS, _calls(n)),
    "pulls": _pulls,
    "nested": lambda n: (200, _HTML, [b"<p>Fire the kiln.</p>", b"<div>" * n]),
    "element": lambda n: (200, _HTML, [b"<div>" * 100, b"a " * (n // 2 + 1)]),
    "page": lambda n: (200, _HTML, chain([b"<html><body>"], [b"<p>Fire the kiln.</p>"] * n)),
}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        kind, size = self.path.split("/")[1:3]
        status, headers, pieces = _ANSWERS[kind](int(size))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value.replace(ADDRESS, self.headers["Host"]))
        # No length is stated, so the reader has to count.
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.writelines(pieces)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
