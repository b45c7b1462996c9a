"""Tavily, Brave and DuckDuckGo on loopback, with their documented replies, limits and errors.

    services.next("/search", tavily_error(432))   # The next search fails so.
    services.seen("/search")                      # Each request so far: its key, its arguments and its status.

Like the real ones, they refuse a key of the wrong form and arguments out of range.
"""

import json
import threading
import time
from collections import defaultdict, deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

PLACE = {
    "title": "Crumb",
    "url": "https://crumb.example",
    "postal_address": {"displayAddress": "4 Mill Lane"},
    "contact": {"telephone": "555-0142"},
    "rating": {"ratingValue": 4.5, "bestRating": 5, "reviewCount": 120},
    "categories": ["Bakery"],
    "opening_hours": {"days": [[{"abbr_name": "Mon", "full_name": "Monday", "opens": "07:00", "closes": "15:00"}]]},
}


class Reply(NamedTuple):
    body: object
    status: int = 200
    headers: tuple = ()


class Seen(NamedTuple):
    path: str
    key: str
    arguments: dict
    status: int


def tavily_error(status, words="Refused", retry_after=None):
    return Reply({"detail": {"error": words}}, status, () if retry_after is None else (("Retry-After", retry_after),))


def brave_error(status, code, headers=(), **meta):
    error = {"status": status, "code": code, "detail": "Refused.", "meta": meta}
    return Reply({"type": "ErrorResponse", "error": error}, status, headers)


def brave_limits(second, month=0, left=0, reset=86_400):
    return (
        ("X-RateLimit-Limit", f"{second}, {month}"),
        ("X-RateLimit-Remaining", f"{second - 1}, {left}"),
        ("X-RateLimit-Reset", f"1, {reset}"),
    )


class Services:
    def __init__(self):
        self.credits = defaultdict(lambda: 1_000)
        self.one_a_second = False
        self.retry_after = 1
        """What Tavily says when asked too fast. It may say nothing."""
        self.results = 25
        """How many pages each engine knows."""
        self._seen, self._script, self._served_at, self._lock = [], defaultdict(deque), {}, threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.services = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def addresses(self):
        return {
            "TAVILY_BASE_URL": self.url,
            "BRAVE_BASE_URL": f"{self.url}/res/v1",
            "NEXUS_DUCKDUCKGO_URL": f"{self.url}/html/",
        }

    def next(self, path, *replies):
        """Each is a `Reply`, the body of a successful one, or a function that gives either."""
        self._script[path].extend(replies)

    def seen(self, path=None):
        return [each for each in self._seen if path in (None, each.path)]

    def keys(self, path):
        return [each.key for each in self.seen(path)]

    def answer(self, path, headers, arguments):
        brave, path = path.startswith("/res/v1/"), path.removeprefix("/res/v1")
        key = headers.get("X-Subscription-Token", "") if brave else headers.get("Authorization", "")[len("Bearer ") :]
        with self._lock:
            if self._script[path]:
                reply = self._script[path].popleft()
            elif path == "/html/":
                reply = self._duckduckgo(arguments)
            else:
                reply = (self._brave if brave else self._tavily)(path, key, arguments)
        reply = reply() if callable(reply) else reply
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        self._seen.append(Seen(path, key, arguments, reply.status))
        return reply

    def _too_fast(self, key):
        if self.one_a_second and time.monotonic() - self._served_at.get(key, -1) < 1:
            return True
        self._served_at[key] = time.monotonic()
        return False

    def _tavily(self, path, key, body):
        if not key.startswith("tvly-"):
            return tavily_error(401, "Unauthorized: missing or invalid API key.")
        if path == "/usage":
            account = {"plan_usage": 1_000 - self.credits[key], "plan_limit": 1_000}
            return {"key": {"usage": 0, "limit": None}, "account": account | {"paygo_usage": 0, "paygo_limit": 0}}
        if self._too_fast(key):
            return tavily_error(429, retry_after=self.retry_after)
        if any(value in ("", [], None) for value in body.values()) or body.get("max_results", 0) > 20:
            return tavily_error(400, "Invalid parameter")
        if path == "/search":
            hits = [
                {"title": f"Tavily {n}", "url": f"https://t.example/{n}", "content": f"About {n}", "score": 0.9}
                for n in range(min(body["max_results"], self.results))
            ]
            return {"query": body["query"], "images": [], "results": hits}
        if path == "/extract":
            pages = [{"url": url, "raw_content": f"Text of {url}"} for url in body["urls"]]
            return {"results": pages[: self.results], "failed_results": []}
        if path in ("/crawl", "/map"):
            urls = [f"{body['url']}/{n}" for n in range(min(body["limit"], self.results))]
            pages = [{"url": url, "raw_content": f"Text of {url}"} for url in urls]
            return {"base_url": body["url"], "results": pages if path == "/crawl" else urls}
        if path == "/research":
            return Reply({"request_id": "job-1", "status": "pending"} | body, 201)
        if path == "/research/job-1":
            sources = [{"url": "https://t.example/kilns", "title": "On kilns"}]
            return {"status": "completed", "content": "Kilns are hot.", "sources": sources}
        return tavily_error(404, "Not found")

    def _brave(self, path, key, query):
        if not key.startswith("BSA"):
            return brave_error(422, "SUBSCRIPTION_TOKEN_INVALID")
        limits = brave_limits(1 if self.one_a_second else 50)
        if self._too_fast(key):
            return brave_error(429, "RATE_LIMITED", limits)
        if path == "/local/pois":
            return Reply({"type": "local_pois", "results": [PLACE | {"id": id} for id in query["ids"]]}, 200, limits)
        if path == "/local/descriptions":
            results = [{"id": id, "description": f"Rye at {id}"} for id in reversed(query["ids"])]
            return Reply({"type": "local_descriptions", "results": results}, 200, limits)
        count, offset = int(query.get("count", [20])[0]), int(query.get("offset", [0])[0])
        if len(query["q"][0]) > 400 or not 1 <= count <= 20 or offset > 9:
            return brave_error(422, "VALIDATION", errors=[{"loc": ["query", "q"], "msg": "String is too long"}])
        word = "About" if query.get("text_decorations") == ["false"] else "<strong>About</strong>"
        hits = [
            {"title": f"Brave {n}", "url": f"https://b.example/{n}", "description": f"{word} {n} &amp; more"}
            for n in range(self.results)[offset * count :][:count]
        ]
        reply = {"query": {"more_results_available": (offset + 1) * count < self.results}}
        if "locations" in query.get("result_filter", [""])[0] and self.results:
            reply["locations"] = {"results": [{"id": id, "title": "Crumb"} for id in ("p1", "p2")]}
        return Reply(reply | ({"web": {"results": hits}} if hits else {}), 200, limits)

    def _duckduckgo(self, form):
        first = int(form.get("s", [0])[0])
        hits = "".join(
            f'<div class="links_main result__body"><h2><a href="https://d.example/{n}">Duck {n}</a></h2>'
            f'<a class="result__snippet" href="https://d.example/{n}">About <b>{n}</b></a></div>'
            for n in range(self.results)[first : first + (15 if first else 10)]
        )
        return f"<html><body>{hits or '<div class=no-results>No results.</div>'}</body></html>"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer(parse_qs(urlsplit(self.path).query))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self._answer(json.loads(body) if "json" in self.headers["Content-Type"] else parse_qs(body))

    def _answer(self, arguments):
        reply = self.server.services.answer(urlsplit(self.path).path, self.headers, arguments)
        is_page = isinstance(reply.body, str)
        payload = (reply.body if is_page else json.dumps(reply.body)).encode()
        with suppress(ConnectionError):
            self.send_response(reply.status)
            self.send_header("Content-Type", "text/html; charset=utf-8" if is_page else "application/json")
            for name, value in (("Content-Length", len(payload)), *reply.headers):
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(payload)

    def log_message(self, *_):
        pass
