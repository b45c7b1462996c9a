"""Each provider's errors, and what they mean for the key."""

import json
import subprocess
import threading
from datetime import datetime, timedelta
from email.utils import format_datetime

import pytest

from nexus_core.errors import Cancelled, Invalid, OverLimit, Unavailable
from nexus_core.gateway.keys import credits, pool
from nexus_core.runtime.context import Context
from tests.search.support import BRAVE, BRAVE_TWO, ONE, THREE, TWO, add, configure, keys, statuses, titles
from tests.search_services import Reply, brave_error, brave_limits, tavily_error
from tests.support import NEXUS, call


@pytest.fixture(autouse=True)
def uncached(monkeypatch):
    monkeypatch.setenv("NEXUS_SEARCH_CACHE_SECONDS", "0")
    monkeypatch.setattr(pool, "_BACKOFF", 0.001)


def tavily(ctx):
    return call(ctx, "tavily_search", query="kilns")


def brave(ctx):
    return call(ctx, "brave_web_search", query="kilns")


def rest(key, clock):
    return key["cooldown_until"] and round((datetime.fromisoformat(key["cooldown_until"]) - clock()).total_seconds())


@pytest.mark.parametrize(
    ("reply", "status", "seconds"),
    [
        (tavily_error(401, "Why"), "invalid", None),
        (tavily_error(429, "Why", retry_after=17), "cooldown", 17),
        (tavily_error(429, "Why"), "cooldown", 60),
        (Reply({"error": "Why"}, 429), "cooldown", 60),
        (tavily_error(432, "Why"), "cooldown", 300),
        (tavily_error(433, "Why"), "cooldown", 300),
    ],
)
def test_a_key_that_tavily_refuses_is_set_aside_and_the_next_answers(ctx, clock, services, reply, status, seconds):
    add(ctx, ONE, TWO)
    services.next("/search", reply)
    assert tavily(ctx)["total"] == tavily(ctx)["total"] == 10
    assert services.keys("/search") == [ONE, TWO, TWO]
    first = keys(ctx)[0]
    assert (first["status"], rest(first, clock), first["last_error"]) == (status, seconds, f"HTTP {reply.status}, Why")


@pytest.mark.parametrize(
    ("reply", "status", "seconds"),
    [
        (brave_error(422, "SUBSCRIPTION_TOKEN_INVALID"), "invalid", None),
        (Reply({}, 401), "invalid", None),
        (brave_error(429, "RATE_LIMITED", brave_limits(1)), "cooldown", 1),
        (brave_error(429, "RATE_LIMITED"), "cooldown", 1),
        (brave_error(429, "QUOTA_LIMITED", brave_limits(1, 2_000, 0, 7_200)), "cooldown", 7_200),
        (brave_error(429, "USAGE_LIMIT_EXCEEDED"), "cooldown", 3_600),
        (Reply({}, 402), "cooldown", 3_600),
    ],
)
def test_a_key_that_brave_refuses_is_set_aside_and_the_next_answers(ctx, clock, services, reply, status, seconds):
    add(ctx, BRAVE, BRAVE_TWO)
    services.next("/web/search", reply)
    assert brave(ctx)["total"] == 10
    assert services.keys("/web/search") == [BRAVE, BRAVE_TWO]
    assert (keys(ctx)[0]["status"], rest(keys(ctx)[0], clock)) == (status, seconds)


@pytest.mark.parametrize(
    ("ask", "path", "reply", "said"),
    [
        (tavily, "/search", tavily_error(400, "Bad date"), "Tavily API error: HTTP 400, Bad date"),
        (tavily, "/search", Reply({"detail": [{"loc": ["body", "topic"], "msg": "no"}]}, 422), "topic: no"),
        (tavily, "/search", tavily_error(403, "Unsupported URL"), "Unsupported URL"),
        (brave, "/web/search", brave_error(422, "VALIDATION", errors=[{"loc": ["q"], "msg": "long"}]), "q: long"),
        (brave, "/web/search", brave_error(400, "OPTION_NOT_IN_PLAN"), "Brave API error: HTTP 400, OPTION_NOT_IN"),
    ],
)
def test_a_bad_request_is_reported_and_costs_no_key(ctx, services, ask, path, reply, said):
    add(ctx, ONE, TWO, BRAVE, BRAVE_TWO)
    services.next(path, reply)
    with pytest.raises(Invalid, match=said):
        ask(ctx)
    assert len(services.seen("/search") + services.seen("/web/search")) == 1
    assert set(statuses(ctx)) == {"active"}


@pytest.mark.parametrize(("ask", "key", "path"), [(tavily, ONE, "/search"), (brave, BRAVE, "/web/search")])
def test_a_servers_fault_is_retried_and_leaves_no_mark_on_the_key(ctx, services, ask, key, path):
    add(ctx, key)
    configure(ctx, brave_max_qps=1_000)
    faults = [Reply("<html>Bad gateway</html>", status) for status in (500, 502, 503, 504)]
    services.next(path, *faults, "<html>Sign in to this network</html>")
    with pytest.raises(Unavailable, match="API error: HTTP 503"):
        ask(ctx)
    assert ask(ctx)["total"] == 10
    assert [(each["status"], each["last_error"]) for each in keys(ctx)] == [("active", "")]


def test_a_slow_answer_is_given_up_and_not_paid_for_twice(ctx, services, monkeypatch):
    add(ctx, BRAVE, BRAVE_TWO)
    monkeypatch.setenv("BRAVE_HTTP_TIMEOUT_MS", "50")
    over = threading.Event()
    services.next("/web/search", lambda: over.wait(30) and {})
    with pytest.raises(Unavailable, match=r"no answer within 0\.05 s"):
        brave(ctx)
    assert not services.seen()
    over.set()


def test_retry_after_may_be_a_date(ctx, clock, services):
    add(ctx, ONE)
    clock.now = clock.now.replace(microsecond=0)
    services.next("/search", tavily_error(429, retry_after=format_datetime(clock() + timedelta(seconds=90), True)))
    with pytest.raises(OverLimit, match="no key is free for 90 s"):
        tavily(ctx)
    clock.advance(seconds=91)
    assert tavily(ctx)["total"]


def test_an_exhausted_key_returns_only_when_its_usage_shows_credit(ctx, clock, services):
    add(ctx, ONE)
    services.next("/search", tavily_error(432))
    for _ in range(2):
        with pytest.raises(OverLimit, match="out of credit"):
            tavily(ctx)
        services.credits[ONE] = 0
        clock.advance(minutes=6)
    assert len(services.seen("/search")) == 1
    services.credits[ONE] = 500
    assert tavily(ctx)["total"]
    assert keys(ctx)[0]["remaining_credits"] == 499


def test_a_key_whose_usage_call_fails_is_still_used_and_usage_is_rarely_asked(ctx, clock, services):
    add(ctx, ONE)
    services.next("/usage", tavily_error(429))
    for _ in range(20):
        assert tavily(ctx)["total"]
        clock.advance(seconds=30)
    assert [each.status for each in services.seen("/usage")] == [429, 200]


@pytest.mark.parametrize(
    ("usage", "left"),
    [
        ({"key": {"usage": 90, "limit": 100}, "account": {"plan_usage": 0, "plan_limit": 1_000}}, 10),
        ({"key": {"usage": 5, "limit": None}, "account": {"plan_usage": 990, "plan_limit": 1_000}}, 10),
        ({"account": {"plan_usage": 1_200, "plan_limit": 1_000, "paygo_usage": 5, "paygo_limit": 25}}, 20),
        ({"key": [], "account": {"plan_limit": "many"}}, None),
    ],
)
def test_credits_left_are_the_smaller_remainder(usage, left):
    assert credits.read(usage)[0] == left


def test_dear_work_passes_over_a_key_that_can_still_search(ctx, services):
    add(ctx, ONE, TWO)
    services.credits |= {ONE: 10, TWO: 20}
    call(ctx, "tavily_crawl", url="https://t.example")
    assert services.keys("/crawl") == [TWO]
    with pytest.raises(OverLimit, match="may cost 100 credits, and no key has more than 12"):
        call(ctx, "tavily_research", input="kilns", model="pro")
    tavily(ctx)
    assert services.keys("/search") == [ONE]


def test_a_key_rests_at_its_last_credit(ctx, services):
    add(ctx, ONE)
    services.credits[ONE] = 3
    call(ctx, "tavily_search", query="kilns", search_depth="advanced")
    assert [(key["status"], key["remaining_credits"]) for key in keys(ctx)] == [("cooldown", 1)]
    services.credits[ONE] = 900
    assert call(ctx, "nexus_refresh_credits")["items"][0]["status"] == "active"


def test_braves_monthly_figures_are_followed_but_no_limit_is_not_exhaustion(ctx, clock, services):
    add(ctx, BRAVE)
    services.next("/web/search", Reply({}, 200, brave_limits(50)), Reply({}, 200, brave_limits(50, 2_000, 0, 900)))
    brave(ctx)
    assert [(key["status"], key["remaining_credits"]) for key in keys(ctx)] == [("active", None)]
    brave(ctx)
    assert rest(keys(ctx)[0], clock) == 900


def test_round_robin_takes_turns_and_random_does_not(ctx, services, monkeypatch):
    add(ctx, ONE, TWO, THREE)
    call(ctx, "nexus_update_key", id="tavily-3", status="disabled")
    for _ in range(4):
        tavily(ctx)
    assert services.keys("/search") == [ONE, TWO, ONE, TWO]
    monkeypatch.setenv("TAVILY_KEY_SELECTION_STRATEGY", "random")
    monkeypatch.setattr(pool, "random", pool.random.Random(1))
    for _ in range(8):
        tavily(ctx)
    drawn = services.keys("/search")[4:]
    assert set(drawn) == {ONE, TWO}
    assert drawn != [ONE, TWO] * 4


def test_a_rest_of_guessed_length_ends_when_the_key_is_needed(ctx, services, monkeypatch):
    monkeypatch.setattr(pool, "_FIRST_PROBE", 0.001)
    add(ctx, ONE, TWO)
    services.next("/search", tavily_error(429), tavily_error(401))
    with Context() as running:
        assert tavily(running)["total"] == 10
        assert statuses(running) == ["active", "invalid"]
    assert services.keys("/search") == [ONE, TWO, ONE]


def test_a_lone_key_that_stays_limited_is_asked_ever_more_rarely(services, monkeypatch):
    monkeypatch.setattr(pool, "_FIRST_PROBE", 0.05)
    monkeypatch.setenv("NEXUS_TAVILY_MAX_QUEUE_MS", "700")
    services.next("/search", *[tavily_error(429)] * 20)
    with Context() as running:
        add(running, ONE)
        with pytest.raises(OverLimit, match=r"HTTP 429.*no key is free"):
            tavily(running)
    assert len(services.seen("/search")) <= 4


@pytest.mark.parametrize(
    ("tool", "key", "retry_after"),
    [("brave_web_search", BRAVE, None), ("tavily_search", ONE, 1), ("tavily_search", ONE, None)],
)
def test_two_processes_bursting_at_a_one_per_second_key_all_succeed(ctx, services, tool, key, retry_after):
    add(ctx, key)
    services.one_a_second, services.retry_after = True, retry_after
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with (
        subprocess.Popen([*NEXUS, "call", "--batch"], **pipes) as first,
        subprocess.Popen([*NEXUS, "call", "--batch"], **pipes) as second,
    ):
        for process, burst in ((first, 3), (second, 2)):
            process.stdin.write((json.dumps({"tool": tool, "args": {"query": "kilns"}}) + "\n") * burst)
            process.stdin.close()
        answers = [json.loads(line) for process in (first, second) for line in process.stdout]
    assert [answer.get("result", answer).get("total") for answer in answers] == [10] * 5, answers
    with Context() as afterwards:
        assert statuses(afterwards) == ["active"]


def test_the_queue_is_shared_and_overflows_as_the_setting_says(ctx, services, monkeypatch):
    add(ctx, BRAVE, ONE)
    monkeypatch.setenv("BRAVE_MIN_INTERVAL_MS", "600000")
    assert titles(brave(ctx))[0] == "Brave 0"
    with Context() as other:
        spilt = brave(other)
        assert titles(spilt)[0] == "Tavily 0"
        assert "no key is free" in spilt["aside"]
        monkeypatch.setenv("BRAVE_OVERFLOW", "error")
        with pytest.raises(OverLimit, match="no key is free"):
            brave(other)
        monkeypatch.setenv("BRAVE_OVERFLOW", "queue")
        monkeypatch.setenv("NEXUS_TOOL_TIMEOUT_MS", "900000")
        free_at = ctx.db.value("SELECT free_at FROM search_keys")
        with pytest.raises(Cancelled):
            brave(other.derive(cancelled=lambda: ctx.db.value("SELECT free_at FROM search_keys") > free_at))
    assert len(services.seen("/web/search")) == 1


def test_tavily_can_be_given_a_pace_too(ctx, services):
    add(ctx, ONE, TWO)
    configure(ctx, tavily_max_qps=0.001)
    assert tavily(ctx)["total"] == tavily(ctx)["total"]
    with pytest.raises(OverLimit, match="no key is free"):
        tavily(ctx)
    assert services.keys("/search") == [ONE, TWO]


def test_without_a_usable_key_the_error_says_what_to_do(ctx, services, monkeypatch):
    with pytest.raises(Unavailable, match=r"there is no key.*nexus keys add tavily"):
        tavily(ctx)
    monkeypatch.setenv("KEY_ENCRYPTION_SECRET", "ab" * 32)
    add(ctx, ONE)
    monkeypatch.setenv("KEY_ENCRYPTION_SECRET", "cd" * 32)
    with pytest.raises(Unavailable, match="cannot be decrypted"):
        tavily(ctx)
    add(ctx, TWO)
    assert tavily(ctx)["total"]
    assert set(services.keys(None)) == {TWO}
