"""One model call or tool loop, on both wire formats."""

import threading
from dataclasses import dataclass

import pytest

from nexus_core.adapters.model_types import Image
from nexus_core.agents import budgets, calls, together
from nexus_core.errors import Cancelled, NotFound, Unavailable
from nexus_core.runtime import progress
from tests.models import PATIENCE, Step, fail, hang, last_message, say, use
from tests.support import call

both = pytest.mark.parametrize("model", ["mock", "opus"])


def weather(arguments):
    if arguments["city"] != "Paris":
        raise NotFound("No such city.", "Try Paris.")
    return "17 C"


WEATHER = calls.Tool("weather", "The weather.", {"type": "object", "properties": {"city": {"type": "string"}}}, weather)


@both
def test_a_tool_loop_streams_its_answer_and_is_counted(ctx, models, model):
    two = Step(calls=(("weather", {"city": "Oz"}), ("weather", {"city": "Paris"})), usage=(100, 10))
    models.script(two, say("It is 17 C.", usage=(200, 5)))
    pieces = []
    with progress.streaming(pieces.append):
        reply = calls.ask(ctx, "Weather?", instructions="Be brief.", model=model, tools=[WEATHER])
    assert reply.text == "".join(pieces) == "It is 17 C." and len(pieces) > 2
    assert all(text in models.text() for text in ("Be brief.", "No such city.", "17 C"))
    assert [message.get("failed") for message in reply.messages] == [None, None, True, False, None]
    assert (reply.figures()["tokens"], reply.figures()["requests"]) == (315, 2)
    assert reply.usage.cost_usd == (pytest.approx((300 * 4 + 15 * 20) / 1e6) if model == "opus" else None)
    spend = call(ctx, "nexus_spend", client="nexus", project=".")
    assert spend["totals"] == {"input": 300, "output": 15, "cache_read": 0, "cache_write": 0}
    assert call(ctx, "nexus_spend", client="claude")["calls"] == 0


@both
def test_images_reach_the_model_and_are_not_kept(ctx, models, model):
    reply = calls.ask(ctx, "What is this?", model=model, images=[Image(b"\x89PNG", "image/png")])
    assert "iVBORw==" in models.text() and "image/png" in models.text()
    assert reply.messages[0] == {"role": "user", "text": "What is this?"}


@dataclass
class Verdict:
    score: int


def test_structured_output_is_corrected_and_then_given_up_on(ctx, models):
    models.script('{"score": "high"}', 'Here:\n```json\n{"score": 7}\n```')
    assert calls.ask(ctx, "Rate it", output=Verdict).output == Verdict(7)
    models.otherwise = "No."
    with pytest.raises(Unavailable, match=r"form asked for \(this is not JSON: [^/]*\)"):
        calls.ask(ctx, "Rate it", output=Verdict)
    assert len(models.requests) == 5


@both
def test_cancelling_closes_the_request(ctx, models, model):
    models.script(hang("So far"))
    seen, steps = threading.Event(), []
    with progress.streaming(lambda text: "far" in text and seen.set()), pytest.raises(Cancelled):
        calls.ask(ctx.derive(cancelled=seen.is_set), "Go", model=model, on_step=steps.append)
    assert models.hung_up.wait(PATIENCE)
    assert steps[-1].text == "So far" and steps[-1].usage.estimated


def test_thinking_goes_back_within_a_turn_and_never_after(ctx, models):
    models.script(use("weather", city="Paris")._replace(thinking="Let me look."), "Mild.")
    reply = calls.ask(ctx, "Weather?", model="opus", tools=[WEATHER])
    assert models.requests[-1]["messages"][1]["content"][0]["type"] == "thinking"
    assert models.requests[-1]["messages"][-1]["content"][-1]["cache_control"]
    calls.ask(ctx, "And?", model="opus", tools=[WEATHER], history=reply.messages)
    assert "Let me look." not in models.text() and "Mild." in models.text()


def test_the_mocks_plain_json_replies_fit_each_providers_own_types(models):
    from anthropic.types import Message
    from openai.types.chat import ChatCompletion

    models.otherwise = use("weather", city="Paris")._replace(text="Looking.")
    body = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Go"}]}
    message = Message.model_validate_json(models.answer("/v1/messages", body).body)
    completion = ChatCompletion.model_validate_json(models.answer("/v1/chat/completions", body).body)
    assert message.content[1].input == {"city": "Paris"}
    assert completion.choices[0].message.tool_calls[0].function.arguments == '{"city": "Paris"}'


def test_calls_run_together_and_one_failure_spares_the_rest(ctx, models):
    all_here = threading.Barrier(3, timeout=PATIENCE)

    def answer(body):
        all_here.wait()
        return fail(401) if "b" in last_message(body) else say(last_message(body).upper(), usage=(10, 1))

    models.otherwise = answer
    with budgets.scope(ctx) as scope:
        outcomes = together.run(ctx, "abc", lambda own, item: calls.ask(own, item).text)
    assert [outcome.value for outcome in outcomes] == ["A", None, "C"]
    assert "refused the key" in str(outcomes[1].error)
    assert (scope.used(ctx)["requests"], scope.used(ctx)["tokens"]) == (2, 22)
