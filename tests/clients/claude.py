"""The real Claude Code, talking to a scripted stand-in for Anthropic's Messages API."""

import json
import threading
import uuid
from collections import deque
from contextlib import contextmanager

from tests.clients import harness
from tests.clients.harness import MockModel, event_stream, json_reply, text_of

USAGE = {"input_tokens": 12, "cache_read_input_tokens": 9_000, "cache_creation_input_tokens": 300, "output_tokens": 40}
"""What every reply reports."""

RATE_LIMIT = "rate limit"
"""A step that answers 429."""
SILENCE = "silence"
"""A step that never answers. `Anthropic.silent` is set once the client is waiting on it."""

_QUIET = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING")


def say(text):
    return {"type": "text", "text": text}


def use(tool, **arguments):
    return {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": tool, "input": arguments}


class Anthropic(MockModel):
    """Answers each of the conversation's requests with the next step of its script."""

    def __init__(self):
        super().__init__()
        self.silent = threading.Event()
        self._closing = threading.Event()
        self.script()

    def script(self, *steps):
        """Start a conversation. `turns` then holds its requests, without side requests such as those for titles."""
        self._steps = deque(steps)
        self.turns = []

    def answer(self, path, body):
        if "count_tokens" in path:
            return json_reply({"input_tokens": 100})
        if not body.get("tools"):
            return _message(body, say("Orchard"))
        self.turns.append(body)
        step = self._steps.popleft() if self._steps else say("Ready.")
        if step == SILENCE:
            self.silent.set()
            self._closing.wait()
        if step in (RATE_LIMIT, SILENCE):
            # The limit holds for any retry.
            self._steps.appendleft(RATE_LIMIT)
            error = {"type": "rate_limit_error", "message": "This request would exceed your rate limit."}
            return json_reply({"type": "error", "error": error}, 429, {"x-should-retry": "false"})
        return _message(body, step)

    def __exit__(self, *details):
        self._closing.set()
        super().__exit__(*details)


def _message(request, block):
    if calls := block["type"] == "tool_use":
        empty, delta = block | {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    else:
        empty, delta = say(""), {"type": "text_delta", "text": block["text"]}
    id = uuid.uuid4().hex
    message = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": request["model"], "content": []}
    end = {"stop_reason": "tool_use" if calls else "end_turn"}
    events = [
        {"type": "message_start", "message": message | {"usage": USAGE | {"output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": {"output_tokens": USAGE["output_tokens"]}},
        {"type": "message_stop"},
    ]
    return event_stream(events, {"request-id": f"req_{id}"})


class Claude:
    """Headless conversations in the current folder. Only built-in tools are allowed here; set-up allows Nexus's."""

    def __init__(self, model):
        self.model = model
        self.program = harness.require("claude")
        self.env = harness.environment(
            ANTHROPIC_BASE_URL=model.url,
            ANTHROPIC_API_KEY="dummy",
            DISABLE_AUTOUPDATER="1",
            **dict.fromkeys(_QUIET, "1"),
        )

    def converse(self, prompt, *steps, flags=(), code=0):
        """Run one conversation to its end, and return the text of its first request to the model."""
        self.model.script(*steps)
        self.output = harness.run(self._command(prompt, flags), self.env, code=code)
        return text_of(self.model.turns[0])

    @contextmanager
    def waiting_after(self, prompt, *steps):
        """The client's process, once it has taken the steps and is waiting for a reply that never comes."""
        self.model.script(*steps, SILENCE)
        with harness.started(self._command(prompt, ()), self.env) as process:
            assert self.model.silent.wait(harness.PATIENCE), process.output()
            yield process

    def _command(self, prompt, flags):
        allowed = ["--permission-mode", "default", "--allowedTools", "Write,Edit,Bash"]
        return [self.program, "-p", prompt, "--output-format", "json", *allowed, *flags]
