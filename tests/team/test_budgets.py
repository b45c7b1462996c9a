"""Budgets hold for a call, an agent and a day, however many requests run at once."""

import subprocess

import pytest

from nexus_core.agents import budgets, calls, together
from nexus_core.errors import Invalid, OverLimit
from nexus_core.runtime.context import Context
from tests.clients.harness import text_of
from tests.models import say, use
from tests.support import NEXUS, call, nexus


def greedy(body):
    """Uses every token that it is allowed, and takes long enough for requests to overlap."""
    return say("More.", usage=(len(text_of(body)) // 4, body["max_tokens"]), delay=0.05)


@pytest.mark.parametrize(
    ("limit", "field", "amount"),
    [("max_requests", "requests", 7), ("max_total_tokens", "tokens", 40_000), ("max_cost", "cost_usd", 0.75)],
)
def test_a_broadcast_to_20_stops_at_its_shared_budget(ctx, models, limit, field, amount):
    for number in range(20):
        call(ctx, "nero_spawn", name=f"a{number}", role="Talks", model="opus")
    models.otherwise = greedy
    result = call(ctx, "nero_broadcast", message="Go", **{limit: amount})
    assert amount * 0.9 <= result[field] <= amount
    assert 4 <= result["answered"] == len(models.requests) <= 7
    assert {item["error"]["code"] for item in result["items"] if not item["ok"]} == {"over_limit"}
    assert sum(call(ctx, "nexus_spend", client="nexus")["totals"].values()) == result["tokens"]


def test_processes_that_ask_at_once_share_the_days_budget(ctx, models):
    for name in "abc":
        call(ctx, "nero_spawn", name=name, role="Talks")
    call(ctx, "nexus_set_budget", period="day", requests=2)
    models.otherwise = say("Yes.", delay=0.5)
    asking = [subprocess.Popen([*NEXUS, "agent", "ask", name, "Go"]) for name in "abc"]
    assert sorted(process.wait(120) for process in asking) == [0, 0, 1] and len(models.requests) == 2


def test_reservations_that_go_unused_turn_nobody_away(ctx, models):
    models.otherwise = say("Yes.", usage=(10, 2))
    with budgets.scope(ctx, tokens=5_000):
        outcomes = together.run(ctx, range(6), lambda own, _: calls.ask(own, "Go").text)
    assert [outcome.value for outcome in outcomes] == ["Yes."] * 6 and models.most_at_once == 1


def test_a_scope_covers_nested_calls_and_cannot_be_widened(ctx, models):
    inner = calls.Tool("ask", "", {"type": "object"}, lambda _: calls.ask(ctx, "Inner").text)
    models.script(use("ask"))
    with budgets.scope(ctx, requests=2), budgets.scope(ctx, requests=99), pytest.raises(OverLimit, match="2 requests"):
        calls.ask(ctx, "Outer", tools=[inner])
    assert len(models.requests) == 2


def test_a_named_scope_goes_on_where_it_stopped(ctx, models):
    with budgets.scope(ctx, requests=1, key="job-1"):
        calls.ask(ctx, "Go")
    with Context() as later:
        with budgets.scope(later, requests=1, key="job-1"), pytest.raises(OverLimit):
            calls.ask(later, "Go")
        with budgets.scope(later, requests=1, key="job-10"):
            assert calls.ask(later, "Go").text


def test_an_agents_day_and_the_whole_day_have_limits_until_tomorrow(ctx, clock, models):
    for name in ("wren", "otter"):
        call(ctx, "nero_spawn", name=name, role="Talks")
    call(ctx, "nexus_set_budget", period="agent", agent="wren", requests=1)
    call(ctx, "nexus_set_budget", period="day", requests=2)
    call(ctx, "nero_ask", agent="wren", message="Go")
    with pytest.raises(OverLimit, match=r"wren's daily budget of 1 request.*--agent wren --max-requests"):
        call(ctx, "nero_ask", agent="wren", message="Go")
    call(ctx, "nero_ask", agent="otter", message="Go")
    with pytest.raises(OverLimit, match="Today's budget of 2 requests"):
        call(ctx, "nero_ask", agent="otter", message="Go")
    assert "wren today: 1 of 1 request" in nexus("agent", "budget").stdout
    clock.advance(days=1)
    assert call(ctx, "nero_ask", agent="wren", message="Go")["response"]


def test_a_hosted_model_without_a_price_still_meets_the_limit_on_cost(ctx, models):
    models.otherwise = greedy
    with budgets.scope(ctx, cost=0.05) as scope:
        assert calls.ask(ctx, "Go", model="dashscope:qwen-new").usage.cost_usd is None
        with pytest.raises(OverLimit, match=r"\$0.05"):
            calls.ask(ctx, "Go", model="dashscope:qwen-new")
    assert scope.used(ctx)["cost_usd"] is None and 0.04 < scope.used(ctx)["charged_usd"] <= 0.05


def test_setting_a_budget_keeps_the_rest_of_the_settings(ctx, home):
    config = home / ".nexus" / "config.toml"
    config.parent.mkdir()
    config.write_bytes(b'\xef\xbb\xbf# Mine\r\nBudget-Day-Cost = 3\r\n[model_aliases]\r\nfast = "mock"\r\n')
    assert call(ctx, "nexus_set_budget", period="day", cost=1.5, requests=9)["items"][0]["limits"] == {
        "requests": 9,
        "tokens": 20_000_000,
        "cost": 1.5,
    }
    assert call(ctx, "nexus_set_budget", period="day", reset=True)["items"][0]["limits"]["cost"] == 25
    assert "# Mine" in config.read_text("utf-8") and 'fast = "mock"' in config.read_text("utf-8")
    with pytest.raises(Invalid, match="cost"):
        call(ctx, "nexus_set_budget", period="day", cost=-1)


@pytest.mark.parametrize(("model", "charged"), [("claude-sonnet-9-9", 0.45), ("claude-oak-1", 1.5)])
def test_a_model_without_a_price_is_charged_as_its_dearest_version(ctx, models, model, charged):
    call(ctx, "nero_spawn", name="wren", role="Reads", model=model)
    models.script(say("Done.", usage=(100_000, 10_000)))
    assert call(ctx, "nero_ask", agent="wren", message="Go")["cost_usd"] is None
    assert call(ctx, "nero_status", agent="wren")["today"]["charged_usd"] == pytest.approx(charged)
