"""Finding a model: names, aliases, providers and local servers."""

import re
import socket

import pytest

from nexus_core.adapters import extras
from nexus_core.adapters.loopback import is_local_url
from nexus_core.agents import calls, together
from nexus_core.agents.models import resolve
from nexus_core.errors import Invalid, Unavailable
from tests.clients.harness import Reply
from tests.models import say
from tests.support import call


@pytest.fixture
def local(models, monkeypatch):
    """No key and no address is set, so only local servers are left."""
    for name in models.variables().keys() - models.addresses().keys():
        monkeypatch.delenv(name)
    return models


@pytest.mark.parametrize("name", [None, "sonnet", "local", "ollama:llama3", "dashscope:qwen3-max", "openai:x", "gemma"])
def test_with_no_model_the_error_says_how_to_get_one(ctx, name):
    with pytest.raises(Unavailable, match=r"ANTHROPIC_API_KEY.*NEXUS_LLM_URL.*LM Studio or Ollama"):
        calls.ask(ctx, "Go", model=name)


def test_a_missing_key_and_a_missing_extra_are_named_together(ctx, monkeypatch):
    monkeypatch.setitem(extras.EXTRAS, "models", extras.Extra("calling a model", ("not_installed",)))
    both = r"extras add models.*ANTHROPIC_API_KEY"
    with pytest.raises(Unavailable, match=both):
        call(ctx, "nexus_ask_overseer", question="Well?")
    with pytest.raises(Unavailable, match=r"DASHSCOPE_API_KEY.*extras add models"):
        call(ctx, "web_search_dashscope", query="kilns")
    assert re.search(both, call(ctx, "nero_spawn", name="wren", role="Potter")["warning"])
    assert "extras add models" in call(ctx, "nexus_list_models")["warning"]
    monkeypatch.setenv("ANTHROPIC_API_KEY", "mock-key")
    assert "extras add models" in call(ctx, "nero_configure", agent="wren", model="opus")["warning"]
    with pytest.raises(Unavailable, match="extras add models"):
        resolve(ctx, "opus")


@pytest.mark.parametrize(
    ("name", "path", "model"),
    [
        (None, "/v1/chat/completions", "mock"),
        ("Sonnet", "/v1/messages", "claude-sonnet-5-6"),
        ("openai:claude-opus-5", "/v1/chat/completions", "claude-opus-5"),
        ("dashscope:qwen3-max", "/compatible-mode/v1/chat/completions", "qwen3-max"),
    ],
)
def test_a_hosted_name_goes_to_its_provider_and_no_local_port_is_tried(ctx, models, name, path, model):
    calls.ask(ctx, "Go", model=name, extra={"enable_search": True})
    (body,) = models.requests
    assert (models.paths[0].partition("?")[0], body["model"], models.looked_at) == (path, model, [])
    assert body["enable_search"] and body["max_tokens"] == 4_096


def test_an_address_alone_gives_its_first_chat_model(ctx, models, monkeypatch):
    monkeypatch.delenv("NEXUS_LLM_MODEL")
    assert resolve(ctx).model == "mock"


def test_an_alias_can_be_changed_and_agents_follow_it(ctx, local):
    local.run_ollama("qwen3:8b")
    assert "ANTHROPIC_API_KEY" in call(ctx, "nero_spawn", name="wren", role="Talks")["warning"]
    call(ctx, "nero_status")
    assert local.looked_at == []
    call(ctx, "nexus_set_model_alias", alias="Sonnet", model="ollama:qwen3:8b")
    answer = call(ctx, "nero_ask", agent="wren", message="Go")
    assert (answer["model"], answer["cost_usd"], call(ctx, "nexus_spend")["cost_usd"]) == ("qwen3:8b", 0, 0)
    assert len(local.requests[0]["tools"]) == 5
    assert call(ctx, "nexus_set_model_alias", alias="sonnet")["model"] == "claude-sonnet-5-6"


def test_local_servers_give_a_chat_model_and_the_context_it_is_loaded_with(ctx, local):
    local.run_ollama("llama3:latest", context=2_048)
    assert (resolve(ctx).model, resolve(ctx, "llama3").context) == ("llama3:latest", 2_048)
    local.run_lmstudio("gemma", context=8_192)
    assert (resolve(ctx, "local").model, resolve(ctx).context) == ("gemma", 8_192)
    listed = {item["provider"]: item for item in call(ctx, "nexus_list_models")["items"]}
    assert [model["name"] for model in listed["ollama"]["models"]] == ["llama3:latest"]
    assert [name for name, item in listed.items() if item["usable"]] == ["lmstudio", "ollama"]


def test_ollama_never_gets_a_prompt_that_it_would_cut(ctx, local):
    local.run_ollama(context=2_048)
    earlier = [{"role": "user", "text": "plum " * 2_000}, {"role": "assistant", "text": "Noted."}]
    calls.ask(ctx, "Go", history=earlier)
    assert "plum" not in local.text() and local.requests[0]["max_tokens"] == 512
    with pytest.raises(Invalid, match="loaded with 2,048 tokens"):
        calls.ask(ctx, "plum " * 2_000)
    assert len(local.requests) == 1


def test_a_local_server_gets_a_limited_number_of_calls_at_once(ctx, local, monkeypatch):
    local.run_lmstudio()
    local.otherwise = say("Yes.", delay=0.2)
    monkeypatch.setenv("NEXUS_LOCAL_CONCURRENCY", "2")
    assert all(outcome.value for outcome in together.run(ctx, range(6), lambda own, _: calls.ask(own, "Go")))
    assert local.most_at_once <= 2


def test_a_server_that_is_not_a_model_gets_a_clear_error(ctx, models, monkeypatch):
    monkeypatch.setattr(models, "answer", lambda *_: Reply("<html>Hello</html>", content_type="text/html"))
    for name in ("mock", "sonnet"):
        with pytest.raises(Unavailable, match=models.url):
            calls.ask(ctx, "Go", model=name)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        monkeypatch.setenv("NEXUS_LLM_URL", f"http://127.0.0.1:{silent.getsockname()[1]}/v1")
        with pytest.raises(Unavailable, match="cannot be reached"):
            calls.ask(ctx, "Go")
    monkeypatch.setenv("NEXUS_LLM_URL", "localhost:8080")
    with pytest.raises(Invalid, match="llm_url"):
        calls.ask(ctx, "Go")


def test_a_misspelt_alias_is_named_when_it_is_set_and_when_it_is_used(ctx):
    assert "Did you mean sonnet?" in call(ctx, "nero_spawn", name="wren", role="Potter", model="Sonet")["warning"]
    with pytest.raises(Unavailable, match=r"Did you mean sonnet\?$"):
        call(ctx, "nero_ask", agent="wren", message="Go")
    for model in ("Local", "llama3", "phi4", "olmo"):
        assert "warning" not in call(ctx, "nero_configure", agent="wren", model=model)


def test_the_longest_reply_that_an_agent_can_be_set_to_is_asked_for(ctx, models):
    calls.ask(ctx, "Go", model="sonnet", max_tokens=32_768)
    assert models.requests[0]["max_tokens"] == 32_768


def test_only_this_machines_addresses_are_local():
    assert all(is_local_url(f"http://{host}:1/v1") for host in ("LocalHost", "127.3.0.1", "[::1]", "[0::1]"))
    assert not any(is_local_url(f"http://{host}") for host in ("127.0.0.1.example", "127.0.0.999", "10.0.0.1", ""))
