"""A broadcast that does not wait, on a real worker."""

import threading

import pytest

from nexus_core.automation.engine import jobs
from nexus_core.errors import Invalid, NotFound
from nexus_core.runtime import dispatch
from nexus_core.runtime.context import Context
from tests.models import PATIENCE
from tests.support import call


def test_it_returns_before_the_answers_and_keeps_its_budget(ctx, models):
    returned = threading.Event()
    models.otherwise = lambda _: "All is well." if returned.wait(PATIENCE) else "The caller waited."
    for name in ("ash", "elm", "oak"):
        call(ctx, "nero_spawn", name=name, role="Tree")
    with Context(actor="claude:wren", toolsets=frozenset({"nero"})) as client:
        quiet = {"message": "Report", "collect_responses": False}
        with pytest.raises(NotFound):
            call(client, "nero_broadcast", **quiet, tags=["ui"])
        with pytest.raises(Invalid):
            call(client, "nero_broadcast", **quiet, max_cost=-1)
        started, text, _ = dispatch.answer(client, "nero_broadcast", quiet | {"max_requests": 2})
        returned.set()
        assert "3 agents in the background" in text
        assert jobs.wait(ctx, started["job"].removeprefix("job:"), 100)["result"]["value"]["answered"] == 2
        shown = [dispatch.answer(client, "nero_status", {"agent": item["agent"]})[1] for item in started["items"]]
    assert sorted(("All is well." in each, "has no room" in each) for each in shown) == [(0, 1), (1, 0), (1, 0)]
