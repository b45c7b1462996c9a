"""A web server on loopback whose answers a test sets."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit


def answer(body=b"", status=200, **headers):
    """Text is HTML, and a list or dictionary JSON. An iterator of bytes is streamed."""
    if isinstance(body, list | dict):
        body, headers = json.dumps(body), {"content_type": "application/json"} | headers
    if isinstance(body, str):
        body, headers = body.encode(), {"content_type": "text/html; charset=utf-8"} | headers
    return status, {name.replace("_", "-"): str(value) for name, value in headers.items()}, body


def redirect(url, status=302):
    return answer(status=status, location=url)


class Site(ThreadingHTTPServer):
    """`routes` maps a path, or "METHOD path", to an answer or to a function of the request that gives one."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.routes, self.requests, self.connections = {}, [], 0
        self.port = self.server_address[1]
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.address}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def verify_request(self, request, client_address):
        self.connections += 1
        return True

    def handle_error(self, request, client_address):
        pass

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        parts, sent = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
        request = SimpleNamespace(
            method=self.command,
            target=self.path,
            path=parts.path,
            query=dict(parse_qsl(parts.query)),
            headers=self.headers,
            json=json.loads(sent) if sent else None,
        )
        self.server.requests.append(request)
        key = parts.path if self.command == "GET" else f"{self.command} {parts.path}"
        route = self.server.routes.get(key, answer({"message": "Not Found"}, 404))
        status, headers, body = route(request) if callable(route) else route
        with suppress(OSError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            for piece in [body] if isinstance(body, bytes) else body:
                self.wfile.write(piece)

    do_GET = do_POST = do_PATCH = respond

    def log_message(self, *_):
        pass
