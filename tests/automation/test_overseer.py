"""The Overseer's background work, on a real worker."""

import pytest

from nexus_core.errors import Invalid, NotFound
from nexus_core.runtime import catalog
from nexus_core.runtime.context import Context
from tests.models import fail, hang, say
from tests.support import call, nexus, nexus_json


def test_background_questions_are_pending_then_done_or_an_error(ctx, models):
    def result(job, wait=100):
        return call(agent, "nexus_get_overseer_result", task_id=job["task_id"], wait=wait)

    shown = catalog.load("nexus_get_overseer_result").text

    for text in ("Use SQLite", "Search with FTS5"):
        call(ctx, "nexus_record_decision", decision=text)
    edges = say({"pairs": [{"pair": 1, "rel": "led_to", "confidence": 0.8, "reason": "It has FTS5"}]})
    models.script("See decision:1 and decision:5.", fail(401), edges, hang("Well, "))
    with Context(actor="claude:wren", toolsets=frozenset({"cartographer"})) as agent:
        done = result(job := call(agent, "nexus_ask_overseer_start", question="Which store?"))
        assert f"Call nexus_get_overseer_result with task_id {job['task_id']}" in shown(job)
        assert (done["status"], done["cited"], done["author"]) == ("done", ["decision:1"], "claude:wren")
        assert "See decision:1 and [unverified decision]." in nexus("overseer", "--result", job["task_id"]).stdout

        failed = result(call(agent, "nexus_ask_overseer_start", question="Again?"))
        assert failed["status"] == "error" and "refused the key" in shown(failed)

        proposed = result(call(agent, "nexus_propose_edges", decision_id=2, background=True))
        assert [each["rel"] for each in proposed["items"]] == ["led_to"] and "It has FTS5" in shown(proposed)

        # The process that asked has ended, and the request goes on.
        slow = nexus_json("overseer", "--background", "Slowly?")
        assert models.waiting.wait(100) and result(slow, 0)["status"] == "pending" and not models.hung_up.is_set()
        call(ctx, "bg_stop", id=slow["task_id"])
        assert models.hung_up.wait(60) and result(slow)["error"]["code"] == "cancelled"

        with pytest.raises(Invalid, match="no job of the Overseer's"):
            result({"task_id": call(ctx, "bg_start", command="git --version")["id"]})
        with pytest.raises(NotFound):
            result({"task_id": "nothing"})
