"""Servers that are only nearly compatible with the format that they claim."""

import json
import re
from pathlib import Path

import pytest

from nexus_core.errors import Unavailable
from nexus_core.runtime import catalog, dispatch
from tests.clients.harness import Reply, json_reply
from tests.models import fail, say, use
from tests.support import call, write


def whole(answer, path, body):
    return answer(path, body | {"stream": False})


def bare(answer, path, body):
    reply = json.loads(whole(answer, path, body).body)
    return Reply(json.dumps({"choices": [{"message": reply["choices"][0]["message"]}]}), content_type="text/plain")


def rewritten(pattern, replacement):
    def serve(answer, path, body):
        reply = answer(path, body)
        return reply._replace(body=re.sub(pattern, replacement, reply.body))

    return serve


def refusing(field):
    def serve(answer, path, body):
        return json_reply({"error": {"message": f"Unknown: {field}"}}, 400) if field in body else answer(path, body)

    return serve


@pytest.fixture
def speak(models, monkeypatch):
    answer = models.answer
    return lambda dialect: monkeypatch.setattr(models, "answer", lambda path, body: dialect(answer, path, body))


def ask(ctx, message="Go"):
    return dispatch.answer(ctx, "nero_ask", {"agent": "wren", "message": message})[0]


@pytest.mark.parametrize(
    ("model", "dialect", "counted"),
    [
        pytest.param("mock", whole, True, id="ignores stream"),
        pytest.param("sonnet", whole, True, id="anthropic ignores stream"),
        pytest.param("mock", bare, False, id="only a message"),
        pytest.param("mock", rewritten(r'"finish_reason": "\w+"', '"finish_reason": null'), True, id="no reason"),
        pytest.param("mock", rewritten('"stop"', '"eos"'), True, id="its own reason"),
        pytest.param("mock", rewritten(r"data: \[DONE\]", ""), True, id="no DONE"),
        pytest.param("mock", refusing("stream_options"), False, id="refuses stream_options"),
        pytest.param("mock", refusing("stream"), True, id="refuses stream"),
    ],
)
def test_an_agent_reads_a_file_and_answers(ctx, models, speak, model, dialect, counted):
    write(Path(ctx.cwd), {"notes.txt": "The word is quince"})
    call(ctx, "nero_spawn", name="wren", role="Reads", model=model)
    speak(dialect)
    models.script(use("read_file", path="notes.txt")._replace(usage=(90, 10)), say("It is\u2028quince.", usage=(45, 5)))
    answer = ask(ctx)
    assert answer["response"] == "It is\u2028quince." and "The word is quince" in models.text()
    assert answer["requests"] == 2 and answer["tokens_estimated"] != counted and (answer["tokens"] == 150) == counted


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ('{"error": {"message": "The model crashed"}}', "The model crashed"),
        ("\n<html>Sign in</html>", "a web page came back"),
        ('{"status": "up"}', "no chat reply"),
        ('{"choices": [{"mess', "broke off its reply"),
    ],
)
def test_a_success_that_is_no_reply_is_named(ctx, speak, body, said):
    call(ctx, "nero_spawn", name="wren", role="Reads")
    speak(lambda *_: Reply(body))
    with pytest.raises(Unavailable, match=said):
        ask(ctx)


def test_call_ids_that_a_server_repeats_do_not_bar_a_move_to_anthropic(ctx, models, speak):
    call(ctx, "nero_spawn", name="wren", role="Reads")
    speak(rewritten(r"call_[0-9a-f]{24}", "call_0"))
    models.script(use("list_files"), use("memory_read"), "One.", use("list_files"), "Two.", "Three.")
    assert [ask(ctx)["response"], ask(ctx)["response"]] == ["One.", "Two."]
    call(ctx, "nero_configure", agent="wren", model="sonnet")
    assert ask(ctx)["response"] == "Three." and json.dumps(models.requests[-1]).count('"tool_result"') == 3


def test_a_model_that_refuses_tools_answers_without_them(ctx, models):
    call(ctx, "nero_spawn", name="wren", role="Reads")
    models.otherwise = lambda body: fail(400, "gemma3:4b does not support tools") if "tools" in body else "Hello."
    answer = ask(ctx)
    assert (answer["response"], answer["requests"]) == ("Hello.", 1) and "cannot use tools" in answer["warning"]


def test_a_server_without_a_list_of_models_still_counts_as_one(ctx, models, monkeypatch):
    monkeypatch.setattr(models, "look_up", lambda _: json_reply({}, 404))
    for key in ("ANTHROPIC_API_KEY", "DASHSCOPE_API_KEY"):
        monkeypatch.delenv(key)
    shown = catalog.load("nexus_list_models").text(call(ctx, "nexus_list_models"))
    assert "mock is untried" in shown and "No model can be used" not in shown


def test_an_address_without_its_path_gets_a_hint(ctx, models, monkeypatch):
    monkeypatch.setenv("NEXUS_LLM_URL", models.url)
    call(ctx, "nero_spawn", name="wren", role="Reads")
    models.script(fail(404))
    with pytest.raises(Unavailable, match="need /v1"):
        ask(ctx)


def test_an_agent_answers_as_soon_as_its_model_is_mended(ctx, models):
    call(ctx, "nero_spawn", name="wren", role="Reads")
    models.script(*[fail(401)] * 4)
    for _ in range(4):
        with pytest.raises(Unavailable, match=r"^mock at .* refused the key"):
            ask(ctx)
    call(ctx, "nero_configure", agent="wren", model="sonnet")
    assert ask(ctx)["response"] == "Ready."
