"""A scripted model server on loopback. It speaks Anthropic's and OpenAI's formats, as JSON or as a stream.

    def test_it(ctx, models):
        models.script(use("read_file", path="README.md"), "It is about an orchard.")
        ...
        assert "# Orchard" in models.text()

A step is a string, what `say`, `use`, `fail` or `hang` give, or a function from the request's body to a step.
When the script runs out, `models.otherwise` answers. Like the real services, it refuses a history in which tool calls
and results do not pair up.
"""

import json
import re
import select
import threading
import time
import uuid
from collections import deque
from typing import NamedTuple

from tests.clients.harness import MockModel, Reply, event_stream, json_reply, text_of

KEY = "mock-key"
PATIENCE = 60
_ERRORS = {
    400: ("invalid_request_error", None, "Bad request."),
    401: ("authentication_error", "invalid_api_key", "Invalid API key."),
    404: ("not_found_error", "model_not_found", "No such model."),
    429: ("rate_limit_error", "rate_limit_exceeded", "Rate limit reached."),
    500: ("api_error", None, "Internal server error."),
    529: ("overloaded_error", None, "Overloaded"),
}


class Step(NamedTuple):
    text: str = ""
    calls: tuple = ()
    """Pairs of a tool's name and its arguments: a dict, or a string to send as it is."""
    delay: float = 0
    usage: tuple | None = None
    """Input and output tokens. By default, one for every four characters."""
    finish: str = ""
    """`length` or `refusal`."""
    thinking: str = ""
    cut: bool = False
    """Close the connection after the text, before the reply is complete."""
    hang: bool = False
    status: int = 200
    headers: tuple = ()


def say(text, **options):
    """Text, or anything else as JSON. The options are the fields of `Step`."""
    return Step(text if isinstance(text, str) else json.dumps(text), **options)


def use(tool, /, **arguments):
    return Step(calls=((tool, arguments),))


def fail(status, message="", retry_after=None):
    return Step(message, status=status, headers=() if retry_after is None else (("retry-after", retry_after),))


def hang(text=""):
    """Stream the text, then wait. `models.waiting` is set then, and `models.hung_up` once the client has left."""
    return Step(text, hang=True)


def last_message(body):
    return text_of(body["messages"][-1]["content"])


class Models(MockModel):
    def __init__(self):
        super().__init__()
        self.otherwise = "Ready."
        self.context = 10**9
        """Tokens. A longer request is refused."""
        self.paths, self.looked_at, self.refused = [], [], []
        """The path of each POST and each GET, and why any request was malformed."""
        self.most_at_once = 0
        self.waiting, self.hung_up = threading.Event(), threading.Event()
        self._listings, self._steps, self._at_once, self._lock = {}, deque(), 0, threading.Lock()

    def script(self, *steps):
        self._steps = deque(steps)

    def text(self, index=-1):
        """All the text of one request."""
        return text_of(self.requests[index])

    def addresses(self):
        """Variables that point every default address here."""
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "NEXUS_LMSTUDIO_URL": f"{self.url}/lmstudio",
            "NEXUS_OLLAMA_URL": f"{self.url}/ollama",
            "NEXUS_DASHSCOPE_URL": f"{self.url}/compatible-mode/v1",
        }

    def variables(self):
        """Those, with keys. The default model is then `mock`, in OpenAI's format; `sonnet` uses Anthropic's."""
        keys = dict.fromkeys(("ANTHROPIC_API_KEY", "DASHSCOPE_API_KEY", "NEXUS_LLM_KEY"), KEY)
        return self.addresses() | keys | {"NEXUS_LLM_URL": f"{self.url}/v1", "NEXUS_LLM_MODEL": "mock"}

    def run_lmstudio(self, model="gemma", context=8_192):
        loaded = [{"id": model, "config": {"context_length": context}}]
        self._listings["/lmstudio/api/v1/models"] = [
            {"key": "nomic-text", "type": "embedding", "max_context_length": 2_048, "loaded_instances": []},
            {"key": model, "type": "llm", "max_context_length": 131_072, "loaded_instances": loaded},
        ]

    def run_ollama(self, model="llama3:8b", context=4_096, vram=5 * 2**30):
        self._listings["/ollama/api/ps"] = [{"model": model, "context_length": context, "size_vram": vram}]
        self._listings["/ollama/api/tags"] = [
            {"model": "all-minilm:latest", "size": 1, "details": {"family": "bert"}},
            {"model": model, "size": 1, "details": {"family": "llama"}},
        ]

    def look_up(self, path):
        self.looked_at.append(path)
        if path == "/v1/models":
            return json_reply({"object": "list", "data": [{"id": "text-embedding"}, {"id": "mock"}]})
        return json_reply({"models": self._listings[path]}) if path in self._listings else json_reply({}, 404)

    def answer(self, path, body):
        self.paths.append(path)
        anthropic = "/messages" in path
        prompt = len(text_of([body.get(name) for name in ("system", "messages", "tools")])) // 4 + 1
        if problem := (_anthropic_problem if anthropic else _openai_problem)(body):
            self.refused.append(problem)
            return _error(anthropic, fail(400, problem))
        if prompt > self.context:
            if anthropic:
                return _error(True, fail(400, f"prompt is too long: {prompt} tokens > {self.context} maximum"))
            message = f"This model's maximum context length is {self.context} tokens."
            return _error(False, fail(400, message), "context_length_exceeded")
        with self._lock:
            step = self._steps.popleft() if self._steps else self.otherwise
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            step = step(body) if callable(step) else step
            step = say(step) if isinstance(step, str) else step
            time.sleep(step.delay)
        finally:
            with self._lock:
                self._at_once -= 1
        if step.status != 200:
            return _error(anthropic, step)
        usage = step.usage or (prompt, len(step.text + text_of([list(call) for call in step.calls])) // 4 + 1)
        whole, events, ending = (_anthropic if anthropic else _openai)(body, step, usage)
        if not body.get("stream"):
            return json_reply(whole)
        if step.cut or step.hang:
            return event_stream(events)._replace(then=self._wait if step.hang else lambda _: None)
        stream = event_stream(events + ending)
        return stream if anthropic else stream._replace(body=stream.body + "data: [DONE]\n\n")

    def _wait(self, connection):
        self.waiting.set()
        if select.select([connection], [], [], PATIENCE)[0]:
            self.hung_up.set()


def _error(anthropic, step, code=None):
    kind, usual_code, message = _ERRORS.get(step.status, _ERRORS[500])
    error = {"type": kind, "message": step.text or message}
    if anthropic:
        return Reply(json.dumps({"type": "error", "error": error}), step.status, step.headers)
    error |= {"param": None, "code": code or usual_code}
    return Reply(json.dumps({"error": error}), 503 if step.status == 529 else step.status, step.headers)


def _pieces(text):
    return re.findall(r"\s*\S+\s*|\s+", text) if len(text) < 2_000 else [text]


def _arguments(value):
    return value if isinstance(value, str) else json.dumps(value)


def _anthropic(body, step, usage):
    """The reply as JSON, its events up to the end of its content, and the events that close it."""
    blocks = []
    if step.thinking:
        deltas = [{"type": "thinking_delta", "thinking": step.thinking}, {"type": "signature_delta", "signature": "s"}]
        block = {"type": "thinking", "thinking": step.thinking, "signature": "s"}
        blocks.append((block, {"thinking": "", "signature": ""}, deltas))
    if step.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(step.text)]
        blocks.append(({"type": "text", "text": step.text}, {"text": ""}, deltas))
    for name, arguments in step.calls:
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": name, "input": arguments}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in _pieces(_arguments(arguments))]
        blocks.append((block, {"input": {}}, deltas))
    reason = {"length": "max_tokens", "refusal": "refusal", "": "tool_use" if step.calls else "end_turn"}[step.finish]
    end = {"stop_reason": reason, "stop_sequence": None}
    counts = {"input_tokens": usage[0], "output_tokens": usage[1]}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": body["model"]}
    events = [{"type": "message_start", "message": message | {"content": [], "usage": counts | {"output_tokens": 1}}}]
    for index, (block, empty, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    ending = [{"type": "message_delta", "delta": end, "usage": {"output_tokens": usage[1]}}, {"type": "message_stop"}]
    return message | end | {"content": [block for block, *_ in blocks], "usage": counts}, events, ending


def _openai(body, step, usage):
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": body["model"]}
    reason = {"length": "length", "refusal": "content_filter", "": "tool_calls" if step.calls else "stop"}[step.finish]
    counts = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}

    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return head | {"object": "chat.completion.chunk", "choices": [choice]}

    events = [chunk({"role": "assistant", "content": ""}), *(chunk({"content": p}) for p in _pieces(step.text))]
    message = {"role": "assistant", "content": step.text or None}
    for index, (name, arguments) in enumerate(step.calls):
        call, text = {"id": f"call_{uuid.uuid4().hex[:24]}", "type": "function"}, _arguments(arguments)
        message.setdefault("tool_calls", []).append(call | {"function": {"name": name, "arguments": text}})
        events.append(chunk({"tool_calls": [call | {"index": index, "function": {"name": name, "arguments": ""}}]}))
        events += [chunk({"tool_calls": [{"index": index, "function": {"arguments": p}}]}) for p in _pieces(text)]
    ending = [chunk({}, reason)]
    if body.get("stream_options", {}).get("include_usage"):
        ending.append(chunk({}) | {"choices": [], "usage": counts})
    choice = {"index": 0, "message": message, "finish_reason": reason}
    return head | {"object": "chat.completion", "choices": [choice], "usage": counts}, events, ending


def _anthropic_problem(body):
    if "max_tokens" not in body or body.keys() & {"temperature", "top_p", "top_k"}:
        return "max_tokens is required, and sampling parameters are not supported"
    if body["messages"][0]["role"] != "user" or body["messages"][-1]["role"] != "user":
        return "the first and last messages must be the user's"
    asked, seen = [], set()
    for message in body["messages"]:
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if not blocks or any(block["type"] == "text" and not block["text"].strip() for block in blocks):
            return "content must not be empty"
        results = [block.get("tool_use_id") for block in blocks]
        if set(results[: len(asked)]) != set(asked) or any(results[len(asked) :]):
            return "each tool_use needs its tool_result at the start of the next message"
        calls = [block for block in blocks if block["type"] == "tool_use"]
        if not all(re.fullmatch(r"[\w-]+", call["id"]) and isinstance(call["input"], dict) for call in calls):
            return "a tool_use has a bad id or input"
        asked = [call["id"] for call in calls]
        if seen.intersection(asked):
            return "tool_use ids must be unique"
        seen.update(asked)
    return None


def _openai_problem(body):
    asked = set()
    for message in body["messages"]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in asked:
                return "a tool message must answer a preceding tool call"
            asked.remove(message["tool_call_id"])
        elif asked:
            break
        for call in message.get("tool_calls") or ():
            asked.add(call["id"])
            try:
                json.loads(call["function"]["arguments"])
            except ValueError:
                return "a tool call's arguments must be JSON"
    return "each tool call must be followed by a tool message" if asked else None
