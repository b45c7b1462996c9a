"""The real Codex, talking to a scripted stand-in for OpenAI's Responses API."""

import json
import subprocess
import time
import uuid
from collections import deque

from tests.clients import harness
from tests.clients.harness import MockModel, event_stream, json_reply

USAGE_LIMIT = "usage limit"
"""A step that answers 429."""

_CONFIG = """model_provider = "mock"
check_for_update_on_startup = false
mcp_optional_startup_grace_ms = 30000 # Test machines are busy.
analytics.enabled = false
feedback.enabled = false

[features]
daemon_auto_start = false
daemon_updates = false
apps = false
plugins = false
remote_plugin = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
"""
_USAGE = {"input_tokens": 900, "input_tokens_details": {"cached_tokens": 0}, "output_tokens": 40, "total_tokens": 940}


def say(text):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "role": "assistant", "id": f"msg_{uuid.uuid4().hex}", "content": content}


def use(tool, arguments):
    """The default model calls tools from JavaScript."""
    script = f"text(await tools.{tool}({json.dumps(arguments)}))"
    call = {"call_id": f"call_{uuid.uuid4().hex}", "namespace": "functions", "name": "exec", "input": script}
    return {"type": "custom_tool_call"} | call


class OpenAI(MockModel):
    """Every reply says that 24% of the session's limit and 41% of the week's are used."""

    def __init__(self):
        super().__init__()
        self.steps = deque()
        self._limits = {}
        for name, used, minutes in (("primary", 24, 300), ("secondary", 41, 10_080)):
            window = {"used-percent": used, "window-minutes": minutes, "reset-at": int(time.time()) + minutes * 30}
            self._limits |= {f"x-codex-{name}-{field}": value for field, value in window.items()}

    def answer(self, path, body):
        step = self.steps.popleft() if self.steps else say("Ready.")
        if step == USAGE_LIMIT:
            return json_reply({"error": {"type": "usage_limit_reached", "message": "Limit reached"}}, 429, self._limits)
        id = f"resp_{uuid.uuid4().hex}"
        events = [
            {"type": "response.created", "response": {"id": id}},
            {"type": "response.output_item.done", "item": step},
            {"type": "response.completed", "response": {"id": id, "usage": _USAGE}},
        ]
        return event_stream(events, self._limits)


class Codex:
    def __init__(self, model, home):
        self.model = model
        self.program = harness.require("codex")
        self.env = harness.environment(MOCK_KEY="dummy")
        self.config = home / ".codex" / "config.toml"
        self.config.parent.mkdir()
        self.config.write_text(_CONFIG.format(url=model.url), encoding="utf-8")

    def trust_hooks(self):
        """Do what the user does at Codex's first launch: store the hash of each hook that it lists."""
        hello = {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}}
        requests = [hello, {"method": "initialized"}, {"id": 2, "method": "hooks/list", "params": {}}]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        with subprocess.Popen([self.program, "app-server"], env=self.env, **pipes) as server:
            print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
            listing = next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == 2)
            server.terminate()
        with self.config.open("a", encoding="utf-8") as config:
            for hook in listing["result"]["data"][0]["hooks"]:
                config.write(f'\n[hooks.state.{json.dumps(hook["key"])}]\ntrusted_hash = "{hook["currentHash"]}"\n')
