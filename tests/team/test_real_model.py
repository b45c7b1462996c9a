"""A tool loop on a real model. Set NEXUS_TEST_LLAMA_SERVER to llama.cpp's `llama-server` to run it.

The model is tiny, and calls a tool only after seeing an example. This proves the wire format and the loop, and says
nothing of an agent's judgement.
"""

import os
import socket
import time

import pytest

from nexus_core.adapters.model_servers import chat_models
from nexus_core.agents import calls, toolbox
from nexus_core.errors import Invalid
from nexus_core.runtime import progress
from tests.clients import harness
from tests.support import call, write
from tests.team import small_model

SERVER = os.environ.get("NEXUS_TEST_LLAMA_SERVER")
QUESTION = "What is in {}? Use the read_file tool."


def example(name, content):
    made = {"id": name.replace(".", "_"), "name": "read_file"}
    return [
        {"role": "user", "text": QUESTION.format(name)},
        {"role": "assistant", "text": "", "calls": [made | {"arguments": {"path": name}}]},
        {"role": "tool", **made, "text": content, "failed": False},
        {"role": "assistant", "text": f"It says: {content}"},
    ]


@pytest.fixture
def server(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    write(tmp_path, {"chat.jinja": small_model.TEMPLATE})
    command = [SERVER, "--model", small_model.gguf_file(), "--host", "127.0.0.1", "--port", port, "--alias", "small"]
    command += ["--ctx-size", 2048, "--parallel", 1, "--threads", 1, "--temp", 0]
    command += ["--jinja", "--chat-template-file", tmp_path / "chat.jinja"]
    with harness.started(command, harness.environment()) as process:
        url, deadline = f"http://127.0.0.1:{port}/v1", time.monotonic() + harness.PATIENCE
        while not chat_models("openai", url):
            assert process.poll() is None and time.monotonic() < deadline, process.output()
            time.sleep(0.2)
        monkeypatch.setenv("NEXUS_LLM_URL", url)
        yield


@pytest.mark.skipif(not SERVER, reason="opt-in: set NEXUS_TEST_LLAMA_SERVER")
def test_a_real_model_reads_a_file_and_answers_from_it(ctx, repo, server):
    write(repo, {"oven.txt": "The oven heats to 240 degrees."})
    earlier = example("gate.txt", "The gate opens at 7 daily.") + example("pond.txt", "The pond holds 31 carp.")
    pieces = []
    with progress.streaming(pieces.append):
        reply = calls.ask(
            ctx,
            QUESTION.format("oven.txt"),
            instructions="You answer questions about files.",
            history=earlier,
            tools=[tool for tool in toolbox.tools(ctx, "reader") if tool.name == "read_file"],
            max_tokens=80,
            max_steps=3,
        )
    assert [made["arguments"] for made in reply.messages[1].get("calls", ())] == [{"path": "oven.txt"}], reply
    assert "240" in reply.text and "240" in "".join(pieces), reply
    assert reply.usage.requests == 2 and not reply.usage.estimated
    assert call(ctx, "nexus_spend", client="nexus")["totals"] == reply.usage.counts
    with pytest.raises(Invalid, match="too small a context"):
        calls.ask(ctx, "plum " * 5_000)
