"""What goes wrong with a model ends in a clear result, and the agent goes on with a valid history.

The mock refuses any history that the real services would, and its fixture fails a test in which it had to.
"""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexus_core.agents import history
from nexus_core.errors import Invalid, OverLimit, TimedOut, Unavailable
from tests.models import KEY, PATIENCE, Step, fail, hang, say, use
from tests.support import call, write


@pytest.fixture(params=[("mock", "sonnet"), ("sonnet", "mock")], ids=["openai", "anthropic"])
def wren(request, ctx, models):
    """An agent with one good turn. After the test, it must still know that turn, on both providers."""
    call(ctx, "nero_spawn", name="wren", role="Reads code", model=request.param[0])
    ask(ctx, "The word is quince")
    yield
    models.context, models.otherwise = 10**9, "Ready."
    models.script()
    for model in request.param:
        call(ctx, "nero_configure", agent="wren", model=model)
        assert ask(ctx, "Still there?")["response"] == "Ready." and "quince" in models.text()


def ask(ctx, message="Go"):
    return call(ctx, "nero_ask", agent="wren", message=message)


def last_turn(ctx):
    return call(ctx, "nexus_agent_transcript", agent="wren")["items"][0]


def test_a_refused_key_is_named_and_never_shown(ctx, models, wren):
    models.script(fail(401, f"Incorrect API key: {KEY}"))
    with pytest.raises(Unavailable, match=r"refused the key.*Check \w+_KEY.*kept as turn:2") as caught:
        ask(ctx, "A long question")
    assert len(models.requests) == 2 and KEY not in str(caught.value)
    assert (last_turn(ctx)["status"], last_turn(ctx)["message"]) == ("failed", "A long question")
    assert call(ctx, "nero_status", agent="wren")["today"]["requests"] == 1


def test_a_short_retry_after_is_waited_out_and_a_long_one_reported(ctx, models, wren):
    times = []
    models.script(
        lambda _: times.append(time.monotonic()) or fail(429, retry_after=1),
        lambda _: times.append(time.monotonic()) or "Now.",
        fail(429, retry_after=900),
    )
    assert ask(ctx)["response"] == "Now." and times[1] - times[0] >= 1
    with pytest.raises(OverLimit, match=r"rate limited.*in 900 s"):
        ask(ctx)
    assert len(models.requests) == 4


def test_an_overload_is_tried_three_times_and_keeps_the_work_before_it(ctx, models, wren):
    models.script(use("read_file", path="README.md"))
    models.otherwise = fail(529, retry_after=0)
    with pytest.raises(Unavailable, match="overloaded"):
        ask(ctx)
    assert len(models.requests) == 5 and "# Orchard" in last_turn(ctx)["tool_calls"][0]["result"]


def test_a_cut_stream_keeps_its_text_and_runs_no_call(ctx, models, wren):
    models.script(Step("Half an", (("memory_write", {"key": "k", "value": "v"}),), cut=True))
    with pytest.raises(Unavailable, match="broke off"):
        ask(ctx)
    assert (last_turn(ctx)["response"], last_turn(ctx)["figures"]["tokens_estimated"]) == ("Half an", True)
    assert call(ctx, "nero_memory_read")["total"] == 0


def test_malformed_arguments_go_back_to_the_model(ctx, models, wren):
    deep = '{"path":' + "[" * 50 + "]" * 50 + "}"
    bad = ('{"path": "READ', "[1]", deep, '{"path": NaN}', {"file": "README.md"}, {"path": ["a"]}, {})
    models.script(Step(calls=tuple(("read_file", each) for each in bad)), use("read_file", path="README.md"), "Got it.")
    assert ask(ctx)["response"] == "Got it."
    assert [each["failed"] for each in last_turn(ctx)["tool_calls"]] == [True] * len(bad) + [False]
    assert "not a JSON object" in models.text() and "It takes: path" in models.text()


def test_a_reply_at_its_limit_is_marked_and_a_partial_call_is_not_run(ctx, models, wren):
    partial = use("memory_write", key="k", value="v")._replace(finish="length")
    models.script(say("And so", finish="length"), partial, say("", finish="refusal"), "")
    assert ask(ctx)["truncated"]
    with pytest.raises(OverLimit, match="middle of a tool call"):
        ask(ctx)
    with pytest.raises(Unavailable, match="declined"):
        ask(ctx)
    assert ask(ctx)["response"] == "" and call(ctx, "nero_memory_read")["total"] == 0


def test_an_overlong_context_sheds_old_turns_and_results_and_then_says_so(ctx, repo, models, wren):
    write(repo, {"long.txt": "pear " * 6_000})
    ask(ctx, "plum " * 4_000)
    models.context = 3_000
    models.script(use("read_file", path="long.txt"), "Pears.")
    assert ask(ctx, "Read it")["response"] == "Pears."
    assert "plum" not in models.text() and "pear" in models.text()
    with pytest.raises(Invalid, match="too small a context"):
        ask(ctx, "fig " * 120_000)
    assert call(ctx, "nexus_agent_transcript", agent="wren")["total"] == 4


def test_an_endless_tool_loop_stops_after_15_steps(ctx, models, wren):
    models.otherwise = use("read_file", path="README.md")
    with pytest.raises(OverLimit, match="no answer after 15 steps"):
        ask(ctx)
    assert len(models.requests) == 16 and len(last_turn(ctx)["tool_calls"]) == 15


def test_a_silent_server_is_left_at_the_deadline(ctx, models, wren):
    models.script(hang())
    with pytest.raises(TimedOut):
        ask(ctx.derive(timeout=2))
    assert models.hung_up.wait(PATIENCE) and last_turn(ctx)["status"] == "failed"


@st.composite
def conversations(draw):
    """Turns that may have been cut off anywhere."""
    messages, texts = [], st.integers(0, 900).map(lambda length: "x" * length)
    for turn in range(draw(st.integers(0, 5))):
        steps = [{"role": "user", "text": f"turn {turn}"}]
        for step in range(draw(st.integers(0, 3))):
            calls = [{"id": f"{turn}-{step}-{n}", "name": "t", "arguments": {}} for n in range(draw(st.integers(1, 3)))]
            steps.append({"role": "assistant", "text": "", "calls": calls})
            steps += [{"role": "tool", "id": c["id"], "name": "t", "text": draw(texts), "failed": False} for c in calls]
        steps.append({"role": "assistant", "text": draw(texts)})
        messages += steps[: draw(st.integers(1, len(steps)))]
    return messages


@given(conversations(), st.integers(0, 3_000))
def test_any_history_is_cut_to_its_latest_whole_turns(messages, room):
    kept = history.fit(messages, room)
    asked, still_asked = ([m["text"] for m in each if m["role"] == "user"] for each in (messages, kept))
    assert still_asked == asked[len(asked) - len(still_asked) :]
    assert history.message_tokens(kept) <= room + len(still_asked)
    assert not kept or (kept[0]["role"], kept[-1]["role"]) == ("user", "assistant")
    assert [c["id"] for m in kept for c in m.get("calls", ())] == [m["id"] for m in kept if m["role"] == "tool"]
