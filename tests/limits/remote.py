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


def _event(delta):
    chunk = {"id": "a", "object": "chat.completion.chunk", "created": 1, "model": "mock"}
    return f"data: {json.dumps(chunk | {'choices': [{'index': 0, 'delta': delta}]})}\n\n".encode()


def _call(size):
    yield _event({"tool_calls": [{"index": 0, "id": "a", "type": "function", "function": {"name": "read_file"}}]})
    for piece in letters(size):
        yield _event({"tool_calls": [{"index": 0, "function": {"arguments": piece.decode()}}]})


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
    "page": lambda n: (200, {"Content-Type": "text/html"}, chain([b"<html><body>"], [b"<p>Fire the kiln.</p>"] * n)),
}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        kind, size = self.path.split("/")[1:3]
        status, headers, pieces = _ANSWERS[kind](int(size))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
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
