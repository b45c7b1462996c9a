"""OSV's API on loopback: batches of at most 1,000, answers in order with ids only, and paging for each query."""

from tests.clients.harness import MockModel, json_reply

ECOSYSTEMS = ("npm", "PyPI", "crates.io", "Go", "RubyGems", "Packagist", "NuGet", "Maven", "Pub")


class Osv(MockModel):
    def __init__(self):
        super().__init__()
        self.affected, self.records = {}, {}
        self.broken = None
        """A reply to give instead, once `healthy` requests have been answered."""
        self.healthy = 0
        server = self

        class Handler(self._server.RequestHandlerClass):
            def do_GET(self):
                record = server.records.get(self.path.removeprefix("/v1/vulns/"))
                self._send(json_reply(record) if record else json_reply({"code": 5, "message": "Bug not found."}, 404))

        self._server.RequestHandlerClass = Handler

    def publish(self, package, id, **record):
        self.affected.setdefault(package, []).append(id)
        self.records[id] = record and {"id": id, **record}

    def asked(self):
        return {_package(query) for request in self.requests for query in request["queries"]}

    def answer(self, path, body):
        if self.broken and len(self.requests) > self.healthy:
            return self.broken
        queries = body["queries"]
        if (
            path != "/v1/querybatch"
            or len(queries) > 1_000
            or any(_package(each)[0] not in ECOSYSTEMS for each in queries)
        ):
            return json_reply({"code": 3, "message": "Invalid query."}, 400)
        return json_reply({"results": [self._page(query) for query in queries]})

    def _page(self, query):
        ids, start = self.affected.get(_package(query), []), int(query.get("page_token", 0))
        page = (
            {"vulns": [{"id": id, "modified": "2026-01-01T00:00:00Z"} for id in ids[start : start + 2]]} if ids else {}
        )
        return page | ({"next_page_token": str(start + 2)} if ids[start + 2 :] else {})


def _package(query):
    return query["package"]["ecosystem"], query["package"]["name"], query["version"]
