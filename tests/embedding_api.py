"""A loopback stand-in for OpenAI's `POST /v1/embeddings`. Words of one topic share a dimension."""

import json
import re
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "test-embedding-key"
TOPICS = ({"car", "automobile", "vehicle"}, {"invoice", "invoices", "bill", "billing"}, {"login", "signin", "password"})


class EmbeddingApi(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.texts = []
        self.requests = 0
        self.status = 200
        self.body = None
        self.width = 256
        self.shared = 0.0
        """Added to every vector. Some models put even unrelated texts close together."""
        self.on_request = lambda texts: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def vector(self, text):
        values = [0.0] * (self.width - 1) + [self.shared]
        for word in re.findall(r"\w+", text.lower()):
            topic = next((place for place, words in enumerate(TOPICS) if word in words), None)
            if topic is None:
                values[len(TOPICS) + zlib.crc32(word.encode()) % (self.width - len(TOPICS) - 1)] += 0.2
            else:
                values[topic] += 1
        return values

    def answer(self, path, authorization, request):
        self.requests += 1
        self.on_request(request["input"])
        if path != "/v1/embeddings":
            return 404, {"error": {"message": "Unknown path"}}
        if authorization != f"Bearer {KEY}":
            return 401, {"error": {"message": f"Incorrect API key provided: {authorization.split()[-1]}"}}
        if any("poison" in text for text in request["input"]):
            return 400, {"error": {"message": "Invalid input"}}
        if self.status != 200 or self.body is not None:
            return self.status, self.body or {"error": {"message": "The server had an error"}}
        self.texts += request["input"]
        data = [
            {"object": "embedding", "index": place, "embedding": self.vector(text)}
            for place, text in enumerate(request["input"])
        ]
        return 200, {"object": "list", "model": request["model"], "data": data[::-1]}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, body = self.server.answer(self.path, self.headers["Authorization"], request)
        payload = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *_):
        pass
